"""Learns the centres, scales and knots that a formula leaves to the data.

As in R, each is learnt from every row in which its own argument has a value.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.expression import Expression, formula_name, written
from gramfit.design.levels import in_level_order
from gramfit.design.specification import Specification, specification_of
from gramfit.design.terms import Factor
from gramfit.errors import GramfitError, listed, quoted
from gramfit.model.selection import RowRules, counts_in, read
from gramfit.model.tally import Tally, no_rows
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.stats.quantiles import quantiles
from gramfit.table import Block, Blocks

# R moves a knot that falls on the boundary inwards, by this share of the way to the next.
_SHOVE = 1 / 8
# Of a target that has too many levels, in each block.
_SHOWN = 5


class Lesson:
    """Gathers what one call of a formula has to know of its argument."""

    def __init__(self, call: Expression) -> None:
        self._call = call
        # For each block: its count, least, greatest, mean less the least, and standard deviation.
        self._blocks: list[tuple[float, float, float, float, float]] = []
        # Only quantiles need the values themselves.
        self._keeps = None in call.constants[1:-1]
        self._values: list[Floats] = []
        self._counts: list[Floats] = []
        self._levels: set[str] = set()

    def add(self, block: Block, counts: Floats | None) -> None:
        """Take in some rows, each of which occurs `counts` times."""
        if self._call.op == "event":
            codes, levels = block.labels[self._call.args[0].text]
            self._levels.update(
                levels[code] for code in np.unique(codes[codes >= 0])[:_SHOWN].tolist()
            )
            return
        values = where_defined(self._call.args[0], {**block.labels, **block.numbers})
        usable = ~np.isnan(values) & (True if counts is None else counts > 0)
        values, counts = values[usable], None if counts is None else counts[usable]
        if not len(values):
            return
        least, greatest = float(values.min()), float(values.max())
        # In units of the range, so that no square overflows.
        span = greatest - least or 1.0
        shares = (values - least) / span
        mean = float(np.average(shares, weights=counts))
        deviation = math.sqrt(np.average((shares - mean) ** 2, weights=counts))
        count = len(values) if counts is None else float(counts.sum())
        self._blocks.append((count, least, greatest, mean * span, deviation * span))
        if self._keeps:
            self._values.append(values)
            self._counts += [] if counts is None else [counts]
            reserve(f"quantiles {id(self)}", 40 * sum(map(len, self._values)))

    def merge(self, other: Lesson) -> None:
        """Take in what has been seen of other rows."""
        self._blocks += other._blocks
        self._values += other._values
        self._counts += other._counts
        self._levels |= other._levels

    def two_levels(self) -> tuple[str, ...]:
        """Return the levels of a binomial target that is text."""
        name = self._call.args[0].text
        levels = in_level_order(self._levels, Factor(name))
        if len(levels) != 2:
            event = written(Expression("string", text=levels[-1][:60] if levels else "yes"))
            detail = (
                f"A binomial target has two levels, and column {quoted(name)} has "
                f"{listed(levels)}. "
                f"Say which is the event, as in I({formula_name(name[:100])} == {event}) ~ x."
            )
            raise GramfitError("invalid_value", detail, column=name)
        return levels

    def constants(self) -> list[float]:
        """Return the constants that the call lacked, in order."""
        if not self._blocks:
            detail = f"{quoted(written(self._call))} has no value in any row. Fill in its column."
            raise GramfitError("no_rows", detail, option="formula")
        given = self._call.constants
        found = self._scaling() if self._call.op in ("scale", "center") else self._knots()
        return [value for value, known in zip(found, given, strict=True) if known is None]

    def _scaling(self) -> list[float]:
        counts, least, _, means, deviations = np.array(self._blocks).T
        origin, count = float(least.min()), float(counts.sum())
        means += least - origin
        centre, shares = self._call.constants[0], counts / count
        mean = float(shares @ means) if centre is None else centre - origin
        spreads = np.hypot(deviations, means - mean) * np.sqrt(counts / max(count - 1, 1))
        return [origin + mean, math.hypot(*spreads.tolist())]

    def _knots(self) -> list[float]:
        lower, *interior, upper = self._call.constants
        lower = min(block[1] for block in self._blocks) if lower is None else lower
        upper = max(block[2] for block in self._blocks) if upper is None else upper
        if not self._keeps:
            return [lower, *(knot or 0.0 for knot in interior), upper]
        knots = self._quantiles(lower, upper, len(interior))
        if len(inside := knots[(knots > lower) & (knots < upper)]):
            knots[knots == lower] += (inside.min() - lower) * _SHOVE
            knots[knots == upper] -= (upper - inside.max()) * _SHOVE
        return [lower, *knots.tolist(), upper]

    def _quantiles(self, lower: float, upper: float, count: int) -> Floats:
        """R's default, of the values within the boundary, at even steps."""
        values = np.concatenate(self._values)
        inside, shares = (
            (values >= lower) & (values <= upper),
            np.arange(1, count + 1) / (count + 1),
        )
        if not inside.any():
            return np.full(count, lower)
        counts = np.concatenate(self._counts)[inside] if self._counts else 1.0
        return quantiles(values[inside], shares, counts)


def lessons_of(
    spec: Specification, blocks: Iterable[Block], rules: RowRules
) -> tuple[list[Lesson], int]:
    """Pass over blocks for a model's next lessons. Also return the number of their rows."""
    lessons, rows = [Lesson(call) for call in spec.lessons], 0
    for block in blocks:
        rows += block.size
        counts = None if rules.counts is None else counts_in(block, rules.counts)
        if rules.shared_numbers or rules.shared_labels:
            gaps = [np.isnan(block.numbers[name].values) for name in rules.shared_numbers]
            gaps += [block.labels[name].codes < 0 for name in rules.shared_labels]
            counts = np.where(np.any(gaps, axis=0), 0.0, 1.0 if counts is None else counts)
        for lesson in lessons:
            lesson.add(block, counts)
    return lessons, rows


def taught(spec: Specification, lessons: Sequence[Lesson], limits: Limits) -> Specification:
    """Return the model with the constants that its next lessons give."""
    if spec.options.target_levels == ():
        return specification_of(
            spec.options._replace(target_levels=lessons[0].two_levels()), limits
        )
    values = (value for lesson in lessons for value in lesson.constants())
    return specification_of(spec.options._replace(learnt=(*spec.options.learnt, *values)), limits)


def learnt(spec: Specification, table: Blocks, rules: RowRules, limits: Limits) -> Specification:
    """Return the model with nothing left to learn. That takes a pass for each depth of calls."""
    while spec.lessons:
        lessons, rows = lessons_of(spec, read(spec, table, rules), rules)
        if not rows:
            raise no_rows(Tally())
        spec = taught(spec, lessons, limits)
    return spec


def learnt_from(
    spec: Specification, block: Block, rules: RowRules, limits: Limits
) -> Specification:
    """Do as `learnt` does, for rows that have been read already."""
    while spec.lessons:
        spec = taught(spec, lessons_of(spec, [block], rules)[0], limits)
    return spec


def unlearnt(spec: Specification, limits: Limits) -> Specification:
    """Return the model as it was before it learnt anything."""
    return specification_of(spec.options._replace(learnt=()), limits) if spec.learnt else spec
