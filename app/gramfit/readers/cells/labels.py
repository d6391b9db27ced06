"""Decides which cells of a column of labels are missing, and which are the same label."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gramfit.arrays import Mask
from gramfit.readers.cells.columns import read_texts
from gramfit.readers.cells.meanings import CellError
from gramfit.readers.cells.na_values import ListedAsMissing
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.cells.spelling import MARKERS, Meaning
from gramfit.readers.source import Frame
from gramfit.table import Labels, WholeLevels, level_key, respellings

# This frame with its labels, and then each of those after it.
Ahead = Callable[[], Iterator[tuple[Frame, Labels]]]
# Fixed-width exports and pasted text pad a label with more than spaces, and none of it shows.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u2060\ufeff"


class LabelColumn:
    """Keeps one column's state across frames. `known` are its levels in a saved model."""

    def __init__(self, name: str, rules: CellRules, known: Sequence[str] = ()) -> None:
        self._name = name
        self._in_earlier_files: Sequence[str] = ()
        listed = rules.missing_in(name)
        self._listed = ListedAsMissing(listed).keys if listed else frozenset()
        self._na_is_data = rules.na_values is not None or "NA" in known
        self._is_text: bool | None = None  # found out once a marker makes it matter
        self._earlier: Sequence[str] = known  # the latest labels that are not all markers
        self._quoted: bool | None = None  # whether its file has the text in quotes
        self._file: int | None = None
        self._so_far: dict[str, None] = {}

    def labels(self, frame: Frame, spelled: Labels, ahead: Ahead) -> Labels:
        """Return a frame's labels, with -1 for the missing ones."""
        if frame.file != self._file:
            self._in_earlier_files = [*self._so_far]
            self._file, self._quoted = frame.file, None
        if isinstance(spelled.levels, WholeLevels) and not self._listed and frame.file is None:
            self._earlier = spelled.levels or self._earlier
            return spelled
        labels = self._tidied(spelled)
        markers = {level for level in labels.levels if level.lower() in MARKERS}
        if markers and not self._holds_text(ahead):
            labels = labels.renamed(
                [None if level in markers else level for level in labels.levels]
            )
        elif frame.untyped is not None and ("NA" in markers or self._quoted is None):
            labels = self._without_bare_na(frame, labels, ahead)
        if len(markers) < len(labels.levels):
            self._earlier = labels.levels
        if frame.file and (spellings := respellings(labels.levels, self._in_earlier_files)):
            labels = labels.renamed([spellings.get(level, level) for level in labels.levels])
        if frame.file is not None:
            self._so_far.update(dict.fromkeys(labels.levels))
        return labels

    def _tidied(self, spelled: Labels) -> Labels:
        texts = [text.strip(_PADDING) for text in spelled.levels]
        if not all(map(str.isascii, texts)):
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        if self._listed:
            texts = ["" if level_key(text) in self._listed else text for text in texts]
        return spelled.renamed([text or None for text in texts])

    def _holds_text(self, ahead: Ahead) -> bool:
        """Markers such as NA are missing among numbers, and levels among text."""
        if self._is_text is None:
            self._is_text = _is_text(self._earlier)
        frames = ahead()
        while self._is_text is None:
            found = next(frames, None)
            self._is_text = True if found is None else _is_text(self._tidied(found[1]).levels)
        return self._is_text

    def _without_bare_na(self, frame: Frame, labels: Labels, ahead: Ahead) -> Labels:
        """R quotes its levels and writes a missing value as NA. Any other bare NA is in doubt."""
        is_na, quoted = _is_na(labels), self._quoted_in(frame)
        self._note_quoting(labels, quoted)
        bare = is_na & ~quoted
        if not bare.any():
            return labels
        frames = ahead()
        while (
            self._quoted is None and (found := next(frames, None)) and found[0].file == frame.file
        ):
            self._note_quoting(self._tidied(found[1]), self._quoted_in(found[0]))
        if self._quoted:
            rest = labels._replace(codes=np.where(bare, -1, labels.codes))
            spare = None if (bare == is_na).all() else "NA"
            return rest.renamed([spare if level == "NA" else level for level in rest.levels])
        if self._na_is_data:
            return labels
        problem = (
            "can be a missing value or a label of its own. If it is missing, set na_values to NA. "
            "If it is a label, set na_values to []"
        )
        raise CellError(int(bare.argmax()), problem, option="na_values")

    def _quoted_in(self, frame: Frame) -> Mask:
        quoted = frame.untyped and frame.untyped.quoted
        return quoted(self._name) if quoted else np.zeros(frame.size, np.bool_)

    def _note_quoting(self, labels: Labels, quoted: Mask) -> None:
        others = (labels.codes >= 0) & ~_is_na(labels)
        if others.any():
            self._quoted = self._quoted is not False and bool(quoted[others].all())


def _is_na(labels: Labels) -> Mask:
    code = labels.levels.index("NA") if "NA" in labels.levels else len(labels.levels)
    return np.asarray(labels.codes == code)


def _is_text(levels: Sequence[str]) -> bool | None:
    """Any text among mixed labels makes the column text. Return None if all are markers."""
    meanings = read_texts(levels).meanings
    if (meanings == Meaning.TEXT).any():
        return True
    return (
        False if np.isin(meanings, (Meaning.NUMBER, Meaning.DATE, Meaning.BOOLEAN)).any() else None
    )
