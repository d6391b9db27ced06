"""Moments of a model's rows: built from a block, merged across blocks."""

from typing import NamedTuple

from gramfit.arrays import Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.costs import check_names, reserve_sums
from gramfit.design.layout import Layout
from gramfit.design.levels import Levels, in_level_order, layout_of, refuse_identifiers
from gramfit.design.runs import arrange, numbering
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.solver.moments import Moments, build, merge, narrow, part_of, widen
from gramfit.solver.weights import recount
from gramfit.table import respellings


class Sums(NamedTuple):
    """Moments, with the levels and the layout that say what their columns are."""

    levels: Levels
    layout: Layout
    moments: Moments


def sums_of(spec: Specification, block: DesignBlock, limits: Limits) -> Sums:
    """Sum the products of one block's columns."""
    levels, rows = block.levels, block.values.shape[1]
    layout = layout_for(spec, levels, rows, limits) if levels else layout_of(spec, (), limits)
    reserve_sums(len(layout.keys), block.values.size)
    return Sums(levels, layout, part_of(batch_of(block, layout, levels), 0))


def batch_of(
    block: DesignBlock, layout: Layout, levels: Levels, sets: Ints | None = None
) -> Moments:
    """Sum each of the `sets` that occurs, a number for each row, into a member of a batch."""
    rows, order, bounds = arrange(block, layout, levels, sets)
    batch = build(layout.columns, rows, bounds)
    if len(block.counts):
        counts = block.counts if order is None else block.counts[order]
        recount(batch.weights, rows.weights, counts, rows.starts[bounds[:-1]])
    return batch


def merged(spec: Specification, first: Sums, second: Sums, limits: Limits) -> Sums:
    """Return the sums of two sets of rows together, under the levels of both."""
    raise_if_cancelled()
    levels = united(spec, first.levels, second.levels)
    layout = layout_for(spec, levels, first.moments.rows + second.moments.rows, limits)
    reserve_sums(len(layout.keys))
    parts = (among(part, levels, layout) for part in (first, second))
    return Sums(levels, layout, merge(layout.columns, *parts))


def respelled(sums: Sums, known: Levels) -> Sums:
    """Return the sums with their levels spelled as the `known` ones are, ready to be merged."""
    return sums._replace(levels=spelled_like(sums.levels, known))


def spelled_like(levels: Levels, known: Levels) -> Levels:
    """Return each category's levels, spelled as the `known` ones are."""
    found = []
    for own, others in zip(levels, known, strict=True):
        spellings = respellings(own, others)
        found.append(tuple(spellings.get(level, level) for level in own))
    return tuple(found)


def united(spec: Specification, first: Levels, second: Levels) -> Levels:
    """Return each category's levels in either of two sets of rows, in order."""
    return tuple(
        a if a == b else in_level_order({*a, *b}, factor)
        for factor, a, b in zip(spec.categories, first, second, strict=True)
    )


def layout_for(spec: Specification, levels: Levels, rows: int, limits: Limits) -> Layout:
    """Return the summed columns for some levels, or refuse a design that is too large."""
    counts = tuple(map(len, levels))
    try:
        layout = layout_of(spec, counts, limits)
    except GramfitError:
        # An identifier among the terms is the likelier mistake, and has the better remedy.
        refuse_identifiers(spec, counts, rows)
        raise
    if levels:
        check_names(spec, levels, limits)
    return layout


def among(sums: Sums, levels: Levels, layout: Layout) -> Moments:
    """Return the moments laid out for more levels than their rows had."""
    if sums.levels == levels:
        return sums.moments
    positions = sums.layout.positions_in(layout, numbering(sums.levels, levels))
    return widen(sums.moments, positions, len(layout.keys))


def reordered(sums: Sums, own: Specification, spec: Specification, limits: Limits) -> Sums:
    """Lay the sums out for `spec`, which has the terms of their `own` in any order."""
    if own is spec:
        return sums
    categories = [own.categories.index(factor) for factor in spec.categories]
    variables = [own.variables[expression] for expression in spec.variables]
    levels = tuple(sums.levels[category] for category in categories)
    layout = layout_of(spec, tuple(map(len, levels)), limits)
    moments = narrow(sums.moments, layout.renamed_in(sums.layout, variables, categories))
    return Sums(levels, layout, moments._replace(summary=moments.summary.take(variables, axis=1)))


def narrowed(spec: Specification, sums: Sums, levels: Levels, limits: Limits) -> Sums:
    """Return the sums under just the levels that their rows had."""
    if sums.levels == levels:
        return sums
    layout = layout_of(spec, tuple(map(len, levels)), limits)
    positions = layout.positions_in(sums.layout, numbering(levels, sums.levels))
    return Sums(levels, layout, narrow(sums.moments, positions))
