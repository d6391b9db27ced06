"""A model's rows in the form that an iteration passes over, again and again."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.layout import Layout
from gramfit.design.levels import Levels
from gramfit.design.runs import arrange
from gramfit.design.specification import Specification
from gramfit.runtime.threads import ordered_map
from gramfit.solver.products import NO_WEIGHTS, Rows


class Strip(NamedTuple):
    """Some rows, sorted into runs under the levels of the whole table."""

    rows: Rows  # with no weights
    observed: Floats  # the formula's left side
    offsets: Floats | float
    weights: Floats | float  # each row's own, times its count
    counts: Floats | float
    first: int = 0  # how many rows the strips before it have, if they are in this process
    order: Ints | None = None  # where each row was in its block, if they moved

    @property
    def size(self) -> int:
        """Return the number of its rows."""
        return len(self.observed)

    def total(self, values: Floats | float) -> float:
        """Return the weighted sum of a number for each row, or of one for them all."""
        if isinstance(values, np.ndarray) and not isinstance(self.weights, np.ndarray):
            return self.weights * float(values.sum())
        products = np.asarray(self.weights * values)
        return float(products.sum()) * (self.size // products.size)

    def at(self, chosen: Ints) -> Strip:
        """Return some of its rows, which must be in ascending order."""

        def some[Values: (Floats, Floats | float)](values: Values) -> Values:
            return (
                values.take(chosen, -1)
                if isinstance(values, np.ndarray) and len(values)
                else values
            )

        starts = np.searchsorted(chosen, self.rows.starts)
        filled = np.flatnonzero(np.diff(starts))
        rows = self.rows._replace(
            values=some(self.rows.values),
            lows=some(self.rows.lows),
            errors=some(self.rows.errors),
            starts=np.append(starts[filled], len(chosen)),
            columns=self.rows.columns[filled],
        )
        return Strip(
            rows, some(self.observed), some(self.offsets), some(self.weights), some(self.counts)
        )


def strip_of(
    spec: Specification, layout: Layout, levels: Levels, block: DesignBlock, first: int = 0
) -> Strip:
    """Sort a block's rows. With no categories, the strip shares the block's arrays."""
    rows, order, _ = arrange(block, layout, levels)
    counts = block.counts if order is None or not len(block.counts) else block.counts[order]
    return Strip(
        rows._replace(weights=NO_WEIGHTS),
        rows.values[spec.variables[spec.left]].copy(),
        0.0 if spec.offset is None else rows.values[spec.variables[spec.offset]],
        rows.weights if len(rows.weights) else 1.0,
        counts if len(counts) else 1.0,
        first,
        order,
    )


class Strips(Protocol):
    """All the rows of a fit, in this process or on a cluster's workers."""

    def map[Result](self, task: Callable[[Strip], Result]) -> Iterator[Result]:
        """Pass over the rows. On a cluster the task is pickled, and changes nothing here."""

    def sample(self, step: int) -> Strips | None:
        """Return about one row in `step`, if they are at hand."""


class LocalStrips(NamedTuple):
    """Strips that `source` yields afresh for each pass."""

    source: Callable[[], Iterable[Strip]]

    def map[Result](self, task: Callable[[Strip], Result]) -> Iterator[Result]:
        """Pass over the rows, on several threads."""
        return ordered_map(task, self.source())

    def sample(self, step: int) -> LocalStrips:
        """Return about one row in `step`. They are evenly spread, but in step with no cycle."""

        def some(strip: Strip) -> Strip:
            starts = np.arange(0, strip.size, step)
            shifts = (np.arange(len(starts)) * _GOLDEN % 1 * step).astype(np.int64)
            return strip.at(np.minimum(starts + shifts, strip.size - 1))

        return LocalStrips([joined_strips(list(self.map(some)))].copy)


_GOLDEN = (5**0.5 - 1) / 2


def joined_strips(parts: list[Strip]) -> Strip:
    """Make one strip of several, in which runs of the same levels stay apart."""

    def join[Values: (Floats, Floats | float)](values: list[Values]) -> Values:
        return np.concatenate(values, -1) if isinstance(values[0], np.ndarray) else values[0]

    rows = [part.rows for part in parts]
    lengths = np.concatenate([np.diff(own.starts) for own in rows])
    whole = rows[0]._replace(
        values=join([own.values for own in rows]),
        lows=join([own.lows for own in rows]),
        errors=join([own.errors for own in rows]),
        starts=np.append(0, np.cumsum(lengths)),
        columns=np.concatenate([own.columns for own in rows]),
    )
    _, observed, offsets, weights, counts, *_ = map(list, zip(*parts, strict=True))
    return Strip(whole, join(observed), join(offsets), join(weights), join(counts))
