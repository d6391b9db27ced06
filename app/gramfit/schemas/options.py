"""The options of a request, in groups. `option_table` says which call takes which group."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from gramfit.design.model_options import Curve
from gramfit.errors import GramfitError
from gramfit.schemas import data
from gramfit.schemas.model import KeyedModel, StoredModel
from gramfit.stats.inference import ErrorKind
from gramfit.table import TimeUnit

_SPELLED_BY_FORMULA = ("target", "features", "intercept", "degree", "curve")
_MOST_MISSING_VALUES = 1000


def conflict(option: str, detail: str) -> GramfitError:
    """Return the refusal of an option that cannot be honoured."""
    return GramfitError("invalid_option", detail, option=option)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _missing_values(value: Any) -> Any:
    def checked(listed: Any) -> list[str | float]:
        listed = _as_list(listed)
        if not isinstance(listed, list) or not set(map(type, listed)) <= {str, int, float}:
            raise ValueError(
                'Give a list of texts and numbers such as ["-", -99], or an object of such lists '
                "by column"
            )
        if len(listed) > _MOST_MISSING_VALUES:
            raise ValueError(f"A list may have {_MOST_MISSING_VALUES:,} values")
        return listed

    if isinstance(value, dict):
        return {name: checked(listed) for name, listed in value.items()}
    return checked(value)


NUMBER = BeforeValidator(_not_boolean)
AS_LIST = BeforeValidator(_as_list)
_SEPARATOR = BeforeValidator(lambda value: "\t" if value in ("tab", "\\t") else value)
_Rows = Annotated[int, Field(ge=0, le=10_000), NUMBER]
_Share = Annotated[float, Field(gt=0, lt=1), NUMBER]
_Listed = list[str | float]


class Options(BaseModel):
    """A group of options. A field's docstring is its help, in the schema and the CLI."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def check(self) -> None:
        """Refuse options that are each valid, but do not go together."""


class CellOptions(Options):
    """What the cells mean, in any format."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text, where the data leaves it open (1,137)."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, where the data leaves it open (03/04/2026, 24-01-15)."""
    na_values: (
        Annotated[
            _Listed | dict[str, _Listed],
            PlainValidator(_missing_values, _Listed | dict[str, _Listed]),
        ]
        | None
    ) = None
    """More spellings or numbers that mean a missing value: a list, or an object of lists by column.
    Giving it, even as `[]`, says that every doubtful value that it does not list is data."""
    column_types: dict[str, Literal["number", "date", "text"]] | None = None
    """What some columns hold, where their cells leave it open: `{"season": "text"}`."""
    missing: Literal["drop", "error"] = "drop"
    """What to do with a row that lacks a value: leave it out with a warning, or refuse the data."""


class LayoutOptions(Options):
    """Where the table is in a text file or a workbook."""

    separator: Annotated[str, Field(pattern=r"^[\t !#-/:-@\[-`{-~]$"), _SEPARATOR] | None = None
    """What separates the cells of a delimited file: one character, or `tab`. Found by default."""
    header_row: _Rows | None = None
    """The line of a file that has the columns' names, from 1. 0 says that there is none. Found by
    default."""
    skip_rows: _Rows | None = None
    """How many rows to leave out just under a file's header, not counting blank ones."""
    skip_footer: _Rows | None = None
    """How many rows to leave off the end of a file, not counting blank ones. 0 says that a row
    that looks like totals is data."""
    sheet: Annotated[str, Field(max_length=100, coerce_numbers_to_str=True)] | None = None
    """A workbook's sheet, by its name or its number from 1. By default, the one with the target."""


class TimeOptions(Options):
    """What dates count."""

    time_unit: TimeUnit = "day"
    """The unit in which dates count from 1970-01-01 UTC."""


class TermOptions(TimeOptions):
    """The model's target and terms."""

    formula: str | None = None
    """The model in R's notation, such as `log(price) ~ area * region`. It stands in for `target`,
    `features`, `intercept`, `degree` and `curve`."""
    target: str = "y"
    """The column to explain."""
    features: Annotated[list[str], Field(min_length=1, fail_fast=True), AS_LIST] | None = None
    """The columns that explain it. A column of text becomes a category. By default, every column
    of numbers or dates that no other option names."""
    intercept: bool = True
    """Whether the model has a constant term."""
    degree: Annotated[int, Field(ge=1), NUMBER] = 1
    """Fit powers 1 to this of each numeric feature."""
    curve: Curve = "linear"
    """For one feature: `exponential` is y = a·e^(bx), `power` is y = a·x^b and `logarithmic` is
    y = a + b·ln x. `logistic4`, `michaelis_menten`, `plateau`, `growth` and `sinusoid` are fitted
    by nonlinear least squares, from a start of their own."""

    def check(self) -> None:
        """Refuse a model that is spelled in two ways."""
        super().check()
        if self.formula is not None:
            for option in self.model_fields_set.intersection(_SPELLED_BY_FORMULA):
                advice = "Say it in the formula, or drop the formula."
                raise conflict(option, f"{option} cannot be given beside formula. {advice}")
        if self.curve != "linear" and (self.degree != 1 or not self.intercept):
            detail = "A curve has an intercept and degree 1. For other shapes, use a formula."
            raise conflict("curve", detail)


