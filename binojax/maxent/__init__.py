"""Quantified MaxEnt: a positive rho from data = matrix @ rho + noise."""

from binojax.maxent.solution import Solution, Status
from binojax.maxent.solver import solve

__all__ = ["Solution", "Status", "solve"]
