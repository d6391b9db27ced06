"""Writes a fit up as the reply."""

import math
from collections.abc import Sequence

import numpy as np

from app.errors import Notice, listed
from app.model.equation import curve_of, equation_of
from app.model.fit import Fit, statistics
from app.model.passes import TableFit
from app.model.verdict import Verdict, dropped_notice, notices_on, verdict_on
from app.schemas import reply
from app.stats.inference import coefficient_table


def report(result: TableFit, confidence: float, notices: list[Notice]) -> reply.FitReply:
    """The sections that every reply has. The caller fills `warnings` from `notices`."""
    fit, tally = result.fit, result.tally
    design, verdict = fit.design, verdict_on(fit)
    if tally.dropped:
        notices.append(dropped_notice(tally))
    notices += notices_on(fit, verdict)

    table = coefficient_table(fit.solution, fit.errors, confidence).tolist()
    coefficients: list[reply.Coefficient] = [
        {
            "term": term,
            "estimate": estimate,
            "std_error": error,
            "t_value": t,
            "p_value": p,
            "ci_lower": lower,
            "ci_upper": upper,
        }
        for term, estimate, error, t, p, lower, upper in zip(design.names, *table, strict=True)
    ]
    document: reply.FitReply = {
        "formula": design.spec.formula,
        "equation": equation_of(fit, table[0], verdict.large_offset),
        "coefficients": coefficients,
        "conditioning": _conditioning(fit, verdict, notices),
        "statistics": _statistics(fit, tally.dropped, notices),
        "warnings": [],
    }
    if math.isnan(sum(map(sum, table))):
        notices += _coefficient_notices(result, table)
    if design.coding.reported is not None:
        document["coefficients"] = [coefficients[index] for index in design.coding.reported]
    if design.spec.curve != "linear":
        a, b = curve_of(fit, table[0])
        document["curve"] = {"a": a, "b": b}
        if math.isnan(a):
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


def _conditioning(fit: Fit, verdict: Verdict, notices: list[Notice]) -> reply.Conditioning:
    raw, centred, _ = verdict.conditioning
    rank = len(fit.unpenalised.kept)
    multipliers = sum(abs(value) for _, found in verdict.aliased for value in found.values())
    if (rank and not math.isfinite(raw + centred)) or math.isnan(multipliers):
        notices.append(out_of_range("conditioning"))
    return {
        "status": verdict.status,
        "rank": rank,
        "columns": len(fit.design.names),
        "condition_number": raw,
        "centered_condition_number": centred,
        "aliased": [{"term": term, "depends_on": {**found}} for term, found in verdict.aliased],
    }


def _statistics(fit: Fit, dropped: int, notices: list[Notice]) -> reply.Statistics:
    found = statistics(fit)
    if fit.errors.sigma > 0:
        if math.isnan(found.f_statistic):
            reason = "the model has no term to test"
            if len(fit.solution.kept) > fit.solution.squares.spans_constant:
                reason = (
                    "the robust covariance is singular, as it is with fewer clusters than terms"
                )
            notices.append(Notice("undefined", f"F is null: {reason}."))
        if math.isnan(found.residual_std_error):
            notices.append(out_of_range("statistics"))
    return {
        "n": fit.moments.rows,
        "n_dropped": dropped,
        "df_residual": fit.df_residual,
        "r_squared": found.r_squared,
        "adjusted_r_squared": found.adjusted_r_squared,
        "residual_std_error": found.residual_std_error,
        "f_statistic": found.f_statistic,
        "f_p_value": found.f_p_value,
        "log_likelihood": found.log_likelihood,
        "aic": found.aic,
        "bic": found.bic,
    }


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
