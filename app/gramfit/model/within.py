"""The within transformation: a model's rows and sums, less what its effects explain of them."""

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from gramfit.arrays import Floats, Mask, Places
from gramfit.design.blocks import part_of, with_own_levels
from gramfit.design.columns import summed_column
from gramfit.design.runs import arrange
from gramfit.errors import GramfitError
from gramfit.model.design_data import DesignData
from gramfit.model.effects import EffectValues, WithinPart
from gramfit.model.fit import Fit, projected, projector_for
from gramfit.model.reweighting import not_converged
from gramfit.model.summing import Sums, merged, sums_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Work
from gramfit.runtime.threads import Task, ordered_map
from gramfit.solver import double_double as dd
from gramfit.solver.absorbing import Absorber, UnsettledError, rows_by_level, singletons
from gramfit.solver.outer_products import add_vectors, empty_sums
from gramfit.solver.projection import residuals_of
from gramfit.stats.numbering import Partitions
from gramfit.table import Labels, WholeLevels

# For each row and effect: its codes and cells. For each level: its sums and a search's vectors.
_EFFECT_BYTES, _LEVEL_BYTES = 40, 250
# Threads cost more than they save on so few.
_FEW_ROWS = 20_000
_REMEDY = (
    "The effects are linked by very few rows, or by rows of very little weight. Absorb fewer, join "
    "rare levels, or even out the weights."
)


