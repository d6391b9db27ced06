"""A penalty's path."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gramfit.plots.scenes import PathScene
from gramfit.plots.sheet import Key, Sheet

_NAMED = 7
_MOST_DRAWN = 200


def draw_path(sheet: Sheet, scene: PathScene) -> None:
    """Draw each coefficient as the penalty falls, above the error. The first to enter are named."""
    theme, shown = sheet.theme, scene.penalties > 0
    penalties, values = scene.penalties[shown], scene.coefficients[shown]
    mark = "The dashed line is at the fit's penalty," if scene.chosen else "The fit's penalty is"
    sheet.heading(scene.title, f"{mark} {scene.chosen:.4g}")
    order = np.lexsort((-np.abs(values).sum(axis=0), -np.count_nonzero(values, axis=0)))
    panels = [sheet.panel(ylabel="coefficient × its column's deviation")]
    key: Key = []
    for place, term in enumerate(order[:_MOST_DRAWN].tolist()):
        [line] = panels[0].plot(penalties, values[:, term], gid=f"path-{term}")
        if place < _NAMED:
            line.set(color=theme.colours[place], linewidth=1.8)
            key.append((line, scene.terms[term]))
        else:
            line.set(color=theme.faint, linewidth=0.8, zorder=1)
    if len(order) > _NAMED:
        key.append((line, f"{min(len(order), _MOST_DRAWN) - _NAMED} more"))
    if scene.errors is not None:
        panels.append(sheet.panel(ylabel="cross-validated error"))
        panels[1].plot(penalties, scene.errors[shown], color=theme.ink, gid="errors")
    for axes in panels:
        if scene.chosen > 0:
            axes.axvline(scene.chosen, color=theme.muted, lw=1, ls="--", gid="chosen")
        _falling(axes, [*penalties, *[scene.chosen] * (scene.chosen > 0)])
    panels[-1].set_xlabel("penalty")
    heights = [min(max(0.45 * sheet.width, 180), 380), 110]
    sheet.grid([[axes] for axes in panels], heights[: len(panels)])
    sheet.key(key)


def _falling(axes: Axes, penalties: list[float]) -> None:
    most, least = 1.3 * max(penalties, default=1), min(penalties, default=1) / 1.3
    axes.set(xscale="log", xlim=(most, least))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if most > 100 * least else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
