import re

import jax
import numpy as np
import pytest

from binojax.deconvolution.problem import Problem, scout
from binojax.exchange.estimate import estimate
from binojax.exchange.run import advance_blocks
from binojax.exchange.step import Width, init
from binojax.model.scales import Scales


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_fit_lowers_without_float64_or_callbacks(reference, platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    spectrum, model, _ = reference("saturated_1000")
    problem = Problem(spectrum, model.replace(absorption="clipped"), Scales.of(spectrum, "clipped"))
    posterior = problem.posterior(3)

    def whole_fit(seed, members):
        found = scout(posterior, seed, members, np.int32(-1), np.int32(2))
        width = Width.for_device(False, members.shape[1])
        state = init(
            posterior, jax.random.wrap_key_data(seed), found.members, found.energy_range, width
        )
        return tuple(estimate(posterior, advance_blocks(posterior, state, 2, 4)))

    arguments = np.zeros(2, np.uint32), np.float32(problem.widened(problem.unfitted(), 5))
    text = jax.export.export(jax.jit(whole_fit), platforms=[platform])(*arguments).mlir_module()
    text = re.sub(r"#loc.*", "", text)
    assert "stablehlo.while" in text
    assert "callback" not in text
    assert "f64" not in text
