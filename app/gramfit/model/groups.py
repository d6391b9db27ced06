"""The moments of each group of a table's rows, gathered in one pass."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.design.blocks import DesignBlock, arrange, missing_cell, part_of
from gramfit.design.costs import check_batch
from gramfit.design.layout import Layout
from gramfit.design.levels import Levels
from gramfit.design.periods import Periods
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.model.keys import Key, rows_by
from gramfit.model.rows import renumbered, take
from gramfit.model.selection import RowRules, Selected, read, select
from gramfit.model.summing import Sums, among, layout_for, narrowed, united
from gramfit.model.tally import Tally, tally_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.runtime.threads import ordered_map
from gramfit.solver import moments
from gramfit.table import Block, Blocks


class _Keys:
    """Numbers the groups in the order in which they first appear."""

    def __init__(self, columns: Sequence[str], limits: Limits) -> None:
        self._columns, self._limits = columns, limits
        self._levels: list[dict[str, int]] = [{} for _ in columns]
        self._numbers: dict[tuple[int, ...], int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, block: Block) -> Ints:
        pairs = zip(self._columns, self._levels, strict=True)
        codes = np.array([renumbered(block.labels[name], known) for name, known in pairs]) + 1
        combined = codes[0]
        for more in codes[1:]:
            combined = np.unique(combined * (more.max() + 1) + more, return_inverse=True)[1]
        firsts = np.full(combined.max() + 1, block.size)
        np.minimum.at(firsts, combined, np.arange(block.size))
        rows = np.sort(firsts[firsts < block.size])
        if len(rows) <= self._limits.max_groups:
            keys = zip(*codes[:, rows].tolist(), strict=True)
            firsts[combined[rows]] = [self._numbers.setdefault(k, len(self._numbers)) for k in keys]
        if (count := max(len(rows), len(self))) > self._limits.max_groups:
            what, remedy = f"There are at least {count:,} groups", "Send them in several calls."
            raise self._limits.exceeded("max_groups", what, remedy, option="group_by")
        return np.asarray(firsts[combined])

    def spelled(self) -> list[Key]:
        levels = [[None, *known] for known in self._levels]
        return [tuple(map(list.__getitem__, levels, key)) for key in self._numbers]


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
        self._keys = _Keys(by, limits)
        self._total: Sums | None = None
        self.sizes = np.zeros(0, np.int64)
        self.dropped: dict[int, Tally] = {}  # of each group that has such rows, for those alone
        self._periods = Periods(spec)
        self._present: list[dict[str, Mask]] = [{} for _ in spec.categories]
        self.errors: dict[int, GramfitError] = {}
        self.kept: dict[int, list[Selected]] = defaultdict(list)

    def read(self, table: Blocks, check_periods: bool = True) -> list[Key]:
        """Sum a table, and return the groups' keys in the order in which they first appear."""
        blocks = read(self._spec, table, self._rules, labels=self._by)
        chosen = (found for block in blocks if (found := self._choose(block)) is not None)
        for block, groups, sums in ordered_map(self._sum, chosen):
            self._absorb(block, groups, sums)
        if check_periods:
            self._periods.check()
        return self._keys.spelled()

    def tally(self, group: int) -> Tally:
        """Say what became of one group's rows."""
        return Tally(self.sizes.item(group)).plus(self.dropped.get(group, Tally()))

    def alike(self) -> Iterator[Alike]:
        """Yield every group that has rows to fit and no error."""
        if self._total is None:
            return
        self._grow(self._total.levels)
        usable = self._total.moments.weights[:, 0] > 0
        usable[list(self.errors)] = False
        groups, levels = np.flatnonzero(usable), self._total.levels
        if not levels:
            yield Alike(
                groups, self._total._replace(moments=moments.part_of(self._total.moments, groups))
            )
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
            some = self._total._replace(
                moments=moments.part_of(self._total.moments, groups[members])
            )
            yield Alike(groups[members], narrowed(self._spec, some, own, self._limits))

    def _choose(self, block: Block) -> tuple[DesignBlock, Ints] | None:
        """The usable rows, and the group of each."""
        groups, rules = self._keys.of(block), self._rules
        before = _padded(self.sizes, len(self._keys))
        self.sizes = before + np.bincount(groups, minlength=len(before))
        within = _ranks(groups) + before[groups] if self._keep else groups
        for rows, refusal in block.faults:
            faulty = np.flatnonzero(rows)
            for group, first in zip(*np.unique(groups[faulty], return_index=True), strict=True):
                if group not in self.errors:
                    self.errors[int(group)] = refusal(int(faulty[first]))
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
        for group, some in rows_by(groups[selected.dropped]):
            gaps = {name: rows[some] for name, rows in (selected.gaps or {}).items()}
            found = tally_of(block, 0, selected.dropped[some], gaps)
            self.dropped[group] = self.dropped.get(group, Tally()).plus(found)
        if selected.rows is None:
            return None
        usable = slice(None) if selected.rows.usable is None else selected.rows.usable
        if self._keep:
            self._hold(selected.rows._replace(usable=within[usable]), groups[usable])
        return selected.rows, groups[usable]

    def _without_keys(self, block: Block) -> Block:
        """Rows that lack a key are a group of their own."""
        used = {*(factor.column for factor in self._spec.categories), self._rules.cluster}
        for name in self._by if self._rules.refuse_missing else ():
            if (gaps := block.labels[name].codes < 0).any():
                alone = block._replace(numbers={}, labels={name: block.labels[name]})
                raise missing_cell(alone, int(gaps.argmax()), "Fill it in, so that it has a group.")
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

    def _sum(self, chosen: tuple[DesignBlock, Ints]) -> tuple[DesignBlock, Ints, Sums]:
        block, groups = chosen
        layout = self._layout(block.levels)
        rows, _, bounds = arrange(block, layout, block.levels, groups)
        return (
            block,
            groups,
            Sums(block.levels, layout, moments.build(layout.columns, rows, bounds)),
        )

    def _layout(self, levels: Levels) -> Layout:
        layout, count = (
            layout_for(self._spec, levels, int(self.sizes.sum()), self._limits),
            len(self._keys),
        )
        check_batch(
            len(layout.keys),
            count,
            2 * count,
            self._limits,
            "Send fewer groups, or fit fewer terms.",
        )
        return layout

    def _absorb(self, block: DesignBlock, groups: Ints, sums: Sums) -> None:
        levels, layout, totals = self._grow(block.levels)
        targets = np.flatnonzero(np.bincount(groups))
        moments.absorb(
            layout.columns, totals, targets, among(sums, levels, layout), np.arange(len(targets))
        )
        for seen, codes, own in zip(self._present, block.codes, block.levels, strict=True):
            found = np.zeros((len(own), len(self._keys)), np.bool_)
            found[codes, groups] = True
            for level, flags in zip(own, found, strict=True):
                seen[level] = flags | _padded(seen.get(level, flags), len(flags))

    def _grow(self, more: Levels) -> Sums:
        """Make room for every group and level so far."""
        old, count = self._total, len(self._keys)
        levels = more if old is None else united(old.levels, more)
        if old is None or old.levels != levels or len(old.moments.weights) < count:
            layout = self._layout(levels)
            batch = moments.empty_batch(layout.columns, self._spec.options.weighted, count)
            if old is not None:
                for room, known in zip(batch, among(old, levels, layout), strict=True):
                    room[: len(known)] = known
            self._total = old = Sums(levels, layout, batch)
        return old

    def _hold(self, block: DesignBlock, groups: Ints) -> None:
        reserve("rows", 40 * int(self.sizes.sum()) * (len(block.values) + len(block.codes)))
        for group, rows in rows_by(groups):
            self.kept[group].append(Selected(0, len(rows), part_of(block, rows)))


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    return np.pad(values, (0, size - len(values)))


def _ranks(groups: Ints) -> Ints:
    """For each row, how many of its group come before it."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
