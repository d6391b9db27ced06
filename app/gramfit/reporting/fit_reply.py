"""Writes a fit up as the reply."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gramfit.design.levels import Design
from gramfit.errors import Notice, listed
from gramfit.model.accumulate import TableFit
from gramfit.model.fit import Fit, fit_figures
from gramfit.model.verdict import Verdict, notices_on, verdict_on
from gramfit.reporting.equation import curve_of, equation_of, shifted_equation_of
from gramfit.schemas import reply
from gramfit.stats import fit_statistics
from gramfit.stats.fit_statistics import f_p_value, t_p_value


def document_of(
    design: Design, equation: str, table: Sequence[Sequence[float]], overall: Sequence[float]
) -> reply.FitReply:
    """From a fit's figures, as if all were well."""
    r_squared, adjusted, sigma, f, likelihood, aic, bic, n, rank, tested, df, raw, centred = overall
    n, rank = int(n) if n.is_integer() else n, int(rank)
    coefficients: list[reply.Coefficient] = [
        {
            "term": term,
            "estimate": estimate,
            "std_error": error,
            "t_value": t,
            "p_value": t_p_value(t, df),
            "ci_lower": lower,
            "ci_upper": upper,
        }
        for term, estimate, error, t, lower, upper, _ in zip(design.names, *table, strict=True)
    ]
    if design.coding.reported is not None:
        coefficients = [coefficients[index] for index in design.coding.reported]
    document: reply.FitReply = {
        "formula": design.spec.formula,
        "equation": equation,
        "coefficients": coefficients,
        "conditioning": {
            "status": "ok",
            "rank": rank,
            "columns": len(coefficients),
            "condition_number": raw,
            "centered_condition_number": centred,
            "aliased": [],
        },
        "statistics": {
            "n": n,
            "n_dropped": 0,
            "df_residual": n - rank if n > rank else 0,
            "r_squared": r_squared,
            "adjusted_r_squared": adjusted,
            "residual_std_error": sigma,
            "f_statistic": f,
            "f_p_value": f_p_value(f, tested, df),
            "log_likelihood": likelihood,
            "aic": aic,
            "bic": bic,
        },
        "warnings": [],
    }
    if design.spec.curve != "linear":
        a, b = curve_of(design, table[fit_statistics.ESTIMATE])
        document["curve"] = {"a": a, "b": b}
    return document


def warnings_of(notices: Iterable[Notice]) -> list[reply.FitWarning]:
    return [{"code": code, "message": text} for code, text in dict.fromkeys(notices)]


def report(result: TableFit, confidence: float, notices: list[Notice]) -> reply.FitReply:
    """Any fit, with a notice for whatever is amiss. The caller fills `warnings` from them."""
    fit = result.fit
    design, verdict = fit.design, verdict_on(fit)
    notices += notices_on(fit, verdict)
    table, overall = (part.tolist() for part in fit_figures(fit, confidence))
    overall[fit_statistics.RANK] = len(fit.unpenalised.kept)
    overall[fit_statistics.RAW_CONDITION :] = verdict.conditioning[:2]
    if verdict.large_offset:
        equation = shifted_equation_of(fit)
    else:
        equation = equation_of(
            design, table[fit_statistics.ESTIMATE], table[fit_statistics.CANCELLATION]
        )
    document = document_of(design, equation, table, overall)
    _add_verdict(document["conditioning"], verdict, notices)
    notices += _statistics_notices(fit, overall)
    if math.isnan(sum(map(sum, table))):
        notices += _coefficient_notices(result, table[: fit_statistics.CANCELLATION])
    if "curve" in document and math.isnan(document["curve"]["a"] or 0):
        message = (
            "The curve's a is beyond float64, as x is far from 0. The equation gives it in "
            "shifted form."
        )
        notices.append(Notice("undefined", message))
    return document


def out_of_range(what: str) -> Notice:
    return Notice(
        "undefined",
        f"Some numbers in {what} are beyond the range of float64, and null. Change the data's "
        "units.",
    )


def _add_verdict(section: reply.Conditioning, verdict: Verdict, notices: list[Notice]) -> None:
    raw, centred, _ = verdict.conditioning
    multipliers = sum(abs(value) for _, found in verdict.aliased for value in found.values())
    if (section["rank"] and not math.isfinite(raw + centred)) or math.isnan(multipliers):
        notices.append(out_of_range("conditioning"))
    section["status"] = verdict.status
    section["aliased"] = [{"term": t, "depends_on": {**found}} for t, found in verdict.aliased]


def _statistics_notices(fit: Fit, overall: Sequence[float]) -> list[Notice]:
    notices = []
    if fit.errors.sigma > 0 and math.isnan(overall[fit_statistics.F_VALUE]):
        reason = "the model has no term to test"
        if overall[fit_statistics.TESTED]:
            reason = "the robust covariance is singular, as it is with fewer clusters than terms"
        notices.append(Notice("undefined", f"F is null: {reason}."))
    if fit.errors.sigma > 0 and math.isnan(overall[fit_statistics.SIGMA]):
        notices.append(out_of_range("statistics"))
    return notices


def _coefficient_notices(result: TableFit, table: Sequence[Sequence[float]]) -> list[Notice]:
    """For nulls that neither aliasing nor a degenerate fit accounts for."""
    fit = result.fit
    kept = np.array(table)[:, fit.solution.kept]
    estimates, errors, t_values = kept[:3]
    notices = []
    beyond = np.isnan(estimates)
    if fit.errors.sigma > 0:
        untestable = np.isnan(t_values)
        beyond |= np.isnan(kept).any(axis=0) & ~untestable
        if untestable.any():
            names = listed([fit.design.names[column] for column in fit.solution.kept[untestable]])
            reason = "their robust standard error is 0"
            if np.isnan(errors[untestable]).any() and result.forced_rows:
                reason = (
                    f"they depend on rows of leverage 1 ({listed(result.forced_rows)}), where HC2 "
                    "and HC3 are 0/0. Use HC1, or remove the terms that fit single rows"
                )
            notices.append(Notice("undefined", f"Tests of {names} are null: {reason}."))
    return [*notices, out_of_range("coefficients")] if beyond.any() else notices
