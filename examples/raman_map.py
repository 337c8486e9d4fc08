"""A Raman map of silicon, whose strain grows along y, with a grain of a second phase."""

import numpy as np
import xarray as xr

import binojax as bj


def mapped(side=10, seed=1):
    """The spectra, and the true number of lines at each place."""
    shift, steps = np.linspace(480, 560, 120), 10 * np.arange(side) / side
    y, x = np.meshgrid(steps, steps, indexing="ij")
    in_grain = np.hypot(x - 5, y - 5) < 3

    def line(center, height):
        return height * 0.5 ** ((2 * (shift - center) / 6) ** 2)

    lines = line(520 - 0.3 * y[..., None], 1) + line(500, 0.4 * in_grain[..., None])
    signal = np.random.default_rng(seed).normal(0.1 + lines, 0.02)
    axes = [(name, steps, {"units": "µm"}) for name in "yx"] + [("shift", shift, {"units": "1/cm"})]
    return xr.DataArray(signal, axes, name="intensity"), 1 + in_grain


if __name__ == "__main__":
    bj.enable_cache()
    fits = bj.fit_series(mapped()[0], out="mapped")
    print(fits.summary())
    print(fits.best_peaks)
    silicon = fits.to_xarray().center.sel(peak=2).mean("x")
    print(f"silicon's line moves by {np.polyfit(silicon.y, silicon, 1)[0]:.3f} /cm per µm")
