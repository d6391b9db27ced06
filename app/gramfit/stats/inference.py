"""The uncertainty of a fit, and what follows from it for any direction or test."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import special
from scipy.special import cython_special

from gramfit.arrays import Floats
from gramfit.runtime.jit import kernel
from gramfit.solver.basis import CONSTANT, RESPONSE, SHIFTED_RESPONSE
from gramfit.solver.factor import RESOLUTION
from gramfit.solver.moments import Moments
from gramfit.solver.solution import Solution

ErrorKind = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]
CovarianceKind = Literal[ErrorKind, "kernel"]

# An exact zero, after the float64 products that robust errors are made of.
_UNRELATED = 1e-9


class Covariance(NamedTuple):
    """The uncertainty of a fit, in the solver's units and its orthonormal directions.

    The covariance there is sigma² I, or `root @ root.T` for robust errors.
    """

    sigma: float  # NaN where there is no inference
    df: float  # of t, and of F's denominator. Infinite for the normal distribution
    kind: CovarianceKind | None = "classical"  # None for an estimator that has no covariance
    clusters: tuple[int, ...] = ()  # how many there are in each column of them
    root: Floats | None = None  # (rank, any)
    unknown: Floats | None = None  # (rank, any): unit directions whose variance has no estimate


NO_COVARIANCE = Covariance(math.nan, 0, None)


@kernel
def classical_sigma(squares: float, df: float) -> float:
    """Return the residual standard error, or NaN without degrees of freedom."""
    return math.sqrt(squares / df) if df > 0 else math.nan


def t_quantiles(dfs: Floats, confidence: float) -> Floats:
    """Return the two-sided critical value of Student's t for each of `dfs`, or NaN for 0 df."""
    distinct, positions = np.unique(dfs, return_inverse=True)
    # From the lower tail, where a confidence next to 1 keeps its digits.
    quantiles = -np.asarray(special.stdtrit(distinct, (1 - confidence) / 2), np.float64)
    return np.where(distinct > 0, quantiles, np.nan)[positions]


@lru_cache(maxsize=1024)
def t_quantile(df: float, confidence: float) -> float:
    """Return how many standard errors a two-sided interval reaches either way, or NaN for 0 df."""
    return float(t_quantiles(np.array([df], np.float64), confidence)[0])


# The ufuncs of the same names take longer to call than to compute. Both work from the tail, where a
# small p-value keeps its digits.
_t_tail, _f_tail = cython_special.stdtr, cython_special.fdtrc


def t_p_value(t: float, df: float) -> float:
    """Return the two-sided p-value of Student's t."""
    return float(2 * _t_tail(df, -abs(t)))


def f_p_value(f: float, tested: float, df: float) -> float:
    """Return the p-value of F with `tested` and `df` degrees of freedom."""
    if df == math.inf:
        return float(special.chdtrc(tested, f * tested))
    return float(_f_tail(float(tested), float(df), f))


def spread_along(errors: Covariance, directions: Floats, lengths: Floats) -> Floats:
    """Return the standard error of the fit along each of `directions` (rank, any).

    `lengths` are their Euclidean lengths. The result is NaN along a direction that involves one
    whose variance has no estimate.
    """
    if errors.root is None:
        return errors.sigma * lengths
    units = directions / np.where(lengths > 0, lengths, 1.0)
    spreads: Floats = np.linalg.norm(errors.root.T @ units, axis=0)
    # Where the scores cancel, as for a cluster's own indicator, all that is left is rounding.
    spreads[spreads < RESOLUTION * errors.sigma] = 0.0
    if errors.unknown is not None:
        spreads[(np.abs(errors.unknown.T @ units) > _UNRELATED).any(axis=0)] = np.nan
    return spreads * lengths


def effects(solution: Solution, column: int) -> Floats:
    """Return a working column's coordinates (rank,) in the orthonormal directions: QR's Q'y."""
    kept = solution.kept
    return np.asarray(solution.reduced[kept, column] / np.sqrt(solution.factor.pivots[0, kept]))


def response_effects(solution: Solution) -> Floats:
    """Return the response's `effects`, shifted to its origin if the model spans a constant."""
    return effects(solution, SHIFTED_RESPONSE if solution.squares.spans_constant else RESPONSE)


def root_exponent(solution: Solution, moments: Moments) -> int:
    """Return the power of two that takes σ, or a like root of squares, to the caller's units."""
    return int(solution.exponents[-1]) + moments.weight_power // 2


def wald_f(covariance: Covariance, tested: Floats, estimates: Floats) -> float:
    """Return F for the hypothesis that the fit is 0 along orthonormal rows, `tested` (any, rank).

    `estimates` are the fit along those rows. F is NaN where their covariance is singular.
    """
    if not len(estimates):
        return math.nan
    if covariance.root is None:
        return float(estimates @ estimates) / len(estimates) / (covariance.sigma**2 or math.nan)
    if covariance.unknown is not None and (np.abs(tested @ covariance.unknown) > _UNRELATED).any():
        return math.nan
    root = tested @ covariance.root
    if root.shape[1] < len(root):
        return math.nan
    axes, spreads, _ = np.linalg.svd(root, full_matrices=False)
    if spreads[-1] <= RESOLUTION * max(spreads[0], covariance.sigma):
        return math.nan
    return float(np.sum((axes.T @ estimates / spreads) ** 2)) / len(estimates)


def overall_f(solution: Solution, covariance: Covariance) -> float:
    """Return Wald's F for the hypothesis that the fit is a constant, or 0 if it cannot be one."""
    tested = np.eye(len(solution.kept))
    if solution.squares.spans_constant:
        tested = np.linalg.qr(effects(solution, CONSTANT)[:, None], mode="complete").Q[:, 1:].T
    return wald_f(covariance, tested, tested @ response_effects(solution))
