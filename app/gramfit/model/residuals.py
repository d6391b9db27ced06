"""The pass over a fit's rows for whatever needs their residuals: robust errors and diagnostics."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import part_of
from gramfit.design.columns import raw_column
from gramfit.errors import GramfitError, quoted
from gramfit.model.design_data import DesignData
from gramfit.model.effects import WithinPart
from gramfit.model.fit import Fit, Stage, projected, projector_for
from gramfit.model.lack_of_fit import LackOfFit, lack_of_fit
from gramfit.model.residual_table import ResidualTable, empty_table, fill_rows
from gramfit.model.selection import BLOCK_VALUES, RowRules
from gramfit.model.validation import Validation, validation_of
from gramfit.runtime.job import reserve
from gramfit.runtime.threads import ordered_map
from gramfit.solver.projection import Projection, Projector
from gramfit.stats.clusters import Clustered
from gramfit.stats.diagnostics import NO_TESTS, ResidualTally, ResidualTests
from gramfit.stats.inference import (
    Covariance,
    ErrorKind,
    classical_sigma,
    f_p_value,
    overall_f,
    wald_f,
)
from gramfit.stats.influence import (
    Influence,
    LeftOut,
    in_time_order,
    influence_of,
)
from gramfit.stats.robust import Heteroskedastic, NeweyWest

# In values. A small group may have a few rows in each of many blocks.
_WORTH_THREADS = 50_000

Sandwich = Heteroskedastic | NeweyWest | Clustered


class ResidualWork(NamedTuple):
    """What is wanted of the residuals."""

    errors: ErrorKind = "classical"
    lags: int = 0
    sorts: bool = False  # the rows are to be put in their order, and not only checked to be in it
    table: bool = False
    tests: bool = False
    leave_one_out: bool = False
    lack_of_fit: bool = False
    by_folds: bool = False

    @property
    def needs_rows(self) -> bool:
        """Say whether anything is."""
        wanted = (self.table, self.tests, self.leave_one_out, self.lack_of_fit)
        return self.errors != "classical" or any(wanted)


class FirstStage(NamedTuple):
    """The test that the excluded instruments say nothing of one instrumented column."""

    term: str
    f: float
    df: int
    p_value: float


class Examined(NamedTuple):
    """A fit with the covariance that was asked for, and what else its residuals showed."""

    fit: Fit
    table: ResidualTable | None = None
    tests: ResidualTests = NO_TESTS
    forced_rows: tuple[int, ...] = ()  # of leverage 1, where that leaves robust errors undefined
    validation: Validation | None = None
    lack_of_fit: LackOfFit | None = None
    first_stages: tuple[FirstStage, ...] = ()


def examined(fit: Fit, data: DesignData, rules: RowRules, work: ResidualWork) -> Examined:
    """Do all the work in one pass over the rows, and a further one for each first stage."""
    result = _examined(fit, data, rules, work)
    if not fit.stages:
        return result
    work = ResidualWork(work.errors, work.lags, work.sorts)
    return result._replace(
        first_stages=tuple(_first_stage(fit, stage, data, rules, work) for stage in fit.stages)
    )


def _first_stage(
    fit: Fit, stage: Stage, data: DesignData, rules: RowRules, work: ResidualWork
) -> FirstStage:
    solution, count = stage.solution, len(stage.estimates)
    own = fit._replace(
        design=stage.design, solution=solution, rank_check=solution, scorer=stage.scorer
    )
    own = own._replace(
        covariance=Covariance(
            classical_sigma(stage.squares, float(own.df_residual)), own.df_residual
        ),
        statistics=own.statistics._replace(tested=0),
    )
    covariance = _examined(own, data, rules, work).fit.covariance
    f = wald_f(covariance, np.eye(len(solution.kept))[-count:], stage.estimates)
    return FirstStage(stage.term, f, count, f_p_value(f, count, covariance.df))


def _examined(fit: Fit, data: DesignData, rules: RowRules, work: ResidualWork) -> Examined:
    if not work.needs_rows:
        return Examined(fit)
    rank, sigma, rows = len(fit.solution.kept), fit.covariance.sigma, data.tally.rows
    sandwich = _sandwich(fit, rules, work)
    if isinstance(sandwich, Clustered) and len(rules.clusters) > 1:
        # Their combinations can be too many, which is quicker to find out than any score.
        for part in _parts(fit, data):
            sandwich.number(part.block.keys)
    tests = ResidualTally(rank, sigma) if work.tests and sigma > 0 else None
    table = empty_table(fit, rows) if work.table else None
    reserve("directions", 160 * min(rows * (rank + 2), BLOCK_VALUES) + 32 * rank * work.lags)
    left_out = LeftOut() if work.leave_one_out else None
    parts = influences(fit, data)
    if work.sorts:
        reserve("sorted", 24 * rows * (rank + 10))
        parts = in_time_order(list(parts), _rows_at_a_time(rank))
    elif rules.order_by is not None:
        parts = _checked_for_order(parts, rules.order_by)
    for influence in parts:
        for gatherer in (sandwich, tests, left_out):
            if gatherer is not None:
                gatherer.add(influence)
        if table is not None:
            fill_rows(table, fit, influence)
    return Examined(
        _with_sandwich(fit, sandwich, work.errors, rules.clusters),
        table,
        tests.tests() if tests else NO_TESTS,
        tuple(sandwich.forced_rows) if isinstance(sandwich, Heteroskedastic) else (),
        validation_of(fit, fit.moments.rows, left_out.squares) if left_out else None,
        lack_of_fit(fit, data) if work.lack_of_fit else None,
    )


def influences(fit: Fit, data: DesignData) -> Iterator[Influence]:
    """Pass over the rows, and yield their residuals and leverage."""
    is_small = fit.moments.rows * len(fit.design.names) < _WORTH_THREADS
    return (map if is_small else ordered_map)(
        partial(_influence, fit, fit.scorer or projector_for(fit)), _parts(fit, data)
    )


def _sandwich(fit: Fit, rules: RowRules, work: ResidualWork) -> Sandwich | None:
    rank, n = len(fit.solution.kept), fit.moments.rows
    if work.errors == "HAC" and work.lags >= n:
        detail = (
            f"lags is {work.lags:,}, but the fit has only {n:,} rows. Use fewer lags than rows."
        )
        raise GramfitError("invalid_option", detail, option="lags")
    if work.errors == "classical":
        return None
    if rules.clusters:
        return Clustered(rules.clusters, fit.solution, fit.design.reported_names, fit.scatters)
    if not fit.covariance.sigma > 0 or not rank:
        return None
    return (
        NeweyWest(work.lags, rank) if work.errors == "HAC" else Heteroskedastic(work.errors, rank)
    )


def _with_sandwich(
    fit: Fit, sandwich: Sandwich | None, kind: ErrorKind, clusters: Sequence[str]
) -> Fit:
    if kind == "classical":
        return fit
    covariance, statistics = fit.covariance._replace(kind=kind), fit.statistics
    if sandwich is not None:
        # An effect within a cluster adds nothing to that cluster's total of the scores.
        nested = (
            fit.absorbed.parameters() - fit.absorbed.parameters(clusters) if fit.absorbed else 0
        )
        covariance = sandwich.covariance(covariance, fit.moments.rows, fit.df_residual + nested)
    if covariance.root is not None and statistics.tested:
        statistics = statistics._replace(f_statistic=overall_f(fit.solution, covariance))
    # Robust errors allow for what this warns of.
    notices = tuple(notice for notice in fit.notices if notice.code != "overdispersed")
    notices += tuple(sandwich.notices) if isinstance(sandwich, Clustered) else ()
    return fit._replace(covariance=covariance, statistics=statistics, notices=notices)


def _checked_for_order(parts: Iterable[Influence], column: str) -> Iterator[Influence]:
    """Newey-West is the same forwards and backwards, so either order will do."""
    last, rises, falls = np.empty(0), False, False
    for part in parts:
        steps, last = np.diff(np.concatenate([last, part.times[0]])), part.times[0, -1:]
        rises, falls = rises or bool((steps > 0).any()), falls or bool((steps < 0).any())
        if rises and falls:
            detail = (
                f"HAC takes neighbouring rows for neighbouring times, but the dates in column "
                f"{quoted(column)} are in no order. Sort the rows, or set order_by to that column. "
                "A column that order_by names stays in the model if a formula or features has it."
            )
            raise GramfitError("invalid_option", detail, option="order_by", column=column)
        yield part


def _rows_at_a_time(rank: int) -> int:
    """Each row is about to become `rank` numbers, however few variables it has."""
    return BLOCK_VALUES // (rank + 2) + 512


def _parts(fit: Fit, data: DesignData) -> Iterator[WithinPart]:
    assert data.rows is not None
    most = _rows_at_a_time(len(fit.solution.kept))
    plain = (WithinPart(own.first_row, own.rows) for own in data.rows() if own.rows is not None)
    for part in fit.absorbed.parts() if fit.absorbed else plain:
        if (size := part.block.values.shape[1]) <= most:
            yield part
            continue
        for rows in (slice(start, start + most) for start in range(0, size, most)):
            columns = None if part.columns is None else [own[rows] for own in part.columns]
            yield WithinPart(part.first_row, part_of(part.block, rows), columns)


def _within(
    fit: Fit, projector: Projector, columns: Sequence[Floats], observed: Floats
) -> Projection:
    """The columns are no better than float64, so neither need the arithmetic be."""
    found = projector.combinations[0, :, : 2 + projector.rank].T @ np.array(columns)
    fitted = observed * math.ldexp(1.0, -int(fit.solution.exponents[-1])) - found[1]
    return Projection(fitted, found[1:2], found[2:], found[:0], found[:0])


def _influence(fit: Fit, projector: Projector, part: WithinPart) -> Influence:
    first_row, block, columns = part
    size, spec = block.values.shape[1], fit.design.spec
    counts = block.counts if len(block.counts) else np.ones(size)
    weights = block.weights / counts if len(block.weights) else counts
    given = block.values[spec.variables[spec.left]], weights
    if fit.own is not None and fit.own.working is not None:
        block = fit.own.working(block)
        weights = block.weights / counts if len(block.weights) else counts
    rows = first_row + (np.arange(size) if block.usable is None else block.usable)
    weights = weights * fit.moments.weight_scale
    if columns is None:
        projection = projected(fit, projector, block)
    else:
        projection = _within(fit, projector, columns, block.values[spec.variables[spec.target]])
    if (offset := spec.offset) is not None:
        offsets = block.values[spec.variables[offset]]
        projection.fitted[:] += np.ldexp(offsets, -int(fit.solution.exponents[-1]))
    column = partial(raw_column, fit.design, block)
    return influence_of(
        fit.solution, projection, rows, weights, counts, given, block.keys, column, block.times
    )
