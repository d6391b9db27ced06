"""Adjusted means: the fit at each level of a category, with all else held the same.

Numbers are at their mean, and the levels of every other category count equally.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.expression import Expression, formula_name, nodes, written
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.model.contrasts import Contrasts, Estimate, Row
from gramfit.model.fit import Fit
from gramfit.runtime.job import reserve
from gramfit.solver.variables import MEAN, ORIGIN
from gramfit.table import Numbers


class Means(NamedTuple):
    """Each level's mean, and each later level's less each earlier one's."""

    levels: tuple[str, ...]
    means: list[Estimate]
    pairs: list[tuple[int, int]]  # the later level, and the earlier
    differences: list[Estimate]
    adjusted: list[float]  # Holm's p-values


def category_named(spec: Specification, name: str) -> int:
    """Return the index of the category that `means` names, or refuse a model that has none such."""
    found = [index for index, factor in enumerate(spec.categories) if factor.name == name] or [
        index
        for index, factor in enumerate(spec.categories)
        if name in (factor.column, f"C({formula_name(factor.column)})")
    ]
    names = [factor.name for factor in spec.categories]
    if len(found) != 1:
        advice = f"{suggestion(name, names)} Its categories are {listed(names)}." if names else ""
        if name in spec.numeric_inputs and not found:
            advice = f" It is fitted as a number: write C({formula_name(name[:100])}) in a formula."
        detail = f"means needs a category of the model, and {quoted(name)} is not one.{advice}"
        raise GramfitError("invalid_option", detail, option="means")
    bases = (base for base in spec.variables if base != spec.target)
    for node in (node for base in bases for node in nodes(base)):
        if any(argument.op == "label" for argument in node.args):
            detail = (
                f"means cannot average over {quoted(written(node))}, which is a condition on text. "
                "Use its column as a category."
            )
            raise GramfitError("invalid_option", detail, option="means")
    return found[0]


def means_of(contrasts: Contrasts, category: int, confidence: float) -> Means:
    """Return the means on the scale of the formula's left side."""
    design = contrasts.fit.design
    levels, row = design.levels[category], _averaged_row(contrasts.fit, category)
    count, size = len(levels), contrasts.size
    contrasts.spend(count**2 * (size**2 // 2 + 20_000))
    reserve("means", 100 * count * size)
    power = contrasts.power_of(row)
    own = np.array([*(dict(c.cell).get(category, -1) for c in design.coding.columns), -1])
    at_level = (own == np.arange(count)[:, None]) | (own < 0)
    rows = np.where(at_level, contrasts.rounded(row, power)[:, None], 0.0)
    high, low = contrasts.applied(rows)
    differences = [
        estimate
        for earlier in range(count - 1)
        for estimate in contrasts.estimates(
            (high[earlier + 1 :] - high[earlier]) + (low[earlier + 1 :] - low[earlier]),
            power,
            confidence,
        )
    ]
    pairs = [(later, earlier) for earlier in range(count) for later in range(earlier + 1, count)]
    adjusted = holm(np.array([difference.p_value for difference in differences]))
    return Means(levels, contrasts.estimates(high, power, confidence), pairs, differences, adjusted)


def _averaged_row(fit: Fit, category: int) -> Row:
    """The working columns' values in a row that is at every level of the category at once."""
    design, summary = fit.design, fit.moments.summary
    spec, variables = design.spec, list(design.spec.variables)
    means = {name: Numbers(summary[MEAN, at : at + 1]) for at, name in enumerate(spec.numeric)}

    def at_the_means(expression: Expression) -> Fraction:
        if math.isnan(value := where_defined(expression, means).item()):
            detail = f"{quoted(written(expression))} is undefined at the mean of its column."
            raise GramfitError("invalid_value", f"{detail} Drop means.", option="means")
        return Fraction(value)

    used = {variable for column in design.coding.columns for variable in column.monomial}
    values = {variable: at_the_means(variables[variable]) for variable in used}
    target = spec.variables[spec.target]
    values[target] = -at_the_means(spec.offset) if spec.offset else Fraction(0)
    columns = [*((c.monomial, c.cell) for c in design.coding.columns), ((target,), ())]
    row = {}
    for index, ((monomial, cell), shifted) in enumerate(
        zip(columns, design.coding.shifted, strict=True)
    ):
        share = Fraction(1, math.prod(len(design.levels[c]) for c, _ in cell if c != category))
        factors = (values[v] - Fraction(summary[ORIGIN, v] * (v in shifted)) for v in monomial)
        row[index] = math.prod(factors, start=share)
    return {index: value for index, value in row.items() if value}


def holm(p_values: Floats) -> list[float]:
    """Adjust p-values so that the chance of any false finding is at most the level. NaN stays."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = p_values.copy()
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return list(adjusted.tolist())
