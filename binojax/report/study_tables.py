"""Tables of many fits, for a file and for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from binojax.deconvolution.summary.result import PEAK_QUANTITIES, Interval
from binojax.report.sections import Section
from binojax.report.summary import Summary
from binojax.report.text import chance, plain, rounded
from binojax.study.outcome import Row, StudyResult

_MOST_ROWS = 40
_RATE = 0.9


def shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else plain(value)


def _section(title: str, header: list[str], rows: list[list[Any]]) -> Section:
    notes = [f"and {len(rows) - _MOST_ROWS:,} more rows"] * (len(rows) > _MOST_ROWS)
    cells = [list(map(shown, row)) for row in rows[:_MOST_ROWS]]
    return Section(title, list(map(plain, header)), cells, notes)


def _selection(result: StudyResult, names: list[str]) -> Section:
    peaks = sorted(result.totals.peaks)
    return _section(
        "How often each number of peaks won",
        [*names, "spectra", *(f"K={one}" for one in peaks), "true K (95% interval)"],
        [
            [
                *(row[name] for name in (*names, "spectra", *(f"wins_{one}" for one in peaks))),
                f"{row['correct']:.0%} ({row['correct_low']:.0%} to {row['correct_high']:.0%})",
            ]
            for row in result.selection
        ],
    )


def _photons(result: StudyResult, names: list[str]) -> Section:
    others = [name for name in names if name != "incident"] or ["model"]
    beyond = f"more than {max(result.study.grid['incident'])}"
    return _section(
        f"Photons a point for the true K to win {_RATE:.0%} of the time",
        [*others, "incident"],
        [
            [*(row[name] for name in others), row["incident"] or beyond]
            for row in result.photons_needed(_RATE)
        ],
    )


def study_summary(result: StudyResult) -> Summary:
    study = result.study
    names = [name for name in study.labels(0) if name != "model" or len(study.fitted) > 1]
    sections = [_selection(result, names)]
    if "incident" in study.grid:
        sections.append(_photons(result, names))
    warnings = {
        f"{result.unconverged:,} did not converge": result.unconverged,
        f"{result.failed:,} failed": result.failed,
    }
    faults = [text for text, count in warnings.items() if count]
    headline = "; ".join([f"{result.finished:,} of {len(study):,} fits finished", *faults])
    return Summary([*sections, Section(headline, is_warning=bool(faults))])


def _best_probability(record: Mapping[str, Any]) -> float:
    return max(one["probability"] for one in record["models"])


def file_rows(records: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    """From the JSON objects of `binojax fit`: a row for each line, or one for a file with none."""
    for record in records:
        about = {"file": record["file"], "error": record.get("error", "")}
        about |= {name: record.get(name) for name in ("converged", "best_peaks")}
        about["probability"] = None if "error" in record else _best_probability(record)
        about |= {name: record.get(name) for name in ("shape", "background", "noise")}
        lines = [*enumerate(record.get("peaks", ()), 1), *record.get("components", {}).items()]
        for label, line in lines or [(None, {})]:
            values = {
                name if field == "mean" else f"{name}_{field}": line.get(name, {}).get(field)
                for name in PEAK_QUANTITIES
                for field in Interval._fields
            }
            yield about | {"component": label} | values


def files_summary(records: Sequence[Mapping[str, Any]]) -> Summary:
    rows = []
    for record in records:
        if "error" in record:
            rows.append([plain(record["file"]), "", "", "failed", ""])
            continue
        centers = (one["center"] for one in record["peaks"])
        rows.append(
            [
                plain(record["file"]),
                str(record["best_peaks"]),
                chance(_best_probability(record)),
                "converged" if record["converged"] else "NOT CONVERGED",
                ", ".join(rounded(one["mean"], one["sd"]) for one in centers),
            ]
        )
    return Summary([Section("All files", ["file", "K", "P(K)", "status", "centres"], rows)])
