"""What each kind of picture shows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gramfit.arrays import Floats, Ints


class Cloud(NamedTuple):
    """The points of a scatter plot. Those that are not finite are left out when it is drawn."""

    x: Floats
    y: Floats
    levels: Ints | None = None  # of each point, to colour it by


class Curve(NamedTuple):
    """Fitted values along x, with their confidence and prediction intervals."""

    x: Floats
    intervals: Floats  # (5 or 3, points): the value, then the ends of each interval that it has


class FitScene(NamedTuple):
    """The data with its fitted curves. With no curves, it shows observed against fitted values."""

    title: str
    note: str
    x_name: str
    y_name: str
    cloud: Cloud
    level_names: Sequence[str]
    curves: Sequence[Curve]  # one, or one for each level
    predicted: Curve | None
    confidence: float
    dated: bool = False  # x is in days since 1970
    log_x: bool = False  # no x is below 0


class ResidualScene(NamedTuple):
    """What the four diagnostic panels show. Each array has an entry for each of `rows`."""

    title: str
    rows: Ints
    name_of: Callable[[int], str]  # one of `rows`, as an error would name it
    fitted: Floats
    residuals: Floats
    standardised: Floats
    leverage: Floats | None
    cooks: Floats | None
    rank: int
    quantile: float | None = None  # of the residuals that the fit puts at 0, if not their mean


class CorrelationScene(NamedTuple):
    """A correlation matrix, with `names` for both its rows and its columns."""

    names: Sequence[str]
    matrix: Floats


class CoefficientScene(NamedTuple):
    """Each term's estimate and confidence interval. An aliased term has NaN."""

    title: str
    terms: Sequence[str]
    intervals: Floats  # (3, terms): estimate, lower, upper
    confidence: float


class PathScene(NamedTuple):
    """The coefficients at each penalty, and the error of cross-validation if there was one."""

    title: str
    terms: Sequence[str]
    penalties: Floats
    coefficients: Floats  # (penalties, terms), each times its column's deviation
    errors: Floats | None
    chosen: float


Scene = FitScene | PathScene | ResidualScene | CorrelationScene | CoefficientScene
