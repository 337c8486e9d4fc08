"""Simulate the spectra in examples/data again."""

from pathlib import Path

import numpy as np

import binojax as bj
from binojax.io.csv_writer import write_spectrum

SPECTRA = {
    "three_peaks": bj.simulate(
        bj.Model(),
        np.linspace(0.5, 1, 301).round(6),
        truth={
            "center": [0.7016, 0.7426, 0.7838],
            "height": [0.0587, 0.1522, 0.1183],
            "sigma": [0.01705, 0.01375, 0.013],
            "constant.level": 0.1,
        },
        incident=3000,
    ),
    "saturated_band": bj.simulate(
        bj.Model(absorption="beer-lambert"),
        np.linspace(1600, 1800, 201),
        truth={"center": [1690, 1722], "height": [9, 2], "fwhm": [24, 18], "constant.level": 0.1},
        incident=400,
    ),
    "xas_pre_edge": bj.simulate(
        bj.Model("pseudo-voigt", "arctan", "gaussian"),
        np.linspace(7106, 7120, 141).round(1),
        truth={
            "center": [7112.2, 7114.0],
            "height": [0.03, 0.05],
            "fwhm": 1.4,
            "eta": 0.5,
            "constant.level": 0,
            "arctan.height": 1,
            "arctan.center": 7123,
            "arctan.width": 3,
            "noise.sigma": 0.0008,
        },
    ),
    "xps_doublet": bj.simulate(
        bj.Model(bj.Multiplet(bj.PseudoVoigt()), "shirley", "poisson"),
        np.linspace(81, 92, 221).round(2),
        truth={
            "center": [84.0, 85.1],
            "height": [9000, 1800],
            "fwhm": [0.7, 1.0],
            "eta": 0.3,
            "splitting": 3.67,
            "ratio": 0.75,
            "constant.level": 800,
            "shirley.strength": 0.03,
        },
    ),
}

if __name__ == "__main__":
    for name, spectrum in SPECTRA.items():
        write_spectrum(Path(__file__).parent / "data" / f"{name}.csv", spectrum)
