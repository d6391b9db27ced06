"""What the calls that go on from a saved model have in common: its options stand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gramfit.design.formula.expression import written
from gramfit.design.formula.hints import with_pi_as_a_column
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, listed, quoted
from gramfit.estimators.penalised import Penalised
from gramfit.model.keys import Key
from gramfit.model.learning import unlearnt
from gramfit.reporting.model_document import Saved, opened
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_options import MOST_KEY_COLUMNS
from gramfit.schemas.estimator_table import ESTIMATOR_DEFAULTS
from gramfit.schemas.model import ModelDocument
from gramfit.schemas.option_table import MergeOptions, UpdateOptions
from gramfit.schemas.options import Options, SavedModelOptions, conflict
from gramfit.schemas.question_options import Section
from gramfit.service.plan import Plan, row_rules, with_estimator
from gramfit.service.queries import queries_for

_NEED_ROWS = ("residuals", "diagnostics", "cross_validation", "lack_of_fit")


class SavedModels(NamedTuple):
    """A request's one model, or the model of each of its groups."""

    models: Sequence[Saved]
    by: Sequence[str]  # the columns of the keys
    positions: dict[Key, int]  # of each key's model

    @property
    def first(self) -> Saved:
        """Return the model whose terms stand for all of them."""
        return self.models[0]


def saved_models(
    options: SavedModelOptions, limits: Limits, first_only: bool = False
) -> SavedModels:
    """Open and check a request's `model` or `models`."""
    if options.model is not None and options.models is None:
        return SavedModels([opened(options.model, limits)], (), {})
    if options.models is None or options.model is not None:
        raise conflict("model", "This call needs either model or models. Give exactly one of them.")
    entries = options.models[:1] if first_only else options.models
    if len(entries) > limits.max_groups:
        raise limits.exceeded(
            "max_groups", f"There are {len(entries):,} models", "Send fewer at once."
        )
    # A library that leaves out nulls has left out the labels that are null.
    by = list(dict.fromkeys(name for entry in options.models for name in entry["key"]))
    if not 0 < len(by) <= MOST_KEY_COLUMNS:
        raise conflict("models", "The keys in models must be those of a grouped fit's reply.")
    index: dict[Key, int] = {}
    for position, entry in enumerate(entries):
        if (first := index.setdefault(tuple(map(entry["key"].get, by)), position)) != position:
            raise conflict(
                "models", f"Entries {first} and {position} of models have the same key. Merge them."
            )
    return SavedModels(opened_alike([entry["model"] for entry in entries], limits), by, index)


def opened_alike(documents: Sequence[ModelDocument], limits: Limits) -> list[Saved]:
    """Open the documents in `models`, and refuse any that is of another model than the first."""
    parts: list[Saved] = []
    for index, document in enumerate(documents):
        raise_if_cancelled()
        try:
            parts.append(opened(document, limits))
        except GramfitError as error:
            error.detail = f"In entry {index} of models: {error.detail}"
            raise error.at(option="models") from None
        reserve("models", (index + 1) * (8 * parts[-1].sums.moments.sums.nbytes + 4000))
        for what, first, other in _differences(parts[0], parts[-1], limits):
            detail = (
                f"Models 0 and {index} do not go together: they differ in {what}, {first} against "
                f"{other}. Fit the parts with the same options."
            )
            raise GramfitError("invalid_model", detail, option="models")
    return parts


def continued_plan(
    parts: Sequence[Saved],
    options: UpdateOptions | MergeOptions,
    limits: Limits,
    names: Sequence[str] = (),
) -> Plan:
    """Plan a fit from saved models, and from new rows with columns of these `names`.

    The first model's options hold wherever the request is silent.
    """
    saved, asked = parts[0], options.model_fields_set
    refuse_rows_needed(options.standard_errors, options.include, "a model document")
    for part in parts:
        if "estimate" in part.document or part.spec.effects:
            detail = (
                "The model was found by passes over its rows, and is no function of their sums. It "
                "can predict, but not be updated or merged. Fit all the rows in one call."
            )
            raise GramfitError("invalid_model", detail, option="model")
        if (robust := part.document["robust"]) is not None and "standard_errors" not in asked:
            detail = (
                f"The model has {robust['kind']} errors, which need the residual of every row and "
                "cannot be carried on. To go on with classical ones, set standard_errors to "
                '"classical".'
            )
            raise conflict("standard_errors", detail)
    if getattr(options, "penalty", None) == "cv":
        detail = 'penalty "cv" needs the rows fold by fold, and a model document has only sums.'
        raise conflict("penalty", f"{detail} Give a number, or leave it out to keep the model's.")
    _refuse_other_terms(saved.spec, options, limits)
    fields = type(options).model_fields.keys() - asked
    options = options.model_copy(update={n: v for n, v in saved.settings.items() if n in fields})
    rules = saved.rules
    if isinstance(options, UpdateOptions):
        given = row_rules(options, names, limits)
        weights = rules.weights if given.weights is None else given.weights
        counts = rules.counts if given.counts is None else given.counts
        rules = given._replace(weights=weights, counts=counts, rows_before=rules.rows_before)
    queries = queries_for(saved.spec, options, options.solve_for, rules.weights, limits)
    plan = Plan(saved.spec, rules, options.confidence, asked=queries)
    return with_estimator(plan, options, (*options.include, "model"))


