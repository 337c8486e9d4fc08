"""A table of a peak's coordinates and values, so that the host can guess without a program."""

from typing import Any

import numpy as np
from jaxtyping import Array

from binojax.backend.threads import call
from binojax.model.forward import Forward


def _values(forward: Forward, coordinates: Array) -> dict[str, Array]:
    return forward.peak.values([coordinates] * len(forward.peak.free))  # type: ignore[arg-type]


class Chart:
    """Centres count from the middle of `forward`'s window."""

    coordinates = np.linspace(-12, 12, 4801)

    def __init__(self, forward: Forward):
        self.names = forward.peak.names
        values = call(_values, forward, self.coordinates)
        self._values = {name: np.asarray(one, float) for name, one in values.items()}

    def value(self, name: str, coordinate: Any) -> Any:
        return np.interp(coordinate, self.coordinates, self._values[name])

    def coordinate(self, name: str, value: Any) -> Any:
        rising = np.argsort(self._values[name], kind="stable")
        return np.interp(value, self._values[name][rising], self.coordinates[rising])
