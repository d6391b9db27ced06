"""Writes a fit up as the reply: by itself, or each one of a batch."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gramfit.design.formula.expression import written
from gramfit.design.levels import Design
from gramfit.design.specification import Specification
from gramfit.errors import Notice, listed
from gramfit.model.batch import Assessed
from gramfit.model.fit import Fit
from gramfit.model.residuals import Examined
from gramfit.model.tally import Tally
from gramfit.reporting.equation import (
    curve_equation_of,
    curve_of,
    equation_of,
    shifted_equation_of,
    with_link,
)
from gramfit.reporting.warnings import (
    ABOUT_INFERENCE,
    conditioning_notice,
    dropped_notice,
    out_of_range,
    plain_notices,
    rank_notice,
    warnings_of,
)
from gramfit.reporting.wide import add_particulars
from gramfit.runtime.job import reserve
from gramfit.schemas import reply
from gramfit.solver.solution import dependency
from gramfit.stats import verdict as found
from gramfit.stats.fit_statistics import (
    STATISTICS,
    TABLE_ROWS,
    CoefficientTable,
    FitStatistics,
    fill_table,
)
from gramfit.stats.inference import Covariance, f_p_value, spread_along, t_p_value, t_quantile
from gramfit.stats.verdict import Verdict, verdict_on

# Any other finding takes the solution to explain, which a batch does not keep.
_NEEDS_NO_SOLUTION = found.BINARY_TARGET


def report(result: Examined, confidence: float, notices: list[Notice]) -> reply.FitReply:
    """Write up any fit, and add to `notices` whatever is amiss. The caller fills `warnings`."""
    fit, design = result.fit, result.fit.design
    columns, basis, intercept = design.layout.columns, design.coding.basis, design.spec.intercept
    verdict = verdict_on(fit.rank_check, columns, basis, fit.checked, intercept, True)
    findings = verdict.findings if fit.own is None else verdict.findings & fit.own.findings
    if fit.path is not None:  # which is the remedy that this would name
        findings &= ~found.ILL_CONDITIONED
    if fit.absorbed is not None and fit.statistics.r_squared > 0:  # the effects alone explain it
        findings &= ~found.CONSTANT_TARGET
    if fit.absorbed is not None and not fit.df_residual:
        findings = findings & ~ABOUT_INFERENCE | found.NO_RESIDUAL_DF
    if fit.covariance.kind is None or (
        fit.scorer and fit.df_residual and not fit.solution.squares.perfect
    ):
        findings &= ~ABOUT_INFERENCE
    elif findings & found.FAR_POINT and fit.has_inference:  # the rows have shown it to be perfect
        findings ^= found.FAR_POINT | found.PERFECT_FIT
    table = coefficient_table(fit, confidence)
    if fit.path is not None:  # the equation leaves out what the penalty has
        sizes = np.where(np.equal(table.estimate, 0), np.nan, table.cancellation)
        table = table._replace(cancellation=sizes.tolist())
    inference = inference_of(fit.covariance, confidence)
    own, df = fit.own and fit.own.statistics, float(fit.covariance.df)
    document = _document(design, table, fit.statistics, verdict, inference, df, own)
    if fit.family is not None:
        document["family"] = {"name": fit.family.name, "link": fit.family.link}
        if levels := design.spec.options.target_levels:
            document["family"]["event"] = levels[1]
    if findings & found.LARGE_OFFSET:
        document["equation"] = shifted_equation_of(fit)
    if fit.family is not None:
        document["equation"] = with_link(document["equation"], fit)
    notices += add_particulars(document, result)
    if findings & found.RANK_DEFICIENT:
        notices.append(_add_dependencies(document["conditioning"], fit))
    if findings & found.ILL_CONDITIONED:
        notices.append(conditioning_notice(fit))
    notices += [*plain_notices(findings), *fit.notices, *_null_notices(result, document, table)]
    return document


def reports(
    design: Design, assessed: Assessed, confidence: float, own: Sequence[Mapping[str, float]] = ()
) -> list[reply.FitReply | None]:
    """Write up a batch. None stands for a fit with something to explain, as `report` does.

    `own` has each fit's statistics, if they are not those of linear least squares.
    """
    documents: list[reply.FitReply | None] = []
    for rows, summary in zip(assessed.tables.tolist(), assessed.summaries.tolist(), strict=True):
        verdict, document = Verdict(int(summary[STATISTICS]), *summary[STATISTICS + 1 :]), None
        if not verdict.findings & ~_NEEDS_NO_SOLUTION:
            statistics = FitStatistics(*summary[:STATISTICS])
            inference = classical_inference(statistics.n - statistics.rank, confidence)
            table, df = CoefficientTable(*rows), statistics.n - statistics.rank
            its_own = own[len(documents)] if own else None
            document = _document(design, table, statistics, verdict, inference, df, its_own)
            if verdict.findings:
                document["warnings"] = warnings_of(plain_notices(verdict.findings))
            if "curve" in document and _lacks_curve(document):
                document = None
        documents.append(document)
    return documents


def with_tally(document: reply.FitReply, tally: Tally, notices: Sequence[Notice]) -> reply.FitReply:
    """Put warnings of ignored columns (`notices`) and dropped rows first, and count those rows."""
    if tally.dropped:
        document["statistics"]["n_dropped"] += tally.dropped
        document["warnings"][:0] = warnings_of([dropped_notice(tally)])
    if notices:
        document["warnings"][:0] = warnings_of(notices)
    return document


def coefficient_table(fit: Fit, confidence: float) -> CoefficientTable:
    """Return a fit's coefficients with their errors and intervals, as lists."""
    solution, table = fit.solution, np.empty((TABLE_ROWS, len(fit.design.names)))
    spreads = spread_along(fit.covariance, solution.root.T, solution.unit_errors)
    spreads[list(fit.pinned)] = np.nan
    quantile = t_quantile(fit.covariance.df, confidence)
    fill_table(table, fit.coefficients.raw, spreads, quantile, solution)
    return CoefficientTable._make(table.tolist())


