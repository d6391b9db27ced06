"""A fit whose moments are summed on the workers of a Dask cluster.

Each worker reads its files with the readers of a local fit, so all must see them at the same paths.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, NamedTuple

import distributed

from gramfit import __version__
from gramfit.design.levels import Levels, refuse_identifiers
from gramfit.design.model_options import ModelOptions, specification_of
from gramfit.errors import GramfitError, Notice, quoted
from gramfit.model.accumulate import Tally, no_rows, summed_table
from gramfit.model.selection import SHOWN_DROPPED
from gramfit.model.summing import Sums, layout_for, merged
from gramfit.readers.chain import in_file, refuse_more_columns
from gramfit.readers.formats import File, local_file
from gramfit.readers.reader import Reader
from gramfit.runtime.limits import Limits
from gramfit.schemas.reply import FitReply
from gramfit.schemas.request import FitOptions
from gramfit.schemas.validation import options_from_query, validate
from gramfit.service.dataset import Dataset, columns_named, from_files
from gramfit.service.fitting import plan_of
from gramfit.service.incremental import check_table, refuse_second_pass, reply_to_sums
from gramfit.service.modelling import Model, model_for
from gramfit.solver.moments import Moments

# Small row groups are summed together, up to this many rows, so that scheduling stays cheap.
_ROWS_PER_TASK = 200_000


class ClusterError(Exception):
    pass


class _Request(NamedTuple):
    pairs: Sequence[tuple[str, str]]
    charset: str | None
    limits: Limits
    version: str = __version__

    @property
    def options(self) -> FitOptions:
        return validate(FitOptions, {}, options_from_query(self.pairs, FitOptions))


class _Part(NamedTuple):
    path: str
    row_groups: Sequence[int] | None


class _Outline(NamedTuple):
    model_options: ModelOptions
    notices: Sequence[Notice]
    names: Sequence[str]


class _Summed(NamedTuple):
    levels: Levels
    moments: Moments | None
    tally: Tally
    conventions: dict[str, int]


def fit(
    scheduler: str,
    paths: Sequence[str],
    charset: str | None,
    pairs: Sequence[tuple[str, str]],
    limits: Limits,
) -> FitReply:
    request, paths = _Request(pairs, charset, limits), [os.path.abspath(path) for path in paths]
    refuse_second_pass(options := request.options, "a fit on a cluster")
    with _connected(scheduler) as client:
        planned = client.submit(_outline, request, paths, pure=False)
        parts = [
            p
            for found in client.gather(client.map(_parts, paths, limits=limits, pure=False))
            for p in found
        ]
        outline = planned.result()
        model = _model(outline, limits)
        plan = plan_of(model, options, limits)
        shared = _Shared(request, outline)
        futures = client.map(shared.summed, parts, key="moments", pure=False)
        results, total = [], None
        # In the parts' own order, whichever ends first, so that the answer is always the same.
        for future in futures:
            levels, moments, _, _ = result = future.result()
            results.append(result._replace(moments=None))
            future.release()
            if moments is not None:
                sums = Sums(
                    levels, layout_for(model.spec, levels, moments.rows, limits), _own(moments)
                )
                total = sums if total is None else merged(model.spec, total, sums, limits)
    _refuse_mixed_conventions(results)
    tally = reduce(_both, (result.tally for result in results), Tally())
    if total is None:
        raise no_rows(tally)
    refuse_identifiers(model.spec, total.layout.counts, total.moments.rows)
    return reply_to_sums(plan, total, tally)


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    dask: Any = distributed
    try:
        with dask.Client(scheduler, timeout=10, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            yield client
    except MemoryError:
        # Dask takes the first bytes of any other server's reply for a length.
        detail = f"{scheduler} is not a Dask scheduler, or memory ran out. For gramfit, use --url."
        raise ClusterError(detail) from None
    except (OSError, ValueError, ImportError, dask.KilledWorker, dask.CancelledError) as error:
        raise ClusterError(f"The cluster at {scheduler} could not do the fit: {error}") from None


def _own(moments: Moments) -> Moments:
    # Arrays arrive read-only, for which the kernels would be compiled again.
    return Moments(*(array.copy() for array in moments))


def _both(first: Tally, second: Tally) -> Tally:
    places = (first.first_dropped + second.first_dropped)[:SHOWN_DROPPED]
    return Tally(first.rows + second.rows, first.dropped + second.dropped, places)


def _refuse_mixed_conventions(results: Sequence[_Summed]) -> None:
    seen: dict[str, int] = {}
    for result in results:
        for name, convention in result.conventions.items():
            if seen.setdefault(name, convention) != convention:
                detail = (
                    f"The files write column {quoted(name)} in different ways. Set decimal or "
                    "date_order."
                )
                raise GramfitError("invalid_value", detail, column=name)


def _model(outline: _Outline, limits: Limits) -> Model:
    return Model(
        specification_of(outline.model_options, limits), outline.model_options, outline.notices
    )


def _dataset(request: _Request, files: Sequence[File], cleanup: ExitStack) -> Dataset:
    if request.version != __version__:
        raise ValueError(f"a worker has gramfit {__version__}, and the caller {request.version}")
    options, files = request.options, [file._replace(charset=request.charset) for file in files]
    return from_files(
        files, options, columns_named(options, request.limits), request.limits, cleanup
    )


def _outline(request: _Request, paths: Sequence[str]) -> _Outline:
    with ExitStack() as cleanup:
        data = _dataset(request, [local_file(path) for path in paths], cleanup)
        _, model_options, notices = model_for(request.options, data, request.limits)
        return _Outline(model_options, notices, list(data.table.names))


def _parts(path: str, limits: Limits) -> list[_Part]:
    file = local_file(path)
    if file.format != "parquet" or file.gzipped:
        return [_Part(path, None)]
    from gramfit.readers.arrow.source import ParquetSource

    with file.open() as stream, in_file(path):
        sizes = ParquetSource(stream, limits).sizes
    parts, start, rows = [], 0, 0
    for index, size in enumerate(sizes, 1):
        rows += size
        if rows >= _ROWS_PER_TASK or index == len(sizes):
            parts.append(_Part(path, range(start, index)))
            start, rows = index, 0
    return parts


class _Shared:
    def __init__(self, request: _Request, outline: _Outline) -> None:
        self._request, self._outline = request, outline

    def summed(self, part: _Part) -> _Summed:
        request, limits = self._request, self._request.limits
        file = local_file(part.path)._replace(row_groups=part.row_groups)
        plan = plan_of(_model(self._outline, limits), request.options, limits)
        with ExitStack() as cleanup, in_file(part.path):
            table, _, hidden = _dataset(request, [file], cleanup)
            if columns_named(plan.options, limits).takes_all:
                refuse_more_columns(table.names, hidden, self._outline.names)
            check_table(plan, table, strict=True)
            sums, tally, _ = summed_table(plan.spec, table, plan.rules, limits)
        for place in tally.first_dropped:
            place["file"] = part.path
        conventions = table.conventions() if isinstance(table, Reader) else {}
        levels, moments = (sums.levels, sums.moments) if sums else ((), None)
        return _Summed(levels, moments, tally, conventions)
