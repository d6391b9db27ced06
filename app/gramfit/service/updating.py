"""Adds new rows to a saved model."""

from gramfit.design.levels import check_levels, refuse_case_twins
from gramfit.errors import GramfitError
from gramfit.model.design_data import DesignData, summed_table
from gramfit.model.groups import Groups
from gramfit.model.keys import spelled_as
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
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import check_size, full_reply
from gramfit.service.grouped import check_keys, raise_unless_own
from gramfit.service.keyed_queries import queries_by_group
from gramfit.service.plan import Plan
from gramfit.service.queries import check_columns, expect_model
from gramfit.service.saved import SavedModels, continued_plan, saved_models
from gramfit.solver.moments import decayed, part_of


def columns_of_update(options: UpdateOptions, limits: Limits) -> ColumnsNamed:
    """Return the columns that the new rows must have."""
    models = saved_models(options, limits, first_only=True)
    spec, weights = models.first.spec, options.weights or models.first.weights
    named = {
        *spec.inputs,
        spec.numeric[-1],
        *models.by,
        *([weights] if type(weights) is str else []),
    }
    return ColumnsNamed(spec.numeric[-1:], frozenset(named))


def columns_needed(plan: Plan) -> list[str]:
    """Return the columns that rows must have to be added to a model."""
    weights = [plan.rules.weights] if isinstance(plan.rules.weights, str) else []
    return [*plan.spec.inputs, plan.spec.numeric[-1], *weights]


def update(options: UpdateOptions, dataset: Dataset, limits: Limits) -> FitReply | GroupsReply:
    """Answer /v1/update."""
    models = saved_models(options, limits)
    saved, plan = models.first, continued_plan(models.models, options, limits)
    if saved.spec.options.weighted and plan.rules.weights is None:
        raise conflict(
            "weights", "The model was fitted with weights. Give the new rows weights too."
        )
    if not saved.spec.options.weighted and plan.rules.weights is not None:
        raise conflict("weights", "The model was fitted without weights. Drop weights.")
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
    return full_reply(plan, DesignData(plan.spec, total, limits, tally), saved.document["dropped"])


def _by_key(
    models: SavedModels, plan: Plan, options: UpdateOptions, dataset: Dataset, limits: Limits
) -> GroupsReply:
    """Every model is decayed and given back, whether or not it has new rows."""
    groups = Groups(plan.spec, plan.rules, models.by, limits, keep=False)
    found = spelled_as(groups.read(dataset.table, check_periods=False), list(models.positions))
    if not found:
        raise no_rows(Tally())
    group_of = {key: group for group, key in enumerate(found)}
    sums = {
        group: alike.sums._replace(moments=part_of(alike.sums.moments, index))
        for alike in groups.alike()
        for index, group in enumerate(alike.groups.tolist())
    }
    keys = list(dict.fromkeys([*models.positions, *found]))
    asked_of = queries_by_group(plan.asked, options, models.by, keys, limits)
    values, shared = (
        check_keys(models.by, keys, limits),
        plan._replace(asked=NO_QUERIES) if asked_of else plan,
    )
    entries: list[Group] = []
    for position, key in enumerate(keys):
        raise_if_cancelled()
        group, own = (
            group_of.get(key, -1),
            plan._replace(asked=asked_of(position)) if asked_of else plan,
        )
        tally = groups.tally(group) if group >= 0 else Tally()
        entry: Group = {"key": dict(zip(models.by, key, strict=True))}
        try:
            if group in groups.errors:
                raise groups.errors[group]
            saved = models.models[models.positions[key]] if key in models.positions else None
            for part in filter(None, (saved and saved.sums, sums.get(group))):
                values = check_size(shared, part, 0, 1, limits, values)
            if saved is not None:
                entry["fit"] = _updated(saved, own, options.decay, sums.get(group), tally, limits)
            elif group in sums:
                check_levels(plan.spec, sums[group].levels, sums[group].moments.rows)
                entry["fit"] = full_reply(own, DesignData(plan.spec, sums[group], limits, tally))
            else:
                raise no_rows(tally)
        except GramfitError as error:
            raise_unless_own(error)
            entry["error"] = problem_of(error)
        entries.append(entry)
    return {"groups": entries}
