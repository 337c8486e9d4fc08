"""Run a study, or what is left of it."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from binojax.errors import InputError
from binojax.io.atomic import prepare_folder
from binojax.study.outcome import OUTPUTS, StudyResult, stored_study
from binojax.study.plan import Study
from binojax.study.spec import read_study
from binojax.study.store import Store, difference, sole_writer


def run_study(
    study: Study | str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> StudyResult:
    """Simulate and fit every job that the folder `out` lacks, and write its tables and figures.

    Args:
        study: a study file, its tables as a dictionary, or what `read_study` returned.
        scheduler: the address of a dask scheduler. By default the jobs run on this machine.
        progress: called with the numbers of finished and of all jobs, at first and after each.
    """
    study = study if isinstance(study, Study) else read_study(study)
    store, report = Store(Path(out)), progress or (lambda done, total: None)
    # These load JAX, which a mistyped study file need not wait for.
    from binojax.study.cluster import as_finished
    from binojax.study.trial import rehearse, run_job

    rehearse(study)
    prepare_folder(store.folder, (), overwrite=False)
    with sole_writer(store.folder):
        _begin_or_resume(store, study)
        finished = store.finished(len(study))
        done = finished.count(True)
        report(done, len(study))
        jobs = (study.job(number) for number in range(len(study)) if not finished[number])
        if done < len(study):
            with closing(as_finished(run_job, jobs, scheduler)) as stream:
                for job, record in stream:
                    store.add(job.number, record)
                    report(done := done + 1, len(study))
        result = StudyResult(study, store)
        result.report(store.folder, overwrite=True)
    return result


def _begin_or_resume(store: Store, study: Study) -> None:
    stored = stored_study(store)
    if stored is None:
        for name in OUTPUTS:
            if (store.folder / name).exists():
                raise InputError(f"{store.folder / name} would be replaced; choose another --out")
        store.begin({"study": study.definition()})
        return
    changed = difference(stored.definition(), study.definition())
    # Jobs are numbered along the grid's axes, so their order counts too.
    if changed or list(stored.grid) != list(study.grid):
        raise InputError(
            f"the study has changed since {store.folder} was begun, in"
            f" {changed or 'the order of [grid]'}; undo the change, or choose another --out"
        )
