"""Fits a nonlinear function to each of several sets of rows, all at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.formula.derivatives import Program
from gramfit.solver.outer_products import rows_of_vectors
from gramfit.solver.trust_region import RUNNING, STATE, Problems, advance, problems_from

# What a step of a program costs for a row, and what an iteration costs besides, in steps of work.
_ROW_STEPS, _ITERATION_STEPS = 4, 100_000


class Sets(NamedTuple):
    """Sets of rows, one after another. None is empty."""

    data: Sequence[Floats]  # what the function reads
    observed: Floats
    weights: Floats  # empty if there are none
    sizes: Ints

    @property
    def starts(self) -> Ints:
        """Return where each set begins, and then the number of rows."""
        return np.append(0, np.cumsum(self.sizes))

    def each_row(self, values: Floats) -> Floats:
        """Repeat a value for each set, along the last axis, so that it lines up with the rows."""
        return values if len(self.sizes) == 1 else np.repeat(values, self.sizes, axis=-1)

    def totals(self, values: Floats) -> Floats:
        """Return each set's weighted sum of a value for each row."""
        weighted = values * self.weights if len(self.weights) else values
        return np.add.reduceat(weighted, self.starts[:-1], axis=-1)

    def only(self, chosen: Ints) -> Sets:
        """Return some of the sets, in ascending order."""
        flags = np.zeros(len(self.sizes), np.bool_)
        flags[chosen] = True
        rows = np.flatnonzero(np.repeat(flags, self.sizes))
        weights = self.weights[rows] if len(self.weights) else self.weights
        return Sets(
            [part[rows] for part in self.data], self.observed[rows], weights, self.sizes[chosen]
        )


def minimised(
    program: Program, sets: Sets, starts: Floats, most: int, spend: Callable[[int], None]
) -> Problems:
    """Take up to `most` steps from each set's own parameters, (sets, parameters)."""
    size, chosen = starts.shape[1], np.arange(len(starts))
    # Within a set only the weights' ratios matter.
    roots = (
        np.sqrt(sets.weights / sets.each_row(np.maximum.reduceat(sets.weights, sets.starts[:-1])))
        if len(sets.weights)
        else sets.weights
    )
    sets = sets._replace(weights=roots)
    targets = np.hypot.reduceat(
        sets.observed * roots if len(roots) else sets.observed, sets.starts[:-1]
    )
    problems, rows = problems_from(starts, np.abs(targets)), None
    for _ in range(most):
        running = np.flatnonzero(problems.records[chosen, STATE] == RUNNING)
        if not len(running):
            break
        if rows is None or len(running) < 0.8 * len(chosen):
            sets, chosen = (sets.only(running), chosen[running]) if rows else (sets, chosen)
            rows = rows_of_vectors(np.empty((size + 1, len(sets.observed))), sets.starts)
        values = rows.values
        spend(
            _ITERATION_STEPS
            + values.shape[1] * (_ROW_STEPS * len(program) + size**2)
            + len(chosen) * size**3
        )
        fitted = program.run(list(sets.each_row(problems.trials[chosen].T)), sets.data, values[:-1])
        with np.errstate(all="ignore"):
            np.subtract(sets.observed, fitted, out=values[-1])
            if len(sets.weights):
                values *= sets.weights
        advance(problems, chosen, rows)
    return problems
