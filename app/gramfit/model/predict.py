"""Predictions with intervals, in the target's own units."""

import math
from collections import defaultdict
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.blocks import cut, design_block, gaps_in, labels_of, missing_cell, stack
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.inversion import invert, log_of_base
from gramfit.design.levels import Design
from gramfit.design.runs import arrange
from gramfit.design.specification import Specification
from gramfit.errors import (
    GramfitError,
    Notice,
    Place,
    WarningCode,
    described,
    listed,
    places,
    quoted,
    suggestion,
)
from gramfit.model.fit import Fit, margin_of, projector_for
from gramfit.model.queries import Queries, in_option
from gramfit.model.selection import BLOCK_VALUES
from gramfit.runtime.threads import ordered_map
from gramfit.solver.products import Rows
from gramfit.solver.projection import Projector, estimable, project
from gramfit.stats.inference import spread_along
from gramfit.stats.intervals import (
    PREDICTION_ROWS,
    Margin,
    fill_predictions,
    lost_predictions,
    mark_extrapolated,
)
from gramfit.table import Block, respellings

WEIGHT_NEEDED = Notice(
    "weight_needed",
    "The interval for a new observation depends on its weight, so it is null where that is not "
    "given. Set new_weights.",
)


class Null(IntEnum):
    """Why a row has no prediction, or lacks part of one. 0 is for a row that has all of it."""

    NOT_ESTIMABLE = 1
    INCOMPLETE = 2
    LOST = 3
    UNKNOWN_LEVEL = 4
    UNKNOWN_KEY = 5


_REASONS: dict[Null, tuple[WarningCode, str]] = {
    Null.NOT_ESTIMABLE: (
        "not_estimable",
        "they break a dependency among the columns that held in all the fitted rows, so the data "
        "says nothing about them. See conditioning.aliased, or a warning of separation. Absorbed "
        "levels must also be linked by the fitted rows",
    ),
    Null.INCOMPLETE: ("undefined", "they have a missing value"),
    Null.LOST: (
        "undefined",
        "a value or bound there is unbounded, has no estimate, or is outside what the target or "
        "float64 can hold",
    ),
    Null.UNKNOWN_LEVEL: ("unknown_level", "they have a level that the fit has not seen"),
    Null.UNKNOWN_KEY: ("unknown_level", "no model has their key"),
}
_SHOWN = 8
NO_INTERVALS = Notice(
    "undefined",
    "Predictions have no intervals, since the errors of absorbed effects are not estimated. For "
    "intervals, fit the effects as categories with C().",
)


class Predictions(NamedTuple):
    """An entry for each row, in the target's own units."""

    intervals: Floats  # (5 or 3, rows): the value, then the ends of each interval that it has
    extrapolated: Mask
    mean: Floats | None  # for a logarithmic target
    nulls: NDArray[np.uint8]
    linear: Floats | None = None  # for a family: the values on the link's scale


class NullRows:
    """Counts the rows of each `Null`, block by block, and remembers the first few."""

    def __init__(self) -> None:
        self._counts = dict.fromkeys(Null, 0)
        self._places: dict[Null, list[Place]] = defaultdict(list)

    def add(self, nulls: NDArray[np.uint8], block: Block) -> None:
        """Take in the reasons of a block's rows."""
        for null in Null if nulls.any() else ():
            rows = np.flatnonzero(nulls == null)
            self._counts[null] += len(rows)
            self._places[null] += map(
                block.place, rows[: _SHOWN - len(self._places[null])].tolist()
            )

    def notices(self) -> list[Notice]:
        """Explain each kind of null that there has been."""
        return [
            Notice(code, f"Predictions are null in {places(self._places[null], count)}: {reason}.")
            for null, (code, reason) in _REASONS.items()
            if (count := self._counts[null])
        ]


def weight_notices(weights: Floats) -> list[Notice]:
    """Warn if some new row or reading has no weight, where the fit has intervals."""
    return [WEIGHT_NEEDED] if len(weights) and math.isnan(weights.sum()) else []


def observed(spec: Specification, block: Block) -> Floats:
    """Return what a block's predictions are of: its target, or a left side with no way back."""
    if spec.invertible:
        return block.numbers[spec.outcomes[0]].values
    return where_defined(spec.left, {**block.labels, **block.numbers})


