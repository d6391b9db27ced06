"""Least squares of many targets on one design, which is summed and factored once for them all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import DesignBlock
from gramfit.design.levels import Design
from gramfit.design.runs import arrange
from gramfit.model.batch import Assessed, Shared, assess
from gramfit.runtime.job import reserve
from gramfit.runtime.threads import ordered_map
from gramfit.solver.moments import Moments, as_batch
from gramfit.solver.responses import with_responses
from gramfit.table import Numbers

# So many responses stay in the second-level cache beside a narrow design.
_AT_A_TIME = 48


def by_gaps(targets: Sequence[str], columns: Mapping[str, Numbers]) -> list[list[str]]:
    """Sort targets into lists that lack their values in the same rows."""
    patterns: dict[bytes, list[str]] = defaultdict(list)
    for name in targets:
        gaps = np.isnan(columns[name].values)
        patterns[np.packbits(gaps).tobytes() if np.count_nonzero(gaps) else b""].append(name)
    return list(patterns.values())


def assessed_alike(
    design: Design, block: DesignBlock, first: Moments, others: Sequence[Floats], confidence: float
) -> Iterator[tuple[Moments, Assessed]]:
    """Yield batches, in order: the moments of the block's own target, and then of the `others`.

    Those are columns of the table that the block was selected from.
    """
    shared, layout, spec = Shared.of(design), design.layout, design.spec
    yield as_batch(first), assess(design, as_batch(first), confidence, shared)
    if not others:
        return
    rows, order, _ = arrange(block, layout, design.levels)
    chosen = (
        block.usable if order is None else order if block.usable is None else block.usable[order]
    )
    [column] = layout.sources((spec.variables[spec.target],), ())
    count = min(_AT_A_TIME, len(others))
    reserve(
        "targets",
        64 * (count + len(rows.values)) * rows.values.shape[1] + 5 * count * first.sums.nbytes,
    )

    def some(start: int) -> tuple[Moments, Assessed]:
        responses = [y if chosen is None else y[chosen] for y in others[start : start + count]]
        batch = with_responses(layout.columns, rows, first, column, responses)
        return batch, assess(design, batch, confidence, shared)

    yield from ordered_map(some, range(0, len(others), count))
