"""Writes up predictions and values read back: of one fit, or of each one of a batch."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import gaps_in, stack
from gramfit.design.formula.inversion import NotMonotoneError
from gramfit.design.levels import Design
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice
from gramfit.model import batch as solving
from gramfit.model.fit import Fit
from gramfit.model.implied_weights import with_implied_weights
from gramfit.model.inverse_prediction import (
    inverse_prediction,
    is_line,
    line_of,
    on_fitted_scale,
    reading_notices,
    to_predictor,
)
from gramfit.model.predict import (
    NO_INTERVALS,
    NullRows,
    Predictions,
    arranged_rows,
    in_known_levels,
    in_own_units,
    predict,
    weight_notices,
)
from gramfit.model.queries import Queries, in_option
from gramfit.model.selection import BLOCK_VALUES
from gramfit.schemas import reply
from gramfit.solver.moments import Moments
from gramfit.solver.products import NO_ROWS, NO_WEIGHTS
from gramfit.solver.variables import MAXIMUM, MINIMUM
from gramfit.stats.intervals import Line
from gramfit.table import SECONDS_IN, TimeUnit

VALUES_PER_ANSWER = 7
_INTERVALS = ("value", "ci_lower", "ci_upper", "pi_lower", "pi_upper")
_EPOCH = datetime(1970, 1, 1)
_NO_POSITIONS = np.empty(0, np.int64)
_NO_NULLS = np.empty(0, np.uint8)
_NO_LINE = Line(0, 0, 1, False, 0, False)


class Sections(TypedDict):
    """The part of a reply that answers its queries."""

    predictions: NotRequired[reply.Predictions]
    solutions: NotRequired[reply.Solutions]


Answered = tuple[Sections, list[Notice]]


def answers(fit: Fit, asked: Queries, confidence: float) -> Answered:
    """Return the sections that answer `predict_at` and `solve_for`, and their warnings."""
    sections: Sections = {}
    notices: list[Notice] = []
    asked = with_implied_weights(fit, asked)
    if asked.rows is not None:
        predictions, nulls = predict(fit, asked, confidence), NullRows()
        nulls.add(predictions.nulls, asked.rows)
        notices = (weight_notices(asked.row_weights) if fit.has_intervals else []) + nulls.notices()
        notices += [NO_INTERVALS] * (fit.absorbed is not None)
        sections["predictions"] = predictions_section(predictions)
    if asked.targets is not None:
        weights, summary = asked.target_weights, fit.moments.summary[None]
        intervals = inverse_prediction(fit, asked.targets, weights, confidence)[:, None]
        usable = weights if fit.has_inference else weights * np.nan
        [(sections["solutions"], found)] = _solutions(fit.design.spec, intervals, usable, summary)
        notices += (weight_notices(weights) if fit.has_inference else []) + found
    return sections, notices


def batch_answers(
    design: Design, batch: Moments, asked: Queries, confidence: float
) -> list[Answered | None]:
    """Answer with each member's least-squares fit. None stands for one that needs `answers`."""
    questions = _questions(design, asked)
    if questions is None:
        return [None] * len(batch.weights)
    found = solving.answer(design, batch, questions, confidence)
    notices = weight_notices(asked.row_weights) + weight_notices(asked.target_weights)
    results: list[Answered | None] = [
        ({}, [*notices]) if answered else None for answered in found.answered.tolist()
    ]
    if asked.rows is not None:
        weights = asked.row_weights
        intervals, means, lost = in_own_units(design.spec, found.predictions, weights, True)
        for index in np.flatnonzero(lost.any(axis=1)).tolist() if np.count_nonzero(lost) else ():
            results[index] = None
        for index, result in enumerate(results):
            if result is not None:
                mean = None if means is None else means[index]
                predictions = Predictions(
                    intervals[index], found.extrapolated[index], mean, _NO_NULLS
                )
                result[0]["predictions"] = predictions_section(predictions)
    if asked.targets is not None:
        try:
            intervals = _read_back(design.spec, found.readings, batch.summary)
        except NotMonotoneError:  # over all the members' data, but perhaps not over each one's
            return [None] * len(results)
        solutions = _solutions(design.spec, intervals, asked.target_weights, batch.summary)
        for result, (section, explained) in zip(results, solutions, strict=True):
            if result is not None:
                result[0]["solutions"] = section
                result[1].extend(explained)
    return results


def _questions(design: Design, asked: Queries) -> solving.Questions | None:
    spec, block = design.spec, asked.rows
    if spec.offset or asked.weight_rule or (asked.targets is not None and not is_line(spec)):
        return None
    rows, positions, line, targets = NO_ROWS, _NO_POSITIONS, _NO_LINE, NO_WEIGHTS
    if block is not None:
        if not 0 < block.size * len(design.names) <= BLOCK_VALUES:
            return None
        stacked = stack(spec, block)
        if gaps_in(spec, block, stacked) is not None:
            return None
        try:
            block, unknown = in_known_levels(design, block, not asked.null_for_unknown)
            if unknown is not None:
                return None
            rows, positions = arranged_rows(design, block, stacked, None)
        except GramfitError as error:
            raise in_option(error, asked.option) from None
    if asked.targets is not None:
        line, targets = line_of(design), on_fitted_scale(spec, asked.targets)
    inputs = len(spec.numeric_inputs)
    return solving.Questions(
        rows, positions, asked.row_weights, inputs, line, targets, asked.target_weights
    )


def _read_back(spec: Specification, readings: Floats, summaries: Floats) -> Floats:
    count, fields, size = readings.shape
    flat = readings.transpose(1, 0, 2).reshape(fields, -1)
    ends = np.array([summaries[:, MINIMUM, 0].min(), summaries[:, MAXIMUM, 0].max()])
    return to_predictor(spec, flat, ends).reshape(fields, count, size)


def predictions_section(predictions: Predictions) -> reply.Predictions:
    """Return predictions as a reply has them."""
    section: Any = dict(zip(_INTERVALS, predictions.intervals, strict=False))
    section["extrapolated"] = predictions.extrapolated
    if predictions.mean is not None:
        section["mean"] = predictions.mean
    return cast(reply.Predictions, section)


def _solutions(
    spec: Specification, intervals: Floats, weights: Floats, summaries: Floats
) -> Iterator[tuple[reply.Solutions, list[Notice]]]:
    """For each fit in (3, fits, targets). There is no interval where the weight is NaN."""
    bounded, dated = (~np.isnan(weights)).tolist(), spec.inputs[0] in spec.dates
    gaps = np.count_nonzero(~np.isfinite(intervals), axis=(0, 2)).tolist()
    outside = (intervals[0] < summaries[:, MINIMUM, :1]) | (
        intervals[0] > summaries[:, MAXIMUM, :1]
    )
    for rows, absent, extrapolated in zip(
        intervals.transpose(1, 0, 2).tolist(), gaps, outside.tolist(), strict=True
    ):
        notices = reading_notices(rows, bounded) if absent else []
        if dated:
            rows = [[_iso(value, spec.options.time_unit) for value in row] for row in rows]
            if sum(row.count(None) for row in rows) > absent:
                message = "Solutions outside the years 1 to 9999 are null."
                notices.append(Notice("undefined", message))
        x, lower, upper = rows
        yield {"x": x, "lower": lower, "upper": upper, "extrapolated": extrapolated}, notices


def _iso(value: float, unit: TimeUnit) -> str | None:
    try:
        moment = (
            _EPOCH + timedelta(seconds=value * SECONDS_IN[unit]) if math.isfinite(value) else None
        )
    except OverflowError:
        return None
    return moment.isoformat() + "Z" if moment else None
