"""Spectra with coordinates: tracking, and joint fits."""
