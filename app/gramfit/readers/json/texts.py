"""An array of JSON strings as codes and its distinct strings, with no Python object for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from gramfit.arrays import Ints
from gramfit.readers import byte_scan
from gramfit.readers.byte_scan import COMMA, QUOTE, Bytes
from gramfit.readers.json.tokens import after_space, after_value, character_at, same
from gramfit.runtime.jit import inlined, kernel
from gramfit.runtime.job import reserve
from gramfit.table import Labels

# Beyond this, the strings are decoded one by one. It also ends a run of collisions made on purpose.
_MOST_DISTINCT = 2**17
_PROBES_PER_ITEM = 8
_NULL_LENGTH = len("null")


@dataclass(frozen=True)
class Texts:
    """Holds a list of JSON strings and nulls as labels."""

    labels: Labels

    def __len__(self) -> int:
        return len(self.labels.codes)


def texts_in(text: memoryview, most_items: int) -> Texts | None:
    """Decode a list of strings and nulls. Return None if it has any other item."""
    codes, spans = _encoded(byte_scan.characters_of(text), most_items)
    if not len(codes):
        return None
    reserve(f"texts {id(codes)}", 200 * len(spans))
    try:
        found = orjson.loads(
            b"[%s]" % b",".join([text[start:stop] for start, stop in spans.tolist()])
        )
    except orjson.JSONDecodeError:
        return None
    # Escapes can spell one string in two ways.
    numbers = {
        level: index for index, level in enumerate(dict.fromkeys(f for f in found if f is not None))
    }
    if not set(map(type, numbers)) <= {str}:
        return None
    if len(numbers) < len(found):
        codes = np.array([numbers.get(level, -1) for level in found])[codes]
    return Texts(Labels(codes, list(numbers)))


@inlined
def _hash(text: Bytes, start: int, stop: int) -> Any:
    value = np.uint64(0)
    for position in range(np.uint64(start), np.uint64(stop)):
        value = value * np.uint64(257) + np.uint64(text[position])
    return (value * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)


@kernel
def _encoded(text: Bytes, most_items: int) -> tuple[Ints, Ints]:
    """Each item's code, and each code's span. Empty if it gave up."""
    size = 64
    while size < 2 * min(most_items, _MOST_DISTINCT):
        size *= 2
    table, spans = np.full(size, -1, np.int32), np.empty((size // 2, 2), np.int64)
    codes, items, known, probes, position = np.empty(most_items, np.int64), 0, 0, 0, 0
    while items < most_items and known < len(spans) and probes <= _PROBES_PER_ITEM * most_items:
        start = after_space(text, position + 1, True)
        stop = after_value(text, start)
        if not start < stop < len(text) or (text[start] != QUOTE and stop - start != _NULL_LENGTH):
            break
        slot = np.int64(_hash(text, start, stop)) & (size - 1)
        while table[slot] >= 0 and not same(
            text, start, spans[table[slot], 0], spans[table[slot], 1]
        ):
            slot, probes = (slot + 1) & (size - 1), probes + 1
        if table[slot] < 0:
            table[slot], spans[known, 0], spans[known, 1] = known, start, stop
            known += 1
        codes[items], items, position = table[slot], items + 1, after_space(text, stop, True)
        if position == len(text) - 1:
            return codes[:items], spans[:known]
        if character_at(text, position) != COMMA:
            break
    return codes[:0], spans[:0]
