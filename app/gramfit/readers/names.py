"""Finds a column whose name a request has in another letter case."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gramfit.readers.source import Frame, Source, Wanted


def folded(name: str) -> str:
    """Return a name without regard to its letter case or Unicode normal form."""
    return unicodedata.normalize("NFC", name).casefold()


def respelled(source: Source, wanted: Iterable[str]) -> Source:
    """Return the source with its columns named as `wanted` spells them.

    A column takes another spelling only if it is the one match, and is not wanted as it stands.
    """
    wanted = set(wanted)
    absent = wanted.difference(source.names)
    if not absent:
        return source
    matches: dict[str, list[str]] = defaultdict(list)
    for name in source.names:
        matches[folded(name)].append(name)
    spellings = {
        found[0]: name
        for name in sorted(absent)
        if len(found := matches[folded(name)]) == 1 and found[0] not in wanted
    }
    return _Respelled(source, spellings) if spellings else source


class _Respelled:
    def __init__(self, source: Source, spellings: dict[str, str]) -> None:
        self._source, self.release, self.point = source, source.release, source.point
        self.rereadable = source.rereadable
        self.names: Sequence[str] = [spellings.get(name, name) for name in source.names]
        self.hidden = tuple(spellings.get(name, name) for name in source.hidden)
        self._own = dict(zip(self.names, source.names, strict=True))

    def frame(self, index: int, wanted: Wanted) -> Frame | None:
        own = self._own
        numbers = {own[name]: convention for name, convention in wanted.numbers.items()}
        frame = self._source.frame(index, Wanted(numbers, [own[name] for name in wanted.labels]))
        if frame is None:
            return None
        untyped = frame.untyped
        if untyped is not None and (quoted := untyped.quoted) is not None:
            untyped = untyped._replace(quoted=lambda name: quoted(own[name]))
        return frame._replace(column=lambda name: frame.column(own[name]), untyped=untyped)
