"""One fit for each window of rows."""

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.design.blocks import missing_cell
from gramfit.design.levels import designs_of, refuse_identifiers
from gramfit.errors import GramfitError, Notice, WarningCode, listed, quoted
from gramfit.model.accumulate import Tally, no_rows
from gramfit.model.rows import joined, take
from gramfit.model.selection import RowRules, read, select
from gramfit.model.summing import layout_for
from gramfit.model.verdict import dropped_notice
from gramfit.model.windows import Rolled, roll
from gramfit.reporting.fit_reply import warnings_of
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import RollingReply
from gramfit.schemas.calls import RollingOptions
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import Plan, plan_for
from gramfit.table import SECONDS_IN, Block, Kind, Numbers

# Times are compared as whole microseconds, so that rounding moves no row over a window's edge.
_TICKS = 1e6


def fit_rolling(options: RollingOptions, data: Dataset, limits: Limits) -> RollingReply:
    by = options.order_by
    plan = _plan(options, data, limits)
    spec, rules = plan.spec, plan.rules
    table = joined(read(spec, data.table, rules, numbers=[] if by is None else [by]))
    order, block = np.arange(table.size), table
    if by is not None:
        order = _in_order(table, by, rules)
        block, rules = take(table, rules, order)
    selected = select(spec, rules, block) if block.size else None
    tally = _tally(table, order, np.zeros(0, np.int64) if selected is None else selected.dropped)
    if selected is None or selected.rows is None:
        raise no_rows(tally)

    if isinstance(options.window, int):
        stops = np.arange(min(options.window, block.size + 1), block.size + 1)
        starts = np.arange(len(stops))
    else:
        assert by is not None
        seconds = SECONDS_IN[options.time_unit]
        starts, stops = _by_duration(block.numbers[by], seconds, options.window.total_seconds())
    step = min(options.step, block.size)
    starts, stops = starts[::step], stops[::step]
    end_rows, rows = order[stops - 1], selected.rows
    if rows.usable is not None:
        starts, stops = np.searchsorted(rows.usable, [starts, stops])
    layout = layout_for(spec, rows.levels, rows.values.shape[1], limits)
    refuse_identifiers(spec, layout.counts, rows.values.shape[1])
    designs = designs_of(spec, rows.levels, layout)
    rolled = roll(designs, rows, starts, stops, limits)
    notices = [
        *plan.notices,
        *([dropped_notice(tally)] if tally.dropped else ()),
        *_notices(rolled, end_rows),
    ]
    return {
        "terms": list(designs[0].names),
        "end_row": end_rows,
        "estimates": rolled.estimates,
        "std_errors": rolled.errors,
        "r_squared": rolled.r_squared,
        "rank": rolled.ranks,
        "warnings": warnings_of(notices),
    }


def _plan(options: RollingOptions, data: Dataset, limits: Limits) -> Plan:
    by = options.order_by
    # In a table of a time and a target alone, the time is also what explains it.
    alone = set(data.table.names) == {by, options.target} or data.predictors is not None
    known = by in data.table.names
    plan = plan_for(
        options, data, limits, () if by is None or (alone and known) else (("order_by", by),)
    )
    timed = by is not None and not isinstance(options.window, int)
    if (
        timed
        and data.table.kinds([by or ""]) == [Kind.NUMBER]
        and "time_unit" not in options.model_fields_set
    ):
        detail = (
            f"Column {quoted(by or '')} holds numbers, not dates. To measure a duration along it, "
            "say what they count with time_unit."
        )
        raise GramfitError("invalid_option", detail, option="time_unit", column=by or "")
    return plan


def _in_order(table: Block, by: str, rules: RowRules) -> Ints:
    """The rows that have a place in the order."""
    values, lows = table.numbers[by]
    gaps = np.isnan(values)
    if rules.refuse_missing and gaps.any():
        alone = table._replace(numbers={by: table.numbers[by]}, labels={})
        raise missing_cell(alone, int(gaps.argmax()), "Fill it in, so that the row has a place.")
    order = np.lexsort([values] if lows is None else [lows, values])
    return order[: table.size - np.count_nonzero(gaps)]


def _tally(table: Block, order: Ints, dropped: Ints) -> Tally:
    lacking = np.ones(table.size, np.bool_)
    lacking[order] = False
    lacking[order[dropped]] = True
    return Tally().plus(table, np.flatnonzero(lacking))


def _by_duration(times: Numbers, unit: int, duration: float) -> tuple[Ints, Ints]:
    """A window ends with the last row of some time t, and holds the times in (t - duration, t]."""
    values, lows = times
    with np.errstate(over="ignore", invalid="ignore"):
        elapsed = values - values[0] + (0 if lows is None else lows - lows[0])
        ticks, length = np.rint(elapsed * (unit * _TICKS)), round(duration * _TICKS)
        stops = np.flatnonzero(np.append(ticks[1:] > ticks[:-1], True) & (ticks >= length)) + 1
    return np.minimum(np.searchsorted(ticks, ticks[stops - 1] - length, "right"), stops), stops


def _notices(rolled: Rolled, end_rows: Ints) -> list[Notice]:
    count, columns = rolled.estimates.shape
    if not count:
        return [Notice("undefined", "The data is shorter than one window. Use a shorter window.")]
    lacking = np.isnan(rolled.errors) & ~np.isnan(rolled.estimates)
    findings: list[tuple[WarningCode, Mask, str]] = [
        (
            "rank_deficient",
            rolled.ranks < columns,
            "some term is a combination of earlier ones, and is null. See rank, and use a longer "
            "window",
        ),
        (
            "ill_conditioned",
            rolled.ill_conditioned,
            "the terms are nearly dependent, so small changes in the data move their coefficients "
            "a lot. Use a longer window, or fewer terms",
        ),
        (
            "perfect_fit",
            (rolled.errors == 0).any(axis=1),
            "the residuals cannot be told from rounding, and the errors are 0",
        ),
        (
            "undefined",
            lacking.any(axis=1) | np.isnan(rolled.r_squared),
            "the errors or R² are null: there are no more rows than terms, or the target is "
            "constant",
        ),
    ]
    return [
        Notice(
            code,
            f"In {len(rows):,} of {count:,} windows (end_row "
            f"{listed(rows[:8].tolist(), len(rows))}) {finding}.",
        )
        for code, windows, finding in findings
        if len(rows := end_rows[windows])
    ]
