"""Tests of the residuals, and variance inflation. With weights, a residual is sqrt(w) * e."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from gramfit.arrays import Floats
from gramfit.solver.factor import RESOLUTION
from gramfit.solver.outer_products import add_vectors, empty_sums, root_of
from gramfit.solver.solution import Solution
from gramfit.stats.influence import Influence


class Test(NamedTuple):
    """A test statistic with its upper-tail p-value. Both are NaN where the test is undefined."""

    statistic: float
    p_value: float


class ResidualTests(NamedTuple):
    """The tests for autocorrelation, heteroskedasticity and non-normality, in that order."""

    durbin_watson: float
    breusch_pagan: Test
    jarque_bera: Test


_NO_TEST = Test(math.nan, math.nan)
NO_TESTS = ResidualTests(math.nan, _NO_TEST, _NO_TEST)


def variance_inflation(solution: Solution, centred: Floats) -> Floats:
    """Return each column's variance inflation factor, or NaN if it is aliased or constant.

    The factors are centred if the model spans a constant. `centred` is from `centred_gram`.
    """
    gram = centred if solution.squares.spans_constant else solution.raw_gram
    lengths = np.sqrt(np.maximum(gram.diagonal()[:-1], 0.0))
    defined = ~np.isnan(solution.coefficients.raw) & (lengths > 0)
    with np.errstate(over="ignore"):
        return np.where(defined, (lengths * solution.unit_errors) ** 2, np.nan)


class ResidualTally:
    """Gathers the sums for the tests, from the rows in order."""

    def __init__(self, rank: int, sigma: float) -> None:
        self._sigma = sigma
        self._auxiliary = empty_sums(rank + 2)
        self._powers = np.zeros(5)  # of the residuals about `_origin`, from 0 to 4
        self._origin = math.nan
        self._last: Floats = np.empty(0)
        self._steps = self._squares = 0.0

    def add(self, influence: Influence) -> None:
        """Take in the next rows. Their order matters only to Durbin-Watson."""
        residuals = influence.residuals * np.sqrt(influence.weights) / self._sigma
        steps = np.diff(np.concatenate([self._last, residuals]))
        self._last = residuals[-1:]
        self._steps += float(steps @ steps)
        counts = influence.counts
        self._squares += float(residuals**2 @ counts)

        if math.isnan(self._origin):
            self._origin = float(residuals.mean())
        first = residuals - self._origin
        second = first * first
        counted = second * counts
        powers = [counts.sum(), first @ counts, counted.sum(), counted @ first, counted @ second]
        self._powers += np.array(powers)

        constant = np.ones(len(residuals))
        auxiliary = np.vstack([constant, influence.directions, residuals**2])
        auxiliary *= np.sqrt(counts)
        add_vectors(self._auxiliary, auxiliary)

    def tests(self) -> ResidualTests:
        """Return the three tests of all the rows so far."""
        return ResidualTests(
            self._steps / self._squares, self._breusch_pagan(), self._jarque_bera()
        )

    def _breusch_pagan(self) -> Test:
        """Koenker's n R², from the squared residuals on a constant and the design."""
        root = root_of(self._auxiliary)
        df = int(np.count_nonzero(root[:-1].any(axis=0))) - 1
        effects = root[-1]
        explained, total = float(np.sum(effects[1 : df + 1] ** 2)), float(np.sum(effects[1:] ** 2))
        if df == 0 or total <= (RESOLUTION * effects[0]) ** 2:
            return _NO_TEST
        statistic = float(self._powers[0]) * explained / total
        return Test(statistic, float(special.chdtrc(df, statistic)))

    def _jarque_bera(self) -> Test:
        n = float(self._powers[0])
        _, m1, m2, m3, m4 = (self._powers / n).tolist()
        variance = m2 - m1**2
        if variance <= RESOLUTION**2:
            return _NO_TEST
        skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / variance**1.5
        kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
        statistic = n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
        return Test(statistic, math.exp(-statistic / 2))
