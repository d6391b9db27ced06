"""Colours, type and labels."""

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
MARKERS = "os^"
INK, MUTED, ACCENT = "#1F2933", "#616E7C", COLOURS[1]

SETTINGS: dict[Any, Any] = {
    # A dollar sign in a name is not TeX.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gramfit",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#9AA5B1",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.limits": (-5, 7),
    "grid.color": "#E9ECEF",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def label(text: str, longest: int = 40) -> str:
    """Cut the caller's text short, and blank the characters that XML cannot hold."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(character if character.isprintable() else " " for character in text)


def percent(confidence: float) -> str:
    """Write a confidence level for a legend, so that 0.95 becomes 95%."""
    return f"{100 * confidence:.10g}%"


def new_figure(title: str, width: float, height: float) -> Figure:
    """Return an empty figure of a size in inches, under a title of at most two lines."""
    figure = Figure((width, height), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08))
    lines = textwrap.wrap(label(title, 300), int(9 * width), max_lines=2, placeholder=" …")
    figure.suptitle("\n".join(lines), x=0.012, ha="left", fontsize=12)
    return figure
