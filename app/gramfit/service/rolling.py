"""One fit for each window of rows."""

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.design.blocks import DesignBlock, missing_cell, part_of
from gramfit.design.costs import reserve_rows
from gramfit.design.levels import check_levels, designs_of, layout_of
from gramfit.design.periods import Periods
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice, WarningCode, listed, quoted
from gramfit.model.design_data import DesignData
from gramfit.model.rows import joined, take
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.summing import layout_for, sums_of
from gramfit.model.tally import Tally, no_rows, tally_of
from gramfit.model.windows import Rolled, check_windows, roll
from gramfit.reporting.fit_reply import coefficient_table
from gramfit.reporting.warnings import dropped_notice, plain_notices, warnings_of
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import RollingReply
from gramfit.schemas.option_table import LEAST_SQUARES, RollingOptions
from gramfit.service.dataset import Dataset
from gramfit.service.modelling import specification_for
from gramfit.service.plan import row_rules
from gramfit.stats import verdict
from gramfit.table import SECONDS_IN, Block, Kind, Numbers

# Windows with a far point are fitted one by one from their rows, until this many have been taken.
# Each costs as much again as a thousand rows do.
_MOST_REFITTED = 10**7

# Times are compared as whole microseconds, so that rounding moves no row over a window's edge.
_TICKS = 1e6


