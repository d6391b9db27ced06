"""An Arrow column's cells, under the same rule as any other's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramfit.arrays import Floats, Ints
from gramfit.readers.cells import spelling
from gramfit.readers.cells.columns import (
    FEW_TEXTS,
    ArrayColumn,
    CellError,
    Cells,
    number_cells,
    read_each,
    spread_over,
)
from gramfit.readers.cells.spelling import Meaning
from gramfit.runtime.resources import threads
from gramfit.table import Labels

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ISO = re.compile("[0-9]{4}-[0-9]{2}-").match
_types = pa.types

pa.set_cpu_count(threads())


class ArrowColumn:
    def __init__(self, values: Any) -> None:
        if isinstance(values, pa.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        self._values = values.storage if isinstance(values, pa.ExtensionArray) else values

    def cells(self) -> Cells | Floats:
        with _convertible(self._values):
            return self._cells()

    def labels(self) -> Labels:
        with _convertible(self._values):
            return self._labels()

    def _cells(self) -> Cells | Floats:
        values, kind = self._values, self._values.type
        if _types.is_floating(kind) or _types.is_integer(kind) or _types.is_null(kind):
            numbers = _floats(values)
            return (
                number_cells(numbers)
                if _types.is_floating(kind) and np.isinf(numbers).any()
                else numbers
            )
        if _types.is_boolean(kind):
            return _floats(values)
        if _types.is_decimal(kind):
            # By way of its digits, which rounds once.
            return _floats(values.cast(pa.string()))
        if _types.is_date(kind) or _types.is_timestamp(kind):
            return _dates(values)
        if _is_iso(values) and (dates := _iso_dates(values)) is not None:
            return dates
        codes, distinct = self._encoded()
        if not _is_text(distinct.type):
            cells = ArrowColumn(distinct).cells()
            return spread_over(cells if isinstance(cells, Cells) else number_cells(cells), codes)
        return spread_over(read_many(_as_text(distinct)), codes)

    def _labels(self) -> Labels:
        if _types.is_floating(self._values.type) or _types.is_null(self._values.type):
            return ArrayColumn(_floats(self._values)).labels()
        codes, distinct = self._encoded()
        if _types.is_floating(distinct.type):
            inner = ArrowColumn(distinct).labels()
            return Labels(np.append(inner.codes, -1)[codes], inner.levels)
        return Labels(codes, _as_text(distinct).to_pylist())

    def text(self, row: int) -> str:
        try:
            return str(_as_text(self._values.slice(row, 1))[0])
        except CellError:
            return "…"

    def _encoded(self) -> tuple[Ints, Any]:
        """Codes, and the values that occur."""
        values = self._values
        if _types.is_dictionary(values.type):
            used = values.indices.dictionary_encode()
            return _codes(used), values.dictionary.take(used.dictionary)
        if values.type in (pa.string_view(), pa.binary_view()) or _types.is_nested(values.type):
            values = _as_text(values)
        used = values.dictionary_encode()
        return _codes(used), used.dictionary


def _codes(encoded: Any) -> Ints:
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return np.asarray(indices.to_numpy(), np.int64)


def _floats(values: Any) -> Floats:
    if values.type != pa.float64():
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _is_text(kind: Any) -> bool:
    tests = (_types.is_floating, _types.is_integer, _types.is_decimal, _types.is_date)
    return not any(test(kind) for test in (*tests, _types.is_timestamp, _types.is_boolean))


@contextmanager
def _convertible(values: Any) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except pa.ArrowException:
        problem = (
            f"is of the Arrow type {str(values.type).partition('<')[0][:60]}, which cannot be "
            "read as a number, text, a boolean or a date. Convert the column, or leave it out "
            "with features"
        )
        raise CellError(0, problem, shape=True) from None


def _as_text(values: Any) -> Any:
    with _convertible(values):
        if _types.is_nested(values.type) or _types.is_duration(values.type):
            raise pa.ArrowTypeError
        return values.cast(pa.large_string()).fill_null("")


def _dates(values: Any) -> Cells:
    if _types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"), safe=False)
    ticks, missing = _TICKS[values.type.unit], values.is_null().to_numpy(zero_copy_only=False)
    whole, rest = np.divmod(values.view(pa.int64()).fill_null(0).to_numpy(), ticks)
    seconds = np.where(missing, np.nan, whole)
    meanings = np.where(missing, Meaning.BLANK, Meaning.DATE).astype(np.uint8)
    return Cells(meanings, seconds, seconds.copy(), rest / ticks, np.zeros(len(values), np.bool_))


def read_many(texts: Any) -> Cells:
    """`read_text` for each, with Arrow applying the rule's own patterns where there are many."""
    if len(texts) <= FEW_TEXTS:
        return _read_each(texts)
    texts = pc.utf8_trim_whitespace(texts)
    if _is_iso(texts) and (dates := _iso_dates(texts)) is not None:
        return dates
    first, second = (_numbers(texts, style) for style in spelling.NUMBER_STYLES)
    is_number = ~(np.isnan(first) & np.isnan(second))
    meanings = np.where(is_number, Meaning.NUMBER, Meaning.TEXT).astype(np.uint8)
    customary = np.zeros(len(texts), np.bool_)
    cells = Cells(meanings, first, second, np.zeros(len(texts)), customary)
    differing = np.flatnonzero(cells.differing)
    customary[differing] = _matching(texts.take(differing), spelling.CUSTOMARY_NUMBER)

    rows = np.flatnonzero(~is_number)
    others = texts.take(rows)
    words = pc.is_in(pc.utf8_lower(others), pa.array(spelling.WORDS, others.type))
    for chosen, read in (
        (words.to_numpy(zero_copy_only=False), _read_each),
        (_matching(others, spelling.DATE_PATTERN), _read_dates),
    ):
        if chosen.any():
            _replace(cells, rows[chosen], read(others.filter(chosen)))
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
        numbers[fits] = _floats(plain)
    return numbers


def _is_iso(texts: Any) -> bool:
    """Whether its first few look so. Arrow is slow to fail."""
    if not (_types.is_string(texts.type) or _types.is_large_string(texts.type)):
        return False
    return all(map(_ISO, texts[:4].fill_null("").to_pylist()))


def _read_dates(texts: Any) -> Cells:
    """Few days and few times of day make up many moments, so each is read once."""
    if (dates := _iso_dates(texts)) is not None:
        return dates
    days, clocks = (part.dictionary_encode() for part in _split(texts, spelling.CLOCK_PATTERN))
    day = spread_over(_read_each(days.dictionary), _codes(days))
    on_day_0 = pc.binary_replace_slice(clocks.dictionary, 0, 0, "1970-01-01")
    clock = spread_over(_iso_dates(on_day_0) or _read_each(on_day_0), _codes(clocks))
    cells = day._replace(
        first=day.first + clock.first, second=day.second + clock.first, fractions=clock.fractions
    )
    odd = (day.meanings != Meaning.DATE) | (clock.meanings != Meaning.DATE)
    _replace(cells, np.flatnonzero(odd), _read_each(texts.filter(odd)))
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


def _replace(cells: Cells, rows: Ints, others: Cells) -> None:
    fields: list[Any] = list(cells)
    for field, values in zip(fields, others, strict=True):
        field[rows] = values


def _iso_dates(texts: Any) -> Cells | None:
    for zone in (None, "UTC"):
        try:
            texts[:1].cast(pa.timestamp("ns", zone))
            return _dates(texts.cast(pa.timestamp("ns", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _read_each(texts: Any) -> Cells:
    return read_each(texts.to_pylist())
