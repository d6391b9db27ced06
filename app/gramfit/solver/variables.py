"""What is known of each variable, and the origin and scale in which it is summed.

A summary is an array with one column per variable and the rows named below. The solver works on
(x - origin) * 2**-exponent.
"""

import math

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.runtime.jit import allocating, helper, reduction
from gramfit.solver.powers import exponent_of, ldexp

FIELDS = 6
MINIMUM, MAXIMUM, MEAN, ROUNDING, ORIGIN, EXPONENT = range(FIELDS)

# The relative error allowed to a number that was typed, or computed in a few float64 steps.
INPUT_ROUNDING = 4e-16
# Below this, float64 has bits to spare for fractions, so whole numbers were not rounded to be so.
EXACT_INTEGERS = 2.0**51


@reduction
def _extent(values: Floats) -> tuple[float, float, bool]:
    smallest = largest = values[0]
    fractions = 0
    for i in range(len(values)):
        value = values[i]
        smallest = value if value < smallest else smallest
        largest = value if value > largest else largest
        fractions += np.floor(value) != value
    return smallest, largest, fractions == 0


@helper
def _deviation(value: float, scale: float, middle: float) -> float:
    # A function of its own, so that the caller's freedom to reorder stops short of it.
    return value * scale - middle


@reduction
def _weighted_sums(
    values: Floats, weights: Floats, weight_scale: float, scale: float, middle: float
) -> tuple[float, float, float]:
    total = deviations = squares = 0.0
    for i in range(len(values)):
        weight = weights[i] * weight_scale if len(weights) else 1.0
        total += weight
        deviations += weight * _deviation(values[i], scale, middle)
        squares += weight * _deviation(values[i], scale, 0.0) ** 2
    return total, deviations, squares


@helper
def _exponent(magnitude: float) -> int:
    # The bounds keep 2**-exponent a normal number.
    return min(max(exponent_of(magnitude), -1000), 1020)


@helper
def place(summary: Floats, always_centred: Mask) -> None:
    """Fill in each variable's origin and exponent."""
    for variable in range(summary.shape[1]):
        smallest, largest = summary[MINIMUM, variable], summary[MAXIMUM, variable]
        mean = min(max(summary[MEAN, variable], smallest), largest)
        # Within a factor of two of the mean, subtracting it is exact. Otherwise the offset is no
        # larger than the range, and a variable that is never multiplied gains only a low word.
        near, far = (smallest, largest) if mean > 0 else (-largest, -smallest)
        exact = near >= abs(mean) / 2 and far / 2 <= abs(mean)
        origin = mean if exact or always_centred[variable] else 0.0
        size = _exponent(max(-smallest, largest))
        reach = max(origin / 2 - smallest / 2, largest / 2 - origin / 2)
        summary[MEAN, variable] = mean
        summary[ORIGIN, variable] = origin
        # Halfway between the two sizes, neither raw nor shifted powers leave float64's range.
        summary[EXPONENT, variable] = (size + _exponent(reach)) // 2 if reach > 0 else size


@helper
def length_of(vector: Floats) -> float:
    """Return the Euclidean length, even where the squares of the entries would overflow."""
    largest = squares = 0.0
    for i in range(len(vector)):
        largest = max(largest, abs(vector[i]))
    if largest == 0.0:
        return 0.0
    for i in range(len(vector)):
        squares += (vector[i] / largest) ** 2
    return largest * math.sqrt(squares)


@helper
def summarise(
    summary: Floats,
    values: Floats,
    errors: Floats,
    first: int,
    stop: int,
    weights: Floats,
    weight_scale: float,
    exact: Mask,
) -> None:
    """Fill in all but the origins and exponents, from some rows of `values` (variables, rows).

    The last variables are computed, and have `errors`. The others are taken as typed.
    """
    typed = len(values) - len(errors)
    for variable in range(len(values)):
        some = values[variable, first:stop]
        smallest, largest, whole = _extent(some)
        size = max(-smallest, largest)
        scale = ldexp(1.0, -_exponent(size))
        middle = (smallest * scale + largest * scale) / 2
        total, deviations, squares = _weighted_sums(some, weights, weight_scale, scale, middle)
        if variable >= typed:
            error = length_of(errors[variable - typed, first:stop]) / math.sqrt(stop - first)
        elif exact[variable] or (whole and size < EXACT_INTEGERS):
            error = 0.0
        else:
            error = INPUT_ROUNDING * math.sqrt(squares / total) / scale
        summary[MINIMUM, variable] = smallest
        summary[MAXIMUM, variable] = largest
        summary[MEAN, variable] = (middle + deviations / total) / scale
        summary[ROUNDING, variable] = error


@allocating
def scaled(summary: Floats, field: int) -> Floats:
    """Return one row of a summary in the solver's units, as double-double (2, variables)."""
    result = np.zeros((2, summary.shape[1]))
    for variable in range(summary.shape[1]):
        result[0, variable] = ldexp(summary[field, variable], -int(summary[EXPONENT, variable]))
    return result


@helper
def pool(summary: Floats, first: Floats, second: Floats, share: float) -> None:
    """Merge two summaries but for origins and exponents. The second has `share` of the weight."""
    if share > 0.5:
        # Stepping from the heavier side keeps the mean on a row that outweighs all others.
        first, second, share = second, first, 1 - share
    for v in range(summary.shape[1]):
        summary[MINIMUM, v] = min(first[MINIMUM, v], second[MINIMUM, v])
        summary[MAXIMUM, v] = max(first[MAXIMUM, v], second[MAXIMUM, v])
        summary[MEAN, v] = first[MEAN, v] + (share * second[MEAN, v] - share * first[MEAN, v])
        summary[ROUNDING, v] = math.hypot(
            first[ROUNDING, v] * math.sqrt(1 - share), second[ROUNDING, v] * math.sqrt(share)
        )
