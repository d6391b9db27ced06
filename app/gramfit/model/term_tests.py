"""Tests of a fit's terms."""

from collections import defaultdict

import numpy as np

from gramfit.design.levels import designs_of
from gramfit.design.specification import term_names
from gramfit.model.fit import Fit, projector_for, scaled_origin, solution_of
from gramfit.solver.basis import CONSTANT, RESPONSE
from gramfit.solver.projection import rotation
from gramfit.solver.solution import FROM_SUMS
from gramfit.stats.anova import AnovaRow, anova
from gramfit.stats.inference import effects


def anova_of(fit: Fit) -> list[AnovaRow]:
    """Return the sequential table, in the model's own order and under the fit's covariance."""
    design, solution = fit.design, fit.solution
    directions = np.eye(len(solution.kept))
    if design.coding.reported is not None:
        design = designs_of(design.spec, design.levels, design.layout)[0]
        residual = solution.squares.residual or FROM_SUMS
        solution = solution_of(design, fit.moments, residual=residual)
        literal = fit._replace(design=design, solution=solution, coefficients=solution.coefficients)
        directions = rotation(projector_for(fit), projector_for(literal), fit.moments.sums)
    explained = effects(solution, RESPONSE)
    if not design.spec.intercept and design.coding.shifted[-1]:
        # With no intercept to take it, the response's origin belongs to the terms.
        explained += effects(solution, CONSTANT) * scaled_origin(fit)
    names, axes = term_names(design.spec), defaultdict(list)
    for axis, column in enumerate(solution.kept.tolist()):
        if (term := design.coding.columns[column].term) >= 0:
            axes[names[term]].append(axis)
    return anova(fit.solution, fit.moments, explained, directions, axes, fit.covariance)
