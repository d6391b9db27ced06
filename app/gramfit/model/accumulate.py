"""Fits a table: one pass for the moments, and a second for whatever needs the residuals."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock, arrange, part_of
from gramfit.design.levels import refuse_identifiers
from gramfit.design.terms import Specification
from gramfit.errors import GramfitError, Place
from gramfit.model.fit import Fit, fit_sums
from gramfit.model.selection import BLOCK_VALUES, SHOWN_DROPPED, RowRules, Selected, read, select
from gramfit.model.summing import Sums, merged, sums_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.solver.projection import Projector, project, projector_of
from gramfit.solver.solution import unscale_all
from gramfit.stats.diagnostics import NO_TESTS, ResidualTally, ResidualTests
from gramfit.stats.influence import Influence, deletion_measures, influence_of
from gramfit.stats.robust import Clustered, ErrorKind, Heteroskedastic, NeweyWest, Sandwich
from gramfit.table import Block, Blocks

# Up to this many values are kept for the second pass. A larger table is read again.
_KEPT_VALUES = 2**23


class Method(NamedTuple):
    ridge: float = 0.0
    errors: ErrorKind = "classical"
    lags: int = 0
    residuals: bool = False
    tests: bool = False

    @property
    def needs_second_pass(self) -> bool:
        return self.errors != "classical" or self.residuals or self.tests


class Tally(NamedTuple):
    """What became of the table's rows."""

    rows: int = 0
    dropped: int = 0
    first_dropped: tuple[Place, ...] = ()

    def plus(self, block: Block, dropped: Ints) -> "Tally":
        shown = self.first_dropped
        if len(dropped):
            shown += tuple(map(block.place, dropped[: SHOWN_DROPPED - len(shown)].tolist()))
        return Tally(self.rows + block.size, self.dropped + len(dropped), shown)


class TableFit(NamedTuple):
    fit: Fit
    tally: Tally
    residuals: Floats | None = None  # (5, rows): fitted, residual, leverage, Cook's, studentized
    tests: ResidualTests = NO_TESTS
    forced_rows: tuple[int, ...] = ()  # of leverage 1, where that leaves robust errors undefined


class FirstPass(NamedTuple):
    sums: Sums
    tally: Tally
    kept: list[Selected]  # empty unless they were asked for and are few enough


def first_pass(
    spec: Specification, table: Blocks, rules: RowRules, limits: Limits, keep: bool = False
) -> FirstPass:
    total, tally, kept = summed_table(spec, table, rules, limits, keep)
    if total is None:
        raise no_rows(tally)
    refuse_identifiers(spec, total.layout.counts, total.moments.rows)
    return FirstPass(total, tally, kept)


def summed_table(
    spec: Specification, table: Blocks, rules: RowRules, limits: Limits, keep: bool = False
) -> tuple[Sums | None, Tally, list[Selected]]:
    def summed(block: Block) -> tuple[Block, Selected, Sums | None]:
        selected = select(spec, rules, block)
        return block, selected, selected.rows and sums_of(spec, selected.rows, limits)

    total, tally = None, Tally()
    kept: list[Selected] = []
    for block, selected, sums in ordered_map(summed, read(spec, table, rules, keep)):
        tally = tally.plus(block, selected.dropped)
        total = merged(spec, total, sums, limits) if total and sums else total or sums
        if keep and tally.rows * (len(spec.variables) + len(spec.categories)) <= _KEPT_VALUES:
            reserve("kept", 24 * tally.rows * (len(spec.variables) + len(spec.categories)))
            kept.append(selected)
        else:
            kept.clear()
    return total, tally, kept


def finish(
    spec: Specification, table: Blocks, rules: RowRules, method: Method, first: FirstPass
) -> TableFit:
    fit = fit_sums(spec, first.sums, method.ridge)
    if not method.needs_second_pass:
        return TableFit(fit, first.tally)
    blocks = first.kept or (select(spec, rules, block) for block in read(spec, table, rules))
    return second_pass(fit, first.tally, blocks, rules, method)


