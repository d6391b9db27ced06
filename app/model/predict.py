"""Predictions with intervals, in the target's own units."""

from functools import partial
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Mask
from app.design.blocks import arrange, cut, design_block, gaps_in, missing_cell, stack
from app.design.functions import FUNCTIONS
from app.design.inversion import invert
from app.design.levels import Design
from app.errors import GramfitError, Notice, WarningCode, listed, quoted, suggestion
from app.model.fit import Fit
from app.model.parallel import ordered_map
from app.model.selection import BLOCK_VALUES
from app.solver.projection import Projector, estimable, project, projector_of
from app.solver.solution import unscale_all
from app.solver.variables import MAXIMUM, MINIMUM
from app.stats.inference import spread_along, t_quantile
from app.table import Block, described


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


def new_row_spreads(fit: Fit, weights: Floats | None, count: int) -> tuple[Floats, list[Notice]]:
    """The standard deviation of a new observation about the fit, in the solver's units."""
    if weights is None:
        weights = np.full(count, np.nan if fit.design.spec.weighted else 1.0)
    notices = []
    if np.isnan(weights).any() and not np.isnan(fit.errors.sigma):
        message = (
            "The interval for a new observation depends on its weight, so it is null where that is "
            "not given. Set new_weights."
        )
        notices.append(Notice("weight_needed", message))
    with np.errstate(over="ignore"):
        spreads = fit.errors.sigma / np.sqrt(weights) / np.sqrt(fit.moments.weights.scale)
    return spreads, notices


def predict(
    fit: Fit, rows: Block, weights: Floats | None, confidence: float, refuse_missing: bool
) -> Predictions:
    design, solution = fit.design, fit.solution
    projector = projector_of(design.layout.columns, design.coding.basis, fit.moments, solution)
    blocks = cut(rows, BLOCK_VALUES // (len(design.names) + 2) + 512)
    parts = list(ordered_map(partial(_locate, fit, projector, refuse_missing), blocks))
    located = (
        parts[0] if len(parts) == 1 else _Located(*map(np.concatenate, zip(*parts, strict=True)))
    )
    values, spreads = located.values, located.spreads
    scatter, notices = new_row_spreads(fit, weights, rows.size)
    quantile, exponent = t_quantile(fit.errors.df, confidence), int(solution.exponents[-1])

    target, mean = design.spec.target, None
    with np.errstate(all="ignore"):
        narrow, wide = quantile * spreads, quantile * np.hypot(spreads, scatter)
        ends = [values, values - narrow, values + narrow, values - wide, values + wide]
        expected = ~np.isnan(ends)
        intervals = unscale_all(np.array(ends), exponent)
        if target.op in FUNCTIONS and (log_of_base := FUNCTIONS[target.op].log_of_base):
            lift = log_of_base * np.ldexp(scatter, exponent) ** 2 / 2
            mean = invert(target, (intervals[0] + lift)[None], {})[0]
    intervals = invert(target, intervals, {})

    lost = (expected & ~np.isfinite(intervals)).any(axis=0)
    lost |= (
        np.isnan(values + (spreads if fit.errors.sigma >= 0 else 0))
        & ~located.incomplete
        & ~located.not_estimable
    )
    if mean is not None:
        lost |= np.isinf(mean)
    return Predictions(intervals, located.extrapolated, mean, notices + _notices(located, lost))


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

    _refuse_unknown_levels(fit.design, block)
    rows = design_block(spec, block, stacked, usable)
    projection = project(projector, *arrange(rows, fit.design.layout, fit.design.levels))
    at = slice(None) if usable is None else usable
    with np.errstate(all="ignore"):
        lengths = np.sqrt(projection.squared_lengths[0])
        located.values[at] = projection.fitted
        located.spreads[at] = spread_along(fit.errors, projection.directions, lengths)
        located.not_estimable[at] = ~estimable(projector, projection)
    located.values[located.not_estimable] = np.nan
    count = len(spec.numeric) - 1
    inputs, summary = rows.values[:count], fit.moments.summary[:, :count, None]
    located.extrapolated[at] = ((inputs < summary[MINIMUM]) | (inputs > summary[MAXIMUM])).any(
        axis=0
    )
    return located


def _refuse_unknown_levels(design: Design, block: Block) -> None:
    for atom, known in zip(design.spec.categories, design.levels, strict=True):
        codes, labels = block.labels[atom.column]
        seen = set(known)
        # The extra entry is for the code of a missing label, -1.
        unknown = np.array([*(label not in seen for label in labels), False])[codes]
        if unknown.any():
            row = int(unknown.argmax())
            label, place = labels[codes[row]], block.place(row)
            place["column"] = atom.column
            detail = (
                f"Column {quoted(atom.column)} has the level {quoted(label)} in "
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
