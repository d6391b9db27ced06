"""Runs calls in this process, or on a Dask cluster."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np

from gramfit.arrays import Ints
from gramfit.cli.failure import fail, report_score, report_warnings, settings_or_exit
from gramfit.cli.flags import Pairs
from gramfit.cli.inputs import is_regular, open_input
from gramfit.media import HEAD_BYTES
from gramfit.readers.formats import File, file_of
from gramfit.readers.streams import seekable
from gramfit.reporting.encoding import Attachment, encode
from gramfit.reporting.tables import CSV, Columns, write_table
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import PredictOptions
from gramfit.schemas.validation import options_from_query
from gramfit.service import calls
from gramfit.service.dataset import Dataset
from gramfit.service.predicting import Scoring
from gramfit.table import Block


def _limits() -> Limits:
    # The port is not used, so its variable need not be valid.
    return settings_or_exit(port=0).local_limits


class Local:
    """A `Runner` in this process. With `twice`, even a pipe can be read for two calls."""

    def __init__(
        self, paths: Sequence[str], charset: str | None, twice: bool, cleanup: ExitStack
    ) -> None:
        self._limits = _limits()
        self._files = [_file(path, cleanup, twice)._replace(charset=charset) for path in paths]

    def answer(self, call: calls.Call, pairs: Pairs) -> bytes:
        """Return a call's reply for the files: JSON, or a picture."""
        result = self._result(call, pairs)
        is_picture = isinstance(result, Attachment) and isinstance(result.content, bytes)
        return result.content if is_picture else encode(result)

    def write_predictions(self, pairs: Pairs) -> None:
        """Write the files' predictions as they are made."""
        self._result(calls.PREDICT._replace(run=_write_predictions), pairs)

    def _result(self, call: calls.Call, pairs: Pairs) -> Any:
        query = options_from_query(pairs, call.options)
        if not self._files:
            return calls.answer_document(call, {}, query, self._limits)
        return calls.answer_files(call, self._files, query, self._limits)


def fit_on_cluster(
    paths: Sequence[str], charset: str | None, pairs: Pairs, scheduler: str
) -> bytes:
    """Return the reply of a fit whose files are summed by a cluster's workers."""
    try:
        from gramfit.service import cluster
    except ModuleNotFoundError:
        fail("--scheduler needs Dask. Install gramfit with its extra: pip install '.[dask]'.")
    try:
        return encode(cluster.fit(scheduler, paths, charset, pairs, _limits()))
    except cluster.ClusterError as error:
        fail(str(error))


def _file(path: str, cleanup: ExitStack, twice: bool) -> File:
    stream = open_input(path)
    head = stream.peek(HEAD_BYTES)[:HEAD_BYTES]
    if is_regular(stream) and path != "-":
        stream.close()
        return file_of(path, "", head, partial(open_input, path))
    kept = cleanup.enter_context(stream)
    if not twice:
        return file_of(path, "", head, lambda: nullcontext(kept))
    spool = seekable(kept, cleanup)

    def rewound() -> Any:
        spool.seek(0)
        return nullcontext(spool)

    return file_of(path, "", head, rewound)


def _write_predictions(options: PredictOptions, dataset: Dataset | None, limits: Limits) -> None:
    scoring = Scoring(options, dataset, limits)

    def parts() -> Iterator[Columns]:
        has_lines = None
        for block, columns in scoring:
            # Blank rows get no prediction, so the position alone would not do.
            has_lines = "line" in block.place(0) if has_lines is None else has_lines
            yield {**columns, "line": _lines(block)} if has_lines else columns

    write_table(parts(), CSV, sys.stdout.buffer)
    summary = scoring.summary()
    report_warnings(summary["warnings"])
    report_score(summary.get("score"))


def _lines(block: Block) -> Ints:
    first, last = (block.place(row).get("line", 0) for row in (0, block.size - 1))
    if last - first + 1 == block.size:
        return np.arange(first, last + 1)
    return np.array([block.place(row).get("line", 0) for row in range(block.size)])
