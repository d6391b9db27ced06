"""White's errors for a whole batch of fits, which saves each small one a pass of its own.

A fit that has anything unusual about its scores is marked, to be made again by itself.
"""

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import Design
from gramfit.design.runs import arrange
from gramfit.model.batch import Assessed
from gramfit.runtime.jit import Fields, kernel
from gramfit.solver.basis import RESPONSE, Basis
from gramfit.solver.moments import Columns, Moments, member
from gramfit.solver.products import Rows
from gramfit.solver.projection import combinations_of, project_rows
from gramfit.solver.solution import FROM_SUMS, solve
from gramfit.solver.weights import scale_of
from gramfit.stats.fit_statistics import STATISTICS, CoefficientTable, FitStatistics
from gramfit.stats.inference import ErrorKind
from gramfit.stats.robust import LEVERAGE_POWERS
from gramfit.stats.verdict import INCOMPLETE

# float64 is enough for a meat whose eigenvalues are within this share of each other, and for a
# leverage that is this far from 1.
_ORDINARY = 1e-3


def with_white_errors(
    assessed: Assessed,
    design: Design,
    batch: Moments,
    block: DesignBlock,
    sets: Ints,
    kind: ErrorKind,
) -> Assessed:
    """Replace classical errors. `sets` says which member each of the block's rows belongs to."""
    count, size, first = len(batch.weights), len(design.names), int(design.spec.intercept)
    rows, _, bounds = arrange(block, design.layout, design.levels, sets)
    meats, roots, effects = *np.zeros((2, count, size, size)), np.zeros((count, size))
    parts = design.layout.columns, design.coding.basis, batch, rows
    _meats(meats, roots, effects, tuple(map(tuple, parts)), bounds, LEVERAGE_POWERS[kind])
    summaries = assessed.summaries.copy()
    statistics = FitStatistics(*summaries.T[:STATISTICS])
    table = CoefficientTable(*assessed.tables.transpose(1, 0, 2))
    with np.errstate(all="ignore"):
        if kind == "HC1":
            meats *= np.reshape(statistics.n / (statistics.n - size), (-1, 1, 1))
        values = np.linalg.eigvalsh(np.nan_to_num(meats, posinf=0.0, neginf=0.0))
        is_plain = values[:, 0] > _ORDINARY * np.maximum(values[:, -1], 1.0)
        is_plain &= np.isfinite(meats.sum(axis=(1, 2))) & (statistics.tested == size - first)
        meats[~is_plain] = np.eye(size)
        tested = effects[:, first:, None]
        wald = np.sum(tested * np.linalg.solve(meats[:, first:, first:], tested), axis=(1, 2))
        summaries[:, FitStatistics._fields.index("f_statistic")] = wald / (size - first)
        ratios = np.sqrt(np.sum(roots @ meats * roots, axis=2))
        # The interval's ends have lost digits beside a large estimate, which its error has not.
        errors, t = table.std_error * ratios, table.t_value / ratios
        reach = errors * assessed.quantiles[:, None]
        table = table._replace(
            std_error=errors,
            t_value=t,
            ci_lower=table.estimate - reach,
            ci_upper=table.estimate + reach,
        )
    is_plain &= np.isfinite(table).all(axis=(0, 2))
    summaries[~is_plain, STATISTICS] = INCOMPLETE
    return assessed._replace(tables=np.stack(table, axis=1), summaries=summaries)


@kernel
def _meats(
    meats: Floats, roots: Floats, effects: Floats, parts: Fields, bounds: Ints, power: int
) -> None:
    """All three are in a fit's orthonormal directions, and in units of its classical errors."""
    columns, basis = Columns(*parts[0]), Basis(*parts[1])
    batch, rows, size, none = Moments(*parts[2]), Rows(*parts[3]), meats.shape[1], np.empty(0)
    for index in range(len(meats)):
        moments = member(batch, index)
        fit = solve(columns, basis, moments, none, FROM_SUMS, np.empty((0, 0, 0, 0)), none)
        starts = rows.starts[bounds[index] : bounds[index + 1] + 1]
        first, stop = starts[0], starts[-1]
        if len(fit.kept) < size or stop - first <= size:
            continue
        own = Rows(
            rows.values[:, first:stop].copy(),
            rows.lows[:, first:stop].copy(),
            rows.errors[:, :0].copy(),
            none,
            rows.products,
            rows.pieces,
            starts - first,
            rows.columns[bounds[index] : bounds[index + 1]],
        )
        summary, working = moments.summary, fit.coefficients.working
        combinations = combinations_of(columns, basis, summary, working, fit.factor, fit.kept)
        found = project_rows(
            combinations, summary, size, own, np.arange(stop - first), fit.blur[-1], True
        )
        sigma, scale = (
            np.sqrt(fit.squares.residual / (stop - first - size)),
            scale_of(moments.weights),
        )
        for row in range(stop - first):
            weight = rows.weights[first + row] * scale if len(rows.weights) else 1.0
            spare = 1 - weight * found.squared_lengths[0, row]
            squares = (weight * found.residuals[0, row] / sigma) ** 2
            for _ in range(power):
                squares /= spare if spare > _ORDINARY else np.nan
            for a in range(size):
                for b in range(size):
                    meats[index, a, b] += (
                        squares * found.directions[a, row] * found.directions[b, row]
                    )
        for a in range(size):
            effects[index, a] = fit.reduced[a, RESPONSE] / np.sqrt(fit.factor.pivots[0, a]) / sigma
            for b in range(size):
                roots[index, a, b] = fit.root[a, b] / fit.unit_errors[a]
