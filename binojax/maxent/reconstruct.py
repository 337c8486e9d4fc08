"""One reconstruction in the solver's units, and how it behaves under `vmap` and `grad`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from binojax.backend.layout import device_of
from binojax.maxent import bryan
from binojax.maxent.basis import Basis, at_rank
from binojax.maxent.implicit import follow
from binojax.maxent.newton import Measures, reduce
from binojax.maxent.problem import Problem
from binojax.maxent.rules import Bryan, Rule
from binojax.maxent.search import search
from binojax.maxent.solution import Status
from binojax.tracing import precise


class Answer(NamedTuple):
    """log(rho / default) and log alpha."""

    log_ratio: Array
    log_alpha: Array


class Record(NamedTuple):
    """The search's own results. `nodes` holds what Bryan's rule averaged."""

    status: Array
    is_default: Array
    measures: Measures
    path: Array
    nodes: tuple[Array, Measures, Array] | None


def in_turn_on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """On a CPU, a batch is faster one at a time: each stops when done, and stays in the cache."""
    return sequential_vmap(function) if device_of().platform == "cpu" else function


def _search(basis: Basis, problem: Problem, rule: Rule) -> tuple[Answer, Record]:
    dual = reduce(basis, problem)
    point, is_default, status, path = search(dual, rule)
    answer, nodes = Answer(point.log_ratio, point.measures.log_alpha), None
    if isinstance(rule, Bryan):
        log_alphas, log_widths = bryan.nodes(problem, point.measures)
        points = bryan.solve_nodes(dual, point, log_alphas)
        nodes = (points.log_ratio, points.measures, log_widths)
        answer = Answer(*bryan.average(*nodes))
        status = jnp.where(jnp.isfinite(points.error.sum()), status, int(Status.failed))

    # The search never forms a residual, so check its chi2 against the whole problem.
    residual = problem.data - problem.predict(problem.default * jnp.exp(point.log_ratio))
    length = jnp.sqrt(point.measures.chi2)
    rounding = 50 * jnp.finfo(length.dtype).eps * jnp.linalg.norm(problem.data)
    agrees = jnp.abs(jnp.linalg.norm(residual) - length) <= 1e-3 * (length + 1) + rounding
    status = jnp.where(agrees | (status == int(Status.unreachable)), status, int(Status.failed))
    return answer, Record(status, is_default, point.measures, path, nodes)


@jax.custom_jvp
def _first_order_only(problem: Problem, rule: Rule) -> tuple[Problem, Rule]:
    return problem, rule


@_first_order_only.defjvp
def _refuse(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError("a MaxEnt solution has first derivatives only")


@eqx.filter_custom_jvp
def reconstruct(basis: Basis, problem: Problem, rule: Rule) -> tuple[Answer, Record]:
    # The barrier stops XLA from slowly folding the products of a constant matrix.
    inputs = lax.optimization_barrier((basis, problem, rule))
    return in_turn_on_cpu(partial(at_rank, _search))(*inputs)


def _tangent(
    basis: Basis, inputs: tuple[Problem, Rule], changes: Any, answer: Answer, record: Record
) -> Answer:
    def at_nodes(log_ratios: Array, problem: Problem, rule: Rule) -> tuple[Any, ...]:
        log_alphas, log_widths = bryan.nodes(problem, record.measures)
        at_node = jax.checkpoint(lambda node: follow(basis, problem, *node))
        return *lax.map(at_node, (log_alphas, log_ratios)), log_widths

    def gap(problem: Problem, rule: Rule, log_alpha: Array) -> Array:
        _, measures = follow(basis, problem, log_alpha, answer.log_ratio)
        return rule.gap(measures, len(problem.data)).value

    def at_root(problem: Problem, rule: Rule) -> Answer:
        # alpha moves so as to keep the gap at zero. At the default model it has no equation.
        log_alpha = answer.log_alpha
        rate = jax.jacfwd(partial(gap, *lax.stop_gradient((problem, rule))))(log_alpha)
        value = gap(problem, rule, log_alpha)
        log_alpha -= (value - lax.stop_gradient(value)) / jnp.where(record.is_default, 1, rate)
        return Answer(follow(basis, problem, log_alpha, answer.log_ratio)[0], log_alpha)

    if record.nodes is None:
        return eqx.filter_jvp(at_root, inputs, changes)[1]
    _, node_changes = eqx.filter_jvp(partial(at_nodes, record.nodes[0]), inputs, changes)
    return Answer(*jax.jvp(bryan.average, record.nodes, node_changes)[1])


@reconstruct.def_jvp
@precise
def _reconstruct_jvp(primals: Any, tangents: Any) -> Any:
    basis, inputs = primals[0], _first_order_only(*primals[1:])
    answer, record = reconstruct(basis, *inputs)
    # Recomputing in the backward pass is cheaper than keeping matrices for every possible rank.
    tangent = jax.checkpoint(partial(at_rank, _tangent), prevent_cse=False)
    change = tangent(basis, inputs, tuple(tangents[1:]), answer, record)
    return (answer, record), (change, jax.tree.map(lambda _: None, record))
