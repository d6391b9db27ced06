"""An axis of doses. It is drawn in logarithms, with a dose of 0 set apart at its left end."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from gramfit.arrays import Floats
from gramfit.plots.scenes import FitScene

# The gap to a dose of 0, as a share of the other doses' range.
_GAP = 0.12
_FEWEST_TICKS = 3


def in_logarithms(scene: FitScene) -> tuple[FitScene, tuple[float, float] | None]:
    """Return the scene along log10 x and, if it has a 0, the ends of the gap after that."""
    least, most = np.log10(scene.curves[0].x[[0, -1]]).tolist()
    zero = least - _GAP * ((most - least) or 1.0)

    def placed(x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.maximum(np.log10(x), zero))

    has_zero = any((part.x == 0).any() for part in (scene.cloud, scene.predicted) if part)
    moved = scene._replace(
        cloud=scene.cloud._replace(x=placed(scene.cloud.x)),
        curves=[curve._replace(x=placed(curve.x)) for curve in scene.curves],
        predicted=scene.predicted and scene.predicted._replace(x=placed(scene.predicted.x)),
    )
    return moved, (zero, least) if has_zero else None


def label_logarithms(axes: Axes, zero: tuple[float, float] | None, colour: str) -> None:
    """Label the axis with the doses themselves. A line of that colour sets 0 apart."""
    low, high = limits = axes.get_xlim()
    low = low if zero is None else (zero[0] + 2 * zero[1]) / 3
    ends = 10.0 ** np.clip([low, high], -300, 300)
    for within_decade in ((1,), (1, 2, 5), tuple(np.arange(1, 10, 0.5))):
        ticks = np.asarray(LogLocator(subs=within_decade, numticks=9).tick_values(*ends))
        if len(ticks := ticks[(ticks >= ends[0]) & (ticks <= ends[1])]) >= _FEWEST_TICKS:
            break
    places, labels = np.log10(ticks).tolist(), [f"{tick:g}" for tick in ticks]
    if zero is not None:
        places, labels = [zero[0], *places], ["0", *labels]
        axes.axvline(sum(zero) / 2, color=colour, lw=1, ls=":")
    axes.set_xticks(places, labels)
    axes.set_xlim(limits)
