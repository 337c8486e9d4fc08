"""Each move must leave the posterior alone.

Parameters drawn from the prior are an exact posterior sample for data drawn from them. So after
any number of valid moves, every statistic must have the mean that it had before.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

import binojax as bj
from binojax.deconvolution.anchors import Anchors
from binojax.deconvolution.frame import Frame
from binojax.deconvolution.moves import peaks as moves
from binojax.deconvolution.moves.glide import glide
from binojax.deconvolution.moves.hamiltonian import hamiltonian
from binojax.deconvolution.moves.jumps import Atlas
from binojax.deconvolution.moves.straight import straight
from binojax.deconvolution.posterior import Posterior
from binojax.deconvolution.problem import Problem
from binojax.exchange.langevin import open_uniforms
from binojax.exchange.target import Rung
from binojax.model.parameter import Parameter
from binojax.model.scales import Scales

pytestmark = pytest.mark.slow

DRAWS, STEPS, PEAKS, SLOTS, SIGMA = 12_000, 12, 3, 4, 1.0
HEIGHT, CENTER = dist.Gamma(3.0, 4.0), dist.Uniform(0.0, 1.0)
SHAPES = {
    "free width": bj.PseudoVoigt(height=HEIGHT, center=CENTER, precision=dist.Gamma(4.0, 0.15)),
    "fixed width": bj.Gaussian(height=HEIGHT, center=CENTER, fwhm=0.4),
}


def exact_sample(shape):
    x = np.linspace(0, 1, 12)
    spectrum = bj.Spectrum(x, np.sin(9 * x))
    model = bj.Model(
        shape,
        bj.Constant(level=dist.Normal(0.0, 1.0)),
        bj.GaussianNoise(sigma=SIGMA),
        absorption="none",
    )
    scales = Scales.of(spectrum, "none")
    posterior = Problem(spectrum, model.completed(scales), scales).posterior(PEAKS, SLOTS)
    forward, width = posterior.forward, len(posterior.forward.peak.free)
    atlas = Atlas(
        np.outer([0, 0.5], np.ones(width)),
        np.outer([0.6, 0.3], np.ones(width)),
        np.array([0.6, 0.4]),
    )
    # It holds some of the peaks, which the moves of one peak then pass over.
    anchors = Anchors(np.zeros((SLOTS, width)), np.full((SLOTS, width), 0.15), np.arange(SLOTS) < 1)
    posterior = dataclasses.replace(
        posterior, atlas=atlas, information=np.sqrt(12.0), anchors=anchors
    )

    @jax.jit
    def draw(key):
        parameters = [*forward.backgrounds[0].free, *forward.peak.free]
        columns = []
        for index, one in enumerate(parameters):
            stated = one.prior.thaw().sample(
                jax.random.fold_in(key, index), (DRAWS, SLOTS if index else 1)
            )
            shift = forward.axis.middle if one.alias.name == "center" else 0
            columns.append(one.coordinate(one.alias.factor * (stated - shift) ** one.alias.power))
        positions = jnp.concatenate(columns, axis=1)
        means = jax.vmap(posterior.likelihood.mean_at, (0, None))(positions, posterior.used)
        return positions, means + SIGMA * jax.random.normal(
            jax.random.fold_in(key, 99), means.shape
        )

    return jax.tree.map(jnp.asarray, posterior), *draw(jax.random.key(0))


def statistics(posterior, position):
    ordered = posterior.relabel(position)
    rows = posterior.forward.split(ordered)[1][:PEAKS]
    gaps = jnp.abs(jnp.diff(rows, axis=0))
    log_prior = posterior.each(Parameter.log_density, position).sum()
    return jnp.concatenate(
        [
            ordered[:1],
            rows.ravel(),
            gaps.ravel(),
            jnp.stack([posterior.likelihood.energy_at(position, posterior.used), log_prior]),
        ]
    )


def largest_drift(shape, kernel):
    """In standard errors, for the kernel and for its broken twin."""
    posterior, positions, data = exact_sample(SHAPES[shape])

    def change(key, position, y, broken):
        likelihood = dataclasses.replace(
            posterior.likelihood, data=posterior.likelihood.data | {"y": y}
        )
        own = dataclasses.replace(posterior, likelihood=likelihood)
        moved = kernel(own, position, open_uniforms(key, (STEPS, len(position) + 2)), broken)
        return statistics(own, moved) - statistics(own, position)

    run, keys = (
        jax.jit(jax.vmap(change, (0, 0, 0, None))),
        jax.random.split(jax.random.key(1), DRAWS),
    )
    drifts = []
    for broken in (False, True):
        changes = np.asarray(run(keys, positions, data, broken))
        assert (changes != 0).any(1).mean() > 0.3
        changes = changes[:, changes.std(0) > 0]
        drifts.append(np.abs(changes.mean(0) / changes.std(0)).max() * np.sqrt(DRAWS))
    return drifts


def peak_kernel(move):
    def kernel(posterior, position, uniforms, broken):
        def maybe_broken(*arguments):
            proposal = move(*arguments)
            return proposal._replace(log_factor=jnp.where(broken, 0, proposal.log_factor))

        singles, rows = posterior.forward.split(position)
        start = moves.Cached.at(posterior, singles, rows, 1.0)
        width = 7 + rows.shape[1]
        end = moves.repeat(maybe_broken, posterior, singles, 1.0, start, uniforms[:, :width], STEPS)
        return posterior.forward.join(singles, end.rows)

    return kernel


class Sharpened(Posterior):
    """Its density is too high a power, if `information` is negative."""

    @property
    def power(self):
        return jnp.where(self.information < 0, 1.3, 1)

    def energy(self, position):
        return super().energy(position) + (1 - self.power) * Posterior.log_posterior(
            Posterior(**vars(self)), position
        )

    def surface(self, position, beta):
        here = super().surface(position, beta)
        return here._replace(log_density=here.log_density * self.power)


def kernel_of(move):
    def kernel(posterior, position, uniforms, broken):
        width = len(posterior.free)
        mode = np.concatenate([[0], np.resize([-0.8, 0, 0.8, 0], width - 1)])
        frame = Frame.of(posterior.forward, mode, 8 * np.eye(width) + 1, np.ones(width))
        changes = {"frame": jax.tree.map(jnp.asarray, frame), "information": 0.5 - broken}
        density = Sharpened(**vars(posterior) | changes)

        def step(position, uniforms):
            return move(density, Rung(1.0, -0.7), uniforms, position).position, None

        return jax.lax.scan(step, position, uniforms)[0]

    return kernel


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        pytest.param("free width", peak_kernel(moves.walk(jnp.asarray(0.0), 1.0)), id="walk"),
        pytest.param("free width", peak_kernel(moves.redraw), id="redraw"),
        pytest.param("free width", peak_kernel(moves.relocate), id="relocate"),
        pytest.param("fixed width", peak_kernel(moves.relocate), id="relocate at fixed width"),
        pytest.param("free width", kernel_of(straight), id="langevin"),
        pytest.param("free width", kernel_of(glide), id="glide"),
        pytest.param("free width", kernel_of(hamiltonian), id="hamiltonian"),
    ],
)
def test_invariance(shape, kernel):
    right, broken = largest_drift(shape, kernel)
    assert right < 4
    assert broken > 6
