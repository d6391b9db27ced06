"""The options that choose an estimator other than least squares."""

from typing import Annotated, Literal

from pydantic import Field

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
