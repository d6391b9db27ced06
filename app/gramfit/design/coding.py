"""The model's own columns, and how far each may be shifted without changing the model."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.layout import Cell, Layout, divisors
from gramfit.design.specification import Specification
from gramfit.design.terms import Monomial, Part, Term
from gramfit.solver.basis import Basis


class Column(NamedTuple):
    """One column of the design matrix: a product of variables, within a cell of levels."""

    term: int  # -1 for the intercept
    choices: tuple[Part | int, ...]  # for each of the term's factors, a part or a level
    monomial: Monomial
    cell: Cell
    complete: frozenset[int]  # the categories in `cell` whose baseline has a column too


class Coding(NamedTuple):
    """The design matrix's columns under treatment contrasts, and their relation to the sums."""

    columns: tuple[Column, ...]  # in the order in which they are solved
    shifted: tuple[frozenset[int], ...]  # the variables shifted in each, and then in the response
    basis: Basis
    deviations: Ints  # an expansion: raw columns and response less their constant, then a constant
    reported: Ints | None  # the columns in the model's own order, if that is another


def term_width(spec: Specification, term: Term, counts: Sequence[int]) -> int:
    """Return how many design columns a term has, given each category's number of levels."""
    return math.prod(
        len(factor.parts) or max(counts[spec.categories.index(factor)] - (not complete), 1)
        for factor, complete in zip(term.factors, term.complete, strict=True)
    )


def codings_of(spec: Specification, layout: Layout, baselines: Sequence[int]) -> tuple[Coding, ...]:
    """Return the coding in the model's own order, and perhaps a second one sorted by degree.

    The second is offered only if more variables can be shifted in it, which keeps more digits.
    """
    columns = list(_columns(spec, layout.counts, baselines))
    literal = _coding(spec, layout, baselines, columns, None)
    order = sorted(range(len(columns)), key=lambda index: len(columns[index].monomial))
    unshifted = (set(c.monomial) - s for c, s in zip(columns, literal.shifted, strict=False))
    if order == sorted(order) or not any(unshifted):
        return (literal,)
    graded = _coding(spec, layout, baselines, [columns[i] for i in order], np.argsort(order))
    gains = sum(map(len, graded.shifted)) > sum(map(len, literal.shifted))
    return (literal, graded) if gains else (literal,)


def _columns(
    spec: Specification, counts: Sequence[int], baselines: Sequence[int]
) -> Iterator[Column]:
    if spec.intercept:
        yield Column(-1, (), (), (), frozenset())
    for index, term in enumerate(spec.terms):
        options: list[Sequence[Part | int]] = []
        categories, complete = [], set()
        for factor, keeps_baseline in zip(term.factors, term.complete, strict=True):
            if factor.parts:
                options.append(factor.parts)
                continue
            category = spec.categories.index(factor)
            categories.append(category)
            # A lone level keeps its column, to be reported as aliased rather than vanish.
            if keeps_baseline or counts[category] == 1:
                complete.add(category)
            levels = range(counts[category])
            options.append([i for i in levels if category in complete or i != baselines[category]])
        # As in R, the first factor varies fastest.
        for backwards in product(*reversed(options)):
            choices = backwards[::-1]
            monomial = spec.monomial([choice for choice in choices if isinstance(choice, Part)])
            chosen = [choice for choice in choices if isinstance(choice, int)]
            cell = tuple(sorted(zip(categories, chosen, strict=True)))
            yield Column(index, choices, monomial, cell, frozenset(complete))


