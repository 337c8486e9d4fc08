"""From a finished run to its `Fit`."""

import jax
import numpy as np

from binojax.backend.threads import call
from binojax.deconvolution.selection.search import Search
from binojax.deconvolution.summary.conclusion import BASELINE, conclude, position_names
from binojax.deconvolution.summary.identity import matched
from binojax.deconvolution.summary.result import Curves, Fit
from binojax.model.forward import background_names


def summarise(search: Search, peaks: int) -> Fit:
    run, standing, pilots = search.runs[peaks], search.standings[peaks], search.pilots
    problem, state = pilots.problem, search.driver.fetch(run.state)
    samples, best, curves = jax.device_get(
        call(conclude, run.target, state, pilots.found[peaks].members, pilots.seed)
    )
    parameters = problem.dimension(peaks)
    if (term := problem.integrated) and (baseline := problem.likelihood.baseline):
        assert problem.model.background
        owner = background_names(problem.model.background)[problem.model.background.index(term)]
        for values in (samples, best):
            columns = zip(term.parameters, np.moveaxis(values.pop(BASELINE), -1, 0), strict=False)
            values |= {f"{owner}.{name}": column for name, column in columns}
        strengths = np.asarray(baseline.strengths) / best["noise.sigma"]
        parameters += round(np.sum(strengths**2 / (1 + strengths**2)))
    positions, offset = position_names(problem.forward), problem.constant + pilots.offsets[peaks]
    kept = int(jax.device_get(state.tally).kept)

    def finished(name: str, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values if "." in name else values[..., :peaks], np.float64)
        return np.asarray(values + problem.forward.axis.middle if name in positions else values)

    curves = Curves(*(np.asarray(one[..., : len(problem.spectrum)], np.float64) for one in curves))
    own = run.estimate._asdict()
    del own["free_energy"], own["error"]
    fit = Fit(
        peaks=peaks,
        free_energy=standing.free_energy + problem.constant,
        free_energy_error=search.error(peaks),
        method=standing.method,
        faults=tuple(search.faults(peaks)),
        parameters=parameters,
        diagnostics={
            name: value.item()
            + (offset if name in ("stepping_stone", "quadrature", "bridge") else 0)
            for name, value in own.items()
        }
        | {"total_sweeps": run.sweeps, "shortfall": float(search.shortfall(peaks))},
        samples={name: finished(name, one[:kept].swapaxes(0, 1)) for name, one in samples.items()},
        map={name: finished(name, one) for name, one in best.items()},
        curves=curves._replace(
            components=curves.components[: len(problem.forward.components) + peaks]
        ),
    )
    return matched(fit)