def left_side_in_range(fit: Fit, block: Block) -> Floats:
    """Return a family's target in rows that are to be scored, or refuse one that it cannot have."""
    spec, family = fit.design.spec, fit.family
    assert family is not None
    y = where_defined(spec.left, {**block.labels, **block.numbers})
    outside = (
        (y < 0) | ((y > 1) & (family.name == "binomial")) | ((y == 0) & (family.name == "gamma"))
    )
    if spec.left.op == "event":
        outside = np.isnan(y) & (block.labels[spec.outcomes[0]].codes >= 0)
    if outside.any():
        place = block.place(int(outside.argmax()))
        detail = (
            f"The target in {described(place)} is one that this {family.name} model cannot have. "
            "Correct it, or leave it empty to predict the row without scoring it."
        )
        raise GramfitError("invalid_value", detail, **place).at(column=spec.outcomes[0])
    return y


def nothing_predicted(fit: Fit, rows: int, reason: Null) -> Predictions:
    """Return null predictions, to be filled in."""
    is_logarithm = fit.scatters and fit.design.spec.invertible and log_of_base(fit.design.spec.left)
    mean, nulls = np.full(rows, np.nan) if is_logarithm else None, np.full(rows, reason, np.uint8)
    return Predictions(
        np.full((5 if fit.scatters else 3, rows), np.nan), np.zeros(rows, np.bool_), mean, nulls
    )


