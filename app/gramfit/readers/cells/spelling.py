"""The one rule for what a cell's text means.

Some spellings depend on a convention: 1,137 on the decimal mark, 03/04/2026 on the order of day
and month. Each text is therefore read under every one, and its column decides among them.
"""

import math
import re
from datetime import date
from enum import IntEnum
from typing import NamedTuple


class Meaning(IntEnum):
    """Says what sort of thing a cell is."""

    NUMBER = 0
    DATE = 1
    TEXT = 2
    BLANK = 3
    # Among numbers these are missing, 0 or 1, and refused. Among text they are text.
    MARKER = 4
    BOOLEAN = 5
    INFINITY = 6
    OTHER = 7  # a list, a duration or the like, which no text spells


class Custom(IntEnum):
    """Says what people usually mean by a spelling that has several readings."""

    NONE = 0
    FIRST = 1  # the first convention, as by 1.137 and 04.03.26
    YEAR_LAST = 2  # either of the first two, as by 03/04/26
    SEASON = 3  # perhaps no date at all, as by 2008-09


class Reading(NamedTuple):
    """Holds a text's value under each convention, or NaN where it is invalid under that one.

    For a number they are a decimal point and a decimal comma. For a date they are the day, the
    month and the year first, and the value is whole seconds since 1970 in UTC.
    """

    meaning: Meaning
    first: float = math.nan
    second: float = math.nan
    third: float = math.nan
    fraction: float = 0.0  # of a second
    custom: Custom = Custom.NONE


class NumberStyle(NamedTuple):
    """Describes a way to write numbers as data, which `re` and a table library can both apply."""

    pattern: str
    replacements: dict[str, str]  # that leave a plain float literal


_CURRENCIES = "$€£¥₹₩₽₺₪₫฿"
_SPACES = " \u00a0\u202f\u2009"


def _number_style(decimal: str, thousands: str) -> NumberStyle:
    sign, space = "[-+−–]", f"[{_SPACES}]?"
    currency = f"[{_CURRENCIES}]"
    grouped = "|".join(
        (
            f"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+",
            f"[1-9][0-9]{{0,2}}(?:[{_SPACES}'’][0-9]{{3}})+",
            f"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}",  # lakhs and crores
        )
    )
    ungrouped = f"(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    digits = f"(?:{ungrouped}|(?:{grouped})(?:[{decimal}][0-9]*)?)"
    # Thousands are never grouped before an exponent, so 1.125e3 has one reading.
    scientific = f"{ungrouped}[eE]{sign}?[0-9]+"
    unit = f"(?:{digits}(?:{space}(?:%|{currency}))?|{currency}{space}{digits}|{scientific})"
    accounting = rf"\({unit}\)|{currency}{space}(?:{sign}{digits}|\({digits}\))"
    dropped = dict.fromkeys(f"{_CURRENCIES}{_SPACES}'’){thousands}", "")
    minus = dict.fromkeys("−–(", "-")
    return NumberStyle(
        f"^(?:{sign}?{unit}|{accounting})$", {**dropped, **minus, decimal: ".", "%": "e-2"}
    )


NUMBER_STYLES = (_number_style(".", ","), _number_style(",", "."))
# Of the spellings that fit both styles: dollars, pounds, and 1.137 with no other currency.
CUSTOMARY_NUMBER = f"[$£]|^[^{_CURRENCIES}]*[.][^{_CURRENCIES}]*$"

# These mean a missing value among numbers and dates, in any letter case.
MARKERS = frozenset(
    (
        *("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", ".", "..", "?", ":"),
        *("*" * length for length in range(1, 65)),
    )
)
WORDS = {
    "": Reading(Meaning.BLANK),
    **dict.fromkeys(sorted(MARKERS), Reading(Meaning.MARKER)),
    # An accountant's zero.
    **{f"{sign}{gap}-": Reading(Meaning.NUMBER, 0.0, 0.0) for sign in "$£€" for gap in ("", " ")},
    "true": Reading(Meaning.BOOLEAN, 1.0, 1.0),
    "false": Reading(Meaning.BOOLEAN, 0.0, 0.0),
    **{
        sign + word: Reading(Meaning.INFINITY)
        for sign in ("", "+", "-", "−")
        for word in ("inf", "infinity", "∞")
    },
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelled: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelled in (name, name[:3], name[:4] if name == "september" else name)
}
_MONTH = f"({'|'.join(_MONTH_NUMBERS)})[.]?"
_DAY = "([0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "([0-9]{4}|[0-9]{2})"
# Each with the order of its fields. 1 and 2 are day and month under the first convention.
_DATE_FORMS = {
    "([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})": "ymd",
    f"([0-9]{{1,2}})[-/]([0-9]{{1,2}})[-/]{_YEAR}": "12y",
    "([0-9]{1,2})[.] ?([0-9]{1,2})[.] ?([0-9]{4})": "12y",
    "([0-9]{2})[.]([0-9]{2})[.]([0-9]{2})": "12y",
    f"{_DAY}[-./ ] ?{_MONTH},?[-/ ]{_YEAR}": "dmy",
    f"{_MONTH}[-/ ]{_DAY},?[-/ ]([0-9]{{4}})": "mdy",
    f"([0-9]{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}": "ymd",
    f"([0-9]{{1,2}}){_MONTH}{_YEAR}": "dmy",  # as SAS and Stata write it
    f"{_MONTH}[- ]([0-9]{{4}})": "my",
    f"{_MONTH}-([0-9]{{2}})": "my",
    "([0-9]{4})-(0[1-9]|1[0-2])": "ym",
    "(0?[1-9]|1[0-2])/([12][0-9]{3})": "my",
    "([0-9]{4})([0-9]{2})([0-9]{2})": "ymd",
}
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    "(?:(?:t|:|,? +)([0-9]{1,2})(?::?([0-9]{2})(?::?([0-9]{2})(?:[.,]([0-9]+))?)?)?"
    f"(?:[{_SPACES}]?([ap])m)? ?(?:z|utc|gmt)?(?:([-+])([0-9]{{2}}):?([0-9]{{2}})?)?)?"
)
DATE_PATTERN = f"(?i)^{_WEEKDAY}(?:{'|'.join(_DATE_FORMS)}){_TIME}$"
# Where the time begins, in most texts that fit that.
CLOCK_PATTERN = "(?:[tT]|,? +)[0-9]{1,2}:"

