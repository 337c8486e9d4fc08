"""A numpyro model as a prior and a likelihood on one flat, unconstrained vector."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import PRNGKeyArray
from numpyro import handlers

from binojax.errors import InputError
from binojax.exchange.target import Position, Scalar
from binojax.frozen import Frozen

Sites = dict[str, dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class TreeModel:
    """The numpyro model of a pytree of priors and a log-likelihood."""

    log_likelihood: Callable[..., Any]

    def __call__(self, priors: Any, /, *args: Any, **kwargs: Any) -> Any:
        values = jax.tree.map_with_path(
            lambda path, prior: numpyro.sample(f"prior{jax.tree_util.keystr(path)}", prior.thaw()),
            priors,
            is_leaf=lambda node: isinstance(node, Frozen),
        )
        total = self.log_likelihood(values, *args, **kwargs)
        if total is None or jnp.shape(total):
            raise InputError("log_likelihood must return one number; sum it over the data")
        numpyro.factor("log_likelihood", total)
        return values


def frozen_tree(priors: Any) -> Any:
    def freeze(prior: Any) -> Frozen:
        if not isinstance(prior, dist.Distribution):
            raise InputError(
                "beside a log-likelihood, the prior is a pytree of numpyro distributions,"
                f" but it holds a {type(prior).__name__}; pass a model's arguments as args=(...)"
            )
        return Frozen(prior)

    return jax.tree.map(freeze, priors, is_leaf=lambda node: isinstance(node, dist.Distribution))


def _is_latent(site: dict[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _check_site(site: dict[str, Any]) -> None:
    """Refuse what would make the free energy wrong. It substitutes nothing."""
    name = site.get("name")
    if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
        raise InputError(f"plate {name!r} subsamples, but the free energy needs all the data")
    if not _is_latent(site):
        return
    prior = site["fn"]
    while isinstance(prior, dist.ExpandedDistribution | dist.Independent):
        prior = prior.base_dist
    unnormalised = dist.ImproperUniform | dist.MaskedDistribution | dist.Delta
    if isinstance(prior, unnormalised) or site["scale"] is not None:
        raise InputError(
            f"{name!r} has an improper, masked, scaled or point prior, so the free energy is"
            " undefined; give it a proper density"
        )
    if prior.is_discrete:
        raise InputError(f"{name!r} is discrete; sum it out, for example with MixtureSameFamily")


class Joint(eqx.Module):
    """Latent sites make the prior; observed sites and factors make the likelihood.

    The arrays among the model's arguments are traced, so that new data compile nothing.
    """

    model: Callable[..., Any] = eqx.field(static=True)
    arrays: list[Any]
    others: tuple[Any, ...] = eqx.field(static=True)
    structure: Any = eqx.field(static=True)
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = eqx.field(static=True, default=())

    @classmethod
    def of(cls, model: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> "Joint":
        leaves, structure = jax.tree.flatten((args, kwargs))
        arrays, others = eqx.partition(leaves, eqx.is_array)
        try:
            hash((model, *others))
            return cls(model, arrays, tuple(others), structure)._shaped()
        except (TypeError, IndexError):
            # The model looks at its arguments' values, say with NumPy, so they must be constants.
            closed = functools.partial(model, *args, **kwargs)
            return cls(closed, [], (), jax.tree.structure(((), {})))._shaped()

    def _shaped(self) -> "Joint":
        shapes: list[tuple[str, tuple[int, ...]]] = []

        def note(joint: Joint) -> None:
            draws = joint._unconstrained_draws(jax.random.key(0))
            shapes.extend((name, jnp.shape(one)) for name, one in draws.items())

        jax.eval_shape(note, self)
        if not any(math.prod(shape) for _, shape in shapes):
            raise InputError("there is nothing to sample: the model has no latent parameter")
        return dataclasses.replace(self, shapes=tuple(shapes))

    def _run(self, key: PRNGKeyArray, substitute: Callable[..., Any]) -> tuple[Sites, Any]:
        args, kwargs = self.structure.unflatten(eqx.combine(self.arrays, list(self.others)))
        # Without validation, numpyro gives a finite density to data outside the support.
        with (
            numpyro.validation_enabled(),
            handlers.trace() as sites,
            handlers.seed(rng_seed=key),
            handlers.substitute(substitute_fn=substitute),
        ):
            return sites, self.model(*args, **kwargs)

    def _unconstrained_draws(self, key: PRNGKeyArray) -> dict[str, Any]:
        return {
            name: dist.biject_to(site["fn"].support).inv(site["value"])
            for name, site in self._run(key, _check_site)[0].items()
            if _is_latent(site)
        }

    def draw(self, key: PRNGKeyArray) -> Position:
        """From the prior."""
        draws = self._unconstrained_draws(key).values()
        return jnp.concatenate([jnp.ravel(one) for one in draws]).astype(float)

    def _at(self, position: Position) -> tuple[Sites, Any, Scalar]:
        """The sites, what the model returns, and the log Jacobian of the supports' transforms."""
        parts, stretches = {}, []
        for name, shape in self.shapes:
            part, position = jnp.split(position, [math.prod(shape)])
            parts[name] = part.reshape(shape)

        def constrained(site: dict[str, Any]) -> Any:
            if not _is_latent(site):
                return None
            transform, part = dist.biject_to(site["fn"].support), parts[site["name"]]
            value = transform(part)
            stretches.append(jnp.sum(transform.log_abs_det_jacobian(part, value)))
            return value

        return *self._run(jax.random.key(0), constrained), sum(stretches, jnp.zeros(()))

    def log_prior_and_energy(self, position: Position) -> tuple[Scalar, Scalar]:
        """Whatever is not finite stands for a density of zero."""
        sites, _, log_prior = self._at(position)
        energy = jnp.zeros(())
        for site in sites.values():
            if _is_latent(site):
                log_prior += jnp.sum(site["fn"].log_prob(site["value"]))
            elif site["type"] == "sample":
                scale = 1 if site["scale"] is None else site["scale"]
                energy -= jnp.sum(scale * site["fn"].log_prob(jnp.asarray(site["value"])))
        return (
            jnp.where(jnp.isfinite(log_prior), log_prior, -jnp.inf),
            jnp.where(jnp.isfinite(energy), energy, jnp.inf),
        )

    def values(self, position: Position) -> Any:
        """A pytree like the priors', or else the latent and deterministic sites by name."""
        sites, returned, _ = self._at(position)
        if isinstance(getattr(self.model, "func", self.model), TreeModel):
            return returned
        return {
            name: site["value"]
            for name, site in sites.items()
            if _is_latent(site) or site["type"] == "deterministic"
        }