class WeightOptions(Options):
    """The rows' weights."""

    weights: data.Weights | None = None
    """Precision weights (1/variance): a column's name, arithmetic on columns such as `1/conc^2`,
    or one number per row. A row of weight 0 is left out."""


class CountOptions(Options):
    """Tallied rows."""

    counts: str | None = None
    """The column that says how often each row occurs. The fit is that of the repeated rows."""


class IntervalOptions(Options):
    """The intervals."""

    confidence: _Share = 0.95
    """The coverage of every interval, as a fraction. A saved model's own is its default."""


class ErrorOptions(Options):
    """The standard errors."""

    standard_errors: ErrorKind = "classical"
    """`HC0` to `HC3` allow for unequal variances, `HAC` also for autocorrelation, and `cluster` for
    correlation within groups. They carry through to every test and interval."""
    lags: Annotated[int, Field(ge=0), NUMBER] | None = None
    """For `HAC`: how many rows apart errors may be correlated (Newey-West)."""
    cluster: Annotated[list[str], Field(min_length=1, max_length=4), AS_LIST] | None = None
    """For `cluster` errors: the column that labels the groups, or a list for multi-way clusters."""
    order_by: str | None = None
    """For `HAC`: the column of dates or numbers that puts the rows in order."""

    def check(self) -> None:
        """Refuse a kind of errors without its own option, and the reverse."""
        super().check()
        kind = self.standard_errors
        if kind == "HAC" and self.lags is None:
            hint = "A common choice is the fourth root of the number of rows."
            raise conflict("lags", f'standard_errors "HAC" needs the option lags. {hint}')
        if kind == "cluster" and self.cluster is None:
            hint = "Name the column that labels the groups."
            raise conflict("cluster", f'standard_errors "cluster" needs the option cluster. {hint}')
        if self.cluster is not None and len(set(self.cluster)) < len(self.cluster):
            raise conflict("cluster", "cluster names a column twice. Name it once.")
        for option, needed in (("lags", "HAC"), ("order_by", "HAC"), ("cluster", "cluster")):
            if kind != needed and getattr(self, option) is not None:
                detail = f'{option} has no effect unless standard_errors is "{needed}".'
                raise conflict(option, f"{detail} Set that too.")
        if kind == "HAC" and getattr(self, "counts", None) is not None:
            detail = "HAC needs each row's own place in time, which counts do not give."
            raise conflict("counts", f"{detail} Repeat the rows, or use HC3.")


class SummedErrorOptions(Options):
    """The standard errors of a fit that has only sums."""

    standard_errors: ErrorKind = "classical"
    """Only `classical`, which lets a model that was saved with robust errors go on."""


class PredictionOptions(Options):
    """Rows to predict at."""

    predict_at: data.NewRows | None = None
    """Where to predict: x values, rows of values, records, or an object of columns."""
    new_weights: data.NewWeights | None = None
    """The weight of each entry of `predict_at` or `solve_for`, or one for all. After a weighted
    fit, the interval for a new observation needs it."""
    unknown_levels: Literal["error", "null"] = "error"
    """What to do with a new row that has a level or a key that was not fitted: refuse it, or give
    null with a warning."""


class ReadBackOptions(Options):
    """Values to read back."""

    solve_for: data.Readings | None = None
    """Values of the target to read back to the one predictor."""


class SavedModelOptions(Options):
    """A saved model, or one for each group."""

    model: StoredModel | None = None
    """From a reply, with `model` in `include`."""
    models: Annotated[list[KeyedModel], Field(min_length=1, fail_fast=True)] | None = None
    """In place of `model`: the `key` and the `model` of each group. Each row goes to its key's."""


class DecayOptions(Options):
    """How an update forgets."""

    decay: Annotated[float, Field(gt=0, le=1), NUMBER] = 1
    """Multiplies the old rows' weights and their count, so that they are slowly forgotten."""


class MergedModelOptions(Options):
    """The models to merge."""

    models: Annotated[list[StoredModel], Field(min_length=1, fail_fast=True)]
    """Fitted apart, with the same specification."""


class Data(Options):
    """A table within a JSON body."""

    points: data.Points | None = None
    """Pairs [x, y], or objects with `x` and `y`."""
    x: data.Predictors | None = None
    """One predictor, named `x`, or rows of several, named `x1`, `x2` and so on. Goes with `y`. It
    may be spelled `X`."""
    y: data.Targets | None = None
    """The target for each row of `x`."""
    rows: data.Rows | None = None
    """One object per row, where an absent key is a missing value. Or one list of values per row,
    with their names in `columns`, and then it may be spelled `data`."""
    columns: data.Columns | None = None
    """One list per column, all of the same length. Or the names of the values in `rows`."""
    index: data.Index | None = None
    """The rows' names, as pandas writes them beside `columns` and `data`. They are no feature."""
