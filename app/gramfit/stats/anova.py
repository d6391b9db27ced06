"""Sequential (type I) analysis of variance, read off the factor."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution, unscale
from gramfit.stats.inference import Covariance, f_p_value, root_exponent, wald_f


class AnovaRow(NamedTuple):
    """What one term explains beyond the terms before it."""

    term: str
    df: float
    sum_sq: float
    f: float
    p_value: float


def anova(
    solution: Solution,
    moments: Moments,
    effects: Floats,
    directions: Floats,
    terms: Mapping[str, Sequence[int]],
    covariance: Covariance,
) -> list[AnovaRow]:
    """Test each term by Wald's F under the given covariance, and end with the residuals.

    `effects` (rank,) is the response along each kept column, less those before it. `directions`
    (rank, rank) has the same axes in the covariance's terms, and `terms` lists each term's.
    """
    exponent, table = 2 * root_exponent(solution, moments), []
    effects = np.where(np.abs(effects) > solution.blur[-1], effects, 0.0)
    for name, axes in terms.items():
        own = effects[axes]
        f = wald_f(covariance, directions[axes], own)
        p_value = f_p_value(f, len(axes), covariance.df)
        table.append(AnovaRow(name, len(axes), unscale(math.fsum(own**2), exponent), f, p_value))
    df, residual = max(moments.n - len(solution.kept), 0), solution.squares.residual
    return [*table, AnovaRow("residuals", df, unscale(residual, exponent), math.nan, math.nan)]
