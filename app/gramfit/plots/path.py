"""A penalty's path."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from gramfit.plots.scenes import PathScene
from gramfit.plots.style import COLOURS, INK, MUTED, label, new_figure

_NAMED = 7
_MOST_DRAWN = 200


def draw_path(scene: PathScene) -> Figure:
    """Draw each coefficient as the penalty falls, above the error. The first to enter are named."""
    has_errors, shown = scene.errors is not None, scene.penalties > 0
    figure = new_figure(scene.title, 8, 4.6 + 1.8 * has_errors)
    ratios = [5, 2][: 1 + has_errors]
    panels = figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
    penalties, values = scene.penalties[shown], scene.coefficients[shown]
    order = np.lexsort((-np.abs(values).sum(axis=0), -np.count_nonzero(values, axis=0)))
    for place, term in enumerate(order[:_MOST_DRAWN].tolist()):
        if place < _NAMED:
            name = f" {label(scene.terms[term], 28)}"  # a legend hides what begins with _
            panels[0].plot(penalties, values[:, term], color=COLOURS[place], lw=1.8, label=name)
        else:
            panels[0].plot(penalties, values[:, term], color="#B8C2CC", lw=0.8, zorder=1)
    panels[0].set_ylabel("coefficient × its column's deviation")
    panels[0].set_title(f"The dashed line is at the fit's penalty, {scene.chosen:.4g}", color=MUTED)
    if len(order):
        panels[0].legend(loc="upper left", bbox_to_anchor=(1, 1))
    if scene.errors is not None:
        panels[1].plot(penalties, scene.errors[shown], color=INK, gid="errors")
        panels[1].set_ylabel("cross-validated error")
    for axes in panels if scene.chosen > 0 else ():
        axes.axvline(scene.chosen, color=MUTED, lw=1, ls="--", gid="chosen")
    panels[-1].set(xscale="log" if shown.any() else "linear", xlabel="penalty")
    panels[-1].xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panels[-1].xaxis.set_minor_formatter(NullFormatter())
    panels[-1].invert_xaxis()
    return figure
