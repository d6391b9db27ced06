"""Months, weekdays and hours as categories."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from gramfit.arrays import Ints
from gramfit.table import SECONDS_IN, Labels, Numbers, TimeUnit

LEVELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
_EPOCH_WEEKDAY = 3
# Clocks change on a quarter of an hour. Python knows their rules from the year 2 to 9998.
_QUARTER, _KNOWN_SECONDS = 900, (-62_000_000_000, 253_000_000_000)


def microseconds_of(dates: Numbers, unit: TimeUnit) -> Ints:
    """Return each date to the nearest microsecond since 1970, or 0 if it is missing."""
    values = np.nan_to_num(dates.values)
    whole = np.floor(values)
    rest = values - whole + (0.0 if dates.lows is None else np.nan_to_num(dates.lows))
    size = SECONDS_IN[unit] * 10**6
    return np.asarray(whole.astype(np.int64) * size + np.rint(rest * size).astype(np.int64))


def is_zone(name: str) -> bool:
    """Say whether a name is one of the time zone database's, such as Europe/Oslo."""
    return name in _zones()


@cache
def _zones() -> frozenset[str]:
    return frozenset(available_timezones())


def calendar_labels(part: str, dates: Numbers, unit: TimeUnit, zone: str) -> Labels:
    """Return one part of each date, by the clocks of a time zone or else of UTC."""
    # By way of whole microseconds, since an hour is no exact share of a day.
    seconds, missing = microseconds_of(dates, unit) // 10**6, np.isnan(dates.values)
    hours = (seconds + (_offsets(seconds, ZoneInfo(zone)) if zone else 0)) // 3600
    if part == "month":
        codes = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    else:
        codes = hours if part == "hour" else hours // 24 + _EPOCH_WEEKDAY
    return Labels(np.where(missing, -1, codes % len(LEVELS[part])), LEVELS[part])


def _offsets(seconds: Ints, zone: ZoneInfo) -> Ints:
    quarters, which = np.unique(np.clip(seconds, *_KNOWN_SECONDS) // _QUARTER, return_inverse=True)
    moments = (datetime.fromtimestamp(quarter * _QUARTER, zone) for quarter in quarters.tolist())
    offsets = [(moment.utcoffset() or timedelta()).total_seconds() for moment in moments]
    return np.array(offsets, np.int64)[which]
