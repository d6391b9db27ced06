"""One fit for each group of rows."""

from collections.abc import Iterator

from gramfit.design.levels import designs_of, refuse_identifiers
from gramfit.errors import GramfitError
from gramfit.model.accumulate import TableFit, no_rows, second_pass
from gramfit.model.batch import assess
from gramfit.model.fit import fit_sums
from gramfit.model.groups import Alike, Groups
from gramfit.model.summing import Sums
from gramfit.reporting.sections import values_in_reply
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.schemas.call_replies import Group, GroupsReply
from gramfit.schemas.calls import GroupOptions
from gramfit.schemas.problem import problem_of
from gramfit.schemas.reply import FitReply
from gramfit.service import ordinary
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import PLAIN, Plan, full_reply, plan_for, with_tally
from gramfit.solver.moments import part_of

# While this many groups are written up, the next are solved on other threads.
_AT_A_TIME = 500
# A group's reply as Python objects, beyond what any number in a reply takes.
_GROUP_BYTES = 3000


def fit_groups(options: GroupOptions, data: Dataset, limits: Limits) -> GroupsReply:
    by = options.group_by
    plan = plan_for(options, data, limits, tuple(("group_by", name) for name in by))
    groups = Groups(plan.spec, plan.rules, by, limits, plan.method.needs_second_pass)
    keys = groups.read(data.table)
    if not keys:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")
    reserve("groups", _GROUP_BYTES * len(keys))
    entries: list[Group] = [{"key": dict(zip(by, key, strict=True))} for key in keys]
    values = 0
    for alike in groups.alike():
        width = len(alike.sums.layout.keys)
        rows = int(groups.sizes[alike.groups].sum())
        values += values_in_reply(plan.options.include, plan.asked, width, rows, len(alike.groups))
        limits.check_reply(values, "Send fewer groups, or ask less of each.")
        limits.check_work(len(alike.groups) * plan.asked.size * width**2, "Predict at fewer rows.")
        for group, document in _fits(plan, groups, alike):
            entries[group]["fit"] = document
    for group, entry in enumerate(entries):
        if "fit" not in entry:
            entry["error"] = problem_of(groups.errors.get(group) or no_rows(groups.tally(group)))
    return {"groups": entries}


def _fits(plan: Plan, groups: Groups, alike: Alike) -> Iterator[tuple[int, FitReply]]:
    """A group that cannot be fitted has its error noted instead."""
    spec, (levels, layout, batch) = plan.spec, alike.sums
    documents = _ordinary(plan, alike.sums)
    for index, (group, document) in enumerate(zip(alike.groups.tolist(), documents, strict=True)):
        try:
            if levels:
                refuse_identifiers(spec, layout.counts, part_of(batch, index).rows)
            if document is None:
                document = _by_itself(
                    plan, groups, group, alike.sums._replace(moments=part_of(batch, index))
                )
            elif plan.notices or group in groups.dropped:
                document = with_tally(document, plan, groups.tally(group))
        except GramfitError as error:
            _raise_unless_own(error)
            groups.errors[group] = error.with_traceback(None)
        else:
            yield group, document


def _ordinary(plan: Plan, sums: Sums) -> list[FitReply | None]:
    count, confidence = len(sums.moments.weights), plan.options.confidence
    if plan.method is not PLAIN:
        return [None] * count
    parts = [
        part_of(sums.moments, slice(at, at + _AT_A_TIME)) for at in range(0, count, _AT_A_TIME)
    ]
    documents = []
    try:
        design = designs_of(plan.spec, sums.levels, sums.layout)[-1]
        assessed = ordered_map(lambda part: assess(design, part, confidence), parts)
        for part, figures in zip(parts, assessed, strict=True):
            documents += ordinary.fits(design, part, plan.asked, confidence, figures)
    except GramfitError as error:
        _raise_unless_own(error)
        return [None] * count
    return documents


def _by_itself(plan: Plan, groups: Groups, group: int, sums: Sums) -> FitReply:
    raise_if_cancelled()
    fit, tally = fit_sums(plan.spec, sums, plan.method.ridge), groups.tally(group)
    if not plan.method.needs_second_pass:
        return full_reply(plan, TableFit(fit, tally))
    return full_reply(
        plan, second_pass(fit, tally, groups.kept.pop(group), plan.rules, plan.method)
    )


def _raise_unless_own(error: GramfitError) -> None:
    """A limit or a lack of room is no one group's fault."""
    if error.code in ("too_large", "overloaded"):
        raise error
