"""The specification of a model: what is fitted, apart from any data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gramfit.design.formula.expression import Expression, column, columns_in, formula_name, written
from gramfit.table import Kind, TimeUnit

Curve = Literal["linear", "exponential", "power", "logarithmic"]
# Indices of variables in ascending order, each as many times as its power. () is the constant.
Monomial = tuple[int, ...]


class Part(NamedTuple):
    """One design column of a numeric factor: a product of powers."""

    name: str
    powers: tuple[tuple[Expression, int], ...]


class Factor(NamedTuple):
    """What a formula joins with `:`. It has parts, or else is a category."""

    name: str
    parts: tuple[Part, ...] = ()
    column: str = ""
    baseline: str | None = None
    declared: bool = False  # a category by C(), not by holding text


class Term(NamedTuple):
    name: str
    factors: tuple[Factor, ...]
    complete: tuple[bool, ...]  # for each factor: a category that keeps its baseline's column


class Description(NamedTuple):
    """A model as written, before it is known which columns hold text."""

    formula: str
    target: Expression
    intercept: bool
    terms: tuple[tuple[Factor, ...], ...]
    curve: Curve = "linear"


@dataclass(frozen=True, eq=False)
class Specification:
    """Hashed by identity, which makes it a cheap key for what is derived from it."""

    formula: str
    target: Expression
    intercept: bool
    terms: tuple[Term, ...]
    curve: Curve
    weighted: bool
    time_unit: TimeUnit
    inputs: tuple[str, ...]  # the predictor columns
    numeric: tuple[str, ...]  # those read as numbers, then the target's column
    dates: frozenset[str]
    categories: tuple[Factor, ...]
    # Each of `numeric`, then whatever is computed from them, with its index.
    variables: Mapping[Expression, int]

    def monomial(self, parts: Sequence[Part]) -> Monomial:
        powers = (power for part in parts for power in part.powers)
        return tuple(sorted(self.variables[base] for base, power in powers for _ in range(power)))


def term_name(expression: Expression) -> str:
    """A column goes by its own name, unless that would be taken for the intercept."""
    if expression.op != "column":
        return written(expression)
    return "`intercept`" if expression.text == "intercept" else expression.text


def term_names(spec: Specification) -> list[str]:
    """Terms that would share a name, as x and C(x) would, go by their spelling in a formula."""

    def spelled(factor: Factor) -> str:
        name = bare_column(factor) if factor.parts else factor.column
        if name is None:
            return factor.name
        return f"C({formula_name(name)})" if factor.declared else formula_name(name)

    counts = Counter(term.name for term in spec.terms)
    return [
        term.name if counts[term.name] == 1 else ":".join(map(spelled, term.factors))
        for term in spec.terms
    ]


def power_part(base: Expression, power: int) -> Part:
    if power == 1:
        return Part(term_name(base), ((base, 1),))
    name = term_name(base) if base.op == "column" else written(base, "power")
    return Part(f"{name}^{power}", ((base, power),))


def numeric_factor(part: Part) -> Factor:
    return Factor(part.name, (part,))


def bare_column(factor: Factor) -> str | None:
    """The column's name, if the factor is nothing but a column, which could hold text."""
    if len(factor.parts) == 1 and len(factor.parts[0].powers) == 1:
        base, power = factor.parts[0].powers[0]
        if base.op == "column" and power == 1 and factor.name == term_name(base):
            return base.text
    return None


def predictors_of(terms: Sequence[Sequence[Factor]]) -> list[str]:
    names: dict[str, None] = {}
    for factor in dict.fromkeys(factor for term in terms for factor in term):
        bases = (base for part in factor.parts for base, _ in part.powers)
        found = (
            [name for base in bases for name in columns_in(base)]
            if factor.parts
            else [factor.column]
        )
        names.update(dict.fromkeys(found))
    return list(names)


def numeric_columns_of(terms: Sequence[Sequence[Factor]], target: Expression) -> list[str]:
    """The columns that are not known to be categories, with the target's last."""
    factors = [factor for term in terms for factor in term if factor.parts]
    return [*predictors_of([factors]), *columns_in(target)]


def describe_features(
    target: str, features: Mapping[str, Kind], intercept: bool, degree: int, curve: Curve
) -> Description:
    """The model that the options `target`, `features`, `intercept`, `degree` and `curve` spell."""
    response = column(target)
    if curve in ("exponential", "power"):
        response = Expression("log", (response,))
    factors, spelled = [], [] if intercept else ["0"]
    for name, kind in features.items():
        base = column(name)
        if curve in ("power", "logarithmic"):
            base = Expression("log", (base,))
        for power in range(1, 2 if kind is Kind.TEXT else degree + 1):
            factors.append(numeric_factor(power_part(base, power)))
            spelled.append(written(base) + (f"^{power}" if power > 1 else ""))
    left = formula_name(target) if response.op == "column" else written(response)
    terms = tuple((factor,) for factor in factors)
    return Description(f"{left} ~ {' + '.join(spelled)}", response, intercept, terms, curve)


def specify(
    description: Description, kinds: Mapping[str, Kind], weighted: bool, time_unit: TimeUnit
) -> Specification:
    """`kinds` covers every column that the description names."""

    def bound(factor: Factor) -> Factor:
        name = bare_column(factor)
        return (
            Factor(factor.name, column=name)
            if name is not None and kinds[name] is Kind.TEXT
            else factor
        )

    terms = [tuple(map(bound, term)) for term in description.terms]
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    numeric = numeric_columns_of(terms, description.target)
    bases = [base for factor in factors for part in factor.parts for base, _ in part.powers]
    variables = dict.fromkeys([*map(column, numeric), *bases, description.target])
    return Specification(
        formula=description.formula,
        target=description.target,
        intercept=description.intercept,
        terms=_coded(terms, description.intercept),
        curve=description.curve,
        weighted=weighted,
        time_unit=time_unit,
        inputs=tuple(predictors_of(terms)),
        numeric=tuple(numeric),
        dates=frozenset(name for name in numeric if kinds[name] is Kind.DATE),
        categories=tuple(factor for factor in factors if not factor.parts),
        variables={expression: index for index, expression in enumerate(variables)},
    )


def _coded(terms: Sequence[tuple[Factor, ...]], intercept: bool) -> tuple[Term, ...]:
    """R's rule: a category drops its baseline where the rest of its term is in an earlier term.

    With no intercept, the first category that would drop it keeps it instead.
    """
    coded = []
    earlier: list[frozenset[str]] = [frozenset()]
    constant_owed = not intercept
    for factors in terms:
        members = frozenset(factor.name for factor in factors)
        complete = []
        for factor in factors:
            rest = members - {factor.name}
            contrasts = not factor.parts and any(rest <= other for other in earlier)
            if contrasts and constant_owed:
                contrasts = constant_owed = False
            complete.append(not contrasts)
        earlier.append(members)
        coded.append(Term(":".join(factor.name for factor in factors), factors, tuple(complete)))
    return tuple(coded)
