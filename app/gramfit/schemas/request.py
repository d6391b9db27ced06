"""The request for a fit."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gramfit.design.terms import Curve
from gramfit.errors import GramfitError
from gramfit.schemas import data
from gramfit.stats.robust import ErrorKind
from gramfit.table import TimeUnit

Extra = Literal[
    "covariance", "correlation", "normal_equations", "residuals", "diagnostics", "anova", "model"
]

_SPELLED_BY_FORMULA = ("target", "features", "intercept", "degree", "curve")


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


NUMBER = BeforeValidator(_not_boolean)
AS_LIST = BeforeValidator(_as_list)
_SEPARATOR = BeforeValidator(lambda value: "\t" if value in ("tab", "\\t") else value)


def conflict(option: str, detail: str) -> GramfitError:
    return GramfitError("invalid_option", detail, option=option)


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text, where the data leaves it open (1,137)."""
    date_order: Literal["dmy", "mdy"] | None = None
    """The order of day and month, where the data leaves it open (03/04/2026)."""


class QueryOptions(_Options):
    predict_at: data.NewRows | None = None
    """Where to predict: x values, rows of values, records, or an object of columns."""
    solve_for: data.Readings | None = None
    """Values of the target to read back to the one predictor."""
    new_weights: data.NewWeights | None = None
    """The weight of each entry of `predict_at` or `solve_for`, or one for all. After a weighted
    fit, the interval for a new observation needs it."""
    missing: Literal["drop", "error"] = "drop"
    """What to do with a row that lacks a value: leave it out with a warning, or refuse the data."""


class ReadingOptions(_Options):
    separator: Annotated[str, Field(pattern=r"^[\t !#-/:-@\[-`{-~]$"), _SEPARATOR] | None = None
    """What separates the cells of a delimited file: one character, or `tab`. Found by default."""
    header_row: Annotated[int, Field(ge=0, le=10_000), NUMBER] | None = None
    """The line of a file that has the columns' names, from 1. 0 says that there is none. Found by
    default."""
    skip_footer: Annotated[int, Field(ge=0, le=10_000), NUMBER] | None = None
    """How many rows to leave off the end of a file, not counting blank ones. 0 says that a row
    that looks like totals is data."""
    sheet: Annotated[str, Field(max_length=100)] | None = None
    """A workbook's sheet, by its name or its number from 1. By default, the one with the target."""


class FitOptions(ReadingOptions, QueryOptions):
    target: str = "y"
    """The column to explain."""
    features: Annotated[list[str], Field(min_length=1, fail_fast=True), AS_LIST] | None = None
    """The columns that explain it. A column of text becomes a category. By default, every column
    of numbers or dates that no other option names."""
    intercept: bool = True
    """Whether the model has a constant term."""
    degree: Annotated[int, Field(ge=1), NUMBER] = 1
    """Fit powers 1 to this of each numeric feature."""
    formula: str | None = None
    """The model in R's notation, such as `log(price) ~ area * region`. It stands in for `target`,
    `features`, `intercept`, `degree` and `curve`."""
    curve: Curve = "linear"
    """For one feature: `exponential` is y = a·e^(bx), `power` is y = a·x^b and `logarithmic` is
    y = a + b·ln x."""
    weights: data.Weights | None = None
    """Precision weights (1/variance): a column's name, or one number per row. A row of weight 0
    is left out."""
    confidence: Annotated[float, Field(gt=0, lt=1), NUMBER] = 0.95
    """The coverage of every interval, as a fraction."""
    standard_errors: ErrorKind = "classical"
    """`HC0` to `HC3` allow for unequal variances, `HAC` also for autocorrelation, and `cluster` for
    correlation within groups. They carry through to every test and interval."""
    lags: Annotated[int, Field(ge=0), NUMBER] | None = None
    """For `HAC`: how many rows apart errors may be correlated (Newey-West)."""
    cluster: str | None = None
    """For `cluster` errors: the column that labels the groups."""
    ridge: Annotated[float, Field(ge=0), NUMBER] = 0
    """Add this times the squared coefficients, less the intercept, to what is minimised.
    Covariance, tests and intervals are then null."""
    time_unit: TimeUnit = "day"
    """The unit in which dates count from 1970-01-01 UTC."""
    include: Annotated[tuple[Extra, ...], Field(fail_fast=True), AS_LIST] = ()
    """Further sections for the reply."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.formula is not None:
            for option in self.model_fields_set.intersection(_SPELLED_BY_FORMULA):
                raise conflict(
                    option,
                    f"{option} cannot be given beside formula. Say it in the formula, or drop the "
                    "formula.",
                )
        if self.curve != "linear" and (self.degree != 1 or not self.intercept):
            raise conflict(
                "curve", "A curve has an intercept and degree 1. For other shapes, use a formula."
            )
        for kind, option, value in (
            ("HAC", "lags", self.lags),
            ("cluster", "cluster", self.cluster),
        ):
            if self.standard_errors == kind and value is None:
                raise conflict(
                    option, f'standard_errors "{kind}" needs the option {option}. {_HINTS[option]}'
                )
            if self.standard_errors != kind and value is not None:
                raise conflict(
                    option,
                    f'{option} has no effect unless standard_errors is "{kind}". Set that too.',
                )
        if self.ridge and self.standard_errors != "classical":
            raise conflict(
                "standard_errors",
                "A ridge fit has no standard errors. Drop ridge or standard_errors.",
            )
        if self.ridge and "anova" in self.include:
            raise conflict(
                "include", "A ridge fit has no analysis of variance. Drop ridge or anova."
            )
        return self


_HINTS = {
    "lags": "A common choice is the fourth root of the number of rows.",
    "cluster": "Name the column that labels the groups.",
}


class Data(_Options):
    points: data.Points | None = None
    """Pairs [x, y], or objects with `x` and `y`."""
    x: data.Predictors | None = None
    """One predictor, named `x`, or rows of several, named `x1`, `x2` and so on. Goes with `y`."""
    y: data.Targets | None = None
    """The target for each row of `x`."""
    rows: data.Records | None = None
    """One object per row. An absent key is a missing value."""
    columns: data.Columns | None = None
    """One list per column, all of the same length."""


class FitRequest(Data, FitOptions):
    """The data, in exactly one of `points`, `x` and `y`, `rows` or `columns`, and any options."""
