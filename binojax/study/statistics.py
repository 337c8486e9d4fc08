"""What a study's records add up to. One pass, in memory that does not grow with the repeats."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

RANK_BINS = 10
PROBABILITY_EDGES = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
_NORMAL_95 = 1.959964


class Estimate(NamedTuple):
    """One parameter of the fit at the true K. `rank` is the share of its draws below the truth."""

    parameter: str
    peak: int | None
    truth: float
    mean: float
    sd: float
    low: float
    high: float
    map: float
    rank: float

    def terms(self) -> list[float]:
        """What `accuracy` needs the sums of."""
        error, off_centre = self.mean - self.truth, abs(self.rank - 0.5)
        return [1, error, error**2, self.sd, off_centre <= 0.45, off_centre <= 0.475]


def accuracy(sums: np.ndarray) -> dict[str, Any]:
    count = int(sums[0])
    bias, square, sd, within_90, within_95 = (sums[1:] / count).tolist()
    return {
        "spectra": count,
        "bias": bias,
        "bias_error": math.sqrt(max(square - bias**2, 0) / (count - 1)) if count > 1 else None,
        "rmse": math.sqrt(square),
        "mean_sd": sd,
        "coverage_90": within_90,
        "coverage_95": within_95,
    }


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval of a frequency, which stays honest at 0 and at 1."""
    z2 = _NORMAL_95**2
    reach = _NORMAL_95 * math.sqrt(successes * (trials - successes) / trials + z2 / 4)
    low, high = ((successes + z2 / 2 + sign * reach) / (trials + z2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


@dataclasses.dataclass
class Counts:
    """Of one condition. A failed fit counts among the `spectra`, and is never `correct`."""

    spectra: int = 0
    correct: int = 0
    unconverged: int = 0
    failed: int = 0
    wins: Counter[int] = dataclasses.field(default_factory=Counter)


class Totals:
    """`counts` go by condition, `sums` by condition, parameter and peak, `ranks` by model and
    parameter, and `claims` by model: for each bin of P(K), its size, summed P(K), and true Ks."""

    def __init__(self, records: Iterable[tuple[int, str, dict[str, Any]]]):
        self.counts: dict[int, Counts] = defaultdict(Counts)
        self.sums: dict[tuple[int, str, int], np.ndarray] = defaultdict(lambda: np.zeros(6))
        self.ranks: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * RANK_BINS)
        self.claims: dict[str, np.ndarray] = defaultdict(
            lambda: np.zeros((len(PROBABILITY_EDGES) - 1, 3))
        )
        self.peaks: set[int] = set()
        self.first_error: str | None = None
        for condition, model, record in records:
            self.counts[condition].spectra += 1
            if "error" in record:
                self.counts[condition].failed += 1
                self.first_error = self.first_error or record["error"]
            else:
                self._add(condition, model, record)

    def _add(self, condition: int, model: str, record: dict[str, Any]) -> None:
        counts = self.counts[condition]
        counts.wins[record["best_peaks"]] += 1
        counts.correct += record["best_peaks"] == record["true_peaks"]
        counts.unconverged += bool(record["faults"])
        for peaks, _, _, probability in record["evidence"]:
            self.peaks.add(peaks)
            place = sum(probability >= edge for edge in PROBABILITY_EDGES[1:-1])
            self.claims[model][place] += 1, probability, peaks == record["true_peaks"]
        for one in map(Estimate._make, record["estimates"]):
            self.sums[condition, one.parameter, one.peak or 0] += one.terms()
            self.ranks[model, one.parameter][min(int(one.rank * RANK_BINS), RANK_BINS - 1)] += 1
