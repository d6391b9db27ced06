"""The F test of a model against a smaller one, and whether that one is nested in it at all."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from gramfit.design.formula.algebra import Expanded
from gramfit.design.formula.expression import Expression, written
from gramfit.design.specification import Specification, specified
from gramfit.design.terms import Factor, Part, numeric_factor
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, solved
from gramfit.solver.basis import RESPONSE


def is_nested(smaller: Fit, larger: Fit, summed: Callable[[Specification], DesignData]) -> bool:
    """Say whether the larger model can make every fit of the smaller, on the same rows.

    Where their terms do not show it, as for a line within a spline, the rank of both together does.
    """
    inner, outer = smaller.design.spec, larger.design.spec
    if len(smaller.solution.kept) >= len(larger.solution.kept):
        return False
    known = {frozenset(term.factors) for term in outer.terms}
    more = [term.factors for term in inner.terms if frozenset(term.factors) not in known]
    if inner.offset != outer.offset:
        offsets = [offset for offset in (inner.offset, outer.offset) if offset is not None]
        more.append(
            (_factor(Expression("sum", tuple(offsets), "+-") if offsets[1:] else offsets[0]),)
        )
    if not more and inner.intercept <= outer.intercept:
        return True
    options = outer.options._replace(kinds=inner.options.kinds + outer.options.kinds, learnt=())
    terms = [*(term.factors for term in outer.terms), *more]
    both = specified(
        options, outer.formula, outer.left, Expanded(inner.intercept or outer.intercept, terms)
    )
    both = replace(both, numbered=inner.numbered or outer.numbered)
    return len(solved(summed(both))[1].kept) == len(larger.solution.kept)


def _factor(expression: Expression) -> Factor:
    return numeric_factor(Part(f"I({written(expression)})", ((expression, 1),)))


def added_f(smaller: Fit, larger: Fit) -> float:
    """Return F for what a model adds to one that is nested in it. NaN if it has no residuals."""
    if not larger.covariance.sigma > 0:
        return math.nan
    inner, outer = _residual_squares(smaller), _residual_squares(larger)
    added = len(larger.solution.kept) - len(smaller.solution.kept)
    return max(float((inner - outer) / outer) * larger.df_residual / added, 0.0)


def _residual_squares(fit: Fit) -> Fraction:
    """With both words, since a small difference between two of these is what is tested."""
    high, low = fit.solution.factor.pivots[:, RESPONSE].tolist()
    exponent = 2 * int(fit.solution.exponents[-1]) + fit.moments.weight_power
    return (Fraction(high) + Fraction(low)) * Fraction(2) ** exponent
