"""Months, weekdays and hours as categories. They are those of UTC."""

import numpy as np

from gramfit.arrays import Ints
from gramfit.table import SECONDS_IN, Labels, Numbers, TimeUnit

LEVELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
_EPOCH_WEEKDAY = 3


def microseconds_of(dates: Numbers, unit: TimeUnit) -> Ints:
    """Return each date to the nearest microsecond since 1970, or 0 if it is missing."""
    values = np.nan_to_num(dates.values)
    whole = np.floor(values)
    rest = values - whole + (0.0 if dates.lows is None else np.nan_to_num(dates.lows))
    size = SECONDS_IN[unit] * 10**6
    return np.asarray(whole.astype(np.int64) * size + np.rint(rest * size).astype(np.int64))


def calendar_labels(part: str, dates: Numbers, unit: TimeUnit) -> Labels:
    """Return one part of each date."""
    # By way of whole microseconds, since an hour is no exact share of a day.
    hours, missing = microseconds_of(dates, unit) // (3600 * 10**6), np.isnan(dates.values)
    if part == "month":
        codes = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    else:
        codes = hours if part == "hour" else hours // 24 + _EPOCH_WEEKDAY
    return Labels(np.where(missing, -1, codes % len(LEVELS[part])), LEVELS[part])
