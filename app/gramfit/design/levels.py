"""A design: a specification with the levels that its categories turned out to have."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from gramfit.design.coding import Coding, Column, codings_of, term_width
from gramfit.design.formula.expression import formula_name, number_text, written
from gramfit.design.layout import Layout, pieces_of, summed_columns
from gramfit.design.terms import Part, Specification
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.runtime.limits import Limits

Levels = tuple[tuple[str, ...], ...]

# Lower-order products and baselines are summed too. A model of two-level interactions needs most.
_SUMMED_PER_COLUMN = 4
# Text with this many levels per row is an identifier, unless the table is tiny.
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 6
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


class Design(NamedTuple):
    spec: Specification
    levels: Levels
    layout: Layout
    coding: Coding
    names: Sequence[str]  # of `coding.columns`
    spellings: Sequence[str]  # the same as arithmetic
    left_side: str


def in_level_order(labels: Collection[str]) -> tuple[str, ...]:
    if all(_NUMBER.fullmatch(label) for label in labels):
        return tuple(sorted(labels, key=lambda label: (Decimal(label), label)))
    return tuple(sorted(labels))


def refuse_identifiers(spec: Specification, counts: Sequence[int], rows: int) -> None:
    for factor, count in zip(spec.categories, counts, strict=True):
        if not factor.declared and rows >= _IDENTIFIER_ROWS and count >= _IDENTIFIER_SHARE * rows:
            detail = (
                f"Column {quoted(factor.column)} is text with {count:,} different values in {rows:,} "
                "rows, so as a category it would fit nearly every row by itself. Leave it out of "
                "the model, or wrap it in C() in a formula if that is meant."
            )
            raise GramfitError("invalid_value", detail, column=factor.column)


@lru_cache(maxsize=128)
def layout_of(spec: Specification, counts: tuple[int, ...], limits: Limits) -> Layout:
    """Refuses a design that is too wide before anything of its size is made."""
    width = spec.intercept + sum(term_width(spec, term, counts) for term in spec.terms)
    what = (
        f"The model needs {width:,} columns"
        if width < 10**15
        else "The model needs countless columns"
    )
    if width <= limits.max_columns:
        most = _SUMMED_PER_COLUMN * limits.max_columns
        pieces = pieces_of(spec, most)
        if pieces is not None and summed_columns(pieces, counts) <= most:
            return Layout(spec, pieces, counts)
        what = f"The model's products and their lower-order parts need over {most:,} sums"
    if counts and max(counts) > 2:
        name = spec.categories[counts.index(max(counts))].column
        remedy = f"Column {quoted(name)} has {max(counts):,} levels: group them, or leave it out."
        raise limits.exceeded("max_columns", what, remedy, column=name)
    raise limits.exceeded("max_columns", what, "Use fewer terms, or a lower degree.")


def designs_of(spec: Specification, levels: Levels, layout: Layout) -> Sequence[Design]:
    """One design for each of `codings_of`."""
    if not levels:
        return _numeric_designs(spec, layout)
    return _named(spec, levels, layout, _codings(spec, layout, _baselines(spec, levels)))


@lru_cache(maxsize=128)
def _numeric_designs(spec: Specification, layout: Layout) -> Sequence[Design]:
    return _named(spec, (), layout, codings_of(spec, layout, ()))


# Keyed without the levels' names, which can be of any length.
_codings = lru_cache(maxsize=128)(codings_of)


def _named(
    spec: Specification, levels: Levels, layout: Layout, codings: Sequence[Coding]
) -> list[Design]:
    return [_design(spec, levels, layout, coding) for coding in codings]


def _design(spec: Specification, levels: Levels, layout: Layout, coding: Coding) -> Design:
    names = [_name(spec, levels, column) for column in coding.columns]
    spellings = [spelling(spec, levels, column, {}) for column in coding.columns]
    # A column that is called x^2 gets backticks if the model also has the square of x.
    counts = Counter(names)
    names = [
        spelled if counts[name] > 1 and "`" in spelled else name
        for name, spelled in zip(names, spellings, strict=True)
    ]
    return Design(spec, levels, layout, coding, names, spellings, written(spec.target))


def _name(spec: Specification, levels: Levels, column: Column) -> str:
    if column.term < 0:
        return "intercept"
    return ":".join(
        choice.name
        if isinstance(choice, Part)
        else f"{factor.name}[{levels[spec.categories.index(factor)][choice]}]"
        for factor, choice in zip(spec.terms[column.term].factors, column.choices, strict=True)
    )


def spelling(
    spec: Specification, levels: Levels, column: Column, origins: Mapping[int, float]
) -> str:
    """A column as arithmetic, with the variables in `origins` counted from there."""
    factors = []
    for factor, choice in zip(
        spec.terms[column.term].factors if column.choices else (), column.choices, strict=True
    ):
        if not isinstance(choice, Part):
            factors.append(
                f"{formula_name(factor.column)}[{levels[spec.categories.index(factor)][choice]}]"
            )
            continue
        for base, power in choice.powers:
            text = written(base, "power")
            if origin := origins.get(spec.variables[base]):
                text = f"({text} {'-' if origin > 0 else '+'} {number_text(abs(origin))})"
            factors.append(text if power == 1 else f"{text}^{power}")
    return "*".join(factors)


def _baselines(spec: Specification, levels: Levels) -> tuple[int, ...]:
    baselines = []
    for factor, known in zip(spec.categories, levels, strict=True):
        if factor.baseline is not None and factor.baseline not in known:
            detail = (
                f"The baseline {quoted(factor.baseline)} is not a level of column "
                f"{quoted(factor.column)}.{suggestion(factor.baseline, known)} Its levels are "
                f"{listed(known)}."
            )
            raise GramfitError("unknown_level", detail, column=factor.column)
        baselines.append(0 if factor.baseline is None else known.index(factor.baseline))
    return tuple(baselines)
