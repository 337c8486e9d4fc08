"""A sample is heated. Two lines stay, and a third grows between them and moves."""

import numpy as np
import xarray as xr

import binojax as bj


def heated(seed=1):
    """The spectra, and the true centres with NaN where a line is absent."""
    kelvin, x = np.arange(50, 350, 10), np.linspace(0, 10, 120)
    t = (kelvin - 50) / 290
    center = np.column_stack(np.broadcast_arrays(3, 4.5 + 2 * t, 7.5))
    height = np.column_stack(np.broadcast_arrays(1, 0.8 * t, 0.6))
    lines = height[..., None] * 0.5 ** ((2 * (x - center[..., None]) / 0.8) ** 2)
    signal = np.random.default_rng(seed).normal(0.1 + lines.sum(1), 0.02)
    axes = [("temperature", kelvin, {"units": "K"}), ("x", x)]
    return xr.DataArray(signal, axes, name="signal"), np.where(height > 0, center, np.nan)


if __name__ == "__main__":
    bj.enable_cache()
    fits = bj.fit_series(heated()[0], out="heated")
    print(fits.summary())
    new = fits.to_xarray().sel(peak=2).dropna("temperature", subset=["center"])
    slope, _ = np.polyfit(new.temperature, new.center, 1, w=1 / new.center_sd)
    print(f"peak 2 shows from {new.temperature.min():.0f} K, and moves by {slope:.5f} per K")
