"""Count the operations in each loop of the sampler, as it is laid out for an accelerator."""

from unittest import mock

import jax
import numpy as np
from common import reference_case
from jax.extend.core import jaxprs_in_params

from binojax.deconvolution.problem import Problem
from binojax.exchange.step import Width, advance, init
from binojax.model.scales import Scales

# A compiler fuses elementwise work into its neighbours; these it cannot fuse past.
BARRIERS = ("reduce", "dot_general", "cholesky", "triangular_solve", "lu", "argmax", "scatter")


def count(program, depth):
    """Operations and barriers outside inner loops, and a line for each loop that has barriers."""
    operations, barriers, lines = 0, 0, []
    for equation in program.eqns:
        name = equation.primitive.name
        inner = [
            count(one, depth + (name in ("scan", "while")))
            for one in jaxprs_in_params(equation.params)
        ]
        own = [sum(one[index] for one in inner) for index in (0, 1)]
        if name in ("scan", "while") and own[1]:
            trips = equation.params.get("length", "a variable number of")
            lines.append(
                f"{'  ' * depth}{trips} iterations of {own[0]} operations, {own[1]} unfusable"
            )
        else:
            operations, barriers = (
                operations + (own[0] or 1),
                barriers + own[1] + name.startswith(BARRIERS),
            )
        lines += [line for one in inner for line in one[2]]
    return operations, barriers, lines


if __name__ == "__main__":
    spectrum, model = reference_case("observable_1000")
    problem = Problem(spectrum, model.replace(absorption="clipped"), Scales.of(spectrum, "clipped"))
    posterior, width = problem.posterior(3), Width.for_device(False, problem.dimension(5))
    starts = np.zeros((8, problem.dimension(5)), np.float32)
    state = jax.eval_shape(init, posterior, jax.random.key(0), starts, 1.0, width)
    with mock.patch("jax.default_backend", return_value="gpu"):
        block = jax.jit(advance).trace(posterior, state, False)
    text = block.lower(lowering_platforms=("cuda",)).as_text()
    print(f"{width}; lowered for cuda: {text.count('stablehlo.')} operations,")
    print(f"{text.count('f64')} in float64, {text.count('callback')} host callbacks")
    operations, barriers, lines = count(block.jaxpr.jaxpr, 1)
    print(
        f"one block: {operations} operations, {barriers} unfusable, and these loops",
        *lines,
        sep="\n",
    )
