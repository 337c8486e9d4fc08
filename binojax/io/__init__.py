"""Spectra, model files and results, to and from disk."""
