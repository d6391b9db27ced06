"""A fit whose moments are summed on the workers of a Dask cluster.

Each worker reads its files with the readers of a local fit, so all must see them at the same paths.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import distributed
import numpy as np

from gramfit.design.levels import Levels, check_levels, layout_of
from gramfit.design.model_options import ModelOptions
from gramfit.design.periods import Periods
from gramfit.design.specification import specification_of
from gramfit.errors import GramfitError, Notice, quoted
from gramfit.model.design_data import DesignData, summed_table
from gramfit.model.folds import Folds, pooled
from gramfit.model.learning import Lesson, lessons_of, taught
from gramfit.model.selection import read, select
from gramfit.model.set_sums import SummedSets
from gramfit.model.strips import Strip, strip_of
from gramfit.model.summing import Sums, layout_for, respelled, spelled_like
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
from gramfit.solver.moments import Moments, as_batch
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
    rows_before: int = 0  # known only if the model needs it


class _Outline(NamedTuple):
    model_options: ModelOptions
    notices: Sequence[Notice]
    names: Sequence[str]


class _Summed(NamedTuple):
    levels: Levels
    batch: Moments | None
    folds: Sequence[object]  # what names each member. With no folds there is one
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
    include = [name for name in options.include if name != "cross_validation" or not options.folds]
    refuse_rows_needed(options.standard_errors, include, "a fit on a cluster")
    with _connected(scheduler) as client:
        planned = client.submit(_outline, request, paths, pure=False)
        parts = [
            p
            for found in client.gather(client.map(_parts, paths, limits=limits, pure=False))
            for p in found
        ]
        shared = _Shared(request, planned.result())
        if shared.plan().estimator.holds_rows:
            detail = "This estimator needs all the residuals at once. Fit it without a scheduler."
            raise GramfitError("invalid_option", detail)
        shared, parts = _surveyed(client, shared, parts)
        plan = shared.plan()
        data = _gathered(plan, _results(client, shared.summed, parts, "moments"), limits)
        return full_reply(plan, data._replace(elsewhere=partial(_Workers, client, shared, parts)))


class _Workers:
    """Strips that stay on the workers, which Dask spills to their disks if they are too many."""

    def __init__(
        self, client: Any, shared: _Shared, parts: Sequence[_Part], levels: Levels
    ) -> None:
        self._client = client
        self._held = client.map(partial(shared.strips, levels), parts, key="strips", pure=False)

    def map[Result](self, task: Callable[[Strip], Result]) -> Iterator[Result]:
        return chain.from_iterable(
            _results(self._client, partial(_of_each, task), self._held, "step")
        )

    def sample(self, step: int) -> None:
        return None


def _of_each[Result](task: Callable[[Strip], Result], strips: Sequence[Strip]) -> list[Result]:
    # Arrays that have been spilled come back read-only.
    return [
        task(strip if strip.rows.values.flags.writeable else deepcopy(strip)) for strip in strips
    ]


def _results(
    client: Any, task: Callable[[Any], Any], parts: Sequence[Any], name: str
) -> Iterator[Any]:
    """In the parts' own order, whichever ends first, so that the answer is always the same."""
    for future in client.map(task, parts, key=name, pure=False):
        yield future.result()
        future.release()


def _surveyed(client: Any, shared: _Shared, parts: list[_Part]) -> tuple[_Shared, list[_Part]]:
    """Count the parts' rows and learn the model's constants, in a round each, if it needs them."""
    plan = shared.plan()
    if plan.spec.numbered or isinstance(plan.rules.folds, int):
        sizes = (rows for _, rows in _results(client, shared.lessons, parts, "rows"))
        parts = [
            part._replace(rows_before=n)
            for part, n in zip(parts, accumulate(sizes, initial=0), strict=False)
        ]
    while (spec := shared.plan().spec).lessons:
        total = [Lesson(call) for call in spec.lessons]
        for lessons, _ in _results(client, shared.lessons, parts, "lessons"):
            for whole, some in zip(total, lessons, strict=True):
                whole.merge(some)
        options = taught(spec, total, shared.request.limits).options
        shared = _Shared(shared.request, shared.outline._replace(model_options=options))
    return shared, parts


