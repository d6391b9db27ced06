"""A fit whose moments are summed on the workers of a Dask cluster.

Each worker reads its files with the readers of a local fit, so all must see them at the same paths.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, NamedTuple

import distributed

from gramfit.design.levels import Levels, check_levels
from gramfit.design.model_options import ModelOptions
from gramfit.design.periods import Periods
from gramfit.design.specification import specification_of
from gramfit.errors import GramfitError, Notice, quoted
from gramfit.model.design_data import DesignData, summed_table
from gramfit.model.summing import Sums, layout_for, merged, respelled
from gramfit.model.tally import Tally, no_rows
from gramfit.readers.chain import in_file, refuse_more_columns
from gramfit.readers.formats import File, local_file
from gramfit.readers.reader import Reader
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import FitOptions
from gramfit.schemas.reply import FitReply
from gramfit.schemas.validation import options_from_query, validate
from gramfit.service.dataset import Dataset, Reading, columns_named, from_files
from gramfit.service.fitting import full_reply
from gramfit.service.modelling import specification_for
from gramfit.service.plan import Plan, plan_of
from gramfit.service.queries import check_columns, expect_model
from gramfit.service.saved import refuse_rows_needed
from gramfit.service.updating import columns_needed
from gramfit.solver.moments import Moments
from gramfit.table import Kind, Table
from gramfit.version import __version__

# Small row groups are summed together, up to this many rows, so that scheduling stays cheap.
_ROWS_PER_TASK = 200_000


class ClusterError(Exception):
    """The cluster failed, through no fault of the data."""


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
    periods: Periods


def fit(
    scheduler: str,
    paths: Sequence[str],
    charset: str | None,
    pairs: Sequence[tuple[str, str]],
    limits: Limits,
) -> FitReply:
    """Fit the files at `paths`, with options given as a query string has them."""
    request, paths = _Request(pairs, charset, limits), [os.path.abspath(path) for path in paths]
    options = request.options
    refuse_rows_needed(options.standard_errors, options.include, "a fit on a cluster")
    with _connected(scheduler) as client:
        planned = client.submit(_outline, request, paths, pure=False)
        parts = [
            p
            for found in client.gather(client.map(_parts, paths, limits=limits, pure=False))
            for p in found
        ]
        outline = planned.result()
        plan = _plan(request, outline)
        if plan.estimator.needs_rows:
            detail = "This estimator passes over the rows again. Fit it without a scheduler."
            raise GramfitError("invalid_option", detail)
        spec, periods = plan.spec, Periods(plan.spec)
        shared = _Shared(request, outline)
        futures = client.map(shared.summed, parts, key="moments", pure=False)
        results: list[_Summed] = []
        total: Sums | None = None
        # In the parts' own order, whichever ends first, so that the answer is always the same.
        for future in futures:
            result = future.result()
            periods.merge(result.periods)
            results.append(result._replace(moments=None))
            future.release()
            if (moments := result.moments) is not None:
                layout = layout_for(spec, result.levels, moments.rows, limits)
                sums = Sums(result.levels, layout, _own(moments))
                total = (
                    merged(spec, total, respelled(sums, total.levels), limits) if total else sums
                )
    _refuse_mixed_conventions(results)
    tally = reduce(Tally.plus, (result.tally for result in results), Tally())
    if total is None:
        raise no_rows(tally)
    check_levels(spec, total.levels, total.moments.rows)
    periods.check()
    return full_reply(plan, DesignData(spec, total, limits, tally))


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


def _refuse_numbers_for_text(table: Table, plan: Plan) -> None:
    """Read as one table, files that differed so would be refused as a mixed column."""
    texts = [name for name, kind in plan.spec.options.kinds if kind is Kind.TEXT]
    for name, kind in zip(texts, table.kinds(texts), strict=True):
        if kind in (Kind.NUMBER, Kind.DATE):
            detail = (
                f"Column {quoted(name)} holds a {kind} here, but text in the first file. If its "
                "cells are labels, say so with column_types."
            )
            raise GramfitError("invalid_value", detail, column=name)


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


def _plan(request: _Request, outline: _Outline) -> Plan:
    spec = specification_of(outline.model_options, request.limits)
    return plan_of(spec, outline.notices, request.options, request.limits)


def _dataset(
    request: _Request, files: Sequence[File], cleanup: ExitStack, named: Sequence[str] = ()
) -> Dataset:
    if request.version != __version__:
        raise ValueError(f"a worker has gramfit {__version__}, and the caller {request.version}")
    options, files = request.options, [file._replace(charset=request.charset) for file in files]
    columns = columns_named(options, request.limits)
    reading = Reading(columns._replace(named=columns.named.union(named)))
    return from_files(files, options, reading, request.limits, cleanup)


def _outline(request: _Request, paths: Sequence[str]) -> _Outline:
    with ExitStack() as cleanup:
        data = _dataset(request, [local_file(path) for path in paths], cleanup)
        spec, notices = specification_for(request.options, data, request.limits)
        return _Outline(spec.options, notices, list(data.table.names))


def _parts(path: str, limits: Limits) -> list[_Part]:
    file = local_file(path)
    if file.format != "parquet" or file.gzipped:
        return [_Part(path, None)]
    from gramfit.readers.arrow.parquet import ParquetSource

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
        plan = _plan(request, self._outline)
        with ExitStack() as cleanup, in_file(part.path):
            table, _, hidden = _dataset(request, [file], cleanup, columns_needed(plan))
            if columns_named(request.options, limits).takes_all:
                refuse_more_columns(table.names, hidden, self._outline.names)
            expect_model(table, plan.spec)
            check_columns(table, plan.spec, columns_needed(plan))
            _refuse_numbers_for_text(table, plan)
            periods = Periods(plan.spec)
            sums, tally = summed_table(plan.spec, table, plan.rules, limits, periods)
        for place in tally.first_dropped:
            place["file"] = part.path
        conventions = table.conventions() if isinstance(table, Reader) else {}
        levels, moments = (sums.levels, sums.moments) if sums else ((), None)
        return _Summed(levels, moments, tally, conventions, periods)
