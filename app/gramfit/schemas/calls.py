"""The requests of the calls other than a single fit."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from gramfit.errors import GramfitError
from gramfit.schemas.model import ModelDocument
from gramfit.schemas.request import (
    AS_LIST,
    NUMBER,
    Data,
    FitOptions,
    QueryOptions,
    ReadingOptions,
    conflict,
)

PlotKind = Literal["fit", "residuals", "correlation", "coefficients"]

_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?)"
_DURATION = re.compile(
    rf"P(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?",
    re.IGNORECASE | re.ASCII,
)
_SECONDS = (604800, 86400, 3600, 60, 1)
_MOST_KEYS = 32


def _window(value: Any) -> int | timedelta:
    if isinstance(value, str) and (found := _DURATION.fullmatch(value)):
        seconds = sum(
            float(n or 0) * unit for n, unit in zip(found.groups(), _SECONDS, strict=True)
        )
        if 1e-6 <= seconds < 1e12:
            return timedelta(seconds=seconds)
    elif re.fullmatch(
        r"[1-9][0-9]{0,17}(\.0)?", str(value) if type(value) in (int, float, str) else ""
    ):
        return int(float(value))
    detail = (
        'window must be a number of rows, or an ISO 8601 duration such as "PT15M" or "P7D". '
        "Months and years have no one length: give them in days."
    )
    raise GramfitError("invalid_option", detail, option="window")


def _refuse_unused(options: FitOptions, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(options, name) != FitOptions.model_fields[name].default:
            raise conflict(
                name, f"{name} is not available here: {reason}. Drop it, or use /v1/fit."
            )


class GroupOptions(FitOptions):
    group_by: Annotated[list[str], Field(min_length=1, max_length=_MOST_KEYS), AS_LIST]
    """The column or columns whose labels make the groups. They are not default features."""


class GroupsRequest(Data, GroupOptions):
    """A fit's request, with `group_by`."""


class RollingOptions(FitOptions):
    window: Annotated[int | timedelta, PlainValidator(_window, Annotated[int, Field(ge=1)] | str)]
    """A number of rows, or an ISO 8601 duration such as `P7D`, which needs `order_by`."""
    step: Annotated[int, Field(ge=1), NUMBER] = 1
    """Fit only every so many windows."""
    order_by: str | None = None
    """The column of dates or numbers to sort the rows by."""

    @model_validator(mode="after")
    def _windowed(self) -> Self:
        if self.order_by is None and not isinstance(self.window, int):
            raise conflict("order_by", "A duration needs order_by. Name the column of dates.")
        unused = ("predict_at", "solve_for", "include", "standard_errors", "ridge")
        _refuse_unused(self, unused, "a window has only its estimates, classical errors and R²")
        return self


class RollingRequest(Data, RollingOptions):
    """A fit's request, with `window`."""


class PlotOptions(FitOptions):
    kind: PlotKind = "fit"
    """What to draw."""
    image: Literal["svg", "png"] | None = None
    """The picture's format. By default it follows the `Accept` header, and else is SVG."""


class PlotRequest(Data, PlotOptions):
    """A fit's request, with `kind`."""


class _Predicting(QueryOptions):
    model: ModelDocument
    """From a reply, with `model` in `include`."""
    confidence: Annotated[float, Field(gt=0, lt=1), NUMBER] | None = None
    """The coverage of every interval, as a fraction. By default, the model's own."""


class PredictFileOptions(ReadingOptions, _Predicting):
    """For the command line, which reads the rows from a file."""


class PredictRequest(_Predicting):
    """A model, and `predict_at` or `solve_for`."""

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if self.predict_at is None and self.solve_for is None:
            raise conflict(
                "predict_at", "There is nothing to answer. Give predict_at or solve_for."
            )
        return self


class UpdateOptions(FitOptions):
    model: ModelDocument
    """The model so far."""
    decay: Annotated[float, Field(gt=0, le=1), NUMBER] = 1
    """Multiplies the old rows' weights and their count, so that they are slowly forgotten."""


class UpdateRequest(Data, UpdateOptions):
    """A model and new rows. The options that spell the model may be left out."""


class MergeRequest(FitOptions):
    """Models of different rows. The options that spell them may be left out."""

    models: Annotated[list[ModelDocument], Field(min_length=1, fail_fast=True)]
    """Fitted apart, with the same specification."""
