"""Do two strong lines keep their centres and sds when a third peak has two marginal lines to take?

Run `python benchmarks/identity.py`. Each draw is fitted with K = 3, and compared with its own fit
at K = 2, where no peak wanders.
"""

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
kept = wandering = 0
for seed in range(DRAWS):
    spectrum = bj.simulate(MODEL, np.arange(300.0), truth=TRUTH, seed=seed)
    result = bj.fit(spectrum, MODEL, [2, 3], seed=seed)
    alone = [peak["center"] for peak in result.fits[2].peak_table]
    three = result.fits[3].peak_table
    weakest = np.argmin([peak["height"].mean for peak in three])
    strong = [peak["center"] for index, peak in enumerate(three) if index != weakest]
    shifts = [
        abs(one.mean - other.mean) / other.sd for one, other in zip(strong, alone, strict=True)
    ]
    ratios = [one.sd / other.sd for one, other in zip(strong, alone, strict=True)]
    kept += max(shifts) < 1 and max(ratios) < 1.5
    wandering += three[weakest]["center"].sd > TRUTH["fwhm"]
    print(
        f"draw {seed:2}: " + ", ".join(f"{one.mean:.3f} ± {one.sd:.3f}" for one in strong),
        f"(sds {ratios[0]:.2f} and {ratios[1]:.2f} times those at K = 2);",
        f"the third has sd {three[weakest]['center'].sd:.1f}",
        flush=True,
    )
print(
    f"The strong lines are kept in {kept} of {DRAWS} draws. The third peak wanders in {wandering}."
)
