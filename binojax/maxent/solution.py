"""What a solve returns."""

from enum import IntEnum
from typing import NamedTuple

from jax import Array


class Status(IntEnum):
    """How a solve ended. With `unreachable` and `failed`, rho is NaN."""

    target_met = 0
    guard_stopped = 1
    default_fits = 2
    converged = 3
    unreachable = 4
    failed = 5

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.target_met: "chi² equals the number of data points",
    Status.guard_stopped: "stopped above the chi² target, where a closer fit would follow noise",
    Status.default_fits: "the data ask for no change from the default model",
    Status.converged: "the rule's alpha was found",
    Status.unreachable: (
        "no positive rho brings chi² down to the number of data points; "
        "check sigma and the kernel, or use the guarded rule"
    ),
    Status.failed: (
        "an input is not valid, or the search did not converge; "
        "check sigma and the default model, work in float64, or try another rule"
    ),
}


class Solution(NamedTuple):
    """A reconstruction. For a batch, each field gains a leading axis, except a shared `sigma`.

    `status` compares equal to a member of `Status`. `alpha` is infinite where the answer is the
    default model. `fit` is `matrix @ rho`. `sigma` and `default` are the ones used, given or
    estimated. `path` has a row (alpha, chi2) for each alpha tried, and NaN in the rows left over.
    """

    rho: Array
    alpha: Array
    status: Array
    chi2: Array
    entropy: Array
    fit: Array
    sigma: Array
    default: Array
    path: Array

    @property
    def ok(self) -> Array:
        """Whether rho is an answer."""
        return self.status < int(Status.unreachable)