_NUMBERS = [
    (re.compile(style.pattern).match, str.maketrans(style.replacements)) for style in NUMBER_STYLES
]
_DATES = [
    (re.compile(f"{_WEEKDAY}{form}{_TIME}", re.IGNORECASE | re.ASCII).fullmatch, order)
    for form, order in _DATE_FORMS.items()
]
_IS_CUSTOMARY = re.compile(CUSTOMARY_NUMBER).search
_HAS_DIGIT = re.compile("[0-9]").search
_TEXT = Reading(Meaning.TEXT)
_EPOCH = date(1970, 1, 1).toordinal()


def read_text(text: str) -> Reading:
    """Say what one cell's text means under each convention."""
    text = text.strip()
    if not _HAS_DIGIT(text):
        return WORDS.get(text.lower(), _TEXT)
    first, second = (
        float(text.translate(plain)) if fits(text) else math.nan for fits, plain in _NUMBERS
    )
    if first == first or second == second:
        custom = Custom.FIRST if _IS_CUSTOMARY(text) else Custom.NONE
        return Reading(Meaning.NUMBER, first, second, custom=custom)
    for fits, order in _DATES:
        if found := fits(text):
            return _date(found, order)
    return _TEXT


def is_value(text: str) -> bool:
    """Say whether a text spells a number or a date."""
    return read_text(text).meaning in (Meaning.NUMBER, Meaning.DATE)


def _date(found: re.Match[str], order: str) -> Reading:
    fields = dict(zip(order, found.groups(), strict=False))
    clock = _clock(*found.groups()[len(order) :])
    year, custom = _year(fields["y"]), Custom.NONE
    if "1" in fields:
        one, two = int(fields["1"]), int(fields["2"])
        days = [_midnight(year, two, one), _midnight(year, one, two), math.nan]
        if len(fields["1"]) == len(fields["y"]):
            days[2] = _midnight(_year(fields["1"]), two, int(fields["y"]))
        custom = {".": Custom.FIRST, "/": Custom.YEAR_LAST}.get(found.string[found.end(1)], custom)
    else:
        month = _MONTH_NUMBERS.get(fields["m"].lower()) or int(fields["m"])
        days = [_midnight(year, month, int(fields.get("d", 1)))] * 3
        if order == "ym" and month == (year + 1) % 100:
            custom = Custom.SEASON
    if clock is None or all(map(math.isnan, days)):
        return _TEXT
    first, second, third = (day + clock[0] for day in days)
    return Reading(Meaning.DATE, first, second, third, clock[1], custom)


def _year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 2:
        return year + (1900 if year >= 69 else 2000)  # as POSIX reads it
    return year


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return (date(year, month, day).toordinal() - _EPOCH) * 86400.0
    except ValueError:
        return math.nan


def _clock(*groups: str | None) -> tuple[int, float] | None:
    """Whole seconds after midnight in UTC and their fraction, or None for an impossible time."""
    hour, minute, second, digits, half, sign, zone_hour, zone_minute = groups
    hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
    if half is not None:
        if not 1 <= hours <= 12:
            return None
        hours = hours % 12 + 12 * (half in "pP")
    # 24:00:00 ends a day, and :60 is a leap second.
    if (hours, minutes, seconds) > (24, 0, 0) or minutes > 59 or seconds > 60:
        return None
    zone = (int(zone_hour or 0) * 60 + int(zone_minute or 0)) * (-60 if sign == "-" else 60)
    return hours * 3600 + minutes * 60 + seconds - zone, float(f"0.{digits or 0}")
