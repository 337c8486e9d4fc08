"""Do two strong lines keep their centres and sds when a third peak has two marginal lines to take?

Each draw is fitted with K = 3 and no other option, and compared with its own fit at K = 2, where no
peak wanders. With `--named`, the model is stated, so nothing keeps peaks apart. In a few samples
the third peak then takes half of a strong line, which widens that line under any labelling, so the
sds are also given without those samples.
"""

import sys

import numpy as np

import binojax as bj

DRAWS = 20
MODEL = bj.Model("gaussian", "constant", "poisson")
TRUTH = {
    "center": [40, 100, 200, 260],
    "height": [90, 1000, 1300, 90],
    "fwhm": 3,
    "constant.level": 600,
}

bj.enable_cache()
rows = []
for seed in range(DRAWS):
    spectrum = bj.simulate(MODEL, np.arange(300.0), truth=TRUTH, seed=seed)
    fits = bj.fit(spectrum, MODEL if "--named" in sys.argv else None, [2, 3], seed=seed).fits
    alone, three = (fits[peaks].samples["center"].reshape(-1, peaks) for peaks in (2, 3))
    weakest = fits[3].samples["height"].mean((0, 1)).argmin()
    third, strong = three[:, [weakest]], np.delete(three, weakest, 1)
    whole = (np.abs(third - strong) > TRUTH["fwhm"]).all(1)
    changes = np.abs(strong.mean(0) - alone.mean(0)), strong.std(0), strong[whole].std(0)
    rows.append([*((one / alone.std(0)).max() for one in changes), third.std()])
    print(
        "draw {:2}: centres move by {:.2f} sd; sds grow {:.2f} times, or {:.2f} where the lines are"
        " whole; the third peak's sd is {:.1f}".format(seed, *rows[-1]),
        flush=True,
    )
shift, ratio, whole_ratio, spread = np.transpose(rows)
print(
    f"Of {DRAWS} draws the third peak wanders in {sum(spread > TRUTH['fwhm'])}."
    f" The strong centres stay within 1 sd in {sum(shift < 1)} (at most {shift.max():.2f}),"
    f" and their sds within 1.5 times in {sum(ratio < 1.5)} (at most {ratio.max():.2f}),"
    f" or {sum(whole_ratio < 1.5)} where the lines are whole (at most {whole_ratio.max():.2f})."
)
