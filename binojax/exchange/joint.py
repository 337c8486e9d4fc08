"""A numpyro model as a prior and a likelihood on one flat, unconstrained vector."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, PRNGKeyArray
from numpyro import handlers

from binojax.errors import InputError
from binojax.exchange.sites import Chart, Site, check_plate
from binojax.exchange.target import Position, Scalar
from binojax.frozen import Frozen
from binojax.support import UNSOUND
from binojax.tracing import is_traced, precise

Sites = dict[str, Site]
# From a latent site's name, chart, key and step in a `scan`, to its value and a finding.
Visit = Callable[[str, Chart, PRNGKeyArray, Array | None], tuple[Array, Any]]

# A prior's numbers may be drawn too, and a rare draw may be more than float32 can integrate.
_CHECKED_DRAWS = 5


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


class _Visited(NamedTuple):
    """Kept as a latent site's `intermediates`, which numpyro carries out of `scan` and `cond`."""

    finding: Any


def _is_latent(site: Site) -> bool:
    return isinstance(site.get("intermediates"), _Visited)


def _findings(sites: Sites) -> dict[str, Any]:
    found = {
        name: site["intermediates"].finding for name, site in sites.items() if _is_latent(site)
    }
    return {name: one for name, one in found.items() if one is not None}


def _draw(name: str, chart: Chart, key: PRNGKeyArray, step: Array | None) -> tuple[Array, Array]:
    return chart.draw(key)


def _check(name: str, chart: Chart, key: PRNGKeyArray, step: Array | None) -> tuple[Array, Any]:
    return chart.draw(key)[0], chart.is_sound(key) if chart.needs_check else None


@jax.jit
def _sound_shares(joint: "Joint") -> dict[str, Array]:
    """For each site that needs a check, the share of prior draws at which it passes."""
    keys = jax.random.split(jax.random.key(0), _CHECKED_DRAWS)
    verdicts = jax.lax.map(lambda key: _findings(joint._run(key, _check)[0]), keys)
    return {name: one.mean(0).min() for name, one in verdicts.items()}


class Joint(eqx.Module):
    """Latent sites make the prior; observed sites and factors make the likelihood. A site
    that a handler has given a value is a constant.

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
        except TypeError, IndexError:
            # The model looks at its arguments' values, say with NumPy, so they must be constants.
            closed = functools.partial(model, *args, **kwargs)
            return cls(closed, [], (), jax.tree.structure(((), {})))._shaped()

    def _shaped(self) -> "Joint":
        shapes: list[tuple[str, tuple[int, ...]]] = []
        charts: list[Chart] = []
        ranks: dict[str, int] = {}

        def draw(name: str, chart: Chart, key: PRNGKeyArray, step: Array | None) -> Any:
            value, part = chart.draw(key)
            ranks[name] = jnp.ndim(part) + (step is not None)
            return value, part

        def note(joint: Joint) -> list[Any]:
            sites, _ = joint._run(jax.random.key(0), draw)
            for name, site in sites.items():
                if site["type"] == "plate":
                    check_plate(site)
                elif _is_latent(site):
                    # What surrounds a `scan` changes its sites only after it has run.
                    charts.append(Chart.of(site))
                    shape = jnp.shape(site["intermediates"].finding)
                    if ranks.get(name) != len(shape):
                        raise InputError(
                            f"{name!r} is in nested control flow, or renamed from outside it;"
                            " sample it directly in one scan"
                        )
                    shapes.append((name, shape))
            used = [(one["fn"], one["value"]) for one in sites.values() if one["type"] == "sample"]
            return [one for one in jax.tree.leaves(used) if is_traced(one)]

        try:
            has_escaped = is_traced(jax.make_jaxpr(note)(self).consts)
        except jax.errors.UnexpectedTracerError:
            has_escaped = True
        if has_escaped:
            raise InputError(
                "the model has a value from inside jax.lax.scan, jit or another transformation;"
                " use numpyro.plate, or scan from numpyro.contrib.control_flow"
            )
        if not any(math.prod(shape) for _, shape in shapes):
            raise InputError("there is nothing to sample: the model has no latent parameter")
        if any(chart.needs_check for chart in charts) and not is_traced(self):
            for name, share in _sound_shares(self).items():
                if share < 0.5:
                    raise InputError(f"{name!r}: {UNSOUND}")
        return dataclasses.replace(self, shapes=tuple(shapes))

    @precise
    def _run(self, key: PRNGKeyArray, visit: Visit) -> tuple[Sites, Any]:
        """The sites, and what the model returns."""
        args, kwargs = self.structure.unflatten(eqx.combine(self.arrays, list(self.others)))
        numbers: dict[str, int] = {}

        def value_of(site: Site) -> Array | None:
            if site["type"] == "plate":
                check_plate(site)
            if site["type"] != "sample" or site["value"] is not None:
                return None
            name, step = site["name"], site["infer"].get("_scan_current_index")
            # Not the site's own key, which a `seed` handler inside the model would hold still.
            own = jax.random.fold_in(key, numbers.setdefault(name, len(numbers)))
            own = own if step is None else jax.random.fold_in(own, step)
            value, finding = visit(name, Chart.of(site), own, step)
            site["intermediates"] = _Visited(finding)
            return value

        # Without validation, numpyro gives a finite density to data outside the support.
        with (
            numpyro.validation_enabled(),
            handlers.trace() as sites,
            handlers.seed(rng_seed=key),
            handlers.substitute(substitute_fn=value_of),
        ):
            return sites, self.model(*args, **kwargs)

    def draw(self, key: PRNGKeyArray) -> Position:
        """From the prior."""
        draws = _findings(self._run(key, _draw)[0]).values()
        return jnp.concatenate([jnp.ravel(one) for one in draws]).astype(float)

    def _at(self, position: Position) -> tuple[Sites, Any]:
        """Each latent site's finding is its log density."""
        parts = {}
        for name, shape in self.shapes:
            part, position = jnp.split(position, [math.prod(shape)])
            parts[name] = part.reshape(shape)

        def place(name: str, chart: Chart, key: PRNGKeyArray, step: Array | None) -> Any:
            return chart.at(parts[name] if step is None else parts[name][step])

        return self._run(jax.random.key(0), place)

    @precise
    def log_prior_and_energy(self, position: Position) -> tuple[Scalar, Scalar]:
        """Whatever is not finite stands for a density of zero."""
        sites, _ = self._at(position)
        log_prior, energy = sum(map(jnp.sum, _findings(sites).values())), jnp.zeros(())
        for site in sites.values():
            if site["type"] == "sample" and site["is_observed"]:
                scale = 1 if site["scale"] is None else site["scale"]
                energy -= jnp.sum(scale * site["fn"].log_prob(jnp.asarray(site["value"])))
        return (
            jnp.where(jnp.isfinite(log_prior), log_prior, -jnp.inf),
            jnp.where(jnp.isfinite(energy), energy, jnp.inf),
        )

    def values(self, position: Position) -> Any:
        """A pytree like the priors', or else the latent and deterministic sites by name."""
        sites, returned = self._at(position)
        if isinstance(getattr(self.model, "func", self.model), TreeModel):
            return returned
        return {
            name: site["value"]
            for name, site in sites.items()
            if _is_latent(site) or site["type"] == "deterministic"
        }
