"""Turns a scene into the bytes of a picture."""

import gc
import io
import threading
import warnings
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from gramfit.errors import GramfitError
from gramfit.plots import scenes
from gramfit.plots.fit import draw_fit
from gramfit.plots.path import draw_path
from gramfit.plots.residuals import draw_residuals
from gramfit.plots.style import SETTINGS
from gramfit.plots.terms import draw_coefficients, draw_correlation
from gramfit.runtime.job import raise_if_cancelled

# matplotlib's settings and its fonts are shared by all threads.
_LOCK = threading.Lock()
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "png": {"Software": None},
}


def figure_of(scene: scenes.Scene) -> Figure:
    """Draw a scene of any kind. `render` holds the lock and sets the style around this."""
    if isinstance(scene, scenes.FitScene):
        return draw_fit(scene)
    if isinstance(scene, scenes.ResidualScene):
        return draw_residuals(scene)
    if isinstance(scene, scenes.PathScene):
        return draw_path(scene)
    if isinstance(scene, scenes.CorrelationScene):
        return draw_correlation(scene)
    return draw_coefficients(scene)


def render(scene: scenes.Scene, image: str) -> bytes:
    """Return a scene as an "svg" or "png" file. Only one thread draws at a time."""
    output = io.BytesIO()
    # Its warnings quote the caller's text, such as a character that the font lacks.
    quiet = warnings.catch_warnings(action="ignore")
    with _LOCK, quiet, np.errstate(all="ignore"), style.context(["default", SETTINGS]):
        raise_if_cancelled()
        try:
            figure_of(scene).savefig(output, format=image, dpi=150, metadata=_METADATA[image])
        except ValueError, ArithmeticError, IndexError:
            detail = (
                "The values are too near the ends of float64's range to be drawn. Change their "
                "units."
            )
            raise GramfitError("invalid_value", detail) from None
    # A figure is full of cycles, and holds the data and a large canvas.
    gc.collect(1)
    return output.getvalue()
