"""The options that choose an estimator other than least squares."""

import math
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from gramfit.errors import quoted
from gramfit.schemas.options import NUMBER, Options, conflict
from gramfit.stats.families import FamilyName, LinkName, family_of


class RidgeOptions(Options):
    """The ridge penalty."""

    ridge: Annotated[float, Field(ge=0), NUMBER] = 0
    """Add this times the squared coefficients, less the intercept, to what is minimised.
    Errors, tests and intervals are then null."""


class FamilyOptions(Options):
    """The target's distribution."""

    family: Literal["gaussian", FamilyName] = "gaussian"
    """`binomial` is for a yes or no, or a share with its trials as `weights`. `poisson` is for
    counts, and `gamma` for positive amounts. `gaussian` is least squares."""
    link: LinkName | None = None
    """For `binomial`, `logit` or `probit`, by default the first. The others have `log`."""

    def check(self) -> None:
        """Refuse a link that the family lacks."""
        super().check()
        if self.link is not None and family_of(self.family, self.link) is None:
            takers = '"poisson" or "gamma"' if self.link == "log" else '"binomial"'
            raise conflict(
                "link", f'link "{self.link}" needs the family {takers}. Set that, or drop link.'
            )


class LossOptions(Options):
    """What is minimised."""

    loss: Literal["squared", "huber", "quantile"] = "squared"
    """`huber` keeps outliers from pulling the fit. `quantile` fits a quantile of the target in
    place of its mean."""
    quantile: Annotated[float, Field(ge=1e-6, le=1 - 1e-6), NUMBER] = 0.5
    """For that loss: the share of the rows that is to lie below the fit."""

    def check(self) -> None:
        """Refuse a quantile of any other loss."""
        super().check()
        if self.quantile != 0.5 and self.loss != "quantile":
            raise conflict(
                "quantile", 'quantile has no effect unless loss is "quantile". Set that too.'
            )


class StartOptions(Options):
    """The parameters of a nonlinear formula."""

    start: (
        Annotated[dict[str, Annotated[float, NUMBER]], Field(min_length=1, max_length=100)] | None
    ) = None
    """A first guess at each parameter, such as `{"a": 1, "b": 0.1}`. The right side of `formula` is
    then arithmetic in columns and those parameters."""

    def check(self) -> None:
        """Refuse parameters with no formula to be in."""
        super().check()
        if self.start is not None and getattr(self, "formula", None) is None:
            detail = "start needs a formula that has its parameters, such as y ~ a * exp(b * x)."
            raise conflict("start", f"{detail} A curve finds its own start.")


def _penalty(value: Any) -> float | str:
    if value == "cv":
        return "cv"
    with suppress(ValueError, TypeError, OverflowError):
        if not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
    raise ValueError('Give a number of 0 or more, or "cv"')


class PenaltyOptions(Options):
    """The lasso and the elastic net."""

    penalty: (
        Annotated[
            float | Literal["cv"], PlainValidator(_penalty, Annotated[float, Field(ge=0)] | str)
        ]
        | None
    ) = None
    """Shrink the coefficients by this much, some of them to exactly 0. `cv` chooses it by
    cross-validation over `folds`. Errors, tests and intervals are then null."""
    l1_ratio: Annotated[float, Field(ge=0, le=1), NUMBER] = 1
    """The lasso's share of `penalty`. The rest is on the squared coefficients."""
    standardize: bool = True
    """Whether `penalty` applies to columns that are scaled by their standard deviations."""

    def check(self) -> None:
        """Refuse the shape of a penalty that is not there, and folds that counts would split."""
        super().check()
        # An update or a merge may take the penalty from its model.
        is_fresh = not hasattr(self, "models")
        for option, unset in (("l1_ratio", 1), ("standardize", True)):
            if is_fresh and self.penalty is None and getattr(self, option) != unset:
                raise conflict(option, f"{option} has no effect without penalty. Set that too.")
        if (
            self.penalty == "cv"
            and getattr(self, "counts", None)
            and not getattr(self, "folds", None)
        ):
            detail = "Numbered folds would split the rows that counts repeats."
            raise conflict("folds", f"{detail} Name a column of folds.")


_Ends = Annotated[list[Annotated[float, NUMBER] | None], Field(min_length=2, max_length=2)]


class BoundsOptions(Options):
    """Bounds on the coefficients."""

    bounds: Annotated[dict[str, _Ends], Field(min_length=1, max_length=10_000)] | None = None
    """The least and the greatest coefficient of some terms, with null for no bound, such as
    `{"tv": [0, null]}`. `*` stands for every term but the intercept."""

    def check(self) -> None:
        """Refuse bounds that no coefficient is within."""
        super().check()
        for name, (lower, upper) in (self.bounds or {}).items():
            if lower is not None and upper is not None and lower > upper:
                detail = f"The lower bound of {quoted(name)} is above its upper one. Swap them."
                raise conflict("bounds", detail)
