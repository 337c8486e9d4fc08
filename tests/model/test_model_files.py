import os
import subprocess
import sys
import tomllib

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import integrate, stats

import binojax as bj
from binojax.io.model_file import model_text
from binojax.model.parameter import Alias, Parameter
from binojax.model.spec import from_spec, to_spec

RICH = """
dips = true
absorption = "beer-lambert"
[noise]
kind = "Correlated"
scaling = "counts"
correlation = 0.5
[peak]
shape = "Pseudo_Voigt"
lines = 2
splitting = { dist = "normal", mean = 3.67, sd = 0.1 }
ratio = 0.75
sigma = { dist = "gamma", shape = 2, scale = 0.25, shared = true }
eta = { shared = true }
[[background]]
kind = "polynomial"
degree = 3
[[background]]
kind = "shirley"
[component."my satellite"]
shape = "lorentzian"
center = { dist = "uniform", low = 1, high = 2 }
"""


def read(tmp_path, text):
    (tmp_path / "model.toml").write_text(text)
    return bj.read_model(tmp_path / "model.toml")


def test_a_model_survives_being_written_and_read(tmp_path):
    model = read(tmp_path, "\ufeff" + RICH)
    assert model.peak.settings["sigma"].prior.rate == 4
    assert isinstance(model.peak.settings["splitting"], bj.Shared)
    assert [term.label for term in model.background] == ["polynomial3", "shirley"]
    spec = to_spec(model)
    assert to_spec(from_spec(tomllib.loads(model_text(spec)))) == spec
    assert spec["noise"] == {"kind": "correlated", "scaling": "counts", "correlation": 0.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[peaks]\nshape = 'gaussian'", "unknown key 'peaks'"),
        ("[peak]\nhieght = 1", r"\[peak\]: unknown key 'hieght'"),
        ("[peak]\nshape = 'triangle'", "unknown shape 'triangle'"),
        ("[peak]\nsigma = 1\nfwhm = 2", "same thing"),
        ("[peak]\nheight = 'tall'", "finite number"),
        ("[peak]\nheight = { dist = 'flat' }", "unknown distribution"),
        ("[peak]\nheight = { dist = 'beta', a = 2 }", "takes a and b"),
        ("[peak]\nheight = { dist = 'uniform', low = 0, high = inf }", "improper"),
        ("[peak]\nheight = { dist = 'uniform', low = 1, high = 1 }", "improper"),
        ("[peak]\nheight = { dist = 'gamma', shape = 0, scale = 1 }", "improper"),
        ("[peak]\nheight = { dist = 'normal', mean = 0, sd = 1, mode = 2 }", "takes mean and sd"),
        ("[background]\nkind = 'polynomial'\ndegree = 99", "degree"),
        ("[noise]\nsigma = 1", "which kind of noise"),
        ("peak = 3", "table"),
        ("[peak", "not valid TOML"),
    ],
)
def test_bad_model_files_name_their_cause(tmp_path, text, cause):
    with pytest.raises(bj.InputError, match=f"model.toml: .*{cause}"):
        read(tmp_path, text)


def test_bad_priors_from_python():
    with pytest.raises(bj.InputError, match="improper"):
        bj.Gaussian(height=dist.ImproperUniform(dist.constraints.positive, (), ()))
    spectrum = bj.Spectrum(np.arange(20), np.sin(np.arange(20)))
    with pytest.raises(bj.InputError, match="fwhm must lie between 0 and inf"):
        bj.fit(spectrum, bj.Model(bj.Gaussian(fwhm=dist.Normal(1.0, 1.0)), "constant", "gaussian"))


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (dist.Normal(7112.0, 0.5), stats.norm(7112, 0.5)),
        (dist.Gamma(0.7, 2.0), stats.gamma(0.7, scale=0.5)),
        (dist.Beta(2.0, 5.0), stats.beta(2, 5)),
        (dist.TruncatedNormal(1.0, 2.0, high=1.5), stats.truncnorm(-np.inf, 0.25, 1, 2)),
    ],
)
def test_coordinates_carry_the_prior(prior, exact):
    parameter, grid = Parameter.of(Alias("center"), prior, 0.0), np.linspace(-14, 6, 2001)
    mass = integrate.cumulative_trapezoid(np.exp(parameter.log_density(grid)), grid, initial=0)
    expected = exact.cdf(np.asarray(parameter.value(grid), float))
    np.testing.assert_allclose(mass, np.abs(expected - expected[0]), atol=2e-3)


def test_a_prior_compiles_to_the_same_program_in_every_process():
    script = (
        "import jax, numpyro.distributions as dist\n"
        "from binojax.frozen import Frozen\n"
        "priors = [Frozen(dist.Gamma(2., 3.)), Frozen(dist.Beta(2., 5.))]\n"
        "densities = jax.jit(lambda all: [one.thaw().log_prob(.5) for one in all])\n"
        "print(densities.lower(priors).as_text())"
    )
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "123"
    }
    assert len(texts) == 1


def test_simulation_follows_the_truth_and_the_priors():
    model = bj.Model(
        bj.Gaussian(height=dist.Uniform(1.0, 2.0), sigma=0.1), absorption="beer-lambert"
    )
    x, truth = np.linspace(0, 1, 500), {"center": [0.7, 0.3], "constant.level": 0.2}
    spectrum = bj.simulate(model, x, truth=truth, incident=200, seed=4)
    heights = spectrum.truth["height"]
    assert list(spectrum.truth["center"]) == [0.3, 0.7] and all((heights > 1) & (heights < 2))
    chance = 1 - np.exp(-0.2 - np.exp(-50 * (x[:, None] - [0.3, 0.7]) ** 2) @ heights)
    scores = (spectrum.absorbed - 200 * chance) / np.sqrt(200 * chance * (1 - chance))
    assert abs(np.mean(scores**2) - 1) < 4 * np.sqrt(2 / 500)
    np.testing.assert_array_equal(
        spectrum.y, bj.simulate(model, x, truth=truth, incident=200, seed=4).y
    )
    with pytest.raises(bj.InputError, match=r"no parameter 'constant\.slope'"):
        bj.simulate(model, x, truth=truth | {"constant.slope": 1}, incident=200)
    with pytest.raises(bj.InputError, match="give center a true value or a prior"):
        bj.simulate(model, x, 2, incident=200)
