"""The replies that are not those of one model."""

from typing import NotRequired

from gramfit.schemas.document import Counts, Document, Matrix, Vector
from gramfit.schemas.problem import Problem
from gramfit.schemas.reply import FitReply, FitWarning
from gramfit.table import Kind


class RollingReply(Document):
    """An entry for each full window."""

    terms: list[str]
    """The columns of `estimates` and `std_errors`."""
    end_row: Counts
    """The window's last row, from 0, as numbered in the request."""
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


class Health(Document):
    """A probe's answer."""

    status: str
    """`ok`."""
