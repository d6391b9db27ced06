"""A model in plain values, from which its specification can be made again."""

from typing import Literal, NamedTuple

from gramfit.table import Kind, TimeUnit

Curve = Literal[
    "linear",
    "exponential",
    "power",
    "logarithmic",
    "logistic4",
    "michaelis_menten",
    "plateau",
    "growth",
    "sinusoid",
]


class ModelOptions(NamedTuple):
    """The options that spell a model, and what its columns held. A model document keeps these."""

    formula: str | None
    target: str
    features: tuple[str, ...]  # with a formula, the columns that a dot stands for
    intercept: bool
    degree: int
    curve: Curve
    weighted: bool
    time_unit: TimeUnit
    kinds: tuple[tuple[str, Kind], ...] = ()  # of each column that is not a category by C()
    counted: bool = False  # a column said how often each row occurs
    learnt: tuple[float, ...] = ()  # centres, scales and knots, as `binding` takes them
    parameters: tuple[str, ...] = ()  # of a nonlinear formula
    # Of a binomial target that is text, with the event last. Empty until they are learnt.
    target_levels: tuple[str, ...] | None = None
