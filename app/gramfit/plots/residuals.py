"""The four classic checks of the residuals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from gramfit.arrays import Floats
from gramfit.plots.points import MOST_POINTS, draw_cloud
from gramfit.plots.scenes import Cloud, ResidualScene
from gramfit.plots.style import ACCENT, MUTED, new_figure

_STANDARDISED = "standardised residual"
_NAMED_ROWS = 3
_TREND_BINS = 12


def draw_residuals(scene: ResidualScene) -> Figure:
    """Draw four panels: residuals against fitted, normal Q-Q, scale-location and leverage."""
    figure = new_figure(scene.title, 9, 7)
    (plain, normal), (scale, leverage) = figure.subplots(2, 2)
    plain.set(title="Residuals against fitted", xlabel="fitted", ylabel="residual")
    plain.axhline(0, color=MUTED, lw=1, ls="--")
    _with_trend(plain, scene.fitted, scene.residuals, scene.quantile)
    scale.set(title="Scale-location", xlabel="fitted", ylabel=f"√|{_STANDARDISED}|")
    _with_trend(scale, scene.fitted, np.sqrt(np.abs(scene.standardised)))
    _draw_quantiles(normal, scene.standardised)
    if scene.leverage is None:
        leverage.set(title="Residuals in the rows' order", xlabel="row", ylabel="residual")
        _with_trend(leverage, scene.rows.astype(np.float64), scene.residuals)
    else:
        _draw_leverage(leverage, scene, scene.leverage)
    if not np.isfinite(scene.standardised).any():
        for axes in (normal, scale, leverage):
            axes.text(
                0.5, 0.6, "The fit leaves no residuals", ha="center", transform=axes.transAxes
            )
    return figure


def _with_trend(axes: Axes, x: Floats, y: Floats, quantile: float | None = None) -> None:
    """The trend joins the means, or a quantile, of equal shares of the points."""
    draw_cloud(axes, Cloud(x, y))
    known = np.flatnonzero(np.isfinite(x + y))
    if (bins := min(len(known) // 10, _TREND_BINS)) >= 3:
        shares = np.array_split(known[np.argsort(x[known])], bins)
        centre = np.mean if quantile is None else partial(np.quantile, q=quantile)
        axes.plot(
            *np.array([(x[rows].mean(), centre(y[rows])) for rows in shares]).T,
            color=ACCENT,
            lw=1.5,
            gid="trend",
        )


def _draw_quantiles(axes: Axes, standardised: Floats) -> None:
    axes.set(title="Normal Q-Q", xlabel="normal quantile", ylabel=_STANDARDISED)
    ordered = np.sort(standardised[np.isfinite(standardised)])
    count, ranks = len(ordered), np.arange(len(ordered))
    if count > MOST_POINTS:
        # Evenly along the axis, which keeps every point of both tails.
        edge = special.ndtri(0.5 / count)
        ranks = np.unique((special.ndtr(np.linspace(edge, -edge, 1000)) * count).astype(np.int64))
    draw_cloud(axes, Cloud(special.ndtri((ranks + 0.5) / max(count, 1)), ordered[ranks]))
    axes.axline((0, 0), slope=1, color=MUTED, lw=1, ls="--")


def _draw_leverage(axes: Axes, scene: ResidualScene, leverage: Floats) -> None:
    title = "Leverage" if scene.cooks is None else "Leverage, with Cook's distance"
    axes.set(title=title, xlabel="leverage", ylabel=_STANDARDISED)
    axes.axhline(0, color=MUTED, lw=1, ls="--")
    draw_cloud(axes, Cloud(leverage, scene.standardised))
    axes.margins(0.1)
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    axes.locator_params(axis="x", nbins=5)
    if scene.cooks is None:
        return
    h = np.linspace(0, min(axes.get_xlim()[1], 1), 200)[1:]
    for distance, dashes in ((0.5, ":"), (1.0, "-.")):
        contour = np.sqrt(distance * scene.rank * (1 - h) / h)
        if contour.min() < max(map(abs, axes.get_ylim())):
            both = np.concatenate([h, [np.nan], h]), np.concatenate([contour, [np.nan], -contour])
            axes.plot(*both, dashes, color=ACCENT, lw=1, label=f"Cook's distance {distance:g}")
            axes.legend(loc="lower left")
    known = np.flatnonzero(scene.cooks > 0)
    count = min(_NAMED_ROWS, len(known))
    for row in known[np.argpartition(-scene.cooks[known], count - 1)[:count]] if count else ():
        at = leverage[row], scene.standardised[row]
        side, step = ("right", -4) if at[0] > axes.get_xlim()[1] / 2 else ("left", 4)
        text = f"row {scene.rows[row]}"
        axes.annotate(text, at, (step, 3), textcoords="offset points", ha=side, size=8)
