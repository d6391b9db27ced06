"""Pictures with a row for each term."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.transforms import offset_copy

from gramfit.plots.scenes import CoefficientScene, CorrelationScene
from gramfit.plots.sheet import Sheet
from gramfit.plots.style import LINE, SMALL, percent
from gramfit.plots.text import distinct, lines_in, width_of

_MOST_LABELS = 60
_MOST_WRITTEN = 14
# Beyond this many terms, a heat map is a bitmap.
_MOST_CELLS = 40
_SHADES = 41
_WIDEST_CELL = 110


def draw_correlation(sheet: Sheet, scene: CorrelationScene) -> None:
    """Draw the matrix as a heat map, with its values written in if there is room."""
    theme, count = sheet.theme, len(scene.names)
    sheet.heading("Correlation")
    ticks = range(count - 1, -1, -math.ceil(count / _MOST_LABELS))[::-1]
    names = [scene.names[index] for index in ticks]
    labels = distinct(names, min(0.36 * sheet.room, 200), 3 if count <= _MOST_WRITTEN else 2)
    # Columns whose names have no room are numbered, and so are their rows.
    heads, cell = labels, (sheet.room - max(map(width_of, labels)) - 2 * LINE) / count
    if max(map(lines_in, labels)) > 1 or max(map(width_of, labels)) + LINE > cell:
        heads = [str(index + 1) for index in ticks]
        labels = [f"{label} ({head})" for label, head in zip(labels, heads, strict=True)]
    left = max(map(width_of, labels)) + LINE
    cell = min((sheet.room - left - LINE) / count, _WIDEST_CELL)
    right = sheet.room - left - cell * count
    axes = _heat_map(sheet, scene)
    axes.set_xticks(ticks, heads)
    axes.set_yticks(ticks, labels)
    is_written = count <= _MOST_WRITTEN and cell >= width_of("−.00", SMALL) + 1
    for (row, column), value in np.ndenumerate(scene.matrix) if is_written else ():
        text = "–" if np.isnan(value) else f"{round(value, 2) + 0:.2f}".replace("-", "−")
        text = text if cell >= width_of("−0.00", SMALL) + 4 else text.replace("0.", ".")
        colour = theme.paper if abs(value) > 0.7 else theme.ink
        axes.text(column, row, text, ha="center", va="center", color=colour, size=SMALL)
    pitch = max(map(lines_in, labels)) * LINE + 2
    sheet.row(
        [axes], max(min(cell * count, 60 * count, 640), pitch * (len(ticks) + 1)), left, right
    )
    scale, edges = _bare(sheet), np.linspace(-1, 1, _SHADES + 1)
    scale.pcolormesh(edges, [0, 1], [(edges[1:] + edges[:-1]) / 2], **_shading(sheet))
    scale.set(xticks=[-1, -0.5, 0, 0.5, 1], yticks=[])
    sheet.row([scale], 8, left, right)


def _bare(sheet: Sheet) -> Axes:
    axes = sheet.panel(frame_on=False)
    axes.tick_params(length=0, labelcolor=sheet.theme.ink)
    axes.grid(False)
    return axes


def _shading(sheet: Sheet) -> dict[str, Any]:
    shades = LinearSegmentedColormap.from_list("", sheet.theme.diverging, _SHADES)
    return {"cmap": shades, "vmin": -1, "vmax": 1}


def _heat_map(sheet: Sheet, scene: CorrelationScene) -> Axes:
    axes, count = _bare(sheet), len(scene.names)
    if count <= _MOST_CELLS:
        edges = np.arange(count + 1) - 0.5
        axes.pcolormesh(edges, edges, scene.matrix, **_shading(sheet))
        axes.invert_yaxis()
    else:
        # Blocks of cells are averaged where there are more than pixels.
        resampling = "none" if count <= 300 else "antialiased"
        axes.imshow(scene.matrix, aspect="auto", interpolation=resampling, **_shading(sheet))
    return axes


def draw_coefficients(sheet: Sheet, scene: CoefficientScene) -> None:
    """Draw each estimate with its interval. Of very many terms, only the clearest are shown."""
    theme, (estimates, lower, upper) = sheet.theme, scene.intervals
    shown, notes = np.arange(len(scene.terms)), ["Estimates"]
    if np.isfinite(lower).any():
        notes = [f"Estimates with {percent(scene.confidence)} intervals"]
    if len(shown) > 2 and scene.terms[0] == "intercept":
        # On the same axis it would often dwarf the rest.
        shown = shown[1:]
        notes.append(f"intercept {estimates[0]:.4g} not drawn")
    if len(shown) > _MOST_LABELS:
        notes.append(f"the {_MOST_LABELS} clearest of {len(shown):,}")
        clearness = np.abs(estimates) / np.where(upper > lower, upper - lower, 1.0)
        shown = np.sort(shown[np.argsort(-clearness[shown])[:_MOST_LABELS]])
    sheet.heading(scene.title, "; ".join(notes))
    axes, rows = sheet.panel(xlabel="coefficient"), np.arange(len(shown))
    axes.axvline(0, color=theme.muted, lw=1, ls="--")
    axes.hlines(rows, lower[shown], upper[shown], color=theme.colours[0], lw=2, gid="intervals")
    axes.plot(estimates[shown], rows, "o", color=theme.colours[0], ms=5, gid="estimates")
    labels = distinct([scene.terms[index] for index in shown.tolist()], 0.38 * sheet.room, 3)
    axes.set_yticks(rows, labels)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, labelcolor=theme.ink)
    values = [
        "aliased" if np.isnan(value) else f"{value:.4g}".replace("-", "−")
        for value in estimates[shown]
    ]
    beside = offset_copy(axes.get_yaxis_transform(), axes.get_figure(root=True), 6, units="points")
    for row, text in enumerate(values):
        axes.text(1, row, text, va="center", color=theme.muted, transform=beside)
    pitch = max(map(lines_in, labels), default=1) * LINE + 8
    sheet.row([axes], pitch * (len(shown) + 0.2), right=max(map(width_of, values), default=0) + 6)
