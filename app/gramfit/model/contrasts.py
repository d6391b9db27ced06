"""Estimates and tests of linear functions of a fit's coefficients.

Raw coefficients can cancel to any depth, as those of a timestamp's powers do. So a function of them
is rewritten for the working columns in exact rationals, and only then rounded to double-double.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.model.fit import Fit
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits, Work
from gramfit.solver import double_double as dd
from gramfit.solver.basis import RESPONSE
from gramfit.solver.contrasts import FIRST_DIRECTION, orthonormalise
from gramfit.solver.projection import ESTIMABLE_MARGIN, working_combinations
from gramfit.solver.solution import unscale_all
from gramfit.solver.variables import ORIGIN
from gramfit.stats.inference import spread_along, t_p_value, t_quantile

# A multiple of each of some columns' coefficients, less the constant at the response's index.
Row = dict[int, Fraction]

# An operation on short rationals counts as this many steps of work.
_RATIONAL_STEPS = 400_000
_REMEDY = "Ask for fewer or smaller tests."


class Estimate(NamedTuple):
    """A linear function's value and its t test, in the caller's units. NaN if not estimable."""

    estimate: float
    std_error: float
    t_value: float
    p_value: float
    ci_lower: float
    ci_upper: float


class Subspace(NamedTuple):
    """Orthonormal contrasts that span what can be estimated of some rows, in the solver's units."""

    rows: Ints  # the row that each was made from, less the rows before it
    directions: Floats  # (contrasts, rank)
    estimates: Floats


def reserve_contrasts(rows: int, columns: int) -> None:
    """Reserve for evaluating so many rows at once."""
    reserve("contrasts", 80 * rows * columns)