def predict(fit: Fit, asked: Queries, confidence: float) -> Predictions:
    """Predict at the queries' rows."""
    rows = asked.rows
    assert rows is not None
    table, extrapolated = np.empty((1, PREDICTION_ROWS, rows.size)), np.zeros(rows.size, np.bool_)
    whole = _Filled(table[0], extrapolated, np.zeros(rows.size, np.uint8))
    fill = partial(_fill, whole, fit, projector_for(fit), asked, margin_of(fit, confidence))
    try:
        list(ordered_map(fill, cut(rows, BLOCK_VALUES // (len(fit.design.names) + 2) + 512)))
    except GramfitError as error:
        raise in_option(error, asked.option) from None
    spec, weights = fit.design.spec, asked.row_weights
    linear = None if fit.family is None else table[0, 0].copy()
    if fit.family is not None:
        with np.errstate(over="ignore"):
            table = fit.family.mean(table)
    [intervals], means, [lost] = in_own_units(spec, table, weights, fit.has_intervals)
    whole.nulls[lost & (whole.nulls == 0)] = Null.LOST
    if not fit.scatters:
        return Predictions(intervals[:3], extrapolated, None, whole.nulls, linear)
    return Predictions(intervals, extrapolated, None if means is None else means[0], whole.nulls)


def in_own_units(
    spec: Specification, tables: Floats, weights: Floats, has_inference: bool
) -> tuple[Floats, Floats | None, Mask]:
    """Map (fits, PREDICTION_ROWS, rows) back from the left side's scale, if it has a way back.

    Return the intervals, the mean of a logarithmic target, and which rows have lost a number that
    they should have.
    """
    target = spec.left
    if target.op == "column" or not spec.invertible:
        return tables[:, :-1], None, lost_predictions(tables, weights, has_inference)
    fits, fields, rows = tables.shape
    flat, mean = tables.transpose(1, 0, 2).reshape(fields, -1), None
    if factor := log_of_base(target):
        with np.errstate(over="ignore"):
            mean = invert(target, flat[:1] + factor * flat[-1] ** 2 / 2, {}).reshape(fits, rows)
    mapped = invert(target, flat[:-1], {}).reshape(fields - 1, fits, rows).transpose(1, 0, 2)
    intervals = np.ascontiguousarray(mapped)
    lost = lost_predictions(intervals, weights, has_inference)
    return intervals, mean, lost if mean is None else lost | np.isinf(mean)


def arranged_rows(
    design: Design, block: Block, stacked: Floats, usable: Ints | None
) -> tuple[Rows, Ints]:
    """Return new rows as the solver takes them, and where each is among the `usable` ones."""
    rows, order, _ = arrange(
        design_block(design.spec, block, stacked, usable), design.layout, design.levels
    )
    return rows, np.arange(rows.values.shape[1]) if order is None else order


def in_known_levels(design: Design, block: Block, refuse: bool) -> tuple[Block, Mask | None]:
    """Spell the labels as the fit's levels are. Refuse any other, or say which rows have one."""
    unknown = None
    for factor, known in zip(design.spec.categories, design.levels, strict=True):
        if factor.column not in block.labels and factor.column not in block.numbers:
            continue  # an instrument's
        own, seen = labels_of(design.spec, factor, block), set(known)
        if spellings := respellings(own.levels, known):
            own = own.renamed([spellings.get(label, label) for label in own.levels])
            block = block._replace(labels={**block.labels, factor.column: own})
        # The extra entry is for the code of a missing label, -1.
        rows = np.array([*(label not in seen for label in own.levels), False])[own.codes]
        if rows.any() and refuse:
            row = int(rows.argmax())
            label, place = own.levels[own.codes[row]], block.place(row)
            detail = (
                f"Column {quoted(factor.column)} has the level {quoted(label)} in "
                f"{described(place)}, which the fit has not seen.{suggestion(label, known)} Its "
                f"levels are {listed(known)}. To get null for such rows, set unknown_levels "
                'to "null".'
            )
            raise GramfitError("unknown_level", detail, **place).at(column=factor.column)
        if rows.any():
            unknown = rows if unknown is None else unknown | rows
    return block, unknown


class _Filled(NamedTuple):
    """The result for all the rows, of which each thread fills in its own."""

    table: Floats  # (PREDICTION_ROWS, rows), on the fitted scale
    extrapolated: Mask
    nulls: NDArray[np.uint8]


def _fill(
    whole: _Filled, fit: Fit, projector: Projector, asked: Queries, margin: Margin, block: Block
) -> None:
    assert asked.rows is not None
    spec, size, start = fit.design.spec, block.size, block.first_row - asked.rows.first_row
    if not size:
        return
    nulls, stacked = whole.nulls[start : start + size], stack(spec, block)
    if (gaps := gaps_in(spec, block, stacked)) is not None:
        if asked.refuse_missing:
            raise missing_cell(block, int(gaps.argmax()), "Fill it in, or leave the row out.")
        nulls[gaps] = Null.INCOMPLETE
    block, unknown = in_known_levels(fit.design, block, not asked.null_for_unknown)
    effects = fit.absorbed and fit.absorbed.values()
    if effects is not None:
        summed, unseen = effects.at(block, not asked.null_for_unknown)
        unknown = unseen if unknown is None else unknown | unseen
    if unknown is not None:
        nulls[unknown] = Null.UNKNOWN_LEVEL
    usable = None if gaps is None and unknown is None else np.flatnonzero(nulls == 0)
    values, spreads = np.full((2, size), np.nan)
    exponent = int(fit.solution.exponents[-1])
    if usable is None or len(usable):
        rows, order = arranged_rows(fit.design, block, stacked, usable)
        projection = project(projector, rows, order, in_full=fit.covariance.root is not None)
        at = slice(None) if usable is None else usable
        with np.errstate(all="ignore"):
            lengths = np.sqrt(projection.squared_lengths[0])
            values[at] = projection.fitted
            spreads[at] = spread_along(fit.covariance, projection.directions, lengths)
            if effects is not None:
                values[at], spreads[at] = values[at] + summed[0, at], np.nan
                nulls[at] = Null.NOT_ESTIMABLE * ~effects.estimable(
                    summed[:, at], projection.dependencies
                )
            # A penalty settles whatever the data leaves open.
            elif len(projection.dependencies) and fit.covariance.kind is not None:
                nulls[at] = Null.NOT_ESTIMABLE * ~estimable(projector, projection)
            values[nulls == Null.NOT_ESTIMABLE] = np.nan
        positions, inputs = order if usable is None else usable[order], len(spec.numeric_inputs)
        if spec.offset is not None:
            values[positions] += np.ldexp(rows.values[spec.variables[spec.offset]], -exponent)
        flags = whole.extrapolated[start : start + size]
        mark_extrapolated(flags, rows.values, positions, fit.moments.summary, inputs)
    weights = asked.row_weights[start : start + size]
    fill_predictions(whole.table, start, values, spreads, weights, margin, exponent)
