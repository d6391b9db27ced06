"""A plan: what a request asks for, checked against its table's columns."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from gramfit.design.formula.weights import weights_among
from gramfit.design.specification import Specification
from gramfit.errors import Notice
from gramfit.estimators import Estimator
from gramfit.model.means import category_named
from gramfit.model.queries import NO_QUERIES, Queries
from gramfit.model.residuals import ResidualWork
from gramfit.model.selection import EVERY_ROW, RowRules
from gramfit.reporting.questions import NO_INQUIRY, Inquiry
from gramfit.runtime.limits import Limits
from gramfit.schemas.estimator_table import ESTIMATOR_DEFAULTS, LEAST_SQUARES, estimator_of
from gramfit.schemas.option_table import FitOptions, GroupOptions, TableOptions
from gramfit.schemas.options import ErrorOptions, Options, TermOptions
from gramfit.schemas.question_options import QuestionOptions, Section
from gramfit.service.dataset import Dataset
from gramfit.service.modelling import specification_for
from gramfit.service.queries import numbers_in, queries_for

_NO_WORK = ResidualWork()
_FOLDS = 10
_BEYOND_TERMS = frozenset(
    {"curve"} | GroupOptions.model_fields.keys() - TermOptions.model_fields.keys()
)
_BEYOND_PLAIN = frozenset(
    {"curve", *QuestionOptions.model_fields, *ErrorOptions.model_fields, *ESTIMATOR_DEFAULTS}
)


class Plan(NamedTuple):
    """Everything about a fit that is settled before its rows are read."""

    spec: Specification
    rules: RowRules
    confidence: float
    notices: Sequence[Notice] = ()
    asked: Queries = NO_QUERIES
    estimator: Estimator = LEAST_SQUARES
    work: ResidualWork = _NO_WORK
    include: Collection[Section] = ()
    inquiry: Inquiry = NO_INQUIRY
    # These two follow from the four above. They are kept to save a plain fit the time.
    needs_rows: bool = False  # the rows will be passed over again
    batched: bool = True  # `model.batch` can give all that is asked for


def _settled(plan: Plan) -> Plan:
    needs_rows = plan.estimator.needs_rows or plan.work.needs_rows
    batched = (
        plan.estimator.batched and not (plan.include or needs_rows) and plan.inquiry == NO_INQUIRY
    )
    return plan._replace(needs_rows=needs_rows, batched=batched)


def plan_for(options: FitOptions | GroupOptions, data: Dataset, limits: Limits) -> Plan:
    """Plan a fit of a table."""
    return plan_of(*specification_for(options, data, limits), options, data.table.names, limits)


def plan_of(
    spec: Specification,
    notices: Sequence[Notice],
    options: FitOptions | GroupOptions,
    names: Sequence[str],
    limits: Limits,
) -> Plan:
    """Plan a fit of a model that is known already, on a table with these columns."""
    given, is_plain = options.model_fields_set, not (spec.effects or spec.instruments)
    if is_plain and _BEYOND_TERMS.isdisjoint(given):
        return Plan(spec, EVERY_ROW, options.confidence, notices)
    rules = row_rules(options, names, limits)
    asked = queries_for(spec, options, options.solve_for, rules.weights, limits)
    plan = Plan(spec, rules, options.confidence, notices, asked)
    if is_plain and _BEYOND_PLAIN.isdisjoint(given):
        return plan
    return with_errors(with_estimator(plan, options, options.include), options)


def row_rules(options: TableOptions, names: Sequence[str], limits: Limits) -> RowRules:
    """Return which rows take part, and with what weight."""
    given, weights = options.weights, None
    if given is not None:
        weights = (
            weights_among(given, names, limits)
            if isinstance(given, str)
            else numbers_in(given, "weights")
        )
    counts, folds = getattr(options, "counts", None), getattr(options, "folds", None)
    if folds is None and getattr(options, "penalty", None) == "cv":
        folds = _FOLDS
    return RowRules(weights, (), options.missing == "error", None, counts, folds)


def with_estimator(plan: Plan, options: Options, include: Collection[Section] = ()) -> Plan:
    """Add the estimator that the options choose, and the sections that its reply is to have."""
    settings: dict[str, Any] = {
        n: getattr(options, n) for n in ("curve", *ESTIMATOR_DEFAULTS) if hasattr(options, n)
    }
    fields = type(options).model_fields
    in_use = {n: n for n in options.model_fields_set if getattr(options, n) is not None}
    in_use = {
        n: n
        for n in in_use
        if fields[n].default is None or getattr(options, n) != fields[n].default
    }
    in_use[getattr(options, "standard_errors", "classical")] = "standard_errors"
    estimator = estimator_of(settings, plan.spec, in_use | dict.fromkeys(include, "include"))
    if domains := estimator.domains(plan.spec):
        plan = plan._replace(rules=plan.rules._replace(domains=domains))
    work = plan.work._replace(
        table="residuals" in include,
        tests="diagnostics" in include,
        leave_one_out="cross_validation" in include and plan.rules.folds is None,
        by_folds="cross_validation" in include and plan.rules.folds is not None,
        lack_of_fit="lack_of_fit" in include,
    )
    if isinstance(options, QuestionOptions):
        means = None if options.means is None else category_named(plan.spec, options.means)
        anova_type = options.anova_type if "anova" in include else None
        plan = plan._replace(inquiry=Inquiry(options.tests, anova_type, means))
    return _settled(plan._replace(estimator=estimator, include=include, work=work))


def with_errors(plan: Plan, options: ErrorOptions) -> Plan:
    """Add the standard errors that the options ask for."""
    order_by, lags = options.order_by, options.lags or 0
    dates = [name for name in plan.spec.inputs if name in plan.spec.dates]
    # With no column to sort by, the rows must at least be in the order of the model's one date.
    checked = dates[0] if lags and len(dates) == 1 else None
    rules = plan.rules._replace(clusters=tuple(options.cluster or ()), order_by=order_by or checked)
    work = plan.work._replace(errors=options.standard_errors, lags=lags, sorts=order_by is not None)
    return _settled(plan._replace(rules=rules, work=work))
