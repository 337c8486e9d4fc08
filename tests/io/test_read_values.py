"""What the chosen columns become: counts, ratios, absorbance, censoring; and writing them."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from binojax.cli import reading
from binojax.errors import InputError
from binojax.io.csv_writer import write_csv, write_spectrum
from binojax.io.spectra import read
from binojax.model.spectrum import Spectrum

X, Y = [1.0, 2.0, 3.0], [5.0, 9.0, 7.0]


@pytest.mark.parametrize(
    "source",
    [
        (X, Y),
        [X, Y],
        np.column_stack([X, Y]),
        {"Counts": Y, "Energy": X},
        np.rec.fromarrays([X, Y], names="a,b"),
        pd.DataFrame({"sample": list("abc"), "x": X, "y": pd.array(Y, "Float64")}, index=[4, 6, 9]),
        pd.DataFrame(np.column_stack([X, Y])),
        pd.Series(Y, index=X),
    ],
)
def test_python_sources(source):
    spectrum = read(source)
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X, Y)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"x": X, "y": [1, 2]}, {}, "one length"),
        (np.ones((2, 2, 2)), {}, "shape"),
        ({"x": X, "y": [1, 2, np.nan], "error": 1}, {}, "row 3: y"),
        ({"x": X, "y": [1, None, 2]}, {}, "row 2: y"),
        ({"x": X, "y": Y}, {"y": 0}, "numbered from 1, they are 1 'x', 2 'y'"),
        ({"x": X, "y": Y}, {"x": 1, "y": "X"}, "two roles"),
        ({"x": X, "y": Y}, {"window": (7, 8)}, "x runs from 1 to 3"),
        ({"x": X, "y": Y}, {"window": "1:2"}, "two numbers"),
        ({"x": X, "y": Y}, {"absorbed": "y"}, "give --incident"),
        ({"x": X, "y": Y, "sd": [1, 0, 1]}, {}, "row 2: error .* not positive"),
        ({"x": X, "incident": 8, "absorbed": Y}, {}, "row 2: absorbed .* exceeds incident"),
        ({"x": X, "incident": 8, "absorbed": [1, -1, 1]}, {}, "row 2: .* negative"),
        ({"x": X, "incident": 8, "transmitted": Y}, {}, "--log-ratio"),
        ({"x": X, "i0": 8, "itrans": [1, 0, 1]}, {}, "row 2: .* no logarithm"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(InputError, match=message):
        read(source, **options)


def test_a_bad_count_outside_the_window_is_harmless():
    source = {"x": X, "incident": 8, "absorbed": Y}
    assert read(source, exclude=(2, 2)).y.tolist() == [5 / 8, 7 / 8]
    assert read(source, window=(2.5, None), exclude=[(0, 1)]).y.tolist() == [7 / 8]


def test_counts_give_a_fraction_and_intensities_a_logarithm():
    counts = read({"x": X, "incident": 10, "transmitted": Y})
    assert (counts.quantity, counts.y.tolist()) == ("transmitted", [0.5, 0.1, 0.3])
    for ratio in (
        read({"x": X, "I0": 8, "It": Y}),
        read({"x": X, "incident": 8, "transmitted": Y}, log_ratio=True),
        read((X, [0.8] * 3, np.divide(Y, 10)), incident=2, transmitted=3),
    ):
        assert ratio.quantity == "log_ratio"
        np.testing.assert_allclose(ratio.y, np.log(8 / np.array(Y)))
    assert read({"x": X, "i0": 2, "ifluor": Y}).y.tolist() == [2.5, 4.5, 3.5]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Std. Dev.": 2}, 2),
        ({"E": 2}, 2),
        ({"x_err": 1, "y_err": 2}, 2),
        ({"x_err": 1}, None),
        ({"error (%)": 2}, None),
        ({"std 1": 2}, None),
        ({"fit": 2}, None),
    ],
)
def test_only_errors_of_y_are_taken_as_errors(columns, expected):
    source = {"x": X, "y": Y} | columns
    error = read(source).error
    assert (error if error is None else error[0]) == expected
    assert read(source, error="none").error is None


@pytest.mark.parametrize(
    ("name", "full"), [("%T", 100), ("T (%)", 100), ("Transmittance", 100), ("transmission", 1)]
)
def test_transmittance_becomes_absorbance_unless_dips_are_fitted(name, full):
    values = full * np.array([1, 0.1, 0.01])
    source = {"x": X, name: values, "sd": 0.01 * values}
    np.testing.assert_allclose(read(source).y, [0, 1, 2])
    np.testing.assert_allclose(read(source).error, 0.01 / np.log(10))
    np.testing.assert_allclose(read(source, window=(3, 3)).y, [2])
    np.testing.assert_array_equal(read(source, dips=True).y, values)
    np.testing.assert_array_equal(read(source, transmittance="keep").y, values)


def test_transmittance_that_is_stated_opaque_or_counts():
    np.testing.assert_allclose(read([1, 0.1], transmittance="percent").y, [2, 3])
    opaque = read({"x": X, "%T": [10, 0.001, -0.01]})
    np.testing.assert_allclose(opaque.y, [1, 4, 4])
    assert opaque.censored.tolist() == [0, 1, 1]
    assert read({"x": X, "transmission": [9000, 8000, 9100]}).y[0] == 9000


def band(rng, noise):
    return np.exp(-(np.linspace(-6, 6, 300) ** 2)) + rng.normal(0, noise, 300)


@pytest.mark.parametrize("seed", range(10))
def test_clipping_is_found(seed):
    y = band(np.random.default_rng(seed), 0.01)
    for values, expected in (
        (np.minimum(y, 0.8), y >= 0.8),
        (np.maximum(-y, -0.8), -1 * (y >= 0.8)),
        (np.minimum(np.round(1e5 * y + 9000), 65535), np.round(1e5 * y + 9000) >= 65535),
    ):
        np.testing.assert_array_equal(read(values).censored, expected)
        assert read(values, clip=False).censored is None


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_ties_are_not_clipping(seed):
    rng = np.random.default_rng(seed)
    smooth = band(rng, 0)
    counts = rng.poisson(smooth * 10 ** rng.uniform(0, 4) + rng.choice([0, 0.1, 5]))
    for y in (
        counts,
        counts / 0.3,
        smooth.round(seed % 7 + 1),
        smooth + 1,
        band(rng, 0.01).round(2),
    ):
        assert read(y).censored is None


def test_stated_limits():
    assert read(Y, clip=(5, 8)).censored.tolist() == [-1, 1, 0]
    assert read(Y, clip=8).y.tolist() == [5, 8, 7]


@pytest.mark.parametrize("seed", range(4))
def test_written_spectra_read_back_equal(tmp_path, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=300), band(rng, 0.1)
    counts = {"incident": 1000, "absorbed": rng.integers(0, 1000, 300)}
    for spectrum in (
        Spectrum(x, y * 1e-12, error=rng.random(300), x_label="shift, cm-1", y_label="%T"),
        Spectrum(np.arange(300), np.minimum(y, 0.5)),
        Spectrum(x, y, censored=rng.integers(-1, 2, 300)),
        Spectrum(rng.integers(0, 9, 300), counts["absorbed"]),
        *(Spectrum(x, **counts, quantity=q) for q in ("absorbed", "transmitted", "log_ratio")),
    ):
        write_spectrum(tmp_path / "s.csv", spectrum)
        back = read(tmp_path / "s.csv")
        for key in ("x", "incident", "absorbed", "error", "censored", "quantity", "x_label"):
            np.testing.assert_array_equal(getattr(back, key), getattr(spectrum, key))
        np.testing.assert_array_equal(back.y, spectrum.y)


def test_write_csv_keeps_digits_and_disarms_formulas(tmp_path):
    path = tmp_path / "t.csv"
    write_csv(path, {"=name": ["=1+1", "a,b", None], "value": [np.float64(-1 / 3), -2, 1e-300]})
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["'=name", "value"],
        ["'=1+1", "-0.3333333333333333"],
        ["a,b", "-2"],
        ["", "1e-300"],
    ]
    with pytest.raises(ValueError, match="shorter"):
        write_csv(path, {"a": [1, 2], "b": [1]})
    assert path.read_text().startswith("'=name")


def test_command_line_options_become_keywords():
    app, seen = typer.Typer(), {}

    @app.command()
    def command(
        context: typer.Context,
        y: reading.Y = None,
        window: reading.Window = None,
        exclude: reading.Exclude = None,
        clip: reading.Clip = None,
        log_ratio: reading.LogRatio = None,
        seed: int = 0,
    ):
        seen.update(reading.read_keywords(context.params))

    arguments = "--y 2 --window -4.2:6.3 --exclude -1:-0.5 --exclude 5: --clip 6 --no-log-ratio"
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert seen == {
        "y": "2",
        "window": (-4.2, 6.3),
        "exclude": [(-1, -0.5), (5, np.inf)],
        "clip": (-np.inf, 6),
        "log_ratio": False,
    }
    assert reading.read_keywords(clip="OFF") == {"clip": False}
    for text in ("3", "1:2:3", "a:b", "nan:1"):
        with pytest.raises(InputError, match="--window takes two numbers"):
            reading.read_keywords(window=text)


def test_reading_loads_nothing_heavy():
    script = (
        "import sys, binojax.cli.reading; assert 'numpy' not in sys.modules;"
        "import binojax.io.spectra;"
        "assert not {'jax', 'h5py', 'python_calamine'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
