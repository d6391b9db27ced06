"""Questions put to a fitted model: `predict_at` and `solve_for`."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.design.terms import Specification
from gramfit.errors import GramfitError, Notice, listed, quoted, unknown_column
from gramfit.model.fit import Fit
from gramfit.model.inverse_prediction import check_readable, inverse_prediction, reading_notices
from gramfit.model.predict import Predictions, predict, weight_notices
from gramfit.readers.json.forms import Grid, named
from gramfit.readers.reader import table_of
from gramfit.readers.source import WholeSource
from gramfit.runtime.limits import Limits
from gramfit.schemas import reply
from gramfit.schemas.request import QueryOptions
from gramfit.solver.products import NO_WEIGHTS
from gramfit.table import SECONDS_IN, Block, Kind, Table, TimeUnit

VALUES_PER_ANSWER = 7
_EPOCH = datetime(1970, 1, 1)


class Queries(NamedTuple):
    """Read and checked before the fit, so that a mistake in them costs no work."""

    rows: Block | None = None
    row_weights: Floats = NO_WEIGHTS  # NaN where they are needed and not known
    targets: Floats | None = None
    target_weights: Floats = NO_WEIGHTS
    refuse_missing: bool = False

    @property
    def size(self) -> int:
        return len(self.row_weights) + len(self.target_weights)


_NOTHING = Queries()


def in_predict_at(error: GramfitError) -> GramfitError:
    if "option" not in error.place:
        error.detail = f"In predict_at: {error.detail}"
        error.at(option="predict_at")
    return error


def numbers_in(grid: Grid, option: str, time_unit: TimeUnit = "day") -> Floats:
    """An option's list, under the same rule as any column."""
    reader = table_of(named(grid, [option]), ".", None)
    try:
        return next(reader.blocks([option], [], time_unit)).numbers[option].values
    except GramfitError as error:
        row = error.place["row"]
        detail = f"Entry {row} of {option} is not a finite number. Correct it."
        raise GramfitError(error.code, detail, option=option, row=row) from None


def queries_for(
    spec: Specification, options: QueryOptions, weights_column: object, limits: Limits
) -> Queries:
    queries = _NOTHING
    if options.predict_at is not None:
        try:
            rows, weights = _new_rows(spec, options.predict_at, options, weights_column)
        except GramfitError as error:
            raise in_predict_at(error) from None
        known = new_weights(spec, options.new_weights, weights, rows.size, "predict_at")
        queries = Queries(rows, known, refuse_missing=options.missing == "error")
    if options.solve_for is not None:
        check_readable(spec)
        targets = numbers_in(options.solve_for, "solve_for", spec.time_unit)
        if np.isnan(targets).any():
            row = int(np.isnan(targets).argmax())
            detail = f"Entry {row} of solve_for is missing. Remove it."
            raise GramfitError("missing_value", detail, option="solve_for", row=row)
        weights = new_weights(spec, options.new_weights, None, len(targets), "solve_for")
        queries = queries._replace(targets=targets, target_weights=weights)
    if queries is not _NOTHING:
        limits.check_reply(VALUES_PER_ANSWER * queries.size, "Ask for fewer predictions.")
    return queries


def _new_rows(
    spec: Specification, given: Grid | WholeSource, options: QueryOptions, weights_column: object
) -> tuple[Block, Floats | None]:
    if isinstance(given, Grid):
        if given.size and given.width != len(spec.inputs):
            detail = (
                f"Each row of predict_at has {given.width:,} value{'s' * (given.width != 1)}, but "
                f"the model takes {len(spec.inputs):,} ({listed(spec.inputs)}). Give a list of "
                "rows, or records with these names."
            )
            raise GramfitError("invalid_data", detail, option="predict_at")
        given = named(given, spec.inputs)
    table = table_of(given, options.decimal, options.date_order)
    return next(rows_to_predict(spec, table, weights_column))


