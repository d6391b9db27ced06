"""Decides what a column holds and which conventions it follows, from all of its cells so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.readers.cells.columns import CellError, Cells, read_texts
from gramfit.readers.cells.spelling import MARKERS, Meaning
from gramfit.readers.source import Point
from gramfit.runtime.jit import kernel
from gramfit.solver import double_double as dd
from gramfit.table import SECONDS_IN, Kind, Labels, Numbers, TimeUnit

_KINDS = {Meaning.NUMBER: Kind.NUMBER, Meaning.DATE: Kind.DATE, Meaning.TEXT: Kind.TEXT}
_NOUNS = {Kind.NUMBER: "a number", Kind.DATE: "a date", Kind.TEXT: "text"}
_PLURALS = {Kind.NUMBER: "numbers", Kind.DATE: "dates", Kind.TEXT: "text"}
_MARKERS = {marker.lower() for marker in MARKERS}


class Choice(NamedTuple):
    """Two conventions, and the option that chooses between them."""

    option: str
    values: tuple[str, str]
    readings: tuple[str, str]


CHOICES = {
    Kind.NUMBER: Choice("decimal", (".", ","), ("a decimal point", "a decimal comma")),
    Kind.DATE: Choice("date_order", ("dmy", "mdy"), ("the day first", "the month first")),
}


class AmbiguousError(CellError):
    """Nothing seen so far says which way to read a cell."""

    def __init__(self, row: int, choice: Choice) -> None:
        problem = (
            f"can be read with {choice.readings[0]} or with {choice.readings[1]}, and no other "
            "cell "
            f'says which. Set {choice.option} to "{choice.values[0]}" or "{choice.values[1]}"'
        )
        super().__init__(row, problem, option=choice.option)


class Conventions:
    """What the caller has set for a table, and what its columns have shown. 0 is the first."""

    def __init__(
        self,
        decimal: str | None = None,
        date_order: str | None = None,
        point: Point = "customary",
    ) -> None:
        given = {Kind.NUMBER: decimal, Kind.DATE: date_order}
        self.given = {k: CHOICES[k].values.index(v) for k, v in given.items() if v is not None}
        self.shown: dict[Kind, set[int]] = {Kind.NUMBER: set(), Kind.DATE: set()}
        self.assumed: set[Kind] = set()  # some column follows the first, merely by custom
        self.point = point


class ColumnType:
    """One column's state across blocks."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self.kind: Kind | None = None  # once a cell has settled it
        self.convention: int | None = None
        self._words: Kind = Kind.EMPTY  # what it is if it has nothing but true, false and the like

    @property
    def final_kind(self) -> Kind:
        return self.kind or self._words

    def observe(self, cells: Cells | Floats) -> None:
        """Learn from a block, and refuse a cell that goes against the rest."""
        if not isinstance(cells, Cells):
            if (
                self.kind is not Kind.NUMBER
                and len(cells)
                and (cells[0] == cells[0] or not np.isnan(cells).all())
            ):
                if self.kind is not None:
                    raise self._mixed(~np.isnan(cells), Kind.NUMBER)
                self.kind = Kind.NUMBER
            return
        counts = np.bincount(cells.meanings, minlength=len(Meaning)).tolist()
        present = sorted((m for m in _KINDS if counts[m]), key=lambda m: -counts[m])
        if self.kind is None and present:
            self.kind = _KINDS[present[0]]
        for meaning in present:
            if _KINDS[meaning] is not self.kind:
                raise self._mixed(cells.meanings == meaning, _KINDS[meaning])
        if counts[Meaning.BOOLEAN] or counts[Meaning.INFINITY]:
            self._words = Kind.NUMBER
        if present and self.kind in CHOICES:
            self._observe_convention(cells, self.kind)

    def _mixed(self, rows: Mask, found: Kind) -> CellError:
        assert self.kind is not None
        problem = (
            f"is {_NOUNS[found]}, but the column holds {_PLURALS[self.kind]}. Correct the cell, "
            "leave the column out with features, or make it a category with C() in a formula"
        )
        return CellError.in_rows(rows, problem)

    def _observe_convention(self, cells: Cells, kind: Kind) -> None:
        gaps = np.isnan(cells.first), np.isnan(cells.second)
        proofs = [gaps[1] & ~gaps[0], gaps[0] & ~gaps[1]]
        counts = [int(np.count_nonzero(proof)) for proof in proofs]
        if self.convention is None:
            self.convention = self._conventions.given.get(kind)
        if self.convention is None and any(counts):
            self.convention = int(counts[1] > counts[0])
        if self.convention is None:
            return
        if counts[self.convention]:
            self._conventions.shown[kind].add(self.convention)
        other, choice = 1 - self.convention, CHOICES[kind]
        if kind in self._conventions.assumed and self._conventions.shown[kind] == {1}:
            problem = (
                f"has {choice.readings[1]}, but the rows before it were read with "
                f"{choice.readings[0]}. Set {choice.option}"
            )
            raise CellError(int(proofs[1].argmax()), problem, option=choice.option)
        if counts[other]:
            source = (
                f"{choice.option} asks for"
                if kind in self._conventions.given
                else "the other cells have"
            )
            problem = (
                f"has {choice.readings[other]}, but {source} {choice.readings[self.convention]}. "
                f"Write them all one way, and set {choice.option} to match"
            )
            raise CellError(int(proofs[other].argmax()), problem, option=choice.option)

    def numbers(self, cells: Cells | Floats, time_unit: TimeUnit, last_word: bool) -> Numbers:
        """Raises AmbiguousError if more cells are needed. `last_word` says that there are none."""
        if not isinstance(cells, Cells):
            return Numbers(cells)
        kind = self.final_kind
        if kind is Kind.TEXT:
            row = int(np.isin(cells.meanings, (Meaning.BLANK, Meaning.MARKER)).argmin())
            raise CellError(
                row,
                "is not a number or a date, and the model needs one there. Correct it, or use "
                "another column",
            )
        values = cells.second if self._chosen(cells, kind, last_word) else cells.first
        _refuse(
            np.isinf(values) | (cells.meanings == Meaning.INFINITY),
            "is infinite, or too large for float64. Correct it, or leave it empty",
        )
        if kind is not Kind.DATE:
            return Numbers(values)
        _refuse(
            cells.meanings == Meaning.BOOLEAN, "is not a date, as the other cells are. Correct it"
        )
        return Numbers(*_in_unit(np.array([values, cells.fractions]), SECONDS_IN[time_unit]))

    def refuse_unproven(self, cells: Cells | Floats) -> None:
        """For cells that cannot lean on what others have shown."""
        if (
            isinstance(cells, Cells)
            and self.kind in CHOICES
            and self.kind not in self._conventions.given
        ):
            differing = cells.differing
            if differing.any() and (np.isnan(cells.first) == np.isnan(cells.second)).all():
                raise AmbiguousError(int(differing.argmax()), CHOICES[self.kind])

    def _chosen(self, cells: Cells, kind: Kind, last_word: bool) -> int:
        if self.convention is not None or kind not in CHOICES:
            return self.convention or 0
        differing = cells.differing
        if not differing.any():
            return 0
        shown = self._conventions.shown[kind]
        customary = cells.customary[differing].all() and (
            kind is Kind.DATE or self._conventions.point != "doubtful"
        )
        # Another column may settle what custom leaves open, but not overturn it.
        if last_word and len(shown) == 1 and not (customary and 1 in shown):
            self.convention = next(iter(shown))
        elif last_word and customary and not shown:
            self.convention = 0
            self._conventions.assumed.add(kind)
        else:
            raise AmbiguousError(int(differing.argmax()), CHOICES[kind])
        return self.convention


