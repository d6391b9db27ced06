"""Least squares with classical errors for a whole batch of moments, in one call.

The solutions never reach Python, which is what makes small fits, groups and windows quick. Nothing
is decided here: each fit gets the verdict that it would get by itself.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.levels import Design
from gramfit.runtime.jit import Fields, borrowed, helper, kernel
from gramfit.solver.basis import Basis
from gramfit.solver.factor import UNSHARED, room_to_share
from gramfit.solver.moments import Columns, Moments, member
from gramfit.solver.products import Rows
from gramfit.solver.projection import combinations_of, project_rows
from gramfit.solver.solution import FROM_SUMS, Solution, solve
from gramfit.solver.weights import COUNT, scale_of
from gramfit.stats.fit_statistics import (
    STATISTICS,
    TABLE_ROWS,
    CoefficientTable,
    fill_table,
    least_squares_statistics,
)
from gramfit.stats.inference import classical_sigma, t_quantile, t_quantiles
from gramfit.stats.intervals import (
    PREDICTION_ROWS,
    Line,
    Margin,
    fill_predictions,
    fill_readings,
    mark_extrapolated,
)
from gramfit.stats.verdict import INCOMPLETE, OF_THE_DESIGN, Verdict, has_far_point, verdict_on

_SUMMARY_FIELDS = STATISTICS + len(Verdict._fields)


class Assessed(NamedTuple):
    """For each fit, the fields of the named tuples that describe it."""

    tables: Floats  # (fits, fields of CoefficientTable, columns)
    summaries: Floats  # (fits, fields of FitStatistics and then of Verdict)
    quantiles: Floats  # (fits,): how many errors an interval reaches either way


class Questions(NamedTuple):
    """The same for every fit. Either half may be empty."""

    rows: Rows
    positions: Ints  # of the arranged rows among those that were given
    row_weights: Floats
    inputs: int  # how many of the variables are given in a row
    line: Line
    targets: Floats  # on the fitted scale
    target_weights: Floats


class Answers(NamedTuple):
    """What each fit says to the questions, on the fitted scale."""

    predictions: Floats  # (fits, PREDICTION_ROWS, rows)
    extrapolated: Mask  # (fits, rows)
    readings: Floats  # (fits, 3, targets)
    answered: Mask  # (fits,): false where that needs more than the batch has, and all is NaN


class Shared(NamedTuple):
    """What fits of one design and different responses have in common. The first fit fills it in."""

    factor: Floats  # see `room_to_share`
    verdict: Floats  # the fields of the first fit's

    @classmethod
    def of(cls, design: Design) -> Shared:
        """Return it unfilled."""
        return cls(room_to_share(len(design.names)), np.full(len(Verdict._fields), np.nan))


_NOTHING_SHARED = Shared(UNSHARED, np.empty(0))


def assess(
    design: Design, batch: Moments, confidence: float | None, shared: Shared = _NOTHING_SHARED
) -> Assessed:
    """Fit each member. With no confidence, intervals and needless condition numbers are NaN."""
    count, thorough = len(batch.weights), confidence is not None
    tables = np.empty((count, TABLE_ROWS, len(design.names)))
    summaries = np.empty((count, _SUMMARY_FIELDS))
    quantiles = _quantiles(design, batch, confidence) if confidence else np.full(count, np.nan)
    columns, basis, intercept = design.layout.columns, design.coding.basis, design.spec.intercept
    _assess(
        tables,
        summaries,
        tuple(columns),
        tuple(basis),
        tuple(batch),
        quantiles,
        intercept,
        thorough,
        *shared,
    )
    return Assessed(tables, summaries, quantiles)


def moved_to(assessed: Assessed, estimates: Floats) -> Assessed:
    """Give fits of the distance from some estimates, (fits, columns), those estimates instead."""
    table = CoefficientTable(*assessed.tables.transpose(1, 0, 2))
    with np.errstate(all="ignore"):
        reach, t = (table.ci_upper - table.ci_lower) / 2, estimates / table.std_error
        moved = table._replace(
            estimate=estimates, t_value=t, ci_lower=estimates - reach, ci_upper=estimates + reach
        )
    return assessed._replace(tables=np.stack(moved, axis=1))


def answer(design: Design, batch: Moments, questions: Questions, confidence: float) -> Answers:
    """Predict and read back with each member that has full rank and standard errors."""
    count, rows = len(batch.weights), len(questions.positions)
    answers = Answers(
        np.empty((count, PREDICTION_ROWS, rows)),
        np.zeros((count, rows), np.bool_),
        np.empty((count, 3, len(questions.targets))),
        np.zeros(count, np.bool_),
    )
    parts = answers, design.layout.columns, design.coding.basis, batch, questions.rows
    _answer(tuple(map(tuple, parts)), questions[1:], _quantiles(design, batch, confidence))
    return answers


def _quantiles(design: Design, batch: Moments, confidence: float) -> Floats:
    if len(batch.weights) == 1:
        return np.array((t_quantile(batch.weights.item(COUNT) - len(design.names), confidence),))
    return t_quantiles(batch.weights[:, COUNT] - len(design.names), confidence)


@helper
def _sigma(solution: Solution, moments: Moments) -> float:
    return classical_sigma(solution.squares.residual, moments.weights[COUNT] - len(solution.kept))


@kernel
def _assess(
    tables: Floats,
    summaries: Floats,
    of_columns: Fields,
    of_basis: Fields,
    of_batch: Fields,
    quantiles: Floats,
    intercept: bool,
    thorough: bool,
    factor: Floats,
    first: Floats,
) -> None:
    columns, basis, batch = Columns(*of_columns), Basis(*of_basis), Moments(*of_batch)
    tables, columns, basis, batch = borrowed((tables, columns, basis, batch))
    for index in range(len(tables)):
        moments = member(batch, index)
        solution = solve(columns, basis, moments, np.empty(0), FROM_SUMS, factor, np.empty(0))
        sigma, spreads = _sigma(solution, moments), solution.unit_errors.copy()
        for column in range(len(spreads)):
            spreads[column] *= sigma
        fill_table(tables[index], solution.coefficients.raw, spreads, quantiles[index], solution)
        found = least_squares_statistics(solution, moments.weights, sigma)
        for field in range(STATISTICS):
            summaries[index, field] = found[field]
        follows = len(first) > 0 and not math.isnan(first[0])
        findings, raw, centred = verdict_on(
            solution, columns, basis, moments, intercept, thorough and not follows
        )
        if follows:
            findings, raw, centred = findings | int(first[0]) & OF_THE_DESIGN, first[1], first[2]
        elif len(first):
            first[0], first[1], first[2] = findings, raw, centred
        # The sum of the numbers times 0 is NaN just if one of them is not finite.
        total = (tables[index].sum() + summaries[index, :STATISTICS].sum() + raw + centred) * 0.0
        verdict = (float(findings + INCOMPLETE * (total != 0.0)), raw, centred)
        for field in range(len(verdict)):
            summaries[index, STATISTICS + field] = verdict[field]


@kernel
def _answer(parts: Fields, questions: Fields, quantiles: Floats) -> None:
    parts, questions = borrowed((parts, questions))
    answers, columns, basis = Answers(*parts[0]), Columns(*parts[1]), Basis(*parts[2])
    batch, rows = Moments(*parts[3]), Rows(*parts[4])
    positions, row_weights, inputs, line, targets, target_weights = questions
    for index in range(len(quantiles)):
        moments, predictions = member(batch, index), answers.predictions[index]
        readings, summary = answers.readings[index], moments.summary
        solution = solve(
            columns, basis, moments, np.empty(0), FROM_SUMS, np.empty((0, 0, 0, 0)), np.empty(0)
        )
        kept, working = solution.kept, solution.coefficients.working
        answers.answered[index] = (
            len(kept) == working.shape[1]
            and quantiles[index] > 0
            and not has_far_point(solution, columns, basis, moments)
        )
        if not answers.answered[index]:
            predictions.fill(math.nan)
            readings.fill(math.nan)
            continue
        margin = Margin(_sigma(solution, moments), quantiles[index], scale_of(moments.weights))
        if len(positions):
            combinations = combinations_of(columns, basis, summary, working, solution.factor, kept)
            blur, exponent = solution.blur[-1], solution.exponents[-1]
            found = project_rows(combinations, summary, len(kept), rows, positions, blur, False)
            spreads = found.squared_lengths[0]
            for row in range(len(spreads)):
                spreads[row] = margin.sigma * math.sqrt(spreads[row])
            fill_predictions(predictions, 0, found.fitted, spreads, row_weights, margin, exponent)
            mark_extrapolated(answers.extrapolated[index], rows.values, positions, summary, inputs)
        if len(targets):
            root = np.empty((0, 0))
            fill_readings(
                readings, working, solution, summary, line, targets, target_weights, margin, root
            )