def rows_to_predict(
    spec: Specification, table: Table, weights_column: object
) -> Iterator[tuple[Block, Floats | None]]:
    """Each block of the model's inputs, with its weights if the table has their column."""
    known = set(table.names)
    for name in spec.inputs:
        if name not in known:
            raise unknown_column(name, table.names)
    numeric = list(spec.numeric[:-1])
    for name, kind in zip(numeric, table.kinds(numeric), strict=True):
        if kind is Kind.DATE and name not in spec.dates:
            detail = (
                f"Column {quoted(name)} holds dates, but was fitted on plain numbers. Give numbers."
            )
            raise GramfitError("invalid_value", detail, column=name)
    labels = [factor.column for factor in spec.categories]
    for factor in spec.categories:
        if not factor.declared:
            table.continues(factor.column, Kind.TEXT)
    weights = [weights_column] if type(weights_column) is str and weights_column in known else []
    for block in table.blocks(numeric + weights, labels, spec.time_unit):
        if not weights:
            yield block, None
        else:
            inputs = block._replace(numbers={name: block.numbers[name] for name in numeric})
            yield inputs, block.numbers[weights[0]].values


def new_weights(
    spec: Specification, given: Grid | None, column: Floats | None, count: int, option: str
) -> Floats:
    weights = column if given is None else numbers_in(given, "new_weights")
    if weights is None:
        weights = np.empty(count)
        weights.fill(np.nan if spec.weighted else 1.0)
        return weights
    source = option if given is None else "new_weights"
    if len(weights) not in (1, count):
        detail = (
            f"new_weights has {len(weights):,} entries and {option} has {count:,}. Give one each, "
            "or one for all."
        )
        raise GramfitError("invalid_option", detail, option=source)
    if (weights <= 0).any():
        row = int((weights <= 0).argmax())
        detail = (
            f"The weight in entry {row} of {source} must be above 0, since a weight is 1/variance."
        )
        raise GramfitError("invalid_value", detail, option=source, row=row)
    return np.broadcast_to(weights, count).copy()


def add_answers(
    document: reply.FitReply | reply.PredictReply,
    fit: Fit,
    asked: Queries,
    confidence: float,
    notices: list[Notice],
) -> None:
    if asked.rows is not None:
        result = predictions_at(fit, asked.rows, asked, confidence)
        notices += result.notices
        document["predictions"] = predictions_section(*result[:3])
    if asked.targets is not None:
        weights = asked.target_weights
        intervals = inverse_prediction(fit, asked.targets, weights, confidence)[:, None]
        usable = weights if fit.errors.sigma >= 0 else weights * np.nan
        document["solutions"], found = next(solutions_sections(fit.design.spec, intervals, usable))
        notices += weight_notices(fit, weights) + found


def predictions_at(fit: Fit, rows: Block, asked: Queries, confidence: float) -> Predictions:
    try:
        return predict(fit, rows, asked.row_weights, confidence, asked.refuse_missing)
    except GramfitError as error:
        raise in_predict_at(error) from None


def predictions_section(
    intervals: Floats, extrapolated: Mask, mean: Floats | None
) -> reply.Predictions:
    section: reply.Predictions = {
        "value": intervals[0],
        "ci_lower": intervals[1],
        "ci_upper": intervals[2],
        "pi_lower": intervals[3],
        "pi_upper": intervals[4],
        "extrapolated": extrapolated,
    }
    if mean is not None:
        section["mean"] = mean
    return section


def solutions_sections(
    spec: Specification, intervals: Floats, weights: Floats
) -> Iterator[tuple[reply.Solutions, list[Notice]]]:
    """For each fit in (3, fits, targets). There is no interval where the weight is NaN."""
    bounded, dated = (~np.isnan(weights)).tolist(), spec.inputs[0] in spec.dates
    gaps = np.count_nonzero(~np.isfinite(intervals), axis=(0, 2)).tolist()
    for rows, absent in zip(intervals.transpose(1, 0, 2).tolist(), gaps, strict=True):
        notices = reading_notices(rows, bounded) if absent else []
        if dated:
            rows = [[_iso(value, spec.time_unit) for value in row] for row in rows]
            if rows[0].count(None) + rows[1].count(None) + rows[2].count(None) > absent:
                notices.append(
                    Notice("undefined", "Solutions outside the years 1 to 9999 are null.")
                )
        yield {"x": rows[0], "lower": rows[1], "upper": rows[2]}, notices


def _iso(value: float, unit: TimeUnit) -> str | None:
    try:
        moment = (
            _EPOCH + timedelta(seconds=value * SECONDS_IN[unit]) if math.isfinite(value) else None
        )
    except OverflowError:
        return None
    return moment.isoformat() + "Z" if moment else None
