"""The paper's data, fit and posterior figures, drawn from the first spectrum of each table row.

Run `python examples/paper/figures.py [printed|second]`. The figures go into the current folder.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import binojax as bj

reading = sys.argv[1] if len(sys.argv) > 1 else "printed"
bj.enable_cache()
for case in ("observable", "saturated"):
    study = bj.read_study(Path(__file__).with_name(f"{case}_{reading}.toml"))
    figure, panels = plt.subplots(3, 4, figsize=(13, 8), sharey="row", layout="constrained")
    figure.suptitle(f"The {case} case, {reading} priors")
    for number, (data, fitted, posterior) in zip((3, 2, 1, 0), panels.T, strict=True):
        spectrum, result = study.replay(number)
        x, curves = spectrum.x, result.best.curves
        data.plot(x, spectrum.y, ".", color="0.3", markersize=3)
        data.set_title(f"N = {spectrum.incident[0]:.0f}")

        fitted.plot(x, spectrum.y, ".", color="0.75", markersize=3)
        fitted.plot(x, (curves.background + curves.components).T, linewidth=1)
        fitted.plot(x, curves.fit, color="black")
        best = result.best_peaks
        fitted.set_title(f"K = {best} wins, with P = {result.probability[best]:.2f}")

        centers = spectrum.truth["center"]
        reach = 1.2 * np.ptp(centers)
        bins = np.linspace(centers.mean() - reach, centers.mean() + reach, 120)
        for draws in result.fits[3].samples["center"].reshape(-1, 3).T:
            counts, _ = np.histogram(draws, bins)
            posterior.stairs(counts / len(draws), bins, fill=True, alpha=0.6)
        for center in centers:
            posterior.axvline(center, color="black", linestyle=":", linewidth=1)
        posterior.set(title="Centres at K = 3; truth dotted", xlabel="x", yscale="log")
    labels = ("absorbed fraction", "fit and peaks (MAP)", "share of draws")
    for axes, label in zip(panels[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    figure.savefig(f"{case}_{reading}.png", dpi=80)
