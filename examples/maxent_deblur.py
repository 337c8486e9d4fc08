"""Resolve two lines that an instrument has blurred into one, and measure the area of each."""

import jax
import numpy as np

import binojax as bj

jax.config.update("jax_enable_x64", True)

wavelength = np.linspace(480, 540, 241)
lines = ((505, 1.0), (512, 0.6))
truth = sum(area * np.exp(-0.5 * (wavelength - centre) ** 2) for centre, area in lines)
truth /= np.sqrt(2 * np.pi)
matrix = bj.maxent.kernels.blur(wavelength, fwhm=8.0)
data = matrix @ truth + 0.0005 * np.random.default_rng(0).standard_normal(len(wavelength))

solution = bj.maxent.solve(matrix, data)  # sigma and the default model come from the data
print(f"{bj.maxent.Status(int(solution.status)).name}; estimated sigma {solution.sigma:.5f}")

step = wavelength[1] - wavelength[0]
for centre, area in lines:
    inside = np.abs(wavelength - centre) <= 3.5
    found = bj.maxent.integrals(matrix, solution, step * inside)
    peak = wavelength[np.argmax(solution.rho * inside)]
    print(f"line at {peak} nm (true {centre}): {found.value:.3f} ± {found.error:.3f} (true {area})")
