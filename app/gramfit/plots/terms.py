"""Pictures with a row for each term."""

import math

import numpy as np
from matplotlib.figure import Figure

from gramfit.plots.scenes import CoefficientScene, CorrelationScene
from gramfit.plots.style import COLOURS, INK, MUTED, label, new_figure, percent

_MOST_LABELS = 60
_MOST_WRITTEN = 14


def draw_correlation(scene: CorrelationScene) -> Figure:
    """Draw the matrix as a heat map, with its values written in if there are few."""
    count = len(scene.names)
    side = min(4.4 + 0.3 * count, 11)
    figure = new_figure("Correlation", side + 1.2, side)
    axes = figure.add_subplot()
    # Blocks of cells are averaged where there are more than pixels.
    resampling = "none" if count <= 300 else "antialiased"
    image = axes.imshow(scene.matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation=resampling)
    figure.colorbar(image, shrink=0.75, ticks=[-1, -0.5, 0, 0.5, 1]).outline.set_visible(False)
    ticks = range(count - 1, -1, -math.ceil(count / _MOST_LABELS))
    names = [label(scene.names[index], 24) for index in ticks]
    axes.set_xticks(ticks, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, names)
    axes.tick_params(length=0, labelcolor=INK, labelsize=10 if count <= 30 else 8)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(scene.matrix) if count <= _MOST_WRITTEN else ():
        text = "–" if np.isnan(value) else f"{round(value, 2) + 0:.2f}".replace("-", "−")
        colour = "white" if abs(value) > 0.6 else INK
        axes.text(column, row, text, ha="center", va="center", color=colour, size=9)
    return figure


def draw_coefficients(scene: CoefficientScene) -> Figure:
    """Draw each estimate with its interval. Of very many terms, only the clearest are shown."""
    estimates, lower, upper = scene.intervals
    shown, notes = (
        np.arange(len(scene.terms)),
        [f"Estimates with {percent(scene.confidence)} intervals"],
    )
    if len(shown) > 2 and scene.terms[0] == "intercept":
        # On the same axis it would often dwarf the rest.
        shown = shown[1:]
        notes.append(f"intercept {estimates[0]:.4g} not drawn")
    if len(shown) > _MOST_LABELS:
        notes.append(f"the {_MOST_LABELS} clearest of {len(shown):,}")
        clearness = np.abs(estimates) / np.where(upper > lower, upper - lower, 1.0)
        shown = np.sort(shown[np.argsort(-clearness[shown])[:_MOST_LABELS]])
    figure = new_figure(scene.title, 8, 1.9 + 0.3 * len(shown))
    axes, rows = figure.add_subplot(xlabel="coefficient"), np.arange(len(shown))
    axes.set_title("; ".join(notes), color=MUTED)
    axes.axvline(0, color=MUTED, lw=1, ls="--")
    axes.hlines(rows, lower[shown], upper[shown], color=COLOURS[0], lw=2, gid="intervals")
    axes.plot(estimates[shown], rows, "o", color=COLOURS[0], gid="estimates")
    axes.set_yticks(rows, [label(scene.terms[index]) for index in shown.tolist()], color=INK)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    for row, value in enumerate(estimates[shown]):
        text = "aliased" if np.isnan(value) else f"{value:.4g}".replace("-", "−")
        axes.text(1.02, row, text, va="center", color=MUTED, transform=axes.get_yaxis_transform())
    return figure
