"""`binojax.exchange`: from any prior and likelihood to samples and the free energy."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from binojax.backend.layout import device_of
from binojax.backend.threads import call
from binojax.errors import InputError
from binojax.exchange.driver import Driver, alone
from binojax.exchange.estimate import Estimate
from binojax.exchange.generic import GenericTarget
from binojax.exchange.joint import Joint, TreeModel, frozen_tree
from binojax.exchange.run import Run
from binojax.exchange.settings import DEFAULT_MAX_SWEEPS, check_budget, is_whole
from binojax.exchange.step import State, init
from binojax.exchange.stopping import Status, shortfall, status_of
from binojax.exchange.width import Width
from binojax.tracing import is_traced

_PRIOR_DRAWS = 8192
_STARTS = 128
_BATCH = 64  # likelihoods at once, which bounds the memory that large data take


@dataclasses.dataclass(frozen=True)
class Exchange:
    """Every leaf of `samples` starts with the axes (chain, draw). `free_energy` is minus the log
    evidence. `diagnostics` holds each estimate of it, R-hat, the sample size and the ladder's."""

    samples: Any
    free_energy: float
    free_energy_error: float
    status: Status
    diagnostics: Estimate

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED


def start(joint: Joint, key: PRNGKeyArray, width: Width) -> tuple[GenericTarget, State, Array]:
    """Start from the likeliest of many prior draws. Also counts those that the data allow."""

    def draw(key: PRNGKeyArray) -> tuple[Array, Array]:
        position = joint.draw(key)
        log_prior, energy = joint.log_prior_and_energy(position)
        return position, jnp.where(jnp.isfinite(log_prior), energy, jnp.inf)

    keys = jax.random.split(key, _PRIOR_DRAWS + 1)
    draws, energies = lax.map(draw, keys[1:], batch_size=_BATCH)
    low, high = jnp.nanquantile(draws, jnp.array([0.16, 0.84]), axis=0)
    spread = jnp.where(jnp.isfinite(high - low) & (high > low), (high - low) / 2, 1)
    order, allowed = jnp.argsort(energies), jnp.isfinite(energies).sum()
    starts = draws[order[jnp.arange(_STARTS) % jnp.maximum(allowed, 1)]]
    energy_range = energies[order[3 * allowed // 4]] - energies[order[0]]
    target = GenericTarget(joint, spread)
    return target, init(target, keys[0], starts, energy_range, width), allowed


def _values(joint: Joint, positions: Array) -> Any:
    return lax.map(jax.vmap(joint.values), positions, batch_size=_BATCH // 4)


def _joint(prior: Any, log_likelihood: Any, args: Any, kwargs: Mapping[str, Any]) -> Joint:
    if not isinstance(args, tuple | list):
        raise InputError(f"args must be a tuple, not {type(args).__name__}; write args=(data,)")
    if callable(log_likelihood):
        return Joint.of(TreeModel(log_likelihood), (frozen_tree(prior), *args), dict(kwargs))
    if log_likelihood is not None or not callable(prior) or hasattr(prior, "log_prob"):
        raise InputError(
            "give priors and a log-likelihood function, or a numpyro model with args=(...)"
        )
    return Joint.of(prior, tuple(args), dict(kwargs))


def sample(
    prior: Any,
    log_likelihood: Callable[..., Any] | None = None,
    *,
    args: tuple = (),
    kwargs: Mapping[str, Any] | None = None,
    tolerance: float = 0.05,
    seed: int = 0,
    min_sweeps: int = 1000,
    max_sweeps: int = DEFAULT_MAX_SWEEPS,
) -> Exchange:
    """Sample a posterior by replica exchange until its free energy is known to `tolerance`.

    Args:
        prior: a pytree of numpyro distributions or, with no `log_likelihood`, a numpyro model.
        log_likelihood: takes a pytree of values like `prior`, and returns one number. Minus
            infinity and NaN both mean a likelihood of zero.
        args, kwargs: passed on to `log_likelihood` or to the model.
        tolerance: the standard error of the free energy to reach, in nats.
        seed: the same seed on the same device gives the same result.
        min_sweeps: the time given to finding modes, since no diagnostic sees one never visited.
        max_sweeps: the budget. If it runs out, the result's `status` says what is lacking.
    """
    check_budget(tolerance, seed, max_sweeps)
    if not is_whole(min_sweeps, 0, math.inf):
        raise InputError(f"min_sweeps must be a whole number, not {min_sweeps!r}")
    joint = _joint(prior, log_likelihood, args, kwargs or {})
    if is_traced(joint):
        raise InputError(
            "exchange decides how long to run, so it cannot be under jit, vmap or grad"
        )
    key = jax.random.wrap_key_data(jnp.array(divmod(int(seed), 2**32), jnp.uint32))

    async def job(driver: Driver) -> Exchange:
        # One row needs no table, and the user's data stay where they are.
        driver = dataclasses.replace(driver, table=None, aside=driver.device)
        target, state = await driver.work(_begin, driver, joint, key)
        run = Run(driver, target, state, max_sweeps)
        run.expect()
        await run.advance(run.first())
        while run.sweeps < min_sweeps and not run.exhausted:
            await run.advance(run.next(math.inf))
        while (status := await driver.ask(1, status_of, run.estimate, tolerance)) and (
            not run.exhausted
        ):
            error = float(run.estimate.error)
            await run.advance(run.next(shortfall(run.estimate, error, tolerance, True)))
        return await driver.work(_ended, joint, run, Status(int(status)))

    return alone(job, device=device_of(joint))


def _begin(driver: Driver, joint: Joint, key: PRNGKeyArray) -> tuple[GenericTarget, State]:
    dimension = len(jax.eval_shape(joint.draw, key))
    largest = 1 if driver.layout.is_cpu else max(map(np.size, jax.tree.leaves(joint)), default=1)
    width = Width.of(driver.layout, dimension, 1 + largest // dimension)
    target, state, allowed = call(start, joint, key, width)
    if not allowed:
        raise InputError(
            f"the likelihood is zero or NaN at all of {_PRIOR_DRAWS} draws from the prior;"
            " check the data, or move the prior to where they are possible"
        )
    return target, state


def _ended(joint: Joint, run: Run, status: Status) -> Exchange:
    tally, estimate = run.state.tally, Estimate(*(one.item() for one in run.estimate))
    kept = int(jax.device_get(tally).kept)
    samples = jax.tree.map(
        lambda one: np.asarray(one)[:kept].swapaxes(0, 1), call(_values, joint, tally.cold.position)
    )
    return Exchange(samples, float(estimate.free_energy), float(estimate.error), status, estimate)
