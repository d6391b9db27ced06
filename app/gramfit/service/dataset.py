"""A request's data as a table."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from gramfit.design.formula.algebra import parse_formula
from gramfit.errors import GramfitError
from gramfit.readers.chain import Chain
from gramfit.readers.formats import File, source_of
from gramfit.readers.json import forms as json_forms
from gramfit.readers.reader import table_of
from gramfit.readers.source import FileOptions, Source
from gramfit.runtime.limits import Limits
from gramfit.schemas.request import Data, FitOptions, ReadingOptions
from gramfit.table import Table

FORMS = ("points", "x", "rows", "columns")
CHOICES = "points, x and y, rows or columns"


class Dataset(NamedTuple):
    table: Table
    # The columns that the form itself makes predictors, which must then be numbers or dates.
    predictors: tuple[str, ...] | None = None
    # Columns that count only when they are named.
    hidden: tuple[str, ...] = ()


class Columns(NamedTuple):
    """What a request says of its table's columns: the first fields of `FileOptions`."""

    sought: Sequence[str]
    named: frozenset[str]
    takes_all: bool


def columns_named(options: FitOptions, limits: Limits) -> Columns:
    others = [options.weights, options.cluster, getattr(options, "order_by", None)]
    named = {name for name in (*others, *getattr(options, "group_by", ())) if isinstance(name, str)}
    if options.formula is not None:
        formula = parse_formula(options.formula, limits)
        return Columns(
            [formula.target_column], frozenset({*named, *formula.positions}), formula.has_dot
        )
    named |= {options.target, *(options.features or ())}
    return Columns([options.target], frozenset(named), options.features is None)


def from_json(data: Data, options: FitOptions, lenient: bool = False) -> Dataset:
    x, y, points, rows, columns = data.x, data.y, data.points, data.rows, data.columns
    forms = (points, x or y, rows, columns)
    if forms.count(None) != len(forms) - 1:
        given = [name for name, form in zip(FORMS, forms, strict=True) if form is not None]
        found = f"data as {' and as '.join(given)}" if given else "no data"
        detail = f"The body has {found}. Give it in exactly one form: {CHOICES}."
        raise GramfitError("invalid_data", detail)
    source, predictors = points or rows or columns, None
    if source is None:
        if x is None or y is None:
            detail = f"The body has no {'x' if x is None else 'y'}. x and y go together."
            raise GramfitError("invalid_data", detail)
        source = json_forms.from_x_and_y(x, y)
        predictors = tuple(source.names)
    elif points is not None:
        predictors = ("x", "y")
    if not source.size:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")
    return Dataset(table_of(source, options.decimal, options.date_order, lenient), predictors)


def from_files(
    files: Sequence[File],
    options: ReadingOptions,
    columns: Columns,
    limits: Limits,
    cleanup: ExitStack,
    lenient: bool = False,
) -> Dataset:
    """Several files are one table, each with its own header."""
    how = FileOptions(
        *columns,
        options.separator,
        options.decimal,
        options.header_row,
        options.skip_footer,
        options.sheet,
    )

    def open_one(file: File, cleanup: ExitStack) -> Source:
        return source_of(file, how, limits, cleanup)

    source = (
        open_one(files[0], cleanup)
        if len(files) == 1
        else Chain(files, open_one, columns.takes_all, cleanup)
    )
    table = table_of(source, options.decimal, options.date_order, lenient)
    return Dataset(table, hidden=source.hidden)
