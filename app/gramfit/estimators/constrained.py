"""What penalties and bounds have in common: a problem in the raw coefficients, and the way back."""

from collections.abc import Mapping, Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.levels import Design
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits, Work
from gramfit.solver.active_set import ActiveSet
from gramfit.solver.factor import RESOLUTION
from gramfit.solver.moments import Moments
from gramfit.solver.raw_columns import coefficients_from, gram_in
from gramfit.solver.solution import Coefficients, Solution

Bounds = Mapping[str, Sequence[float | None]]
EVERY_TERM = "*"


def bounds_by_column(design: Design, bounds: Bounds) -> Floats:
    """Return (2, columns). A column's own name comes first, then its term's, and then `*`."""
    spec, found = design.spec, np.empty((2, len(design.names)))
    terms = ["intercept" if c.term < 0 else spec.terms[c.term].name for c in design.coding.columns]
    for name in sorted(bounds.keys() - {*design.names, *terms, EVERY_TERM}):
        detail = (
            f"bounds has {quoted(name)}, which is not a term.{suggestion(name, design.names)} The "
            f"terms are {listed(design.names)}."
        )
        raise GramfitError("invalid_option", detail, option="bounds")
    for column, (name, term) in enumerate(zip(design.names, terms, strict=True)):
        keys = (name, term) if spec.intercept and not column else (name, term, EVERY_TERM)
        lower, upper = next((bounds[key] for key in keys if key in bounds), (None, None))
        found[:, column] = -np.inf if lower is None else lower, np.inf if upper is None else upper
    return found


class RawProblem:
    """The raw columns of a design, in the origins and scales of some moments.

    Where the intercept is free, columns are counted from their origins. That changes no other
    coefficient, and keeps a timestamp's digits.
    """

    def __init__(
        self, design: Design, plain: Solution, exponent: int, bounds: Bounds | None, limits: Limits
    ) -> None:
        """The response is in units of 2**exponent."""
        self.design, self._plain, self.exponent = design, plain, exponent
        self.powers = (
            exponent - plain.exponents[:-1]
        )  # from the solver's coefficients to the caller's
        with np.errstate(over="ignore"):
            self.bounds = np.ldexp(bounds_by_column(design, bounds or {}), -self.powers)
        if not (np.abs(np.clip(0.0, *self.bounds)) < 1e100).all():
            detail = "A bound is far beyond the scale of the data. Check its units."
            raise GramfitError("invalid_option", detail, option="bounds")
        is_free = design.spec.intercept and bool(np.isinf(self.bounds[:, 0]).all())
        plain_columns = [bool(c.monomial) and not c.cell for c in design.coding.columns]
        self._from_origin = np.array([*plain_columns, True]) & is_free
        self._expansion = design.coding.deviations if is_free else design.coding.basis.raw
        self.spend = Work(limits, "Fit fewer terms, or give the penalty as a number.").spend
        reserve("constrained", 200 * len(design.names) ** 2)

    def gram(self, whole: Moments, part: Moments) -> Floats:
        """Return the Gram matrix of the columns and the response, over a part of the rows."""
        size = len(self.design.names) + 1
        gram = gram_in(self.design.layout.columns, self._expansion, whole, part)
        return np.ascontiguousarray(gram[:, :size, :size])

    def solver(self, gram: Floats) -> ActiveSet:
        """Return a solver for Gram matrices of about this one's size."""
        factor, size = self._plain.factor, len(self.design.names)
        noise = np.where(factor.resolved[:size], 0.0, factor.tolerances[:size])
        tolerances = np.maximum(RESOLUTION * np.sqrt(np.abs(gram[0].diagonal()[:size])), noise)
        return ActiveSet(self.bounds[0], self.bounds[1], tolerances, self.spend)

    def coefficients(self, moments: Moments, beta: Floats) -> Coefficients:
        """Return both forms of a solver's β."""
        columns, basis = self.design.layout.columns, self.design.coding.basis
        return coefficients_from(columns, basis, moments.summary, beta, self._from_origin)