def inference_of(covariance: Covariance, confidence: float) -> reply.Inference:
    """Return the reply's `inference` section, which says what errors and intervals rest on."""
    return {
        "standard_errors": covariance.kind,
        "confidence": confidence,
        "df": _count(covariance.df) if covariance.kind and covariance.df < math.inf else None,
        "clusters": [*covariance.clusters],
    }


def classical_inference(df: float, confidence: float) -> reply.Inference:
    """Return the `inference` section of a fit in a batch, for which no `Covariance` is made."""
    return {
        "standard_errors": "classical",
        "confidence": confidence,
        "df": _count(df),
        "clusters": [],
    }


def learnt_section(spec: Specification) -> dict[str, reply.Learnt]:
    """Return the constants that a model has taken from its data, by the call that needs them."""
    section: dict[str, reply.Learnt] = {}
    for call in spec.learnt:
        first, *between, last = (value or 0.0 for value in call.constants)
        if call.op in ("scale", "center"):
            section[written(call)] = {"center": first, "scale": last}
        else:
            section[written(call)] = {"knots": between, "boundary_knots": [first, last]}
    return section


def _count(value: float) -> float:
    """A count is whole, except after decay."""
    return int(value) if value % 1 == 0 else value


def _document(
    design: Design,
    table: CoefficientTable,
    statistics: FitStatistics,
    verdict: Verdict,
    inference: reply.Inference,
    df: float,
    own: Mapping[str, float] | None,
) -> reply.FitReply:
    n, rank = _count(statistics.n), int(statistics.rank)
    whole: Any = {"n": n, "n_dropped": 0, "df_residual": n - rank if n > rank else 0}
    whole |= own or {
        "r_squared": statistics.r_squared,
        "adjusted_r_squared": statistics.adjusted_r_squared,
        "residual_std_error": statistics.residual_std_error,
        "f_statistic": statistics.f_statistic,
        "f_p_value": f_p_value(statistics.f_statistic, statistics.tested, df),
        "log_likelihood": statistics.log_likelihood,
        "aic": statistics.aic,
        "bic": statistics.bic,
    }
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
    status: reply.Status = "ill_conditioned" if verdict.findings & found.ILL_CONDITIONED else "ok"
    document: reply.FitReply = {
        "formula": design.spec.formula,
        "equation": curve_equation_of(design, table)
        if design.spec.function
        else equation_of(design, table.estimate, table.cancellation),
        "coefficients": design.in_order(coefficients),
        "conditioning": {
            "status": "rank_deficient" if verdict.findings & found.RANK_DEFICIENT else status,
            "rank": rank,
            "columns": len(coefficients),
            "condition_number": verdict.condition_number,
            "centered_condition_number": verdict.centered_condition_number,
            "aliased": [],
            "not_identified": [],
        },
        "statistics": whole,
        "inference": inference,
        "warnings": [],
    }
    if design.levels:
        document["baselines"] = {**design.baselines}
    if design.spec.learnt:
        document["learnt"] = learnt_section(design.spec)
    if design.spec.options.curve != "linear" and not design.spec.function:
        a, b = curve_of(design, table.estimate)
        document["curve"] = {"a": a, "b": b}
    return document


