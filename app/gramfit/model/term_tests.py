"""Analysis of variance: Wald's test of each term, beside the terms that its type allows for."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gramfit.design.levels import Design, baselines_of
from gramfit.design.specification import term_names
from gramfit.design.terms import Part
from gramfit.model.contrasts import Contrasts, Row, Subspace
from gramfit.model.fit import Fit
from gramfit.solver.solution import unscale
from gramfit.stats.inference import f_p_value, root_exponent, wald_f

_ONE = Fraction(1)


class AnovaRow(NamedTuple):
    """What one term explains."""

    term: str
    df: float
    sum_sq: float
    f: float
    p_value: float


class _Source(NamedTuple):
    """A term, or its share that has one power of a polynomial."""

    name: str
    factors: frozenset[Hashable]
    columns: list[int]


def anova_of(contrasts: Contrasts, kind: int) -> list[AnovaRow]:
    """Return a row for each term that has anything to test, and one for the residuals."""
    fit = contrasts.fit
    sources = _sources(fit.design)
    tests = {1: _sequential, 2: _marginal, 3: _partial}[kind](contrasts, sources)
    exponent, table = 2 * root_exponent(fit.solution, fit.moments), []
    for source, (own, tested) in zip(sources, tests, strict=True):
        if df := len(own.rows):
            f = wald_f(fit.covariance, tested.directions, tested.estimates)
            squares = unscale(math.fsum(own.estimates**2), exponent)
            table.append(AnovaRow(source.name, df, squares, f, f_p_value(f, df, fit.covariance.df)))
    squares = unscale(fit.solution.squares.residual, exponent)
    return [*table, AnovaRow("residuals", fit.df_residual, squares, math.nan, math.nan)]


def _sources(design: Design) -> list[_Source]:
    names, found = term_names(design.spec), dict[Hashable, _Source]()
    for index in design.order.tolist()[design.spec.intercept :]:
        column = design.coding.columns[index]
        pairs = zip(design.spec.terms[column.term].factors, column.choices, strict=True)
        members = tuple(
            choice if factor.by_part and isinstance(choice, Part) else factor
            for factor, choice in pairs
        )
        if members not in found:
            is_share = any(isinstance(member, Part) for member in members)
            name = ":".join(member.name for member in members) if is_share else names[column.term]
            # A power contains the lower ones, so that no test depends on where x is counted from.
            factors = zip(design.spec.terms[column.term].factors, members, strict=True)
            lower = (f.parts[: f.parts.index(m)] for f, m in factors if isinstance(m, Part))
            found[members] = _Source(name, frozenset(members).union(*lower), [])
        found[members].columns.append(index)
    return list(found.values())


def _coefficients(contrasts: Contrasts, sources: Sequence[_Source]) -> Subspace:
    """What can be estimated of the sources' coefficients, each less those before it."""
    rows = (contrasts.working({column: _ONE}) for source in sources for column in source.columns)
    return contrasts.subspace(contrasts.independent(rows))


def _between(whole: Subspace, start: int, stop: float) -> Subspace:
    chosen = (whole.rows >= start) & (whole.rows < stop)
    return Subspace(whole.rows[chosen], whole.directions[chosen], whole.estimates[chosen])


# Each yields, for each source, the contrasts of its sum of squares and those of its test.
Tests = Iterator[tuple[Subspace, Subspace]]


def _sequential(contrasts: Contrasts, sources: Sequence[_Source]) -> Tests:
    """Type 1: what a term adds to those before it, which is its test once later ones are 0."""
    if not sources:
        return
    whole, stop = _coefficients(contrasts, sources[::-1]), sum(len(s.columns) for s in sources)
    for source in sources:
        own = _between(whole, stop - len(source.columns), stop)
        stop -= len(source.columns)
        yield own, own


def _marginal(contrasts: Contrasts, sources: Sequence[_Source]) -> Tests:
    """Type 2: what a term adds to all those that do not contain it."""
    for source in sources:
        containing = [other for other in sources if source.factors < other.factors]
        whole = _coefficients(contrasts, [*containing, source])
        start = sum(len(other.columns) for other in containing)
        own = _between(whole, start, math.inf)
        yield own, _uncorrelated(contrasts.fit, own, _between(whole, 0, start))


def _uncorrelated(fit: Fit, own: Subspace, others: Subspace) -> Subspace:
    """Orthogonal contrasts are uncorrelated only under classical errors."""
    if (root := fit.covariance.root) is None or not len(others.rows) or not len(own.rows):
        return own
    slopes = np.linalg.lstsq((others.directions @ root).T, (own.directions @ root).T)[0].T
    directions = own.directions - slopes @ others.directions
    return Subspace(own.rows, directions, own.estimates - slopes @ others.estimates)


def _partial(contrasts: Contrasts, sources: Sequence[_Source]) -> Tests:
    """Type 3: a term's own effect, averaged over the levels of whatever it is crossed with."""
    design, alike = contrasts.fit.design, defaultdict(list)
    for source in sources:
        for column in source.columns:
            alike[design.coding.columns[column].monomial].append(column)
    for source in sources:
        own = set(source.columns)
        rows = []
        for column in source.columns:
            others = [k for k in alike[design.coding.columns[column].monomial] if k not in own]
            contrasts.spend(20_000 * len(others))
            rows.append(contrasts.working(_averaged(design, column, others)))
        tested = contrasts.subspace(contrasts.independent(rows))
        yield tested, tested


def _averaged(design: Design, index: int, others: Sequence[int]) -> Row:
    """The effect that a column stands for, in the coefficients of all that share in it."""
    column, baselines = design.coding.columns[index], baselines_of(design.spec, design.levels)
    own, row = dict(column.cell), {index: _ONE}
    contrasted = own.keys() - column.complete
    for other in others:
        cell = dict(design.coding.columns[other].cell)
        if not cell or not contrasted <= cell.keys():
            continue
        sign, cells = 1, 1
        for category, level in cell.items():
            if category not in own:
                cells *= len(design.levels[category])
            elif level != own[category]:
                sign *= -(category in contrasted and level == baselines[category])
        if sign:
            row[other] = Fraction(sign, cells)
    return row