def no_rows(tally: Tally) -> GramfitError:
    if not tally.rows:
        return GramfitError("no_rows", "The data has no rows. Send at least one.")
    reasons = ["a missing value"] * bool(tally.dropped) + ["weight 0"] * (
        tally.dropped < tally.rows
    )
    detail = (
        f"No row is left to fit: each of the {tally.rows:,} has {' or '.join(reasons)}. "
        "Fill in the values, or leave out the columns that lack them."
    )
    return GramfitError("no_rows", detail)


def second_pass(
    fit: Fit, tally: Tally, blocks: Iterable[Selected], rules: RowRules, method: Method
) -> TableFit:
    rank, sigma = len(fit.solution.kept), fit.errors.sigma
    sandwich = _sandwich(fit, rules, method)
    reserve(
        "directions", 160 * min(tally.rows * (rank + 2), BLOCK_VALUES) + 32 * rank * method.lags
    )
    tests = ResidualTally(rank, sigma) if method.tests and sigma > 0 else None
    residuals = np.full((5, tally.rows), np.nan) if method.residuals else None
    projector = projector_of(
        fit.design.layout.columns, fit.design.coding.basis, fit.moments, fit.solution
    )
    for influence in ordered_map(partial(_influence, fit, projector), _parts(blocks, rank)):
        for gatherer in (sandwich, tests):
            if gatherer is not None:
                gatherer.add(influence)
        if residuals is not None:
            residuals[:, influence.rows] = _residual_table(fit, influence)
    if sandwich is not None:
        fit = fit._replace(errors=sandwich.errors(fit.errors, fit.moments.rows))
    forced = tuple(sandwich.forced_rows) if isinstance(sandwich, Heteroskedastic) else ()
    return TableFit(fit, tally, residuals, tests.tests() if tests else NO_TESTS, forced)


def _sandwich(fit: Fit, rules: RowRules, method: Method) -> Sandwich | None:
    rank, n = len(fit.solution.kept), fit.moments.rows
    if method.errors == "HAC" and method.lags >= n:
        detail = (
            f"lags is {method.lags:,}, but the fit has only {n:,} rows. Use fewer lags than rows."
        )
        raise GramfitError("invalid_option", detail, option="lags")
    if method.errors == "classical" or not fit.errors.sigma > 0 or not rank:
        return None
    if method.errors == "HAC":
        return NeweyWest(method.lags, rank)
    if rules.cluster is not None:
        return Clustered(rules.cluster, rank)
    return Heteroskedastic(method.errors, rank)


def _parts(blocks: Iterable[Selected], rank: int) -> Iterator[tuple[int, DesignBlock]]:
    """Each row is about to become `rank` numbers, however few variables it has."""
    most = BLOCK_VALUES // (rank + 2) + 512
    for first_row, _, block, _ in blocks:
        size = 0 if block is None else block.values.shape[1]
        for start in range(0, size, most):
            assert block is not None
            yield first_row, block if size <= most else part_of(block, slice(start, start + most))


def _influence(fit: Fit, projector: Projector, part: tuple[int, DesignBlock]) -> Influence:
    first_row, block = part
    size = block.values.shape[1]
    arranged = arrange(block, fit.design.layout, fit.design.levels)
    projection = project(projector, arranged.rows, arranged.order)
    rows = first_row + (np.arange(size) if block.usable is None else block.usable)
    weights = block.weights * fit.moments.weight_scale if len(block.weights) else np.ones(size)
    return influence_of(fit.solution, projection, rows, weights, block.clusters)


def _residual_table(fit: Fit, influence: Influence) -> list[Floats]:
    solution = fit.solution
    scaled = np.array([influence.fitted, influence.residuals])
    fitted, residuals = unscale_all(scaled, int(solution.exponents[-1]))
    cooks, studentized = deletion_measures(
        influence, fit.errors.sigma, len(solution.kept), fit.df_residual
    )
    return [fitted, residuals, influence.leverage, cooks, studentized]
