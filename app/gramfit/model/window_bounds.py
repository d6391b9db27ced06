"""Where each window begins and ends, among rows that are sorted by group and then by time."""

from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints
from gramfit.model.keys import ranks_within
from gramfit.table import Numbers

# Times are compared as whole microseconds, so that rounding moves no row over a window's edge.
_TICKS = 1e6


class Duration(NamedTuple):
    """A window's length along some times."""

    times: Numbers
    unit: int  # of the times, in seconds
    seconds: float


def window_bounds(
    groups: Ints, span: int | Duration, fewest: int | None, step: int
) -> tuple[Ints, Ints]:
    """Return each window's first row, and the row after its last.

    Windows are full unless `fewest` is given, and then have at least so many rows.
    """
    rows = np.arange(len(groups))
    firsts = np.maximum.accumulate(rows * (np.diff(groups, prepend=0) != 0))
    if isinstance(span, Duration):
        starts, stops = _by_duration(groups, firsts, span, full=fewest is None)
    else:
        starts, stops, fewest = np.maximum(rows + 1 - span, firsts), rows + 1, fewest or span
    enough = stops - starts >= (fewest or 0)
    starts, stops = starts[enough], stops[enough]
    if step == 1:
        return starts, stops
    chosen = ranks_within(groups[stops - 1]) % min(step, len(groups)) == 0
    return starts[chosen], stops[chosen]


def _by_duration(groups: Ints, firsts: Ints, span: Duration, full: bool) -> tuple[Ints, Ints]:
    """A window ends with the last row of some time t, and holds the times in (t - duration, t]."""
    values, lows = span.times
    with np.errstate(over="ignore", invalid="ignore"):
        elapsed = values - values[firsts] + (0 if lows is None else lows - lows[firsts])
        ticks, length = np.rint(elapsed * (span.unit * _TICKS)), round(span.seconds * _TICKS)
        # Complex numbers sort by their real part first.
        places = groups.astype(np.complex128)
        places.imag = ticks
        is_last = np.append(places[1:] != places[:-1], True)
        stops = np.flatnonzero(is_last & (ticks >= length * full)) + 1
        starts = np.searchsorted(places, places[stops - 1] - 1j * length, "right")
    return np.minimum(starts, stops), stops
