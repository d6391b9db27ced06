"""Solves a batch of moments in one call, with classical errors.

This serves the *ordinary* fit: of full rank, well conditioned, with residuals and every number in
range. It needs no explanation, so its solution never has to reach Python. Any other is marked, to
be taken by itself.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.levels import Design
from gramfit.runtime.jit import Fields, borrowed, helper, kernel
from gramfit.solver.basis import Basis
from gramfit.solver.conditioning import ILL_CONDITIONED, condition_numbers, offsets_cancel
from gramfit.solver.moments import Columns, Moments, member
from gramfit.solver.products import Rows
from gramfit.solver.projection import combinations_of, project_rows
from gramfit.solver.solution import Solution, solve
from gramfit.solver.weights import COUNT, scale_of
from gramfit.stats import fit_statistics
from gramfit.stats.inference import classical_sigma, t_quantile, t_quantiles
from gramfit.stats.intervals import (
    PREDICTION_ROWS,
    Line,
    Margin,
    fill_predictions,
    fill_readings,
    mark_extrapolated,
)


class Assessed(NamedTuple):
    tables: Floats
    overall: Floats  # with the raw condition number only where the fit is ordinary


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
    predictions: Floats  # (fits, PREDICTION_ROWS, rows); NaN unless solved
    extrapolated: Mask  # (fits, rows)
    readings: Floats  # (fits, 3, targets)
    solved: Mask  # (fits,): of full rank, with residual degrees of freedom and predictions in range


def _quantiles(design: Design, batch: Moments, confidence: float) -> Floats:
    if len(batch.weights) == 1:
        return np.array((t_quantile(batch.weights.item(COUNT) - len(design.names), confidence),))
    return t_quantiles(batch.weights[:, COUNT] - len(design.names), confidence)


def assess(design: Design, batch: Moments, confidence: float) -> Assessed:
    return _assessed(design, batch, _quantiles(design, batch, confidence))


def estimate(design: Design, batch: Moments) -> Assessed:
    """Without intervals, and with a centred condition number only where it may be high.

    What it has is right for any fit of this design.
    """
    return _assessed(design, batch, np.full(len(batch.weights), np.nan))


def _assessed(design: Design, batch: Moments, quantiles: Floats) -> Assessed:
    count = len(quantiles)
    tables = np.empty((count, fit_statistics.TABLE_ROWS, len(design.names)))
    overall = np.empty((count, fit_statistics.OVERALL_FIELDS))
    columns, basis = design.layout.columns, design.coding.basis
    _assess(
        tables,
        overall,
        tuple(columns),
        tuple(basis),
        tuple(batch),
        quantiles,
        design.spec.intercept,
    )
    return Assessed(tables, overall)


def answer(
    design: Design, batch: Moments, questions: Questions, confidence: float
) -> tuple[Answers, bool]:
    """And whether some row or target lacks its weight."""
    count, rows = len(batch.weights), len(questions.positions)
    answers = Answers(
        np.empty((count, PREDICTION_ROWS, rows)),
        np.zeros((count, rows), np.bool_),
        np.empty((count, 3, len(questions.targets))),
        np.zeros(count, np.bool_),
    )
    quantiles = _quantiles(design, batch, confidence)
    parts = answers, design.layout.columns, design.coding.basis, batch, questions.rows
    return answers, _answer(tuple(map(tuple, parts)), questions[1:], quantiles)


@helper
def _sigma(solution: Solution, moments: Moments) -> float:
    return classical_sigma(solution.squares.residual, moments.weights[COUNT] - len(solution.kept))


@helper
def _all_finite(values: Floats) -> bool:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * 0.0
    return total == 0.0


@kernel
def _assess(
    tables: Floats,
    overall: Floats,
    of_columns: Fields,
    of_basis: Fields,
    of_batch: Fields,
    quantiles: Floats,
    intercept: bool,
) -> None:
    columns, basis, batch = Columns(*of_columns), Basis(*of_basis), Moments(*of_batch)
    tables, overall, columns, basis, batch = borrowed((tables, overall, columns, basis, batch))
    for index in range(len(tables)):
        moments, table, whole = member(batch, index), tables[index], overall[index]
        solution = solve(columns, basis, moments, np.empty(0))
        sigma, spreads = _sigma(solution, moments), solution.unit_errors.copy()
        for column in range(len(spreads)):
            spreads[column] *= sigma
        quantile = quantiles[index]
        fit_statistics.fill_figures(
            table, whole, solution, moments.weights, sigma, spreads, quantile
        )
        tested = math.isfinite(whole[fit_statistics.F_VALUE] + whole[fit_statistics.SIGMA])
        complete = tested and _all_finite(table.ravel())
        centred_at_most = solution.amplification * math.sqrt(len(spreads))
        if complete or centred_at_most > ILL_CONDITIONED:
            raw, centred, _ = condition_numbers(solution, intercept)
            whole[fit_statistics.CENTRED_CONDITION] = centred
            if complete and centred <= ILL_CONDITIONED and not offsets_cancel(raw, centred):
                whole[fit_statistics.RAW_CONDITION] = raw


@kernel
def _answer(parts: Fields, questions: Fields, quantiles: Floats) -> bool:
    parts, questions = borrowed((parts, questions))
    answers, columns, basis = Answers(*parts[0]), Columns(*parts[1]), Basis(*parts[2])
    batch, rows = Moments(*parts[3]), Rows(*parts[4])
    positions, row_weights, inputs, line, targets, target_weights = questions
    for index in range(len(quantiles)):
        moments, predictions = member(batch, index), answers.predictions[index]
        readings, summary = answers.readings[index], moments.summary
        solution = solve(columns, basis, moments, np.empty(0))
        rank = len(solution.kept)
        answers.solved[index] = rank == len(solution.coefficients) and quantiles[index] > 0
        if not answers.solved[index]:
            predictions.fill(math.nan)
            readings.fill(math.nan)
            continue
        margin = Margin(_sigma(solution, moments), quantiles[index], scale_of(moments.weights))
        if len(positions):
            combinations = combinations_of(columns, basis, summary, solution.factor, solution.kept)
            blur, exponent = solution.blur[-1], solution.exponents[-1]
            values, _, squares = project_rows(combinations, summary, rank, rows, positions, blur)
            spreads = squares[0]
            for row in range(len(spreads)):
                spreads[row] = margin.sigma * math.sqrt(spreads[row])
            fill_predictions(predictions, values[0], spreads, row_weights, margin, exponent)
            for row in range(len(positions)):
                for end in range(3 if math.isnan(row_weights[row]) else 5):
                    answers.solved[index] &= math.isfinite(predictions[end, row])
            mark_extrapolated(answers.extrapolated[index], rows.values, positions, summary, inputs)
        if len(targets):
            root = np.empty((0, 0))
            fill_readings(readings, solution, summary, line, targets, target_weights, margin, root)
    return not (_all_finite(row_weights) and _all_finite(target_weights))
