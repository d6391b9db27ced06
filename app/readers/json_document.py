"""Decodes a JSON body. Arrays of plain numbers become NumPy arrays, with no Python object each."""

import json
import math
from collections import deque
from collections.abc import Collection
from typing import Any, NamedTuple, NoReturn

import numpy as np
import orjson
import simdjson
from numpy.typing import NDArray

from app.errors import GramfitError, quoted
from app.jit import helper, kernel

Body = bytes | memoryview

DEEPEST = 32
# A body with more objects than a request's own is made of records, which orjson builds fastest.
_FEW_OBJECTS = 8
# Faulting a new parser's buffers in takes nearly as long as parsing, so one is kept.
_SPARE_PARSERS: deque[simdjson.Parser] = deque(maxlen=1)
_KEPT_PARSER_BYTES = 24 * 2**20
_STRETCH = 128
_QUOTE, _BACKSLASH, _COLON = b'"\\:'
_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"


class _Outline(NamedTuple):
    arrays: int
    objects: int
    members: int
    too_deep: bool


def decode(body: Body, bulk: Collection[str]) -> Any:
    """Only the members named in `bulk`, or a body that is an array, may hold NumPy arrays."""
    characters = np.frombuffer(body, np.uint8)
    # One kind of array, so that the kernel is compiled once.
    characters.flags.writeable = False
    outline = _Outline(*_outline(characters))
    if outline.too_deep:
        raise _malformed(
            f"it is nested more than {DEEPEST} levels deep. No request needs more than 4."
        )
    if outline.objects <= _FEW_OBJECTS:
        try:
            document, arrays = _ArrayReader(bulk).document(body)
            # simdjson flattens whatever it is given, so every array must be accounted for.
            if arrays == outline.arrays:
                return document
        except (ValueError, TypeError, RuntimeError):
            pass
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return _decode_carefully(body)
    # orjson keeps the last of a repeated key without a word.
    return document if _members(document) == outline.members else _decode_carefully(body)


def _malformed(problem: str) -> GramfitError:
    return GramfitError("malformed_body", f"The body is not valid JSON: {problem}")


class _ArrayReader:
    """Raises TypeError for whatever is better left to a general decoder."""

    def __init__(self, bulk: Collection[str]) -> None:
        self._bulk = bulk
        self._arrays = 0

    def document(self, body: Body) -> tuple[Any, int]:
        try:
            parser = _SPARE_PARSERS.pop()
        except IndexError:
            parser = simdjson.Parser()
        document = self._root(parser.parse(body))
        # Not after a failure, whose traceback still holds parts of the parser's document.
        if len(body) <= _KEPT_PARSER_BYTES:
            _SPARE_PARSERS.append(parser)
        return document, self._arrays

    def _root(self, root: Any) -> Any:
        return (
            self._object(root, None) if type(root) is simdjson.Object else self._value(root, True)
        )

    def _object(self, source: Any, bulk: bool | None) -> dict[str, Any]:
        # Looking a key up takes time in the number of keys.
        keys = list(source) if len(source) < 5000 else None
        # simdjson ends a key at its first NUL.
        if keys is None or len(set(keys)) < len(keys) or "\0" in "".join(keys):
            raise TypeError
        return {
            key: self._value(source[key], key in self._bulk if bulk is None else bulk)
            for key in keys
        }

    def _value(self, source: Any, bulk: bool) -> Any:
        if type(source) is simdjson.Object:
            return self._object(source, bulk)
        if type(source) is not simdjson.Array:
            return source
        self._arrays += 1
        if bulk and len(source) and (numbers := self._numbers(source)) is not None:
            return numbers
        # Not as_list, which overruns its buffer on an array of more than 2**24 items.
        items = list(source)
        if not {simdjson.Array, simdjson.Object}.isdisjoint(map(type, items)):
            raise TypeError
        return items

    def _numbers(self, source: Any) -> NDArray[Any] | None:
        first = source[0]
        if type(first) is simdjson.Array:
            values = np.frombuffer(source.as_buffer(of_type="d"))
            if set(map(len, source)) != {len(first)} or not len(values):
                raise TypeError
            self._arrays += len(values) // len(first)
            return values.reshape(-1, len(first))
        # Whole numbers stay whole, for they may be identifiers of 19 digits.
        for code, dtype in _NUMBER_TYPES[0 if type(first) is int else -1 :]:
            try:
                return np.frombuffer(source.as_buffer(of_type=code), dtype)
            except (TypeError, ValueError):
                continue
        return None


_NUMBER_TYPES = (("i", np.int64), ("u", np.uint64), ("d", np.float64))


def _members(value: Any, depth: int = 0) -> int:
    """The members of the objects that a request can have: at its top, and as records."""
    if type(value) is dict:
        inner = sum(_members(member, 1) for member in value.values()) if depth == 0 else 0
        return len(value) + inner
    if type(value) is list and value and set(map(type, value)) == {dict}:
        return sum(map(len, value))
    return 0


def _decode_carefully(body: Body) -> Any:
    """Slower, but it says what is wrong, and it can keep a number that float64 cannot."""
    if not bytes(body[:64]).strip() and len(body) <= 64:
        raise _malformed('it is empty. Send data such as {"x": [0, 1, 2], "y": [1, 3, 5]}.')
    try:
        document = json.loads(
            bytes(body),
            object_pairs_hook=_unique_keys,
            parse_constant=_refuse_constant,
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
        raise _malformed(problem) from None
    except (UnicodeError, orjson.JSONEncodeError, RecursionError):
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


def _refuse_constant(token: str) -> NoReturn:
    raise _malformed(f"JSON has no {token}. Send null for a missing value.")


@helper
def _tally(stretch: NDArray[np.uint8]) -> tuple[int, int, int]:
    opened = closed = others = np.uint8(0)
    for i in range(len(stretch)):
        character = stretch[i]
        opened = np.uint8(opened + (character == _OPEN_ARRAY))
        closed = np.uint8(closed + (character == _CLOSE_ARRAY))
        others = np.uint8(
            others | (character == _QUOTE) | (character >= _OPEN_OBJECT) | (character == _COLON)
        )
    return np.int64(opened), np.int64(closed), np.int64(others)  # type: ignore[return-value]


@kernel
def _outline(text: NDArray[np.uint8]) -> tuple[int, int, int, bool]:
    """Counts the structure outside strings. Stretches of bare numbers are counted in one sweep."""
    arrays = objects = members = depth = 0
    in_string = escaped = False
    for start in range(0, len(text), _STRETCH):
        stretch = text[start : start + _STRETCH]
        opened, closed, others = _tally(stretch)
        if not (in_string or others) and depth + opened <= DEEPEST:
            arrays, depth = arrays + opened, depth + opened - closed
            continue
        for i in range(len(stretch)):
            character = stretch[i]
            if in_string:
                in_string = escaped or character != _QUOTE
                escaped = not escaped and character == _BACKSLASH
            elif character >= _COLON or character == _QUOTE:
                in_string = character == _QUOTE
                arrays += character == _OPEN_ARRAY
                objects += character == _OPEN_OBJECT
                members += character == _COLON
                depth += (character == _OPEN_ARRAY) | (character == _OPEN_OBJECT)
                depth -= (character == _CLOSE_ARRAY) | (character == _CLOSE_OBJECT)
                if depth > DEEPEST:
                    return arrays, objects, members, True
    return arrays, objects, members, False
