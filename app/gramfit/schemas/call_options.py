"""The options that make a call what it is: its groups, windows, targets, formulas or picture."""

import re
from collections import Counter
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from gramfit.errors import quoted
from gramfit.schemas.options import AS_LIST, NUMBER, Options, conflict

PlotKind = Literal["fit", "residuals", "correlation", "coefficients", "path"]

MOST_KEY_COLUMNS = 32
_MOST_FORMULAS = 100
_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?)"
_DURATION = re.compile(
    rf"P(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?",
    re.IGNORECASE | re.ASCII,
)
_SECONDS = (604800, 86400, 3600, 60, 1)
_KeyColumns = Annotated[list[str], Field(min_length=1, max_length=MOST_KEY_COLUMNS), AS_LIST]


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
    raise conflict("window", detail)


class GroupingOptions(Options):
    """The groups."""

    group_by: _KeyColumns
    """The column or columns whose labels make the groups. They are not default features."""


class WindowOptions(Options):
    """The windows."""

    window: Annotated[int | timedelta, PlainValidator(_window, Annotated[int, Field(ge=1)] | str)]
    """A number of rows, or an ISO 8601 duration such as `P7D`, which needs `order_by`."""
    min_window: Annotated[int, Field(ge=1, lt=10**18), NUMBER] | None = None
    """Fit every window that has this many usable rows, the growing ones at the start included, and
    no other. By default, every full window is fitted."""
    step: Annotated[int, Field(ge=1), NUMBER] = 1
    """Fit only every so many windows."""
    order_by: str | None = None
    """The column of dates or numbers to sort the rows by."""
    group_by: _KeyColumns | None = None
    """The column or columns whose labels make groups. Each group has windows of its own."""

    def check(self) -> None:
        """Refuse a duration with nothing to measure it along, and a least size above the most."""
        super().check()
        if self.order_by is None and not isinstance(self.window, int):
            raise conflict("order_by", "A duration needs order_by. Name the column of dates.")
        if isinstance(self.window, int) and (self.min_window or 0) > self.window:
            raise conflict("min_window", "min_window is more than window holds. Lower it.")


class TargetListOptions(Options):
    """The targets."""

    targets: Annotated[list[str], Field(min_length=1, fail_fast=True), AS_LIST]
    """The columns to explain, each by itself. None is a default feature. In a formula, a dot on the
    left stands for each: `. ~ a + b`."""

    def check(self) -> None:
        """Refuse a target that is named twice."""
        super().check()
        if "target" in self.model_fields_set:
            raise conflict("target", "target cannot be given beside targets. List it there.")
        [(name, count)] = Counter(self.targets).most_common(1)
        if count > 1:
            raise conflict("targets", f"{quoted(name)} is listed twice. Remove it.").at(column=name)


class FormulaListOptions(Options):
    """The models to compare."""

    formulas: Annotated[list[str], Field(min_length=1, max_length=_MOST_FORMULAS), AS_LIST]
    """Formulas with the same left side. Each is tested against the one before it."""


class PictureOptions(Options):
    """The picture."""

    kind: PlotKind = "fit"
    """What to draw. `path` shows the coefficients as the `penalty` falls."""
    x_scale: Literal["linear", "log"] | None = None
    """The axis of a fit's one predictor. By default it is `log` for `logistic4`, and else
    linear."""
    image: Literal["svg", "png"] | None = None
    """The picture's format. By default it follows the `Accept` header, and else is SVG."""
    width: Annotated[int, Field(ge=280, le=2000), NUMBER] | None = None
    """The picture's width in CSS pixels. It is laid out for that width, and its text keeps its
    size. By default the width suits the kind."""
    theme: Literal["light", "dark"] = "light"
    """The picture's colours: for a light page or a dark one."""
