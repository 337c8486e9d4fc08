"""Real fits: interrupted, on several devices and on a cluster, against one plain run."""

import json
import os
import signal
import socket
import subprocess

import numpy as np
import pytest

import binojax as bj
from binojax.model.spec import from_spec
from binojax.study.outcome import TABLES
from binojax.study.trial import spectrum_of

pytestmark = pytest.mark.slow

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# Tests that run as a shell's background job would pass on its deafness to Ctrl-C.
COMMAND = """
import signal
from binojax.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


def tables_in(folder):
    return [(folder / name).read_text() for name in TABLES]


def finished(folder):
    try:
        return bj.load_study(folder).finished
    except bj.InputError:
        return 0


def test_a_job_is_a_plain_fit_that_finds_the_truth(reference):
    result = bj.load_study(reference)
    assert [row["correct"] for row in result.selection] == [1, 1]
    assert all(abs(one["mean"] - one["truth"]) < 4 * one["sd"] for one in result.estimates())
    _, alone = result.study.replay(5)
    assert list(result.results())[5]["free_energy_1"] == alone.free_energy[1]


def test_fit_many_gives_what_fit_gives_and_survives_bad_spectra(reference, tables):
    job, model = bj.read_study(tables).job(0), bj.read_model(tables["models"]["paper"])
    spectrum = spectrum_of(job)
    spectra = ["gone.csv", spectrum, spectrum.window(0.5, 0.505)]
    found = dict(bj.fit_many(spectra, model, iter([0, 1]), tolerance=1.0, seed=job.fit_seed))
    assert found[1].free_energy[1] == next(bj.load_study(reference).results())["free_energy_1"]
    assert "gone.csv" in str(found[0])
    assert "too few points" in str(found[2])


def test_the_command_resumes_after_a_kill_and_ctrl_c(
    study_file, reference, tmp_path, start, wait_until
):
    for stop, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        before = finished(tmp_path)
        process = start("-c", COMMAND, "study", study_file, "--out", tmp_path, **PIPES)
        wait_until(lambda: finished(tmp_path) > before or process.poll())  # noqa: B023
        process.send_signal(signal.SIGSTOP)
        if stop == signal.SIGKILL:
            with pytest.raises(bj.InputError, match="another run is writing"):
                bj.run_study(study_file, tmp_path)
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
        _, err = process.communicate()
        assert process.returncode == status
        assert "Traceback" not in err
    assert "the same command resumes" in err
    bj.run_study(study_file, tmp_path)
    assert tables_in(tmp_path) == tables_in(reference)


def test_a_batch_in_the_accelerators_layout_is_shared_by_two_devices(study_file, reference, start):
    """Its chains differ from those of the CPU's layout, but not their answers."""
    script = """
import json, sys
import binojax as bj
from binojax.backend.table import Launcher
from binojax.exchange.driver import drive
from binojax.study.trial import run_job
bj.enable_cache()
used, launch = set(), Launcher.__call__
Launcher.__call__ = lambda own, rows: used.add(own._device.id) or launch(own, rows)
study = bj.read_study(sys.argv[1])
found = {job.number: one["evidence"] for job, one in drive(run_job, map(study.job, range(4)))}
print(json.dumps([[found[number] for number in range(4)], sorted(used)]))
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    environment["BINOJAX_LAYOUT"] = "accelerator"
    out, _ = start("-c", script, study_file, env=environment, stdout=subprocess.PIPE).communicate()
    evidence, spread = json.loads(out)
    assert spread == [0, 1]
    for rows, plain in zip(evidence, bj.load_study(reference).results(), strict=False):
        for peaks, free_energy, error, _ in rows:
            both = np.hypot(error, plain[f"free_energy_error_{peaks}"])
            assert free_energy == pytest.approx(plain[f"free_energy_{peaks}"], abs=5 * both + 1e-3)


def test_a_scheduler_that_does_not_answer_is_named(study_file, tmp_path, monkeypatch):
    monkeypatch.setattr("binojax.study.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(bj.InputError, match=f"no dask scheduler answers at {address}"):
            bj.run_study(study_file, tmp_path, scheduler=address)


def test_a_cluster_survives_a_killed_worker(study_file, reference, tmp_path, start, wait_until):
    from distributed import Client

    contact = tmp_path / "scheduler.json"
    common = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    common.append(f"--scheduler-file={contact}")
    start("-m", "dask", "scheduler", "--port=0", *common)
    for name in "ab":
        options = "--no-nanny", "--nthreads=1", f"--local-directory={tmp_path / name}"
        start("-m", "dask", "worker", *options, *common)
    wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        processes = client.run(os.getpid)

        def kill_the_busiest(done, total):
            if done == 1:
                worker, jobs = max(client.processing().items(), key=lambda one: len(one[1]))
                assert jobs
                os.kill(processes[worker], signal.SIGKILL)

        bj.run_study(study_file, tmp_path / "out", scheduler=address, progress=kill_the_busiest)
        assert len(client.nthreads()) == 1
    # Whole results come back too, from a worker that has compiled their programs by now.
    job = bj.read_study(study_file).job(0)
    model, settings = from_spec(job.model), job.settings | {"seed": job.fit_seed}
    ((_, result),) = bj.fit_many([spectrum_of(job)], model, scheduler=address, **settings)
    assert result.free_energy[1] == next(bj.load_study(reference).results())["free_energy_1"]
    assert tables_in(tmp_path / "out") == tables_in(reference)
