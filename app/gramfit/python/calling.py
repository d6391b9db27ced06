"""Runs a call on Python objects."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import orjson

from gramfit.errors import GramfitError
from gramfit.python import values
from gramfit.readers.formats import local_file
from gramfit.readers.json import forms
from gramfit.reporting.encoding import Attachment, encode
from gramfit.runtime.limits import Limits
from gramfit.schemas.options import Data, conflict
from gramfit.service import calls
from gramfit.settings import Settings

_CALLS = {call.name: call for call in calls.CALLS}
# These have an entry for each row or window, and stay arrays.
_BY_ROW = ("predictions", "residuals")
_FORMS = ("X", "Y", "data", *Data.model_fields)


@cache
def _limits() -> Limits:
    return Settings(port=0).local_limits  # the port is not used, so its variable need not be valid


def answer(name: str, data: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's reply, or a picture as `content`."""
    values.refuse_unaligned([data, *map(options.get, (*_FORMS, "weights"))])
    given = {
        option: values.bulk(value) if option in calls.BULKY else values.plain(value)
        for option, value in options.items()
        if value is not None
    }
    for form in given.keys() & _FORMS if data is not None else ():
        raise conflict(form, f"The data is given twice: as the first argument, and as {form}.")
    if isinstance(given.get("models"), str):
        raise conflict("model", "The model is a string. Give it as the dict that json.loads makes.")
    if isinstance(given.get("x", given.get("X")), dict):
        detail = "x must be an array. Give a data frame as the first argument, and name its target."
        raise GramfitError("invalid_data", detail)
    # A saved model knows its own categories.
    if name not in ("predict", "update") and (categories := values.categoricals_in(data)):
        declared = given.get("column_types", {})
        if isinstance(declared, dict):
            given["column_types"] = dict.fromkeys(categories, "text") | declared
    with ExitStack() as cleanup:
        reply = _result(_CALLS[name], data, given, cleanup)
    if isinstance(reply, Attachment):
        return {"content": reply.content}
    arrays = {key: v for key, v in reply.items() if key in _BY_ROW or isinstance(v, np.ndarray)}
    document: dict[str, Any] = orjson.loads(encode(reply | dict.fromkeys(arrays)))
    return document | arrays


def _result(call: calls.Call, data: Any, given: dict[str, Any], cleanup: ExitStack) -> Any:
    limits, parts = _limits(), data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(part, os.PathLike) for part in parts):
        return calls.answer_files(call, [local_file(os.fspath(p)) for p in parts], given, limits)
    if isinstance(data, str | bytes):
        detail = "The data is a string. Give a file as pathlib.Path, or a table as a dict of lists."
        raise GramfitError("invalid_data", detail)
    if values.is_frame(data) and (source := values.frame_source(data, limits, cleanup)):
        return calls.answer_source(call, source, given, limits)
    if data is not None:
        table = values.bulk(data)
        form = (
            "columns"
            if isinstance(table, dict)
            else "rows"
            if forms.is_records(table)
            else "points"
        )
        given[form] = table
    return calls.answer_document(call, given, {}, limits)
