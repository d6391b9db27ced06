"""The calls that the service answers, and the way from a body to each one's result."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from gramfit.errors import GramfitError
from gramfit.readers.formats import File, opened_file
from gramfit.readers.json import forms
from gramfit.readers.json.document import Body, decode
from gramfit.readers.source import ColumnsNamed, Source
from gramfit.readers.streams import whole
from gramfit.reporting import tables
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits
from gramfit.schemas import option_table as table
from gramfit.schemas.options import Options
from gramfit.schemas.validation import validate
from gramfit.service import (
    comparing,
    dataset,
    fitting,
    grouped,
    inspecting,
    merging,
    plotting,
    predicting,
    rolling,
    tabulating,
    targets,
    updating,
)
from gramfit.service.dataset import Reading, columns_named

Query = Mapping[str, Any]

JSON = "application/json"
# The members of a request that may be long.
BULKY = forms.BULKY | {"weights", "predict_at", "solve_for", "new_weights"}
# Decoding holds the GIL, so several at once gain nothing, and keep small requests from their turn.
_DECODING = threading.Lock()
_LONG = 2**20


class Call(NamedTuple):
    """One thing that the service does, for HTTP, the command line and Python alike."""

    name: str  # in the table of options, and on the command line
    path: str
    summary: str
    request: type[Options]  # a JSON body: the options, and a table if the call takes one
    run: Callable[..., Any]  # of the options, the dataset if it takes one, and the limits
    columns: Callable[[Any, Limits], ColumnsNamed] | None = columns_named  # None if it takes none
    # Whether, under these options, a faulty cell is listed and does not end the call.
    lenient: Callable[[Any], bool] = lambda options: False
    table_optional: bool = False
    media_types: tuple[str, ...] = (JSON,)  # of its reply. The first is the default
    variants: Callable[..., Any] | None = None  # like `run`, with one of the others before the rest

    @property
    def function(self) -> str:
        """Return its name in Python and in the OpenAPI schema."""
        return self.path.removeprefix("/v1/").replace("/", "_")

    def giving(self, media_type: str) -> Call:
        """Return the call that answers in one of its media types."""
        if self.variants is None or media_type == self.media_types[0]:
            return self
        return self._replace(run=partial(self.variants, media_type))

    @property
    def options(self) -> type[Options]:
        """Return the options that go beside a file."""
        return table.OPTIONS_OF[self.name]

    def reading(self, options: Options, limits: Limits) -> Reading:
        """Say how the call's table is to be read."""
        if self.columns is None:
            raise GramfitError("unsupported_media_type", "This call takes only application/json.")
        return Reading(self.columns(options, limits), self.lenient(options))


_TABULAR = (JSON, tables.CSV, tables.ARROW_STREAM)
FIT = Call("fit", "/v1/fit", "Fit a linear model", table.FitRequest, fitting.fit)
GROUPS = Call(
    "groups",
    "/v1/fit/groups",
    "Fit each group of rows",
    table.GroupsRequest,
    grouped.fit_groups,
    lenient=lambda options: True,
    media_types=_TABULAR,
    variants=partial(tabulating.tabulated, grouped.fit_groups, tables.groups_table),
)
ROLLING = Call(
    "rolling",
    "/v1/fit/rolling",
    "Fit each window of rows",
    table.RollingRequest,
    rolling.fit_rolling,
    media_types=_TABULAR,
    variants=partial(tabulating.tabulated, rolling.fit_rolling, tables.windows_table),
)
TARGETS = Call(
    "targets",
    "/v1/fit/targets",
    "Fit each of several targets",
    table.TargetsRequest,
    targets.fit_targets,
    targets.columns_of_targets,
    lenient=lambda options: True,
    media_types=_TABULAR,
    variants=partial(tabulating.tabulated, targets.fit_targets, tables.targets_table),
)
COMPARE = Call(
    "compare",
    "/v1/compare",
    "Compare models on the same rows",
    table.CompareRequest,
    comparing.compare,
    comparing.columns_to_compare,
)
PLOT = Call(
    "plot",
    "/v1/plot",
    "Draw a fit",
    table.PlotRequest,
    plotting.plot,
    media_types=tuple(plotting.MEDIA_TYPES.values()),
    variants=plotting.plot_as,
)
COLUMNS = Call(
    "columns",
    "/v1/columns",
    "See how a table is read",
    table.FitRequest,
    inspecting.columns,
    inspecting.any_columns,
    lenient=lambda options: True,
)
PREDICT = Call(
    "predict",
    "/v1/predict",
    "Predict from a model, and score it",
    table.PredictRequest,
    predicting.predict_reply,
    predicting.columns_to_predict_at,
    table_optional=True,
    media_types=_TABULAR,
    variants=tabulating.predictions_as,
)
UPDATE = Call(
    "update",
    "/v1/update",
    "Add rows to a model",
    table.UpdateRequest,
    updating.update,
    updating.columns_of_update,
    lenient=lambda options: options.models is not None,
)
MERGE = Call("merge", "/v1/merge", "Merge models", table.MergeOptions, merging.merge, None)
CALLS = (FIT, GROUPS, ROLLING, TARGETS, COMPARE, PLOT, COLUMNS, PREDICT, UPDATE, MERGE)


def answer_json(call: Call, body: Body, query: Query, limits: Limits) -> Any:
    """Answer a JSON body."""
    if len(body) < _LONG:
        return answer_document(call, decode(body, BULKY), query, limits)
    with _DECODING:
        raise_if_cancelled()
        document = decode(body, BULKY)
    return answer_document(call, document, query, limits)


def answer_document(call: Call, document: Any, query: Query, limits: Limits) -> Any:
    """Answer a request that has been decoded."""
    if type(document) is not dict:
        if call.columns is None or not forms.is_list(document):
            shape = f" with {dataset.CHOICES}, or a list of rows or points" if call.columns else ""
            raise GramfitError("invalid_data", f"The body must be an object{shape}.")
        document = {"rows" if forms.is_records(document) else "points": document}
    request: Any = validate(call.request, document, query)
    if call.columns is None:
        return call.run(request, limits)
    if call.table_optional and not dataset.has_data(request):
        dataset.refuse_layout(request, set())
        return call.run(request, None, limits)
    return call.run(
        request, dataset.from_json(request, request, lambda: call.reading(request, limits)), limits
    )


def answer_files(call: Call, files: Sequence[File], query: Query, limits: Limits) -> Any:
    """Answer files, which are one table, with the options that go beside them."""
    with ExitStack() as cleanup:
        if len(files) == 1 and files[0].format == "json":
            return answer_json(call, whole(opened_file(files[0], limits, cleanup)), query, limits)
        options: Any = validate(call.options, {}, query) if call.columns else None
        reading = call.reading(options, limits)
        return call.run(
            options, dataset.from_files(files, options, reading, limits, cleanup), limits
        )


def answer_source(call: Call, source: Source, query: Query, limits: Limits) -> Any:
    """Answer a table that is open already."""
    options: Any = validate(call.options, query, {})
    return call.run(
        options, dataset.from_source(source, options, call.reading(options, limits)), limits
    )
