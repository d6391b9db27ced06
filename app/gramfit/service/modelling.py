"""From options and a table's columns to the specification of a model.

Names alone decide which columns have to be judged, and their kinds decide the rest. Callers repeat
themselves, so both steps are remembered.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gramfit.design.formula.algebra import parse_formula
from gramfit.design.formula.factors import check_degree
from gramfit.design.model_options import ModelOptions, check_width, description_of, specification_of
from gramfit.design.terms import Curve, Specification, numeric_columns_of
from gramfit.errors import GramfitError, Notice, listed, quoted, unknown_column
from gramfit.runtime.limits import Limits
from gramfit.schemas.request import FitOptions
from gramfit.service.dataset import Dataset
from gramfit.table import Kind, TimeUnit

# Names stay in caches and replies, once for each power and product.
LONGEST_NAME = 1000
_REMEMBERED_CHARACTERS = 20_000

Names = tuple[str, ...]
Reserved = tuple[tuple[str, str], ...]  # each option that names a column, with that column


class Model(NamedTuple):
    spec: Specification
    model_options: ModelOptions
    notices: Sequence[Notice]


@dataclass(frozen=True, eq=False)
class _Proposal:
    draft: ModelOptions  # without kinds
    judged: Names
    others: Names | None  # what the features are to be picked from, if they were not named
    all_numeric: bool
    limits: Limits


def model_for(options: FitOptions, data: Dataset, limits: Limits, reserved: Reserved = ()) -> Model:
    names, weights, features = tuple(data.table.names), options.weights, options.features
    if type(weights) is str:
        reserved += (("weights", weights),)
    if options.cluster is not None:
        reserved += (("cluster", options.cluster),)
    short = len("".join(names)) + len(names) <= _REMEMBERED_CHARACTERS
    proposal = (_proposal if short else _proposal.__wrapped__)(
        names,
        data.predictors,
        data.hidden,
        reserved,
        options.formula,
        options.target,
        None if features is None else tuple(features),
        options.intercept,
        options.degree,
        options.curve,
        weights is not None,
        options.time_unit,
        limits,
    )
    kinds = tuple(data.table.kinds(proposal.judged))
    return (_model if short else _model.__wrapped__)(proposal, kinds)


@lru_cache(maxsize=64)
def _proposal(
    names: Names,
    predictors: Names | None,
    hidden: Names,
    reserved: Reserved,
    formula: str | None,
    target: str,
    features: Names | None,
    intercept: bool,
    degree: int,
    curve: Curve,
    weighted: bool,
    time_unit: TimeUnit,
    limits: Limits,
) -> _Proposal:
    known, taken = set(names), {*hidden, *(name for _, name in reserved)}
    for option, name in reserved:
        if name not in known:
            raise unknown_column(name, names, option=option)
    others = None
    if formula is not None:
        target, features, judged = _formula_columns(formula, names, taken, limits)
    else:
        check_degree(degree, limits, "degree")
        if target not in known:
            error = unknown_column(target, names, option="target")
            error.detail += " Name the column to explain with target, or give a formula."
            raise error
        if features is None:
            others = _others(names, {target, *taken}, limits)
            features = tuple(name for name in others if predictors is None or name in predictors)
        else:
            _check_features(features, target, names, limits)
        judged = (*features, target)
    _check_lengths(judged)
    draft = ModelOptions(
        formula, target, features, intercept, degree, curve, weighted, time_unit, ()
    )
    return _Proposal(draft, judged, others, others is not None and predictors is not None, limits)


def _formula_columns(
    text: str, names: Names, taken: Collection[str], limits: Limits
) -> tuple[str, Names, Names]:
    """The target, what a dot stands for, and the columns to be judged."""
    formula, known = parse_formula(text, limits), set(names)
    for name, position in formula.positions.items():
        if name not in known:
            raise unknown_column(name, names, option="formula", position=position)
    others = _others(names, {formula.target_column, *taken}, limits) if formula.has_dot else ()
    _check_lengths(others)
    description = description_of(formula, others)
    judged = numeric_columns_of(description.terms, description.target)
    return formula.target_column, others, tuple(judged)


def _others(names: Names, taken: Collection[str], limits: Limits) -> Names:
    others = tuple(name for name in names if name not in taken)
    # Some may be text that is then left out, but not judging thousands of them is worth more.
    check_width(len(others) // 2, limits, f"The data has {len(others):,} columns")
    return others


def _check_lengths(names: Names) -> None:
    if len(longest := max(names, key=len, default="")) > LONGEST_NAME:
        detail = (
            f"The name of column {quoted(longest)} has over {LONGEST_NAME:,} characters. Shorten "
            "it."
        )
        raise GramfitError("invalid_data", detail, column=longest)


def _check_features(features: Names, target: str, names: Names, limits: Limits) -> None:
    check_width(len(features), limits, f"features names {len(features):,} columns")
    known, seen = set(names), {target}
    for name in features:
        if name not in known:
            raise unknown_column(name, names, option="features")
        if name in seen:
            problem = "the target, so it cannot be a feature" if name == target else "listed twice"
            detail = f"{quoted(name)} is {problem}. Remove it."
            raise GramfitError("invalid_option", detail, option="features", column=name)
        seen.add(name)


@lru_cache(maxsize=64)
def _model(proposal: _Proposal, found: tuple[Kind, ...]) -> Model:
    draft, notices = proposal.draft, []
    kinds, features = dict(zip(proposal.judged, found, strict=True)), draft.features
    if proposal.others is not None and not proposal.all_numeric:
        features = tuple(name for name in features if kinds[name] in (Kind.NUMBER, Kind.DATE))
        kinds = {name: kinds[name] for name in (*features, draft.target)}
    if proposal.others is not None:
        notices = _left_out(proposal, features)
    if draft.formula is not None and (empty := _empty_under_the_dot(draft, kinds, proposal.limits)):
        features = tuple(name for name in features if name not in empty)
        kinds = {name: kind for name, kind in kinds.items() if name not in empty}
        notices = [
            Notice("column_ignored", f"Columns {listed(empty)} were left out: they are empty.")
        ]
    for name, kind in kinds.items():
        # Text where only numbers can be is refused when it is read, with its cell named.
        numeric = proposal.all_numeric or draft.curve != "linear" or name == draft.target
        if kind is Kind.EMPTY or (numeric and kind is Kind.TEXT):
            kinds[name] = Kind.NUMBER
    model_options = draft._replace(features=features, kinds=tuple(kinds.items()))
    return Model(specification_of(model_options, proposal.limits), model_options, notices)


def _empty_under_the_dot(draft: ModelOptions, kinds: dict[str, Kind], limits: Limits) -> list[str]:
    """One of them would leave no row to fit."""
    named = parse_formula(draft.formula or "", limits).positions
    return [name for name in draft.features if kinds.get(name) is Kind.EMPTY and name not in named]


def _left_out(proposal: _Proposal, features: Names) -> list[Notice]:
    used = set(features)
    ignored = [name for name in proposal.others or () if name not in used]
    reason = "points have only x and y" if proposal.all_numeric else "they hold no numbers or dates"
    if not features:
        aside = f" ({listed(ignored)} left out: {reason})" if ignored else ""
        detail = (
            f"There is no column to explain {quoted(proposal.draft.target)} with{aside}. Add one, "
            "or name it in features."
        )
        raise GramfitError("invalid_data", detail, option="features")
    message = (
        f"Columns {listed(ignored)} were left out: {reason}. To use one, name it in features or a "
        "formula."
    )
    return [Notice("column_ignored", message)] if ignored else []
