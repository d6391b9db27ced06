"""Levenberg and Marquardt's method for many small problems at once, in Moré's form.

Each step solves (J'J + λD²) δ = J'r in double-double, with λ chosen so that ‖Dδ‖ stays within a
radius that grows and shrinks with the steps' success. D has the greatest length that each of J's
columns has had, so the parameters' units do not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.runtime.jit import allocating, borrowed, helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver.factor import Elimination, Noise, eliminate
from gramfit.solver.gram import add_rows
from gramfit.solver.powers import exponent_of, ldexp
from gramfit.solver.products import Rows
from gramfit.solver.variables import EXPONENT, FIELDS, INPUT_ROUNDING, length_of

# A problem's state.
RUNNING, CONVERGED, UNDEFINED, STALLED = range(4)
# The entries of its record. OFFSET is the length of the residuals' part that J can explain.
RECORD = 9
STATE, STEPS, RANK, MOST_RANK, TARGET, RADIUS, PREDICTED, TAKEN, OFFSET = range(RECORD)

# It has converged when Gauss and Newton's step is this share of a standard error.
_TOLERANCE = 2e-11
# If rounding keeps it from that, this much will do.
_STALLED_TOLERANCE = 1e-6
_FIRST_RADIUS = 1.0


class Problems(NamedTuple):
    """What is known of each problem, at the best parameters so far."""

    parameters: Floats  # (problems, parameters)
    trials: Floats  # where the function is to be evaluated next
    grams: Floats  # (problems, 2, parameters + 1, the same): of the slopes and then the residual
    exponents: Ints  # (problems, parameters + 1): the powers of two taken out of those
    lengths: Floats  # (problems, parameters): D
    records: Floats


def problems_from(starts: Floats, targets: Floats) -> Problems:
    """Begin at some parameters. `targets` has the weighted length of each problem's target."""
    count, size = starts.shape
    records = np.zeros((count, RECORD))
    records[:, TARGET] = targets
    grams, exponents = (
        np.zeros((count, 2, size + 1, size + 1)),
        np.zeros((count, size + 1), np.int64),
    )
    return Problems(starts.copy(), starts.copy(), grams, exponents, np.zeros(starts.shape), records)


@kernel
def advance(problems: Problems, chosen: Ints, rows: Rows) -> None:
    """Judge the trial of each chosen problem that is still running, and propose the next.

    Run i of `rows` has the slopes and the residuals of problem `chosen[i]` at its trial.
    """
    problems, rows = borrowed((problems, rows))
    size = problems.parameters.shape[1]
    summary, gram = np.zeros((FIELDS, size + 1)), np.empty((2, size + 1, size + 1))
    for run in range(len(chosen)):
        index = chosen[run]
        record, exponents = problems.records[index], problems.exponents[index]
        if record[STATE] != RUNNING:
            continue
        first, stop = rows.starts[run], rows.starts[run + 1]
        for column in range(size + 1):
            if not record[STEPS]:
                length = length_of(rows.values[column, first:stop])
                exponents[column] = min(max(exponent_of(length), -1000), 1000)
            summary[EXPONENT, column] = exponents[column]
        gram.fill(0.0)
        add_rows(gram, rows, run, run + 1, summary, 1.0, 0, False)
        _step(problems, index, gram, stop - first)


@allocating
def _factor(gram: Floats, lengths: Floats, damping: float, rows: int) -> Elimination:
    size, reduced = len(lengths), gram.copy()
    noise = Noise(np.zeros(size + 1), np.zeros(size + 1), np.empty(0))
    for column in range(size):
        dd.add_to_entry(reduced, column, column, (damping * lengths[column] ** 2, 0.0))
        noise.magnitude[column] = math.sqrt(reduced[0, column, column])
    return eliminate(reduced, noise, size, size if damping else rows, np.empty((0, 0, 0, 0)))


@helper
def _offset(gram: Floats, factor: Elimination) -> float:
    last = gram.shape[1] - 1
    left = dd.negative((factor.pivots[0, last], factor.pivots[1, last]))
    return math.sqrt(max(dd.add(dd.entry(gram, last, last), left)[0], 0.0))


@helper
def _distance(factor: Elimination, lengths: Floats) -> float:
    """‖Dδ‖."""
    squares = 0.0
    for column in range(len(lengths)):
        squares += (factor.remainders[0, len(lengths), column] * lengths[column]) ** 2
    return math.sqrt(squares)


