"""The model and the fit as pure functions, for use under `jit`, `vmap` and `grad`."""
