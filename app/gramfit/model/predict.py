"""Predictions with intervals, in the target's own units."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.blocks import arrange, cut, design_block, gaps_in, missing_cell, stack
from gramfit.design.formula.expression import Expression
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.formula.inversion import invert
from gramfit.design.levels import Design
from gramfit.errors import GramfitError, Notice, WarningCode, described, listed, quoted, suggestion
from gramfit.model.fit import Fit, margin_of
from gramfit.model.selection import BLOCK_VALUES
from gramfit.runtime.threads import ordered_map
from gramfit.solver.products import Rows
from gramfit.solver.projection import Projector, estimable, project, projector_of
from gramfit.stats.inference import spread_along
from gramfit.stats.intervals import PREDICTION_ROWS, fill_predictions, mark_extrapolated
from gramfit.table import Block

WEIGHT_NEEDED = Notice(
    "weight_needed",
    "The interval for a new observation depends on its weight, so it is null where that is not "
    "given. Set new_weights.",
)


class Predictions(NamedTuple):
    intervals: Floats  # (5, rows): the value, then the ends of its two intervals
    extrapolated: Mask
    mean: Floats | None  # for a logarithmic target
    notices: list[Notice]


class _Located(NamedTuple):
    """In the solver's units, NaN where there is no prediction."""

    values: Floats
    spreads: Floats
    extrapolated: Mask
    incomplete: Mask
    not_estimable: Mask


def weight_notices(fit: Fit, weights: Floats) -> list[Notice]:
    return [WEIGHT_NEEDED] if fit.errors.sigma >= 0 and np.isnan(weights).any() else []


def predict(
    fit: Fit, rows: Block, weights: Floats, confidence: float, refuse_missing: bool
) -> Predictions:
    """`weights` are those of the new rows, NaN where they are not known."""
    design, solution = fit.design, fit.solution
    projector = projector_of(design.layout.columns, design.coding.basis, fit.moments, solution)
    blocks = cut(rows, BLOCK_VALUES // (len(design.names) + 2) + 512)
    parts = list(ordered_map(partial(_locate, fit, projector, refuse_missing), blocks))
    located = _Located(*map(np.concatenate, zip(*parts, strict=True)))
    table, exponent = np.empty((PREDICTION_ROWS, rows.size)), int(solution.exponents[-1])
    margin = margin_of(fit, confidence)
    fill_predictions(table, located.values, located.spreads, weights, margin, exponent)
    intervals, mean = in_own_units(design.spec.target, table)

    absent = ~np.isfinite(intervals)
    lost = absent[0]
    if fit.errors.sigma >= 0:
        lost = absent[:3].any(axis=0) | (absent[3:].any(axis=0) & ~np.isnan(weights))
    lost = lost & ~located.incomplete & ~located.not_estimable
    if mean is not None:
        lost |= np.isinf(mean)
    notices = weight_notices(fit, weights) + _notices(located, lost)
    return Predictions(intervals, located.extrapolated, mean, notices)


def in_own_units(target: Expression, table: Floats) -> tuple[Floats, Floats | None]:
    """From (PREDICTION_ROWS, rows): the intervals, and the mean of a logarithmic target."""
    if target.op == "column":
        return table[:-1], None
    mean = None
    if target.op in FUNCTIONS and (log_of_base := FUNCTIONS[target.op].log_of_base):
        with np.errstate(over="ignore"):
            mean = invert(target, table[:1] + log_of_base * table[-1] ** 2 / 2, {})[0]
    return invert(target, table[:-1], {}), mean


def arranged_rows(
    design: Design, block: Block, stacked: Floats, usable: Ints | None
) -> tuple[Rows, Ints]:
    """New rows as the solver takes them, and where each is among the `usable` ones."""
    _refuse_unknown_levels(design, block)
    rows, order, _ = arrange(
        design_block(design.spec, block, stacked, usable), design.layout, design.levels
    )
    return rows, np.arange(rows.values.shape[1]) if order is None else order


def _locate(fit: Fit, projector: Projector, refuse_missing: bool, block: Block) -> _Located:
    spec, size = fit.design.spec, block.size
    flags = np.zeros((3, size), np.bool_)
    located = _Located(*np.full((2, size), np.nan), *flags)
    stacked = stack(spec, block)
    gaps = gaps_in(spec, block, stacked) if size else None
    usable = None
    if gaps is not None:
        if refuse_missing:
            raise missing_cell(block, int(gaps.argmax()), "Fill it in, or leave the row out.")
        located.incomplete[:] = gaps
        usable = np.flatnonzero(~gaps)
    if not size or located.incomplete.all():
        return located

    rows, order = arranged_rows(fit.design, block, stacked, usable)
    projection = project(projector, rows, order)
    at = slice(None) if usable is None else usable
    with np.errstate(all="ignore"):
        lengths = np.sqrt(projection.squared_lengths[0])
        located.values[at] = projection.fitted
        located.spreads[at] = spread_along(fit.errors, projection.directions, lengths)
        located.not_estimable[at] = ~estimable(projector, projection)
    located.values[located.not_estimable] = np.nan
    positions, inputs = order if usable is None else usable[order], len(spec.numeric) - 1
    mark_extrapolated(located.extrapolated, rows.values, positions, fit.moments.summary, inputs)
    return located


def _refuse_unknown_levels(design: Design, block: Block) -> None:
    for factor, known in zip(design.spec.categories, design.levels, strict=True):
        codes, labels = block.labels[factor.column]
        seen = set(known)
        # The extra entry is for the code of a missing label, -1.
        unknown = np.array([*(label not in seen for label in labels), False])[codes]
        if unknown.any():
            row = int(unknown.argmax())
            label, place = labels[codes[row]], block.place(row)
            place["column"] = factor.column
            detail = (
                f"Column {quoted(factor.column)} has the level {quoted(label)} in "
                f"{described(place)}, which the fit has not seen.{suggestion(label, known)} Its "
                f"levels are {listed(known)}."
            )
            raise GramfitError("unknown_level", detail, **place)


def _notices(located: _Located, lost: Mask) -> list[Notice]:
    reasons: list[tuple[WarningCode, Mask, str]] = [
        (
            "not_estimable",
            located.not_estimable,
            "they break a dependency among the columns that held in all the fitted rows, so the "
            "data says nothing about them. See conditioning.aliased.",
        ),
        ("undefined", located.incomplete, "they have a missing value."),
        (
            "undefined",
            lost,
            "a value or bound there is unbounded, has no estimate, or is outside what the target "
            "or float64 can hold.",
        ),
    ]
    return [
        Notice(
            code, f"Predictions are null in rows {listed(rows[:8].tolist(), len(rows))}: {reason}"
        )
        for code, mask, reason in reasons
        if len(rows := np.flatnonzero(mask))
    ]
