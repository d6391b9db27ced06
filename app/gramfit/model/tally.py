"""What became of a table's rows."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.errors import GramfitError, Place, quoted
from gramfit.table import Block

SHOWN_DROPPED = 8
_SHOWN_COLUMNS = 5


class Tally(NamedTuple):
    """How many rows there were, and which were dropped for a missing value."""

    rows: int = 0
    dropped: int = 0
    first_dropped: tuple[Place, ...] = ()
    gaps: Mapping[str, int] | None = None  # how many of them each column has no value in

    def plus(self, other: Tally) -> Tally:
        """Return the tally of these rows and the ones that follow them."""
        if not other.dropped:
            return Tally(self.rows + other.rows, *self[1:])
        places = (self.first_dropped + other.first_dropped)[:SHOWN_DROPPED]
        gaps = Counter(self.gaps) + Counter(other.gaps)
        return Tally(self.rows + other.rows, self.dropped + other.dropped, places, gaps)

    def renamed(self, old: str, new: str) -> Tally:
        """Return the tally of a table that has another name for one column."""
        if not self.gaps:
            return self
        return self._replace(
            gaps={new if name == old else name: n for name, n in self.gaps.items()}
        )

    @property
    def columns_with_gaps(self) -> str:
        """Return the columns that have most gaps, for a message."""
        ranked = Counter(self.gaps).most_common()
        shown = ", ".join(f"{quoted(name)} ({count:,})" for name, count in ranked[:_SHOWN_COLUMNS])
        more = len(ranked) - _SHOWN_COLUMNS
        return shown + (f" and {more:,} more" if more > 0 else "")


def tally_of(block: Block, size: int, dropped: Ints, gaps: Mapping[str, Mask]) -> Tally:
    """Count `size` rows of a block. `gaps` says which of the `dropped` each column lacks."""
    if not len(dropped):
        return Tally(size)
    places = tuple(map(block.place, dropped[:SHOWN_DROPPED].tolist()))
    counts = {name: count for name, rows in gaps.items() if (count := np.count_nonzero(rows))}
    return Tally(size, len(dropped), places, {name: int(n) for name, n in counts.items()})


def no_rows(tally: Tally) -> GramfitError:
    """Return the refusal of a table that has no row left to fit."""
    if not tally.rows:
        return GramfitError("no_rows", "The data has no rows. Send at least one.")
    detail = f"No row is left to fit: each of the {tally.rows:,} has "
    if not tally.dropped:
        return GramfitError("no_rows", detail + "weight 0. Give some a weight above 0.")
    detail += (
        f"a missing value{' or weight 0' * (tally.dropped < tally.rows)}. The gaps are in "
        f"{tally.columns_with_gaps}. Fill them in, or leave out the columns that have them."
    )
    return GramfitError("no_rows", detail)
