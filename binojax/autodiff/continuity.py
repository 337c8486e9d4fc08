"""Refusing the derivatives that a posterior expectation would get wrong."""

from typing import Any

import jax
import numpyro.distributions as dist

from binojax.errors import InputError
from binojax.frozen import Frozen
from binojax.model.forward import Forward
from binojax.tracing import without_derivative

# Their declared support need not be where their density jumps.
_OPEN_KINDS = (dist.MixtureGeneral, dist.TransformedDistribution)


def _vouched_for(kind: type, package: str) -> bool:
    return kind.__module__.startswith(f"{package}.") or getattr(kind, "continuous", False)


def _prior_kinds(prior: Frozen) -> list[type]:
    parts = jax.tree.leaves(prior.fields, is_leaf=lambda node: isinstance(node, Frozen))
    inner = [kind for one in parts if isinstance(one, Frozen) for kind in _prior_kinds(one)]
    return [prior.kind, *inner]


def require_continuity(forward: Forward) -> None:
    """A jump in the prior or the likelihood adds a term to the derivative that no draw sees."""
    for block in (*forward.single_blocks, forward.peak):
        terms = type(block.term), type(getattr(block.term, "line", block.term))
        doubtful = [kind for kind in terms if not _vouched_for(kind, "binojax")]
        doubtful += [
            kind
            for parameter in block.free
            for kind in _prior_kinds(parameter.prior)
            if kind in _OPEN_KINDS or not _vouched_for(kind, "numpyro")
        ]
        for kind in doubtful:
            raise InputError(
                f"[{block.name}]: the derivative would be wrong if {kind.__name__} had a jump;"
                " if it has none, use a class that sets continuous = True"
            )


def first_order_only(tree: Any) -> Any:
    """The likelihood has kinks, which a second derivative of an expectation would miss."""
    return without_derivative("a fit has first derivatives only", tree)
