"""One fit, from options and data to the reply. Every interface comes through here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from gramfit.design.levels import designs_of
from gramfit.design.model_options import ModelOptions
from gramfit.design.terms import Specification
from gramfit.errors import Notice
from gramfit.model.accumulate import Method, TableFit, Tally, finish, first_pass
from gramfit.model.selection import RowRules
from gramfit.model.summing import Sums
from gramfit.model.verdict import dropped_notice
from gramfit.readers.json.forms import Grid
from gramfit.reporting.fit_reply import report, warnings_of
from gramfit.reporting.model_document import model_document
from gramfit.reporting.sections import add_extras, values_in_reply
from gramfit.runtime.limits import Limits
from gramfit.schemas.reply import FitReply
from gramfit.schemas.request import FitOptions
from gramfit.service import ordinary
from gramfit.service.dataset import Dataset
from gramfit.service.modelling import Model, Reserved, model_for
from gramfit.service.queries import Queries, add_answers, numbers_in, queries_for
from gramfit.solver.moments import as_batch

# Beyond this, solving a second time if the fit is not ordinary would cost more than is saved.
_NARROW = 24
PLAIN = Method()


class Plan(NamedTuple):
    """What a request asks for, checked against its table's columns."""

    spec: Specification
    rules: RowRules
    method: Method
    asked: Queries
    options: FitOptions
    model_options: ModelOptions
    notices: Sequence[Notice]


def plan_for(options: FitOptions, data: Dataset, limits: Limits, reserved: Reserved = ()) -> Plan:
    return plan_of(model_for(options, data, limits, reserved), options, limits)


def plan_of(model: Model, options: FitOptions, limits: Limits) -> Plan:
    spec, model_options, notices = model
    weights, include = options.weights, options.include
    rules = RowRules(
        numbers_in(weights, "weights") if isinstance(weights, Grid) else weights,
        options.cluster,
        options.missing == "error",
    )
    method = PLAIN
    if include or options.ridge or options.standard_errors != "classical":
        method = Method(
            options.ridge,
            options.standard_errors,
            options.lags or 0,
            "residuals" in include,
            "diagnostics" in include,
        )
    return Plan(
        spec,
        rules,
        method,
        queries_for(spec, options, weights, limits),
        options,
        model_options,
        notices,
    )


def fit(options: FitOptions, data: Dataset, limits: Limits) -> FitReply:
    plan, table = plan_for(options, data, limits), data.table
    spec, rules, method = plan.spec, plan.rules, plan.method
    first = first_pass(spec, table, rules, limits, method is not PLAIN and method.needs_second_pass)
    if method is PLAIN and (document := ordinary_reply(plan, first.sums, first.tally)):
        return document
    width = len(first.sums.layout.keys)
    values = values_in_reply(options.include, plan.asked, width, first.tally.rows)
    limits.check_reply(values, "Ask for less in include.")
    limits.check_work(plan.asked.size * width**2, "Predict at fewer rows.")
    return full_reply(plan, finish(spec, table, rules, method, first))


def ordinary_reply(plan: Plan, sums: Sums, tally: Tally) -> FitReply | None:
    design = designs_of(plan.spec, sums.levels, sums.layout)[-1]
    if len(design.names) > _NARROW:
        return None
    [document] = ordinary.fits(design, as_batch(sums.moments), plan.asked, plan.options.confidence)
    return document and with_tally(document, plan, tally)


def full_reply(plan: Plan, result: TableFit, dropped_before: int = 0) -> FitReply:
    notices: list[Notice] = []
    options = plan.options
    document = report(result, options.confidence, notices)
    add_answers(document, result.fit, plan.asked, options.confidence, notices)
    add_extras(document, result, options.include, notices)
    document["warnings"] = warnings_of(notices)
    document["statistics"]["n_dropped"] = dropped_before
    if "model" in options.include:
        dropped = dropped_before + result.tally.dropped
        document["model"] = model_document(plan.model_options, options, result.fit, dropped)
    return with_tally(document, plan, result.tally)


def with_tally(document: FitReply, plan: Plan, tally: Tally) -> FitReply:
    """Say what became of the table's columns and rows."""
    if tally.dropped:
        document["statistics"]["n_dropped"] += tally.dropped
        document["warnings"][:0] = warnings_of([dropped_notice(tally)])
    if plan.notices:
        document["warnings"][:0] = warnings_of(plan.notices)
    return document


def encode(document: Any) -> bytes:
    """As JSON, with null for whatever is not finite."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
