"""Adds new rows to a saved model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gramfit.design.levels import check_levels, refuse_case_twins
from gramfit.errors import GramfitError
from gramfit.model.design_data import DesignData, summed_table
from gramfit.model.group_tables import GroupTables
from gramfit.model.groups import Groups
from gramfit.model.keys import Key, spelled_as
from gramfit.model.learning import learnt, unlearnt
from gramfit.model.queries import NO_QUERIES
from gramfit.model.summing import Sums, merged, reordered, respelled
from gramfit.model.tally import Tally, no_rows
from gramfit.readers.source import ColumnsNamed
from gramfit.reporting.model_document import Saved
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import Group, GroupsReply
from gramfit.schemas.option_table import UpdateOptions
from gramfit.schemas.options import conflict
from gramfit.schemas.problem import problem_of
from gramfit.schemas.reply import FitReply
from gramfit.service.budget import ReplyBudget, raise_unless_own
from gramfit.service.dataset import Dataset, named_by_options
from gramfit.service.fitting import check_size, full_reply
from gramfit.service.grouped import check_keys
from gramfit.service.keyed_queries import queries_by_group
from gramfit.service.plan import Plan
from gramfit.service.queries import check_columns, expect_model
from gramfit.service.saved import SavedModels, continued_plan, saved_models, with_penalty_of
from gramfit.solver.moments import decayed, part_of
from gramfit.table import Blocks


def columns_of_update(options: UpdateOptions, limits: Limits) -> ColumnsNamed:
    """Return the columns that the new rows must have."""
    models = saved_models(options, limits, first_only=True)
    spec = models.first.spec
    named = {
        *spec.columns,
        *models.by,
        *models.first.rules.numbers,
        *named_by_options(options, limits),
    }
    return ColumnsNamed(spec.outcomes, frozenset(named))


def columns_needed(plan: Plan) -> list[str]:
    """Return the columns that rows must have to be added to a model."""
    return [*plan.spec.columns, *plan.rules.numbers, *plan.rules.labels]


def update(options: UpdateOptions, dataset: Dataset, limits: Limits) -> FitReply | GroupsReply:
    """Answer /v1/update."""
    models = saved_models(options, limits)
    saved, plan = models.first, continued_plan(models.models, options, limits, dataset.table.names)
    if saved.spec.options.weighted and plan.rules.weights is None:
        raise conflict(
            "weights", "The model was fitted with weights. Give the new rows weights too."
        )
    for option, had in (
        ("weights", saved.spec.options.weighted),
        ("counts", saved.spec.options.counted),
    ):
        if not had and getattr(plan.rules, option) is not None:
            raise conflict(option, f"The model was fitted without {option}. Drop {option}.")
    expect_model(dataset.table, saved.spec, None if models.by else saved.sums.levels)
    check_columns(dataset.table, saved.spec, [*columns_needed(plan), *models.by])
    if models.by:
        return _by_key(models, plan, options, dataset, limits)
    sums, tally = summed_table(saved.spec, dataset.table, plan.rules, limits)
    if not tally.rows:
        raise no_rows(tally)
    return _updated(saved, plan, options.decay, sums, tally, limits)


def _updated(
    saved: Saved, plan: Plan, decay: float, sums: Sums | None, tally: Tally, limits: Limits
) -> FitReply:
    total = reordered(saved.sums, saved.spec, plan.spec, limits)
    total, known = total._replace(moments=decayed(total.moments, decay)), total.levels
    if sums is not None:
        total = merged(plan.spec, total, respelled(sums, known), limits)
        refuse_case_twins(plan.spec, total.levels, known)
    check_size(plan._replace(asked=NO_QUERIES), total, 0, 1, limits)
    return full_reply(plan, DesignData(plan.spec, total, limits, tally), saved.document["dropped"])


class _Added(NamedTuple):
    """A group's new rows, summed under the plan for that group."""

    plan: Plan
    sums: Sums | None
    tally: Tally


# From a group's number and its model, if it has one, to its new rows.
_AddedTo = Callable[[int, Saved | None], _Added]


def _summed_together(
    plan: Plan, table: Blocks, by: Sequence[str], limits: Limits
) -> tuple[list[Key], _AddedTo]:
    groups = Groups(plan.spec, plan.rules, by, limits, keep=False)
    keys = groups.read(table, check_periods=False)
    sums = {
        group: alike.sums._replace(moments=part_of(alike.sums.moments, index))
        for alike in groups.alike()
        for index, group in enumerate(alike.groups.tolist())
    }

    def added(group: int, _: Saved | None) -> _Added:
        if group in groups.errors:
            raise groups.errors[group]
        return _Added(plan, sums.get(group), groups.tally(group) if group >= 0 else Tally())

    return keys, added


def _summed_apart(
    plan: Plan, table: Blocks, by: Sequence[str], limits: Limits
) -> tuple[list[Key], _AddedTo]:
    """Each group's model has its own centres, knots or numbering."""
    tables = GroupTables(plan.spec, table, plan.rules, by, limits)

    def added(group: int, saved: Saved | None) -> _Added:
        own, rules = tables.table_of(group) if group >= 0 else (None, plan.rules)
        rules = rules._replace(rows_before=saved.rules.rows_before if saved else 0)
        spec = saved.spec if saved else unlearnt(plan.spec, limits)
        if own is None:
            return _Added(plan._replace(spec=spec, rules=rules), None, Tally())
        spec = learnt(spec, own, rules, limits)
        return _Added(
            plan._replace(spec=spec, rules=rules), *summed_table(spec, own, rules, limits)
        )

    return tables.keys, added


def _by_key(
    models: SavedModels, plan: Plan, options: UpdateOptions, dataset: Dataset, limits: Limits
) -> GroupsReply:
    """Every model is decayed and given back, whether or not it has new rows."""
    summed = _summed_apart if plan.spec.learnt or plan.spec.numbered else _summed_together
    found, added_to = summed(plan, dataset.table, models.by, limits)
    if not found:
        raise no_rows(Tally())
    group_of = {key: group for group, key in enumerate(spelled_as(found, list(models.positions)))}
    keys = list(dict.fromkeys([*models.positions, *group_of]))
    asked_of = queries_by_group(plan.asked, options, models.by, keys, limits)
    budget = ReplyBudget(limits, check_keys(models.by, keys, limits))
    shared = plan._replace(asked=NO_QUERIES) if asked_of else plan
    entries: list[Group] = []
    for position, key in enumerate(keys):
        raise_if_cancelled()
        entry: Group = {"key": dict(zip(models.by, key, strict=True))}
        try:
            saved = models.models[models.positions[key]] if key in models.positions else None
            own, sums, tally = added_to(group_of.get(key, -1), saved)
            own = with_penalty_of(own, [saved] if saved else models.models, options)
            own = own._replace(asked=asked_of(position)) if asked_of else own
            for part in filter(None, (saved and saved.sums, sums)):
                budget.spend(shared, part, 0, 1)
            if saved is not None:
                entry["fit"] = _updated(saved, own, options.decay, sums, tally, limits)
            elif sums is not None:
                check_levels(own.spec, sums.levels, sums.moments.rows)
                entry["fit"] = full_reply(own, DesignData(own.spec, sums, limits, tally))
            else:
                raise no_rows(tally)
            budget.kept(entry["fit"])
        except GramfitError as error:
            raise_unless_own(error)
            entry["error"] = problem_of(error)
        entries.append(entry)
    return {"groups": entries}
