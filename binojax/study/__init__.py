"""Many spectra: plan, batch, place on devices or workers, store, resume."""
