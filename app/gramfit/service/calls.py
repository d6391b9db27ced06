"""The calls that the service answers, and the way from a body to each one's result."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from pydantic import BaseModel

from gramfit.errors import GramfitError
from gramfit.readers.formats import File, opened_file
from gramfit.readers.json import forms as json_forms
from gramfit.readers.json.document import Body, decode
from gramfit.readers.streams import whole
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.schemas import calls
from gramfit.schemas.request import FitOptions, FitRequest
from gramfit.schemas.validation import validate
from gramfit.service import fitting, grouped, incremental, inspecting, plotting, rolling
from gramfit.service.dataset import CHOICES, FORMS, Columns, columns_named, from_files, from_json

Query = Mapping[str, Any]

_BULK = frozenset({*FORMS, "y", "weights", "predict_at", "solve_for", "new_weights"})
# Decoding holds the GIL, so several at once gain nothing, and keep small requests from their turn.
_DECODING = threading.Lock()
_LONG = 2**20


class Call(NamedTuple):
    request: type[BaseModel]
    run: Callable[..., Any]  # of the request, its dataset if it has data, and the limits
    options: type[FitOptions] | None = None  # the request less its data, if it has any
    columns: Callable[[Any, Limits], Columns] = columns_named
    lenient: bool = False  # a faulty cell spoils only its own group


FIT = Call(FitRequest, fitting.fit, FitOptions)
GROUPS = Call(calls.GroupsRequest, grouped.fit_groups, calls.GroupOptions, lenient=True)
ROLLING = Call(calls.RollingRequest, rolling.fit_rolling, calls.RollingOptions)
PLOT = Call(calls.PlotRequest, plotting.plot, calls.PlotOptions)
COLUMNS = Call(FitRequest, inspecting.columns, FitOptions, inspecting.any_columns, lenient=True)
PREDICT = Call(calls.PredictRequest, incremental.predict)
UPDATE = Call(
    calls.UpdateRequest, incremental.update, calls.UpdateOptions, incremental.update_columns
)
MERGE = Call(calls.MergeRequest, incremental.merge)


def answer_json(call: Call, body: Body, query: Query, limits: Limits) -> Any:
    if len(body) < _LONG:
        document = decode(body, _BULK)
    else:
        with _DECODING:
            raise_if_cancelled()
            document = decode(body, _BULK)
    if type(document) is not dict:
        if call.options is None or not json_forms.is_list(document):
            shape = "" if call.options is None else f" with {CHOICES}, or a list of rows or points"
            raise GramfitError("invalid_data", f"The body must be an object{shape}.")
        document = {"rows" if json_forms.is_records(document) else "points": document}
    request: Any = validate(call.request, document, query)
    if call.options is None:
        return call.run(request, limits)
    return call.run(request, from_json(request, request, call.lenient), limits)


def answer_files(call: Call, files: Sequence[File], query: Query, limits: Limits) -> Any:
    with ExitStack() as cleanup:
        if len(files) == 1 and files[0].format == "json":
            return answer_json(call, whole(opened_file(files[0], limits, cleanup)), query, limits)
        if call.options is None:
            raise GramfitError("unsupported_media_type", "This call takes only application/json.")
        options = validate(call.options, {}, query)
        columns = call.columns(options, limits)
        return call.run(
            options, from_files(files, options, columns, limits, cleanup, call.lenient), limits
        )
