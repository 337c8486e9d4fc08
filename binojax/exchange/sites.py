"""One latent site of a numpyro model: what it may be, and its unconstrained coordinates."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jaxtyping import Array, PRNGKeyArray
from numpyro.distributions.transforms import ComposeTransform, IdentityTransform, Transform

from binojax.errors import InputError
from binojax.support import declared_ends, is_image, is_plain, is_sound
from binojax.tracing import is_traced

Site = dict[str, Any]

_DRAWS = 512


class Chart(NamedTuple):
    """A site's value is `transform` of a value of `base`, whose shape is `shape`.

    Coordinates are the base's, because only its support is known for certain.
    """

    base: dist.Distribution
    transform: Transform
    shape: tuple[int, ...]

    @classmethod
    def of(cls, site: Site) -> "Chart":
        base, transforms = site["fn"], list[Transform]()
        while is_image(base) or isinstance(base, dist.ExpandedDistribution | dist.Independent):
            transforms[:0] = getattr(base, "transforms", ())
            base = base.base_dist
        unnormalised = dist.ImproperUniform | dist.MaskedDistribution | dist.Delta
        if isinstance(base, unnormalised) or site["scale"] is not None:
            raise InputError(
                f"{site['name']!r} has an improper, masked, scaled or point prior, so the free"
                " energy is undefined; give it a proper density"
            )
        if base.is_discrete:
            raise InputError(
                f"{site['name']!r} is discrete; sum it out, for example with MixtureSameFamily"
            )
        transform = ComposeTransform(transforms) if transforms else IdentityTransform()
        shape = transform.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"]))
        return cls(_with_every_component(base), transform, tuple(shape))

    def draw(self, key: PRNGKeyArray) -> tuple[Array, Array]:
        """A value from the prior, and its coordinates."""
        drawn = self.base.expand(self.shape[: len(self.shape) - self.base.event_dim]).sample(key)
        return self.transform(drawn), dist.biject_to(self.base.support).inv(drawn)

    def at(self, coordinates: Array) -> tuple[Array, Array]:
        """The value, and the log density of the coordinates."""
        constrain = dist.biject_to(self.base.support)
        value = constrain(coordinates)
        stretch = jnp.sum(constrain.log_abs_det_jacobian(coordinates, value))
        return self.transform(value), jnp.sum(self.base.log_prob(value)) + stretch

    @property
    def _is_integrated(self) -> bool:
        """Only a density of one number can be."""
        return not is_plain(self.base) and not self.base.event_shape

    @property
    def needs_check(self) -> bool:
        return self._is_integrated or not isinstance(self.transform, IdentityTransform)

    def is_sound(self, key: PRNGKeyArray) -> Array:
        """Whether the base has unit mass, and the transform loses none of it."""
        values, _ = jax.vmap(self.draw)(jax.random.split(key, _DRAWS))
        has_mass = (
            is_sound(self.base, *declared_ends(self.base), key) if self._is_integrated else True
        )
        return ~jnp.isnan(values).any() & has_mass


def _with_every_component(prior: dist.Distribution) -> dist.Distribution:
    """Unless it is told otherwise, a mixture claims the support of its first component."""
    if not isinstance(prior, dist.MixtureGeneral):
        return prior
    components = prior.component_distributions
    supports = [one.support for one in components]
    if prior._support is not None or all(one is supports[0] for one in supports):
        return prior
    everywhere = dist.constraints.real
    if prior.event_dim:
        everywhere = dist.constraints.independent(everywhere, prior.event_dim)
    return dist.MixtureGeneral(prior.mixing_distribution, components, support=everywhere)


def check_plate(site: Site) -> None:
    size, subsample = site["args"]
    # Under `scan` both are traced, and cannot be compared.
    if subsample is not None and (is_traced(subsample) or subsample != size):
        raise InputError(
            f"plate {site['name']!r} subsamples, but the free energy needs all the data"
        )
