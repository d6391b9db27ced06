"""One fit for each group of rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

from gramfit.design.costs import VALUES_PER_BYTE, text_bytes
from gramfit.design.levels import check_levels, designs_of
from gramfit.errors import GramfitError
from gramfit.model.batch import Assessed, assess
from gramfit.model.batch_errors import with_white_errors
from gramfit.model.design_data import DesignData
from gramfit.model.group_tables import GroupTables
from gramfit.model.groups import Alike, Groups
from gramfit.model.keys import Key
from gramfit.model.learning import lessons_of, taught
from gramfit.model.queries import NO_QUERIES
from gramfit.model.selection import Selected
from gramfit.model.spool import Remembered
from gramfit.model.summing import Sums
from gramfit.model.tally import no_rows
from gramfit.reporting.fit_reply import with_tally
from gramfit.reporting.model_document import sums_document, written_specification
from gramfit.reporting.questions import NO_INQUIRY
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.schemas.call_replies import Group, GroupsReply
from gramfit.schemas.option_table import GroupOptions
from gramfit.schemas.problem import problem_of
from gramfit.schemas.reply import FitReply
from gramfit.service.budget import FIT_BYTES, ReplyBudget, raise_unless_own
from gramfit.service.curves import curves_together
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import batch_replies, full_reply, with_answers
from gramfit.service.keyed_queries import AskedOf, queries_by_group
from gramfit.service.plan import Plan, plan_for
from gramfit.solver.moments import Moments, part_of
from gramfit.stats.robust import LEVERAGE_POWERS
from gramfit.table import Blocks

# While this many groups are written up, the next are solved on other threads.
_AT_A_TIME = 500
_FEW, _MOST_PASSES = 4, 16

RowsOf = Callable[[int], Iterable[Selected]]


def fit_groups(options: GroupOptions, dataset: Dataset, limits: Limits) -> GroupsReply:
    """Answer /v1/fit/groups."""
    by, plan, table = (
        options.group_by,
        plan_for(options, dataset, limits),
        Remembered(dataset.table),
    )
    if plan.spec.lessons or plan.spec.numbered or plan.spec.function or plan.rules.folds:
        return _each_by_itself(plan, options, table, limits)
    groups = Groups(plan.spec, plan.rules, by, limits, plan.needs_rows)
    keys = groups.read(table)
    if not keys:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")

    @cache
    def with_rows() -> Groups:
        """A fit that was not expected to may turn out to need its rows."""
        if plan.needs_rows:
            return groups
        again = Groups(plan.spec, plan.rules, by, limits, keep=True)
        again.read(table)
        return again

    rows_of = (
        (lambda group: with_rows().rows_of(group)) if plan.needs_rows or table.rereadable else None
    )
    budget = ReplyBudget(limits, check_keys(by, keys, limits))
    entries: list[Group] = [{"key": dict(zip(by, key, strict=True))} for key in keys]
    asked_of = queries_by_group(plan.asked, options, by, keys, limits)
    if asked_of is not None:
        plan = plan._replace(asked=NO_QUERIES)
    for alike in groups.alike():
        sizes = groups.sizes[alike.groups]
        budget.spend(plan, alike.sums, int(sizes.sum()), len(sizes))
        budget.expect_explanations(plan, alike.sums, sizes)
        for group, document in _fits(plan, groups, alike, rows_of, asked_of, limits):
            entries[group]["fit"] = budget.kept(document)
    for group, entry in enumerate(entries):
        if "fit" not in entry:
            entry["error"] = problem_of(groups.errors.get(group) or no_rows(groups.tally(group)))
    return {"groups": entries}


def _each_by_itself(
    plan: Plan, options: GroupOptions, table: Blocks, limits: Limits
) -> GroupsReply:
    """A group's centres, knots, row numbers, folds and slopes are those that it has alone."""
    by = options.group_by
    tables = GroupTables(plan.spec, table, plan.rules, by, limits)
    budget = ReplyBudget(limits, check_keys(by, tables.keys, limits))
    asked_of = queries_by_group(plan.asked, options, by, tables.keys, limits)
    entries: list[Group] = [{"key": dict(zip(by, key, strict=True))} for key in tables.keys]
    budget.check_fits(plan, len(entries))
    if plan.spec.options.target_levels == ():  # which a group need not have both of
        lessons, _ = lessons_of(plan.spec, [tables.block], plan.rules)
        plan = plan._replace(spec=taught(plan.spec, lessons, limits))
    together = curves_together(plan, tables, budget, limits) if asked_of is None else {}
    for group, entry in enumerate(entries):
        try:
            if group in together:
                entry["fit"] = together[group]
                continue
            own, rules = tables.table_of(group)
            asked = asked_of(group) if asked_of else plan.asked
            entry["fit"] = budget.fit(plan._replace(rules=rules, asked=asked), own)
        except GramfitError as error:
            raise_unless_own(error)
            entry["error"] = problem_of(error)
    return {"groups": entries}


