"""The files of `binojax fit`: side by side, resumable, and into one table."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from binojax.cli.fit_file import Command, FileFit, Outcome
from binojax.cli.progress import Countdown, Display, Status
from binojax.cli.traces import stored_traces
from binojax.deconvolution.fit import checked_settings
from binojax.errors import InputError, WriteError
from binojax.io.csv_writer import write_rows
from binojax.model.spec import to_spec
from binojax.report.names import PAGE, folder_names
from binojax.report.study_tables import file_rows, files_summary
from binojax.report.summary import show
from binojax.study.cluster import as_finished
from binojax.study.ledger import Ledger
from binojax.study.many import Request, answer
from binojax.study.store import DATABASE, sole_writer

TABLE = "summary.csv"


def _places(command: Command, ledger: Ledger | None) -> list[Path | None]:
    """A file keeps the folder that it first got, whichever others are listed with it now."""
    if ledger is None or command.out is None:
        return [command.out] * len(command.files)
    kept = ledger.places_of(command.files)
    stems = [file.stem for file, name in zip(command.files, kept, strict=True) if name is None]
    fresh = iter(folder_names(stems, reserved=(TABLE, DATABASE, *ledger.places)))
    return [command.out / (name or next(fresh)) for name in kept]


class _Batch:
    """Files finish in any order, and are told in the order of the arguments."""

    def __init__(self, command: Command, ledger: Ledger | None, progress: Display):
        self._command, self._ledger, self._progress = command, ledger, progress
        self.places: list[Any] = _places(command, ledger)
        self._open: dict[int, FileFit] = {}
        self._untold: dict[int, Outcome] = {}
        self.records: list[dict[str, Any]] = []
        self.statuses: set[int] = set()

    def run(self) -> None:
        scheduler, many = self._command.options["scheduler"], len(self._command.files) > 1
        try:
            with closing(as_finished(answer, self._requests(), scheduler, many)) as stream:
                for request, result in stream:
                    index, label = request.key
                    if index in self._open:  # else another of its models has failed
                        self._receive(index, label, result)
        except WriteError, KeyboardInterrupt:
            # A file may have been fitted with only some of its models.
            begun = {index: work for index, work in self._open.items() if work.is_begun}
            self._untold |= {k: one.outcome() for k, one in begun.items() if k not in self._untold}
            for index in sorted(self._untold):
                self._tell(self._untold[index])
            raise

    def _requests(self) -> Iterator[Request]:
        settings = checked_settings(**self._command.settings)
        for index, file in enumerate(self._command.files):
            try:
                outcome = self._begin(index)
            except WriteError:
                raise
            except (InputError, OSError) as fault:
                outcome = Outcome.failure(file, fault)
            if outcome:
                self._close(index, outcome, fitted=False)
                continue
            for label, spectrum in self._open[index].spectra.items():
                model, watch = self._command.models[label], self._progress.watching(file, label)
                yield Request((index, label), spectrum, model, settings, watch)

    def _begin(self, index: int) -> Outcome | None:
        """The outcome, if an earlier run has reached it."""
        file, place = self._command.files[index], self.places[index]
        overwrite = self._command.options["overwrite"]
        entry = self._ledger.entry(file, place) if self._ledger and file.is_file() else None
        if entry and "record" in entry and not overwrite:
            return Outcome(entry["record"] | {"file": str(file)})
        work = FileFit(self._command, file, place)
        # Only what an interrupted run left of this very file is ours to replace.
        work.claim(overwrite or bool(entry))
        if self._ledger:
            self._ledger.begin(file, place)
        self._open[index] = work
        return None

    def _receive(self, index: int, label: str, result: Any) -> None:
        """A failure to write is not one file's fault, so it stops the batch."""
        work = self._open[index]
        try:
            if isinstance(result, InputError):
                raise result
            work.keep(label, result)
            self._drop_table()
            if not work.is_complete:
                self._progress.wrote(one / PAGE for one in work.write_early())
                return
            # Set aside first, so that it is told even if it cannot be written.
            outcome = self._untold[index] = work.outcome()
            self._progress.wrote(one / PAGE for one in work.write())
        except InputError as fault:
            outcome = Outcome.failure(work.file, fault)
        else:
            if self._ledger:
                self._ledger.finish(self.places[index], outcome.record)
        del self._open[index]
        self._close(index, outcome, fitted=True)

    def _drop_table(self) -> None:
        """It must not outlive a report that it describes. The end of a run writes it anew."""
        if self._ledger and self._command.out and self._command.options["overwrite"]:
            (self._command.out / TABLE).unlink(missing_ok=True)

    def _close(self, index: int, outcome: Outcome, fitted: bool) -> None:
        self._untold[index] = outcome
        done = len(self.records) + len(self._untold)
        self._progress(done, len(self._command.files), timed=fitted)
        while ready := self._untold.pop(len(self.records), None):
            self._tell(ready)

    def _tell(self, outcome: Outcome) -> None:
        with self._progress.aside():
            self.statuses.add(outcome.tell(self._command.options["as_json"]))
        self.records.append(outcome.record)


def _ledger(command: Command, stack: ExitStack) -> Ledger | None:
    if command.out is None or len(command.files) == 1:
        return None
    overwrite = command.options["overwrite"]
    command.claim(command.out, (TABLE,), overwrite or (command.out / DATABASE).exists())
    stack.enter_context(sole_writer(command.out))
    models = {label: [to_spec(one), one.open_shape] for label, one in command.models.items()}
    recipe = command.keywords | command.settings | {"model": list(models.items())}
    return Ledger(command.out, recipe, overwrite)


def fit_files(command: Command) -> int:
    """Returns the exit status."""
    with ExitStack() as stack:
        ledger = _ledger(command, stack)
        is_one = len(command.files) == 1 and command.options["scheduler"] is None
        with Status() if is_one else Countdown() as progress, stored_traces():
            batch = _Batch(command, ledger, progress)
            batch.run()
        if not (is_one or command.options["as_json"]):
            show(files_summary(batch.records))
        if ledger and command.out:
            # Files that earlier commands fitted into this folder keep their rows.
            earlier = ledger.records(but={place.name for place in batch.places})
            write_rows(command.out / TABLE, file_rows([*earlier, *batch.records]))
            print(f"binojax: wrote {command.out / TABLE}", file=sys.stderr)
    return min(batch.statuses - {0}, default=0)
