"""`solve`: from the user's arrays to the solver's units and back."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from binojax.errors import InputError
from binojax.maxent import checks
from binojax.maxent.basis import Basis, factorise
from binojax.maxent.noise import estimate_sigma
from binojax.maxent.problem import Problem, entropy, flat_level, unit_kernel, whiten
from binojax.maxent.reconstruct import in_turn_on_cpu, reconstruct
from binojax.maxent.rules import RULES, Fixed, Rule
from binojax.maxent.solution import Solution, Status
from binojax.tracing import precise


def solve(
    matrix: ArrayLike,
    data: ArrayLike,
    sigma: ArrayLike | None = None,
    default: ArrayLike | None = None,
    rule: str | ArrayLike = "guarded",
) -> Solution:
    """Find the positive rho that maximises alpha S - chi2/2, for data = matrix @ rho + noise.

    `data` is one spectrum, or a batch with one in each row. `sigma` is the noise's standard
    deviation, as a number or one for each point, or else its covariance matrix; without it the
    noise is estimated. `default` is the model that rho falls back on; without it, the flat one
    that fits best. `rule` is "guarded", "historic", "classic", "bryan", "kink", or alpha itself.

    Works under `jit`, `vmap`, `grad` and `jvp`. Bad input raises `InputError`; where a value is
    traced and cannot be checked, it gives the status `failed` and a NaN rho.
    """
    given = {"matrix": matrix, "data": data, "sigma": sigma, "default": default}
    arrays: list[Any] = [
        None if values is None and name in ("sigma", "default") else checks.as_real(name, values)
        for name, values in given.items()
    ]
    dtype = _working_dtype(*arrays[:2])
    checks.check_problem(arrays[0], arrays[1], arrays[2], arrays[3], dtype)
    chosen = _choose_rule(rule, dtype)
    # Under the caller's `jit`, known arrays stay known, so that their rank can be a shape.
    with jax.ensure_compile_time_eval():
        matrix, data, sigma, default = jax.tree.map(lambda a: jnp.asarray(a, dtype), arrays)
        basis = _known_basis(matrix, sigma)
    solution = _solve_all(basis, matrix, data, sigma, default, chosen)
    if sigma is None and checks.is_known(solution) and np.isnan(solution.sigma).all():
        raise InputError(
            "sigma cannot be estimated: the data are not smooth from point to point, and the "
            "matrix can fit all of them; give sigma"
        )
    return solution


def _working_dtype(matrix: Any, data: Any) -> np.dtype:
    single = all(array.dtype.kind == "f" and array.dtype.itemsize < 8 for array in (matrix, data))
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float32 if single else np.float64))


def _choose_rule(rule: str | ArrayLike, dtype: np.dtype) -> Rule | Array:
    if isinstance(rule, str):
        if rule not in RULES:
            raise InputError(f"unknown rule {rule!r}; use {', '.join(RULES)}, or a value of alpha")
        return RULES[rule]
    alpha = checks.as_real("alpha", rule)
    if alpha.ndim:
        raise InputError(f"a fixed alpha is one number, not an array of shape {alpha.shape}")
    checks.check_values("alpha", alpha, dtype, positive=True)
    return jnp.asarray(alpha, dtype)


def _sigma_axis(sigma: Any, points: int) -> int | None:
    own = sigma is not None and sigma.ndim == 2 and not checks.is_covariance(sigma, points)
    return 0 if own else None


@jax.jit
@precise
def _factorise(matrix: Array, sigma: Array | None) -> Basis:
    return in_turn_on_cpu(factorise)(unit_kernel(*lax.stop_gradient((matrix, sigma)))[0])


_cut = jax.jit(Basis.cut, static_argnums=1)


def _known_basis(matrix: Any, sigma: Any) -> Basis | None:
    """The basis cut to its rank, if one serves every spectrum and can be computed now."""
    if sigma is not None and sigma.shape[-1:] in ((), (1,)):
        sigma = None
    if not checks.is_known(matrix, sigma) or _sigma_axis(sigma, len(matrix)) == 0:
        return None
    basis = _factorise(matrix, sigma)
    return _cut(basis, int(basis.rank))


@jax.jit
@precise
def _solve_all(
    basis: Basis | None,
    matrix: Array,
    data: Array,
    sigma: Array | None,
    default: Array | None,
    rule: Rule | Array,
) -> Solution:
    one = partial(_solve_one, basis, matrix, rule)
    if data.ndim == 1:
        return one(data, sigma, default)
    sigma_axis = _sigma_axis(sigma, len(matrix))
    default_axis = 0 if default is not None and default.ndim == 2 else None
    if sigma is not None and sigma_axis == 0:
        if sigma.shape[1] > 1:
            # Each spectrum has its own whitened matrix, so only one is held at a time.
            if default is not None:
                default = jnp.broadcast_to(default, (len(data), matrix.shape[1]))
            return lax.map(lambda row: one(*row), (data, sigma, default))
        sigma = sigma[:, 0]
    axes: dict[str, Any] = dict.fromkeys(Solution._fields, 0)
    axes["sigma"] = 0 if sigma is None else sigma_axis
    return jax.vmap(one, (0, sigma_axis, default_axis), Solution(**axes))(data, sigma, default)


def _solve_one(
    basis: Basis | None,
    matrix: Array,
    rule: Rule | Array,
    data: Array,
    sigma: Array | None,
    default: Array | None,
) -> Solution:
    kernel, gain = unit_kernel(matrix, sigma)
    if sigma is None:
        sigma = estimate_sigma(kernel, data)
    if basis is None:
        basis = _factorise(matrix, sigma if sigma.ndim else None)
    white = whiten(data, sigma)
    if sigma.ndim == 0:
        gain = gain / sigma
    if default is None:
        default = flat_level(kernel, white) / gain
    default = jnp.broadcast_to(default, matrix.shape[1:])
    # rho is measured in units of the default's mean, so that float32 copes with any units.
    unit = lax.stop_gradient(jnp.mean(default))
    valid = jnp.all(default > 0) & jnp.all(
        jnp.diagonal(sigma) > 0 if sigma.ndim == 2 else sigma > 0
    )
    if not isinstance(rule, Rule):
        valid &= (rule > 0) & jnp.isfinite(rule)
        rule = Fixed(jnp.log(rule) + jnp.log(unit))
    problem = Problem(kernel, jnp.where(valid, gain * unit, jnp.nan), white, default / unit)

    answer, record = reconstruct(basis, problem, rule)
    # Multiplying by NaN, unlike selecting it, makes the derivatives of a failure NaN too.
    spoil = jnp.where(record.status < int(Status.unreachable), 1, jnp.nan).astype(data.dtype)
    log_ratio = jnp.where(record.is_default, 0, answer.log_ratio)
    # Not inside the exponential: compiled in float32, exp(NaN) has been seen to give 1.
    rho = spoil * default * jnp.exp(log_ratio)
    fit = matrix @ rho
    residual = whiten(data - fit, sigma)
    alpha = jnp.where(record.is_default, jnp.inf, jnp.exp(answer.log_alpha) / unit)
    unreachable = record.status == int(Status.unreachable)
    return Solution(
        rho=rho,
        alpha=spoil * alpha,
        status=record.status,
        chi2=jnp.where(unreachable, record.measures.chi2, residual @ residual),
        entropy=spoil * entropy(default, log_ratio),
        fit=fit,
        sigma=sigma,
        default=default,
        path=record.path / jnp.array([[unit, 1]], data.dtype),
    )
