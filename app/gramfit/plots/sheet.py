"""Lays a picture out from the top down, for a given width. Lengths are in points.

Text is measured from the font's own widths. matplotlib's layout engines would instead draw the
figure twice more, and could neither wrap a label nor let the figure grow.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, Bbox, ScaledTranslation

from gramfit.plots.style import LINE, POINTS_PER_PIXEL, TEXT, TITLE, Theme
from gramfit.plots.text import distinct, lines_in, opening, width_of, wrapped
from gramfit.plots.ticks import offset_of, settle, thin

Key = list[tuple[Any, str]]

MARGIN = 8.0
_NARROW_PIXELS = 560
# From an axis to its ticks' labels, and between neighbours.
_TICK, _GAP = 7.0, 6.0
# The room for the half of a last tick's label that passes the end of its axis.
_OVERHANG = 8.0
# A legend's sample, and the space after it and between columns, in units of the type's size.
_SAMPLE, _AFTER_SAMPLE, _BETWEEN = 1.6, 0.5, 1.4


class Sheet:
    """A figure that grows downwards as texts, rows of panels and keys are added to it."""

    def __init__(self, pixels: int, theme: Theme) -> None:
        self.theme, self.narrow = theme, pixels < _NARROW_PIXELS
        self.width = pixels * POINTS_PER_PIXEL
        self.room = self.width - 2 * MARGIN
        self._figure = Figure((self.width / 72, 1), dpi=72)
        self._depth = MARGIN
        self._frames: dict[Axes, Bbox] = {}
        self._from_top = (
            Affine2D().scale(1 / 72, -1 / 72)
            + self._figure.dpi_scale_trans
            + ScaledTranslation(0, 1, self._figure.transFigure)  # type: ignore[arg-type]
        )

    def heading(self, title: str, note: str = "") -> None:
        """Add the picture's title, and a quieter note under it."""
        size = TEXT + 0.75 if self.narrow else TITLE
        self._write(opening(title, self.room, 4 if self.narrow else 2, size), size, self.theme.ink)
        self._write(opening(note, self.room, 4), TEXT, self.theme.muted)

    def panel(self, **properties: Any) -> Axes:
        """Return new axes to draw on. They get their place from `row`."""
        return self._figure.add_axes((0, 0, 1, 1), **properties)

    def row(self, panels: Sequence[Axes], height: float, left: float = 0, right: float = 0) -> None:
        """Add drawn panels side by side, with at least `left` and `right` free beside each."""
        self.grid([panels], [height], left, right)

    def grid(
        self,
        rows: Sequence[Sequence[Axes]],
        heights: Sequence[float],
        left: float = 0,
        right: float = 0,
    ) -> None:
        """Add rows of drawn panels, whose frames line up."""
        share = (self.room + _GAP) / len(rows[0])
        for panels, height in zip(rows, heights, strict=True):
            for axes in panels:
                left = max(left, self._label_y(axes, height))
        width = max(share - _GAP - left - max(right, _OVERHANG), share / 5)
        for panels, height in zip(rows, heights, strict=True):
            top = self._depth + _GAP + max(_entitle(axes, width) for axes in panels)
            for column, axes in enumerate(panels):
                start = MARGIN + column * share + left
                self._set_frame(axes, Bbox.from_bounds(start, top, width, height))
                axes.yaxis.set_label_coords(-left / width, 0.5)
            below = max(self._label_x(axes) for axes in panels)
            self._depth = top + height + below + _GAP / 2

    def frame_of(self, axes: Axes) -> Bbox:
        """Return the frame of a panel that has its place, from the sheet's top left corner."""
        return self._frames[axes]

    def key(self, entries: Key) -> None:
        """Add a legend, in as many columns as there is room for."""
        if not entries:
            return
        handles, names = zip(*entries, strict=True)
        sample = (_SAMPLE + _AFTER_SAMPLE) * TEXT
        labels = distinct(names, min(self.room - sample, 260), 2)
        for count in range(min(len(labels), 6), 0, -1):
            columns = [part.tolist() for part in np.array_split(np.array(labels, object), count)]
            widths = [sample + max(map(width_of, column)) for column in columns]
            if sum(widths) + (count - 1) * _BETWEEN * TEXT <= self.room:
                break
        legend = self._figure.legend(
            handles,
            [""] * len(labels),
            loc="upper center",
            bbox_to_anchor=(self.width / 2, self._depth + _GAP / 2),
            bbox_transform=self._from_top,
            ncols=count,
            handlelength=_SAMPLE,
            handletextpad=_AFTER_SAMPLE,
            columnspacing=_BETWEEN,
            labelspacing=0.4,
            borderpad=0,
            borderaxespad=0,
        )
        # Set afterwards, since a name that starts with an underscore would be left out.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        self._depth += max(
            sum(max(lines_in(label), 1) * LINE + 0.3 * TEXT for label in column)
            for column in columns
        )

    def finished(self) -> Figure:
        """Return the figure, which is as tall as what was added, in whole pixels."""
        height = math.ceil((self._depth + MARGIN / 2) / POINTS_PER_PIXEL) * POINTS_PER_PIXEL
        # Rounding down must not lose a bitmap's last row or column.
        self._figure.set_size_inches(self.width / 72 + 1e-9, height / 72 + 1e-9)
        to_shares = Affine2D().scale(1 / self.width, 1 / height)
        for axes, frame in self._frames.items():
            upright = Bbox.from_bounds(frame.x0, height - frame.y1, frame.width, frame.height)
            axes.set_position(upright.transformed(to_shares))
        return self._figure

    def _write(self, text: str, size: float, colour: str) -> None:
        for line in text.splitlines():
            baseline = self._depth + size
            self._figure.text(
                MARGIN, baseline, line, size=size, color=colour, transform=self._from_top
            )
            self._depth += 1.35 * size

    def _set_frame(self, axes: Axes, frame: Bbox) -> None:
        """Until the sheet is finished, only the size counts: the number of ticks follows it."""
        self._frames[axes] = frame
        axes.set_position((0, 0, frame.width / self.width, frame.height / 72))

    def _label_y(self, axes: Axes, height: float) -> float:
        """Returns the room that the vertical axis needs."""
        self._set_frame(axes, Bbox.from_bounds(0, 0, self.room, height))
        name = wrapped(axes.get_ylabel(), height, 2)
        axes.set_ylabel(name, va="top")
        ticks = max(map(width_of, settle(axes.yaxis)), default=0)
        return lines_in(name) * LINE + bool(name) * _GAP / 2 + ticks + _TICK

    def _label_x(self, axes: Axes) -> float:
        """Returns the room that the horizontal axis needs."""
        frame = self._frames[axes]
        thin(axes.xaxis, frame.width, self.width - frame.x1)
        name = wrapped(axes.get_xlabel(), frame.width + 2 * _OVERHANG, 2)
        above = _TICK + LINE + bool(offset_of(axes.xaxis)) * (LINE + 2)
        axes.set_xlabel(name)
        axes.xaxis.set_label_coords(0.5, -(above + 2) / frame.height)
        return above + lines_in(name) * LINE + 2


def _entitle(axes: Axes, width: float) -> float:
    """Returns the room that a panel needs above it."""
    title, offset = wrapped(axes.get_title(), width, 2), bool(offset_of(axes.yaxis)) * LINE
    if title:
        axes.set_title("")
        axes.set_title(title, loc="left", pad=_GAP + offset)
    return offset + lines_in(title) * LINE + bool(title) * _GAP / 2
