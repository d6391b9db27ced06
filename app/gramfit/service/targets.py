"""One fit for each of several targets, on the same predictors."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gramfit.design.formula.expression import formula_name
from gramfit.design.formula.templates import Template
from gramfit.design.levels import check_levels, designs_of
from gramfit.design.periods import Periods
from gramfit.errors import GramfitError, quoted, unknown_column
from gramfit.model.learning import learnt_from
from gramfit.model.queries import NO_QUERIES
from gramfit.model.rows import joined
from gramfit.model.selection import read, select
from gramfit.model.spool import Held
from gramfit.model.summing import sums_of
from gramfit.model.targets import assessed_alike, by_gaps
from gramfit.readers.source import ColumnsNamed
from gramfit.reporting.fit_reply import reports, with_tally
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import Target, TargetsReply
from gramfit.schemas.option_table import TargetsOptions
from gramfit.schemas.problem import problem_of
from gramfit.schemas.reply import FitReply
from gramfit.service.budget import FIT_BYTES, ReplyBudget, raise_unless_own
from gramfit.service.dataset import Dataset, columns_named, named_by_options
from gramfit.service.fitting import with_answers
from gramfit.service.plan import Plan, plan_for
from gramfit.table import Block, Kind


def columns_of_targets(options: TargetsOptions, limits: Limits) -> ColumnsNamed:
    """Return what the request says of its table's columns."""
    template = None if options.formula is None else Template(options.formula, limits)
    own = columns_named(_for_one(options, template, options.targets[0]), limits)
    return ColumnsNamed(options.targets, own.named.union(options.targets), own.takes_all)


def _for_one(options: TargetsOptions, template: Template | None, target: str) -> TargetsOptions:
    update = {"target": target} if template is None else {"formula": template.of(target)}
    return options.model_copy(update=update)


def fit_targets(options: TargetsOptions, dataset: Dataset, limits: Limits) -> TargetsReply:
    """Answer /v1/fit/targets."""
    targets, budget = options.targets, ReplyBudget(limits)
    reserve("fits", FIT_BYTES * len(targets))
    if len(targets) > limits.max_groups:
        what, remedy = f"There are {len(targets):,} targets", "Send them in several calls."
        raise limits.exceeded("max_groups", what, remedy, option="targets")
    for name in set(targets).difference(dataset.table.names):
        error = unknown_column(name, dataset.table.names, option="targets")
        error.detail += " To transform each target, give a formula: log(.) ~ x." * ("(" in name)
        raise error
    dataset = dataset._replace(hidden=(*dataset.hidden, *targets))
    template = None if options.formula is None else Template(options.formula, limits)
    if template is not None:
        template.check_placeholder(dataset.table.names, targets)

    def plan_of(target: str) -> Plan:
        return plan_for(_for_one(options, template, target), dataset, limits)

    kinds = dict(zip(targets, dataset.table.kinds(targets), strict=True))
    errors = {name: _no_numbers(name) for name in targets if kinds[name] in (Kind.TEXT, Kind.OTHER)}
    used = {
        *(template.others if template else options.features or ()),
        *named_by_options(options, limits),
    }
    plain = [name for name in targets if kinds[name] is Kind.NUMBER and name not in used]
    # A fault that this one has is that of the request.
    first = plan_of((plain or [name for name in targets if name not in errors] or targets)[0])
    readable = [name for name in targets if name not in errors]
    blocks = read(first.spec, dataset.table, first.rules, numbers=readable)
    table = joined(_with_faults_noted(block, set(targets) - used, errors) for block in blocks)
    fits: dict[str, FitReply] = {}
    if first.batched and first.spec.target.op == "column" and first.spec.outcomes[0] in plain:
        sound = [name for name in plain if name not in errors]
        formula_of = template.of if template else None
        fits.update(_together(first, table, sound, formula_of, budget, limits))
    budget.check_fits(first, len(targets) - len(fits))
    entries: list[Target] = [{"target": name} for name in targets]
    for name, entry in zip(targets, entries, strict=True):
        try:
            if name in errors:
                raise errors[name]
            entry["fit"] = fits.get(name) or budget.fit(plan_of(name), Held(table))
        except GramfitError as error:
            raise_unless_own(error)
            if error.place.get("column", name) != name and error.code != "unknown_level":
                raise
            entry["error"] = problem_of(error)
    return {"targets": entries}


def _no_numbers(name: str) -> GramfitError:
    detail = f"Column {quoted(name)} holds no numbers. Correct it, or take it out of targets."
    return GramfitError("invalid_value", detail, column=name)


def _with_faults_noted(block: Block, own: set[str], errors: dict[str, GramfitError]) -> Block:
    """A faulty cell spoils only its target, unless it is in a column that they all use."""
    for rows, refusal in block.faults:
        error = refusal(int(rows.argmax()))
        if (name := error.place.get("column", "")) not in own:
            raise error
        errors.setdefault(name, error)
    return block


def _together(
    plan: Plan,
    table: Block,
    targets: Sequence[str],
    formula_of: Callable[[str], str] | None,
    budget: ReplyBudget,
    limits: Limits,
) -> Iterator[tuple[str, FitReply]]:
    """Yield the fits that need no explanation. Each takes the place of the plan's own target."""
    spec = learnt_from(plan.spec, table, plan.rules, limits)
    [model] = Held(table).blocks([*spec.numeric, *plan.rules.numbers], spec.labelled, "day")
    periods, written = Periods(spec), len(formula_name(spec.outcomes[0]))
    periods.add(model)
    periods.check()
    for names in by_gaps(targets, table.numbers):
        block = model._replace(numbers={**model.numbers, spec.outcomes[0]: table.numbers[names[0]]})
        try:
            selected = select(spec, plan.rules, block)
            if selected.rows is None:
                continue
            sums = sums_of(spec, selected.rows, limits)
            check_levels(spec, sums.levels, sums.moments.rows)
            design = designs_of(spec, sums.levels, sums.layout)[-1]
        except GramfitError as error:
            raise_unless_own(error)
            continue
        budget.spend(plan, sums, 0, len(names))
        tally, documents = selected.tally(block), list[Any]()
        others = [table.numbers[name].values for name in names[1:]]
        for batch, found in assessed_alike(
            design, selected.rows, sums.moments, others, plan.confidence
        ):
            some = reports(design, found, plan.confidence)
            documents += (
                some if plan.asked is NO_QUERIES else with_answers(some, plan, design, batch)
            )
        for name, document in zip(names, documents, strict=True):
            if document is not None:
                left = formula_name(name)
                document["equation"] = left + document["equation"][written:]
                document["formula"] = (
                    formula_of(name).strip() if formula_of else left + spec.formula[written:]
                )
                yield (
                    name,
                    with_tally(document, tally.renamed(spec.outcomes[0], name), plan.notices),
                )
