"""What to tell the caller of a fit's weak points. The verdict has decided what they are."""

from collections.abc import Iterable, Sequence

import numpy as np

from gramfit.errors import Notice, listed, places, quoted
from gramfit.model.fit import Fit
from gramfit.model.tally import Tally
from gramfit.schemas import reply
from gramfit.solver.conditioning import condition_numbers
from gramfit.stats import verdict

# A term is named when its variance is inflated by at least this share of the worst one's.
_INVOLVED = 0.02
# These say why errors are 0 or null, which is no news if the estimator has none.
ABOUT_INFERENCE = verdict.NO_RESIDUAL_DF | verdict.PERFECT_FIT | verdict.FAR_POINT

_NOTICES = {
    verdict.LARGE_OFFSET: Notice(
        "large_offset",
        "The predictors lie far from 0 compared with their spread, so the coefficients, though "
        "accurate, cancel when used by hand. Use the equation, which is in shifted form, or "
        "predict_at.",
    ),
    verdict.NO_RESIDUAL_DF: Notice(
        "no_residual_df",
        "n is no more than the number of coefficients, so nothing is left to estimate the error "
        "from: errors, tests and intervals are null. Add rows, or remove terms.",
    ),
    verdict.PERFECT_FIT: Notice(
        "perfect_fit",
        "The residuals are too small beside the data to be told from rounding. Errors are 0, and "
        "tests and the likelihood are null.",
    ),
    verdict.FAR_POINT: Notice(
        "undefined",
        "Some values of the target are so much larger than the rest that the sums cannot resolve "
        "the residuals, and the rows are gone. Errors, tests and intervals are null. Check the far "
        "rows, or fit all the rows in one call with diagnostics in include, which keeps them.",
    ),
    verdict.CONSTANT_TARGET: Notice(
        "constant_target",
        "The target is the same in every row, so there is nothing to explain and R² is null.",
    ),
    verdict.BINARY_TARGET: Notice(
        "binary_target",
        "The target is 0 or 1 in every row, and the fit is linear. Its values can fall outside 0 "
        "to 1, and its variance is not constant, so classical errors do not hold. For a logistic "
        "fit, set "
        'family to "binomial".',
    ),
}


def warnings_of(notices: Iterable[Notice]) -> list[reply.FitWarning]:
    """Return notices as a reply has them, each once."""
    return [{"code": code, "message": text} for code, text in dict.fromkeys(notices)]


def plain_notices(findings: int) -> list[Notice]:
    """Return the notices of those findings that need no details."""
    return [notice for finding, notice in _NOTICES.items() if findings & finding]


def out_of_range(what: str) -> Notice:
    """Explain nulls in a section by the range of float64."""
    message = f"Some numbers in {what} are beyond the range of float64, and null."
    return Notice("undefined", f"{message} Change the data's units.")


def dropped_notice(tally: Tally) -> Notice:
    """Say which rows were left out, and in which columns they had their gaps."""
    rows = places(tally.first_dropped, tally.dropped)
    message = (
        f"{tally.dropped:,} of {tally.rows:,} rows had a missing value and were left out: {rows}. "
        f'The gaps are in {tally.columns_with_gaps}. Set missing to "error" to refuse such data.'
    )
    return Notice("rows_dropped", message)


def rank_notice(fit: Fit, aliased: Sequence[reply.Alias], involved: Sequence[str]) -> Notice:
    """Describe the dependencies among the columns, and what they leave open."""
    relations = []
    for alias in aliased[:3]:
        term, sources = quoted(alias["term"]), list(alias["depends_on"])
        if fit.absorbed is not None:
            together = f" together with {listed(sources)}" if sources else ""
            relations.append(f"{term} is absorbed by the effects{together}")
        elif not sources:
            relations.append(f"{term} is 0 in every row")
        elif sources == ["intercept"]:
            relations.append(f"{term} is constant")
        else:
            relations.append(f"{term} is a combination of {listed(sources)}")
    if len(aliased) > 3:
        relations.append(f"and so are {len(aliased) - 3:,} more terms")
    left_out = {alias["term"] for alias in aliased}
    effect = "Such terms are null and left out of the fit"
    if fit.covariance.kind is None:
        effect = "The penalty alone decides their shares"
    elif not np.isnan(fit.coefficients.raw).any():
        effect = "The data does not decide their shares"
    elif others := [term for term in involved if term not in left_out]:
        effect += (
            f". The estimates and tests of {listed(others)} depend on which term was dropped, so "
            "they are not identified"
        )
    remedy = "Remove them, or add rows that tell them apart"
    if fit.df_residual <= 0:
        remedy = (
            f"There are too few rows ({fit.moments.rows:,}) for {len(fit.design.names):,} "
            "columns: add rows, or remove terms"
        )
    return Notice("rank_deficient", f"{'; '.join(relations)}. {effect}. {remedy}.")


def conditioning_notice(fit: Fit) -> Notice:
    """Name the terms that are nearly dependent."""
    conditioning = condition_numbers(fit.rank_check, fit.design.spec.intercept)
    involved = conditioning.inflation >= _INVOLVED * conditioning.inflation.max()
    names = [fit.design.names[column] for column in fit.rank_check.kept[involved].tolist()]
    message = (
        f"The terms {listed(names)} are nearly dependent (centred condition number "
        f"{conditioning.centred:.3g}), so small changes in the data move their coefficients a lot. "
        "Remove or combine some of them, lower the degree, or penalise them."
    )
    return Notice("ill_conditioned", message)
