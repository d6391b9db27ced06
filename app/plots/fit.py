"""The data with the fitted curve and its bands, or observed against fitted."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from app.plots.points import colour_of, draw_cloud, marker_of
from app.plots.scenes import Curve, FitScene
from app.plots.style import ACCENT, COLOURS, INK, MUTED, label, new_figure, percent

# The days since 1970 that a date axis can show, with room for its margins.
_CALENDAR = (-500_000, 2_500_000)
_BANDS = (("confidence", 1, 0.26), ("prediction", 3, 0.1))


def draw_fit(scene: FitScene) -> Figure:
    figure = new_figure(scene.title, 8, 5.2)
    axes = figure.add_subplot(xlabel=label(scene.x_name, 80), ylabel=label(scene.y_name, 50))
    axes.set_title(scene.note, color=MUTED)
    draw_cloud(axes, scene.cloud)
    key: list[tuple[Any, str]] = [
        (Line2D([], [], color=colour_of(level), marker=marker_of(level), ms=5), label(name, 24))
        for level, name in enumerate(scene.level_names)
    ]
    if scene.curves:
        key += _draw_curves(axes, scene)
    else:
        ends = [np.nanmin(scene.cloud.x), np.nanmax(scene.cloud.x)]
        key.append(
            (axes.plot(ends, ends, "--", color=INK, lw=1, gid="fit-0")[0], "observed = fitted")
        )
    if scene.predicted is not None and scene.curves:
        key.append((_draw_predicted(axes, scene.predicted), "predictions"))
    low, high = axes.get_xlim()
    if scene.dated and _CALENDAR[0] < low < high < _CALENDAR[1]:
        calendar: Any = dates
        axes.xaxis.set_major_locator(locator := calendar.AutoDateLocator())
        axes.xaxis.set_major_formatter(calendar.ConciseDateFormatter(locator))
    handles, names = zip(*key, strict=True)
    legend = figure.legend(
        handles, [""] * len(key), loc="outside lower center", ncols=min(len(key), 4)
    )
    # Set afterwards, since a name that starts with an underscore would be left out.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return figure


def _draw_curves(axes: Axes, scene: FitScene) -> list[tuple[Any, str]]:
    shared = MUTED if scene.level_names else ACCENT
    colours = [colour_of(level) for level in range(len(scene.level_names))] or [ACCENT]
    key: dict[str, Any] = {"fit": Line2D([], [], color=shared, lw=2)}
    for level, ((x, intervals), colour) in enumerate(zip(scene.curves, colours, strict=True)):
        axes.plot(x, intervals[0], color=colour, lw=2, gid=f"fit-{level}", zorder=3)
    low, high = axes.get_ylim()
    axes.set_autoscaley_on(True)
    for level, ((x, intervals), colour) in enumerate(zip(scene.curves, colours, strict=True)):
        # Any more bands would hide each other.
        for name, row, opacity in _BANDS if len(colours) <= len(COLOURS) else ():
            if np.isfinite(intervals[row : row + 2]).all(axis=0).any():
                style: dict[str, Any] = {"alpha": opacity, "lw": 0}
                axes.fill_between(
                    x, *intervals[row : row + 2], color=colour, gid=f"{name}-{level}", **style
                )
                key[f"{percent(scene.confidence)} {name} band"] = Patch(color=shared, **style)
    # A band that explodes must not flatten the data.
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, low - (high - low)), min(top, high + (high - low)))
    return [(handle, name) for name, handle in key.items()]


def _draw_predicted(axes: Axes, predicted: Curve) -> Any:
    x, intervals = predicted
    axes.vlines(x, intervals[3], intervals[4], color=INK, lw=1, zorder=4)
    return axes.plot(
        x, intervals[0], "D", color=INK, mfc="white", ms=6, zorder=5, gid="predictions"
    )[0]
