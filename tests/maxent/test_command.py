import json
import os
import subprocess
import sys

import numpy as np
import pytest

from binojax import InputError, Spectrum
from binojax.io import maxent_problem
from binojax.maxent import solve

pytestmark = pytest.mark.slow


def run(folder, *arguments, python=()):
    return subprocess.run(
        [sys.executable, *python, "-m", "binojax", "maxent", *arguments],
        cwd=folder,
        env={**os.environ, "JAX_COMPILATION_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        text=True,
    )


def test_the_command_reports_every_file_and_keeps_earlier_results(tmp_path, small):
    matrix, data, sigma, default = small.arrays
    np.savez(tmp_path / "$a_$.npz", matrix=matrix, data=data, sigma=1.4 * sigma, default=default)
    np.savez(tmp_path / "low.npz", matrix=matrix, data=data, sigma=sigma / 3, default=default)
    np.savez(tmp_path / "pickled.npz", matrix=np.array([{}]), data=data)
    options = "--rule", "historic", "--json", "--out", "out", "--draws", "0"
    done = run(tmp_path, "$a_$.npz", "low.npz", *options)
    good, low = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 3
    assert low["status"] == "unreachable" and set(low["rho"]) == {None}
    expected = solve(matrix, data, 1.4 * sigma, default, "historic").rho
    np.testing.assert_allclose(good["rho"], expected, rtol=1e-9)
    table = np.genfromtxt(tmp_path / "out" / "$a_$_rho.csv", delimiter=",", names=True)
    assert table["rho"].tolist() == good["rho"]
    assert (tmp_path / "out" / "low_maxent.png").read_bytes().startswith(b"\x89PNG")

    done = run(tmp_path, "low.npz", "pickled.npz", *options)
    taken, pickled = (json.loads(line)["error"] for line in done.stdout.splitlines())
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "--overwrite" in taken and "plain numbers" in pickled


def test_a_missing_file_is_refused_before_jax_loads(tmp_path):
    done = run(tmp_path, "absent.npz", python=("-X", "importtime"))
    modules = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 2 and "absent.npz: no such file" in done.stderr
    assert "typer" in modules and not modules & {"jax", "matplotlib"}


def test_data_stay_with_their_matrix_rows_when_x_falls(tmp_path, small):
    matrix, data, sigma, _ = small.arrays
    files = tmp_path / "data.csv", tmp_path / "matrix.txt"
    np.savetxt(files[1], matrix)
    columns = np.column_stack([-small.y, data, sigma])
    np.savetxt(files[0], columns, delimiter=",", header="x,y,error", comments="")
    found = maxent_problem.with_matrix(*files)
    np.testing.assert_array_equal(found.matrix, matrix)
    np.testing.assert_array_equal(np.column_stack([found.axis, found.data, found.sigma]), columns)

    np.savetxt(files[0], np.column_stack([data, np.full(30, 0.01)]))
    with pytest.raises(InputError, match="--y"):
        maxent_problem.with_matrix(*files)


def test_a_two_sided_projection_is_folded_about_its_centre_without_clipped_points():
    x = np.linspace(6, 14, 401)
    y = np.sqrt(np.pi) * np.exp(-((x - 10) ** 2))
    spectrum = Spectrum(x, np.minimum(y, 1.7), censored=(y > 1.7).astype(int))
    found = maxent_problem.with_kernel(spectrum, "abel", centre=10)
    np.testing.assert_allclose(found.matrix @ np.exp(-(found.grid**2)), found.data, atol=2e-3)
