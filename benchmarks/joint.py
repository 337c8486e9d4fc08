"""Joint fits of a series: their free energy, their intervals, a weak peak, and their cost.

python benchmarks/joint.py evidence|counts|weak|separate|coverage|speed [FIRST_SEED [COUNT]]
"""

import itertools
import sys

import numpy as np
from common import timed
from scipy.special import gammaln, logsumexp, xlogy
from scipy.stats import gamma, multivariate_t, norm

import binojax as bj
from binojax.deconvolution.fit import checked_settings
from binojax.exchange.driver import alone
from binojax.model.spec import from_spec
from binojax.series.joint.fit import fit_jointly

PLAIN = bj.Model("gaussian", "constant", "gaussian")
SHAPES = ("center", "fwhm")
NOISE = 0.02


def joint(spectra, model=PLAIN, shared=SHAPES, **settings):
    settings = checked_settings(**settings)
    return alone(lambda driver: fit_jointly(driver, spectra, model, shared, settings))


def bell(x, center, fwhm):
    return np.exp(-4 * np.log(2) * ((x - center) / fwhm) ** 2)


def simulated(rng, heights, centers, fwhms, points, noise=NOISE):
    """`heights` have the axes (spectrum, peak), and `centers` may have."""
    x = np.linspace(0, 10, points)
    centers, heights = np.broadcast_arrays(centers, heights)
    means = 0.1 + (heights[:, None] * bell(x[:, None], centers[:, None], np.array(fwhms))).sum(-1)
    return [bj.Spectrum(x, mean + noise * rng.normal(size=points)) for mean in means]


def described(found):
    each = (
        f"{k}: {v:.2f} ± {found.free_energy_error[k]:.2f}" for k, v in found.free_energy.items()
    )
    return f"K={found.best_peaks}  F = {', '.join(each)}  {'; '.join(found.faults)}"


# Three small cases, whose free energies are also found by plain importance sampling. Those answers
# follow the model in docs/joint.md, and use nothing of the package.


def small_model(noise, height, level):
    peak = {
        "shape": "gaussian",
        "height": {"dist": "gamma", "shape": 2, "scale": height},
        "center": {"dist": "uniform", "low": 0, "high": 10},
        "fwhm": {"dist": "loguniform", "low": 0.7, "high": 4},
    }
    background = {"kind": "constant", "level": {"dist": "normal", "mean": level[0], "sd": level[1]}}
    return from_spec({"peak": peak, "background": background, "noise": noise})


def typical_draws(rng, shape, height):
    """Heights, centres, widths, and two spreads."""
    fwhm = np.exp(rng.uniform(np.log(0.7), np.log(4), shape))
    spreads = rng.lognormal(np.log(0.1), 1.5, (2, *shape))
    return rng.gamma(2, height, shape), rng.uniform(0, 10, shape), fwhm, *spreads


def uneven(seed, heights):
    """On three grids in turn, with shared shapes and each spectrum's own level and noise."""
    rng, spectra = np.random.default_rng(seed), []
    for height, grid in zip(heights, itertools.cycle([(0, 10, 40), (1, 9, 33), (2, 10, 48)])):
        x = np.linspace(*grid)
        spectra.append(bj.Spectrum(x, height * bell(x, 4, 1.5) + 0.1 * rng.normal(size=len(x))))
    noise = {"kind": "gaussian", "sigma": {"dist": "loguniform", "low": 0.05, "high": 0.3}}
    return spectra, small_model(noise, 0.15, (0, 0.2)), SHAPES


def linear_case():
    return uneven(5, [0.4, 0.0, 0.25])


def long_case():
    return uneven(7, np.linspace(0, 1, 20))


