"""A stable form of numpyro distributions for `jit`."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

# These ask their parts for densities outside the parts' supports, which only validation zeroes.
_OVERLAYS = dist.MixtureGeneral | dist.MixtureSameFamily | dist.FoldedDistribution


class Frozen(eqx.Module):
    """A distribution stored by field name.

    numpyro orders a distribution's leaves by string hash, which changes from process to process
    and would make every process compile anew.
    """

    kind: type[dist.Distribution] = eqx.field(static=True)
    settings: tuple[tuple[str, Any], ...] = eqx.field(static=True)
    fields: dict[str, Any]

    def __init__(self, prior: dist.Distribution, validated: bool = False):
        self.kind = type(prior)
        values, settings = prior.tree_flatten()
        named = dict(zip(self.kind.gather_pytree_aux_fields(), settings, strict=True))
        self.settings = tuple(sorted({**named, "_validate_args": validated}.items()))
        inner = validated or isinstance(prior, _OVERLAYS)
        self.fields = jax.tree.map(
            lambda leaf: (
                Frozen(leaf, inner) if isinstance(leaf, dist.Distribution) else as_float(leaf)
            ),
            dict(zip(self.kind.gather_pytree_data_fields(), values, strict=True)),
            is_leaf=lambda node: isinstance(node, dist.Distribution),
        )

    def thaw(self) -> dist.Distribution:
        fields = jax.tree.map(
            lambda leaf: leaf.thaw() if isinstance(leaf, Frozen) else jnp.asarray(leaf),
            self.fields,
            is_leaf=lambda node: isinstance(node, Frozen),
        )
        settings = dict(self.settings)
        return self.kind.tree_unflatten(
            tuple(settings[name] for name in self.kind.gather_pytree_aux_fields()),
            tuple(fields[name] for name in self.kind.gather_pytree_data_fields()),
        )


def as_float(value: Any) -> Any:
    """One type for every number, so that `2` and `2.5` share a compiled program."""
    return value if isinstance(value, jax.core.Tracer) else np.asarray(value, np.float64)
