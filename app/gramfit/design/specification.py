"""The specification of a model: what is fitted, apart from any data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gramfit.design.formula.algebra import expanded, parse_formula
from gramfit.design.formula.expression import Expression, column, formula_name, written
from gramfit.design.formula.factors import check_degree
from gramfit.design.model_options import ModelOptions
from gramfit.design.terms import (
    Factor,
    Monomial,
    Part,
    Term,
    bare_column,
    coded_terms,
    numeric_columns_of,
    numeric_factor,
    power_part,
    predictors_of,
    terms_bytes,
)
from gramfit.errors import GramfitError, listed, quoted
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.table import Kind


@dataclass(frozen=True, eq=False)
class Specification:
    """A model's terms and variables.

    It is hashed by identity, which makes it a cheap key for what is derived from it.
    """

    options: ModelOptions
    formula: str
    target: Expression
    # All that are summed beside the terms: the target alone, or a block that begins with it.
    responses: tuple[Expression, ...]
    intercept: bool
    terms: tuple[Term, ...]
    inputs: tuple[str, ...]  # the predictor columns
    numeric: tuple[str, ...]  # those read as numbers, then the target's column
    dates: frozenset[str]
    categories: tuple[Factor, ...]
    # Each of `numeric`, then whatever is computed from them, with its index.
    variables: Mapping[Expression, int]

    def monomial(self, parts: Sequence[Part]) -> Monomial:
        """Return the product of some design columns, as indices of variables."""
        powers = (power for part in parts for power in part.powers)
        return tuple(sorted(self.variables[base] for base, power in powers for _ in range(power)))


@remembered(lambda spec, *_: 2 * terms_bytes([term.factors for term in spec.terms]))
def specification_of(options: ModelOptions, limits: Limits) -> Specification:
    """Return the model that the options spell."""
    if options.formula is None:
        return _from_features(options, limits)
    formula = parse_formula(options.formula, limits)
    intercept, terms = expanded(formula, options.features, options.time_unit)
    return _specified(options, options.formula.strip(), formula.target, intercept, terms)


@remembered(lambda specs, *_: 200 * len(specs[1].variables))
def with_responses(spec: Specification, count: int) -> tuple[Specification, Specification]:
    """Return the model with weights, and that model for a block of responses.

    An estimator gives the responses' values, as the last variables.
    """
    responses = tuple(Expression("response", text=str(index + 1)) for index in range(count))
    variables = {variable: i for i, variable in enumerate([*spec.variables, *responses])}
    weighted = replace(spec, options=spec.options._replace(weighted=True))
    block = replace(weighted, target=responses[0], responses=responses, variables=variables)
    return weighted, block


def check_width(columns: int, limits: Limits, what: str) -> None:
    """Refuse a model of too many columns."""
    if columns > limits.max_columns:
        remedy = "Choose fewer with features, or lower the degree."
        raise limits.exceeded("max_columns", what, remedy)


def term_names(spec: Specification) -> list[str]:
    """Name each term. Those that would share a name, as x and C(x) would, go by their spelling."""

    def spelled(factor: Factor) -> str:
        name = bare_column(factor) if factor.parts else factor.column
        if name is None or factor.lowered:
            return factor.name
        return f"C({formula_name(name)})" if factor.declared else formula_name(name)

    counts = Counter(term.name for term in spec.terms)
    return [
        term.name if counts[term.name] == 1 else ":".join(map(spelled, term.factors))
        for term in spec.terms
    ]


def _from_features(options: ModelOptions, limits: Limits) -> Specification:
    """The model that `target`, `features`, `intercept`, `degree` and `curve` spell."""
    check_degree(options.degree, limits, "degree")
    kinds, curve = dict(options.kinds), options.curve
    degrees = {name: 1 if kinds[name] is Kind.TEXT else options.degree for name in options.features}
    width = options.intercept + sum(degrees.values())
    check_width(width, limits, f"The model needs {width:,} columns")
    if curve != "linear" and len(degrees) != 1:
        detail = (
            f"A curve has one feature, and there are {listed(list(degrees))}. Choose one with "
            "features."
        )
        raise GramfitError("invalid_option", detail, option="curve")
    target = column(options.target)
    if curve in ("exponential", "power"):
        target = Expression("log", (target,))
    terms, spelled = [], [] if options.intercept else ["0"]
    for name, degree in degrees.items():
        base = column(name)
        if curve in ("power", "logarithmic"):
            base = Expression("log", (base,))
        for power in range(1, degree + 1):
            terms.append((numeric_factor(power_part(base, power)),))
            spelled.append(written(base) + (f"^{power}" if power > 1 else ""))
    formula = f"{written(target)} ~ {' + '.join(spelled)}"
    return _specified(options, formula, target, options.intercept, terms)


def _specified(
    options: ModelOptions,
    formula: str,
    target: Expression,
    intercept: bool,
    written_terms: Sequence[tuple[Factor, ...]],
) -> Specification:
    kinds = dict(options.kinds)
    terms = [tuple(_bound(factor, kinds) for factor in term) for term in written_terms]
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    numeric = numeric_columns_of(terms, target)
    bases = [base for factor in factors for part in factor.parts for base, _ in part.powers]
    variables = dict.fromkeys([*map(column, numeric), *bases, target])
    return Specification(
        options=options,
        formula=formula,
        target=target,
        responses=(target,),
        intercept=intercept,
        terms=coded_terms(terms, intercept),
        inputs=tuple(predictors_of(terms)),
        numeric=tuple(numeric),
        dates=frozenset(name for name in numeric if kinds[name] is Kind.DATE),
        categories=tuple(factor for factor in factors if not factor.parts),
        variables={expression: index for index, expression in enumerate(variables)},
    )


def _bound(factor: Factor, kinds: Mapping[str, Kind]) -> Factor:
    """A bare column becomes a category if it holds text."""
    if factor.dated is not None and kinds[factor.dated] is not Kind.DATE:
        detail = (
            f"{quoted(factor.name)} has a named period, but column {quoted(factor.dated)} holds no "
            "dates. Give the period as a number, in that column's own units."
        )
        raise GramfitError("invalid_formula", detail, option="formula", column=factor.dated)
    name = bare_column(factor)
    is_category = name is not None and kinds[name] is Kind.TEXT
    return Factor(factor.name, column=name or "") if is_category else factor
