"""A Raman spectrum as instruments give it, fitted with no options: four lines of no textbook shape,
fluorescence, and a cosmic ray. This draws the README's figure."""

import numpy as np
from scipy import ndimage, special

import binojax as bj

shift = np.linspace(1380, 1700, 256)
lines = [(1448, 6.0, 9e4), (1583, 3.0, 1.3e5), (1602, 3.5, 4e5), (1632, 4.0, 4e4)]
signal = sum(area * special.voigt_profile(shift - at, 1.0, width) for at, width, area in lines)
# The spectrometer's slit, with a tail to one side.
signal = ndimage.convolve1d(signal, np.array([1, 2, 3, 8, 8, 8, 0]) / 30, mode="nearest")
fluorescence = 4000 + 7000 * np.exp(-(((shift - 1480) / 170) ** 2))
counts = np.random.default_rng(0).poisson(signal + fluorescence)
counts[105] += 9000

bj.enable_cache()
labels = {"name": "simulated", "x_label": "Raman shift (1/cm)", "y_label": "counts"}
result = bj.fit(bj.Spectrum(shift, counts, **labels))
print(result.summary())
result.plot().savefig("raman.png", dpi=90)
