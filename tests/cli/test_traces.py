"""A stored trace is used again, and only for the program that it was made from."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

import binojax as bj
from binojax.backend.compilation import compiled, shortcuts
from binojax.backend.entries import Entries
from binojax.cli.traces import StoredTraces, stored_traces
from binojax.deconvolution.problem import Problem
from binojax.model.scales import Scales

pytestmark = pytest.mark.slow

X = np.linspace(0, 1, 40)
SPECTRUM = bj.Spectrum(X, 0.3 + 0.2 * np.sin(9 * X) ** 2)
PLAIN = bj.Model("gaussian", "constant", "gaussian", absorption="none")
MODELS = [
    PLAIN,
    PLAIN.replace(absorption="beer-lambert"),
    PLAIN.replace(peak=bj.Lorentzian()),
    PLAIN.replace(peak=bj.Gaussian(fwhm=dist.LogNormal(-2, 1))),
    PLAIN.replace(peak=bj.Gaussian(sigma=dist.LogNormal(-2, 1))),
    PLAIN.replace(peak=bj.Gaussian(sigma=dist.LogNormal(-3, 1))),  # only a number differs
    PLAIN.replace(peak=bj.Gaussian(sigma=dist.Gamma(2, 20))),
    PLAIN.replace(background="arctan"),
    PLAIN.replace(background="erf"),
]


def traces_in(folder):
    def call(function, *arguments):
        with jax.default_device("cpu"):
            function, arguments = StoredTraces(Entries(folder, 2**30))(function, arguments)
            return compiled(function)(*arguments)

    return call


def posterior_of(model):
    scales = Scales.of(SPECTRUM, model.absorption)
    return Problem(SPECTRUM, model.completed(scales), scales).posterior(2)


def density(posterior):
    return posterior.log_posterior(jnp.full(len(posterior.free), 0.3))


def test_each_model_finds_its_own_trace_again(tmp_path, monkeypatch):
    expected = [float(jax.jit(density)(posterior_of(model))) for model in MODELS]
    assert len(set(expected)) == len(MODELS)
    for _ in ("stored", "read back"):
        found = [traces_in(tmp_path)(density, posterior_of(model)) for model in MODELS]
        np.testing.assert_allclose(found, expected, rtol=1e-5)
        assert len(list(tmp_path.iterdir())) == len(MODELS) - 1
        monkeypatch.delattr("jax.export.export", raising=False)


def test_other_code_or_precision_is_traced_anew(tmp_path, monkeypatch):
    traces_in(tmp_path)(jnp.exp, X)
    with jax.enable_x64():
        assert traces_in(tmp_path)(jnp.exp, X).dtype == np.float64
    monkeypatch.setattr("binojax.cli.traces.version", lambda name: "another")
    traces_in(tmp_path)(jnp.exp, X)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("function", [jnp.exp, jnp.arctan])
def test_a_cache_that_cannot_be_written_changes_nothing(tmp_path, function):
    (tmp_path / "file").touch()
    found = traces_in(tmp_path / "file" / "traces")(function, np.linspace(0, 1, 320))
    np.testing.assert_allclose(found, function(np.linspace(0, 1, 320)), rtol=1e-6)


def test_a_damaged_trace_is_replaced(tmp_path):
    expected = traces_in(tmp_path)(jnp.exp, X)
    (file,) = tmp_path.iterdir()
    damaged = file.read_bytes()[:-200] + bytes(200)
    file.write_bytes(damaged)
    np.testing.assert_array_equal(traces_in(tmp_path)(jnp.exp, X), expected)
    assert file.read_bytes() != damaged


def test_nothing_is_kept_of_code_that_changed_after_it_was_imported(monkeypatch):
    monkeypatch.setattr("binojax.cli.traces.STARTED", np.inf)
    with stored_traces():
        assert shortcuts
    monkeypatch.setattr("binojax.cli.traces.STARTED", 0)
    with stored_traces():
        assert not shortcuts
