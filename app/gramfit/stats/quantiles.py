"""Quantiles of values that may each occur several times."""

from collections.abc import Sequence

import numpy as np

from gramfit.arrays import Floats


def quantiles(
    values: Floats, shares: Sequence[float] | Floats, counts: Floats | float = 1.0
) -> Floats:
    """Return R's default quantiles, which lie on the line between two neighbours in order."""
    if isinstance(counts, np.ndarray):
        order = np.argsort(values)
        ends = np.cumsum(counts[order])
        ranks = (ends[-1] - 1) * np.asarray(shares)
        below, above = values[
            order[np.searchsorted(ends, [np.floor(ranks), np.ceil(ranks)], "right")]
        ]
    else:
        ranks = (len(values) - 1) * np.asarray(shares)
        below, above = np.array([_neighbours(values, int(rank)) for rank in ranks]).T
    return np.asarray(below + (above - below) * (ranks % 1))


def median_size(values: Floats) -> float:
    """Return the median size of the values that are not 0, or 0 if there are none."""
    sizes = np.abs(values[values != 0])
    return _neighbours(sizes, len(sizes) // 2)[0] if len(sizes) else 0.0


def _neighbours(values: Floats, rank: int) -> tuple[float, float]:
    """NumPy selects one rank with vector instructions, and several at a tenth of that speed."""
    parted = np.partition(values, rank)
    return parted[rank], parted[rank + 1 :].min() if rank + 1 < len(values) else parted[rank]
