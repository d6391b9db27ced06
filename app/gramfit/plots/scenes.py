"""What each kind of picture shows."""

from collections.abc import Sequence
from typing import NamedTuple

from gramfit.arrays import Floats, Ints


class Cloud(NamedTuple):
    x: Floats
    y: Floats
    levels: Ints | None = None  # of each point, to colour it by


class Curve(NamedTuple):
    x: Floats
    intervals: Floats  # (5, points): the value, then the ends of its two intervals


class FitScene(NamedTuple):
    """With no curves, it is observed against fitted."""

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


class ResidualScene(NamedTuple):
    title: str
    rows: Ints
    fitted: Floats
    residuals: Floats
    standardised: Floats
    leverage: Floats
    cooks: Floats
    rank: int


class CorrelationScene(NamedTuple):
    names: Sequence[str]
    matrix: Floats


class CoefficientScene(NamedTuple):
    title: str
    terms: Sequence[str]
    intervals: Floats  # (3, terms): estimate, lower, upper
    confidence: float


Scene = FitScene | ResidualScene | CorrelationScene | CoefficientScene
