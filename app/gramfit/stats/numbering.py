"""Numbers groups, clusters or the levels of effects, as they come block after block."""

import secrets
from collections.abc import Mapping, Sequence

import numpy as np

from gramfit.arrays import Ints, Places
from gramfit.runtime.jit import kernel
from gramfit.runtime.job import reserve
from gramfit.table import Labels, WholeLevels

# Unknown to callers, so that no choice of ids can make them collide. No number depends on it.
_SALT = secrets.randbits(62)
_TEXT_BYTES = 150

Columns = tuple[str, ...]


class IntegerNumbers:
    """A hash table that numbers integers in order of appearance."""

    def __init__(self) -> None:
        self.count = 0
        self._keys: Ints = np.empty(0, np.int64)
        self._slots: Places = np.empty(0, np.uint32)

    @property
    def keys(self) -> Ints:
        """Return the integers in the order of their numbers."""
        return self._keys[: self.count]

    def of(self, keys: Ints) -> Ints:
        """Return the number of each."""
        if (most := self.count + len(keys)) > len(self._keys):
            known, room = self.keys, 1 << most.bit_length()
            self._keys, self._slots = np.empty(room, np.int64), np.zeros(2 * room, np.uint32)
            _number(known, self._keys, self._slots, 0, _SALT)
        numbers, self.count = _number(keys, self._keys, self._slots, self.count, _SALT)
        return numbers


@kernel
def _number(keys: Ints, known: Ints, slots: Places, count: int, salt: int) -> tuple[Ints, int]:
    numbers, mask = np.empty(len(keys), np.int64), len(slots) - 1
    for row in range(len(keys)):
        mixed = (keys[row] ^ salt) * 0x2545F4914F6CDD1D
        slot = ((mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D >> 32) & mask
        while slots[slot] and known[slots[slot] - 1] != keys[row]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            known[count] = keys[row]
            count += 1
            slots[slot] = count
        numbers[row] = slots[slot] - 1
    return numbers, count


class LevelNumbers:
    """Numbers one column's labels. Whole numbers stay so, unless text comes too."""

    def __init__(self) -> None:
        self._whole, self.texts = IntegerNumbers(), dict[str, int]()
        self._last: Sequence[str] = ()
        self._numbers: Ints = np.empty(0, np.int64)

    @property
    def count(self) -> int:
        """Return how many labels have been numbered."""
        return len(self.texts) or self._whole.count

    def spelled(self) -> Sequence[str]:
        """Return the labels in the order of their numbers."""
        return list(self.texts) or WholeLevels(self._whole.keys)

    def of(self, labels: Labels) -> Ints:
        """Return each row's number, or -1 where it has no label."""
        codes, levels = labels
        if levels is not self._last:
            # A small group has the levels of its whole table.
            if 20 * len(codes) < len(levels):
                used, codes = np.unique(np.append(codes, -1), return_inverse=True)
                codes, used = codes[:-1] - 1, used[1:]
                if isinstance(levels, WholeLevels):
                    levels = WholeLevels(levels.values[used])
                else:
                    levels = [levels[code] for code in used.tolist()]
            self._last, self._numbers = levels, np.append(self._of_levels(levels), -1)
        return self._numbers.take(codes)

    def _of_levels(self, levels: Sequence[str]) -> Ints:
        if isinstance(levels, WholeLevels) and not self.texts:
            return self._whole.of(levels.values)
        texts = self.texts = self.texts or {text: at for at, text in enumerate(self.spelled())}
        return np.array([texts.setdefault(level, len(texts)) for level in levels], np.int64)


class Partitions:
    """Some ways to split the rows, each by the labels of one column or of several together.

    A part may have a number and no rows.
    """

    def __init__(self, ways: Sequence[Columns]) -> None:
        self._ways = ways
        self._levels = {name: LevelNumbers() for way in ways for name in way}
        self._pairs = {way[:k]: IntegerNumbers() for way in ways for k in range(2, len(way) + 1)}

    def of(self, keys: Mapping[str, Labels]) -> list[Ints]:
        """Return the part that each row is in, for each way."""
        found: dict[Columns, Ints] = {(n,): own.of(keys[n]) for n, own in self._levels.items()}
        for way, pairs in self._pairs.items():
            found[way] = pairs.of(found[way[:-1]] << 32 | found[way[-1:]])
        texts = sum(len(own.texts) for own in self._levels.values())
        reserve("numbers", _TEXT_BYTES * texts + 64 * sum(map(self.count, found)))
        return [found[way] for way in self._ways]

    def count(self, way: Columns) -> int:
        """Return how many parts have been numbered."""
        return self._pairs[way].count if way[1:] else self._levels[way[0]].count

    def labels(self, way: Columns, numbers: Ints) -> list[list[str]]:
        """Return, for each of a way's columns, its label in each of some parts."""
        if not way[1:]:
            levels = list(self._levels[way[0]].spelled())
            return [[levels[number] for number in numbers.tolist()]]
        pairs = self._pairs[way].keys[numbers]
        return self.labels(way[:-1], pairs >> 32) + self.labels(way[-1:], pairs & 0xFFFFFFFF)
