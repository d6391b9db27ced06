"""Maps the factor of the working columns back to coefficients on the caller's own columns."""

import math

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, helper, inlined
from gramfit.solver import double_double as dd
from gramfit.solver.expansion import in_sources
from gramfit.solver.factor import SUM_ERROR, Elimination
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.powers import ldexp
from gramfit.solver.products import products_of
from gramfit.solver.variables import MAXIMUM, MINIMUM, ORIGIN, scaled
from gramfit.solver.weights import total_of

# What one remainder shows of the rounding in its inputs may be this far below their real rounding.
_SAMPLING_MARGIN = 100.0
# The root of a share of the weight, down to which the blur is still far below any coefficient.
_LIGHT = 1e-9


@helper
def amplification_of(factor: Elimination, gram: Floats, size: int) -> float:
    """Estimate the working columns' condition number, as the root of the scaled inverse's trace."""
    trace = 1.0
    for column in range(size):
        if factor.resolved[column]:
            for other in range(column + 1):
                multiplier = factor.remainders[0, column, other]
                if multiplier:
                    trace += multiplier**2 * gram[0, other, other] / factor.pivots[0, column]
    return math.sqrt(trace)


@allocating
def blur_of(factor: Elimination, size: int, amplification: float) -> Floats:
    """Return, for each column and the response, the length by which its remainder is uncertain.

    Any remainder carries the solver's own error. One that is nothing but noise carries that too.
    """
    blur = np.empty(size + 1)
    for column in range(size + 1):
        error = SUM_ERROR * factor.magnitudes[column]
        blur[column] = SUM_ERROR * error * amplification
        if not factor.resolved[column]:
            seen = math.sqrt(abs(factor.pivots[0, column])) + error
            blur[column] += min(factor.rounding[column], _SAMPLING_MARGIN * seen)
    return blur


@allocating
def lightness_of(columns: Columns, moments: Moments) -> float:
    """Return a factor that is below 1 if some column is nonzero only in rows of almost no weight.

    A level that decay has nearly forgotten is such a column. The blur must shrink by as much, or
    all that those rows say would be cleared as noise.
    """
    sums, summary, weights = moments
    reach, origin = scaled(summary, MAXIMUM), scaled(summary, ORIGIN)
    lowest = scaled(summary, MINIMUM)
    for v in range(reach.shape[1]):
        reach[0, v] = max(reach[0, v] - origin[0, v], origin[0, v] - lowest[0, v])
    peaks, lightest = products_of(columns.products, reach), _LIGHT
    for column in range(len(columns.product_of)):
        typical = math.sqrt(abs(sums[0, column, column]) / total_of(weights))
        if typical > 0:
            lightest = min(lightest, typical / peaks[0, columns.product_of[column]])
    return lightest / _LIGHT


@helper
def clear_working_noise(factor: Elimination, gram: Floats, blur: Floats) -> None:
    """Zero the multipliers that move a remainder by less than its blur.

    This comes before mapping back, which would multiply them by powers of the origin.
    """
    for column in range(len(blur)):
        for other in range(column):
            size = abs(factor.remainders[0, column, other]) * math.sqrt(abs(gram[0, other, other]))
            if size <= blur[column]:
                factor.remainders[0, column, other] = factor.remainders[1, column, other] = 0.0


@allocating
def raw_remainders(factor: Elimination, back: Ints, origins: Floats, size: int) -> Floats:
    """Write each remainder (a column of the result) in terms of its own and kept raw columns."""
    width = len(factor.resolved)
    raw = in_sources(back, origins, factor.remainders, width)
    # A kept product can lean on an aliased lower-order column. Put its dependency in its place.
    for aliased in range(size):
        if not factor.resolved[aliased]:
            for earlier in range(aliased):
                step = dd.negative(dd.entry(raw, earlier, aliased))
                dd.add_row_multiple(raw, earlier, step, raw, aliased, aliased + 1, width)
            for later in range(aliased + 1, width):
                raw[0, aliased, later] = raw[1, aliased, later] = 0.0
    rounded: Floats = raw[0]
    return rounded


@allocating
def inverse_root(factor: Elimination, raw: Floats, kept: Ints, size: int) -> Floats:
    """Return R (columns, rank) such that R R' is the inverse of X'WX. Aliased rows are zero."""
    root = np.empty((size, len(kept)))
    for k in range(len(kept)):
        scale = 1.0 / math.sqrt(factor.pivots[0, kept[k]])
        for column in range(size):
            root[column, k] = raw[column, kept[k]] * scale
    return root


@helper
def unscaled(value: float, exponent: int) -> float:
    """Return value * 2**exponent, or NaN where float64 cannot hold that."""
    return held(value, ldexp(value, exponent))


@inlined
def held(value: float, result: float) -> float:
    """Return the `result` of scaling a value, or NaN if that has overflowed or vanished."""
    return math.nan if math.isinf(result) or (result == 0.0 and value != 0.0) else result
