"""The jobs of a study. They are numbered and never listed, so a million cost no more than one."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from binojax.errors import InputError

# A grid's other keys are the names of true values.
SIMULATION_KEYS = ("model", "points", "incident", "peaks")


class Job(NamedTuple):
    """One spectrum to simulate and one model to fit to it, with all that a worker needs."""

    number: int
    true_model: Any
    simulation: dict[str, Any]
    data_seed: int
    model: Any
    settings: dict[str, Any]
    fit_seed: int


def _seed(*identity: Any) -> int:
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).digest()
    # 49 bits are 15 digits, as many as a spreadsheet keeps.
    return int.from_bytes(digest[:8]) >> 15


@dataclasses.dataclass(frozen=True)
class Study:
    """A checked study; `read_study` makes one.

    A condition is one point of the `grid` and one of the `fitted` models. `simulation` holds the
    range `x` and whatever the grid does not vary. `models` are model files' tables or `Model`s.
    """

    seed: int
    repeats: int
    models: dict[str, Any]
    simulation: dict[str, Any]
    grid: dict[str, list[Any]]
    fitted: list[str]
    settings: dict[str, Any]

    @property
    def conditions(self) -> int:
        return len(self.fitted) * math.prod(map(len, self.grid.values()))

    def __len__(self) -> int:
        return self.conditions * self.repeats

    def locate(self, number: int) -> tuple[int, int]:
        """A job's repeat and condition. Repeats are outermost, so that an unfinished study is
        balanced, and its pace so far foretells the rest."""
        return divmod(number, self.conditions)

    def _choices(self, condition: int) -> tuple[dict[str, Any], str]:
        cell, model = divmod(condition, len(self.fitted))
        chosen = {}
        for name, values in reversed(self.grid.items()):
            cell, index = divmod(cell, len(values))
            chosen[name] = values[index]
        return {name: chosen[name] for name in self.grid}, self.fitted[model]

    def labels(self, condition: int) -> dict[str, Any]:
        """What tells a condition apart, under the tables' column names."""
        chosen, model = self._choices(condition)
        return {
            name if name in ("points", "incident") else f"true_{name}": (
                " ".join(f"{one:.15g}" for one in value) if isinstance(value, list) else value
            )
            for name, value in chosen.items()
        } | {"model": model}

    def job(self, number: int) -> Job:
        """Its seeds depend on what it is, not on where it stands: every model sees the same
        data, and a larger study holds the jobs of a smaller one."""
        repeat, condition = self.locate(number)
        chosen, model = self._choices(condition)
        simulation = self.simulation | chosen
        data_seed = _seed(self.seed, simulation, repeat)
        return Job(
            number,
            self.models[simulation["model"]],
            simulation,
            data_seed,
            self.models[model],
            self.settings,
            _seed(data_seed, model),
        )

    def replay(self, number: int) -> tuple[Any, Any]:
        """Run one job again, for its spectrum and the whole `Result` that a study does not keep."""
        from binojax.exchange.driver import alone
        from binojax.study.trial import simulate_and_fit

        if not 0 <= number < len(self):
            raise InputError(f"there is no job {number}; they run from 0 to {len(self) - 1}")
        return alone(lambda driver: simulate_and_fit(self.job(number), driver), many=True)

    def probes(self) -> Iterator[Job]:
        """A few jobs that between them reach each end of each axis of the grid."""
        yield self.job(0)
        stride = len(self.fitted)
        for values in reversed(self.grid.values()):
            last = len(values) - 1
            yield from (self.job(stride * index) for index in {*range(1, min(last, 8)), last})
            stride *= len(values)

    def definition(self) -> dict[str, Any]:
        """In JSON's types. `Study(**definition)` has the same jobs."""
        return vars(self) | {"models": {name: _tables(one) for name, one in self.models.items()}}


def _tables(model: Any) -> dict[str, Any]:
    if isinstance(model, dict):
        return model
    from binojax.model.spec import to_spec

    return to_spec(model)
