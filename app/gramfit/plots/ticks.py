"""The labels along an axis: what they will say, and how many there is room for."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator

from gramfit.plots.style import TEXT
from gramfit.plots.text import width_of


def settle(axis: Axis) -> list[str]:
    """Fix an axis's ticks as those now in view, and return their labels."""
    low, high = sorted(axis.get_view_interval())
    slack = 1e-10 * (high - low) if axis.get_scale() == "linear" else 0
    places = [place for place in axis.get_majorticklocs() if low - slack <= place <= high + slack]
    axis.set_major_locator(FixedLocator(places))
    return axis.get_major_formatter().format_ticks(places) if places else []


def thin(axis: Axis, length: float, beyond: float) -> None:
    """Keep as many of a horizontal axis's ticks as have room for their labels, at even steps.

    `beyond` is the room between the axis's right end and the picture's edge.
    """
    labels = settle(axis)
    halves = np.array([width_of(label) for label in labels]) / 2
    is_zero = np.array([not label.strip("0.") for label in labels], np.bool_)
    places, scale = np.asarray(axis.get_majorticklocs()), axis.get_transform()
    left, right = scale.transform(np.array(axis.get_view_interval()))
    along = (scale.transform(places) - left) / (right - left) * length
    inside = along + halves <= length + beyond
    places, along, halves = places[inside], along[inside], halves[inside]
    kept = slice(None)
    for step in range(1, len(places) + 1):
        # Zero is the label to keep, if there is one.
        kept = slice(int(np.argmax(is_zero[inside])) % step, None, step)
        if (np.abs(np.diff(along[kept])) >= halves[kept][1:] + halves[kept][:-1] + TEXT).all():
            break
    axis.set_major_locator(FixedLocator(places[kept].tolist()))
    settle(axis)


def offset_of(axis: Axis) -> str:
    """Return what is written once at the end of a settled axis, such as 1e9 or a year."""
    return axis.get_major_formatter().get_offset()
