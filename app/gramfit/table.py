"""A table, as every reader presents it to a fit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.errors import GramfitError, Place

TimeUnit = Literal["second", "minute", "hour", "day"]
SECONDS_IN: dict[TimeUnit, int] = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_IS_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)?(Z|[+-]\d\d:?\d\d)?)?"
).fullmatch
_IS_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*").fullmatch


class Kind(StrEnum):
    """What a column holds. `other` is lists, objects, bytes or durations."""

    NUMBER = "number"
    DATE = "date"
    TEXT = "text"
    EMPTY = "empty"
    OTHER = "other"


class Numbers(NamedTuple):
    """A column of numbers, or of dates in some unit since 1970."""

    values: Floats  # NaN where missing, never infinite
    lows: Floats | None = None  # for dates alone: what rounding to `values` left over


class WholeLevels(Sequence[str]):
    """Levels that are whole numbers. They are spelled only if asked for, as ids seldom are."""

    def __init__(self, values: Ints) -> None:
        self.values = values

    @cached_property
    def _spelled(self) -> list[str]:
        return [*map(str, self.values.tolist())]

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._spelled)

    def __getitem__(self, index: Any) -> Any:
        return self._spelled[index]


class Labels(NamedTuple):
    """A column of labels, each of which is spelled once."""

    codes: Ints  # into `levels`; -1 where missing
    levels: Sequence[str]

    def renamed(self, names: Sequence[str | None]) -> Labels:
        """Give each level a new name. Those of one name are joined, and None is missing."""
        levels = [name for name in dict.fromkeys(names) if name is not None]
        if len(levels) == len(names):
            return Labels(self.codes, levels)
        numbers: dict[str | None, int] = {name: index for index, name in enumerate(levels)}
        return Labels(
            np.array([*(numbers.get(name, -1) for name in names), -1])[self.codes], levels
        )


def level_key(label: str) -> str:
    """Return what a label has in common with itself as another format would write it.

    A file has 1.0 and True where JSON has 1 and true, and each writes a time to its own precision.
    Leading zeros stay, so 007 is not 7.
    """
    if _IS_DECIMAL(label):
        # A float32 0.1 is spelled 0.10000000149011612.
        if (
            len(label) > 15
            and abs(value := float(label)) < 1e38
            and float(np.float32(value)) == value
        ):
            label = np.format_float_positional(np.float32(value))
        return label.rstrip("0").removesuffix(".")
    if found := _IS_MOMENT(label):
        day, minute, second, fraction, zone = found.groups("")
        zone = "+0000" if zone == "Z" else zone.replace(":", "")
        return f"{day}T{minute or '00:00'}:{second or '00'}.{fraction.rstrip('0')}{zone}"
    if label.lower() in ("true", "false"):
        return label.lower()
    return unicodedata.normalize("NFC", label)


def date_value(text: str, unit: TimeUnit) -> float | None:
    """Return an ISO 8601 date or time in some unit since 1970, or None if the text is not one."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return elapsed / timedelta(seconds=SECONDS_IN[unit])


def respellings(labels: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Match new labels to known levels that differ from them only as `level_key` allows.

    Two spellings on one side, such as the versions 1.1 and 1.10, are meant to differ.
    """
    unknown = set(labels).difference(known)
    if not unknown:
        return {}
    spellings = {level_key(level): level for level in known}
    found = {label: key for label in unknown if (key := level_key(label)) in spellings}
    counts = Counter(map(level_key, [*labels, *known] if found else ()))
    return {label: spellings[key] for label, key in found.items() if counts[key] == 2}


class Fault(NamedTuple):
    """Faulty cells that were left blank for now. `refusal` gives the error for any one row."""

    rows: Mask
    refusal: Callable[[int], GramfitError]


class Block(NamedTuple):
    """Consecutive rows of the columns that were asked for."""

    first_row: int
    size: int
    numbers: dict[str, Numbers]
    labels: dict[str, Labels]
    locate: Callable[[int], Place] | None = None  # from one of its rows to a place in a file
    faults: Sequence[Fault] = ()

    def place(self, row: int) -> Place:
        """Say where one of the block's rows is in the caller's data."""
        return {"row": self.first_row + row, **(self.locate(row) if self.locate else {})}


class Blocks(Protocol):
    """Rows that come a block at a time."""

    @property
    def rereadable(self) -> bool:
        """Say whether `blocks` may be called again. A stream's rows are gone once read."""

    def blocks(
        self, numbers: Sequence[str], labels: Sequence[str], time_unit: TimeUnit
    ) -> Iterator[Block]:
        """Yield the rows of some columns, as numbers and as labels."""


class Table(Blocks, Protocol):
    """Named columns, whose cells are given a meaning only in those that are asked for."""

    @property
    def names(self) -> Sequence[str]:
        """Return the columns' names, in order."""

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """Say what some columns hold."""

    def expect(self, name: str, kind: Kind, levels: Sequence[str] = ()) -> None:
        """Note what a column held in a saved model, which settles doubts about its cells."""