def linear_likelihood(spectra, height, center, fwhm, spread):
    """Of typical values with the axes (draw, 1, peak). Heights and level are integrated in closed
    form, and sigma by Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    variance, total = (0.05 * 6 ** ((nodes + 1) / 2)) ** 2, 0
    for one in spectra:
        curves = height * bell(one.x[:, None], center, fwhm)
        residual = one.y - curves.sum(-1)
        basis = np.concatenate([curves * spread, np.full((len(curves), len(one), 1), 0.2)], -1)
        values, vectors = np.linalg.eigh(basis.mT @ basis)
        along = (residual[:, None] @ basis @ vectors)[:, 0, :, None] ** 2
        inflated = values[..., None] + variance
        square = ((residual**2).sum(1)[:, None] - (along / inflated).sum(1)) / variance
        volume = len(one) * np.log(2 * np.pi * variance) + np.log(inflated / variance).sum(1)
        total += logsumexp(-(square + volume) / 2, 1, weights / 2)
    return total


def linear_likelihoods(spectra, peaks, rng, count=20_000):
    return linear_likelihood(spectra, *typical_draws(rng, (count, 1, peaks), 0.15)[:4])


def long_answer(count):
    """For one peak: the free energy and its error, and the mean and sd of its centre and width.
    The prior is too wide to draw from, so Student's t is fitted to the logs of the four values."""
    spectra, rng = long_case()[0], np.random.default_rng(0)
    mean, covariance = np.log([0.5, 4, 1.5, 0.6]), np.diag([0.2, 0.01, 0.05, 0.3]) ** 2
    for size in 500, count:
        proposal = multivariate_t(mean, covariance, df=6, seed=rng)
        values = np.exp(drawn := proposal.rvs(size))
        height, center, fwhm, _ = values.T
        logs = linear_likelihood(spectra, *values.T[..., None, None]) - proposal.logpdf(drawn)
        logs += gamma.logpdf(height, 2, scale=0.15) + np.log(height * center / 10 / np.log(4 / 0.7))
        logs += norm.logpdf(drawn[:, 3], np.log(0.1), 1.5)
        logs[(center > 10) | (fwhm < 0.7) | (fwhm > 4)] = -np.inf
        weights = np.exp(logs - logs.max())
        mean, covariance = np.average(drawn, 0, weights), np.cov(drawn.T, aweights=weights)
    means, variances = np.average(values, 0, weights), np.cov(values.T, aweights=weights).diagonal()
    return *free_energy_of(logs), {
        "center": (means[1], variances[1] ** 0.5),
        "fwhm": (means[2], variances[2] ** 0.5),
    }


def counting_case():
    """Poisson counts, with only the width and the level shared."""
    rng, x = np.random.default_rng(6), np.linspace(0, 10, 24)
    means = (5 + height * bell(x, center, 2) for height, center in ((9, 4), (5, 5), (8, 5.5)))
    spectra = [bj.Spectrum(x, rng.poisson(mean)) for mean in means]
    return spectra, small_model({"kind": "poisson"}, 4, (5, 0.7)), ("fwhm", "constant.level")


def counting_likelihoods(spectra, peaks, rng, count=5_000, inner=8):
    """Each spectrum's own values from the prior too."""
    height, center, fwhm, *spreads = typical_draws(rng, (count, 1, 1, peaks), 4)
    level, total = rng.normal(5, 0.7, (count, 1, 1)), 0
    for one in spectra:
        scatter = np.array(spreads) * rng.normal(size=(2, count, inner, 1, peaks))
        odds = (10 / center - 1) * np.exp(np.minimum(np.log(0.84 / 0.16) * scatter[1], 50))
        curves = height * (1 + scatter[0]) * bell(one.x[:, None], 10 / (1 + odds), fwhm)
        mean = np.maximum(level + curves.sum(-1), 0)
        each = (xlogy(one.y, mean) - mean - gammaln(one.y + 1)).sum(-1)
        total += logsumexp(each, 1, 1 / inner)
    return total


def free_energy_of(log_weights):
    """With its standard error."""
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std() / ratios.mean() / len(ratios) ** 0.5
    return -log_weights.max() - np.log(ratios.mean()), error


def averaged(likelihoods, case, peaks, batches):
    """Over the prior."""
    rng, spectra = np.random.default_rng(0), case()[0]
    return free_energy_of(
        np.concatenate([likelihoods(spectra, peaks, rng) for _ in range(batches)])
    )


