"""Each row's fitted value, residual and influence."""

import math

import numpy as np

from gramfit.arrays import Floats
from gramfit.model.fit import Fit
from gramfit.solver.solution import unscale_all
from gramfit.stats.families import Family
from gramfit.stats.influence import Influence, deletion_measures

# Columns by their names in a reply, with an entry for each row of the table: NaN if it was left
# out.
ResidualTable = dict[str, Floats]

_ALWAYS = ("fitted", "residual", "leverage")
_BY_DELETION = ("cooks_distance", "studentized")


def empty_table(fit: Fit, rows: int) -> ResidualTable:
    """Return the columns that apply to a fit, to be filled in."""
    names = (
        _ALWAYS[: 2 + fit.has_leverage]
        + _BY_DELETION * bool(fit.has_leverage and (fit.scatters or fit.family))
        + ("deviance", "pearson") * bool(fit.family)
    )
    return dict(zip(names, np.full((len(names), rows), np.nan), strict=True))


def fill_rows(table: ResidualTable, fit: Fit, influence: Influence) -> None:
    """Fill in the entries of some rows."""
    scaled = np.array([influence.fitted, influence.residuals])
    fitted, residuals = unscale_all(scaled, int(fit.solution.exponents[-1]))
    cooks, studentized = deletion_measures(
        influence, fit.covariance.sigma, len(fit.solution.kept) - len(fit.pinned), fit.df_residual
    )
    found = dict(
        zip(
            _ALWAYS + _BY_DELETION,
            (fitted, residuals, influence.leverage, cooks, studentized),
            strict=True,
        )
    )
    if fit.family is not None:
        with np.errstate(all="ignore"):
            found |= _of_family(fit, fit.family, influence, fitted)
    for name, column in table.items():
        column[influence.rows] = found[name]


def _of_family(fit: Fit, family: Family, influence: Influence, eta: Floats) -> ResidualTable:
    """As R has them. A row with no working weight is fitted exactly, if only in the limit."""
    assert fit.own is not None
    y, weights = influence.observed, influence.weights / fit.moments.weight_scale
    terms, inside = family.terms(eta, y), weights > 0
    mean, own = np.where(inside, family.mean(eta), y), influence.prior
    deviance = np.where(inside, np.sign(terms.score) * np.sqrt(own * terms.deviance), 0.0)
    pearson = np.where(inside, terms.score * np.sqrt(own / terms.expected), 0.0)
    spare = np.where(influence.one_minus_leverage > 0, influence.one_minus_leverage, np.nan)
    studentized = np.sign(deviance) * np.sqrt(deviance**2 + influence.leverage * pearson**2 / spare)
    if fit.has_leverage and fit.covariance.df < math.inf:
        others = fit.own.statistics["deviance"] - deviance**2 / spare
        studentized /= np.sqrt(others / (fit.df_residual - 1))
    return {
        "fitted": mean,
        "residual": y - mean,
        "studentized": studentized,
        "deviance": deviance,
        "pearson": pearson,
    }
