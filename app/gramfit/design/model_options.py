"""A model in plain values, from which its specification can be made again."""

from functools import lru_cache
from typing import NamedTuple

from gramfit.design.formula.algebra import Formula, parse_formula
from gramfit.design.formula.factors import check_degree
from gramfit.design.terms import Curve, Description, Specification, describe_features, specify
from gramfit.errors import GramfitError, listed
from gramfit.runtime.limits import Limits
from gramfit.table import Kind, TimeUnit


class ModelOptions(NamedTuple):
    formula: str | None
    target: str
    features: tuple[str, ...]  # with a formula, the columns that a dot stands for
    intercept: bool
    degree: int
    curve: Curve
    weighted: bool
    time_unit: TimeUnit
    kinds: tuple[tuple[str, Kind], ...]  # of each column that is not a category by C()


@lru_cache(maxsize=64)
def description_of(formula: Formula, others: tuple[str, ...]) -> Description:
    return formula.describe(others)


@lru_cache(maxsize=64)
def specification_of(model_options: ModelOptions, limits: Limits) -> Specification:
    kinds = dict(model_options.kinds)
    if model_options.formula is not None:
        description = description_of(
            parse_formula(model_options.formula, limits), model_options.features
        )
        return specify(description, kinds, model_options.weighted, model_options.time_unit)

    check_degree(model_options.degree, limits, "degree")
    features = {name: kinds[name] for name in model_options.features}
    width = model_options.intercept + sum(
        1 if kind is Kind.TEXT else model_options.degree for kind in features.values()
    )
    check_width(width, limits, f"The model needs {width:,} columns")
    if model_options.curve != "linear" and len(features) != 1:
        detail = (
            f"A curve has one feature, and there are {listed(list(features))}. Choose one with "
            "features."
        )
        raise GramfitError("invalid_option", detail, option="curve")
    description = describe_features(
        model_options.target,
        features,
        model_options.intercept,
        model_options.degree,
        model_options.curve,
    )
    return specify(description, kinds, model_options.weighted, model_options.time_unit)


def check_width(columns: int, limits: Limits, what: str) -> None:
    if columns > limits.max_columns:
        remedy = "Choose fewer with features, or lower the degree."
        raise limits.exceeded("max_columns", what, remedy)
