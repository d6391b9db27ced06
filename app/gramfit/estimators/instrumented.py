"""Two-stage least squares. Its estimates and errors are fixest's.

It is least squares on the columns' projections on the instruments. The sums of those follow from
the sums of the columns themselves, so no row is needed.
"""

from dataclasses import dataclass

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.levels import Design, designs_of
from gramfit.errors import GramfitError, listed
from gramfit.estimators import Estimator
from gramfit.estimators.least_squares import squares_left
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Stage, solution_of, solved
from gramfit.solver import double_double as dd
from gramfit.solver.factor import SUM_ERROR
from gramfit.solver.projection import Projector, projector_of
from gramfit.solver.raw_columns import raw_combinations
from gramfit.solver.solution import NO_FLOORS, Solution
from gramfit.stats.fit_statistics import least_squares_statistics
from gramfit.stats.inference import Covariance, classical_sigma, overall_f


@dataclass(frozen=True)
class Instrumented(Estimator):
    """The covariance is σ²(X̂'WX̂)⁻¹, where σ is from the residuals of X itself."""

    def fit(self, data: DesignData) -> Fit:
        """Fit from the sums alone."""
        return two_stage(data, NO_FLOORS)


def two_stage(data: DesignData, floors: Floats) -> Fit:
    """Fit sums whose columns may have errors of those lengths."""
    (design, plain), (levels, layout, moments) = solved(data, floors), data.sums
    first = designs_of(data.spec.first_stage, levels, layout)[0]
    instruments = solution_of(first, moments, floors=floors)
    along = projector_of(
        layout.columns, first.coding.basis, moments, instruments, instruments.coefficients.working
    )
    directions = np.ascontiguousarray(along.combinations[:, :, 2 : 2 + along.rank])
    # Each summed column's coordinates along the instruments' orthonormal directions.
    coordinates = dd.matrix_product(dd.transpose(directions), moments.sums)
    projections = moments._replace(sums=dd.matrix_product(dd.transpose(coordinates), coordinates))
    solution = solution_of(design, projections, residual=plain.squares.residual, floors=floors)
    _check_identified(design, plain, solution)
    scorer = projector_of(
        layout.columns, design.coding.basis, moments, solution, solution.coefficients.working
    )
    solution = solution._replace(squares=squares_left(design, scorer, moments, plain))
    own = scorer.combinations[:, :, 2 : 2 + scorer.rank]
    own[:] = dd.matrix_product(directions, dd.matrix_product(coordinates, own.copy()))
    df = max(moments.n - len(solution.kept), 0)
    covariance = Covariance(classical_sigma(solution.squares.residual, float(df)), df)
    statistics = least_squares_statistics(solution, moments.weights, covariance.sigma)._replace(
        f_statistic=overall_f(solution, covariance)
    )
    raw = raw_combinations(layout.columns, design.coding.basis, moments.summary)
    exogenous = len(data.spec.terms) - data.spec.instrumented
    included = sum(first.coding.columns[column].term < exogenous for column in instruments.kept)

    columns = [
        k
        for k in design.order.tolist()
        if design.coding.columns[k].term >= exogenous and k in plain.kept
    ]
    instrumented = dd.transpose(raw[:, columns])
    estimates = dd.matrix_product(coordinates, instrumented)
    residuals = dd.plus_multiple(instrumented, -1.0, dd.matrix_product(directions, estimates))
    products = dd.matrix_product(
        dd.transpose(residuals), dd.matrix_product(moments.sums, residuals)
    )[0]
    stages = tuple(
        Stage(
            design.names[column],
            first,
            instruments._replace(squares=instruments.squares._replace(perfect=False)),
            _with_residual(along, residuals[:, :, at : at + 1]),
            estimates[0, included:, at],
            products.item(at, at)
            * bool(products[at, at] > SUM_ERROR**2 * plain.raw_gram[column, column]),
            products[at],
        )
        for at, column in enumerate(columns)
    )
    return Fit(
        design,
        moments,
        solution.coefficients,
        covariance,
        statistics,
        solution,
        plain,
        scorer=scorer,
        stages=stages,
    )


def _with_residual(projector: Projector, residual: Floats) -> Projector:
    combinations = projector.combinations.copy()
    combinations[:, :, 1:2] = residual
    return projector._replace(combinations=combinations, blur=0.0)


def _check_identified(design: Design, plain: Solution, projected: Solution) -> None:
    if np.array_equal(plain.kept, projected.kept):
        return
    exogenous = len(design.spec.terms) - design.spec.instrumented
    names = [design.names[k] for k in plain.kept if design.coding.columns[k].term >= exogenous]
    useful = max(len(names) - len(plain.kept) + len(projected.kept), 0)
    detail = (
        f"There are too few instruments: the instrumented columns ({listed(names)}) need "
        f"{len(names)}, and have {useful}. An instrument counts only if it moves them in a way "
        "that the other terms, effects and instruments do not. Add one, or instrument less."
    )
    raise GramfitError("invalid_formula", detail, option="formula")