def _lacks_curve(document: reply.FitReply) -> bool:
    return "curve" in document and math.isnan(document["curve"]["a"] or 0)


def dependency_bytes(names: int, characters: int) -> int:
    """Return the memory that a reply takes to list so many names in its dependencies."""
    return 200 * names + 12 * characters


def _add_dependencies(section: reply.Conditioning, fit: Fit) -> Notice:
    solution, names, involved = fit.rank_check, fit.design.reported_names, set()
    size = 0
    for column in np.flatnonzero(np.isnan(solution.coefficients.raw)).tolist():
        multipliers = dependency(solution, column)
        involved |= {column, *multipliers}
        # Each dependency may repeat every name, and how many there are is known only now.
        size += dependency_bytes(len(multipliers), sum(len(names[k]) for k in multipliers))
        reserve("dependencies", size)
        sources: dict[str, float | None] = {names[k]: v for k, v in multipliers.items() if names[k]}
        section["aliased"].append({"term": names[column], "depends_on": sources})
    section["not_identified"] = [names[k] for k in fit.design.order.tolist() if k in involved]
    return rank_notice(fit, section["aliased"], section["not_identified"])


def _null_notices(
    result: Examined, document: reply.FitReply, table: CoefficientTable
) -> list[Notice]:
    """Explain the nulls that no finding accounts for."""
    fit, conditioning, notices = result.fit, document["conditioning"], []
    numbers = [value or 0.0 for a in conditioning["aliased"] for value in a["depends_on"].values()]
    if conditioning["rank"]:
        numbers += [
            conditioning["condition_number"] or 0,
            conditioning["centered_condition_number"] or 0,
        ]
    if not all(map(math.isfinite, numbers)):
        notices.append(out_of_range("conditioning"))
    linear = fit.own is None and fit.covariance.sigma > 0
    if linear and math.isnan(fit.statistics.f_statistic) and not fit.pinned:
        reason = "the model has no term to test"
        if fit.statistics.tested:
            reason = "the robust covariance is singular, as it is with fewer clusters than terms"
        notices.append(Notice("undefined", f"F is null: {reason}."))
    if linear and math.isnan(fit.statistics.residual_std_error):
        notices.append(out_of_range("statistics"))
    if math.isnan(sum(map(sum, table))):
        notices += _coefficient_notices(result, table)
    if _lacks_curve(document):
        message = "The curve's a is beyond float64, as x is far from 0."
        notices.append(Notice("undefined", f"{message} The equation gives it in shifted form."))
    return notices


def _coefficient_notices(result: Examined, table: CoefficientTable) -> list[Notice]:
    fit, kept, notices = result.fit, result.fit.solution.kept, []
    explained = [*fit.pinned, *(fit.own.unbounded if fit.own else ())]
    kept = np.setdiff1d(np.intersect1d(kept, fit.design.order), explained).astype(np.int64)
    null = CoefficientTable(*np.isnan(table)[:, kept])
    beyond = null.estimate
    if fit.covariance.sigma > 0:
        untestable = null.t_value
        beyond = beyond | ((null.std_error | null.ci_lower | null.ci_upper) & ~untestable)
        if untestable.any():
            names = listed([fit.design.names[column] for column in kept[untestable]])
            reason = "their robust standard error is 0"
            if null.std_error[untestable].any() and result.forced_rows:
                reason = (
                    f"they depend on rows of leverage 1 ({listed(result.forced_rows)}), where HC2 "
                    "and HC3 are 0/0. Use HC1, or remove the terms that fit single rows"
                )
            notices.append(Notice("undefined", f"Tests of {names} are null: {reason}."))
    return [*notices, out_of_range("coefficients")] if beyond.any() else notices
