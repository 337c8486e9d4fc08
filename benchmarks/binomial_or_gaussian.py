"""What the binomial model buys: the same counts, fitted with binomial and with Gaussian noise.

Run `python benchmarks/binomial_or_gaussian.py DIR`. Needs the `test` extra, for pandas.
"""

import sys
from pathlib import Path

import pandas as pd

import binojax as bj

CONDITION = ["true_constant.level", "incident", "model"]

bj.enable_cache()
study = Path(__file__).parents[1] / "examples" / "binomial_or_gaussian.toml"
result = bj.run_study(study, sys.argv[1])
table = pd.DataFrame(result.selection).set_index(CONDITION)[["spectra", "correct", "unconverged"]]
accuracy = pd.DataFrame(result.accuracy).set_index(CONDITION)
for name, peak in (("height", 2), ("center", 2), ("constant.level", 0)):
    rows = accuracy[(accuracy["parameter"] == name) & (accuracy["peak"].fillna(0) == peak)]
    table = table.join(rows[["rmse", "coverage_90"]].add_prefix(f"{name} "))
print(table.to_string(float_format="{:.3g}".format))
