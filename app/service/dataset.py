"""A request's data as a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from app.errors import GramfitError
from app.readers import json_forms
from app.readers.json_document import Body, decode
from app.readers.reader import table_of
from app.schemas.request import FitOptions, FitRequest
from app.schemas.validation import validate
from app.table import Table

_FORMS = ("points", "x", "rows", "columns")
_BULK = frozenset({*_FORMS, "y", "weights", "predict_at", "solve_for", "new_weights"})
_CHOICES = "points, x and y, rows or columns"


class Dataset(NamedTuple):
    table: Table
    # The columns that the form itself makes predictors, which must then be numbers or dates.
    predictors: tuple[str, ...] | None = None
    # Columns that count only when they are named.
    hidden: tuple[str, ...] = ()


def read_json(body: Body, query: Mapping[str, Any]) -> tuple[FitOptions, Dataset]:
    document = decode(body, _BULK)
    if not isinstance(document, dict):
        if not hasattr(document, "__len__") or isinstance(document, str):
            raise GramfitError(
                "invalid_data",
                f"The body must be an object with {_CHOICES}, or a list of rows or points.",
            )
        document = {"rows" if json_forms.is_records(document) else "points": document}
    request = validate(FitRequest, document, query)
    return request, dataset_of(request)


def dataset_of(request: FitRequest) -> Dataset:
    x, y, points, rows, columns = (
        request.x,
        request.y,
        request.points,
        request.rows,
        request.columns,
    )
    forms = (points, x or y, rows, columns)
    if forms.count(None) != len(forms) - 1:
        given = [name for name, form in zip(_FORMS, forms, strict=True) if form is not None]
        found = f"data as {' and as '.join(given)}" if given else "no data"
        detail = f"The body has {found}. Give it in exactly one form: {_CHOICES}."
        raise GramfitError("invalid_data", detail)
    source, predictors = points or rows or columns, None
    if source is None:
        if x is None or y is None:
            detail = f"The body has no {'x' if x is None else 'y'}. x and y go together."
            raise GramfitError("invalid_data", detail)
        source = json_forms.from_x_and_y(x, y)
        predictors = tuple(source.names)
    elif points is not None:
        predictors = ("x", "y")
    if not source.size:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")
    return Dataset(table_of(source, request.decimal, request.date_order), predictors)