def compare(case, answers, seeds, **settings):
    fits = [joint(*case(), peaks=list(answers), seed=seed, **settings) for seed in seeds]
    print(f"{case.__name__}: faults {[one.faults for one in fits]}")
    for peaks, (answer, error) in answers.items():
        found = np.array([one.free_energy[peaks] for one in fits])
        stated = np.array([one.free_energy_error[peaks] for one in fits])
        print(
            f"  K={peaks}: independent {answer:.3f} ± {error:.3f}; joint {found.mean():.3f}, with a"
            f" spread of {found.std(ddof=1):.3f} and stated errors of {stated.round(3)}"
        )


def evidence(seed):
    compare(long_case, {1: long_answer(20_000)[:2]}, range(seed, seed + 4))
    answers = {
        k: averaged(linear_likelihoods, linear_case, k, n) for k, n in enumerate((1, 40, 60))
    }
    compare(linear_case, answers, range(seed, seed + 6))


def counts(seed):
    """Two faint peaks with their own centres mix slowly, so the budget is cut short."""
    batches = enumerate((20, 50, 40))
    answers = {k: averaged(counting_likelihoods, counting_case, k, n) for k, n in batches}
    compare(counting_case, answers, range(seed, seed + 2), max_sweeps=1)


def coverage(seed, count=100):
    """The truths are not drawn from the prior, and a sixth of the heights are zero."""
    hits, converged = {}, 0
    for run in range(seed, seed + count):
        rng = np.random.default_rng(run)
        heights = rng.uniform(0.2, 1, (3, 1))
        heights[0] *= run % 2
        centers, fwhms = rng.uniform(2.5, 7.5, 1), rng.uniform(0.8, 1.6, 1)
        found = joint(simulated(rng, heights, centers, fwhms, 64, 0.05), peaks=1, seed=run)
        converged += not found.faults
        truths = {"center": centers, "fwhm": fwhms, "height": heights}
        truths |= {"area": 1.06447 * heights * fwhms, "constant.level": 0.1, "noise.sigma": 0.05}
        for name, truth in truths.items():
            low, high = np.quantile(found.samples[name], [0.05, 0.95], axis=0)
            hits.setdefault(name, []).append(np.mean((low <= truth) & (truth <= high)))
    print(f"{converged} of {count} converged; 90% intervals cover")
    for name, shares in hits.items():
        print(f"  {name}: {np.mean(shares):.1%} ± {np.std(shares) / count**0.5:.1%}")


def with_weak_peak(seed, height):
    """One line of 25 to 50 noise sds, and one of `height` sds."""
    rng = np.random.default_rng(seed)
    heights = np.stack([rng.uniform(0.5, 1, 30), np.full(30, height * NOISE)], 1)
    return simulated(rng, heights, [3, 6.5], [0.8, 0.6], 128)


def weak(seed, count=1):
    for run in range(seed, seed + count):
        for height in 0.8, 0:
            found = joint(with_weak_peak(run, height), peaks=[1, 2], seed=run)
            print(f"{height} sd: centres {found.map['center'][0].round(2)}  {described(found)}")


def separate(seed, count=30):
    """The same series, a spectrum at a time."""
    for spectrum in with_weak_peak(seed, 0.8)[:count]:
        fits = bj.fit(spectrum, PLAIN, [1, 2]).fits
        print(f"the weak peak loses by {fits[2].free_energy - fits[1].free_energy:.1f} nats")


def speed(seed, count=30):
    """Three peaks, of which the middle one grows from nothing."""
    rng = np.random.default_rng(seed)
    heights = np.stack([np.ones(count), np.linspace(0, 0.8, count), rng.uniform(0.4, 0.8, count)])
    spectra = simulated(rng, heights.T, [3, 5.5, 7.5], 0.8, 300)
    joint(spectra[:2], peaks=0)  # to compile
    found, seconds = timed(joint, spectra, seed=seed)
    print(f"{count} spectra: {seconds:.0f} CPU s  {described(found)}")


if __name__ == "__main__":
    bj.enable_cache()
    parts = {one.__name__: one for one in (evidence, counts, weak, separate, coverage, speed)}
    parts[sys.argv[1]](*map(int, sys.argv[2:] or [1000]))
