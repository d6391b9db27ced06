"""Reads and checks `predict_at` and `solve_for` before the fit, so that a mistake costs no work."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.expression import ROW, Expression, columns_in
from gramfit.design.levels import Levels
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, listed, quoted, unknown_column
from gramfit.model.implied_weights import implying
from gramfit.model.inverse_prediction import check_readable
from gramfit.model.queries import NO_QUERIES, Queries, in_option
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.json.forms import Grid, named
from gramfit.readers.names import respelled
from gramfit.readers.reader import table_of
from gramfit.readers.source import WholeSource
from gramfit.reporting.answers import VALUES_PER_ANSWER
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import AskingOptions
from gramfit.schemas.options import conflict
from gramfit.service.dataset import cell_rules
from gramfit.table import Block, Kind, Table, TimeUnit

_POINT = CellRules(decimal=".")
_AS_DATES = "Write each as a date, such as 2026-03-04 or 2026-03-04T09:30:00Z"


def numbers_in(
    grid: Grid, option: str, kind: Kind = Kind.NUMBER, time_unit: TimeUnit = "day"
) -> Floats:
    """Read an option's list of numbers or dates, under the same rule as any column."""
    table = table_of(named(grid, [option]), _POINT)
    table.expect(option, kind)
    try:
        values = next(table.blocks([option], [], time_unit)).numbers[option].values
    except GramfitError as error:
        row = error.place["row"]
        detail = f"Entry {row} of {option} is not a finite number. Correct it."
        raise GramfitError(error.code, detail, option=option, row=row) from None
    if grid.size and (found := table.kinds([option])[0]) not in (kind, Kind.EMPTY):
        advice = f"The target is a date. {_AS_DATES}" if kind is Kind.DATE else "Give numbers"
        raise GramfitError("invalid_value", f"{option} holds a {found}. {advice}.", option=option)
    return values


def queries_for(
    spec: Specification,
    options: AskingOptions,
    solve_for: Grid | None,
    fitted_weights: Expression | Floats | None,
    limits: Limits,
) -> Queries:
    """Return what a request asks of its fit."""
    queries, given = NO_QUERIES, options.new_weights
    rule = fitted_weights if isinstance(fitted_weights, Expression) else None
    if options.predict_at is not None:
        try:
            rows, weights = _new_rows(spec, options.predict_at, cell_rules(options), rule)
        except GramfitError as error:
            raise in_option(error, "predict_at") from None
        known = new_weights(spec, given, weights, rows.size, "predict_at")
        strict, lenient = options.missing == "error", options.unknown_levels == "null"
        queries = Queries(
            rows, known, NO_QUERIES.targets, NO_QUERIES.target_weights, strict, lenient
        )
    if solve_for is not None:
        check_readable(spec)
        kind = Kind.DATE if spec.invertible and spec.outcomes[0] in spec.dates else Kind.NUMBER
        targets = numbers_in(solve_for, "solve_for", kind, spec.options.time_unit)
        if np.isnan(targets).any():
            row = int(np.isnan(targets).argmax())
            detail = f"Entry {row} of solve_for is missing. Remove it."
            raise GramfitError("missing_value", detail, option="solve_for", row=row)
        weights = new_weights(spec, given, None, len(targets), "solve_for")
        queries = queries._replace(targets=targets, target_weights=weights)
    if queries is not NO_QUERIES:
        limits.check_reply(VALUES_PER_ANSWER * queries.size, "Ask for fewer predictions.")
        queries = implying(spec, rule, queries)
    elif given is not None:
        detail = "new_weights has no effect without predict_at or solve_for."
        raise conflict("new_weights", f"{detail} For the fitted rows, set weights.")
    if queries.rows is None and options.unknown_levels == "null":
        raise conflict(
            "unknown_levels", "unknown_levels has no effect without predict_at. Drop it."
        )
    return queries


def as_source(spec: Specification, given: Grid | WholeSource) -> WholeSource:
    """Return `predict_at` with names for its columns, which rows of values take from the model."""
    if not isinstance(given, Grid):
        return given
    if given.size and given.width != len(spec.inputs):
        detail = (
            f"Each row has {given.width:,} value{'s' * (given.width != 1)}, but the model takes "
            f"{len(spec.inputs):,} ({listed(spec.inputs)}). Give a list of rows, or records with "
            "these names."
        )
        raise in_option(GramfitError("invalid_data", detail), "predict_at")
    return named(given, spec.inputs)


def _new_rows(
    spec: Specification, given: Grid | WholeSource, rules: CellRules, weights: Expression | None
) -> tuple[Block, Floats | None]:
    source = respelled(
        as_source(spec, given), [*spec.inputs, *(columns_in(weights) if weights else ())]
    )
    rows, more = next(rows_to_predict(spec, table_of(source, rules.among(source.names)), weights))
    return rows, weights_by_rule(weights, more)


