"""Quantified MaxEnt: a positive rho from data = matrix @ rho + noise."""

from binojax.maxent import kernels
from binojax.maxent.solution import Solution, Status
from binojax.maxent.solver import solve
from binojax.maxent.uncertainty import Band, Integrals, covariance, integrals, resample

__all__ = [
    "Band",
    "Integrals",
    "Solution",
    "Status",
    "covariance",
    "integrals",
    "kernels",
    "resample",
    "solve",
]
