"""Each group's rows as a table of its own, for models whose design depends on the group."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.model.keys import KeyNumbers, note_faults, refuse_missing_keys, rows_by
from gramfit.model.rows import joined, take
from gramfit.model.selection import RowRules, read
from gramfit.model.spool import Held
from gramfit.runtime.limits import Limits
from gramfit.table import Block, Blocks


class GroupTables:
    """A table in memory, with the number of each row's group and the key of each number."""

    def __init__(
        self, spec: Specification, table: Blocks, rules: RowRules, by: Sequence[str], limits: Limits
    ) -> None:
        numbers, parts = KeyNumbers(by, limits), list[Ints]()
        self._rules = rules
        self.errors: dict[int, GramfitError] = {}

        def noted(block: Block) -> Block:
            parts.append(numbers.of(block))
            note_faults(block, parts[-1], self.errors)
            if rules.refuse_missing:
                refuse_missing_keys(block, by)
            return block

        self.block = joined(map(noted, read(spec, table, rules, labels=by)))
        self.groups, self.keys = np.concatenate(parts), numbers.spelled()

    @cached_property
    def _rows(self) -> dict[int, Ints]:
        return dict(rows_by(self.groups))

    def table_of(self, group: int) -> tuple[Held, RowRules]:
        """Return a group's rows with the rules for them, or raise its error."""
        if group in self.errors:
            raise self.errors[group]
        block, rules = take(self.block, self._rules, self._rows[group])
        return Held(block), rules
