"""The sections that `include` asks for."""

import math
from collections.abc import Collection
from typing import cast

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.costs import VALUES_PER_BYTE, name_bytes, text_bytes
from gramfit.design.specification import Specification
from gramfit.design.terms import term_name
from gramfit.errors import Notice, listed
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit
from gramfit.model.inflation import generalised_inflation
from gramfit.model.lack_of_fit import LackOfFit
from gramfit.model.queries import Queries
from gramfit.model.residual_table import ResidualTable
from gramfit.model.residuals import Examined
from gramfit.model.summing import Sums
from gramfit.model.tally import Tally
from gramfit.model.validation import Validation
from gramfit.reporting.answers import VALUES_PER_ANSWER
from gramfit.reporting.warnings import out_of_range
from gramfit.runtime.limits import Limits
from gramfit.schemas import question_replies, reply
from gramfit.schemas.question_options import Section
from gramfit.stats import matrices
from gramfit.stats.diagnostics import Test, variance_inflation


def values_in_reply(
    spec: Specification,
    sums: Sums,
    include: Collection[Section],
    asked: Queries,
    rows: int,
    fits: int,
) -> int:
    """Estimate how many numbers the replies to some fits hold, with text counted by its length.

    `rows` is for all the fits together.
    """
    columns = len(sums.layout.keys)
    matrices = len({"covariance", "correlation", "normal_equations", "model"}.intersection(include))
    # The coefficients and the equation have every name, and so may each section.
    text = (2 + len(include)) * (name_bytes(spec, sums.levels) + text_bytes([spec.formula]))
    each = 16 + 7 * columns + matrices * columns**2 + VALUES_PER_ANSWER * asked.size
    return fits * (each + int(text * VALUES_PER_BYTE)) + 7 * rows * ("residuals" in include)


def add_sections(
    document: reply.FitReply,
    result: Examined,
    data: DesignData,
    include: Collection[Section],
    notices: list[Notice],
) -> None:
    """Add the sections that need no contrasts, and to `notices` the reason for any null in it."""
    fit = result.fit
    if "covariance" in include:
        document["covariance"] = _covariance(fit, notices)
    if "correlation" in include:
        document["correlation"] = correlation = correlation_of(fit)
        if math.isnan(correlation["matrix"][-1][-1]) and not fit.rank_check.squares.constant:
            message = "The target is the same in every row, so its correlations are null."
            notices.append(Notice("undefined", message))
    if "normal_equations" in include:
        document["normal_equations"] = _normal_equations(fit, notices)
    if result.table is not None:
        document["residuals"] = _residuals(fit, result.table, data.tally, notices)
    if "diagnostics" in include:
        document["diagnostics"] = _diagnostics(result, data.limits, notices)
    if result.validation is not None:
        folds, rmse, r_squared = result.validation
        document["cross_validation"] = {"folds": folds, "rmse": rmse, "r_squared": r_squared}
        notices += validation_notices(result.validation)
    if result.lack_of_fit is not None:
        document["lack_of_fit"] = _lack_of_fit(result.lack_of_fit, fit, notices)


def _names(fit: Fit, columns: Ints) -> list[str]:
    return [fit.design.names[column] for column in columns.tolist()]


def _square(matrix: Floats, order: Ints) -> Floats:
    return np.ascontiguousarray(matrix[np.ix_(order, order)])


def _centred(fit: Fit) -> Floats:
    return matrices.centred_gram(
        fit.design.layout.columns, fit.design.coding.deviations, fit.checked
    )


def _covariance(fit: Fit, notices: list[Notice]) -> reply.Covariance:
    raw, order = fit.coefficients.raw.copy(), fit.design.order
    raw[list(fit.pinned)] = np.nan
    solution = fit.solution._replace(coefficients=fit.coefficients._replace(raw=raw))
    matrix = matrices.covariance(solution, fit.covariance)
    estimated = fit.covariance.sigma >= 0 and fit.covariance.unknown is None
    if estimated and np.isnan(_square(matrix, np.flatnonzero(~np.isnan(raw)))).any():
        notices.append(out_of_range("covariance"))
    return {"terms": _names(fit, order), "matrix": _square(matrix, order)}


