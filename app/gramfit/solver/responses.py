"""The moments of more responses on a design whose own sums are known."""

from collections.abc import Sequence

import numpy as np

from gramfit.arrays import Floats
from gramfit.solver.moments import Columns, Moments, build, part_of
from gramfit.solver.products import Rows


def with_responses(
    columns: Columns, rows: Rows, known: Moments, column: int, responses: Sequence[Floats]
) -> Moments:
    """Return a batch: the `known` moments of `rows`, with each response in turn in `column`.

    The responses are typed numbers, in the rows' order.
    """
    count, size, products = len(responses), len(columns.product_of), len(rows.products)
    variable, each = columns.products[columns.product_of[column], 1], np.arange(count)
    # They come first among the variables, since computed ones must be last.
    lows = np.pad(rows.lows, ((count, 0), (0, 0))) if len(rows.lows) else rows.lows
    joint_rows = rows._replace(
        values=np.array([*responses, *rows.values]),
        lows=lows,
        products=np.vstack([rows.products + np.array([0, count]), np.stack([0 * each, each], 1)]),
        pieces=np.append(rows.pieces, products + each),
        columns=np.hstack([rows.columns, np.tile(size + each, (len(rows.columns), 1))]),
    )
    joint_columns = columns._replace(
        product_of=np.append(columns.product_of, products + each),
        always_centred=np.append(
            [columns.always_centred[variable]] * count, columns.always_centred
        ),
        exact=np.append([False] * count, columns.exact),
    )
    joint = part_of(build(joint_columns, joint_rows, np.array([0, len(rows.columns)]), products), 0)
    sums, summary, weights = (np.repeat(part[None], count, axis=0) for part in known)
    sums[:, :, column] = sums[..., column] = joint.sums[:, size:, :size].transpose(1, 0, 2)
    sums[:, :, column, column] = joint.sums[:, size + each, size + each].T
    summary[:, :, variable] = joint.summary[:, :count].T
    return Moments(sums, summary, weights)
