"""Merges saved models of different rows."""

from gramfit.design.levels import refuse_case_twins
from gramfit.model.design_data import DesignData
from gramfit.model.summing import merged, reordered, respelled
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import MergeOptions
from gramfit.schemas.reply import FitReply
from gramfit.service.fitting import full_reply
from gramfit.service.saved import continued_plan, opened_alike


def merge(options: MergeOptions, limits: Limits) -> FitReply:
    """Answer /v1/merge."""
    parts = opened_alike(options.models, limits)
    plan, total = continued_plan(parts, options, limits), parts[0].sums
    for part in parts[1:]:
        known = total.levels
        sums = respelled(reordered(part.sums, part.spec, plan.spec, limits), known)
        total = merged(plan.spec, total, sums, limits)
        refuse_case_twins(plan.spec, total.levels, known)
    dropped = sum(model["dropped"] for model in options.models)
    return full_reply(plan, DesignData(plan.spec, total, limits), dropped)
