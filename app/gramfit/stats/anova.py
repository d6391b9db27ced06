"""Sequential (type I) analysis of variance, read off the factor."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution, unscale
from gramfit.stats.inference import Covariance, root_exponent


class Source(NamedTuple):
    term: str
    df: float
    sum_sq: float
    f: float
    p_value: float


def anova(
    solution: Solution,
    effects: Sequence[float],
    term_of: Sequence[int],
    names: Sequence[str],
    moments: Moments,
    classical: Covariance,
) -> list[Source]:
    """`effects` and `term_of` are per kept column. The intercept's term is -1, and has no row."""
    exponent = 2 * root_exponent(solution, moments)
    squares: dict[int, list[float]] = {}
    for term, effect in zip(term_of, effects, strict=True):
        if term >= 0:
            squares.setdefault(term, []).append(
                effect * effect if abs(effect) > solution.blur[-1] else 0.0
            )
    dfs = np.array([len(parts) for parts in squares.values()])
    sums = np.array([math.fsum(parts) for parts in squares.values()])
    fs = sums / dfs / (classical.sigma**2 or math.nan)
    columns = zip(
        squares,
        dfs.tolist(),
        sums,
        fs.tolist(),
        special.fdtrc(dfs, classical.df, fs).tolist(),
        strict=True,
    )
    table = [
        Source(names[term], df, unscale(total, exponent), f, p) for term, df, total, f, p in columns
    ]
    residual = unscale(solution.squares.residual, exponent)
    return [*table, Source("residuals", classical.df, residual, math.nan, math.nan)]
