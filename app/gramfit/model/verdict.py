"""The rank and conditioning check, and what to tell the caller of a fit's weak points."""

from typing import Literal, NamedTuple

import numpy as np

from gramfit.errors import Notice, described, listed, quoted
from gramfit.model.accumulate import Tally
from gramfit.model.fit import Fit
from gramfit.solver.conditioning import (
    ILL_CONDITIONED,
    Conditioning,
    condition_numbers,
    offsets_cancel,
)
from gramfit.solver.solution import dependency

Status = Literal["ok", "ill_conditioned", "rank_deficient"]

# A term is named when its variance is inflated by at least this share of the worst one's.
_INVOLVED = 0.02


class Verdict(NamedTuple):
    status: Status
    conditioning: Conditioning
    aliased: list[tuple[str, dict[str, float]]]
    large_offset: bool


def verdict_on(fit: Fit) -> Verdict:
    solution, names = fit.unpenalised, fit.design.names
    conditioning = condition_numbers(solution, fit.design.spec.intercept)
    raw, centred, _ = conditioning
    status: Status = "ill_conditioned" if centred > ILL_CONDITIONED else "ok"
    aliased = []
    if len(solution.kept) < len(names):
        status = "rank_deficient"
        aliased = [
            (names[column], {names[k]: value for k, value in dependency(solution, column).items()})
            for column in np.flatnonzero(~solution.factor.resolved[: len(names)]).tolist()
        ]
    return Verdict(status, conditioning, aliased, offsets_cancel(raw, centred))


def dropped_notice(tally: Tally) -> Notice:
    places = tally.first_dropped
    if "file" in places[0]:
        rows = ", ".join(map(described, places)) + (
            " and more" if tally.dropped > len(places) else ""
        )
    else:
        unit: Literal["line", "row"] = "line" if "line" in places[0] else "row"
        rows = f"{unit} {listed([place[unit] for place in places], tally.dropped)}"
    message = (
        f"{tally.dropped:,} of {tally.rows:,} rows had a missing value and were left out: "
        f"{rows}. "
        'Set missing to "error" to refuse such data.'
    )
    return Notice("rows_dropped", message)


def notices_on(fit: Fit, verdict: Verdict) -> list[Notice]:
    notices = []
    if verdict.aliased:
        notices.append(_rank_notice(fit, verdict))
    if verdict.conditioning.centred > ILL_CONDITIONED:
        notices.append(_conditioning_notice(fit, verdict.conditioning))
    if verdict.large_offset:
        message = (
            "The predictors lie far from 0 compared with their spread, so the coefficients, though "
            "accurate, cancel when used by hand. Use the equation, which is in shifted form, or "
            "predict_at."
        )
        notices.append(Notice("large_offset", message))
    squares = fit.unpenalised.squares
    if fit.ridge:
        message = (
            "A ridge fit is biased on purpose, so its errors, tests, intervals and likelihood are "
            "null."
        )
        notices.append(Notice("undefined", message))
    elif fit.df_residual <= 0:
        message = (
            "n is no more than the number of coefficients, so nothing is left to estimate the "
            "error from: errors, tests and intervals are null. Add rows, or remove terms."
        )
        notices.append(Notice("no_residual_df", message))
    elif squares.perfect:
        message = (
            "The residuals are too small beside the data to be told from rounding. Covariance are 0, "
            "and tests and the likelihood are null."
        )
        notices.append(Notice("perfect_fit", message))
    if squares.constant:
        message = (
            "The target is the same in every row, so there is nothing to explain and R² is null."
        )
        notices.append(Notice("constant_target", message))
    return notices


def _rank_notice(fit: Fit, verdict: Verdict) -> Notice:
    relations = []
    for term, multipliers in verdict.aliased[:3]:
        if not multipliers:
            relations.append(f"{quoted(term)} is 0 in every row")
        elif list(multipliers) == ["intercept"]:
            relations.append(f"{quoted(term)} is constant")
        else:
            relations.append(f"{quoted(term)} is a combination of {listed(list(multipliers))}")
    if len(verdict.aliased) > 3:
        relations.append(f"and so are {len(verdict.aliased) - 3:,} more terms")
    effect = (
        "The ridge penalty alone decides their shares"
        if fit.ridge
        else "Such terms are null and left out of the fit"
    )
    remedy = "Remove them, or add rows that tell them apart"
    if fit.df_residual <= 0:
        remedy = (
            f"There are too few rows ({fit.moments.rows:,}) for {len(fit.design.names):,} "
            "columns: add rows, or remove terms"
        )
    return Notice("rank_deficient", f"{'; '.join(relations)}. {effect}. {remedy}.")


def _conditioning_notice(fit: Fit, conditioning: Conditioning) -> Notice:
    involved = conditioning.inflation >= _INVOLVED * conditioning.inflation.max()
    names = [fit.design.names[column] for column in fit.unpenalised.kept[involved].tolist()]
    message = (
        f"The terms {listed(names)} are nearly dependent (centred condition number "
        f"{conditioning.centred:.3g}), so small changes in the data move their coefficients a lot. "
        "Remove or combine some of them, lower the degree, or set ridge."
    )
    return Notice("ill_conditioned", message)
