"""Writes names beside points, where they hide neither each other nor the points."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from gramfit.plots.style import LINE, SMALL, Theme
from gramfit.plots.text import width_of, wrapped

_CLEARANCE = 4.0


def name_points(
    axes: Axes, frame: Bbox, points: Sequence[tuple[float, float, str]], theme: Theme
) -> None:
    """Name each (x, y, name) within the panel. A name that has to stand off gets a line."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    spots = [
        ((x - left) / (right - left) * frame.width, (y - bottom) / (top - bottom) * frame.height)
        for x, y, _ in points
    ]
    taken = [Bbox([spot, spot]).padded(_CLEARANCE - 1) for spot in spots]
    for (x, y, name), (across, up) in zip(points, spots, strict=True):
        text = wrapped(name, 0.7 * frame.width, size=SMALL)
        places = _places(across, up, width_of(text, SMALL), frame)
        if (box := next((b for b in places if not any(map(b.overlaps, taken))), None)) is None:
            continue
        taken.append(box)
        offset = box.x0 - across, box.y0 + LINE / 2 - up
        line = {"arrowstyle": "-", "color": theme.muted, "lw": 0.6, "shrinkA": 0}
        axes.annotate(
            text,
            (x, y),
            offset,
            textcoords="offset points",
            arrowprops=line if abs(offset[1]) > LINE / 2 + 1 else None,
            va="center",
            size=SMALL,
            gid="callout",
        )


def _places(across: float, up: float, width: float, frame: Bbox) -> Iterator[Bbox]:
    """The boxes within the frame that a name could have, from the nearest."""
    sides = [across + _CLEARANCE, across - _CLEARANCE - width]
    for lines in (0, 1, -1, 2, -2, 3, -3, 4, -4):
        for start in sides if across < frame.width / 2 else sides[::-1]:
            bottom = up - LINE / 2 + lines * (LINE + 1)
            if bottom >= 0 and bottom + LINE <= frame.height:
                yield Bbox.from_bounds(min(max(start, 0), frame.width - width), bottom, width, LINE)
