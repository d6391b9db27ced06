"""Decodes a JSON body. Arrays of plain numbers become NumPy arrays, with no Python object each."""

import json
import math
from collections.abc import Collection
from typing import Any

import orjson

from gramfit.errors import GramfitError, quoted
from gramfit.readers.byte_scan import COMMA
from gramfit.readers.json.numbers import numbers_in
from gramfit.readers.json.outline import DEEPEST, FLAT, RECORDS, TEXTS, outline
from gramfit.readers.json.records import records_in
from gramfit.readers.json.texts import texts_in
from gramfit.runtime.job import reserve

Body = bytes | memoryview

_FEW_OBJECTS = 8
# A value as a Python object, with its share of the decoder's own tree.
_OBJECT_BYTES = 120


def decode(body: Body, bulk: Collection[str]) -> Any:
    """Decode a JSON text.

    Only the whole, or members named in `bulk`, may become arrays, `Records` or `Texts`.
    """
    arrays, members, values = outline(body)
    if values < 0:
        raise _malformed(
            f"it is nested more than {DEEPEST} levels deep. No request needs more than 5."
        )
    # Each bulky array is decoded by itself. In the rest, a list of its index stands for it.
    text, done, inside = memoryview(body), 0, 0
    parts: list[Body] = []
    for index, (start, stop, items, _) in enumerate(arrays):
        parts += [text[done:start], b"[%d]" % index]
        done, inside = stop, inside + items
    rest = b"".join([*parts, text[done:]]) if arrays else body
    reserve("values", 8 * inside + _OBJECT_BYTES * min(values - inside, len(rest) // 2) + len(rest))
    try:
        document = orjson.loads(rest)
        # orjson keeps the last of a repeated key without a word.
        if (type(document) is dict and len(document) == members) or _members(document) == members:
            return _restored(document, text, arrays, bulk) if arrays else document
    except orjson.JSONDecodeError, _RepeatedKeyError:
        pass
    reserve("values", _OBJECT_BYTES * values + 3 * len(body))
    return _decode_carefully(body)


class _RepeatedKeyError(Exception):
    """Or else a text that only looks as if it had one."""


def _malformed(problem: str) -> GramfitError:
    return GramfitError("malformed_body", f"The body is not valid JSON: {problem}")


def _restored(
    document: Any, text: memoryview, arrays: list[list[int]], bulk: Collection[str]
) -> Any:
    if type(document) is not dict:
        return _array(document, text, arrays, True)
    for name, value in document.items():
        if type(value) is list:
            document[name] = _array(value, text, arrays, name in bulk)
        elif type(value) is dict:
            for key, inner in value.items():
                if type(inner) is list:
                    value[key] = _array(inner, text, arrays, name in bulk)
    return document


def _array(value: list[Any], text: memoryview, arrays: list[list[int]], bulk: bool) -> Any:
    if len(value) != 1 or type(value[0]) is not int:
        return value
    start, stop, items, width = arrays[value[0]]
    found: Any = None
    if bulk and width >= FLAT:
        found = numbers_in(text[start:stop], items, width)
    elif bulk and width == RECORDS:
        found = records_in(text[start + 1 : stop - 1], COMMA)
    elif bulk and width == TEXTS:
        found = texts_in(text[start:stop], items)
    if found is not None:
        return found
    reserve(
        f"array {start}",
        (1 if width in (FLAT, TEXTS) else 2) * _OBJECT_BYTES * items + stop - start,
    )
    found = orjson.loads(text[start:stop])
    if width == RECORDS and _members(found) != outline(text[start + 1 : stop - 1])[1]:
        raise _RepeatedKeyError
    return found


def _members(value: Any) -> int:
    """Of the objects that a request can have."""
    if type(value) is dict:
        count = len(value)
        for member in value.values():
            kind = type(member)
            if kind is dict or (kind is list and member and type(member[0]) is dict):
                count += _members(member)
        return count
    if type(value) is not list or set(map(type, value)) != {dict}:
        return 0
    # A model document has objects inside, and a record has none.
    nested = len(value) <= _FEW_OBJECTS or dict in map(type, value[0].values())
    return sum(map(_members if nested else len, value))


def _decode_carefully(body: Body) -> Any:
    """Slower, but it says what is wrong, and it can keep a number that float64 cannot."""
    if not bytes(body[:64]).strip() and len(body) <= 64:
        raise _malformed('it is empty. Send data such as {"x": [0, 1, 2], "y": [1, 3, 5]}.')
    try:
        document = json.loads(
            bytes(body),
            object_pairs_hook=_unique_keys,
            parse_constant=_constant,
            parse_int=lambda text: int(text) if len(text) < 19 else text,
            parse_float=lambda text: text if math.isinf(value := float(text)) else value,
        )
        # Half of a surrogate pair could not be written in a reply.
        orjson.dumps(document)
    except json.JSONDecodeError as error:
        problem = (
            f"{error.msg.removesuffix(' at')} at line {error.lineno}, character {error.colno}."
        )
        if error.pos == 0:
            problem += " For a table, set Content-Type to its format, such as text/csv."
        elif error.msg == "Extra data" and error.colno == 1:
            problem += " For a record on each line, set Content-Type to application/x-ndjson."
        raise _malformed(problem) from None
    except UnicodeError, orjson.JSONEncodeError, RecursionError:
        raise _malformed("its text is not valid UTF-8.") from None
    return document


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            detail = f"The key {quoted(key)} appears twice in one object. Rename or remove one."
            raise GramfitError("invalid_data", detail)
        members[key] = value
    return members


def _constant(token: str) -> float:
    if token != "NaN":
        raise _malformed(f"JSON has no {token}. Send null for a missing value.")
    return math.nan
