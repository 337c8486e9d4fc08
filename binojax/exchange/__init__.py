"""Replica exchange and free energy for any prior and log-likelihood. Knows no spectra."""
