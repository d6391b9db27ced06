"""Merges saved models of different rows."""

from gramfit.design.formula.expression import written
from gramfit.design.levels import refuse_case_twins
from gramfit.errors import GramfitError, quoted
from gramfit.model.design_data import DesignData
from gramfit.model.summing import merged, reordered, respelled
from gramfit.reporting.model_document import Saved
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import MergeOptions
from gramfit.schemas.reply import FitReply
from gramfit.service.fitting import check_size, full_reply
from gramfit.service.saved import continued_plan, opened_alike, with_penalty_of


def merge(options: MergeOptions, limits: Limits) -> FitReply:
    """Answer /v1/merge."""
    parts = opened_alike(options.models, limits)
    plan, total = (
        with_penalty_of(continued_plan(parts, options, limits), parts, options),
        parts[0].sums,
    )
    for index, part in enumerate(parts[1:], 1):
        _refuse_other_design(parts[0], part, index)
        known = total.levels
        sums = respelled(reordered(part.sums, part.spec, plan.spec, limits), known)
        total = merged(plan.spec, total, sums, limits)
        refuse_case_twins(plan.spec, total.levels, known)
    dropped = sum(model["dropped"] for model in options.models)
    check_size(plan, total, 0, 1, limits)
    return full_reply(plan, DesignData(plan.spec, total, limits), dropped)


def _refuse_other_design(first: Saved, other: Saved, index: int) -> None:
    """The same formula makes other columns of other rows, if it takes anything from the table."""
    problems = ["each numbered its rows from 1 for row(). Give the rows a column of numbers"]
    problems *= first.spec.numbered
    for call in set(first.spec.learnt) - set(other.spec.learnt):
        fixed = "knots and Boundary.knots" if call.op in ("ns", "bs") else "center and scale"
        problems.append(
            f"each learnt {quoted(written(call))} from its own rows. Give {fixed} in the formula, "
            "or update one model with the other's rows"
        )
    if problems:
        detail = f"Models 0 and {index} do not go together: {min(problems)}."
        raise GramfitError("invalid_model", detail, option="models")
