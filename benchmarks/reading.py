"""CPU time of every reader, beside the general library that a user would otherwise call.

Run `python benchmarks/reading.py`. Needs the `test` extra, for pandas and openpyxl.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd

import binojax as bj

Case = tuple[str, Path, str, Callable[[Path], object] | None]


def cpu_milliseconds(reader: Callable[[Path], object], path: Path) -> float:
    times = []
    for _ in range(2):
        start = time.process_time()
        reader(path)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def load_hdf5(path: Path) -> list[np.ndarray]:
    with h5py.File(path) as file:
        return [file[name][()] for name in file]


def cases(folder: Path, x: np.ndarray, y: np.ndarray, largest: bool) -> Iterator[Case]:
    def text(header: str, row: str, footer: str = "") -> Path:
        rows = "".join(row.format(x=a, y=b) + "\n" for a, b in zip(x, y, strict=True))
        (folder / "scan").write_text(header + rows + footer)
        return folder / "scan"

    path = text("x,y\n", "{x},{y}")
    yield "CSV", path, "numpy.loadtxt", lambda p: np.loadtxt(p, delimiter=",", skiprows=1)
    path = text("x;y\n", "{x};{y}")
    path.write_text(path.read_text().replace(".", ","))
    yield "decimal commas", path, "pandas", lambda p: pd.read_csv(p, sep=";", decimal=",")
    yield "quoted, with labels", text("sample,x,y\n", 'a,"{x}","{y}"'), "pandas", pd.read_csv
    header = "# XDI/1.0\n# Column.1: energy eV\n# Column.2: mutrans\n#---\n"
    yield "XDI", text(header, "{x} {y}"), "numpy.loadtxt", np.loadtxt

    header = f"##TITLE=a\n##FIRSTX={x[0]}\n##LASTX={x[-1]}\n##NPOINTS={len(x)}\n"
    lines = [
        " ".join(f"{value:.10g}" for value in (x[i], *y[i : i + 10])) for i in range(0, len(x), 10)
    ]
    path.write_text(header + "\n".join(["##XYDATA=(X++(Y..Y))", *lines, "##END="]))
    yield "JCAMP-DX", path, "", None

    fields = ["VAMAS Surface Chemical Analysis Standard Data Transfer Format 1988 May 4"]
    fields += [*"abcd", "0", "NORM", "REGULAR", "1", *"00000", "1", "scan", *"0" * 9, "XPS"]
    fields += [*"0" * 19, "energy", "eV", str(x[0]), str(x[1] - x[0]), "1", "counts", "d"]
    fields += [*"0" * 8, str(len(x)), "0", "0", ""]
    yield "VAMAS", text("\n".join(fields), "{y}", "end of experiment\n"), "", None

    with h5py.File(folder / "scan.h5", "w") as file:
        file.update(energy=x, counts=y)
    yield "HDF5", folder / "scan.h5", "h5py", load_hdf5

    if not largest:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [("x", "y"), *zip(x.tolist(), y.tolist(), strict=True)]:
            sheet.append(row)
        book.save(folder / "scan.xlsx")
        yield "xlsx", folder / "scan.xlsx", "pandas", lambda p: pd.read_excel(p, engine="calamine")


def main() -> None:
    print(f"{'format':<20}{'rows':>10}{'binojax, ms':>13}{'other, ms':>11}")
    for rows in (1_000, 100_000, 1_000_000):
        x = 400 + 0.25 * np.arange(rows)
        y = np.random.default_rng(0).normal(100, 10, rows).round(4)
        with tempfile.TemporaryDirectory() as folder:
            for name, path, library, other in cases(Path(folder), x, y, rows > 100_000):
                spectrum = bj.read(path)
                np.testing.assert_allclose([spectrum.x, spectrum.y], [x, y], rtol=1e-12)
                beside = f"{cpu_milliseconds(other, path):>11.1f}  {library}" if other else ""
                print(f"{name:<20}{rows:>10,}{cpu_milliseconds(bj.read, path):>13.1f}{beside}")


if __name__ == "__main__":
    main()
