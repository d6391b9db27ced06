"""Ties a formula's expressions to a table: to its columns' kinds, and to what was learnt of it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from gramfit.design.calendar import LEVELS
from gramfit.design.formula.arithmetic import learns
from gramfit.design.formula.expression import ROW, Expression, nodes, rewritten, written
from gramfit.design.model_options import ModelOptions
from gramfit.design.terms import Factor, bare_column
from gramfit.errors import GramfitError, quoted
from gramfit.table import SECONDS_IN, Kind, TimeUnit, date_value

Terms = Sequence[tuple[Factor, ...]]


class Bound(NamedTuple):
    """A model's left side and terms, with what has been learnt and what is to be learnt next."""

    left: Expression
    terms: Terms
    learnt: tuple[Expression, ...] = ()
    lessons: tuple[Expression, ...] = ()


def kinds_of(options: ModelOptions) -> dict[str, Kind]:
    """Return what each column holds that is not a category by C()."""
    return {ROW: Kind.NUMBER, **dict(options.kinds)}


def bound(options: ModelOptions, left: Expression, terms: Terms) -> Bound:
    """Make categories of text, settle what comparisons compare, and fill in learnt constants.

    `options.learnt` has the missing constants in order of appearance, those of inner calls first.
    """
    kinds = kinds_of(options)
    model = Bound(left, [tuple(_by_kind(factor, kinds) for factor in term) for term in terms])
    if options.target_levels is not None:
        levels = (Expression("string", text=level) for level in options.target_levels)
        model = model._replace(left=Expression("event", (left._replace(op="label"), *levels)))
    if options.target_levels == ():
        return _changed(model, partial(compared, kinds, options.time_unit))._replace(
            lessons=(model.left,)
        )
    if options.formula is None or all(base.op == "column" for base in _bases(model)):
        return model
    model = _changed(model, partial(compared, kinds, options.time_unit))
    values = list(options.learnt)
    while lessons := _next_lessons(model):
        if len(values) < sum(lesson.constants.count(None) for lesson in lessons):
            break
        filled = {
            lesson: lesson._replace(
                constants=tuple(values.pop(0) if own is None else own for own in lesson.constants)
            )
            for lesson in lessons
        }
        model = _changed(model, lambda node: filled.get(node, node))  # noqa: B023
        model = model._replace(learnt=(*model.learnt, *filled.values()))
    for node in {node: None for base in _bases(model) for node in nodes(base)}:
        _check_constants(node)
    return model._replace(lessons=lessons)


def compared(kinds: Mapping[str, Kind], time_unit: TimeUnit, node: Expression) -> Expression:
    """Make a comparison one of labels if it is of text, and read a text beside a date as a date."""
    if node.op in LEVELS:
        if kinds[node.args[0].text] is not Kind.DATE:
            raise _refusal(node, "needs a column of dates. Compare the column itself.")
        return node._replace(value=SECONDS_IN[time_unit])
    if node.op != "comparison":
        return node
    if any(side.op == "label" for side in node.args):
        return node
    found = [kinds[side.text] if side.op == "column" else None for side in node.args]
    if Kind.TEXT in found:
        if all(k is Kind.TEXT or s.op == "string" for k, s in zip(found, node.args, strict=True)):
            sides = (s._replace(op="label") if s.op == "column" else s for s in node.args)
            return node._replace(args=tuple(sides))
        return node  # it is refused when it is read, with its cell named
    if Kind.DATE in found and any(side.op == "number" for side in node.args):
        raise _refusal(node, 'compares dates with a number. Write a date, such as "2026-03-04".')
    return node._replace(args=tuple(_valued(node, side, found, time_unit) for side in node.args))


def _valued(
    comparison: Expression, side: Expression, kinds: Sequence[Kind | None], time_unit: TimeUnit
) -> Expression:
    if side.op != "string":
        return side
    for part in (other.op for other in comparison.args if other.op in LEVELS):
        if side.text not in LEVELS[part]:
            raise _refusal(comparison, f"names no {part}. Write one of {', '.join(LEVELS[part])}.")
        return side._replace(value=LEVELS[part].index(side.text) + (part != "hour"))
    if Kind.DATE not in kinds:
        problem = (
            "compares numbers with a text. Write a number, without quotes. If the cells are "
            "labels, say so with column_types."
        )
        raise _refusal(comparison, problem)
    if (value := date_value(side.text, time_unit)) is None:
        raise _refusal(comparison, 'compares dates with a text. Write it as "2026-03-04".')
    return side._replace(value=value)


def _refusal(node: Expression, problem: str) -> GramfitError:
    return GramfitError("invalid_formula", f"{quoted(written(node))} {problem}", option="formula")


def _check_constants(node: Expression) -> None:
    known = [value for value in node.constants if value is not None]
    if not known or len(known) < len(node.constants):
        return
    if node.op in ("scale", "center"):
        if not known[1] > 0:
            raise _refusal(node, "is undefined, since its column does not vary. Remove the term.")
    elif not known[0] < known[-1]:
        raise _refusal(node, "is undefined, since its column does not vary. Remove the term.")
    elif not all(known[0] < knot < known[-1] for knot in known[1:-1]):
        ends = f"{known[0]:.6g} and {known[-1]:.6g}"
        problem = f"needs its knots between the boundary's, {ends}. Give other knots, or fewer."
        raise _refusal(node, problem)


def _bases(model: Bound) -> list[Expression]:
    factors = dict.fromkeys(factor for term in model.terms for factor in term)
    bases = [base for factor in factors for part in factor.parts for base, _ in part.powers]
    return [*bases, model.left]


def _next_lessons(model: Bound) -> tuple[Expression, ...]:
    waiting = (node for base in _bases(model) for node in nodes(base) if None in node.constants)
    return tuple(dict.fromkeys(node for node in waiting if not learns(node.args[0])))


def _changed(model: Bound, change: Callable[[Expression], Expression]) -> Bound:
    @cache
    def of_factor(factor: Factor) -> Factor:
        parts = (
            part._replace(powers=tuple((rewritten(base, change), k) for base, k in part.powers))
            for part in factor.parts
        )
        return factor._replace(parts=tuple(parts))

    terms = [tuple(map(of_factor, term)) for term in model.terms]
    return model._replace(left=rewritten(model.left, change), terms=terms)


def _by_kind(factor: Factor, kinds: Mapping[str, Kind]) -> Factor:
    """A bare column becomes a category if it holds text."""
    if factor.dated is not None and kinds[factor.dated] is not Kind.DATE:
        needs, remedy = "has a named period", "Give the period as a number, in its own units"
        if not factor.parts:
            needs, remedy = "needs dates", "If it holds the part itself, write C() of it"
        detail = (
            f"{quoted(factor.name)} {needs}, but column {quoted(factor.dated)} holds no dates. "
            f"{remedy}."
        )
        raise GramfitError("invalid_formula", detail, option="formula", column=factor.dated)
    name = bare_column(factor)
    is_category = name is not None and kinds[name] is Kind.TEXT
    return Factor(factor.name, column=name or "") if is_category else factor
