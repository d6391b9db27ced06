"""A file's column as a whole: its sum, and any number such as -999 that stands for a gap.

A code is the column's least or greatest value. It is all nines, or negative and repeated, and it
is further from eight or more other values than they span.
"""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.expression import number_text
from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.runtime.jit import helper, kernel, reduction

_FEWEST_OTHERS = 8
# So many values are surveyed at once. Few stretches move an end, and need a closer look.
_STRETCH = 512
_NINES = re.compile(r"-?9+(\.9+)?").fullmatch
# What is kept of each end of a column. The upper end is kept as the lower one of its negative.
_END = np.dtype([("value", "f8"), ("next", "f8"), ("count", "i8"), ("row", "i8")])


class Extent:
    """Watches the sum and both ends of one column, frame by frame."""

    def __init__(self) -> None:
        self._ends = np.array([(math.inf, math.inf, 0, -1)] * 2, _END)
        self._distinct = np.full(_FEWEST_OTHERS + 1, np.nan)
        self._count, self.total = 0, 0.0
        self._places: dict[int, Callable[[], Place]] = {}

    def add(self, values: Floats, place: Callable[[int], Place]) -> None:
        """Take in a frame's values. `place` says where one of its rows is."""
        # A view that cannot be written, so that the kernel is compiled for one kind of array.
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False
        count, total = _watch(values, self._ends, self._distinct)
        self._count, self.total = self._count + count, self.total + total
        for end, row in enumerate(self._ends["row"].tolist()):
            if row >= 0:
                self._places[end] = partial(place, row)

    def refuse_code(self, column: str) -> None:
        """Raise if the values so far have a likely code."""
        ends = self._ends.tolist()
        # With a code at each end, either would hide the other in the span of the rest.
        (least, low, lows, _), (most, high, highs, _) = ends
        is_far = min(low - least, high - most) > -high - low > 0
        if is_far and self._is_suspect(least, lows) and self._is_suspect(-most, highs):
            raise _refusal(column, [least, -most], [low, -high], self._places[0]())
        for end, sign in enumerate((1, -1)):
            value, nearest, count, _ = ends[end]
            span, code = -ends[1 - end][0] - nearest, sign * value
            if nearest - value > span > 0 and self._is_suspect(code, count):
                others = sorted((sign * nearest, sign * (nearest + span)))
                raise _refusal(column, [code], others, self._places[end]())

    def _is_suspect(self, code: float, count: int) -> bool:
        nines = bool(_NINES(number_text(code)))
        if not math.isnan(self._distinct[-1]):
            return nines or (code < 0 and count > 1)
        # A few values that recur may be the settings of an experiment, such as -80, 4 and 20.
        return nines and code != 9 and self._count - count >= _FEWEST_OTHERS


def _refusal(column: str, codes: list[float], others: list[float], place: Place) -> GramfitError:
    code, *more = map(number_text, codes)
    also, listed = (f", as does {more[0]}", f"[{code}, {more[0]}]") if more else ("", code)
    detail = (
        f"In column {quoted(column)}, {described(place)}: {code} looks like a code for a missing "
        f"value{also}, since all the others lie between {others[0]:.6g} and {others[1]:.6g}. If it "
        f"is one, set na_values to {listed}. If it is data, set na_values to []."
    )
    return GramfitError("invalid_value", detail, **place).at(column=column, option="na_values")


@helper
def _note(end: np.record, value: float, row: int) -> None:
    if value < end.value:
        end.next, end.value, end.count, end.row = end.value, value, 1, row
    elif value == end.value:
        end.count += 1
    else:
        end.next = value


@reduction
def _sum(values: Floats) -> float:
    total = 0.0
    for row in range(len(values)):
        total += values[row]
    return total


@helper
def _survey(values: Floats, above: float, below: float) -> tuple[int, int]:
    """Count the gaps, and the values outside an interval. A reduction could not see NaN."""
    gaps = outside = 0
    for row in range(len(values)):
        value = values[row]
        gaps += value != value
        outside += (value < above) | (value > below)
    return gaps, outside


@kernel
def _watch(values: Floats, ends: np.ndarray, distinct: Floats) -> tuple[int, float]:
    """Return how many values there are, and their sum. An end that stays gets the row -1."""
    low, high, total, gaps = ends[0], ends[1], 0.0, 0
    low.row = high.row = -1
    for start in range(0, len(values), _STRETCH):
        stretch = values[start : start + _STRETCH]
        missing, outside = _survey(stretch, low.next, -high.next)
        total += np.nansum(stretch) if missing else _sum(stretch)
        gaps += missing
        for row in range(len(stretch) if outside else 0):
            if stretch[row] < low.next:
                _note(low, stretch[row], start + row)
            if -stretch[row] < high.next:
                _note(high, -stretch[row], start + row)
    for row in range(len(values)):
        if distinct[-1] == distinct[-1]:
            break
        slot = 0
        while distinct[slot] == distinct[slot] and distinct[slot] != values[row]:
            slot += 1
        distinct[slot] = values[row]
    return len(values) - gaps, total
