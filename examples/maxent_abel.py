"""Recover a hollow flame's radial absorption from measurements along chords through it."""

import jax
import numpy as np

import binojax as bj

jax.config.update("jax_enable_x64", True)

positions = np.linspace(-10, 10, 161)  # mm from the axis, on both sides
radii = np.arange(0.125, 10, 0.25)
truth = 0.05 * np.exp(-0.5 * ((radii - 5) / 1.2) ** 2) + 0.01 * np.exp(-0.5 * (radii / 4) ** 2)
matrix = bj.maxent.kernels.abel(positions, radii)
sigma = 0.005
absorbance = matrix @ truth + sigma * np.random.default_rng(0).standard_normal(len(positions))

solution = bj.maxent.solve(matrix, absorbance, sigma)
band = bj.maxent.resample(matrix, solution, jax.random.key(0))

print(bj.maxent.Status(int(solution.status)).meaning)
print("radius   true     rho      95% band")
for row in np.column_stack([radii, truth, solution.rho, band.low, band.high])[::4]:
    print("{:6.2f}   {:.4f}   {:.4f}   {:.4f} to {:.4f}".format(*row))
