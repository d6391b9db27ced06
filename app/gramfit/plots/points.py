"""Draws any number of points: each by itself while that can be seen, and then as a density."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from numpy.lib.stride_tricks import sliding_window_view

from gramfit.arrays import Floats, Ints
from gramfit.plots.scenes import Cloud
from gramfit.plots.style import Theme

MOST_POINTS = 3000
_BINS = (160, 240)
# Where at most this many of the 5 by 5 bins around are occupied, a point is drawn as well.
_LONELY = 4
_MOST_LONELY = 700


def draw_cloud(axes: Axes, cloud: Cloud, theme: Theme) -> None:
    """Draw the finite points. Beyond MOST_POINTS, draw their density and only the isolated ones."""
    known = np.isfinite(cloud.x) & np.isfinite(cloud.y)
    x, y = cloud.x[known], cloud.y[known]
    levels = np.zeros(len(x), np.int64) if cloud.levels is None else cloud.levels[known]
    size, opacity = (4.5, 0.8) if len(x) <= 300 else (3, 0.5)
    if len(x) > MOST_POINTS:
        lonely = _draw_density(axes, x, y, levels, theme)
        x, y, levels, size, opacity = x[lonely], y[lonely], levels[lonely], 2.5, 0.9
    for level in np.unique(levels).tolist():
        own, colour = levels == level, theme.colour_of(level)
        [points] = axes.plot(x[own], y[own], theme.marker_of(level), color=colour, ms=size, mew=0)
        points.set(alpha=opacity, gid=f"points-{level}")


def _binned(values: Floats, bins: int) -> tuple[Ints, tuple[float, float]]:
    low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = low - (abs(low) or 1) / 20, high + (abs(low) or 1) / 20
    shares = (values / 2 - low / 2) / (high / 2 - low / 2)
    return np.minimum((shares * bins).astype(np.int64), bins - 1), (low, high)


def _draw_density(axes: Axes, x: Floats, y: Floats, levels: Ints, theme: Theme) -> Ints:
    """Each bin has its commonest level's colour, deeper for more points. Returns the outliers."""
    (rows, y_ends), (columns, x_ends) = _binned(y, _BINS[0]), _binned(x, _BINS[1])
    shape = (int(levels.max()) + 1, *_BINS)
    cells = np.ravel_multi_index((levels, rows, columns), shape)
    by_level = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
    counts = by_level.sum(axis=0)
    palette = np.array([to_rgb(theme.colour_of(level)) for level in range(shape[0])])
    depth = np.log(np.maximum(counts, 1)) / np.log(max(int(counts.max()), 2))
    opacity = np.where(counts > 0, 0.2 + 0.7 * depth**2, 0.0)
    image = np.dstack([palette[by_level.argmax(axis=0)], opacity])
    drawn = axes.imshow(
        image,
        origin="lower",
        extent=(*x_ends, *y_ends),
        aspect="auto",
        interpolation="none",
        zorder=1.5,
    )
    drawn.set_gid("density")
    drawn.sticky_edges.x.clear()
    drawn.sticky_edges.y.clear()
    axes.set_autoscale_on(True)
    around = sliding_window_view(np.pad(counts > 0, 2), (5, 5)).sum(axis=(2, 3))[rows, columns]
    lonely = np.flatnonzero(around <= _LONELY)
    lonely = lonely[np.unique(cells[lonely], return_index=True)[1]]
    return lonely[np.argsort(around[lonely], kind="stable")[:_MOST_LONELY]]
