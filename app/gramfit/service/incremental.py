"""The calls that start from model documents: predict, update and merge."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import reduce
from typing import Any

from gramfit.design.formula.expression import written
from gramfit.design.levels import designs_of
from gramfit.design.model_options import ModelOptions
from gramfit.design.terms import Specification
from gramfit.errors import GramfitError, Notice, listed, quoted, unknown_column
from gramfit.model.accumulate import TableFit, Tally, no_rows, summed_table
from gramfit.model.fit import fit_sums
from gramfit.model.summing import Sums, merged, reordered
from gramfit.readers.cells.column_types import kind_of_labels
from gramfit.readers.formats import File
from gramfit.reporting.fit_reply import warnings_of
from gramfit.reporting.model_document import Saved, fit_of, opened
from gramfit.runtime.limits import Limits
from gramfit.schemas.calls import MergeRequest, PredictFileOptions, PredictRequest, UpdateOptions
from gramfit.schemas.reply import FitReply, PredictReply
from gramfit.schemas.request import FitOptions
from gramfit.service import ordinary
from gramfit.service.dataset import Columns, Dataset, from_files
from gramfit.service.fitting import Plan, full_reply, plan_of
from gramfit.service.modelling import Model
from gramfit.service.queries import Queries, add_answers, new_weights, queries_for, rows_to_predict
from gramfit.solver.moments import as_batch, decayed
from gramfit.table import Block, Kind, Table


def predict(request: PredictRequest, limits: Limits) -> PredictReply:
    saved = opened(request.model, limits)
    weights = request.model["specification"]["weights"]
    return answers(saved, queries_for(saved.spec, request, weights, limits), request.confidence)


def predict_file(
    options: PredictFileOptions, file: File, limits: Limits, cleanup: ExitStack
) -> Iterator[tuple[Block, PredictReply]]:
    """Each block of the file's rows, with its reply."""
    saved = opened(options.model, limits)
    spec, weights = saved.spec, options.model["specification"]["weights"]
    columns = Columns(spec.inputs, frozenset(spec.inputs), False)
    table = from_files([file], options, columns, limits, cleanup).table
    for block, found in rows_to_predict(spec, table, weights):
        known = new_weights(spec, options.new_weights, found, block.size, "the file")
        asked = Queries(block, known, refuse_missing=options.missing == "error")
        yield block, answers(saved, asked, options.confidence)


def answers(saved: Saved, asked: Queries, confidence: float | None) -> PredictReply:
    given, (levels, layout, moments) = saved.document["specification"], saved.sums
    confidence = confidence or given["confidence"]
    if saved.document["robust"] is None and not given["ridge"]:
        design = designs_of(saved.spec, levels, layout)[-1]
        [found] = ordinary.answers(design, as_batch(moments), asked, confidence)
        if found is not None:
            return found
    document: PredictReply = {"warnings": []}
    notices: list[Notice] = []
    fit = fit_of(saved)
    add_answers(document, fit, asked, confidence, notices)
    if not fit.errors.sigma >= 0:
        reason = "is a ridge fit" if fit.ridge else "has no more rows than coefficients"
        notices.append(Notice("undefined", f"The intervals are null, since the model {reason}."))
    document["warnings"] = warnings_of(notices)
    return document


def update_columns(options: UpdateOptions, limits: Limits) -> Columns:
    spec = opened(options.model, limits).spec
    return Columns(spec.numeric[-1:], frozenset((*spec.inputs, spec.numeric[-1])), False)


def update(options: UpdateOptions, data: Dataset, limits: Limits) -> FitReply:
    saved = opened(options.model, limits)
    plan = _plan([saved], options, limits)
    if saved.spec.weighted != (plan.rules.weights is not None):
        advice = "Give the new rows weights too" if saved.spec.weighted else "Drop weights"
        detail = (
            f"The model was fitted {'with' if saved.spec.weighted else 'without'} weights. "
            f"{advice}."
        )
        raise GramfitError("invalid_option", detail, option="weights")
    check_table(plan, data.table)
    for factor, levels in zip(saved.spec.categories, saved.sums.levels, strict=True):
        data.table.continues(factor.column, kind_of_labels(levels) or Kind.TEXT)
    sums, tally, _ = summed_table(saved.spec, data.table, plan.rules, limits)
    if not tally.rows:
        raise no_rows(tally)
    old = saved.sums._replace(moments=decayed(saved.sums.moments, options.decay))
    total = old if sums is None else merged(saved.spec, old, sums, limits)
    return reply_to_sums(plan, total, tally, saved.document["dropped"])


def merge(request: MergeRequest, limits: Limits) -> FitReply:
    parts = []
    for index, document in enumerate(request.models):
        try:
            parts.append(opened(document, limits))
        except GramfitError as error:
            error.detail = f"In entry {index} of models: {error.detail}"
            raise error.at(option="models") from None
    for index, part in enumerate(parts[1:], 1):
        for what, first, other in _differences(parts[0], part):
            detail = (
                f"Models 0 and {index} cannot be merged: they differ in {what}, {first} against "
                f"{other}. Fit the parts with the same options."
            )
            raise GramfitError("invalid_model", detail, option="models")
    plan = _plan(parts, request, limits)
    alike = (reordered(part.sums, part.spec, plan.spec, limits) for part in parts)
    total = reduce(lambda a, b: merged(plan.spec, a, b, limits), alike)
    return reply_to_sums(plan, total, Tally(), sum(model["dropped"] for model in request.models))


