"""One fit for each window of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock, missing_cell, part_of
from gramfit.design.calendar import microseconds_of
from gramfit.design.costs import VALUES_PER_BYTE, reserve_rows, text_bytes
from gramfit.design.formula.expression import ROW
from gramfit.design.levels import check_levels, designs_of, layout_of
from gramfit.design.periods import Periods
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, quoted
from gramfit.model.design_data import DesignData
from gramfit.model.group_tables import GroupTables
from gramfit.model.keys import Key, ranks_within
from gramfit.model.learning import learnt_from
from gramfit.model.rows import joined, take
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.summing import layout_for, sums_of
from gramfit.model.tally import Tally, no_rows, tally_of
from gramfit.model.window_bounds import Duration, window_bounds
from gramfit.model.windows import Rolled, check_windows, roll
from gramfit.reporting.fit_reply import coefficient_table, learnt_section
from gramfit.reporting.warnings import dropped_notice, warnings_of
from gramfit.reporting.window_warnings import short_groups, window_notices
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import RollingReply
from gramfit.schemas.estimator_table import LEAST_SQUARES, refuse_bars
from gramfit.schemas.option_table import RollingOptions
from gramfit.service.dataset import Dataset
from gramfit.service.modelling import specification_for
from gramfit.service.plan import row_rules
from gramfit.stats import verdict
from gramfit.table import SECONDS_IN, Block, Kind, Numbers, TimeUnit

# Windows with a far point are fitted one by one from their rows, until this many have been taken.
# Each costs as much again as a thousand rows do.
_MOST_REFITTED = 10**7


def fit_rolling(options: RollingOptions, dataset: Dataset, limits: Limits) -> RollingReply:
    """Answer /v1/fit/rolling."""
    by, (spec, ignored) = options.order_by, specification_for(options, dataset, limits)
    refuse_bars(spec, "Label the windows, and fit them as groups.")
    rules = row_rules(options, dataset.table.names, limits)
    _refuse_unknown_unit(options, dataset)
    table, groups, keys = _held(
        spec, dataset, rules._replace(order_by=by), options.group_by, limits
    )
    spec = learnt_from(spec, table, rules, limits)
    order, block = np.arange(table.size), table
    if by is not None or groups is not None:
        order = _in_order(table, by, groups, rules)
        block, rules = take(table, rules, order)
    in_order = np.zeros(block.size, np.int64) if groups is None else groups[order]
    starts, stops = _windows(options, block, in_order) if block.size else (order, order)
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

    lasts = stops - 1
    if rows.usable is not None:
        starts, stops = np.searchsorted(rows.usable, [starts, stops])
    if options.min_window is not None:
        enough = stops - starts >= options.min_window
        starts, stops, lasts = starts[enough], stops[enough], lasts[enough]
    end_rows = order[lasts]
    layout = layout_for(spec, rows.levels, rows.values.shape[1], limits)
    check_levels(spec, rows.levels, rows.values.shape[1])
    designs = designs_of(spec, rows.levels, layout)
    rolled = roll(designs, rows, starts, stops, limits)
    _refit_far_points(rolled, spec, rows, starts, stops, limits)
    dropped = [dropped_notice(tally)] if tally.dropped else []
    dropped += short_groups(keys, in_order[lasts]) if len(lasts) else []
    document: RollingReply = {
        "terms": list(designs[0].names),
        "end_row": end_rows,
        "estimates": rolled.estimates,
        "std_errors": rolled.errors,
        "r_squared": rolled.r_squared,
        "rank": rolled.ranks,
        "warnings": warnings_of([*ignored, *dropped, *window_notices(rolled, end_rows)]),
    }
    if by is not None:
        is_date = dataset.table.kinds([by]) == [Kind.DATE]
        document["end"] = _ends(block.numbers[by], lasts, options.time_unit if is_date else None)
    if options.group_by is not None:
        document["group"] = _keys_of(options.group_by, keys, in_order[lasts], limits)
    if rows.levels:
        document["baselines"] = {**designs[0].baselines}
    if spec.learnt:
        document["learnt"] = learnt_section(spec)
    return document


def _held(
    spec: Specification, dataset: Dataset, rules: RowRules, by: Sequence[str] | None, limits: Limits
) -> tuple[Block, Ints | None, Sequence[Key]]:
    """The whole table, the group of each row, and the groups' keys."""
    if by is None:
        return joined(read(spec, dataset.table, rules)), None, ()
    tables = GroupTables(spec, dataset.table, rules, by, limits)
    block = tables.block._replace(labels={n: tables.block.labels[n] for n in spec.labelled})
    if spec.numbered:
        block.numbers[ROW] = Numbers(ranks_within(tables.groups).astype(np.float64) + 1)
    return block, tables.groups, tables.keys


def _ends(times: Numbers, lasts: Ints, unit: TimeUnit | None) -> Floats | list[str]:
    if unit is None:
        return times.values[lasts]
    reserve("ends", 250 * len(lasts))
    moments = microseconds_of(times, unit)[lasts]
    precision: Any = "us" if (moments % 10**6).any() else "s"
    return list(np.datetime_as_string(moments.astype("datetime64[us]"), precision, "UTC").tolist())


def _keys_of(
    by: Sequence[str], keys: Sequence[Key], groups: Ints, limits: Limits
) -> dict[str, list[str | None]]:
    text = np.array([text_bytes(key) for key in keys])[groups].sum()
    limits.check_reply(int(text * VALUES_PER_BYTE), "Shorten the labels of the groups.")
    labels = np.array(keys, object)[groups].T
    return dict(zip(by, labels.tolist(), strict=True))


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


def _windows(options: RollingOptions, block: Block, groups: Ints) -> tuple[Ints, Ints]:
    span: int | Duration
    if isinstance(options.window, int):
        span = options.window
    else:
        times, unit = block.numbers[options.order_by or ""], SECONDS_IN[options.time_unit]
        span = Duration(times, unit, options.window.total_seconds())
    return window_bounds(groups, span, options.min_window, options.step)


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


def _in_order(table: Block, by: str | None, groups: Ints | None, rules: RowRules) -> Ints:
    """The rows that have a place in the order, group by group."""
    if by is None:
        return np.argsort(groups, kind="stable") if groups is not None else np.arange(table.size)
    values, lows = table.numbers[by]
    gaps = np.isnan(values)
    if rules.refuse_missing and gaps.any():
        alone = table._replace(numbers={by: table.numbers[by]}, labels={})
        raise missing_cell(alone, int(gaps.argmax()), "Fill it in, so that the row has a place.")
    order = np.lexsort([values] if lows is None else [lows, values])
    order = order[: table.size - np.count_nonzero(gaps)]
    return order if groups is None else order[np.argsort(groups[order], kind="stable")]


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
