"""The four classic checks of the residuals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from gramfit.arrays import Floats
from gramfit.plots.callouts import name_points
from gramfit.plots.points import MOST_POINTS, draw_cloud
from gramfit.plots.scenes import Cloud, ResidualScene
from gramfit.plots.sheet import Key, Sheet
from gramfit.plots.style import Theme

_STANDARDISED = "standardised residual"
_NAMED_ROWS = 3
_TREND_BINS = 12


def draw_residuals(sheet: Sheet, scene: ResidualScene) -> None:
    """Draw four panels: residuals against fitted, normal Q-Q, scale-location and leverage."""
    theme = sheet.theme
    sheet.heading(scene.title)
    plain, normal, scale, last = panels = [sheet.panel() for _ in range(4)]
    plain.set(title="Residuals against fitted", xlabel="fitted", ylabel="residual")
    plain.axhline(0, color=theme.muted, lw=1, ls="--")
    _with_trend(plain, scene.fitted, scene.residuals, theme, scene.quantile)
    scale.set(title="Scale-location", xlabel="fitted", ylabel=f"√|{_STANDARDISED}|")
    _with_trend(scale, scene.fitted, np.sqrt(np.abs(scene.standardised)), theme)
    _draw_quantiles(normal, scene.standardised, theme)
    key: Key = []
    if scene.leverage is None:
        last.set(title="Residuals in the rows' order", xlabel="row", ylabel="residual")
        _with_trend(last, scene.rows.astype(np.float64), scene.residuals, theme, scene.quantile)
    else:
        key = _draw_leverage(last, scene, scene.leverage, theme)
    if not np.isfinite(scene.standardised).any():
        for axes in (normal, scale, last):
            axes.text(
                0.5, 0.6, "The fit leaves no residuals", ha="center", transform=axes.transAxes
            )
    rows = [[axes] for axes in panels] if sheet.narrow else [panels[:2], panels[2:]]
    sheet.grid(rows, [min(max(0.29 * sheet.width, 140), 320)] * len(rows))
    sheet.key(key)
    if scene.leverage is not None and scene.cooks is not None:
        named = [
            (
                scene.leverage[point],
                scene.standardised[point],
                scene.name_of(int(scene.rows[point])),
            )
            for point in _most_influential(scene.cooks)
        ]
        name_points(last, sheet.frame_of(last), named, theme)


def _most_influential(cooks: Floats) -> list[int]:
    known = np.flatnonzero(cooks > 0)
    if len(known) > _NAMED_ROWS:
        known = known[np.argpartition(-cooks[known], _NAMED_ROWS)[:_NAMED_ROWS]]
    return sorted(known.tolist(), key=lambda point: -cooks[point])


def _with_trend(
    axes: Axes, x: Floats, y: Floats, theme: Theme, quantile: float | None = None
) -> None:
    """The trend joins the means, or a quantile, of equal shares of the points."""
    draw_cloud(axes, Cloud(x, y), theme)
    known = np.flatnonzero(np.isfinite(x + y))
    if (bins := min(len(known) // 10, _TREND_BINS)) >= 3:
        shares = np.array_split(known[np.argsort(x[known])], bins)
        centre = np.mean if quantile is None else partial(np.quantile, q=quantile)
        axes.plot(
            *np.array([(x[rows].mean(), centre(y[rows])) for rows in shares]).T,
            color=theme.accent,
            lw=1.5,
            gid="trend",
        )


def _draw_quantiles(axes: Axes, standardised: Floats, theme: Theme) -> None:
    axes.set(title="Normal Q-Q", xlabel="normal quantile", ylabel=_STANDARDISED)
    ordered = np.sort(standardised[np.isfinite(standardised)])
    count, ranks = len(ordered), np.arange(len(ordered))
    if count > MOST_POINTS:
        # Evenly along the axis, which keeps every point of both tails.
        edge = special.ndtri(0.5 / count)
        ranks = np.unique((special.ndtr(np.linspace(edge, -edge, 1000)) * count).astype(np.int64))
    draw_cloud(axes, Cloud(special.ndtri((ranks + 0.5) / max(count, 1)), ordered[ranks]), theme)
    axes.axline((0, 0), slope=1, color=theme.muted, lw=1, ls="--")


def _draw_leverage(axes: Axes, scene: ResidualScene, leverage: Floats, theme: Theme) -> Key:
    title = "Leverage" if scene.cooks is None else "Leverage, with Cook's distance"
    axes.set(title=title, xlabel="leverage", ylabel=_STANDARDISED)
    axes.axhline(0, color=theme.muted, lw=1, ls="--")
    draw_cloud(axes, Cloud(leverage, scene.standardised), theme)
    axes.margins(0.1)
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    axes.locator_params(axis="x", nbins=5)
    key: Key = []
    if scene.cooks is None:
        return key
    h = np.linspace(0, min(axes.get_xlim()[1], 1), 200)[1:]
    for distance, dashes in ((0.5, ":"), (1.0, "-.")):
        contour = np.sqrt(distance * scene.rank * (1 - h) / h)
        if contour.min() < max(map(abs, axes.get_ylim())):
            both = np.concatenate([h, [np.nan], h]), np.concatenate([contour, [np.nan], -contour])
            [line] = axes.plot(*both, dashes, color=theme.accent, lw=1)
            key.append((line, f"Cook's distance {distance:g}"))
    return key
