"""The colours of each theme, and matplotlib's settings. Sizes are in points."""

from typing import Any, NamedTuple

MARKERS = "os^"
POINTS_PER_PIXEL = 0.75
SMALL, TEXT, TITLE = 8.25, 9.0, 11.25
LINE = 1.3 * TEXT


class Theme(NamedTuple):
    """The colours of a picture."""

    paper: str
    ink: str
    muted: str
    faint: str  # for axes, and for lines that have no name
    grid: str
    colours: tuple[str, ...]
    diverging: tuple[str, ...]  # from -1 to 1

    @property
    def accent(self) -> str:
        """Return the colour of what is fitted, beside points of the first colour."""
        return self.colours[1]

    def colour_of(self, level: int) -> str:
        """Return a level's colour. The palette repeats, and markers then tell levels apart."""
        return self.colours[level % len(self.colours)]

    def marker_of(self, level: int) -> str:
        """Return a level's marker, which changes each time that the colours start again."""
        return MARKERS[level // len(self.colours) % len(MARKERS)]


# Both have Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
THEMES = {
    "light": Theme(
        paper="#FFFFFF",
        ink="#1F2933",
        muted="#616E7C",
        faint="#9AA5B1",
        grid="#E9ECEF",
        colours=(
            *("#0072B2", "#D55E00", "#009E73", "#CC79A7"),
            *("#E69F00", "#56B4E9", "#000000", "#8C8C8C"),
        ),
        diverging=("#134B87", "#6BACD1", "#F7F7F7", "#E58368", "#8A0B25"),
    ),
    "dark": Theme(
        paper="#1B222B",
        ink="#E6EDF3",
        muted="#A3AFBC",
        faint="#5F6B78",
        grid="#2E3946",
        colours=(
            *("#56B4E9", "#F07F2E", "#1FBF92", "#CC79A7"),
            *("#F0E442", "#2F80D0", "#FFFFFF", "#8C8C8C"),
        ),
        diverging=("#8CCBF2", "#2B6A99", "#2A333E", "#A34A32", "#F7A888"),
    ),
}


def settings_of(theme: Theme) -> dict[Any, Any]:
    """Return what differs from matplotlib's default settings."""
    return {
        # A dollar sign in a name is not TeX.
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "gramfit",
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "font.size": TEXT,
        # Hinted text is wider than it was measured.
        "text.hinting": "no_hinting",
        "text.color": theme.ink,
        "figure.facecolor": theme.paper,
        "axes.facecolor": theme.paper,
        "axes.labelcolor": theme.ink,
        "axes.edgecolor": theme.faint,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.titlesize": TEXT,
        "axes.titley": 1.0,
        "axes.formatter.limits": (-5, 7),
        "grid.color": theme.grid,
        "xtick.color": theme.muted,
        "ytick.color": theme.muted,
        "legend.frameon": False,
    }


def percent(confidence: float) -> str:
    """Write a confidence level for a legend, so that 0.95 becomes 95%."""
    return f"{100 * confidence:.10g}%"