def weights_by_rule(weights: Expression | None, block: Block) -> Floats | None:
    """Return new rows' weights as the fitted rows got theirs, or None if they lack a column."""
    if weights is None or not block.numbers.keys() >= set(columns_in(weights)):
        return None
    found = where_defined(weights, block.numbers)
    # A fit would have left such a row out. It can still be predicted, if not its scatter.
    return np.where(found == 0, np.nan, found)


def expect_model(table: Table, spec: Specification, levels: Levels | None = None) -> None:
    """Tell a table what its columns held in a model's own rows."""
    for name in spec.numeric:
        table.expect(name, Kind.DATE if name in spec.dates else Kind.NUMBER)
    known = {factor.column: own for factor, own in zip(spec.categories, levels or (), strict=False)}
    for name in spec.labelled:
        if name not in spec.numeric:
            table.expect(name, Kind.TEXT, known.get(name, ()))


def check_columns(table: Table, spec: Specification, names: Sequence[str]) -> None:
    """Refuse a table that lacks one of the columns, or has numbers for a model's dates or back."""
    known = set(table.names)
    for name in names:
        if name not in known:
            error = unknown_column(name, table.names)
            if spec.numbered and name == ROW:
                error.detail += f' Give each new row its number, from 1, in a column "{ROW}".'
            raise error
    numeric = [name for name in names if name in spec.numeric]
    for name, kind in zip(numeric, table.kinds(numeric), strict=True):
        # Text among numbers is refused when it is read, with its cell named.
        if kind is (Kind.NUMBER if name in spec.dates else Kind.DATE):
            fitted = f"dates. {_AS_DATES}" if name in spec.dates else "plain numbers. Give numbers"
            detail = f"Column {quoted(name)} holds {kind}s, but the model was fitted on {fitted}."
            raise GramfitError("invalid_value", detail, column=name)


def rows_to_predict(
    spec: Specification,
    table: Table,
    weights: Expression | None,
    levels: Levels | None = None,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Iterator[tuple[Block, Block]]:
    """Yield each block twice: with the model's inputs alone, and with all that is asked for.

    That is other `numbers` and `labels`, and those columns of the `weights` that the table has.
    """
    expect_model(table, spec, levels)
    check_columns(table, spec, [*spec.inputs, *numbers, *labels])
    inputs, categories = (
        spec.numeric_inputs,
        [name for name in spec.labelled if name in spec.inputs],
    )
    for name in columns_in(weights) if weights else ():
        if name in table.names and name not in inputs:
            table.expect(name, Kind.DATE if name in spec.dates else Kind.NUMBER)
            numbers = [*numbers, name]
    for block in table.blocks([*inputs, *numbers], [*categories, *labels], spec.options.time_unit):
        if not numbers and not labels:
            yield block, block
            continue
        own = {name: block.numbers[name] for name in inputs}
        yield block._replace(numbers=own, labels={n: block.labels[n] for n in categories}), block


def weights_of_rows(
    spec: Specification, given: Floats | None, rule: Expression | None, block: Block
) -> Floats:
    """Return the weights of a block: from `new_weights` if given, else by the fit's own rule."""
    if given is None:
        weights = weights_by_rule(rule, block)
    else:
        start = block.first_row if len(given) > 1 else 0
        weights = np.resize(given[start : start + block.size], block.size)
    return _checked_weights(
        spec, weights, block.size, "the table" if given is None else "new_weights", block.first_row
    )


def new_weights(
    spec: Specification, given: Grid | None, column: Floats | None, count: int, option: str
) -> Floats:
    """Return the weight of each of `count` new rows, which is NaN if it is needed and not known."""
    weights = column if given is None else numbers_in(given, "new_weights")
    source = option if given is None else "new_weights"
    if weights is not None and len(weights) not in (1, count):
        detail = f"new_weights has {len(weights):,} entries and {option} has {count:,}."
        raise conflict(source, f"{detail} Give one each, or one for all.")
    return _checked_weights(spec, weights, count, source)


def _checked_weights(
    spec: Specification, weights: Floats | None, count: int, source: str, first_row: int = 0
) -> Floats:
    result = np.empty(count)
    if weights is None:
        result.fill(np.nan if spec.options.weighted else 1.0)
        return result
    if (weights <= 0).any():
        row = first_row + int((weights <= 0).argmax())
        detail = (
            f"The weight in row {row} of {source} must be above 0, since a weight is 1/variance."
        )
        error = GramfitError("invalid_value", detail, row=row)
        raise error.at(option=source) if source.isidentifier() else error
    result[:] = weights
    return result