class Within:
    """Holds a table's levels and its transformed columns. Singletons are dropped first."""

    def __init__(self, data: DesignData) -> None:
        self._data, self._effects = data, data.spec.effects
        self._spend = Work(data.limits, _REMEDY).spend
        self._partitions = Partitions(self._effects)
        self._gone: Mask | None = None
        self.sums, self.singletons = data.sums, 0
        self._number_levels()
        self._columns, self.floors = self._absorbed()

    @property
    def levels(self) -> tuple[int, ...]:
        """Return how many levels each effect has, in the formula's order."""
        return tuple(map(len, self._numbers))

    def _number_levels(self) -> None:
        """Number the levels in turn, with those of the largest effect first."""
        found, weights, counts, rows = [], [], [], 0
        for block in self._data.blocks():
            rows += block.values.shape[1]
            reserve("effects", rows * (_EFFECT_BYTES * len(self._effects) + 32))
            found.append(np.array(self._partitions.of(block.keys), np.uint32))
            weights.append(block.weights)
            counts.append(block.counts)
        codes, self._weights = np.concatenate(found, axis=1), np.concatenate(weights)
        sizes = [self._partitions.count(effect) for effect in self._effects]
        reserve("levels", _LEVEL_BYTES * sum(sizes))
        occurrences = list(map(rows_by_level, codes, sizes, strict=True))
        if any((own == 1).any() for own in occurrences):
            gone = singletons(codes + _starts(sizes)[:, None], np.concatenate(counts), sum(sizes))
            self._drop(gone)
            codes = codes.compress(~gone, axis=1)
            occurrences = list(map(rows_by_level, codes, sizes, strict=True))
        self._numbers = [np.flatnonzero(own) for own in occurrences]
        self._order = np.argsort([-count for count in self.levels], kind="stable").tolist()
        self._sizes = [self.levels[effect] for effect in self._order]
        self._codes = np.empty(codes.shape, np.uint32)
        for target, effect, start in zip(
            self._codes, self._order, _starts(self._sizes), strict=True
        ):
            own = codes[effect]
            if not occurrences[effect].all():
                own = (np.cumsum(occurrences[effect] > 0) - 1).astype(np.uint32)[own]
            np.add(own, start, out=target)
        self._weights *= self.sums.moments.weight_scale

    def _drop(self, gone: Mask) -> None:
        if gone.all():
            detail = (
                "No row is left to fit: each is a singleton, which its effects fit exactly. Absorb "
                "a column whose levels have several rows. For instruments, write y ~ a | x ~ z."
            )
            raise GramfitError("no_rows", detail, option="formula")
        spec, limits = self._data.spec, self._data.limits
        self._gone, self.singletons = gone, int(gone.sum())
        self._weights = self._weights[~gone] if len(self._weights) else self._weights
        parts = ordered_map(lambda part: sums_of(spec, part[1].block, limits), self._blocks())
        self.sums = reduce(lambda total, more: merged(spec, total, more, limits), parts)

    def _blocks(self) -> Iterator[tuple[slice, WithinPart]]:
        """Yield the rows that are left, with their places among all of those."""
        assert self._data.rows is not None
        seen = kept = 0
        for selected in self._data.rows():
            if (block := selected.rows) is None:
                continue
            size = block.values.shape[1]
            if self._gone is not None and (gone := self._gone[seen : seen + size]).any():
                left = np.flatnonzero(~gone)
                block = (
                    with_own_levels(self._data.spec, part_of(block, left)) if len(left) else None
                )
            seen += size
            if block is not None:
                span = slice(kept, kept := kept + block.values.shape[1])
                yield span, WithinPart(selected.first_row, block)

    def _absorbed(self) -> tuple[list[Floats], Floats]:
        (levels, layout, moments), rows = self.sums, self._codes.shape[1]
        reserve("within", 8 * rows * (len(layout.keys) + 4))
        varying = [index for index, key in enumerate(layout.keys) if key != ((), ())]
        columns = [np.broadcast_to(0.0, rows)] * len(layout.keys)
        for index in varying:
            columns[index] = np.empty(rows)

        def fill(placed: tuple[slice, WithinPart]) -> None:
            for index in varying:
                columns[index][placed[0]] = summed_column(
                    layout, levels, moments.summary, placed[1].block, index
                )

        make = partial(Absorber, self._codes, self._sizes, self._weights, self._spend)
        absorber = Task(make).result if rows > _FEW_ROWS else make
        list(ordered_map(fill, self._blocks()))
        self._absorber, floors = absorber(), np.zeros(len(columns))
        each = ordered_map if rows > _FEW_ROWS else map
        floors[varying] = [error for _, error in each(self._absorb, (columns[k] for k in varying))]
        return columns, floors

    def _absorb(self, column: Floats) -> tuple[Floats, float]:
        try:
            return self._absorber.absorb(column)
        except UnsettledError:
            raise not_converged("the effects did not settle", _REMEDY) from None

    def transformed(self) -> Sums:
        """Return the sums of the transformed columns, each with its own mean put back.

        So the constant stays a column, and every change of basis holds as it is.
        """
        (_, layout, moments), size, rows = self.sums, len(self._columns), self._codes.shape[1]
        self._spend(rows * size**2 // 8)
        step = 2**18 // size + 512

        def summed(start: int) -> Floats:
            sums, some = (
                empty_sums(size),
                np.array([own[start : start + step] for own in self._columns]),
            )
            weights = self._weights[start : start + step]
            add_vectors(sums, some * np.sqrt(weights) if len(weights) else some)
            return sums

        parts = ordered_map(summed, range(0, rows, step))
        sums = reduce(lambda total, part: dd.plus_multiple(total, 1.0, part), parts)
        constant = layout.sources((), ())
        totals = moments.sums[0, constant].sum(axis=0)
        add_vectors(sums, totals[:, None] / math.sqrt(totals[constant].sum()))
        return self.sums._replace(moments=moments._replace(sums=sums))

    def parts(self) -> Iterator[WithinPart]:
        """Pass over the rows. An effect's own column comes numbered, which saves doing it again."""
        starts = _starts(self._sizes).tolist()
        single = {
            self._effects[effect][0]: (at, WholeLevels(np.arange(starts[at] + self._sizes[at])))
            for at, effect in enumerate(self._order)
            if len(self._effects[effect]) == 1
        }
        for span, (first_row, block, _) in self._blocks():
            keys = {
                name: Labels(self._codes[at, span].astype(np.int64), levels)
                for name, (at, levels) in single.items()
            }
            block = block._replace(keys={**block.keys, **keys})
            yield WithinPart(first_row, block, [own[span] for own in self._columns])

    def is_nested(self, effect: int, column: str) -> bool:
        """Say whether each of an effect's levels lies within one cluster of a column."""
        if column in self._effects[effect]:
            return True
        codes, clusters = self._codes[self._order.index(effect)], Partitions([(column,)])
        owners = np.full(self._absorber.size, -1)
        for span, part in self._blocks():
            [own], before = clusters.of(part.block.keys), owners[codes[span]]
            owners[codes[span]] = own
            if ((before >= 0) & (before != own)).any() or (owners[codes[span]] != own).any():
                return False
        return True

    def values(self, fit: Fit) -> EffectValues:
        """Fit the effects to what a fit of the transformed sums leaves of the original rows."""
        design, projector, rng = fit.design, projector_for(fit), np.random.default_rng(0)
        # A dependency counts by its own size in these rows, or else by its noise.
        lengths = np.sqrt(
            np.maximum(_squares(projector.combinations[0, :, 2 + projector.rank :], self.sums), 0)
        )
        weight = math.sqrt(self._weights.sum() or self._codes.shape[1])
        aliased = (
            rng.uniform(1, 2, len(lengths))
            * weight
            / np.maximum(lengths, 1e3 * projector.tolerances)
        )
        start = rng.normal(size=self._absorber.size)
        columns = np.array([np.empty(self._codes.shape[1]), sum(start[own] for own in self._codes)])
        for span, (_, block, _) in self._blocks():
            columns[0, span] = residuals_of(
                projector, *arrange(block, design.layout, design.levels)[:2]
            )
            if len(aliased):
                columns[1, span] += aliased @ projected(fit, projector, block).dependencies
        values = np.array([own for own, _ in ordered_map(self._absorb, columns)])
        values[1] = start - values[1]
        parts = np.split(values, _starts(self._sizes)[1:], axis=1)
        values = np.hstack([parts[self._order.index(effect)] for effect in range(len(parts))])
        labels = map(self._partitions.labels, self._effects, self._numbers, strict=True)
        return EffectValues(
            self._effects, [own for some in labels for own in some], values, aliased
        )


def _starts(sizes: list[int]) -> Places:
    return np.cumsum([0, *sizes[:-1]], dtype=np.uint32)


def _squares(combinations: Floats, sums: Sums) -> Floats:
    squares: Floats = np.sum(combinations * (sums.moments.sums[0] @ combinations), axis=0)
    return squares
