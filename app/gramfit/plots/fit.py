"""The data with the fitted curve and its bands, or observed against fitted."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from gramfit.arrays import Floats
from gramfit.plots.log_axis import in_logarithms, label_logarithms
from gramfit.plots.points import draw_cloud
from gramfit.plots.scenes import Cloud, Curve, FitScene
from gramfit.plots.sheet import Key, Sheet
from gramfit.plots.style import Theme, percent
from gramfit.plots.text import shortened

# The days since 1970 that a date axis can show, with room for its margins.
_CALENDAR = (-500_000, 2_500_000)
_FEW_TURNS = 60
_NARROWEST = 1e-10
_BANDS = (("confidence", 1, 0.26), ("prediction", 3, 0.1))


def draw_fit(sheet: Sheet, scene: FitScene) -> None:
    """Draw the points with each curve and its bands, or with the diagonal if there is no curve."""
    scene, zero = in_logarithms(scene) if scene.log_x else (scene, None)
    scene, theme = _from_origins(scene), sheet.theme
    sheet.heading(scene.title, scene.note)
    axes = sheet.panel(xlabel=scene.x_name, ylabel=scene.y_name)
    draw_cloud(axes, scene.cloud, theme)
    key: Key = [
        (Line2D([], [], color=theme.colour_of(level), marker=theme.marker_of(level), ms=5), name)
        for level, name in enumerate(scene.level_names)
    ]
    if scene.curves:
        key += _draw_curves(axes, scene, theme)
    else:
        ends = [np.nanmin(scene.cloud.x), np.nanmax(scene.cloud.x)]
        [diagonal] = axes.plot(ends, ends, "--", color=theme.ink, lw=1, gid="fit-0")
        key.append((diagonal, "observed = fitted"))
    if scene.predicted is not None:
        key.append((_draw_predicted(axes, scene.predicted, theme), "predictions"))
    low, high = axes.get_xlim()
    if scene.dated and _CALENDAR[0] < low < high < _CALENDAR[1]:
        calendar: Any = dates
        locator = calendar.AutoDateLocator(**{"minticks": 2, "maxticks": 6} if sheet.narrow else {})
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(calendar.ConciseDateFormatter(locator))
    if scene.log_x:
        label_logarithms(axes, zero, theme.muted)
    sheet.row([axes], min(max(0.48 * sheet.width, 190), 420))
    sheet.key(key)


def _draw_curves(axes: Axes, scene: FitScene, theme: Theme) -> Key:
    shared = theme.muted if scene.level_names else theme.accent
    colours = [theme.colour_of(level) for level in range(len(scene.level_names))] or [shared]
    key: dict[str, Any] = {"fit": Line2D([], [], color=shared, lw=2)}
    low, high = axes.get_ylim()
    curves = [_broken_at_poles(curve, high - low) for curve in scene.curves]
    for level, ((x, intervals), colour) in enumerate(zip(curves, colours, strict=True)):
        # A thick line through many waves would paint over the data.
        turns = np.count_nonzero(np.diff(np.diff(intervals[0]) > 1e-9 * (high - low)))
        width = 2 if turns <= _FEW_TURNS else 0.5
        axes.plot(x, intervals[0], color=colour, lw=width, gid=f"fit-{level}", zorder=3)
    if all(curve is given for curve, given in zip(curves, scene.curves, strict=True)):
        low, high = axes.get_ylim()
    axes.set_autoscaley_on(True)
    for level, ((x, intervals), colour) in enumerate(zip(curves, colours, strict=True)):
        # Any more bands would hide each other.
        for name, row, opacity in _BANDS if len(colours) <= len(theme.colours) else ():
            if row < len(intervals) and np.isfinite(intervals[row : row + 2]).all(axis=0).any():
                style: dict[str, Any] = {"alpha": opacity, "lw": 0}
                axes.fill_between(
                    x, *intervals[row : row + 2], color=colour, gid=f"{name}-{level}", **style
                )
                key[f"{percent(scene.confidence)} {name} band"] = Patch(color=shared, **style)
    # A band that explodes must not flatten the data.
    bottom, top = axes.get_ylim()
    axes.set_ylim(max(bottom, low - (high - low)), min(top, high + (high - low)))
    return [(handle, name) for name, handle in key.items()]


def _broken_at_poles(curve: Curve, height: float) -> Curve:
    """At a pole, a curve leaps against its direction and by more than the data's whole height."""
    steps = np.diff(curve.intervals[0])
    signs = np.sign(steps)
    against = (signs[1:-1] != signs[:-2]) & (signs[1:-1] != signs[2:])
    poles = np.flatnonzero(against & (np.abs(steps[1:-1]) > 2 * height)) + 2
    if not len(poles):
        return curve
    x, intervals = curve
    return Curve(np.insert(x, poles, x[poles]), np.insert(intervals, poles, np.nan, axis=1))


def _from_origins(scene: FitScene) -> FitScene:
    """An axis collapses where its values differ only in their last digits."""
    x, y, levels = scene.cloud
    left, bottom = 0.0 if scene.dated or scene.log_x else _origin(x), _origin(y)

    def moved(curve: Curve) -> Curve:
        return Curve(curve.x - left, curve.intervals - bottom)

    def named(name: str, origin: float) -> str:
        sign = "−" if origin > 0 else "+"
        return f"{shortened(name, 24)} {sign} {abs(origin)!r}" if origin else name

    if not left and not bottom:
        return scene
    if not scene.curves:  # the diagonal needs both axes alike
        left = bottom = left or bottom
    return scene._replace(
        x_name=named(scene.x_name, left),
        y_name=named(scene.y_name, bottom),
        cloud=Cloud(x - left, y - bottom, levels),
        curves=[*map(moved, scene.curves)],
        predicted=scene.predicted and moved(scene.predicted),
    )


def _origin(values: Floats) -> float:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return low if 0 < high - low < _NARROWEST * abs(low) else 0.0


def _draw_predicted(axes: Axes, predicted: Curve, theme: Theme) -> Any:
    x, intervals = predicted
    axes.vlines(x, intervals[-2], intervals[-1], color=theme.ink, lw=1, zorder=4)
    return axes.plot(
        x, intervals[0], "D", color=theme.ink, mfc=theme.paper, ms=6, zorder=5, gid="predictions"
    )[0]
