"""Questions put to a fitted model: `predict_at` and `solve_for`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.design.terms import Specification
from app.errors import GramfitError, Notice, listed, quoted, unknown_column
from app.model.fit import Fit
from app.model.predict import predict
from app.model.read_back import check_readable, read_back
from app.readers.json_forms import Grid, named
from app.readers.reader import table_of
from app.readers.source import WholeSource
from app.schemas import reply
from app.schemas.request import FitOptions
from app.table import SECONDS_IN, Block, Kind, TimeUnit

_EPOCH = datetime(1970, 1, 1)


class Queries(NamedTuple):
    """Read and checked before the fit, so that a mistake in them costs no work."""

    rows: Block | None = None
    row_weights: Floats | None = None
    targets: Floats | None = None
    target_weights: Floats | None = None


@contextmanager
def _within(option: str) -> Iterator[None]:
    try:
        yield
    except GramfitError as error:
        if "option" in error.place:
            raise
        error.detail = f"In {option}: {error.detail}"
        raise error.at(option=option) from None


def numbers_in(grid: Grid, option: str, time_unit: TimeUnit = "day") -> Floats:
    """An option's list, under the same rule as any column."""
    reader = table_of(named(grid, [option]), ".", None)
    try:
        return next(reader.blocks([option], [], time_unit)).numbers[option].values
    except GramfitError as error:
        row = error.place["row"]
        detail = f"Entry {row} of {option} is not a finite number. Correct it."
        raise GramfitError(error.code, detail, option=option, row=row) from None


def queries_for(spec: Specification, options: FitOptions) -> Queries:
    queries = Queries()
    if options.predict_at is not None:
        with _within("predict_at"):
            rows, weights = _new_rows(spec, options.predict_at, options)
        queries = Queries(rows, _new_weights(options.new_weights, weights, rows.size, "predict_at"))
    if options.solve_for is not None:
        check_readable(spec)
        targets = numbers_in(options.solve_for, "solve_for", spec.time_unit)
        if np.isnan(targets).any():
            row = int(np.isnan(targets).argmax())
            detail = f"Entry {row} of solve_for is missing. Remove it."
            raise GramfitError("missing_value", detail, option="solve_for", row=row)
        weights = _new_weights(options.new_weights, None, len(targets), "solve_for")
        queries = queries._replace(targets=targets, target_weights=weights)
    return queries


def _new_rows(
    spec: Specification, given: Grid | WholeSource, options: FitOptions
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
    known = set(given.names)
    for name in spec.inputs:
        if name not in known:
            raise unknown_column(name, given.names)
    reader = table_of(given, options.decimal, options.date_order)
    numeric = list(spec.numeric[:-1])
    for name, kind in zip(numeric, reader.kinds(numeric), strict=True):
        if kind is Kind.DATE and name not in spec.dates:
            detail = (
                f"Column {quoted(name)} holds dates, but was fitted on plain numbers. Give numbers."
            )
            raise GramfitError("invalid_value", detail, column=name)
    weights = (
        options.weights if isinstance(options.weights, str) and options.weights in known else None
    )
    labels = [atom.column for atom in spec.categories]
    block = next(reader.blocks([*numeric, weights] if weights else numeric, labels, spec.time_unit))
    inputs = block._replace(numbers={name: block.numbers[name] for name in numeric})
    return inputs, block.numbers[weights].values if weights else None


def _new_weights(
    given: Grid | None, column: Floats | None, count: int, option: str
) -> Floats | None:
    weights = column if given is None else numbers_in(given, "new_weights")
    if weights is None:
        return None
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
    return np.broadcast_to(weights, count)


def predictions(
    fit: Fit, queries: Queries, options: FitOptions, notices: list[Notice]
) -> reply.Predictions:
    assert queries.rows is not None
    with _within("predict_at"):
        result = predict(
            fit, queries.rows, queries.row_weights, options.confidence, options.missing == "error"
        )
    notices += result.notices
    value, ci_lower, ci_upper, pi_lower, pi_upper = result.intervals
    section: reply.Predictions = {
        "value": value,
        "ci_lower": ci_lower,
        "ci_upper": ci_upper,
        "pi_lower": pi_lower,
        "pi_upper": pi_upper,
        "extrapolated": result.extrapolated,
    }
    if result.mean is not None:
        section["mean"] = result.mean
    return section


def solutions(
    fit: Fit, queries: Queries, options: FitOptions, notices: list[Notice]
) -> reply.Solutions:
    assert queries.targets is not None
    spec = fit.design.spec
    result = read_back(fit, queries.targets, queries.target_weights, options.confidence)
    notices += result.notices
    rows = result.intervals.tolist()
    if spec.inputs[0] in spec.dates:
        rows = [[_iso(value, spec.time_unit) for value in row] for row in rows]
        if sum(row.count(None) for row in rows) > np.count_nonzero(~np.isfinite(result.intervals)):
            notices.append(Notice("undefined", "Solutions outside the years 1 to 9999 are null."))
    return {"x": rows[0], "lower": rows[1], "upper": rows[2]}


def _iso(value: float, unit: TimeUnit) -> str | None:
    try:
        moment = (
            _EPOCH + timedelta(seconds=value * SECONDS_IN[unit]) if math.isfinite(value) else None
        )
    except OverflowError:
        return None
    return moment.isoformat() + "Z" if moment else None
