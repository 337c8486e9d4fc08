"""One file's way through `binojax fit`: read, claim its folders, tell, and write."""

import dataclasses
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import binojax as bj
from binojax.cli.status import BAD_INPUT, NOT_CONVERGED, complain
from binojax.errors import InputError, WriteError
from binojax.io.atomic import prepare_folder
from binojax.report import names

if TYPE_CHECKING:
    from binojax.deconvolution.selection.compare import Comparison
    from binojax.deconvolution.summary.result import Result
    from binojax.model.model import Model
    from binojax.report.summary import Summary


@dataclasses.dataclass
class Command:
    """`options` are the command's own, `keywords` are for `read` and `settings` for `fit`."""

    files: list[Path]
    options: Mapping[str, Any]
    keywords: dict[str, Any]
    settings: dict[str, Any]
    models: dict[str, "Model"]

    def __post_init__(self) -> None:
        self.out = None if self.options["out"] is None else Path(self.options["out"])
        self._inputs = {
            Path(one).resolve() for one in (*self.files, *(self.options["model"] or ()))
        }

    def claim(self, folder: Path, outputs: tuple[str, ...], overwrite: bool) -> None:
        """Refuse a folder that holds results, or an input that even --overwrite must spare."""
        for name in outputs:
            if (folder / name).resolve() in self._inputs:
                raise InputError(f"the results would replace {folder / name}; choose another --out")
        prepare_folder(folder, outputs, overwrite)


class Outcome(NamedTuple):
    """A file's JSON object and its tables: all that outlives its samples."""

    record: dict[str, Any]
    summaries: tuple["Summary", ...] = ()

    @classmethod
    def failure(cls, file: Path, fault: Exception) -> "Outcome":
        message = str(fault).removeprefix(f"{file}: ").removeprefix(f"{file.name}: ")
        return cls({"file": str(file), "error": f"{file}: {message}"})

    def tell(self, as_json: bool) -> int:
        """Print the outcome, and return its exit status."""
        if as_json:
            print(json.dumps(self.record, allow_nan=False), flush=True)
        if "error" in self.record:
            complain(self.record["error"])
            return BAD_INPUT
        converged = all(one["converged"] for one in self.record.get("comparison", [self.record]))
        if not as_json:
            from binojax.report.summary import show

            show(*self.summaries)
            sys.stdout.flush()
        elif not converged:
            file, advice = self.record["file"], self.record.get("remedies", [])
            print(f"binojax: {file}: not converged.", *advice, file=sys.stderr)
        return 0 if converged else NOT_CONVERGED


def places(folder: Path | None, labels: list[str]) -> list[Path | None]:
    """One thing goes into the folder itself, and several into a subfolder each."""
    if folder is None or len(labels) == 1:
        return [folder] * len(labels)
    return [folder / name for name in names.folder_names(labels)]


class FileFit:
    """`spectra` holds the file as each model reads it."""

    def __init__(self, command: Command, file: Path, folder: Path | None):
        if not file.exists():
            raise InputError("no such file")
        self._command, self.file, self._folder = command, file, folder
        self.spectra = {
            label: bj.read(file, **command.keywords | {"dips": bool(model.dips)})
            for label, model in command.models.items()
        }
        self._places = dict(zip(self.spectra, places(folder, list(self.spectra)), strict=True))
        self._results: dict[str, Result] = {}
        self._unwritten: list[str] = []

    def claim(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        if self._folder and len(self._places) > 1:
            self._command.claim(self._folder, (names.COMPARISON,), overwrite)
        for place in filter(None, self._places.values()):
            self._command.claim(place, names.REPORT, overwrite)

    def keep(self, label: str, result: "Result") -> None:
        self._results[label] = result
        self._unwritten.append(label)

    def write(self) -> list[Path]:
        """Write the reports that are still owed, and return their folders."""
        if not self._folder:
            return []
        from binojax.report.csv_tables import write_comparison
        from binojax.report.folder import write_report

        written = []
        for label in list(self._unwritten):
            place = self._places[label]
            assert place
            write_report(self._results[label], place, self._overwrite, self._source())
            self._unwritten.remove(label)
            written.append(place)
            if place != self._folder:
                (self._folder / names.COMPARISON).unlink(missing_ok=True)  # it ranks older fits
        if self.is_complete and self._comparison:
            write_comparison(self._folder / names.COMPARISON, self._comparison)
        return written

    def write_early(self) -> list[Path]:
        """While other models are still to be fitted, so that their failure costs nothing that is
        finished. A full disk does not stop them: the last `write` meets it again."""
        with suppress(WriteError):
            return self.write()
        return []

    @property
    def is_begun(self) -> bool:
        return bool(self._results)

    @property
    def is_complete(self) -> bool:
        return len(self._results) == len(self.spectra)

    @cached_property
    def _comparison(self) -> "Comparison | None":
        results = {label: self._results[label] for label in self.spectra if label in self._results}
        return bj.compare(results) if len(results) > 1 else None

    def outcome(self) -> Outcome:
        from binojax.report.record import record

        comparison = self._comparison
        best = comparison.best if comparison else next(iter(self._results.values()))
        shown: Any = () if self._command.options["as_json"] else filter(None, (best, comparison))
        return Outcome(
            {"file": str(self.file), **record(best, comparison)},
            tuple(one.summary() for one in shown),
        )

    def _source(self) -> list[str]:
        """The words of a command that reads the file as this one did."""
        words = [f"./{self.file}" if str(self.file).startswith("-") else str(self.file)]
        for key in self._command.keywords:
            flag, value = key.replace("_", "-"), self._command.options[key]
            if not isinstance(value, bool):
                values = [value] if isinstance(value, str) else value
                words += [f"--{flag}={one}" for one in values]
            elif value or key == "log_ratio":
                words.append(f"--{flag}" if value else f"--no-{flag}")
        return words
