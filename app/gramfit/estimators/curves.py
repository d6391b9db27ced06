"""The curves that find their own start.

Each is linear in some of its parameters. A grid over the others, with the linear ones solved at
each point, gives the start. It is fitted in a form that is better behaved than the one reported:
about the data's own middle, and with logarithms for what must be positive.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.derivatives import Program, program_of
from gramfit.design.nonlinear import function_of_one
from gramfit.estimators.marquardt import Sets
from gramfit.estimators.periodogram import likely_frequencies
from gramfit.runtime.caches import remembered

# A shape: its nonlinear parameters, the same for every set or one for each, and its value in each
# row.
Shape = tuple[tuple[Floats | float, ...], Floats]


class Frame(NamedTuple):
    """For each set, x = origin + half * u, where u has a range of about 2 over its rows."""

    origin: Floats
    half: Floats


class SelfStarting(NamedTuple):
    """A curve as it is fitted: a function of u, linear in its first parameters."""

    text: str
    parameters: tuple[str, ...]
    starts: Callable[[Sets, int], list[Floats]]  # so many guesses (sets, parameters), best first
    reported: Callable[[Floats, Frame], list[Floats]]  # from its parameters, (parameters, sets)
    axis: Callable[[Floats], Floats] = np.asarray  # what is framed, as a function of x
    origin: Literal["middle", "least", "zero"] = "middle"  # of x, where u is 0
    guesses: int = 1  # how many are tried at first

    @property
    def program(self) -> Program:
        """Return the steps that compute it."""
        return _programs(self.text, self.parameters)

    def framed(self, sets: Sets) -> tuple[Sets, Frame]:
        """Return the sets with u in the place of x."""
        with np.errstate(all="ignore"):
            x, firsts = self.axis(sets.data[0]), sets.starts[:-1]
            greatest = np.maximum.reduceat(x, firsts)
            least = np.minimum.reduceat(np.where(np.isfinite(x), x, np.inf), firsts)
            middle, half = least / 2 + greatest / 2, greatest / 2 - least / 2
        if self.origin == "least":
            middle = least
        if self.origin == "zero":
            middle, half = np.zeros(len(firsts)), np.maximum(greatest, -least)
        frame = Frame(np.nan_to_num(middle), np.where(half > 0, half, 1.0))
        return sets._replace(
            data=[(x - sets.each_row(frame.origin)) / sets.each_row(frame.half)]
        ), frame


@remembered(lambda *_: 5000)
def _programs(text: str, parameters: tuple[str, ...]) -> Program:
    return program_of(function_of_one(text, parameters, "u"), parameters)


def _best(sets: Sets, shapes: Iterable[Shape], count: int, constant: bool) -> list[Floats]:
    """Regress the target on each shape, and with a `constant` on that too. Rank them by their fit.

    Of those that are next to each other in the grid, only the best is a guess.
    """
    weight, starts = sets.totals(np.ones(len(sets.observed))), []
    level = sets.totals(sets.observed) / weight * constant
    centred, gains = sets.observed - sets.each_row(level), []
    with np.errstate(all="ignore"):
        for nonlinear, values in shapes:
            total, squares, cross = sets.totals(
                np.array([values, values * values, values * centred])
            )
            mean = total / weight * constant
            spread = squares - total * mean
            slope = np.where(spread > 1e-10 * squares, cross / spread, 0.0)
            gains.append(np.nan_to_num(np.abs(slope) * np.sqrt(np.abs(spread))))
            linear = [level - slope * mean, slope] if constant else [slope]
            starts.append(
                np.array([*linear, *(np.broadcast_to(own, len(weight)) for own in nonlinear)]).T
            )
    scores = np.array(gains)
    if count > 1:
        padded = np.pad(scores, ((1, 1), (0, 0)))
        scores = np.where((scores >= padded[:-2]) & (scores >= padded[2:]), scores, -1.0)
    ranks = np.argsort(-scores, axis=0, kind="stable")[:count]
    return list(np.array(starts)[ranks, np.arange(len(weight))])


def _sigmoids(sets: Sets, rates: Iterable[float], count: int) -> Iterator[Shape]:
    [u] = sets.data
    for rate in rates:
        # A steeper curve needs more places to try.
        places = min(max(round(abs(rate) * (1 if count > 1 else 0.6)), 3), 40)
        decay = np.exp(-rate * u)
        for middle in np.linspace(-1, 1, places).tolist():
            yield (middle, rate), 1 / (1 + decay * math.exp(rate * middle))


def _logistic4_starts(sets: Sets, count: int) -> list[Floats]:
    rates = (2, 6, 16) if count == 1 else (1, 2, 4, 8, 16, 32, 64)
    return _best(sets, _sigmoids(sets, rates, count), count, constant=True)


def _logistic4(own: Floats, frame: Frame) -> list[Floats]:
    base, rise, middle, rate = own
    ends = [base + np.minimum(rise, 0), base + np.maximum(rise, 0)]
    return [
        *ends,
        np.exp(frame.origin + frame.half * middle),
        np.copysign(1, rise) * rate / frame.half,
    ]


def _growth_starts(sets: Sets, count: int) -> list[Floats]:
    rates = (1.5, 5, 15) if count == 1 else (0.5, 1, 2, 4, 8, 16, 32, 64)
    return _best(sets, _sigmoids(sets, [*rates, *(-rate for rate in rates)], count), count, False)


def _michaelis_menten_starts(sets: Sets, count: int) -> list[Floats]:
    [u] = sets.data
    halves = np.geomspace(1e-6, 100, 12 if count == 1 else 60).tolist()
    halves += [] if count == 1 else (-np.geomspace(100, 1.01, 12)).tolist()
    return _best(sets, (((half,), u / (half + u)) for half in halves), count, constant=False)


def _plateau_starts(sets: Sets, count: int) -> list[Floats]:
    [u], sizes = sets.data, np.geomspace(0.1, 200, 10 if count == 1 else 40)
    rates = np.append(-sizes[sizes < 50][::-1], sizes).tolist()
    return _best(sets, (((rate,), np.exp(-rate * u)) for rate in rates), count, constant=True)


def _plateau(own: Floats, frame: Frame) -> list[Floats]:
    plateau, excess, rate = own
    return [
        plateau,
        plateau + excess * np.exp(rate * frame.origin / frame.half),
        rate / frame.half,
    ]


def _sinusoid_starts(sets: Sets, count: int) -> list[Floats]:
    bounds = sets.starts
    found = [
        likely_frequencies(sets.data[0][a:b], sets.observed[a:b], sets.weights[a:b], count)
        for a, b in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)
    ]
    return list(np.array(found).transpose(1, 0, 2))


def _sinusoid(own: Floats, frame: Frame) -> list[Floats]:
    mean, sine, cosine, frequency = own
    period = 2 * math.pi * frame.half / np.abs(frequency)
    at_middle = np.arctan2(cosine, sine * np.sign(frequency))
    phase = at_middle - 2 * math.pi * np.fmod(frame.origin, period) / period
    return [mean, np.hypot(sine, cosine), period, math.pi - np.mod(math.pi - phase, 2 * math.pi)]


SELF_STARTING = {
    "logistic4": SelfStarting(
        "base + rise/(1 + exp(rate*(middle - x)))",
        ("base", "rise", "middle", "rate"),
        _logistic4_starts,
        _logistic4,
        np.log,
    ),
    "michaelis_menten": SelfStarting(
        "vmax*x/(half + x)",
        ("vmax", "half"),
        _michaelis_menten_starts,
        lambda own, frame: [own[0], own[1] * frame.half],
        origin="zero",
    ),
    "plateau": SelfStarting(
        "plateau + excess*exp(-rate*x)",
        ("plateau", "excess", "rate"),
        _plateau_starts,
        _plateau,
        origin="least",
    ),
    "growth": SelfStarting(
        "limit/(1 + exp(rate*(middle - x)))",
        ("limit", "middle", "rate"),
        _growth_starts,
        lambda own, frame: [own[0], frame.origin + frame.half * own[1], own[2] / frame.half],
    ),
    "sinusoid": SelfStarting(
        "mean + sine*sin(frequency*x) + cosine*cos(frequency*x)",
        ("mean", "sine", "cosine", "frequency"),
        _sinusoid_starts,
        _sinusoid,
        guesses=3,
    ),
}
