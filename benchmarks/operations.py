"""Count the dependent kernels and host waits of whole fits in an H100's layout, and its memory.

It runs on a CPU. The stages come from real fits, and each launch's kernels from its program.
"""

import collections
import functools
import os
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from common import reference_case
from jax.extend.core import jaxprs_in_params

import binojax as bj
from binojax.backend import table
from binojax.backend.compilation import compiled
from binojax.backend.layout import Layout
from binojax.deconvolution.problem import Problem, scout, start, width_of
from binojax.deconvolution.selection.link import link, thinned
from binojax.deconvolution.summary.conclusion import conclude
from binojax.exchange.estimate import estimate
from binojax.exchange.step import Moves, advance, advance_blocks
from binojax.model.scales import Scales

MEMORY = 15 * 2**30
ONE, MANY = Layout("accelerator", 16, 8, MEMORY), Layout("accelerator", 4, 64, MEMORY)
# A compiler fuses elementwise work into its neighbours; these it cannot fuse past.
BARRIERS = ("reduce", "dot_general", "cholesky", "triangular_solve", "lu", "arg", "scatter", "sort")
KERNELS_PER_BARRIER, KERNEL_SECONDS, WAIT_SECONDS = 1, 3e-6, 3e-4
SEED, LINK_TRIES = np.zeros(2, np.uint32), 9


def barriers(program):
    """Only a link has a loop of unknown length. The last branch is the accelerator's."""
    total = 0
    for equation in program.eqns:
        name, inner = (
            equation.primitive.name,
            list(map(barriers, jaxprs_in_params(equation.params))),
        )
        if "branches_platforms" in equation.params:
            inner = inner[-1:]
        trips = LINK_TRIES if name == "while" else equation.params.get("length", 1)
        total += trips * sum(inner) + name.startswith(BARRIERS)
    return total


def programs(spectrum, model, peaks, layout):
    """Each of a fit's programs, with arguments of the right shapes."""
    scales = Scales.of(spectrum, "clipped")
    problem = Problem(spectrum, model.replace(absorption="clipped"), scales)
    posterior, count = problem.posterior(peaks), np.int32(1)
    members = np.float32(problem.widened(problem.unfitted(), posterior.slots))
    found, width = (
        jax.eval_shape(scout, posterior, SEED, members, 1, 1),
        width_of(posterior, layout),
    )
    state = jax.eval_shape(start, posterior, SEED, found, width)
    samples = jax.eval_shape(thinned, state)
    step = {advance: (np.True_,)} if width.lockstep else {advance_blocks: (count, count)}
    return width, {
        scout: (posterior, SEED, members, count, count),
        **{one: (posterior, state, *counts, Moves()) for one, counts in step.items()},
        estimate: (posterior, state),
        thinned: (state,),
        link: (posterior, SEED, samples, samples, count, width),
        conclude: (posterior, state, members, SEED),
    }


@functools.cache
def kernels(layout):
    calls = programs(*reference_case("observable_1000"), 5, layout)[1]
    with mock.patch("jax.default_backend", return_value="gpu"):
        return {
            one: KERNELS_PER_BARRIER * barriers(jax.make_jaxpr(one)(*calls[one]).jaxpr)
            for one in (advance, estimate, thinned, link)
        }


def report(title, layout, launches):
    total = sum(count * kernels(layout)[one] for one, count in launches.items())
    waits = sum(launches.values()) + LINK_TRIES * launches[link]
    counts = ", ".join(f"{count:.0f} of {one.__name__}" for one, count in launches.items())
    print(f"{title}: {counts}; {total:,.0f} dependent kernels and {waits:,.0f} waits,", end=" ")
    print(f"or {total * KERNEL_SECONDS + waits * WAIT_SECONDS:.2f} s")


def one_spectrum():
    """Eight rows to a launch, and a clock that only launches move, so rows gather as on a GPU."""
    launches, launch = collections.Counter(), table.Launcher.__call__

    def counted(own, rows):
        launches[own._kind.function] += 1
        time.sleep(0.05)
        return launch(own, rows)

    with (
        mock.patch.object(table.Launcher, "__call__", counted),
        mock.patch("binojax.exchange.driver.layout_for", return_value=ONE),
    ):
        assert bj.fit(*reference_case("observable_1000"), range(1, 6)).converged
    report("One spectrum, K = 1..5", ONE, launches)


def papers_table(repeats=2):
    """The blocks of a few of its spectra on the CPU, which has as many chains."""
    blocks, paper = [], Path(__file__).parents[1] / "examples" / "paper"
    for name in ("observable", "saturated"):
        study = bj.read_study(paper / f"{name}_printed.toml")
        for number in range(4 * repeats):
            fits = study.replay(number)[1].fits.values()
            blocks += [fit.diagnostics["total_sweeps"] / 16 for fit in fits]
    full = 50 / repeats / MANY.rows
    # A stage adds 15% to a run, and a link may follow each. The longest run ends alone.
    stages = sum(1 + np.log(max(one / 14, 1)) / np.log(1.15) for one in blocks) * full
    launches = {advance: sum(blocks) * full + max(blocks), estimate: stages}
    report("Table 1", MANY, launches | {thinned: 2 * stages, link: stages})


def memory(points=200_000, peaks=10):
    spectrum = bj.Spectrum(np.linspace(0.5, 1, points), incident=9, absorbed=np.arange(points) % 5)
    width, calls = programs(spectrum, reference_case("observable_10")[1], peaks, ONE)
    print(f"{points:,} points and {peaks} peaks, {width}; GB by the compiler's account:")
    for function, arguments in calls.items():
        use = compiled(function).jitted(*arguments).lower(*arguments).compile().memory_analysis()
        size = use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes
        print(f"  {function.__name__} {size / 1e9:.2f}", flush=True)


if __name__ == "__main__":
    os.environ.pop("BINOJAX_LAYOUT", None)
    bj.enable_cache()
    print("Kernels a launch:", *(f"{one.__name__} {n:,}" for one, n in kernels(ONE).items()))
    one_spectrum()
    papers_table()
    memory()
