"""Minimises ½ ‖y − Xβ‖² + Σ lasso |β| + ½ Σ ridge β² within bounds, exactly, from the Gram matrix.

Each coefficient is either held, at 0 or a bound, or free with a known sign. The free ones have
normal equations of their own. A step goes towards their solution until one of them must be held,
and at that solution the held one that gains most is freed. Everything is in double-double.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.runtime.jit import Fields, borrowed, helper, kernel
from gramfit.solver import double_double as dd
from gramfit.solver import updated_factor as ldl
from gramfit.solver.factor import SUM_ERROR
from gramfit.solver.updated_factor import put

# A gain below this share of the penalty is the rounding of the penalty itself.
_TIED = 4e-15
# Python gets a turn after about so many operations.
_TURN = 50_000_000
_FREE, _FACTORED = range(2)


class _Problem(NamedTuple):
    gram: Floats  # (2, columns + 1, columns + 1), with the response last
    lasso: Floats
    ridge: Floats
    lower: Floats
    upper: Floats
    tolerances: Floats  # a column's remainder on the free ones is noise unless it is longer


class _State(NamedTuple):
    beta: Floats  # (2, 1, columns)
    gradient: Floats  # the same shape: X'(y − Xβ)
    signs: Floats  # 0 for those that are held
    order: Ints  # the free columns, as the factor has them
    counts: Ints  # how many are free, and how many of those the factor has
    factor: Floats
    step: Floats  # (2, 1, columns), by place in `order`
    spent: Mask  # freeing these has been found to gain nothing


class ActiveSet:
    """Solves one problem after another, each from the solution of the last."""

    def __init__(
        self, lower: Floats, upper: Floats, tolerances: Floats, spend: Callable[[int], None]
    ) -> None:
        size, self._spend = len(lower), spend
        self._last = _Problem(np.empty(0), lower, lower, lower, upper, tolerances)
        beta, gradient, step = np.zeros((3, 2, 1, size))
        beta[0, 0] = np.clip(0.0, lower, upper)
        order, counts = np.zeros(size, np.int64), np.zeros(2, np.int64)
        factor, spent = np.empty((2, size, size)), np.zeros(size, np.bool_)
        self._state = _State(beta, gradient, np.zeros(size), order, counts, factor, step, spent)

    @property
    def gradient(self) -> Floats:
        """Return X'(y − Xβ) at the last solution."""
        gradient: Floats = self._state.gradient[0, 0]
        return gradient

    def solve(self, gram: Floats, lasso: Floats, ridge: Floats) -> Floats:
        """Return β as (2, columns)."""
        last, state = self._last, self._state
        is_new = gram is not last.gram
        if is_new or ridge.any() or last.ridge.any():
            state.counts[_FACTORED] = 0
        self._last = _Problem(gram, lasso, ridge, *last[3:])
        state.spent.fill(False)
        done = False
        while not done:
            done, work = _advance(tuple(self._last), tuple(state), is_new)
            self._spend(4 * work)
        return state.beta[:, 0].copy()


@kernel
def _advance(of_problem: Fields, of_state: Fields, is_new: bool) -> tuple[bool, int]:
    problem, state = borrowed((_Problem(*of_problem), _State(*of_state)))
    counts, size, work = state.counts, len(state.signs), 0
    if is_new:
        _update_gradient(problem, state)
    while counts[_FACTORED] < counts[_FREE]:
        column = state.order[counts[_FACTORED]]
        work += counts[_FACTORED] ** 2 // 2
        if not _factored(problem, state, column):
            _forget(state, counts[_FACTORED])
    freed = -1
    while work < _TURN:
        count = counts[_FREE]
        work += (count + 10) * (size + count)
        for k in range(count):
            put(
                state.step,
                0,
                k,
                _slope(problem, state, state.order[k], state.signs[state.order[k]]),
            )
        ldl.forward(state.factor, count, state.step)
        ldl.backward(state.factor, count, state.step)
        blocked, length = _move(problem, state, count, 1.0)
        if blocked >= 0:
            state.spent[state.order[blocked]] |= state.order[blocked] == freed and length == 0
            _hold(state, blocked)
            continue
        freed, direction, gain = _most_gained(problem, state)
        if freed < 0:
            return True, work
        state.signs[freed] = _sign(state.beta[0, 0, freed], direction)
        state.order[count] = freed
        counts[_FREE] += 1
        if not _factored(problem, state, freed):
            _exchange(problem, state, direction, gain)
    return False, work


@helper
def _update_gradient(problem: _Problem, state: _State) -> None:
    size = len(state.signs)
    for column in range(size):
        put(state.gradient, 0, column, dd.entry(problem.gram, size, column))
    for column in range(size):
        own = dd.negative(dd.entry(state.beta, 0, column))
        dd.add_row_multiple(state.gradient, 0, own, problem.gram, column, 0, size)