def correlation_of(fit: Fit) -> reply.Correlation:
    """Return the correlations of the columns that vary, and of the target."""
    centred, order = _centred(fit), fit.design.order
    if fit.rank_check.squares.constant:
        centred[-1, -1] = 0.0
    # A column that varies by no more than its rounding is as constant here as it is to the rank.
    noise = (
        fit.rank_check.factor.tolerances[: len(order)]
        * ~fit.rank_check.factor.resolved[: len(order)]
    )
    varying = order[np.sqrt(centred.diagonal()[order]) > noise[order]]
    return {
        "names": [*_names(fit, varying), term_name(fit.design.spec.target)],
        "matrix": matrices.correlation(_square(centred, np.append(varying, -1))),
    }


def _normal_equations(fit: Fit, notices: list[Notice]) -> reply.NormalEquations:
    xtx, xty = matrices.normal_equations(fit.solution, fit.moments)
    if np.isnan(xtx).any() or np.isnan(xty).any():
        notices.append(out_of_range("normal_equations"))
    order = fit.design.order
    return {"terms": _names(fit, order), "xtx": _square(xtx, order), "xty": xty[order]}


def _residuals(
    fit: Fit, table: ResidualTable, tally: Tally, notices: list[Notice]
) -> reply.Residuals:
    leverage, singletons = (
        table.get("leverage", table["residual"]),
        fit.absorbed.singletons if fit.absorbed else 0,
    )
    if weightless := int(np.isnan(leverage).sum()) - tally.dropped - singletons:
        message = (
            f"Rows of weight 0 ({weightless:,}) are no part of the fit, and null in residuals."
        )
        notices.append(Notice("undefined", message))
    if fit.covariance.sigma > 0 and "studentized" in table:
        rows = np.flatnonzero(
            np.isnan(table["cooks_distance"] + table["studentized"]) & ~np.isnan(leverage)
        )
        if len(rows):
            message = (
                "Cook's distance or the studentized residual is null in rows "
                f"{listed(rows[:8].tolist(), len(rows))}: without such a row, the rest cannot "
                "estimate the fit or its error."
            )
            notices.append(Notice("undefined", message))
    return cast(reply.Residuals, table)


def _diagnostics(result: Examined, limits: Limits, notices: list[Notice]) -> reply.Diagnostics:
    fit, (durbin_watson, breusch_pagan, jarque_bera) = result.fit, result.tests
    factors = variance_inflation(fit.rank_check, _centred(fit)).tolist()
    vif: dict[str, float | None] = {}
    for column in fit.design.order.tolist()[fit.design.spec.intercept :]:
        # A column that the model has twice is aliased the second time.
        vif.setdefault(fit.design.names[column], factors[column])
    if fit.covariance.sigma > 0 and math.isnan(breusch_pagan.statistic + jarque_bera.statistic):
        message = "A test in diagnostics is null: the residuals, or the predictors, do not vary."
        notices.append(Notice("undefined", message))
    gvif = generalised_inflation(fit, factors, limits)
    if len(fit.rank_check.kept) == len(factors) and (
        own := [t for t, v in gvif.items() if math.isnan(v)]
    ):
        message = f"The generalised VIF of {listed(own)} is null, since it holds the constant."
        notices.append(Notice("undefined", message))
    return {
        "vif": vif,
        "gvif": {**gvif},
        "durbin_watson": durbin_watson,
        "breusch_pagan": _test(breusch_pagan),
        "jarque_bera": _test(jarque_bera),
    }


def _test(test: Test) -> reply.ResidualTest:
    return {"statistic": test.statistic, "p_value": test.p_value}


def _lack_of_fit(found: LackOfFit, fit: Fit, notices: list[Notice]) -> question_replies.LackOfFit:
    if math.isnan(found.f) and fit.covariance.sigma > 0:
        reason = "the rows that have the same predictors do not differ in the target"
        if found.df_pure_error <= 0:
            reason = "no two rows have the same predictors. It needs replicates"
        elif found.df <= 0:
            reason = "the model has a coefficient for each distinct point, so it cannot miss one"
        notices.append(Notice("undefined", f"lack_of_fit is null: {reason}."))
    f, df, pure_df, p_value = found
    return {"f": f, "df": df, "df_pure_error": pure_df, "p_value": p_value}


def validation_notices(found: Validation) -> list[Notice]:
    """Explain a cross-validation that has no error to give."""
    if not math.isnan(found.rmse):
        return []
    message = (
        "The cross-validation is null: some rows cannot be predicted without their own fold, as "
        "when a level occurs in one fold alone. Join or remove rare levels, or use fewer terms."
    )
    return [Notice("undefined", message)]