class _Span:
    """What the columns so far can make.

    Any cell is a signed sum of *pure* cells, those that name no baseline. Columns with the
    categories C in contrasts and D complete make the pure cells over C and any subset of D.
    """

    def __init__(self, layout: Layout, baselines: Sequence[int]) -> None:
        self._layout, self._baselines = layout, baselines
        self._index: dict[tuple[Monomial, Cell], int] = {}
        self._codings: dict[Monomial, dict[tuple[frozenset[int], frozenset[int]], None]] = {}

    def add(self, index: int, column: Column) -> None:
        self._index.setdefault((column.monomial, column.cell), index)
        categories = frozenset(dict(column.cell))
        self._codings.setdefault(column.monomial, {})[categories - column.complete, categories] = (
            None
        )

    def shiftable(self, column: Column) -> frozenset[int]:
        contrasts = frozenset(dict(column.cell)) - column.complete
        optional = [c for c in column.complete if self._layout.counts[c] > 1]
        subsets = (combinations(optional, size) for size in range(len(optional) + 1))
        needed = [contrasts.union(subset) for group in subsets for subset in group]
        shifted: frozenset[int] = frozenset()
        for variable in dict.fromkeys(column.monomial):
            lower = (
                m for m, replaced, _ in divisors(column.monomial, shifted | {variable}) if replaced
            )
            if all(self._maker(m, categories) is not None for m in lower for categories in needed):
                shifted |= {variable}
        return shifted

    def express(self, monomial: Monomial, cell: Cell) -> dict[int, int]:
        """A product within a cell, as multiples of the columns so far."""
        if (monomial, cell) in self._index:
            return {self._index[monomial, cell]: 1}
        multiples: Counter[int] = Counter()
        for pure, sign in self._pure_cells(cell):
            categories = self._maker(monomial, frozenset(pure))
            assert categories is not None
            for finer in self._layout.cells(sorted(categories), pure):
                multiples[self._index[monomial, finer]] += sign
        return {index: multiple for index, multiple in multiples.items() if multiple}

    def _maker(self, monomial: Monomial, categories: frozenset[int]) -> frozenset[int] | None:
        codings = self._codings.get(monomial, ())
        return next((every for some, every in codings if some <= categories <= every), None)

    def _pure_cells(self, cell: Cell) -> Iterator[tuple[dict[int, int], int]]:
        fixed = {c: level for c, level in cell if level != self._baselines[c]}
        at_baseline = [c for c, _ in cell if c not in fixed]
        # A baseline's indicator is 1 less all the others'. Choosing it here stands for that 1.
        for chosen in self._layout.cells(at_baseline):
            others = {c: level for c, level in chosen if level != self._baselines[c]}
            yield fixed | others, (-1) ** len(others)


def _coding(
    spec: Specification,
    layout: Layout,
    baselines: Sequence[int],
    columns: Sequence[Column],
    reported: Ints | None,
) -> Coding:
    response = Column(-1, (), (spec.variables[spec.target],), (), frozenset())
    everything = [*columns, response]
    span = _Span(layout, baselines)
    shifted, back = [], []
    for index, column in enumerate(everything):
        shifted.append(span.shiftable(column))
        for remaining, replaced, multiple in divisors(column.monomial, shifted[-1]):
            sources = span.express(remaining, column.cell) if replaced else {index: 1}
            signed = multiple * (-1) ** len(replaced)
            power = layout.product_index[replaced]
            back += [(index, source, power, signed * times) for source, times in sources.items()]
        span.add(index, column)
    back += [(probe, probe, 0, 1) for probe in (len(everything), len(everything) + 1)]

    pairs = zip(everything, shifted, strict=True)
    working = [(c.monomial, c.cell, set(c.monomial) - variables) for c, variables in pairs]
    raw = [(c.monomial, c.cell, c.monomial) for c in everything]
    basis = Basis(
        working=layout.expansion([*working, ((), (), ()), (response.monomial, (), ())]),
        raw=layout.expansion(raw),
        back=np.array(back, np.int64),
        product_of=np.array([layout.product_index[c.monomial] for c in everything]),
    )
    return Coding(tuple(columns), tuple(shifted), basis, _deviations(layout, everything), reported)


def _deviations(layout: Layout, columns: Sequence[Column]) -> Ints:
    terms = layout.expansion([*((c.monomial, c.cell, c.monomial) for c in columns), ((), (), ())])
    plain = np.array([*(bool(c.monomial) and not c.cell for c in columns), False])
    constant = plain[terms[:, 0]] & (layout.columns.product_of[terms[:, 1]] == 0)
    kept: Ints = terms[~constant]
    return kept
