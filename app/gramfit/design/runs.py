"""Sorts a block's rows into runs of the same levels, as the solver takes them."""

from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.layout import Layout
from gramfit.design.levels import Levels
from gramfit.runtime.jit import kernel
from gramfit.solver.products import Rows

_ONE_RUN = np.array((0, 1))


def numbering(levels: Levels, among: Levels) -> list[list[int]]:
    """Return, for each category, the index of each of its levels in `among`, or 0 if absent."""
    positions = [{level: index for index, level in enumerate(known)} for known in among]
    return [
        [index.get(level, 0) for level in some]
        for some, index in zip(levels, positions, strict=True)
    ]


class Arranged(NamedTuple):
    """A block's rows in the solver's form, sorted into runs, with the way back to their order."""

    rows: Rows
    order: Ints | None  # where each row came from, if they moved
    bounds: Ints  # the first run of each set, then the number of runs


def arrange(
    block: DesignBlock, layout: Layout, levels: Levels, sets: Ints | None = None
) -> Arranged:
    """Sort the rows into runs of the same levels, within each of `sets`, a number for each row."""
    values, lows, errors, weights, codes, own_levels, *_ = block
    products, size = layout.columns.products, values.shape[1]
    if not levels and sets is None:
        starts = np.array((0, size))
        rows = Rows(values, lows, errors, weights, products, layout.pieces, starts, layout.only_run)
        return Arranged(rows, None, _ONE_RUN)

    keys = list(codes)
    if own_levels != levels:
        moves = zip(numbering(own_levels, levels), codes, strict=True)
        keys = [np.array(moved)[own] for moved, own in moves]
    table = np.array(keys if sets is None else [*keys, sets])
    order = None
    if levels or (table[0, 1:] < table[0, :-1]).any():
        # Sixteen-bit keys sort by radix, in linear time.
        order = np.lexsort(table.astype(np.min_scalar_type(table.max())))
        table = np.array([keys[order] for keys in table])
        values, lows, errors = (_sorted(a, order) if len(a) else a for a in (values, lows, errors))
        weights = weights[order] if len(weights) else weights
    changes = np.flatnonzero((table[:, 1:] != table[:, :-1]).any(axis=0))
    starts = np.concatenate(([0], changes + 1, [size]))
    runs = table[:, starts[:-1]]
    columns = layout.columns_of(runs[: len(levels)])
    bounds = np.array((0, len(columns)))
    if sets is not None:
        bounds = np.flatnonzero(np.diff(runs[-1], prepend=-1, append=-1))
    rows = Rows(values, lows, errors, weights, products, layout.pieces, starts, columns)
    return Arranged(rows, order, bounds)


@kernel
def _sorted(values: Floats, order: Ints) -> Floats:
    """`values[:, order]`. Reading in sequence and writing to each run is the quicker way round."""
    result, places = np.empty(values.shape), np.empty(len(order), np.uint64)
    for place in range(len(order)):
        places[order[place]] = place
    for variable in range(len(values)):
        source, target = values[variable], result[variable]
        for row in range(len(places)):
            target[places[row]] = source[row]
    return result
