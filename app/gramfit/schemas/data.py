"""Pydantic types for bulk data. They check its shape, and leave its cells where they are."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from gramfit.errors import GramfitError
from gramfit.readers.json import forms as json_forms
from gramfit.readers.json.forms import VECTOR, Grid
from gramfit.readers.source import WholeSource

Cell = float | str | bool | None
Pair = Annotated[list[Cell], Field(min_length=2, max_length=2)]


class Point(BaseModel):
    """One point."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    x: Cell = None
    """The predictor."""
    y: Cell = None
    """The target."""


def _as_option(name: str, read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def validate(value: Any) -> Any:
        try:
            return read(value)
        except GramfitError as error:
            raise error.at(option=name) from None

    return validate


def _listed(name: str, value: Any) -> Grid:
    if isinstance(value, dict):
        raise GramfitError("invalid_option", f"{name} must be a number or a list of numbers.")
    return json_forms.vector_of(value if isinstance(value, VECTOR) else [value], name)


def _weights(value: Any) -> str | Grid:
    if not isinstance(value, str) and not json_forms.is_list(value):
        raise GramfitError(
            "invalid_option",
            "weights must be a column's name, arithmetic, or a list with one weight per row.",
        )
    return value if isinstance(value, str) else _listed("weights", value)


def _new_rows(value: Any) -> Grid | WholeSource:
    if isinstance(value, dict):
        columns = {k: v if isinstance(v, VECTOR) else [v] for k, v in value.items()}
        return json_forms.from_columns(columns)
    if json_forms.is_records(value):
        return json_forms.from_records(value, "predict_at")
    return json_forms.grid_of(value if isinstance(value, VECTOR) else [value], "predict_at")


def _rows(value: Any) -> WholeSource | Grid:
    if json_forms.is_rows_of_values(value):
        return json_forms.grid_of(value, "rows")
    return json_forms.from_records(value)


def _columns(value: Any) -> WholeSource | list[str]:
    return (
        json_forms.names_of(value) if json_forms.is_list(value) else json_forms.from_columns(value)
    )


Points = Annotated[WholeSource, PlainValidator(json_forms.from_points, list[Pair] | list[Point])]
Predictors = Annotated[
    Grid,
    PlainValidator(lambda value: json_forms.grid_of(value, "x"), list[Cell] | list[list[Cell]]),
]
Targets = Annotated[Grid, PlainValidator(json_forms.targets_of, list[Cell] | list[list[Cell]])]
Rows = Annotated[
    WholeSource | Grid, PlainValidator(_rows, list[dict[str, Cell]] | list[list[Cell]])
]
Columns = Annotated[
    WholeSource | list[str], PlainValidator(_columns, dict[str, list[Cell]] | list[str])
]
Index = Annotated[
    Grid, PlainValidator(lambda value: json_forms.vector_of(value, "index"), list[Any])
]
Weights = Annotated[
    str | Grid, PlainValidator(_as_option("weights", _weights), str | list[float | None])
]
NewRows = Annotated[
    Grid | WholeSource,
    PlainValidator(
        _as_option("predict_at", _new_rows),
        list[Cell] | list[list[Cell]] | list[dict[str, Cell]] | dict[str, list[Cell]],
    ),
]
NewWeights = Annotated[
    Grid,
    PlainValidator(_as_option("new_weights", partial(_listed, "new_weights")), float | list[float]),
]
Readings = Annotated[
    Grid,
    PlainValidator(_as_option("solve_for", partial(_listed, "solve_for")), float | list[float]),
]
