"""The one place that decides a fit's health, for a single fit, a group or a window alike."""

import math
from typing import NamedTuple

from gramfit.runtime.jit import helper, kernel
from gramfit.solver.basis import CONSTANT, RESPONSE, SHIFTED_RESPONSE, Basis
from gramfit.solver.conditioning import condition_numbers
from gramfit.solver.moments import Columns, Moments
from gramfit.solver.powers import ldexp
from gramfit.solver.solution import Solution
from gramfit.solver.variables import MAXIMUM, MINIMUM, ORIGIN, ROUNDING
from gramfit.solver.weights import COUNT, HEAVIEST

# The findings, as bits. They are plain numbers so that compiled code can use them.
RANK_DEFICIENT = 1
ILL_CONDITIONED = 2
LARGE_OFFSET = 4  # the raw coefficients cancel when they are used by hand
NO_RESIDUAL_DF = 8
PERFECT_FIT = 16
FAR_POINT = 32  # the fit only looks perfect, since far rows hide the residuals from the sums
CONSTANT_TARGET = 64
BINARY_TARGET = 128
INCOMPLETE = 256  # a batch adds this where some number is null, for whatever reason
OF_THE_DESIGN = RANK_DEFICIENT | ILL_CONDITIONED | LARGE_OFFSET  # whatever the response

# Of the centred condition number.
_ILL_CONDITIONED = 100.0
# Past this, raw coefficients lose half of float64's digits to cancellation.
_LARGE_OFFSET = 1e8
# Offsets are to blame when they account for at least half of those digits.
_OFFSETS_SHARE = 1e4
# A fit is perfect only if the sums would show a residual of this share of an ordinary row.
_VISIBLE = 1e-8
# Whole numbers that scatter at all do so by more than this.
_WHOLE_NOISE = 0.05
# One row is far from the rest if they hold less than this share of the squares.
_NEGLIGIBLE = 1e-10
# Of the mean of y(1 - y). That is rounding, unless some y is neither 0 nor 1.
_BINARY = 1e-14


class Verdict(NamedTuple):
    """What was found of a fit, with its condition numbers."""

    findings: int
    condition_number: float
    centered_condition_number: float


@kernel
def verdict_on(
    solution: Solution,
    columns: Columns,
    basis: Basis,
    moments: Moments,
    intercept: bool,
    thorough: bool,
) -> Verdict:
    """Judge the least-squares solution of some moments.

    Unless `thorough`, the condition numbers are NaN where the fit is plainly well conditioned.
    """
    size, rank = len(solution.unit_errors), len(solution.kept)
    findings = RANK_DEFICIENT * (rank < size) + CONSTANT_TARGET * solution.squares.constant
    raw = centred = math.nan
    if thorough or solution.amplification * math.sqrt(size) > _ILL_CONDITIONED:
        raw, centred, _ = condition_numbers(solution, intercept)
        findings += ILL_CONDITIONED * (centred > _ILL_CONDITIONED)
        findings += LARGE_OFFSET * (raw > max(_LARGE_OFFSET, _OFFSETS_SHARE * centred))
    if moments.weights[COUNT] <= rank:
        findings += NO_RESIDUAL_DF
    elif solution.squares.perfect:
        findings += FAR_POINT if has_far_point(solution, columns, basis, moments) else PERFECT_FIT
    findings += BINARY_TARGET * _is_binary(solution, columns, basis, moments)
    return Verdict(findings, raw, centred)


@helper
def _target(columns: Columns, basis: Basis) -> int:
    return int(columns.products[basis.product_of[-1], 1])


@kernel
def has_far_point(solution: Solution, columns: Columns, basis: Basis, moments: Moments) -> bool:
    """Say whether a fit that looks perfect could have residuals that matter to its other rows.

    The sums resolve a residual only to a share of the response's length, which far rows set.
    """
    if not solution.squares.perfect or solution.squares.constant:
        return False
    target, exponent = _target(columns, basis), -solution.exponents[-1]
    least = abs(ldexp(moments.summary[MINIMUM, target], exponent))
    greatest = abs(ldexp(moments.summary[MAXIMUM, target], exponent))
    near, far = min(least, greatest), max(least, greatest)
    resolved = solution.factor.tolerances[RESPONSE] / math.sqrt(
        solution.gram[0, CONSTANT, CONSTANT]
    )
    if not moments.summary[ROUNDING, target] and resolved < ldexp(_WHOLE_NOISE, exponent):
        return False
    squares, weighted = solution.raw_gram[-1, -1], len(moments.weights) > HEAVIEST
    alone = not weighted and abs(squares - far**2) <= _NEGLIGIBLE * squares
    return bool(alone or resolved > _VISIBLE * near > 0)


@helper
def _is_binary(solution: Solution, columns: Columns, basis: Basis, moments: Moments) -> bool:
    target, summary, gram = _target(columns, basis), moments.summary, solution.gram
    if summary[MINIMUM, target] != 0 or summary[MAXIMUM, target] != 1:
        return False
    one = ldexp(1.0, -solution.exponents[-1])
    origin, total = summary[ORIGIN, target] * one, gram[0, CONSTANT, CONSTANT]
    # The sum of y(y - 1), from those of the shifted y.
    product = gram[0, SHIFTED_RESPONSE, SHIFTED_RESPONSE] + origin * (origin - one) * total
    product += (2 * origin - one) * gram[0, CONSTANT, SHIFTED_RESPONSE]
    return bool(abs(product) <= _BINARY * total * one**2)
