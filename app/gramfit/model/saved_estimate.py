"""An estimate that its moments do not determine as one vector of float64, and back.

The moments still give its directions, and which new rows it can predict.
"""

from dataclasses import replace

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.levels import designs_of
from gramfit.design.specification import Specification
from gramfit.model.fit import Fit, Particulars, solution_of
from gramfit.model.summing import Sums
from gramfit.stats.families import Family
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import Covariance

_LEADING = 3


def packed_estimate(fit: Fit) -> Floats:
    """Join the columns' order, σ, the degrees of freedom, and the working coefficients.

    A nonlinear fit has its parameters in the place of those.
    """
    leading = [fit.design.coding.reported is not None, fit.covariance.sigma, fit.covariance.df]
    return np.append(leading, fit.design.spec.estimates or fit.coefficients.working)


def unpacked_estimate(
    vector: Floats, spec: Specification, sums: Sums, family: Family | None
) -> Fit | None:
    """Undo `packed_estimate`, as far as predictions need. Return None if it cannot be one."""
    designs, numbers = designs_of(spec, sums.levels, sums.layout), vector[_LEADING:]
    size = len(designs[0].names)
    if len(numbers) != size * (1 if spec.function else 2) or not np.isfinite(numbers).all():
        return None
    graded, sigma, df = vector[:_LEADING].tolist()
    if graded not in range(len(designs)) or sigma < 0 or not df >= 0:
        return None
    design, working = designs[int(graded)], np.zeros((2, size))
    solution = solution_of(design, sums.moments)
    if spec.function:
        design = design._replace(spec=replace(spec, estimates=tuple(numbers.tolist())))
    else:
        working = numbers.reshape(2, size).copy()
    return Fit(
        design,
        sums.moments,
        solution.coefficients._replace(working=working),
        Covariance(sigma, df),
        FitStatistics(sums.moments.n, len(solution.kept), tested=0),
        solution,
        solution,
        own=Particulars({}, sums.moments, 0, family, scatters=spec.function is not None),
    )
