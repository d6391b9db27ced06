"""Sends each row of `predict_at` that has a group's key to that group alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import GramfitError
from gramfit.model.keys import Key, distinct_keys, rows_by, unknown_key
from gramfit.model.queries import Queries, in_option
from gramfit.model.rows import rows_of
from gramfit.readers.names import respelled
from gramfit.readers.reader import table_of
from gramfit.readers.source import WholeSource
from gramfit.reporting.answers import VALUES_PER_ANSWER
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import AskingOptions
from gramfit.service.dataset import cell_rules

# From a group's position among the keys to its own queries.
AskedOf = Callable[[int], Queries]


def queries_by_group(
    asked: Queries, options: AskingOptions, by: Sequence[str], keys: Sequence[Key], limits: Limits
) -> AskedOf | None:
    """Return None if the rows have no keys. A row goes to every group that its labels allow."""
    given, whole = options.predict_at, asked.rows
    if whole is None or not whole.size or not isinstance(given, WholeSource):
        return None
    source = respelled(given, by)
    positions = [position for position, name in enumerate(by) if name in source.names]
    if not positions:
        return None
    columns = [by[position] for position in positions]
    known = [tuple(key[position] for position in positions) for key in keys]
    try:
        [block] = table_of(source, cell_rules(options).among(source.names)).blocks(
            [], columns, "day"
        )
    except GramfitError as error:
        raise in_option(error, "predict_at") from None
    numbers, found = distinct_keys(block, columns, known)
    # For each choice of labels that rows give, the groups that have each combination of them.
    indices: dict[tuple[bool, ...], dict[Key, list[int]]] = {}
    parts: dict[int, list[Ints]] = defaultdict(list)
    answers = len(keys) * len(asked.target_weights)
    for number, rows in rows_by(numbers):
        given_labels = tuple(label is not None for label in found[number])
        if given_labels not in indices:
            limits.check_work(1000 * len(known) * len(indices), "Give every row all of its key.")
            index = indices[given_labels] = defaultdict(list)
            for group, key in enumerate(known):
                index[
                    tuple(
                        label if has else None for label, has in zip(key, given_labels, strict=True)
                    )
                ].append(group)
        if not (groups := indices[given_labels].get(found[number])):
            remedy = "Correct it or leave the row out: no group could hold even a null for it."
            unknown = unknown_key(found[number], columns, block, rows.item(0), remedy)
            raise in_option(unknown, "predict_at")
        answers += len(groups) * len(rows)
        limits.check_reply(VALUES_PER_ANSWER * answers, "Ask for fewer predictions.")
        for group in groups:
            parts[group].append(rows)

    def asked_of(group: int) -> Queries:
        rows = np.sort(np.concatenate([np.zeros(0, np.int64), *parts.get(group, ())]))
        return asked._replace(rows=rows_of(whole, rows), row_weights=asked.row_weights[rows])

    return asked_of
