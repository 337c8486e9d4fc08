"""The paper's Table 1, beside the published one, and the time that it takes.

Run `python benchmarks/table1.py printed --out table1`. With `--out`, an interrupted run resumes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import binojax as bj

STUDIES = Path(__file__).parents[1] / "examples" / "paper"
PEAKS = (2, 3, 4, 5)
# Wins of each K in 50 spectra, by the photons at a point.
PUBLISHED = {
    "observable": {
        10000: (0, 50, 0, 0),
        1000: (0, 50, 0, 0),
        100: (0, 46, 4, 0),
        10: (2, 42, 5, 1),
    },
    "saturated": {
        10000: (0, 50, 0, 0),
        1000: (0, 49, 1, 0),
        100: (0, 34, 15, 1),
        10: (0, 5, 38, 7),
    },
}


def table1(reading: str = "printed", out: Path | None = None, scheduler: str | None = None) -> dict:
    """Run both halves. The times include compilation, and leave out jobs that `out` holds."""
    wall, cpu, rows = time.perf_counter(), time.process_time(), []
    with tempfile.TemporaryDirectory() as scratch:
        for case, published in PUBLISHED.items():
            name = f"{case}_{reading}"
            result = bj.run_study(
                STUDIES / f"{name}.toml", Path(out or scratch) / name, scheduler=scheduler
            )
            rows += [
                {
                    "case": case,
                    "incident": row["incident"],
                    "wins": tuple(row[f"wins_{peaks}"] for peaks in PEAKS),
                    "published": published[row["incident"]],
                    "unconverged": row["unconverged"],
                }
                for row in reversed(result.selection)
            ]
    return {
        "rows": rows,
        "wall_seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reading", choices=("printed", "second"), nargs="?", default="printed")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--scheduler")
    bj.enable_cache()
    table = table1(**vars(parser.parse_args()))
    print("| Case | N | Wins of K = 2, 3, 4, 5 | Published | Not converged |", "|---" * 5, sep="\n")
    for row in table["rows"]:
        print("|", " | ".join(str(cell).strip("()") for cell in row.values()), "|")
    print(f"\n{table['wall_seconds']:.0f} s of wall time, {table['cpu_seconds']:.0f} s of CPU time")