def fit_rolling(options: RollingOptions, dataset: Dataset, limits: Limits) -> RollingReply:
    """Answer /v1/fit/rolling."""
    by, (spec, ignored), rules = (
        options.order_by,
        specification_for(options, dataset, limits),
        row_rules(options),
    )
    _refuse_unknown_unit(options, dataset)
    table = joined(read(spec, dataset.table, rules, numbers=[] if by is None else [by]))
    order, block = np.arange(table.size), table
    if by is not None:
        order = _in_order(table, by, rules)
        block, rules = take(table, rules, order)
    starts, stops = _windows(options, block) if block.size else (order, order)
    # Windows need the whole design at once, so even its least possible size is checked first.
    least = layout_of(spec, (1,) * len(spec.categories), limits)
    check_windows(least, len(starts), len(least.keys) // 4, limits)
    reserve_rows(spec, block.size, len(spec.categories))
    selected = select(spec, rules, block) if block.size else None
    tally = _tally(table, by, order, selected)
    if selected is None or selected.rows is None:
        raise no_rows(tally)
    periods, rows = Periods(spec), selected.rows
    periods.add(block)
    periods.check()

    end_rows = order[stops - 1]
    if rows.usable is not None:
        starts, stops = np.searchsorted(rows.usable, [starts, stops])
    layout = layout_for(spec, rows.levels, rows.values.shape[1], limits)
    check_levels(spec, rows.levels, rows.values.shape[1])
    designs = designs_of(spec, rows.levels, layout)
    rolled = roll(designs, rows, starts, stops, limits)
    _refit_far_points(rolled, spec, rows, starts, stops, limits)
    dropped = [dropped_notice(tally)] if tally.dropped else []
    document: RollingReply = {
        "terms": list(designs[0].names),
        "end_row": end_rows,
        "estimates": rolled.estimates,
        "std_errors": rolled.errors,
        "r_squared": rolled.r_squared,
        "rank": rolled.ranks,
        "warnings": warnings_of([*ignored, *dropped, *_notices(rolled, end_rows)]),
    }
    if rows.levels:
        document["baselines"] = {**designs[0].baselines}
    return document


def _refuse_unknown_unit(options: RollingOptions, dataset: Dataset) -> None:
    by = options.order_by
    if by is None or isinstance(options.window, int) or "time_unit" in options.model_fields_set:
        return
    if dataset.table.kinds([by]) == [Kind.NUMBER]:
        detail = (
            f"Column {quoted(by)} holds numbers, not dates. To measure a duration along it, say "
            "what they count with time_unit."
        )
        raise GramfitError("invalid_option", detail, option="time_unit", column=by)


def _windows(options: RollingOptions, block: Block) -> tuple[Ints, Ints]:
    """Each window's first row, and the row after its last."""
    if isinstance(options.window, int):
        stops = np.arange(min(options.window, block.size + 1), block.size + 1)
        starts = np.arange(len(stops))
    else:
        times, seconds = block.numbers[options.order_by or ""], SECONDS_IN[options.time_unit]
        starts, stops = _by_duration(times, seconds, options.window.total_seconds())
    step = min(options.step, block.size)
    return starts[::step], stops[::step]


def _refit_far_points(
    rolled: Rolled,
    spec: Specification,
    rows: DesignBlock,
    starts: Ints,
    stops: Ints,
    limits: Limits,
) -> None:
    """A window whose sums cannot resolve its residuals takes them from its rows."""
    far = np.flatnonzero(rolled.findings & verdict.FAR_POINT)
    rolled.errors[far] = np.nan
    for window in far[np.cumsum(stops[far] - starts[far] + 1000) <= _MOST_REFITTED].tolist():
        raise_if_cancelled()
        some = part_of(rows, slice(starts[window], stops[window]))
        selected = [Selected(0, some.values.shape[1], some)]
        data = DesignData(spec, sums_of(spec, some, limits), limits, rows=selected.copy)
        fit = LEAST_SQUARES.fit(data)
        table = coefficient_table(fit, 0.95)
        rolled.estimates[window] = fit.design.in_order(table.estimate)
        rolled.errors[window] = fit.design.in_order(table.std_error)
        rolled.findings[window] ^= verdict.FAR_POINT | verdict.PERFECT_FIT * (
            not fit.covariance.sigma
        )


def _in_order(table: Block, by: str, rules: RowRules) -> Ints:
    """The rows that have a place in the order."""
    values, lows = table.numbers[by]
    gaps = np.isnan(values)
    if rules.refuse_missing and gaps.any():
        alone = table._replace(numbers={by: table.numbers[by]}, labels={})
        raise missing_cell(alone, int(gaps.argmax()), "Fill it in, so that the row has a place.")
    order = np.lexsort([values] if lows is None else [lows, values])
    return order[: table.size - np.count_nonzero(gaps)]


def _tally(table: Block, by: str | None, order: Ints, selected: Selected | None) -> Tally:
    """Of the table's own rows, of which those in `order` had a place and were selected from."""
    unplaced = np.ones(table.size, np.bool_)
    unplaced[order] = False
    gaps = {} if by is None else {by: unplaced}
    dropped = unplaced.copy()
    if selected is not None:
        dropped[order[selected.dropped]] = True
        gaps = {**(selected.gaps or {}), **gaps}
    return tally_of(table, table.size, np.flatnonzero(dropped), gaps)


def _by_duration(times: Numbers, unit: int, duration: float) -> tuple[Ints, Ints]:
    """A window ends with the last row of some time t, and holds the times in (t - duration, t]."""
    values, lows = times
    with np.errstate(over="ignore", invalid="ignore"):
        elapsed = values - values[0] + (0 if lows is None else lows - lows[0])
        ticks, length = np.rint(elapsed * (unit * _TICKS)), round(duration * _TICKS)
        stops = np.flatnonzero(np.append(ticks[1:] > ticks[:-1], True) & (ticks >= length)) + 1
    return np.minimum(np.searchsorted(ticks, ticks[stops - 1] - length, "right"), stops), stops


def _notices(rolled: Rolled, end_rows: Ints) -> list[Notice]:
    count = len(end_rows)
    if not count:
        return [Notice("undefined", "The data is shorter than one window. Use a shorter window.")]

    def has(findings: int) -> Mask:
        return np.asarray(rolled.findings & findings > 0)

    findings: list[tuple[WarningCode, Mask, str]] = [
        (
            "rank_deficient",
            has(verdict.RANK_DEFICIENT),
            "some term is a combination of earlier ones, and is null. See rank, and use a longer "
            "window",
        ),
        (
            "ill_conditioned",
            has(verdict.ILL_CONDITIONED),
            "the terms are nearly dependent, so small changes in the data move their coefficients "
            "a lot. Use a longer window, or fewer terms",
        ),
        (
            "perfect_fit",
            has(verdict.PERFECT_FIT),
            "the residuals cannot be told from rounding, and the errors are 0",
        ),
        (
            "undefined",
            has(verdict.NO_RESIDUAL_DF | verdict.CONSTANT_TARGET),
            "the errors or R² are null: there are no more rows than terms, or the target is "
            "constant",
        ),
        (
            "undefined",
            has(verdict.FAR_POINT),
            "the errors are null: far values of the target hide the residuals from the sums, in "
            "too many windows to fit each from its rows. Check those values, or use a larger step",
        ),
    ]
    binary = has(verdict.BINARY_TARGET).any()
    return plain_notices(verdict.BINARY_TARGET * int(binary)) + [
        Notice(
            code,
            f"In {len(rows):,} of {count:,} windows (end_row "
            f"{listed(rows[:8].tolist(), len(rows))}) {finding}.",
        )
        for code, windows, finding in findings
        if len(rows := end_rows[windows])
    ]
