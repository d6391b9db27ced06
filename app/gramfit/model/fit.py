"""A fit: what every estimator returns, and all that predictions, tests and replies see."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gramfit.arrays import Floats
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import Design, designs_of, graded_is_better
from gramfit.design.runs import arrange
from gramfit.errors import Notice
from gramfit.model.design_data import DesignData
from gramfit.model.effects import Absorbed
from gramfit.solver.factor import UNSHARED
from gramfit.solver.moments import Moments
from gramfit.solver.projection import Projection, Projector, project, projector_of
from gramfit.solver.solution import (
    FROM_SUMS,
    NO_FLOORS,
    NO_PENALTIES,
    Coefficients,
    Solution,
    solve,
)
from gramfit.solver.variables import ORIGIN
from gramfit.stats.families import Family
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import Covariance, t_quantile
from gramfit.stats.intervals import Margin


class Particulars(NamedTuple):
    """Where a fit differs from least squares, as those that iterate do."""

    statistics: Mapping[str, float]  # those that apply to it, by their names in a reply
    checked: Moments  # the moments that the rank check is of
    findings: int  # which of the verdict's on those moments are true of this fit
    family: Family | None = None
    # Gives a block the weights and the response of the last normal equations, if they differ.
    working: Callable[[DesignBlock], DesignBlock] | None = None
    scatters: bool = False  # its residuals are those of least squares, with a spread of σ
    unbounded: tuple[int, ...] = ()  # the columns that have no finite estimate


class Stage(NamedTuple):
    """The regression of one instrumented column on the instruments."""

    term: str
    design: Design
    solution: Solution  # of the instruments, for their directions
    scorer: Projector  # whose residual is this column's
    estimates: Floats  # along the last directions, which the excluded instruments add
    squares: float  # of its residuals
    products: Floats  # of those with the residuals of each stage


class Path(NamedTuple):
    """The penalties that were tried, from the largest down."""

    value: float  # the one that was chosen
    penalties: Floats
    coefficients: Floats  # (penalties, columns), in the caller's units
    errors: Floats | None  # the mean deviance of the rows left out, if there were folds


class Fit(NamedTuple):
    """An estimate with its uncertainty. Coefficients and covariance are in the solver's units."""

    design: Design
    moments: Moments
    coefficients: Coefficients
    covariance: Covariance
    statistics: FitStatistics
    # The normal equations that were solved last. Their orthonormal directions are the covariance's
    # axes, and say which new rows can be estimated.
    solution: Solution
    # The design's own least-squares solution, for the rank and conditioning check.
    rank_check: Solution
    notices: tuple[Notice, ...] = ()  # what the estimator has to say of it
    own: Particulars | None = None
    # Gives the rows' residuals and scores, if those are not along the solution's own directions.
    scorer: Projector | None = None
    absorbed: Absorbed | None = None
    stages: tuple[Stage, ...] = ()
    path: Path | None = None
    pinned: tuple[int, ...] = ()  # the columns whose coefficients are at a bound

    @property
    def checked(self) -> Moments:
        """Return the moments that the rank check is of."""
        return self.own.checked if self.own else self.moments

    @property
    def family(self) -> Family | None:
        """Return the distribution of the target, if it is not normal."""
        return self.own.family if self.own else None

    @property
    def scatters(self) -> bool:
        """Say whether a new observation has an interval of its own."""
        return self.own.scatters if self.own else True

    @property
    def df_residual(self) -> float:
        """Return the number of rows, less all that was estimated."""
        effects = self.absorbed.parameters() if self.absorbed else 0
        return max(self.moments.n - len(self.rank_check.kept) - effects + len(self.pinned), 0)

    @property
    def has_leverage(self) -> bool:
        """Say whether its fitted values are a projection on the solution's directions."""
        return not (self.absorbed or self.stages or self.path)

    @property
    def has_intervals(self) -> bool:
        """Say whether predictions have intervals. The errors of absorbed effects are not known."""
        return self.has_inference and self.absorbed is None

    @property
    def has_inference(self) -> bool:
        """Say whether there are standard errors, if only of 0."""
        return self.covariance.sigma >= 0


def solved(data: DesignData, floors: Floats = NO_FLOORS) -> tuple[Design, Solution]:
    """Solve the normal equations, with the columns in whichever order is better."""
    levels, layout, moments = data.sums
    design, *others = designs_of(data.spec, levels, layout)
    solution = solution_of(design, moments, floors=floors)
    for graded in others:
        better = solution_of(graded, moments, floors=floors)
        if graded_is_better(len(solution.kept), len(better.kept), len(design.names)):
            design, solution = graded, better
    return design, solution


def solution_of(
    design: Design,
    moments: Moments,
    penalties: Floats = NO_PENALTIES,
    residual: float = FROM_SUMS,
    floors: Floats = NO_FLOORS,
) -> Solution:
    """Solve the normal equations of one design. `solve` describes the last three arguments."""
    return solve(
        design.layout.columns, design.coding.basis, moments, penalties, residual, UNSHARED, floors
    )


def projector_for(fit: Fit) -> Projector:
    """Prepare to apply a fit to rows."""
    columns, basis = fit.design.layout.columns, fit.design.coding.basis
    return projector_of(columns, basis, fit.moments, fit.solution, fit.coefficients.working)


def projected(fit: Fit, projector: Projector, block: DesignBlock) -> Projection:
    """Apply a fit to rows whose levels it knows."""
    rows, order, _ = arrange(block, fit.design.layout, fit.design.levels)
    return project(projector, rows, order, in_full=True)


def margin_of(fit: Fit, confidence: float) -> Margin:
    """Return what turns the fit's spreads into intervals of some coverage."""
    quantile = t_quantile(fit.covariance.df, confidence)
    return Margin(fit.covariance.sigma, quantile, fit.moments.weight_scale)


def scaled_origin(fit: Fit) -> float:
    """Return what the working response was shifted by, in the solver's units."""
    spec = fit.design.spec
    if not fit.design.coding.shifted[-1]:
        return 0.0
    origin = fit.moments.summary[ORIGIN, spec.variables[spec.target]]
    return math.ldexp(origin, -int(fit.solution.exponents[-1]))
