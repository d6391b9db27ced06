"""The moments of each group of a table's rows, gathered in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.design.blocks import DesignBlock, joined_blocks, part_of
from gramfit.design.levels import Levels
from gramfit.design.periods import Periods
from gramfit.design.runs import numbering
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.model.keys import (
    Key,
    KeyNumbers,
    note_faults,
    ranks_within,
    refuse_missing_keys,
    rows_by,
)
from gramfit.model.rows import take
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.set_sums import SetSums, SummedSets
from gramfit.model.summing import Sums, narrowed
from gramfit.model.tally import Tally, tally_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.solver import moments
from gramfit.table import Block, Blocks

_ROWS_PER_MERGE, _MOST_GATHERED = 30, 3 * 2**19

# A block's usable rows, and the group of each.
Chosen = tuple[DesignBlock, Ints]


class Alike(NamedTuple):
    """Groups whose categories have the same levels."""

    groups: Ints
    sums: Sums  # a batch


class Groups:
    """Each group's sums. With `keep`, also its rows, numbered from 0 within it."""

    def __init__(
        self, spec: Specification, rules: RowRules, by: Sequence[str], limits: Limits, keep: bool
    ) -> None:
        self._spec, self._rules, self._by, self._limits, self._keep = spec, rules, by, limits, keep
        self._keys = KeyNumbers(by, limits)
        self._sums = SetSums(spec, limits, "Send fewer groups, or fit fewer terms.")
        self.sizes = np.zeros(0, np.int64)
        self.dropped: dict[int, Tally] = {}  # of each group that has such rows, for those alone
        self._periods = Periods(spec)
        self._present: list[dict[str, Mask]] = [{} for _ in spec.categories]
        self.errors: dict[int, GramfitError] = {}
        self._held: list[Chosen] = []

    def read(self, table: Blocks, check_periods: bool = True) -> list[Key]:
        """Sum a table, and return the groups' keys in the order in which they first appear."""
        blocks = read(self._spec, table, self._rules, labels=self._by)
        chosen = (found for block in blocks if (found := self._choose(block)) is not None)
        for block, groups, sums in ordered_map(self._sum, self._gathered(chosen)):
            self._absorb(block, groups, sums)
        if check_periods:
            self._periods.check()
        return self._keys.spelled()

    def tally(self, group: int) -> Tally:
        """Say what became of one group's rows."""
        return Tally(self.sizes.item(group)).plus(self.dropped.get(group, Tally()))

    def alike(self) -> Iterator[Alike]:
        """Yield every group that has rows to fit and no error."""
        if self._sums.total is None:
            return
        total = self._sums.grown(len(self._keys), self._sums.total.levels)
        usable = total.moments.weights[:, 0] > 0
        usable[list(self.errors)] = False
        groups, levels = np.flatnonzero(usable), total.levels
        if not levels:
            yield Alike(groups, total._replace(moments=moments.part_of(total.moments, groups)))
            return
        present = [
            _padded(seen[level], len(usable))
            for seen, names in zip(self._present, levels, strict=True)
            for level in names
        ]
        patterns, which = np.unique(np.array(present).T[groups], axis=0, return_inverse=True)
        for pattern, (_, members) in zip(patterns.tolist(), rows_by(which), strict=True):
            flags = iter(pattern)
            own = tuple(tuple(level for level in names if next(flags)) for names in levels)
            some = total._replace(moments=moments.part_of(total.moments, groups[members]))
            yield Alike(groups[members], narrowed(self._spec, some, own, self._limits))

    def _choose(self, block: Block) -> Chosen | None:
        groups, rules = self._keys.of(block), self._rules
        self._sums.expect(len(self._keys))
        before = _padded(self.sizes, len(self._keys))
        self.sizes = before + np.bincount(groups, minlength=len(before))
        within = ranks_within(groups) + before[groups] if self._keep else groups
        note_faults(block, groups, self.errors)
        self._periods.add(block)
        block = self._without_keys(block)
        try:
            selected = select(self._spec, rules, block)
        except GramfitError:
            sound = self._set_aside_faulty(block, groups)
            if not len(sound):
                return None
            (block, rules), groups, within = take(block, rules, sound), groups[sound], within[sound]
            selected = select(self._spec, rules, block)
        for group, found in dropped_by_group(block, selected, groups):
            self.dropped[group] = self.dropped.get(group, Tally()).plus(found)
        if selected.rows is None:
            return None
        usable = slice(None) if selected.rows.usable is None else selected.rows.usable
        if self._keep:
            self._hold(selected.rows._replace(usable=within[usable]), groups[usable])
        return selected.rows, groups[usable]

    def _gathered(self, chosen: Iterable[Chosen]) -> Iterator[Chosen]:
        """Join blocks while groups have few rows in each, as in a log. A merge outweighs a row."""
        waiting: list[Chosen] = []
        rows = 0
        for block, groups in chosen:
            if waiting and waiting[0][0].levels != block.levels:
                yield _joined(waiting)
                waiting, rows = [], 0
            waiting.append((block, groups))
            rows += len(groups)
            width = len(block.values) + len(block.codes)
            if rows >= min(_ROWS_PER_MERGE * len(self._keys), _MOST_GATHERED // width):
                yield _joined(waiting)
                waiting, rows = [], 0
        if waiting:
            yield _joined(waiting)

    def _without_keys(self, block: Block) -> Block:
        """Rows that lack a key are a group of their own."""
        used = {*self._spec.labelled, *self._rules.labels}
        if self._rules.refuse_missing:
            refuse_missing_keys(block, self._by)
        return block._replace(labels={n: found for n, found in block.labels.items() if n in used})

    def _set_aside_faulty(self, block: Block, groups: Ints) -> Ints:
        for group, rows in rows_by(groups):
            if group not in self.errors:
                some, rules = take(block, self._rules, rows)
                try:
                    select(self._spec, rules, some)
                except GramfitError as error:
                    self.errors[group] = error.with_traceback(None)
        return np.flatnonzero(~np.isin(groups, list(self.errors)))

    def _sum(self, chosen: Chosen) -> tuple[DesignBlock, Ints, SummedSets]:
        return *chosen, self._sums.of_block(*chosen)

    def _absorb(self, block: DesignBlock, groups: Ints, summed: SummedSets) -> None:
        self._sums.add(summed)
        for seen, codes, own in zip(self._present, block.codes, block.levels, strict=True):
            found = np.zeros((len(own), len(self._keys)), np.bool_)
            found[codes, groups] = True
            for level, flags in zip(own, found, strict=True):
                seen[level] = flags | _padded(seen.get(level, flags), len(flags))

    def _hold(self, block: DesignBlock, groups: Ints) -> None:
        reserve("rows", 40 * int(self.sizes.sum()) * (len(block.values) + len(block.codes)))
        self._held.append((block, groups))

    @cached_property
    def _rows(self) -> dict[int, list[tuple[DesignBlock, Ints]]]:
        found = defaultdict(list)
        for block, groups in self._held:
            for group, rows in rows_by(groups):
                found[group].append((block, rows))
        return found

    def rows_of(self, group: int) -> Iterator[Selected]:
        """Pass over the rows that were kept of one group."""
        return (Selected(0, len(rows), part_of(block, rows)) for block, rows in self._rows[group])

    def rows_among(self, chosen: Ints, levels: Levels) -> Chosen:
        """Return the kept rows of some groups, in one block with the levels that those have."""
        is_chosen, parts = np.zeros(len(self._keys), np.bool_), []
        is_chosen[chosen] = True
        for block, groups in self._held:
            if len(rows := np.flatnonzero(is_chosen[groups])):
                some = part_of(block, rows)
                for codes, moved in zip(some.codes, numbering(some.levels, levels), strict=True):
                    codes[:] = np.array(moved)[codes]
                parts.append((some._replace(levels=levels), groups[rows]))
        return _joined(parts)


def dropped_by_group(block: Block, selected: Selected, groups: Ints) -> Iterator[tuple[int, Tally]]:
    """Yield each group that has lost rows of a block, with a tally of those alone."""
    for group, some in rows_by(groups[selected.dropped]):
        gaps = {name: rows[some] for name, rows in (selected.gaps or {}).items()}
        yield group, tally_of(block, 0, selected.dropped[some], gaps)


def _joined(parts: Sequence[Chosen]) -> Chosen:
    blocks, groups = zip(*parts, strict=True)
    return (joined_blocks(blocks), np.concatenate(groups)) if parts[1:] else parts[0]


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    return np.pad(values, (0, size - len(values)))