def check_keys(by: Sequence[str], keys: Sequence[Key], limits: Limits) -> int:
    """Refuse groups whose keys alone make too long a reply. Return the values they count as."""
    reserve("groups", FIT_BYTES * len(keys))
    by_count = defaultdict(list)
    for label, count in Counter(chain.from_iterable(keys)).items():
        by_count[count].append(label)
    text = len(keys) * text_bytes(by) + sum(n * text_bytes(own) for n, own in by_count.items())
    limits.check_reply(values := int(text * VALUES_PER_BYTE), "Shorten the labels of the groups.")
    return values


def _fits(
    plan: Plan,
    groups: Groups,
    alike: Alike,
    rows_of: RowsOf | None,
    asked_of: AskedOf | None,
    limits: Limits,
) -> Iterator[tuple[int, FitReply]]:
    """A group that cannot be fitted has its error noted instead."""
    levels, layout, batch = alike.sums
    documents = _in_batches(
        plan, groups, alike, plan.asked is not NO_QUERIES or asked_of is not None
    )
    for index, (group, document) in enumerate(zip(alike.groups.tolist(), documents, strict=True)):
        try:
            if levels:
                check_levels(plan.spec, levels, part_of(batch, index).rows)
            own = plan if asked_of is None else plan._replace(asked=asked_of(group))
            if document is not None and own is not plan:
                design = designs_of(plan.spec, levels, layout)[-1]
                [document] = with_answers(
                    [document], own, design, part_of(batch, slice(index, index + 1))
                )
            if document is None:
                raise_if_cancelled()
                sums = Sums(levels, layout, part_of(batch, index))
                rows = None if rows_of is None else partial(rows_of, group)
                document = full_reply(
                    own, DesignData(plan.spec, sums, limits, groups.tally(group), rows)
                )
            elif plan.notices or group in groups.dropped:
                document = with_tally(document, groups.tally(group), plan.notices)
        except GramfitError as error:
            raise_unless_own(error)
            groups.errors[group] = error.with_traceback(None)
        else:
            yield group, document


def _in_batches(plan: Plan, groups: Groups, alike: Alike, is_asked: bool) -> list[FitReply | None]:
    """Beyond plain fits, a batch can give either their models or White's errors."""
    (levels, layout, batch), count, kind = alike.sums, len(alike.groups), plan.work.errors
    # Finding a part's rows takes a pass over the whole table, so there must be few such parts.
    share = len(groups.sizes) // _MOST_PASSES
    is_least_squares = plan.estimator.batched and plan.inquiry == NO_INQUIRY
    saves = is_least_squares and set(plan.include) == {"model"} and not plan.needs_rows
    is_white = is_least_squares and kind in LEVERAGE_POWERS and count >= max(_FEW, share)
    is_white &= not (plan.include or is_asked or plan.rules.counts)
    if not (plan.batched or saves or is_white):
        return [None] * count
    step = max(_AT_A_TIME, share) if is_white else _AT_A_TIME
    spans, documents = [slice(at, at + step) for at in range(0, count, step)], []

    def assessed(span: slice) -> tuple[Moments, Assessed]:
        found = assess(design, part := part_of(batch, span), plan.confidence)
        if is_white:
            rows = groups.rows_among(alike.groups[span], levels)
            found = with_white_errors(found, design, part, *rows, kind)
        return part, found

    try:
        design = designs_of(plan.spec, levels, layout)[-1]
        for part, found in ordered_map(assessed, spans):
            documents += batch_replies(plan, design, part, found)
    except GramfitError as error:
        raise_unless_own(error)
        return [None] * count
    if is_white:
        for document in filter(None, documents):
            document["inference"]["standard_errors"] = kind
    if saves:
        _add_models(documents, plan, groups, alike)
    return documents


def _add_models(
    documents: Sequence[FitReply | None], plan: Plan, groups: Groups, alike: Alike
) -> None:
    levels, _, batch = alike.sums
    specification = written_specification(plan.spec, {"confidence": plan.confidence}, plan.rules)
    for index, document in enumerate(documents):
        if document is not None:
            dropped = groups.tally(alike.groups.item(index)).dropped
            document["model"] = sums_document(specification, levels, part_of(batch, index), dropped)
