"""The options that ask something of a fit, beyond its coefficients and its predictions."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from gramfit.schemas.options import AS_LIST, NUMBER, Options, conflict

Section = Literal[
    "covariance",
    "correlation",
    "normal_equations",
    "residuals",
    "diagnostics",
    "anova",
    "cross_validation",
    "lack_of_fit",
    "model",
]
_MOST_TESTS = 1000


def _hypotheses(value: Any) -> tuple[tuple[str, ...], ...]:
    entries = value if isinstance(value, list) else [value]
    found = tuple(tuple(entry) if isinstance(entry, list) else (entry,) for entry in entries)
    if not all(texts and all(isinstance(text, str) for text in texts) for texts in found):
        raise ValueError('Give a list such as ["a = b", ["a = 0", "b = 0"]]')
    if len(found) > _MOST_TESTS:
        raise ValueError(f"It may have {_MOST_TESTS:,} entries")
    return found


def _folds(value: Any) -> int | str:
    if isinstance(value, str) and not re.fullmatch(r"[-+]?[0-9.]+", value):
        return value
    if type(value) not in (int, float, str) or not re.fullmatch(r"[0-9]{1,9}(\.0)?", str(value)):
        raise ValueError("Give a whole number of folds, or the name of a column")
    if float(value) < 2:
        raise ValueError("There must be at least 2 folds")
    return int(float(value))


class QuestionOptions(Options):
    """What else the reply holds."""

    include: Annotated[tuple[Section, ...], Field(fail_fast=True), AS_LIST] = ()
    """Further sections for the reply."""
    tests: (
        Annotated[tuple[tuple[str, ...], ...], PlainValidator(_hypotheses, list[str | list[str]])]
        | None
    ) = None
    """Linear hypotheses in the terms as the reply names them, such as `a = b`. Equations in an
    inner list, or between commas, are tested together."""
    anova_type: Annotated[int, Field(ge=1, le=3), NUMBER] = 1
    """For `anova`. 1 tests each term after those before it, 2 after all that do not contain it, and
    3 after all others, with sum-to-zero contrasts."""
    means: str | None = None
    """A category of the model. The reply gains its adjusted means, and their differences."""

    def check(self) -> None:
        """Refuse an option of a section that is not asked for."""
        super().check()
        if self.anova_type != 1 and "anova" not in self.include:
            raise conflict(
                "anova_type", 'anova_type has no effect without "anova" in include. Add it.'
            )


class FoldOptions(Options):
    """The folds of a cross-validation."""

    folds: (
        Annotated[int | str, PlainValidator(_folds, Annotated[int, Field(ge=2)] | str)] | None
    ) = None
    """A number k, which puts row i in fold i mod k, or a column of labels. By default each row is
    left out in turn, and a `penalty` of `cv` has 10 folds."""

    def check(self) -> None:
        """Refuse folds that would split a tallied row, or that nothing would use."""
        super().check()
        include = getattr(self, "include", ())
        is_used = "cross_validation" in include or getattr(self, "penalty", "cv") == "cv"
        if self.folds is not None and not is_used:
            detail = 'folds has no effect without "cross_validation" in include. Add it'
            raise conflict("folds", f'{detail}, or set penalty to "cv".')
        if isinstance(self.folds, int) and getattr(self, "counts", None) is not None:
            detail = "Numbered folds would split the rows that counts repeats."
            raise conflict("folds", f"{detail} Name a column of folds, or drop folds.")