@allocating
def _step(problems: Problems, index: int, trial: Floats, rows: int) -> None:
    record, gram, lengths = problems.records[index], problems.grams[index], problems.lengths[index]
    parameters, exponents, size = (
        problems.parameters[index],
        problems.exponents[index],
        len(lengths),
    )
    is_first, is_finite = not record[STEPS], math.isfinite(trial.sum())
    record[STEPS] += 1
    if is_first and not is_finite:
        record[STATE] = UNDEFINED
        return
    factor = _factor(trial if is_finite else gram, lengths, 0.0, rows)
    success = 1.0 if is_first else -1.0
    if is_finite and not is_first:
        success = (gram[0, size, size] - trial[0, size, size]) / record[PREDICTED]
        # A change in the squares that is below their rounding says nothing, but the offset does.
        blur = 4 * _rounding(problems, index) * math.sqrt(gram[0, size, size])
        if record[PREDICTED] <= blur and trial[0, size, size] <= gram[0, size, size] + blur:
            success = 1.0 if _offset(trial, factor) < record[OFFSET] else -1.0
    if success > 1e-4:
        _accept(problems, index, trial, factor)
    else:
        factor = _factor(gram, lengths, 0.0, rows)
    if is_first:
        extent = 0.0
        for column in range(size):
            scaled = ldexp(parameters[column], exponents[column] - exponents[size])
            extent = math.hypot(extent, scaled * lengths[column])
        record[RADIUS] = _FIRST_RADIUS * (extent or math.sqrt(gram[0, size, size]))
    elif success < 0.25:
        record[RADIUS] = min(record[RADIUS], record[TAKEN]) * (0.5 if success > 0 else 0.25)
    elif success > 0.75:
        record[RADIUS] = max(record[RADIUS], 2 * record[TAKEN])

    rounding, sigma = _rounding(problems, index), math.sqrt(gram[0, size, size] / rows)
    if record[OFFSET] <= max(_TOLERANCE * sigma, rounding / 8):
        record[STATE] = CONVERGED
    elif not record[RADIUS] > rounding / 1000 or not _propose(problems, index, factor, rows):
        near = record[OFFSET] <= max(_STALLED_TOLERANCE * sigma, 4 * rounding)
        record[STATE] = CONVERGED if near else STALLED


@helper
def _accept(problems: Problems, index: int, trial: Floats, factor: Elimination) -> None:
    record, gram, lengths = problems.records[index], problems.grams[index], problems.lengths[index]
    record[OFFSET], record[RANK] = _offset(trial, factor), 0
    for row in range(len(lengths) + 1):
        for column in range(len(lengths) + 1):
            gram[0, row, column], gram[1, row, column] = dd.entry(trial, row, column)
    for column in range(len(lengths)):
        problems.parameters[index, column] = problems.trials[index, column]
        lengths[column] = max(lengths[column], math.sqrt(gram[0, column, column]))
        record[RANK] += factor.resolved[column]
    record[MOST_RANK] = max(record[MOST_RANK], record[RANK])


@helper
def _rounding(problems: Problems, index: int) -> float:
    """The length of the residuals' rounding error: the target's, and that of the parameters."""
    gram, exponents = problems.grams[index], problems.exponents[index]
    size = len(exponents) - 1
    total = ldexp(problems.records[index, TARGET], -exponents[size])
    for column in range(size):
        scaled = ldexp(problems.parameters[index, column], exponents[column] - exponents[size])
        total += abs(scaled) * math.sqrt(gram[0, column, column])
    return INPUT_ROUNDING * total


@allocating
def _propose(problems: Problems, index: int, undamped: Elimination, rows: int) -> bool:
    """Set the next trial, and say whether it is anywhere new."""
    record, gram, lengths = problems.records[index], problems.grams[index], problems.lengths[index]
    size, radius, factor, damping = len(lengths), record[RADIUS], undamped, 0.0
    for _ in range(30):
        distance = _distance(factor, lengths)
        if distance <= 1.1 * radius:
            break
        # Newton's method on 1/‖Dδ‖, which is nearly a line in λ, and approaches from below.
        bend = 0.0
        for row in range(size):
            part = 0.0
            for column in range(row + 1 if factor.resolved[row] else 0):
                pull = factor.remainders[0, size, column] * lengths[column] ** 2 / distance
                part += factor.remainders[0, row, column] * pull
            bend += part**2 / factor.pivots[0, row] if part else 0.0
        damping = max(damping + (distance - radius) / radius / bend, 1.5 * damping)
        factor = _factor(gram, lengths, damping, rows)
    record[TAKEN] = _distance(factor, lengths)
    record[PREDICTED] = _offset(gram, factor) ** 2 + damping * record[TAKEN] ** 2
    exponents, moves = problems.exponents[index], False
    for column in range(size):
        step = ldexp(-factor.remainders[0, size, column], exponents[size] - exponents[column])
        problems.trials[index, column] = problems.parameters[index, column] + step
        moves |= problems.trials[index, column] != problems.parameters[index, column]
    return moves
