"""Absorbed effects as a fit keeps them: enough to count them, and to predict at their levels."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.design.blocks import DesignBlock
from gramfit.design.formula.bars import Effect
from gramfit.errors import GramfitError, described, listed
from gramfit.model.keys import Key, distinct_keys
from gramfit.table import Block

# Of the probe, whose entries are near 1.
_BROKEN = 1e-6


class EffectValues:
    """Each level's effect in the solver's units, and its entry in a probe.

    The probe is a change of the effects and the aliased coefficients that leaves every fitted value
    as it is, and is otherwise random. So a new row can be estimated just if it leaves that one too.
    """

    def __init__(
        self,
        effects: Sequence[Effect],
        labels: Sequence[Sequence[str]],
        values: Floats,
        aliased: Floats,
    ) -> None:
        """`labels` has a list for each column of each effect, and `values` is (2, all levels)."""
        self.effects, self.labels, self.values, self.aliased = effects, labels, values, aliased

    @cached_property
    def _places(self) -> list[dict[Key, int]]:
        places, labels, start = [], iter(self.labels), 0
        for effect in self.effects:
            keys = list(zip(*(next(labels) for _ in effect), strict=True))
            places.append({key: place for place, key in enumerate(keys, start)})
            start += len(keys)
        return places

    def at(self, block: Block, refuse: bool) -> tuple[Floats, Mask]:
        """Return (2, rows) of the summed values, and which rows have a level that is not known."""
        total, unknown = np.zeros((2, block.size)), np.zeros(block.size, np.bool_)
        for effect, known in zip(self.effects, self._places, strict=True):
            numbers, keys = distinct_keys(block, effect, list(known))
            places = np.array([known.get(key, -1) for key in keys])[numbers]
            new = (places < 0) & np.array([None not in key for key in keys])[numbers]
            if refuse and new.any():
                place = block.place(row := int(new.argmax()))
                detail = (
                    f"The fit has no effect for {listed(keys[numbers[row]])} of {listed(effect)}, "
                    f"in {described(place)}: that level is new, or was dropped as a singleton. "
                    'To get null for such rows, set unknown_levels to "null".'
                )
                raise GramfitError("unknown_level", detail, **place).at(column=effect[0])
            total, unknown = total + self.values[:, places], unknown | new
        return total, unknown

    def estimable(self, summed: Floats, dependencies: Floats) -> Mask:
        """Say which rows the probe leaves as they are, given what `at` and a projection found."""
        return np.asarray(np.abs(summed[1] + self.aliased @ dependencies) <= _BROKEN)


class WithinPart(NamedTuple):
    """Some rows, with what the effects leave of their summed columns."""

    first_row: int
    block: DesignBlock
    columns: Sequence[Floats] | None = None  # None where nothing is absorbed


class Absorbed(NamedTuple):
    """What a fit has absorbed. That of a model document has only the first three."""

    levels: tuple[int, ...]  # of each effect
    floors: Floats  # the error left in each summed column, as `solve` takes it
    values: Callable[[], EffectValues]
    singletons: int = 0  # the rows that were dropped as such
    within_r_squared: float = np.nan
    parts: Callable[[], Iterator[WithinPart]] = lambda: iter(())
    # Says whether each of an effect's levels lies within one cluster of a column.
    is_nested: Callable[[int, str], bool] = lambda effect, column: False

    def parameters(self, clusters: Sequence[str] = ()) -> int:
        """Count the effects beyond the constant, but not those that are nested in some clusters."""
        return sum(
            count - 1
            for effect, count in enumerate(self.levels)
            if not any(self.is_nested(effect, column) for column in clusters)
        )
