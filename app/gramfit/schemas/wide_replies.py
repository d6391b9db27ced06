"""The sections of a reply that come with instruments or a penalty."""

from typing import NotRequired

from gramfit.schemas.document import Document, Matrix, Number, Vector


class FirstStage(Document):
    """The test that the excluded instruments say nothing of one instrumented term."""

    term: str
    """As in `coefficients`."""
    f: Number
    """Wald's F, under the errors that were asked for. Below 10, the instruments are weak."""
    df: int
    """The number of excluded instruments."""
    p_value: Number
    """The p-value of that test."""


class PenaltyPath(Document):
    """An entry for each penalty that was fitted, from the largest down."""

    penalty: Vector
    """A hundred values for `cv`, and else the one that was given."""
    nonzero: list[int]
    """How many coefficients other than the intercept are not 0."""
    coefficients: Matrix
    """A row for each penalty, in the order of the reply's own `coefficients`."""
    cv_error: NotRequired[Vector]
    """For `cv`: the mean deviance of the rows left out, which without a family is squared error."""


class Penalty(Document):
    """The penalty that the coefficients are under."""

    value: float
    """The one that was given, or that had the least `cv_error`."""
    path: PenaltyPath
    """The fits on the way to it and beyond."""
