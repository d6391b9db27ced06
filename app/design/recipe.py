"""A model in plain values, from which its specification can be made again."""

from functools import lru_cache
from typing import NamedTuple

from app.design.atoms import check_degree
from app.design.formula import Formula, parse_formula
from app.design.terms import Curve, Description, Specification, describe_features, specify
from app.errors import GramfitError, listed
from app.limits import Limits
from app.table import Kind, TimeUnit


class Recipe(NamedTuple):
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
def specification_of(recipe: Recipe, limits: Limits) -> Specification:
    kinds = dict(recipe.kinds)
    if recipe.formula is not None:
        description = description_of(parse_formula(recipe.formula, limits), recipe.features)
        return specify(description, kinds, recipe.weighted, recipe.time_unit)

    check_degree(recipe.degree, limits, "degree")
    features = {name: kinds[name] for name in recipe.features}
    width = recipe.intercept + sum(
        1 if kind is Kind.TEXT else recipe.degree for kind in features.values()
    )
    check_width(width, limits, f"The model needs {width:,} columns")
    if recipe.curve != "linear" and len(features) != 1:
        detail = (
            f"A curve has one feature, and there are {listed(list(features))}. Choose one with "
            "features."
        )
        raise GramfitError("invalid_option", detail, option="curve")
    description = describe_features(
        recipe.target, features, recipe.intercept, recipe.degree, recipe.curve
    )
    return specify(description, kinds, recipe.weighted, recipe.time_unit)


def check_width(columns: int, limits: Limits, what: str) -> None:
    if columns > limits.max_columns:
        remedy = "Choose fewer with features, or lower the degree."
        raise limits.exceeded("max_columns", what, remedy)