def tidied(spelled: Labels, missing_markers: bool) -> Labels:
    """Without their padding. Blanks are missing, and so are markers if asked."""
    codes, texts = spelled
    stripped = [text.strip() for text in texts]
    absent = {"", *(text for text in stripped if missing_markers and text.lower() in _MARKERS)}
    levels = [text for text in dict.fromkeys(stripped) if text not in absent]
    if len(levels) == len(texts):
        return Labels(codes, levels)
    numbers = {text: index for index, text in enumerate(levels)}
    return Labels(np.array([*(numbers.get(text, -1) for text in stripped), -1])[codes], levels)


def has_marker(labels: Labels) -> bool:
    return any(len(text) < 12 and text.strip().lower() in _MARKERS for text in labels.levels)


def kind_of_labels(levels: Sequence[str]) -> Kind | None:
    """Labels may mix kinds, and any text among them makes the column text."""
    meanings = read_texts(levels).meanings
    if (meanings == Meaning.TEXT).any():
        return Kind.TEXT
    return (
        Kind.NUMBER
        if np.isin(meanings, (Meaning.NUMBER, Meaning.DATE, Meaning.BOOLEAN)).any()
        else None
    )


def _refuse(faulty: Mask, problem: str) -> None:
    if faulty.any():
        raise CellError.in_rows(faulty, problem)


@kernel
def _in_unit(times: Floats, unit: int) -> Floats:
    """Whole seconds and their fractions, in double-double, since days are no binary fraction."""
    result = np.empty(times.shape)
    for row in range(times.shape[1]):
        seconds = dd.two_sum(times[0, row], times[1, row])
        result[0, row], result[1, row] = dd.divide(seconds, (float(unit), 0.0))
    return result