class Contrasts:
    """Evaluates rows on one fit, and counts that work against the limit."""

    def __init__(self, fit: Fit, limits: Limits) -> None:
        self.fit, self.spend = fit, Work(limits, _REMEDY).spend
        solution = fit.solution
        self.size, self._rank = len(fit.design.names), len(solution.kept)
        aliased = np.flatnonzero(~solution.factor.resolved[:RESPONSE])
        order = np.concatenate([solution.kept, aliased])
        combinations = working_combinations(fit.coefficients.working, solution.factor, order)
        self._combinations = dd.transpose(combinations)
        self._tolerances = solution.factor.tolerances[aliased]
        self._exponents: list[int] = solution.exponents.tolist()
        lengths = np.frexp(np.sqrt(np.abs(solution.gram[0].diagonal()[: self.size + 1])))[1]
        self._lengths: list[int] = (solution.exponents + lengths).tolist()  # as powers of two
        self._uses: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for target, source, power, multiple in fit.design.coding.basis.back.tolist():
            self._uses[source].append((target, power, multiple))
        self._product = cache(self._product_at_origin)

    def _product_at_origin(self, product: int) -> Fraction:
        if not product:
            return Fraction(1)
        parent, variable = self.fit.design.layout.columns.products[product].tolist()
        return self._product(parent) * Fraction(self.fit.moments.summary[ORIGIN, variable])

    def working(self, raw: Mapping[int, Fraction]) -> Row:
        """Rewrite a function of the raw coefficients as one of the working ones."""
        self.spend(_RATIONAL_STEPS * sum(len(self._uses[source]) for source in raw))
        # A nonlinear fit's working coefficients are the distances from its estimates.
        at = enumerate(self.fit.design.spec.estimates)
        row: Row = {self.size: -sum((raw.get(j, 0) * Fraction(v) for j, v in at), Fraction(0))}
        for source, value in raw.items():
            for target, power, multiple in self._uses[source]:
                part = value * multiple * self._product(power) if power else value
                row[target] = row[target] + part if target in row else part
        return {column: value for column, value in row.items() if value}

    def independent(self, rows: Iterable[Row]) -> list[Row]:
        """Take out of each row what the earlier ones say, so that no two are nearly parallel.

        A row that follows from them is left empty, and one that contradicts them is a constant.
        """
        found: list[Row] = []
        pivots: dict[int, int] = {}
        for row in map(dict, rows):
            while shared := row.keys() & pivots.keys():
                column = min(shared, key=pivots.__getitem__)
                earlier = found[pivots[column]]
                step = row[column] / earlier[column]
                words = 1 + (step.numerator.bit_length() + step.denominator.bit_length()) // 1000
                self.spend(_RATIONAL_STEPS * len(earlier) * words**2)
                for other, value in earlier.items():
                    row[other] = row.get(other, 0) - step * value
                row = {other: value for other, value in row.items() if value}
            if columns := row.keys() - {self.size}:
                pivots[max(sorted(columns), key=lambda c: self._power(row, c))] = len(found)
            found.append(row)
        return found

    def _power(self, row: Row, column: int) -> int:
        """An entry's size beside its column's length, as a power of two."""
        value = row[column]
        return value.numerator.bit_length() - value.denominator.bit_length() - self._lengths[column]

    def rounded(self, row: Row, power: int) -> Floats:
        """Return a row times 2**-power in the solver's units, as (2, columns + 1)."""
        result = np.zeros((2, self.size + 1))
        for column, value in row.items():
            shift = -self._exponents[column] - power
            top, bottom = value.numerator << max(shift, 0), value.denominator << max(-shift, 0)
            if top.bit_length() - bottom.bit_length() > 1000:
                result[:, column] = math.nan
                continue
            result[0, column] = high = top / bottom
            whole, unit = high.as_integer_ratio()
            result[1, column] = (top * unit - whole * bottom) / (bottom * unit)
        return result

    def power_of(self, row: Row) -> int:
        """Return the power of two that brings a row's contrast near 1."""
        return max((self._power(row, c) for c in row if c != self.size), default=0)

    def applied(self, rows: Floats) -> Floats:
        """Return the contrasts of `rounded` rows (2, any, columns + 1)."""
        self.spend(int(np.count_nonzero(rows[0])) * self.size)
        return dd.matrix_product(rows, self._combinations)

    def subspace(self, rows: Sequence[Row]) -> Subspace:
        """Return what can be estimated of rows that are `independent`."""
        self.spend(len(rows) ** 2 * self.size)
        reserve_contrasts(len(rows), self.size)
        contrasts = self.applied(np.stack([self.rounded(r, self.power_of(r)) for r in rows], 1))
        kept = np.flatnonzero(orthonormalise(contrasts, self._tolerances))
        estimates = contrasts[0, kept, 0]
        estimates[np.abs(estimates) <= self.fit.solution.blur[-1]] = 0.0
        directions = contrasts[0, kept, FIRST_DIRECTION : FIRST_DIRECTION + self._rank]
        return Subspace(kept, directions, estimates)

    def estimates(self, contrasts: Floats, power: int, confidence: float) -> list[Estimate]:
        """Describe contrasts (any, outputs) of rows that were `rounded` with `power`."""
        covariance, solution = self.fit.covariance, self.fit.solution
        directions, departures = np.split(contrasts[:, FIRST_DIRECTION:], [self._rank], axis=1)
        lengths = np.linalg.norm(directions, axis=1)
        allowed = self._tolerances * ESTIMABLE_MARGIN * lengths[:, None]
        known = np.where((np.abs(departures) > allowed).any(axis=1), np.nan, 1.0)
        values = np.where(
            np.abs(contrasts[:, 0]) <= solution.blur[-1] * lengths, 0, contrasts[:, 0]
        )
        spreads = spread_along(covariance, directions.T, lengths)
        quantile, exponent = t_quantile(covariance.df, confidence), power + self._exponents[-1]
        values, spreads = values * known, spreads * known
        with np.errstate(all="ignore"):
            t, reach = values / np.where(spreads > 0, spreads, np.nan), quantile * spreads
            scaled = np.array([values, spreads, values - reach, values + reach])
        estimate, error, lower, upper = unscale_all(scaled, exponent).tolist()
        p = [t_p_value(own, float(covariance.df)) for own in t.tolist()]
        return list(map(Estimate, estimate, error, t.tolist(), p, lower, upper, strict=True))