@helper
def _slope(problem: _Problem, state: _State, column: int, sign: float) -> dd.Pair:
    """How fast the objective falls as a coefficient of that sign rises."""
    shrinking = dd.multiply((-problem.ridge[column], 0.0), dd.entry(state.beta, 0, column))
    slope = dd.add(dd.entry(state.gradient, 0, column), shrinking)
    return dd.add(slope, (-sign * problem.lasso[column], 0.0))


@helper
def _sign(value: float, direction: float) -> float:
    return direction if value == 0 else math.copysign(1.0, value)


@helper
def _most_gained(problem: _Problem, state: _State) -> tuple[int, float, float]:
    size, gram = len(state.signs), problem.gram
    magnitude = math.sqrt(abs(gram[0, size, size]))
    for column in range(size):
        magnitude += abs(state.beta[0, 0, column]) * math.sqrt(abs(gram[0, column, column]))
    best, steepest = (-1, 0.0, 0.0), 0.0
    for column in range(size):
        if state.signs[column] or state.spent[column]:
            continue
        value = state.beta[0, 0, column]
        length = math.sqrt(abs(gram[0, column, column]) + problem.ridge[column])
        noise = _TIED * problem.lasso[column] + SUM_ERROR**2 * magnitude * length
        for direction, end in ((1.0, problem.upper[column]), (-1.0, problem.lower[column])):
            gain = direction * _slope(problem, state, column, _sign(value, direction))[0]
            if value != end and gain > noise and gain > steepest * length:
                best, steepest = (column, direction, gain), gain / length
    return best


@helper
def _factored(problem: _Problem, state: _State, column: int) -> bool:
    """Add the next free column to the factor, unless it depends on those before it."""
    count = state.counts[_FACTORED]
    for k in range(count):
        put(state.step, 0, k, dd.entry(problem.gram, column, state.order[k]))
    own = dd.add(dd.entry(problem.gram, column, column), (problem.ridge[column], 0.0))
    pivot = dd.add(own, dd.negative(ldl.forward(state.factor, count, state.step)))
    if not pivot[0] > problem.tolerances[column] ** 2:
        return False
    ldl.append(state.factor, count, state.step, pivot)
    state.counts[_FACTORED] += 1
    return True


@helper
def _move(problem: _Problem, state: _State, count: int, most: float) -> tuple[int, float]:
    """Go along the step until a coefficient must be held. Return its place, and how far it was."""
    blocked, length, stop = -1, (most, 0.0), 0.0
    for k in range(count):
        column, step = state.order[k], dd.entry(state.step, 0, k)
        end = problem.upper[column] if step[0] > 0 else problem.lower[column]
        if problem.lasso[column] > 0 and step[0] * state.signs[column] < 0:
            end = min(end, 0.0) if step[0] > 0 else max(end, 0.0)
        if step[0] and math.isfinite(end):
            room = dd.divide(dd.add((end, 0.0), dd.negative(dd.entry(state.beta, 0, column))), step)
            if room[0] <= length[0]:
                blocked, length, stop = k, room if room[0] > 0 else (0.0, 0.0), end
    if math.isfinite(length[0]):
        for k in range(count):
            change = dd.multiply(length, dd.entry(state.step, 0, k))
            dd.add_to_entry(state.beta, 0, state.order[k], change)
        if blocked >= 0:
            put(state.beta, 0, state.order[blocked], (stop, 0.0))
        _update_gradient(problem, state)
    return blocked, length[0]


@helper
def _exchange(problem: _Problem, state: _State, direction: float, gain: float) -> None:
    """The column just freed depends on the others, so it can take one's place at no cost in fit."""
    count, size = state.counts[_FACTORED], len(state.signs)
    column, blocked = state.order[count], -1
    if gain > problem.tolerances[column] * math.sqrt(abs(problem.gram[0, size, size])):
        ldl.backward(state.factor, count, state.step)
        for k in range(count):
            put(state.step, 0, k, dd.multiply((-direction, 0.0), dd.entry(state.step, 0, k)))
        put(state.step, 0, count, (direction, 0.0))
        blocked = _move(problem, state, count + 1, math.inf)[0]
    state.spent[column] = blocked < 0
    _forget(state, count)
    if 0 <= blocked < count:
        _hold(state, blocked)


@helper
def _hold(state: _State, at: int) -> None:
    ldl.remove(state.factor, state.counts[_FACTORED], at, state.step)
    state.counts[_FACTORED] -= 1
    _forget(state, at)


@helper
def _forget(state: _State, at: int) -> None:
    state.signs[state.order[at]] = 0.0
    state.counts[_FREE] -= 1
    for k in range(at, state.counts[_FREE]):
        state.order[k] = state.order[k + 1]
