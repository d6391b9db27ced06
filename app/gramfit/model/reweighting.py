"""The normal equations of one design, under weights and responses that change from step to step.

Every step keeps the origins and scales of the design's first sums. So sums simply add, and the
coefficients of different steps can be added and compared.
"""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.levels import Design
from gramfit.errors import GramfitError
from gramfit.model.fit import solution_of
from gramfit.model.strips import Strip
from gramfit.runtime.limits import Limits, Work
from gramfit.solver import double_double as dd
from gramfit.solver import weights as w
from gramfit.solver.basis import CONSTANT
from gramfit.solver.gram import add_rows
from gramfit.solver.moments import Moments
from gramfit.solver.projection import Projector, combinations_of, project, rounded_values
from gramfit.solver.solution import Coefficients, Solution, coefficients_of, fitted_squares
from gramfit.solver.variables import EXPONENT

_NO_DIRECTIONS = np.empty(0, np.int64)
_NO_TOLERANCES = np.empty(0)
# Up to this condition number, rounding each entry of the design to float64 costs under three
# digits.
_WELL_CONDITIONED = 300.0
# What a row costs a pass beside its sums, and what a pass costs with no rows, in steps of work.
_ROW_STEPS, _PASS_STEPS = 50, 200_000


class Predictor(NamedTuple):
    """One linear function of a row, ready for a pass."""

    projector: Projector
    exponent: int
    rounded: bool = False

    def of(self, strip: Strip) -> Floats:
        """Return its value in each row, in the caller's units."""
        if self.rounded:
            values = rounded_values(*self.projector[:2], strip.rows)
        else:
            values = project(self.projector, strip.rows, None, in_full=False).fitted
        return np.ldexp(values, self.exponent) if self.exponent else values


class Summer(NamedTuple):
    """Sums a strip in the fixed origins and scales."""

    summary: Floats
    target: int
    size: int
    weight_scale: float
    rounded: bool

    def of(self, strip: Strip, weights: Floats | float, response: Floats) -> Floats:
        """Return (2, columns, columns), with `response` in the target's place."""
        rows, sums = strip.rows, np.zeros((2, self.size, self.size))
        if isinstance(weights, np.ndarray):
            rows = rows._replace(weights=np.ascontiguousarray(weights))
        elif self.weight_scale * weights != 1:
            rows = rows._replace(weights=np.full(strip.size, weights))
        # The target's row is borrowed, since a copy of all the values would double a pass's time.
        lent = [part[self.target] for part in (rows.values, rows.lows) if len(part)]
        own = [row.copy() for row in lent]
        try:
            for row, values in zip(lent, (response, 0.0), strict=False):
                row[:] = values
            add_rows(
                sums, rows, 0, len(rows.columns), self.summary, self.weight_scale, 0, self.rounded
            )
        finally:
            for row, values in zip(lent, own, strict=True):
                row[:] = values
        return sums


class Reweighting:
    """Solves the steps of one iteration, and counts their work against the limit.

    A step's response is taken about 0, and in units of 2**exponent. If it `may_round`, a well
    conditioned design is formed in float64, which halves a pass's time.
    """

    def __init__(
        self,
        design: Design,
        plain: Solution,
        moments: Moments,
        limits: Limits,
        exponent: int,
        may_round: bool = False,
    ) -> None:
        self.design, self.plain, self.moments = design, plain, moments
        spec, summary = design.spec, moments.summary.copy()
        target = spec.variables[spec.target]
        summary[:, target], summary[EXPONENT, target] = 0.0, exponent
        # Dates have low words of their own.
        rounded = may_round and not spec.dates and plain.amplification < _WELL_CONDITIONED
        self.summer = Summer(
            summary, target, len(design.layout.keys), moments.weight_scale, rounded
        )
        self._exponent, self._work = (
            exponent,
            Work(limits, "Fit fewer terms, or a sample of the rows."),
        )
        # Any columns of the constant add up to it.
        self._constant = design.layout.sources((), ())
        self.zeros = np.zeros((2, len(design.names)))

    def spend(self, rows: int, steps: int = 0) -> None:
        """Count a pass over so many rows, and any other work, before it is done."""
        pieces = len(self.design.layout.pieces)
        self._work.spend(steps + (rows and _PASS_STEPS + rows * (_ROW_STEPS + pieces**2 // 8)))

    def _projector(self, summary: Floats, working: Floats, output: int) -> Projector:
        columns, basis = self.design.layout.columns, self.design.coding.basis
        both = combinations_of(columns, basis, summary, working, self.plain.factor, _NO_DIRECTIONS)
        # A projector has two outputs at least, and skips the second.
        ordered = np.ascontiguousarray(both[:, :, ::-1]) if output else both
        return Projector(ordered, summary, 0, _NO_TOLERANCES, 0.0)

    def predictor(self, working: Floats) -> Predictor:
        """Return Xβ, for the working coefficients that a step has given."""
        return Predictor(
            self._projector(self.summer.summary, working, 0), self._exponent, self.summer.rounded
        )

    def residual(self, working: Floats) -> Predictor:
        """Return the target less Xβ, for working coefficients like those of least squares."""
        projector = self._projector(self.moments.summary, working, 1)
        return Predictor(projector, int(self.plain.exponents[-1]))

    def moments_of(self, parts: Iterable[Floats]) -> Moments:
        """Add up the sums of a pass."""
        sums = reduce(lambda total, part: dd.plus_multiple(total, 1.0, part), parts)
        record = np.zeros(w.HEAVIEST + self.summer.size)
        record[: w.OTHERS] = self.moments.weights[: w.OTHERS]
        total = sum(sums.item(0, column, column) for column in self._constant)
        power = math.frexp(total / record[w.ROWS])[1] // 2 * 2
        record[w.POWER] += power
        record[w.OTHERS] = math.ldexp(total, -power) or 1.0
        return Moments(np.ldexp(sums, -power), self.summer.summary, record)

    def solved(self, moments: Moments) -> Solution:
        """Solve the normal equations of a step."""
        self.spend(0, self.summer.size**3)
        return solution_of(self.design, moments)

    def coefficients(self, working: Floats) -> Coefficients:
        """Return both forms of working coefficients like those of least squares."""
        columns, basis = self.design.layout.columns, self.design.coding.basis
        return coefficients_of(columns, basis, self.moments.summary, self.plain.factor, working)

    def size_of(self, working: Floats, under: Solution | None = None) -> float:
        """Return the root mean square of Xβ, under the rows' own weights or a step's."""
        solution = under or self.plain
        squares = fitted_squares(solution.reduced, solution.kept, working)
        mean = squares and squares / solution.gram.item(0, CONSTANT, CONSTANT)
        return math.ldexp(math.sqrt(mean), self._exponent)


def not_converged(what: str, remedy: str) -> GramfitError:
    """Return the refusal that stands in for an answer that has not converged."""
    return GramfitError("not_converged", f"The fit did not converge: {what}. {remedy}")