def with_penalty_of(plan: Plan, parts: Sequence[Saved], options: Options) -> Plan:
    """Go on with the penalty that some models share, unless the request gives one."""
    if not isinstance(plan.estimator, Penalised) or "penalty" in options.model_fields_set:
        return plan
    penalty, *others = {part.settings["penalty"] for part in parts}
    if others:
        detail = "The models differ in their penalty, as those that cv chose do. Give a number."
        raise conflict("penalty", detail)
    return plan._replace(estimator=replace(plan.estimator, penalty=penalty))


def refuse_rows_needed(errors: str, include: Sequence[Section], where: str) -> None:
    """Refuse whatever needs the rows, of a fit that will have only their sums."""
    asked = [("include", str(name)) for name in include if name in _NEED_ROWS]
    for option, name in asked + [("standard_errors", errors)] * (errors != "classical"):
        detail = (
            f'{option} "{name}" needs the residual of every row, and {where} has only sums. Drop '
            "it, or fit all the rows in one call."
        )
        raise conflict(option, detail)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(value)}]"
    return quoted(value) if isinstance(value, str) else str(value).lower()


def _refuse_other_terms(
    spec: Specification, options: UpdateOptions | MergeOptions, limits: Limits
) -> None:
    own = {
        **spec.options._asdict(),
        "formula": spec.options.formula or spec.formula,
        "features": list(spec.inputs),
        "intercept": spec.intercept,
    }
    for option in sorted(options.model_fields_set.intersection(own)):
        given = getattr(options, option)
        if option == "formula" and given != own[option] and "pi" in (*spec.inputs, *spec.numeric):
            given = with_pi_as_a_column(given, limits)
        if given != own[option]:
            detail = f"{option} differs from the model's, which is {_shown(own[option])}."
            raise conflict(option, f"{detail} Leave it out: the model has it.")


def _differences(first: Saved, second: Saved, limits: Limits) -> Iterator[tuple[str, str, str]]:
    if first.document["specification"] == second.document["specification"]:
        return
    aspects = _aspects(first), _aspects(second)
    for what, own in aspects[0].items():
        if own != aspects[1][what]:
            yield what, _shown(own), _shown(aspects[1][what])
    drafts = (unlearnt(saved.spec, limits) for saved in (first, second))
    terms = [{frozenset(term.factors) for term in spec.summed_terms} for spec in drafts]
    if terms[0] != terms[1]:
        yield "their formulas", quoted(first.spec.formula), quoted(second.spec.formula)


def _aspects(saved: Saved) -> dict[str, Any]:
    spec = saved.spec
    return {
        "their target": written(spec.target),
        "having counts": spec.options.counted,
        "their terms": sorted(
            ":".join(sorted(f.name for f in term.factors)) for term in spec.terms
        ),
        "their instrumented terms": sorted(t.name for t in spec.terms[::-1][: spec.instrumented]),
        "their instruments": sorted(term.name for term in spec.instruments),
        "their effects": ["^".join(effect) for effect in spec.effects],
        "having an intercept": spec.intercept,
        "their curve": spec.options.curve,
        "having weights": spec.options.weighted,
        "their columns of dates": sorted(spec.dates),
        "their categories": sorted(factor.column for factor in spec.categories),
        "their time_unit": spec.options.time_unit if spec.dates else None,
        **{f"their {n}": value for n, value in saved.settings.items() if n in ESTIMATOR_DEFAULTS},
        # Cross-validation gives each group a penalty of its own.
        "their penalty": saved.settings["penalty"] is not None and "some",
    }
