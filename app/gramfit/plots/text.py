"""Measures the caller's text, and wraps or shortens it to the room that there is, in points."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font, LoadFlags

from gramfit.plots.style import TEXT

# A line ends after a word. If that is too long, it ends after a mark or before a level's bracket,
# and as a last resort anywhere.
_BREAKS = (re.compile(r"[^ ]* *"), re.compile(r"\[?[^ :_*+,\[]*[ :_*+,]*"), re.compile("."))
# No picture has room for more characters of one name.
_LONGEST = 300
# So many characters are kept on each side of where two names differ.
_CONTEXT = 4


@cache
def _font() -> FT2Font:
    font = FT2Font(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    font.set_size(100, 72)
    return font


@lru_cache(maxsize=4096)
def _advance(character: str) -> float:
    """As a share of the type's size. A character that the font lacks is taken to be wide."""
    if not _font().get_char_index(ord(character)):
        return 1.15
    return _font().load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100


def width_of(text: str, size: float = TEXT) -> float:
    """Return the width of a text's longest line."""
    return size * max(sum(map(_advance, line)) for line in text.split("\n"))


def lines_in(text: str) -> int:
    """Count the lines of a text. An empty one has none."""
    return text.count("\n") + bool(text)


def shortened(text: str, longest: int) -> str:
    """Cut out a long text's middle, and blank the characters that XML cannot hold."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"
    return "".join(character if character.isprintable() else " " for character in text)


def wrapped(text: str, room: float, most_lines: int = 1, size: float = TEXT) -> str:
    """Break a text into lines. If it needs too many, it loses its middle."""
    longest = min(len(text), _LONGEST)
    while len(lines := _lines(shortened(text, longest), room / size)) > most_lines and longest > 1:
        longest -= 1 + longest // 20
    return "\n".join(lines)


def opening(text: str, room: float, most_lines: int, size: float = TEXT) -> str:
    """Break a text into lines. If it needs too many, it loses its end, as an equation should."""
    start = shortened(text[: 3 * _LONGEST], 3 * _LONGEST)
    lines = _lines(start, room / size)
    if len(lines) > most_lines or len(start) < len(text):
        *lines, last = lines[:most_lines] or [""]
        lines += ["".join(_lines(last, room / size - width_of(" …", 1))[:1]) + " …"]
    return "\n".join(lines)


def _pieces(text: str, room: float, depth: int = 0) -> Iterator[str]:
    for piece in _BREAKS[depth].findall(text):
        if depth + 1 < len(_BREAKS) and width_of(piece.rstrip(), 1) > room:
            yield from _pieces(piece, room, depth + 1)
        elif piece:
            yield piece


def _lines(text: str, room: float) -> list[str]:
    lines, used = [""], 0.0
    for piece in _pieces(text, room):
        if lines[-1] and used + width_of(piece.rstrip(), 1) > room:
            lines.append("")
            used = 0.0
        lines[-1] += piece
        used += width_of(piece, 1)
    return [line.strip() for line in lines if line.strip()]


def distinct(names: Sequence[str], room: float, most_lines: int) -> list[str]:
    """Wrap names so that they can still be told apart.

    Those that would be cut to the same text show where they differ, or failing that are numbered.
    """
    labels = [wrapped(name, room, most_lines) for name in names]
    alike = defaultdict(list)
    for index, label in enumerate(labels):
        alike[label].append(index)
    for group in (group for group in alike.values() if len(group) > 1):
        differences = _differences([names[index] for index in group])
        for index, difference in zip(group, differences, strict=True):
            labels[index] = wrapped(difference, room, most_lines)
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else wrapped(f"#{number} {name}", room, most_lines)
        for number, (name, label) in enumerate(zip(names, labels, strict=True), 1)
    ]


def _differences(names: list[str]) -> list[str]:
    """Each name, less most of the start and the end that they all share."""
    start, end = (
        max(len(os.path.commonprefix(texts)) - _CONTEXT, 0)  # noqa: RUF071
        for texts in (names, [name[::-1] for name in names])
    )
    return ["…" * bool(start) + name[start : len(name) - end] + "…" * bool(end) for name in names]
