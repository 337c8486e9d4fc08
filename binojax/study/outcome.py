"""A study's folder, finished or not, as tables. It opens without the study file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from binojax.errors import InputError
from binojax.study.plan import Study
from binojax.study.statistics import Estimate, Totals, accuracy, wilson
from binojax.study.store import DATABASE, Store

TABLES = ("results.csv", "estimates.csv", "selection.csv", "accuracy.csv")
FIGURES = ("selection.png", "accuracy.png", "calibration.png")
OUTPUTS = (*TABLES, *FIGURES)

Row = dict[str, Any]


def stored_study(store: Store) -> Study | None:
    definition = store.definition()
    if definition and "study" not in definition:
        raise InputError(f"{store.folder} holds fits of files, not a study; choose another folder")
    return Study(**definition["study"]) if definition else None


def load_study(folder: str | os.PathLike[str]) -> "StudyResult":
    """Open what `run_study` has stored, even while it runs."""
    store = Store(Path(folder))
    study = stored_study(store)
    if study is None:
        raise InputError(f"{folder} holds no study: there is none in {store.folder / DATABASE}")
    return StudyResult(study, store)


class StudyResult:
    """Each table is a sequence of dictionaries, which `pandas.DataFrame` takes as it is."""

    def __init__(self, study: Study, store: Store):
        self.study, self._store = study, store

    @cached_property
    def totals(self) -> Totals:
        return Totals(
            (self.study.locate(number)[1], labels["model"], record)
            for number, labels, record in self._records()
        )

    def _records(self) -> Iterator[tuple[int, Row, Row]]:
        for number, record in self._store.records():
            repeat, condition = self.study.locate(number)
            yield number, {"job": number, **self.study.labels(condition), "repeat": repeat}, record

    def _total(self, field: str) -> int:
        return sum(getattr(one, field) for one in self.totals.counts.values())

    @property
    def finished(self) -> int:
        return self._total("spectra")

    @property
    def unconverged(self) -> int:
        return self._total("unconverged")

    @property
    def failed(self) -> int:
        return self._total("failed")

    def results(self) -> Iterator[Row]:
        """One row a fit."""
        for _, labels, record in self._records():
            evidence = {peaks: rest for peaks, *rest in record.get("evidence", ())}
            yield {
                **labels,
                "true_peaks": record.get("true_peaks", labels.get("true_peaks")),
                "best_peaks": record.get("best_peaks"),
                "converged": record.get("faults") == [],
                **{
                    f"{name}_{peaks}": evidence[peaks][place] if peaks in evidence else None
                    for place, name in enumerate(
                        ("free_energy", "free_energy_error", "probability")
                    )
                    for peaks in sorted(self.totals.peaks)
                },
                "faults": "; ".join(record.get("faults", ())),
                "error": record.get("error", ""),
            }

    def estimates(self) -> Iterator[Row]:
        """One row for each fit and parameter, from the posterior at the true K."""
        for _, labels, record in self._records():
            for one in record.get("estimates", ()):
                yield labels | Estimate(*one)._asdict()

    @cached_property
    def selection(self) -> list[Row]:
        """One row a condition: how often each K won, and the share won by the true K."""
        rows = []
        for condition, counts in sorted(self.totals.counts.items()):
            low, high = wilson(counts.correct, counts.spectra)
            rows.append(
                self.study.labels(condition)
                | {"spectra": counts.spectra}
                | {f"wins_{peaks}": counts.wins[peaks] for peaks in sorted(self.totals.peaks)}
                | {"correct": counts.correct / counts.spectra}
                | {"correct_low": low, "correct_high": high}
                | {"unconverged": counts.unconverged, "failed": counts.failed}
            )
        return rows

    @cached_property
    def accuracy(self) -> list[Row]:
        """One row for each condition and parameter: its bias, and its intervals' coverage."""
        return [
            self.study.labels(condition)
            | {"parameter": name, "peak": peak or None}
            | accuracy(sums)
            for (condition, name, peak), sums in sorted(self.totals.sums.items())
        ]

    def photons_needed(self, rate: float = 0.9) -> list[Row]:
        """For each setting of the other axes, the lowest `incident` of the grid from which on the
        true K wins at least the share `rate` of spectra; None if the highest falls short."""
        if "incident" not in self.study.grid:
            raise InputError("the study does not vary the photons; list incident under [grid]")
        if not 0 < rate <= 1:
            raise InputError(f"rate is a share, above 0 and at most 1, not {rate!r}")
        others = [name for name in self.study.labels(0) if name != "incident"]
        curves = defaultdict(list)
        for row in self.selection:
            curves[tuple(row[name] for name in others)].append((row["incident"], row["correct"]))
        rows = []
        for setting, curve in curves.items():
            too_few = max((photons for photons, share in curve if share < rate), default=0)
            needed = min((photons for photons, _ in curve if photons > too_few), default=None)
            rows.append(dict(zip(others, setting, strict=True)) | {"incident": needed})
        return rows

    def __repr__(self) -> str:
        return f"<StudyResult: {self.finished:,} of {len(self.study):,} fits>"

    def summary(self) -> Any:
        """The readable tables. They print, and display in a notebook."""
        from binojax.report.study_tables import study_summary

        return study_summary(self)

    def plot(self) -> Any:
        """One matplotlib figure: how often the true K wins, and what wins instead."""
        from binojax.report.study_figures import plot_selection

        return plot_selection(self)

    def report(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the CSV tables and the figures into `folder`."""
        from binojax.report.study_folder import write_study

        write_study(self, Path(folder), overwrite)
