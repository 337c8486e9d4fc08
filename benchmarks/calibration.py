"""Are ranks uniform, do intervals cover, and is K right as often as P(K) says?

Run `python benchmarks/calibration.py DIR`. Needs the `test` extra, for pandas.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import binojax as bj

bj.enable_cache()
result = bj.run_study(Path(__file__).parents[1] / "examples" / "calibration.toml", sys.argv[1])
print(result.summary(), end="\n\n")

estimates = pd.DataFrame(result.estimates()).fillna({"peak": 1})
estimates["covered"] = abs(estimates["rank"] - 0.5) <= 0.45
for name, rows in estimates.groupby("parameter"):
    # The peaks of one spectrum are not independent, so each is tested alone.
    chances = [stats.kstest(one["rank"], "uniform").pvalue for _, one in rows.groupby("peak")]
    excess = (rows["covered"] - rows["covered"].mean()).groupby(rows["job"]).sum()
    error = np.linalg.norm(excess) / len(rows)
    print(
        f"{name:15} 90% intervals cover {rows['covered'].mean():.1%} ± {error:.1%} of {len(rows)};"
        f" uniform ranks, p by peak: {', '.join(f'{one:.2g}' for one in chances)}"
    )

fits = pd.DataFrame(result.results())
claimed = fits.filter(like="probability_").max(axis=1)
print()
for label, rows in [("all", fits), *fits.groupby(pd.cut(claimed, [0, 0.7, 0.9, 1]), observed=True)]:
    chance, right = claimed[rows.index], sum(rows.best_peaks == rows.true_peaks)
    print(
        f"P(best K) in {label}: {len(rows)} spectra, right {right} times,"
        f" expected {chance.sum():.1f} ± {np.sqrt(sum(chance * (1 - chance))):.1f}"
    )
