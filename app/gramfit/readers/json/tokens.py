"""Steps over the tokens of a JSON text, for kernels that leave their decoding to a library."""

from typing import Any

import numpy as np

from gramfit.readers.byte_scan import BACKSLASH, NEWLINE, QUOTE, SPACE, Bytes
from gramfit.runtime.jit import inlined

_TAB, _RETURN = b"\t\r"
_IN_BARE_VALUE = np.isin(np.arange(256), list(b"0123456789+-.eEtruefalsenullNaN"))


@inlined
def character_at(text: Bytes, position: int) -> Any:
    """Return the byte at a position, or 0 past the end."""
    return np.int64(text[np.uint64(position)]) if position < len(text) else np.int64(0)


@inlined
def after_space(text: Bytes, position: int, newlines: bool) -> int:
    """Return the position after any white space, which takes in line ends if `newlines`."""
    found = character_at(text, position)
    while found in (SPACE, _TAB, _RETURN) or (newlines and found == NEWLINE):
        position += 1
        found = character_at(text, position)
    return position


@inlined
def after_value(text: Bytes, position: int) -> int:
    """Return the position after the string, number or word that starts at `position`."""
    if character_at(text, position) == QUOTE:
        position += 1
        while position < len(text) and character_at(text, position) != QUOTE:
            position += 2 if character_at(text, position) == BACKSLASH else 1
        return position + 1
    while _IN_BARE_VALUE[character_at(text, position)]:
        position += 1
    return position


@inlined
def same(text: Bytes, position: int, start: int, stop: int) -> bool:
    """Say whether the text from `start` to `stop` stands at `position` too."""
    different = 0
    for i in range(stop - start):
        different |= character_at(text, position + i) ^ character_at(text, start + i)
    return not different
