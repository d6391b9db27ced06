"""The model's columns in the three forms that a fit moves between.

*Summed* columns are shifted in every variable. *Raw* columns are the caller's. *Working* columns,
in which the fit is solved, are shifted wherever that leaves the model the same.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating
from gramfit.solver.expansion import POWER, SOURCE, TARGET, coefficient
from gramfit.solver.factor import Noise
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.products import products_of
from gramfit.solver.variables import ROUNDING, scaled

# After the model's own working columns come three more, counted here from the end.
RESPONSE, CONSTANT, SHIFTED_RESPONSE = -3, -2, -1


class Basis(NamedTuple):
    """The changes of basis among summed, working and raw columns.

    Each is an expansion (see `gramfit.solver.expansion`), to be evaluated at the variables'
    origins.
    """

    working: Ints  # working columns from summed ones
    raw: Ints  # raw columns and the response, from summed ones
    back: Ints  # working columns from raw ones; lower triangular with a unit diagonal
    product_of: Ints  # (model columns + 1,): the product in each raw column and the response


@allocating
def working_noise(
    columns: Columns,
    basis: Basis,
    moments: Moments,
    origins: Floats,
    shares: Floats,
    floors: Floats,
) -> Noise:
    """Carry each variable's rounding error through to the working columns.

    A rounding error moves a product just as a change of origin does, so the expansion that
    recentres the summed columns also gives their errors. `floors`, unless it is empty, has a
    further error for each summed column, as a length.
    """
    sums, summary, _ = moments
    errors = products_of(columns.products, scaled(summary, ROUNDING))
    variances = np.zeros(len(columns.product_of))
    for column in range(len(floors)):
        variances[column] = floors[column] ** 2
    for term in range(len(columns.recentred)):
        if columns.recentred[term, POWER]:
            source = columns.recentred[term, SOURCE]
            factor = coefficient(columns.recentred, term, errors)[0]
            variances[columns.recentred[term, TARGET]] += factor**2 * sums[0, source, source]

    size = basis.working[-1, TARGET] + 1
    rounding, magnitude = np.zeros(size), np.zeros(size)
    for term in range(len(basis.working)):
        target, source = basis.working[term, TARGET], basis.working[term, SOURCE]
        factor = coefficient(basis.working, term, origins)[0]
        rounding[target] += factor**2 * variances[source]
        magnitude[target] += factor**2 * abs(sums[0, source, source])
    for column in range(size):
        rounding[column] = math.sqrt(abs(rounding[column]))
        magnitude[column] = math.sqrt(magnitude[column])
    return Noise(rounding, magnitude, shares)
