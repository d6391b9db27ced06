"""Cross-validation: the error of predicting rows that the fit has not seen."""

import math
from collections.abc import Callable
from typing import NamedTuple

from gramfit.errors import GramfitError
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, projector_for
from gramfit.model.folds import training_sets
from gramfit.runtime.job import raise_if_cancelled
from gramfit.solver.basis import CONSTANT
from gramfit.solver.moments import Moments
from gramfit.solver.projection import squared_errors
from gramfit.solver.solution import unscale


class Validation(NamedTuple):
    """The errors pooled over all rows. NaN if some row cannot be predicted without its fold."""

    folds: int
    rmse: float
    r_squared: float


def validation_of(fit: Fit, folds: int, squares: float) -> Validation:
    """Describe a weighted sum of squared errors, which is in the solver's units of the fit."""
    whole = fit.rank_check
    rmse = math.sqrt(squares / whole.gram[0, CONSTANT, CONSTANT])
    r_squared = math.nan if whole.squares.constant else 1 - squares / whole.squares.total
    return Validation(folds, unscale(rmse, whole.exponents[-1]), r_squared)


def by_folds(fit: Fit, data: DesignData, refit: Callable[[DesignData], Fit]) -> Validation:
    """Fit all folds but one, for each in turn. Only their sums are needed."""
    assert data.folds is not None
    if (count := len(data.folds.moments.weights)) < 2:
        detail = "The rows are all in one fold. Give folds a column with several labels."
        raise GramfitError("invalid_option", detail, option="folds")
    squares = 0.0
    for others, own in training_sets(data.folds):
        raise_if_cancelled()
        trained = refit(DesignData(data.spec, others, data.limits))
        if len(trained.solution.kept) < len(fit.solution.kept):
            return Validation(count, math.nan, math.nan)
        squares += fold_squares(fit, trained, own)
    return validation_of(fit, count, squares)


def fold_squares(whole: Fit, trained: Fit, fold: Moments) -> float:
    """Return a fit's weighted squared errors on a fold, in the solver's units of the whole fit."""
    squares = squared_errors(trained.design.layout.columns, projector_for(trained), fold)
    exponent = 2 * int(trained.solution.exponents[-1] - whole.solution.exponents[-1])
    return unscale(squares, exponent + fold.weight_power - whole.moments.weight_power)
