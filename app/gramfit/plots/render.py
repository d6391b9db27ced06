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
from gramfit.plots.sheet import Sheet
from gramfit.plots.style import THEMES, settings_of
from gramfit.plots.svg import portable
from gramfit.plots.terms import draw_coefficients, draw_correlation
from gramfit.runtime.job import raise_if_cancelled

# matplotlib's settings and its fonts are shared by all threads.
_LOCK = threading.Lock()
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "png": {"Software": None},
}


def figure_of(scene: scenes.Scene, width: int | None = None, theme: str = "light") -> Figure:
    """Draw a scene of any kind. `render` holds the lock and sets the style around this."""
    sheet = Sheet(width or _usual_width(scene), THEMES[theme])
    match scene:
        case scenes.FitScene():
            draw_fit(sheet, scene)
        case scenes.ResidualScene():
            draw_residuals(sheet, scene)
        case scenes.PathScene():
            draw_path(sheet, scene)
        case scenes.CorrelationScene():
            draw_correlation(sheet, scene)
        case scenes.CoefficientScene():
            draw_coefficients(sheet, scene)
    return sheet.finished()


def _usual_width(scene: scenes.Scene) -> int:
    if isinstance(scene, scenes.CorrelationScene):
        return round(96 * min(5.6 + 0.3 * len(scene.names), 12.2))
    return 864 if isinstance(scene, scenes.ResidualScene) else 768


def render(
    scene: scenes.Scene, image: str, width: int | None = None, theme: str = "light"
) -> bytes:
    """Return a scene as an "svg" or "png" file, `width` pixels wide. One thread draws at a time."""
    settings, dpi = settings_of(THEMES[theme]), 96 if width else 150
    output = io.BytesIO()
    # Its warnings quote the caller's text, such as a character that the font lacks.
    quiet = warnings.catch_warnings(action="ignore")
    with _LOCK, quiet, np.errstate(all="ignore"), style.context(["default", settings]):
        raise_if_cancelled()
        try:
            figure_of(scene, width, theme).savefig(
                output, format=image, dpi=dpi, metadata=_METADATA[image]
            )
        except ValueError, ArithmeticError, IndexError:
            detail = (
                "The values are too near the ends of float64's range to be drawn. Change their "
                "units."
            )
            raise GramfitError("invalid_value", detail) from None
    # A figure is full of cycles, and holds the data and a large canvas.
    gc.collect(1)
    picture = output.getvalue()
    return portable(picture.decode()).encode() if image == "svg" else picture
