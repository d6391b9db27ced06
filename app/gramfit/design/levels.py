"""A design: a specification with the levels that its categories turned out to have."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.design import calendar
from gramfit.design.coding import Coding, Column, codings_of
from gramfit.design.costs import checked_pieces
from gramfit.design.formula.expression import formula_name, number_text, written
from gramfit.design.layout import Layout
from gramfit.design.specification import Specification
from gramfit.design.terms import Factor, Part
from gramfit.errors import GramfitError, listed, quoted, suggestion
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.table import respellings

Levels = tuple[tuple[str, ...], ...]

# Text with this many levels per row is an identifier, unless the table is tiny.
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 6
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


class Design(NamedTuple):
    """A model's columns, in the order in which they are solved."""

    spec: Specification
    levels: Levels
    layout: Layout
    coding: Coding
    names: Sequence[str]  # of `coding.columns`
    spellings: Sequence[str]  # the same as arithmetic
    left_side: str
    baselines: Mapping[str, str]  # of each category that leaves a level out

    @property
    def order(self) -> Ints:
        """Return the columns in the model's own order, which is the order of every reply.

        With absorbed effects, the intercept only stands in for their mean, and is left out.
        """
        reported = self.coding.reported
        order = np.arange(len(self.names)) if reported is None else reported
        return order[1:] if self.spec.effects else order

    @property
    def reported_names(self) -> list[str]:
        """Return the columns' names, with an empty one for any that `order` leaves out."""
        return ["", *self.names[1:]] if self.spec.effects else [*self.names]

    def in_order[Item](self, items: list[Item]) -> list[Item]:
        """Put a list with an item for each column in the model's own order."""
        is_plain = self.coding.reported is None and not self.spec.effects
        return items if is_plain else [items[i] for i in self.order]


def in_level_order(labels: Collection[str], factor: Factor) -> tuple[str, ...]:
    """Sort labels by the calendar, by value or else as text. The first is the default baseline."""
    if factor.dated:
        return tuple(level for level in calendar.LEVELS[factor.function] if level in labels)
    if all(_NUMBER.fullmatch(label) for label in labels):
        return tuple(sorted(labels, key=lambda label: (Decimal(label), label)))
    return tuple(sorted(labels))


def check_levels(spec: Specification, levels: Levels, rows: int) -> None:
    """Refuse text that was taken for a category, but whose levels are unlikely to be meant."""
    refuse_identifiers(spec, [*map(len, levels)], rows)
    refuse_case_twins(spec, levels, [()] * len(levels))


def refuse_case_twins(
    spec: Specification, levels: Levels, settled: Sequence[Sequence[str]]
) -> None:
    """Refuse levels that differ only in letter case, unless a saved model has `settled` both."""
    for factor, own, known in zip(spec.categories, levels, settled, strict=True):
        first: dict[str, str] = {}
        for level in () if factor.declared else own:
            twin = first.setdefault(level.lower(), level)
            if twin != level and not (twin in known and level in known):
                name = formula_name(factor.column[:100])
                detail = (
                    f"Column {quoted(factor.column)} has the levels {quoted(twin)} and "
                    f"{quoted(level)}, which differ only in letter case. Correct one or, in a "
                    f"formula, write lower({name}) to join them or C({name}) to keep them apart."
                )
                raise GramfitError("invalid_value", detail, column=factor.column)


def refuse_identifiers(spec: Specification, counts: Sequence[int], rows: int) -> None:
    """Refuse text that has a level for nearly every row."""
    for factor, count in zip(spec.categories, counts, strict=True):
        if not factor.declared and rows >= _IDENTIFIER_ROWS and count >= _IDENTIFIER_SHARE * rows:
            detail = (
                f"Column {quoted(factor.column)} is text with {count:,} different values in "
                f"{rows:,} rows, so as a category it would fit nearly every row by itself. "
                "Leave it out of "
                "the model, or wrap it in C() in a formula if that is meant."
            )
            raise GramfitError("invalid_value", detail, column=factor.column)


@remembered(lambda layout, *_: layout.columns.recentred.nbytes + 600 * len(layout.keys))
def layout_of(spec: Specification, counts: tuple[int, ...], limits: Limits) -> Layout:
    """Return the summed columns, or refuse a design that is too large before any is made."""
    return Layout(spec, checked_pieces(spec, counts, limits), counts)


def _coding_bytes(codings: Sequence[Coding], *_: object) -> int:
    arrays = (array for coding in codings for array in (*coding.basis, coding.deviations))
    return sum(array.nbytes for array in arrays) + 1000 * len(codings) * len(codings[0].columns)


def _design_bytes(designs: Sequence[Design], *_: object) -> int:
    names = 8 * len(designs) * sum(map(len, designs[0].spellings))
    return names + _coding_bytes([design.coding for design in designs])


def designs_of(spec: Specification, levels: Levels, layout: Layout) -> Sequence[Design]:
    """Return a design for each of `codings_of`."""
    if not levels:
        return _numeric_designs(spec, layout)
    return _named(spec, levels, layout, _codings(spec, layout, baselines_of(spec, levels)))


def graded_is_better(literal_rank: Any, graded_rank: Any, columns: int) -> Any:
    """Choose between the two of `designs_of`, for one fit or an array of them.

    Lower-order terms first keeps more digits, but only the model's own order says which column
    of a dependency is the aliased one.
    """
    return (graded_rank > literal_rank) | (graded_rank == columns)


@remembered(_design_bytes)
def _numeric_designs(spec: Specification, layout: Layout) -> Sequence[Design]:
    return _named(spec, (), layout, codings_of(spec, layout, ()))


# Keyed without the levels' names, which can be of any length.
_codings = remembered(_coding_bytes)(codings_of)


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
    contrasted = {
        factor
        for term in (spec.terms if levels else ())
        for factor, complete in zip(term.factors, term.complete, strict=True)
        if not complete
    }
    baselines = {
        factor.name if factor.function else factor.column: known[at]
        for factor, known, at in zip(
            spec.categories, levels, baselines_of(spec, levels), strict=True
        )
        if factor in contrasted
    }
    return Design(spec, levels, layout, coding, names, spellings, written(spec.left), baselines)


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
    """Write a design column as arithmetic, with the variables in `origins` counted from there."""
    factors = []
    for factor, choice in zip(
        spec.terms[column.term].factors if column.choices else (), column.choices, strict=True
    ):
        if not isinstance(choice, Part):
            name = factor.name if factor.function else formula_name(factor.column)
            factors.append(f"{name}[{levels[spec.categories.index(factor)][choice]}]")
            continue
        for base, power in choice.powers:
            text = written(base, "power")
            if origin := origins.get(spec.variables[base]):
                text = f"({text} {'-' if origin > 0 else '+'} {number_text(abs(origin))})"
            factors.append(text if power == 1 else f"{text}^{power}")
    return "*".join(factors)


def baselines_of(spec: Specification, levels: Levels) -> tuple[int, ...]:
    """Return the index of each category's baseline among its levels."""
    baselines = []
    for factor, known in zip(spec.categories, levels, strict=True):
        baseline = known[0] if factor.baseline is None else factor.baseline
        if baseline not in known:
            baseline = respellings([baseline], known).get(baseline, baseline)
        if baseline not in known:
            detail = (
                f"The baseline {quoted(baseline)} is not a level of column "
                f"{quoted(factor.column)}.{suggestion(baseline, known)} Its levels are "
                f"{listed(known)}."
            )
            raise GramfitError("unknown_level", detail, column=factor.column)
        baselines.append(known.index(baseline))
    return tuple(baselines)
