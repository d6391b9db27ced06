"""From options and a table's columns to the specification of a model."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from app.design.atoms import check_degree
from app.design.formula import Formula, parse_formula
from app.design.terms import (
    Curve,
    Description,
    Specification,
    describe_features,
    numeric_columns_of,
    specify,
)
from app.errors import GramfitError, Notice, listed, quoted, unknown_column
from app.limits import Limits
from app.schemas.request import FitOptions
from app.service.dataset import Dataset
from app.table import Kind, Table, TimeUnit

# Names stay in caches and replies, once for each power and product.
_LONGEST_NAME = 1000


def specification_for(
    options: FitOptions, data: Dataset, limits: Limits
) -> tuple[Specification, list[Notice]]:
    known = set(data.table.names)
    reserved = []
    for option, name in (("weights", options.weights), ("cluster", options.cluster)):
        if isinstance(name, str):
            _require(name, known, data.table, option)
            reserved.append(name)
    if options.formula is not None:
        formula = parse_formula(options.formula, limits)
        return _from_formula(formula, options, data, known, reserved)
    return _from_features(options, data, known, reserved, limits)


def _require(name: str, known: Collection[str], table: Table, option: str) -> None:
    if name not in known:
        raise unknown_column(name, table.names, option=option)


def _others(data: Dataset, named: Collection[str], limits: Limits) -> list[str]:
    others = [name for name in data.table.names if name not in named and name not in data.hidden]
    # Some may be text that is then left out, but not judging thousands of them is worth more.
    _check_width(len(others) // 2, limits, f"The data has {len(others):,} columns")
    return others


def _check_width(columns: int, limits: Limits, what: str) -> None:
    if columns > limits.max_columns:
        raise limits.exceeded(
            "max_columns", what, "Choose fewer with features, or lower the degree."
        )


def _kinds(table: Table, names: Sequence[str]) -> list[Kind]:
    if (longest := max(names, key=len)) and len(longest) > _LONGEST_NAME:
        detail = (
            f"The name of column {quoted(longest)} has over {_LONGEST_NAME:,} characters. Shorten "
            "it."
        )
        raise GramfitError("invalid_data", detail, column=longest)
    return table.kinds(names)


def _from_features(
    options: FitOptions, data: Dataset, known: Collection[str], reserved: list[str], limits: Limits
) -> tuple[Specification, list[Notice]]:
    table, target = data.table, options.target
    notices: list[Notice] = []
    check_degree(options.degree, limits, "degree")
    if target not in known:
        error = unknown_column(target, table.names, option="target")
        if "target" not in options.model_fields_set:
            error.detail += " Name the column to explain with target, or give a formula."
        raise error
    if options.features is None:
        features, notices = _default_features(data, target, reserved, limits)
    else:
        _check_width(
            len(options.features), limits, f"features names {len(options.features):,} columns"
        )
        _check_features(options.features, target, known, table)
        features = dict(zip(options.features, _kinds(table, options.features), strict=True))
    width = options.intercept + sum(
        1 if kind is Kind.TEXT else options.degree for kind in features.values()
    )
    _check_width(width, limits, f"The model needs {width:,} columns")
    if options.curve != "linear" and len(features) != 1:
        detail = (
            f"A curve has one feature, and there are {listed(list(features))}. Choose one with "
            "features."
        )
        raise GramfitError("invalid_option", detail, option="curve")
    spec = _feature_specification(
        (target, _kinds(table, [target])[0]),
        tuple(features.items()),
        options.intercept,
        options.degree,
        options.curve,
        options.weights is not None,
        options.time_unit,
    )
    return spec, notices


def _check_features(
    features: Sequence[str], target: str, known: Collection[str], table: Table
) -> None:
    seen = {target}
    for name in features:
        _require(name, known, table, "features")
        if name in seen:
            problem = (
                "is the target, so it cannot be a feature"
                if name == target
                else "is in features twice"
            )
            raise GramfitError(
                "invalid_option",
                f"{quoted(name)} {problem}. Remove it.",
                option="features",
                column=name,
            )
        seen.add(name)


def _default_features(
    data: Dataset, target: str, reserved: list[str], limits: Limits
) -> tuple[dict[str, Kind], list[Notice]]:
    others = _others(data, {target, *reserved}, limits)
    features: dict[str, Kind]
    if data.predictors is not None:
        predictors = set(data.predictors)
        names = [name for name in others if name in predictors]
        # Text here is then refused when it is read as numbers, with its cell named.
        kinds = _kinds(data.table, names) if names else []
        features = {
            n: Kind.NUMBER if k is Kind.TEXT else k for n, k in zip(names, kinds, strict=True)
        }
        reason = "points have only x and y"
    else:
        pairs = zip(others, _kinds(data.table, others) if others else (), strict=True)
        features = {name: kind for name, kind in pairs if kind in (Kind.NUMBER, Kind.DATE)}
        reason = "they hold no numbers or dates"
    ignored = [name for name in others if name not in features]
    if not features:
        aside = f" ({listed(ignored)} left out: {reason})" if ignored else ""
        detail = (
            f"There is no column to explain {quoted(target)} with{aside}. Add one, or name it in "
            "features."
        )
        raise GramfitError("invalid_data", detail, option="features")
    return features, _ignored(ignored, reason)


def _ignored(names: Sequence[str], reason: str) -> list[Notice]:
    if not names:
        return []
    message = (
        f"Columns {listed(names)} were left out: {reason}. To use one, name it in features or a "
        "formula."
    )
    return [Notice("column_ignored", message)]


@lru_cache(maxsize=128)
def _feature_specification(
    target: tuple[str, Kind],
    features: tuple[tuple[str, Kind], ...],
    intercept: bool,
    degree: int,
    curve: Curve,
    weighted: bool,
    time_unit: TimeUnit,
) -> Specification:
    kinds = dict(features)
    if curve != "linear":
        kinds = {name: Kind.NUMBER if kind is Kind.TEXT else kind for name, kind in features}
    description = describe_features(target[0], kinds, intercept, degree, curve)
    return specify(description, {**kinds, target[0]: target[1]}, weighted, time_unit)


def _from_formula(
    formula: Formula,
    options: FitOptions,
    data: Dataset,
    known: Collection[str],
    reserved: list[str],
) -> tuple[Specification, list[Notice]]:
    for name, position in formula.positions.items():
        if name not in known:
            raise unknown_column(name, data.table.names, option="formula", position=position)
    others = (
        _others(data, {formula.target_column, *reserved}, formula.limits) if formula.has_dot else []
    )
    if any(len(name) > _LONGEST_NAME for name in others):
        _kinds(data.table, others)
    _, judged = _description(formula, tuple(others))
    kinds = tuple(_kinds(data.table, judged))
    weighted = options.weights is not None
    return _formula_specification(formula, tuple(others), kinds, weighted, options.time_unit), []


@lru_cache(maxsize=128)
def _description(formula: Formula, others: tuple[str, ...]) -> tuple[Description, list[str]]:
    description = formula.describe(others)
    return description, numeric_columns_of(description.terms, description.target)


@lru_cache(maxsize=128)
def _formula_specification(
    formula: Formula,
    others: tuple[str, ...],
    kinds: tuple[Kind, ...],
    weighted: bool,
    time_unit: TimeUnit,
) -> Specification:
    description, judged = _description(formula, others)
    return specify(description, dict(zip(judged, kinds, strict=True)), weighted, time_unit)
