"""The replies other than that of a single fit."""

from typing import NotRequired

from gramfit.schemas.document import Counts, Document, Ends, Matrix, Number, Vector
from gramfit.schemas.problem import Problem
from gramfit.schemas.reply import FitReply, FitWarning, Inference, Learnt, Predictions, Solutions
from gramfit.table import Kind


class RollingReply(Document):
    """An entry for each window."""

    terms: list[str]
    """The columns of `estimates` and `std_errors`."""
    end_row: Counts
    """The window's last row, from 0, as numbered in the request."""
    end: NotRequired[Ends]
    """With `order_by`: that column's value in the window's last row. Dates are ISO 8601."""
    group: NotRequired[dict[str, list[str | None]]]
    """With `group_by`: the window's label in each of those columns."""
    estimates: Matrix
    """A row for each window. Null for a term that is aliased there."""
    std_errors: Matrix
    """Classical, in the same order."""
    r_squared: Vector
    """As for a single fit."""
    rank: Counts
    """The number of terms kept."""
    baselines: NotRequired[dict[str, str]]
    """With categories: the level that each one's coefficients are measured against."""
    learnt: NotRequired[dict[str, Learnt]]
    """As for a single fit, from the whole table."""
    warnings: list[FitWarning]
    """Empty if all is well."""


class Column(Document):
    """One column of a table."""

    name: str
    """As options and formulas name it."""
    kind: Kind
    """What most of its first cells are."""
    index: bool
    """An unnamed index, which is never a default feature."""


class ColumnsReply(Document):
    """How a table is read."""

    columns: list[Column]
    """In the table's order."""


class Group(Document):
    """One group, with either its fit or its error."""

    key: dict[str, str | None]
    """Its label in each column of `group_by`, as text. Null where its rows have none."""
    fit: NotRequired[FitReply]
    """What /v1/fit would give for the group's rows."""
    error: NotRequired[Problem]
    """Why it has no fit."""


class GroupsReply(Document):
    """A fit for each group."""

    groups: list[Group]
    """In the order in which they first appear."""


class Target(Document):
    """One target, with either its fit or its error."""

    target: str
    """Its column."""
    fit: NotRequired[FitReply]
    """What /v1/fit would give for it."""
    error: NotRequired[Problem]
    """Why it has no fit."""


class TargetsReply(Document):
    """A fit for each target."""

    targets: list[Target]
    """In the order in which they were given."""


class ComparedModel(Document):
    """One formula's fit, on the rows that every formula can use."""

    formula: str
    """As it was given."""
    n: int
    """The number of those rows."""
    rank: int
    """The number of its coefficients that can be estimated."""
    r_squared: Number
    """As for a single fit."""
    adjusted_r_squared: Number
    """As for a single fit."""
    aic: Number
    """Akaike's criterion. Lower is better."""
    bic: Number
    """Schwarz's criterion. Lower is better."""
    cv_rmse: Number
    """The root mean squared error of its cross-validation. Lower is better."""
    f: NotRequired[Number]
    """Tests what it adds to the model before it. Null unless that one is nested in it."""
    p_value: NotRequired[Number]
    """The p-value of that F."""


class CompareReply(Document):
    """Models side by side."""

    models: list[ComparedModel]
    """In the order of `formulas`."""
    warnings: list[FitWarning]
    """Empty if all is well."""


class Health(Document):
    """A probe's answer."""

    status: str
    """`ok`."""


class Score(Document):
    """How well the predictions match the table's own target, in its units and with no weights."""

    n: int
    """The rows that have both."""
    rmse: Number
    """The root of their mean squared error."""
    mae: Number
    """Their mean absolute error."""
    r_squared: Number
    """The share explained of their variation about their own mean. It can be below 0."""
    mean_deviance: NotRequired[Number]
    """For a family: the deviance for each row. For a 0 or 1 it is twice the log loss."""


class PredictReply(Document):
    """What a saved model says."""

    predictions: NotRequired[Predictions]
    """With a table or `predict_at`."""
    score: NotRequired[Score]
    """With a table that has the target."""
    solutions: NotRequired[Solutions]
    """With `solve_for`."""
    inference: NotRequired[Inference]
    """With one model: what the intervals rest on."""
    warnings: list[FitWarning]
    """Empty if all is well."""