def _gathered(plan: Plan, results: Iterable[_Summed], limits: Limits) -> DesignData:
    spec, periods, tally = plan.spec, Periods(plan.spec), Tally()
    folds, numbers, conventions = (
        Folds(spec, plan.rules, limits),
        dict[Any, int](),
        dict[str, int](),
    )
    for result in results:
        periods.merge(result.periods)
        tally = tally.plus(result.tally)
        _refuse_mixed_conventions(conventions, result.conventions)
        if result.batch is not None:
            # Arrays arrive read-only, for which the kernels would be compiled again.
            batch = Moments(*(array.copy() for array in result.batch))
            sums = Sums(result.levels, layout_for(spec, result.levels, tally.rows, limits), batch)
            sets = np.array([numbers.setdefault(key, len(numbers)) for key in result.folds])
            known = folds.sets.total
            folds.sets.add(SummedSets(sets, respelled(sums, known.levels) if known else sums))
    if (filled := folds.filled()) is None:
        raise no_rows(tally)
    total = pooled(filled)
    check_levels(spec, total.levels, total.moments.rows)
    periods.check()
    return DesignData(
        spec, total, limits, tally, None, None if plan.rules.folds is None else filled
    )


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


def _refuse_mixed_conventions(seen: dict[str, int], more: dict[str, int]) -> None:
    for name, convention in more.items():
        if seen.setdefault(name, convention) != convention:
            detail = (
                f"The files write column {quoted(name)} in different ways. Write them all one "
                "way, and set decimal or date_order to match."
            )
            raise GramfitError("invalid_value", detail, column=name)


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


class _Shared(NamedTuple):
    """What every task has. Its methods run on the workers."""

    request: _Request
    outline: _Outline

    def plan(self, rows_before: int = 0) -> Plan:
        (model_options, notices, names), limits = self.outline, self.request.limits
        spec = specification_of(model_options, limits)
        plan = plan_of(spec, notices, self.request.options, names, limits)
        return plan._replace(rules=plan.rules._replace(rows_before=rows_before))

    @contextmanager
    def opened(self, part: _Part) -> Iterator[tuple[Plan, Table]]:
        request, plan = self.request, self.plan(part.rows_before)
        file = local_file(part.path)._replace(row_groups=part.row_groups)
        with ExitStack() as cleanup, in_file(part.path):
            table, _, hidden = _dataset(request, [file], cleanup, columns_needed(plan))
            if columns_named(request.options, request.limits).takes_all:
                refuse_more_columns(table.names, hidden, self.outline.names)
            expect_model(table, plan.spec)
            check_columns(table, plan.spec, columns_needed(plan))
            _refuse_numbers_for_text(table, plan)
            yield plan, table

    def lessons(self, part: _Part) -> tuple[list[Lesson], int]:
        with self.opened(part) as (plan, table):
            return lessons_of(plan.spec, read(plan.spec, table, plan.rules), plan.rules)

    def strips(self, levels: Levels, part: _Part) -> list[Strip]:
        with self.opened(part) as (plan, table):
            spec, rules = plan.spec, plan.rules
            layout, strips = layout_of(spec, tuple(map(len, levels)), self.request.limits), []
            for block in read(spec, table, rules):
                if (rows := select(spec, rules, block).rows) is not None:
                    own = spelled_like(rows.levels, levels)
                    strips.append(strip_of(spec, layout, levels, rows._replace(levels=own)))
            return strips

    def summed(self, part: _Part) -> _Summed:
        limits = self.request.limits
        with self.opened(part) as (plan, table):
            periods = Periods(plan.spec)
            folds = None if plan.rules.folds is None else Folds(plan.spec, plan.rules, limits)
            sums, tally = summed_table(plan.spec, table, plan.rules, limits, periods, None, folds)
        for place in tally.first_dropped:
            place["file"] = part.path
        conventions = table.conventions() if isinstance(table, Reader) else {}
        if sums is None:
            return _Summed((), None, (), tally, conventions, periods)
        if folds is None or folds.sets.total is None:
            return _Summed(sums.levels, as_batch(sums.moments), [0], tally, conventions, periods)
        batch = folds.sets.total.moments
        return _Summed(sums.levels, batch, folds.names(), tally, conventions, periods)
