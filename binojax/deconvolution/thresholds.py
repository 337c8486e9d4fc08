"""The numbers that decide which lines a fit finds, and when it stops, each with its reason. Those
that only set the pace of a search stand beside their code, and the engine's in `stopping.py`."""

# Choosing between models

# Odds of 20 to 1, which a richer family must beat to replace a simpler one.
CLEAR_WIN = 3.0
# A model this far behind by Laplace's approximation does not catch up on a closer look.
HOPELESS = 20.0
# Standard errors at which a statistic counts: a free parameter gains CLEAR_WIN at about this many.
SIGNIFICANT = 3.5
# A new line must promise the first of these gains to be tried, and one that would lose the second
# is not taken away: a line's parameters cost between the two.
LEAST_GAIN, MOST_LOSS = 4.0, 40.0
# As a share of the points. With as many, a fit of unknown noise has no limit to its evidence.
MOST_PARAMETERS = 0.8

# What a line is

# How far real lines depart from their best flexible shape, as a share of their height. At 3% true
# shoulders are lost, and at 1% peaks are bought to mend the shape.
SHAPE_ERROR = 0.02
# The half width of that error, in fwhm: wings are less alike from line to line than tops are.
ERROR_REACH = 0.83
# Two equal Gaussians merge into one top at this many fwhm.
SEPARATION = 0.85
# A little closer than that, components are reported as one band.
RESOLVED = 0.8
# Closer than this, exact components may be one line whose shape they make up.
EXACT_SEPARATION = 0.6
# Further than this many fwhm from the window a line shows only a foot, which is background.
CUT_REACH = 0.5
# Nats for breaking one of those three rules outright: more than mending a shape can gain.
TRESPASS = 150.0

# Lines and baseline

# The first look sees only what stands this far out of the signal's range, so that it ends soon.
FIRST_LOOK = 0.01
# Lines of one spectrum seldom differ in width by more than this, so a broader feature is a hump,
HUMP_RATIO = 6.0
# unless its top curves like that of a band ten times as wide as the main line and a third as high.
BAND_CURVATURE = 3e-3
# Beside narrower lines, a band wider than this share of the window has no baseline to stand on.
WIDEST_BAND = 0.45
# Once the lines are found, no peak may be wider than this many times the widest.
SPARE_WIDTH = 2.5
# Typical widths between a spline's knots: with fewer, it could mimic a line.
KNOT_SPACING = 1.5

# Noise

# Below the first, counts are far from Gaussian. Above the second, overdispersed counts cannot be
# told from Gaussian noise that grows like them, which costs a fifth as much.
FEW_COUNTS, MANY_COUNTS = 10, 1000
# The variance of counts, over what it should be, when it is judged roughly and with no fit.
COUNTLIKE = 0.3, 4.0
# Standard deviations for a spike: normal noise reaches them once in 2,500 of the longest spectra.
SPIKE = 6.0
# A line two points wide at half height lifts the next points by a fifth of its top.
SPIKE_FOOT = 0.1

# Which lines start the ladder in place

# Standard deviations between two centres, at which their patches overlap by under 1e-8.
ANCHOR_CLEARANCE = 12.0
# The height's posterior sd over its prior's, at which a line stands about eight sds high, and four.
# The second will do for a line that every likely K has.
ANCHOR_SHARPNESS = 0.16, 0.32

# Convergence

# A K within this many nats of the best has over a tenth of its probability, and gets no leeway.
CONTENDER = 2.0
# A K this far behind holds under 2%, and the search does not go past it.
CLEAR_LOSS = 4.0
# The most that a short run's F was seen to be too high, for a mode that it had missed.
MISSED_MODE = 3.2