def reply_to_sums(plan: Plan, sums: Sums, tally: Tally, dropped_before: int = 0) -> FitReply:
    fit = fit_sums(plan.spec, sums, plan.options.ridge)
    return full_reply(plan, TableFit(fit, tally), dropped_before)


def refuse_second_pass(options: FitOptions, where: str) -> None:
    asked: list[tuple[str, str]] = [
        ("include", name) for name in options.include if name in ("residuals", "diagnostics")
    ]
    if options.standard_errors != "classical":
        asked.append(("standard_errors", options.standard_errors))
    for option, name in asked:
        detail = (
            f'{option} "{name}" needs the residual of every row, and {where} has only sums. Drop '
            "it, or fit all the rows in one call."
        )
        raise GramfitError("invalid_option", detail, option=option)


def check_table(plan: Plan, table: Table, strict: bool = False) -> None:
    """That new rows suit a model. Unless `strict`, any cell will do as a category's level."""
    weights = [plan.rules.weights] if isinstance(plan.rules.weights, str) else []
    known = set(table.names)
    for name in (*plan.spec.inputs, plan.spec.numeric[-1], *weights):
        if name not in known:
            raise unknown_column(name, table.names)
    kinds = {
        name: kind for name, kind in plan.model_options.kinds if strict or kind is not Kind.TEXT
    }
    for (name, kind), found in zip(kinds.items(), table.kinds(list(kinds)), strict=True):
        # Text among numbers is refused when it is read, with its cell named.
        if found not in (kind, Kind.EMPTY, Kind.TEXT):
            detail = (
                f"Column {quoted(name)} holds a {found} here, but held a {kind} in the model's "
                "first rows. Write it one way."
            )
            raise GramfitError("invalid_value", detail, column=name)


def _plan(parts: Sequence[Saved], options: FitOptions, limits: Limits) -> Plan:
    """The first model's own options stand wherever the request is silent."""
    saved, asked = parts[0], options.model_fields_set
    given = saved.document["specification"]
    refuse_second_pass(options, "a model document")
    for part in parts:
        if (robust := part.document["robust"]) is not None and "standard_errors" not in asked:
            detail = (
                f"The model has {robust['kind']} errors, which need the residual of every row and "
                "cannot be carried on. To go on with classical ones, set standard_errors to "
                '"classical".'
            )
            raise GramfitError("invalid_option", detail, option="standard_errors")
    for option, own in _spelled(saved.model_options, saved.spec).items():
        if option in asked and getattr(options, option) != own:
            detail = (
                f"{option} differs from the model's, which is {_shown(own)}. Leave it out: the "
                "model has it."
            )
            raise GramfitError("invalid_option", detail, option=option)
    kept = {"weights": given["weights"], "ridge": given["ridge"], "confidence": given["confidence"]}
    changes: dict[str, Any] = {name: value for name, value in kept.items() if name not in asked}
    options = options.model_copy(update={**changes, "include": (*options.include, "model")})
    if options.ridge and "anova" in options.include:
        detail = "The model is a ridge fit, which has no analysis of variance. Drop anova."
        raise GramfitError("invalid_option", detail, option="include")
    return plan_of(Model(saved.spec, saved.model_options, ()), options, limits)


def _spelled(model_options: ModelOptions, spec: Specification) -> dict[str, Any]:
    return {
        "formula": model_options.formula or spec.formula,
        "target": model_options.target,
        "features": list(spec.inputs),
        "intercept": spec.intercept,
        "degree": model_options.degree,
        "curve": model_options.curve,
        "time_unit": model_options.time_unit,
    }


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(value)}]"
    return quoted(value) if isinstance(value, str) else str(value).lower()


def _differences(first: Saved, second: Saved) -> Iterator[tuple[str, str, str]]:
    aspects = _aspects(first), _aspects(second)
    for what, own in aspects[0].items():
        if own != aspects[1][what]:
            yield what, _shown(own), _shown(aspects[1][what])
    terms = [{frozenset(term.factors) for term in saved.spec.terms} for saved in (first, second)]
    if terms[0] != terms[1]:
        yield "their formulas", quoted(first.spec.formula), quoted(second.spec.formula)


def _aspects(saved: Saved) -> dict[str, Any]:
    spec = saved.spec
    return {
        "their target": written(spec.target),
        "their terms": sorted(
            ":".join(sorted(a.name for a in term.factors)) for term in spec.terms
        ),
        "having an intercept": spec.intercept,
        "their curve": spec.curve,
        "having weights": spec.weighted,
        "their columns of dates": sorted(spec.dates),
        "their categories": sorted(factor.column for factor in spec.categories),
        "their time_unit": spec.time_unit if spec.dates else None,
        "their ridge": saved.document["specification"]["ridge"],
    }
