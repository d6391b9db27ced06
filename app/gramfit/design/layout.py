"""Which columns are summed for a model.

Every product in the model is summed, with every product that divides it, in each combination of
its term's levels, baselines included. That set is closed under a change of origin or of baseline,
so moments from any blocks can be merged and the choice left until they are solved.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.specification import Specification
from gramfit.design.terms import Monomial, Term
from gramfit.runtime.caches import remembered
from gramfit.runtime.job import raise_if_cancelled
from gramfit.solver.moments import Columns

# A level for each of some categories, by index and in ascending order of category.
Cell = tuple[tuple[int, int], ...]
Piece = tuple[Monomial, tuple[int, ...]]


def categories_in(spec: Specification, term: Term) -> tuple[int, ...]:
    """Return the indices in `spec.categories` of a term's categorical factors, ascending."""
    return tuple(
        sorted(spec.categories.index(factor) for factor in term.factors if not factor.parts)
    )


def monomials_in(spec: Specification, term: Term) -> Iterator[Monomial]:
    """Yield each product of variables in a term: one for each choice of its factors' parts."""
    return map(spec.monomial, product(*(factor.parts for factor in term.factors if factor.parts)))


def divisors(
    monomial: Monomial, moving: Collection[int]
) -> Iterator[tuple[Monomial, Monomial, int]]:
    """Expand a product by the binomial theorem, when the `moving` variables gain a constant.

    Yields what remains, what the constants replace, and how many times that occurs.
    """
    raise_if_cancelled()
    powers = Counter(monomial)
    for taken in product(*(range(k + 1 if v in moving else 1) for v, k in powers.items())):
        steps = list(zip(powers.items(), taken, strict=True))
        remaining = tuple(v for (v, k), t in steps for _ in range(k - t))
        replaced = tuple(v for (v, _), t in steps for _ in range(t))
        yield remaining, replaced, math.prod(math.comb(k, t) for (_, k), t in steps)


@remembered(lambda pieces, *_: 300 * len(pieces or ()))
def pieces_of(spec: Specification, most: int) -> tuple[Piece, ...] | None:
    """Return each product with the categories that split it, or None if there are over `most`.

    Where one set of categories contains another, its columns add up to the other's.
    """
    splits: dict[Monomial, list[frozenset[int]]] = {(): [frozenset()]}
    for term in spec.summed_terms:
        categories = frozenset(categories_in(spec, term))
        for monomial in monomials_in(spec, term):
            for divisor, _, _ in divisors(monomial, monomial):
                known = splits.setdefault(divisor, [])
                if not any(categories <= other for other in known):
                    known[:] = [*(other for other in known if not other <= categories), categories]
                if len(splits) > most:
                    return None
    splits[(spec.variables[spec.target],)] = [frozenset()]
    ordered = sorted(splits, key=len)
    return tuple(
        (monomial, tuple(sorted(split))) for monomial in ordered for split in splits[monomial]
    )


def summed_columns(pieces: Sequence[Piece], counts: Sequence[int]) -> int:
    """Count the columns that some pieces need: one for each combination of their levels."""
    return sum(math.prod(counts[category] for category in split) for _, split in pieces)


class Layout:
    """The summed columns, for categories with the given numbers of levels."""

    def __init__(self, spec: Specification, pieces: Sequence[Piece], counts: Sequence[int]) -> None:
        self.counts = tuple(counts)
        self.product_index = {m: i for i, m in enumerate(dict.fromkeys(m for m, _ in pieces))}
        self.pieces = np.array([self.product_index[monomial] for monomial, _ in pieces])
        self.keys = [(monomial, cell) for monomial, split in pieces for cell in self.cells(split)]
        self._index = {key: index for index, key in enumerate(self.keys)}
        self._splits: dict[Monomial, list[tuple[int, ...]]] = {}
        # A row's column in each piece is `_strides @ its levels + _offsets`.
        self._strides = np.zeros((len(pieces), len(counts)), np.int64)
        self._offsets = np.zeros(len(pieces), np.int64)
        for piece, (monomial, split) in enumerate(pieces):
            self._splits.setdefault(monomial, []).append(split)
            self._offsets[piece] = self._index[monomial, tuple((c, 0) for c in split)]
            for position, category in enumerate(split):
                self._strides[piece, category] = math.prod(counts[c] for c in split[position + 1 :])
        self.only_run = self._offsets[None]
        self.columns = self._columns(spec)

    def cells(self, categories: Sequence[int], fixed: Mapping[int, int] = {}) -> Iterator[Cell]:
        """Yield every combination of some categories' levels. Those in `fixed` keep one level."""
        levels = ([fixed[c]] if c in fixed else range(self.counts[c]) for c in categories)
        return (tuple(zip(categories, chosen, strict=True)) for chosen in product(*levels))

    def sources(self, monomial: Monomial, cell: Cell) -> list[int]:
        """Return the summed columns that add up to a product within a cell."""
        if (monomial, cell) in self._index:
            return [self._index[monomial, cell]]
        fixed = dict(cell)
        split = next(split for split in self._splits[monomial] if fixed.keys() <= set(split))
        return [self._index[monomial, finer] for finer in self.cells(split, fixed)]

    def expansion(self, columns: Sequence[tuple[Monomial, Cell, Collection[int]]]) -> Ints:
        """Return the expansion that makes some columns out of the summed ones.

        Each is given as a product, its cell, and the variables whose origin is to move.
        """
        return np.array(
            [
                (target, source, self.product_index[replaced], multiple)
                for target, (monomial, cell, moving) in enumerate(columns)
                for remaining, replaced, multiple in divisors(monomial, moving)
                for source in self.sources(remaining, cell)
            ],
            np.int64,
        )

    def columns_of(self, levels: Ints) -> Ints:
        """Return (runs, pieces): the columns that each run in `levels` (categories, runs) feeds."""
        columns: Ints = np.ascontiguousarray(levels.T @ self._strides.T + self._offsets)
        return columns

    def positions_in(self, wider: Layout, levels: Sequence[Sequence[int]]) -> Ints:
        """Locate these columns in a layout that numbers each category's levels as given."""
        moved = ((m, tuple((c, levels[c][level]) for c, level in cell)) for m, cell in self.keys)
        return np.array([wider._index[key] for key in moved])

    def renamed_in(
        self, other: Layout, variables: Sequence[int], categories: Sequence[int]
    ) -> Ints:
        """Locate these columns in a layout that numbers variables and categories as given."""
        keys = (
            (
                tuple(sorted(variables[v] for v in monomial)),
                tuple(sorted((categories[c], level) for c, level in cell)),
            )
            for monomial, cell in self.keys
        )
        return np.array([other._index[key] for key in keys])

    def _columns(self, spec: Specification) -> Columns:
        index = self.product_index
        products = np.array([(index[m[:-1]], m[-1]) if m else (0, 0) for m in index], np.int64)
        # Unshifted, a weighted variable would lose the light rows in the heavy ones' offset.
        always_centred = np.full(len(spec.variables), spec.has_weights)
        for monomial, cell in self.keys:
            if len(monomial) > 1 or cell:
                always_centred[list(monomial)] = True
        product_of = np.array([index[monomial] for monomial, _ in self.keys])
        recentred = self.expansion([(monomial, cell, monomial) for monomial, cell in self.keys])
        exact = np.array([v.op == "column" and v.text in spec.dates for v in spec.variables])
        return Columns(products, product_of, recentred, always_centred, exact)
