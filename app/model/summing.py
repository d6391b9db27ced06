"""Moments of a model's rows: built from a block, merged across blocks."""

from typing import NamedTuple

from app.design.blocks import DesignBlock, arrange, numbering
from app.design.layout import Layout
from app.design.levels import Levels, in_level_order, layout_of, refuse_identifiers
from app.design.terms import Specification
from app.errors import GramfitError
from app.limits import Limits
from app.solver.moments import Moments, build, merge, part_of, widen


class Sums(NamedTuple):
    levels: Levels
    layout: Layout
    moments: Moments


def sums_of(spec: Specification, block: DesignBlock, limits: Limits) -> Sums:
    layout = _layout(spec, block.levels, block.values.shape[1], limits)
    rows, _, bounds = arrange(block, layout, block.levels)
    return Sums(block.levels, layout, part_of(build(layout.columns, rows, bounds), 0))


def merged(spec: Specification, first: Sums, second: Sums, limits: Limits) -> Sums:
    pairs = zip(first.levels, second.levels, strict=True)
    levels = tuple(a if a == b else in_level_order({*a, *b}) for a, b in pairs)
    layout = _layout(spec, levels, first.moments.rows + second.moments.rows, limits)
    parts = (_among(part, levels, layout) for part in (first, second))
    return Sums(levels, layout, merge(layout.columns, *parts))


def _layout(spec: Specification, levels: Levels, rows: int, limits: Limits) -> Layout:
    counts = tuple(map(len, levels))
    try:
        return layout_of(spec, counts, limits)
    except GramfitError:
        # An identifier among the terms is the likelier mistake, and has the better remedy.
        refuse_identifiers(spec, counts, rows)
        raise


def _among(sums: Sums, levels: Levels, layout: Layout) -> Moments:
    if sums.levels == levels:
        return sums.moments
    positions = sums.layout.positions_in(layout, numbering(sums.levels, levels))
    return widen(sums.moments, positions, len(layout.keys))
