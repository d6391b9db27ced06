"""A model's terms, and the factors that they are products of."""

from collections.abc import Sequence
from typing import NamedTuple

from gramfit.design.formula.expression import Expression, columns_in, written

# Indices of variables in ascending order, each as many times as its power. () is the constant.
Monomial = tuple[int, ...]


class Part(NamedTuple):
    """One design column of a numeric factor: a product of powers."""

    name: str
    powers: tuple[tuple[Expression, int], ...]


class Factor(NamedTuple):
    """One operand of a formula's `:`. A numeric factor has parts, and a category has a column."""

    name: str
    parts: tuple[Part, ...] = ()
    column: str = ""
    baseline: str | None = None
    declared: bool = False  # a category by C(), not by holding text
    function: str = ""  # what makes a category's labels of its column: lower, or a calendar's
    zone: str = ""  # of a calendar's function
    dated: str | None = None  # a column that must hold dates for the factor to have a meaning
    offset: bool = False  # its coefficient is fixed at 1
    by_part: bool = False  # an analysis of variance has a row for each part


class Term(NamedTuple):
    """A product of factors, with the coding of its categories."""

    name: str
    factors: tuple[Factor, ...]
    complete: tuple[bool, ...]  # for each factor: a category that keeps its baseline's column


def term_name(expression: Expression) -> str:
    """Name an expression. A column keeps its name, unless that would be taken for the intercept."""
    if expression.op != "column":
        return written(expression)
    return "`intercept`" if expression.text == "intercept" else expression.text


def power_part(base: Expression, power: int) -> Part:
    """Return the design column for a whole power of an expression, named as x or x^2."""
    if power == 1:
        return Part(term_name(base), ((base, 1),))
    name = term_name(base) if base.op == "column" else written(base, "power")
    return Part(f"{name}^{power}", ((base, power),))


def numeric_factor(part: Part) -> Factor:
    """Return the factor that has just this one design column, and goes by its name."""
    return Factor(part.name, (part,))


def bare_column(factor: Factor) -> str | None:
    """Return the column's name if the factor is nothing but a column, which could hold text."""
    if len(factor.parts) == 1 and len(factor.parts[0].powers) == 1:
        base, power = factor.parts[0].powers[0]
        if base.op == "column" and power == 1 and factor.name == term_name(base):
            return base.text
    return None


def predictors_of(terms: Sequence[Sequence[Factor]]) -> list[str]:
    """Return the table's columns that some terms use, each once and in order of appearance."""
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
    """Return the columns that are not known to be categories, with the left side's last."""
    factors = [factor for term in terms for factor in term if factor.parts or factor.dated]
    return list(dict.fromkeys([*predictors_of([factors]), *columns_in(target)]))


def coded_terms(terms: Sequence[tuple[Factor, ...]], intercept: bool) -> tuple[Term, ...]:
    """Apply R's rule: a category drops its baseline where an earlier term has the rest of its own.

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


def terms_bytes(terms: Sequence[Sequence[Factor]]) -> int:
    """Estimate the memory that some terms hold."""
    factors = {id(factor): factor for term in terms for factor in term}.values()
    names = sum(len(factor.name) for term in terms for factor in term)
    return (
        4 * names + 400 * len(terms) + sum(500 + 4 * len(p.name) for f in factors for p in f.parts)
    )
