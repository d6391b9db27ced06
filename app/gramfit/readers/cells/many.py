"""The rule for what a text means, applied to many texts at once by Arrow."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramfit.arrays import Floats, Ints
from gramfit.readers.cells import spelling
from gramfit.readers.cells.meanings import (
    FEW_TEXTS,
    Cells,
    cells_meaning,
    date_cells,
    overwrite,
    read_each,
    spread_over,
)
from gramfit.readers.cells.spelling import Meaning

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ISO = re.compile("[0-9]{4}-[0-9]{2}-").match
_types = pa.types


def codes_of(encoded: Any) -> Ints:
    """Return a dictionary array's indices, with -1 for null."""
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return np.asarray(indices.to_numpy(), np.int64)


def floats_of(values: Any) -> Floats:
    """Return an Arrow array as float64, with NaN for null. It is copied only if need be."""
    if values.type != pa.float64():
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def dates_of(values: Any) -> Cells:
    """Return an Arrow array of dates or timestamps as cells."""
    if _types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"), safe=False)
    ticks, missing = _TICKS[values.type.unit], values.is_null().to_numpy(zero_copy_only=False)
    whole, rest = np.divmod(values.view(pa.int64()).fill_null(0).to_numpy(), ticks)
    return date_cells(np.where(missing, np.nan, whole), rest / ticks)


def read_list(texts: Sequence[str]) -> Cells:
    """Do what `read_many` does, for texts that are not in an Arrow array yet."""
    return read_many(pa.array(texts, pa.large_string()))


def read_many(texts: Any) -> Cells:
    """Do what `read_text` does for each text, with Arrow applying the rule's own patterns."""
    if len(texts) <= FEW_TEXTS:
        return _read_each(texts)
    texts = pc.utf8_trim_whitespace(texts)
    if is_iso(texts) and (dates := iso_dates(texts)) is not None:
        return dates
    first, second = (_numbers(texts, style) for style in spelling.NUMBER_STYLES)
    is_number = ~(np.isnan(first) & np.isnan(second))
    cells = cells_meaning(Meaning.NUMBER, is_number)._replace(first=first, second=second)
    cells.meanings[~is_number] = Meaning.TEXT
    differing = np.flatnonzero(cells.differing())
    customary = _matching(texts.take(differing), spelling.CUSTOMARY_NUMBER)
    cells.customs[differing[customary]] = spelling.Custom.FIRST

    rows = np.flatnonzero(~is_number)
    others = texts.take(rows)
    words = pc.is_in(pc.utf8_lower(others), pa.array(spelling.WORDS, others.type))
    for chosen, read in (
        (words.to_numpy(zero_copy_only=False), _read_each),
        (_matching(others, spelling.DATE_PATTERN), _read_dates),
    ):
        if chosen.any():
            overwrite(cells, rows[chosen], read(others.filter(chosen)))
    return cells


def _matching(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _numbers(texts: Any, style: spelling.NumberStyle) -> Floats:
    fits, numbers = _matching(texts, style.pattern), np.full(len(texts), np.nan)
    if fits.any():
        plain = texts.filter(fits)
        characters = plain.buffers()[2].to_pybytes()
        for old, new in style.replacements.items():
            if old != new and old.encode() in characters:
                plain = pc.replace_substring(plain, old, new)
        numbers[fits] = floats_of(plain)
    return numbers


def is_iso(texts: Any) -> bool:
    """Say whether the first few texts look like ISO dates, since Arrow is slow to fail."""
    if not (_types.is_string(texts.type) or _types.is_large_string(texts.type)):
        return False
    return all(map(_ISO, texts[:4].fill_null("").to_pylist()))


def _read_dates(texts: Any) -> Cells:
    """Few days and few times of day make up many moments, so each is read once."""
    if (dates := iso_dates(texts)) is not None:
        return dates
    days, clocks = (part.dictionary_encode() for part in _split(texts, spelling.CLOCK_PATTERN))
    day = spread_over(_read_each(days.dictionary), codes_of(days))
    on_day_0 = pc.binary_replace_slice(clocks.dictionary, 0, 0, "1970-01-01")
    clock = spread_over(iso_dates(on_day_0) or _read_each(on_day_0), codes_of(clocks))
    first, second, third = (day.under(convention) + clock.first for convention in range(3))
    cells = day._replace(first=first, second=second, third=third, fractions=clock.fractions)
    odd = (day.meanings != Meaning.DATE) | (clock.meanings != Meaning.DATE)
    overwrite(cells, np.flatnonzero(odd), _read_each(texts.filter(odd)))
    return cells


def _split(texts: Any, pattern: str) -> tuple[Any, Any]:
    """Before the first match, and from it on. A pattern with groups would be many times slower."""
    _, offsets, characters = texts.buffers()
    ends = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    found, cuts = pc.find_substring_regex(texts, pattern).to_numpy(), ends.repeat(2)[:-1]
    cuts[1::2] = np.where(found < 0, ends[1:], ends[:-1] + found)
    halves = pa.Array.from_buffers(
        pa.large_string(), 2 * len(texts), [None, pa.py_buffer(cuts), characters]
    )
    first = np.arange(0, len(halves), 2)
    return halves.take(first), halves.take(first + 1)


def iso_dates(texts: Any) -> Cells | None:
    """Read texts that are all ISO 8601 times, or return None."""
    for zone in (None, "UTC"):
        try:
            texts[:1].cast(pa.timestamp("ns", zone))
            return dates_of(texts.cast(pa.timestamp("ns", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _read_each(texts: Any) -> Cells:
    return read_each(texts.to_pylist())
