"""A request's data as a table."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from gramfit.design.formula.algebra import parse_formula
from gramfit.design.formula.weights import names_in_weights
from gramfit.errors import GramfitError
from gramfit.readers.cells.rules import CellRules
from gramfit.readers.chain import Chain
from gramfit.readers.formats import File, source_of
from gramfit.readers.json import forms
from gramfit.readers.names import respelled
from gramfit.readers.reader import NO_RULES, NumberReader, table_of
from gramfit.readers.source import ColumnsNamed, FileOptions, Source, WholeSource
from gramfit.runtime.limits import Limits
from gramfit.schemas.options import CellOptions, Data, LayoutOptions, Options, TermOptions, conflict
from gramfit.table import Kind, Table

CHOICES = "points, x and y, rows or columns"
# The options that name columns which have another job than to be features.
_RESERVING = ("weights", "cluster", "order_by", "group_by", "counts", "folds")
_DATA = frozenset(Data.model_fields)
_CELL_OPTIONS = frozenset(CellOptions.model_fields) - {"missing"}
_TEXT, _SHEET = ("a delimited text", {"csv"}), ("a workbook", {"workbook"})
_EITHER = ("a delimited text or a workbook", {"csv", "workbook"})
_LAID_OUT = dict.fromkeys(LayoutOptions.model_fields, _EITHER) | {
    "separator": _TEXT,
    "sheet": _SHEET,
}

Reserved = tuple[tuple[str, str], ...]  # each option that names a column, with that column


class Dataset(NamedTuple):
    """A table, with what its form says of its columns."""

    table: Table
    # The columns that the form itself makes predictors, which must then be numbers or dates.
    predictors: tuple[str, ...] | None = None
    # Columns that count only when they are named.
    hidden: tuple[str, ...] = ()


class Reading(NamedTuple):
    """How a call wants its table read."""

    columns: ColumnsNamed
    lenient: bool = (
        False  # a faulty cell is left blank and listed, so that it spoils only its group
    )


def reserved_columns(options: Options) -> Reserved:
    """Return the columns that options such as `weights` name."""
    found: Reserved = ()
    if options.model_fields_set.isdisjoint(_RESERVING):
        return found
    for option in _RESERVING:
        value = getattr(options, option, None)
        names = value if isinstance(value, list) else [value] if isinstance(value, str) else []
        found += tuple((option, name) for name in names)
    return found


def named_by_options(options: Options, limits: Limits) -> list[str]:
    """Return every column that those options may turn out to name."""
    return [
        name
        for option, text in reserved_columns(options)
        for name in (names_in_weights(text, limits) if option == "weights" else [text])
    ]


def columns_named(options: TermOptions, limits: Limits) -> ColumnsNamed:
    """Return what a request for a model says of its table's columns."""
    named = named_by_options(options, limits)
    if options.formula is not None:
        formula = parse_formula(options.formula, limits)
        named += formula.positions.keys() - (getattr(options, "start", None) or {}).keys()
        return ColumnsNamed(formula.outcomes, frozenset(named), formula.has_dot)
    named += (options.target, *(options.features or ()))
    return ColumnsNamed([options.target], frozenset(named), options.features is None)


def cell_rules(options: CellOptions, targets: Sequence[str] = ()) -> CellRules:
    """Return what a request says of its cells."""
    if _CELL_OPTIONS.isdisjoint(options.model_fields_set):
        return CellRules(targets=targets) if targets else NO_RULES
    types = {name: Kind(kind) for name, kind in (options.column_types or {}).items()}
    return CellRules(options.decimal, options.date_order, options.na_values, types, targets)


def has_data(data: Data) -> bool:
    """Say whether a JSON body has a table, or part of one."""
    return not data.model_fields_set.isdisjoint(_DATA)


def from_json(data: Data, options: CellOptions, reading: Callable[[], Reading]) -> Dataset:
    """Return the table within a JSON body."""
    x, y = data.x, data.y
    if x is not None and y is not None and len(data.model_fields_set) == 2:
        # The commonest request has just the columns that it needs, with nothing to decide.
        whole = forms.from_x_and_y(x, y)
        if whole.size and whole.arrays is not None:
            return Dataset(NumberReader(whole, whole.arrays), tuple(whole.names))
    points, rows, columns = data.points, data.rows, data.columns
    if isinstance(columns, list):
        rows, columns = forms.from_names_and_rows(columns, rows), None
    elif data.index is not None or isinstance(rows, forms.Grid):
        subject = "index goes with" if data.index is not None else "Rows that are lists need"
        detail = f'{subject} the names of their values, such as "columns": ["x", "y"].'
        raise GramfitError("invalid_data", detail)
    given = (points, x or y, rows, columns)
    if given.count(None) != len(given) - 1:
        names = [
            n for n, form in zip(("points", "x", "rows", "columns"), given, strict=True) if form
        ]
        found = f"data as {' and as '.join(names)}" if names else "no data"
        detail = f"The body has {found}. Give it in exactly one form: {CHOICES}."
        raise GramfitError("invalid_data", detail)
    source = points or rows or columns
    if not isinstance(source, WholeSource):
        if x is None or y is None:
            detail = f"The body has no {'x' if x is None else 'y'}. x and y go together."
            detail += " To predict at x alone, give it as predict_at." * (y is None)
            raise GramfitError("invalid_data", detail)
        source = forms.from_x_and_y(x, y)
    if not source.size:
        raise GramfitError("no_rows", "The data has no rows. Send at least one.")
    table, _, _ = from_source(source, options, reading())
    if points is not None:
        return Dataset(table, tuple(name for name in table.names if name in ("x", "y", "X", "Y")))
    return Dataset(table, tuple(table.names) if x is not None else None)


def from_source(source: Source, options: CellOptions, reading: Reading) -> Dataset:
    """Return a source that is no file as a table."""
    refuse_layout(options, set())
    return _dataset(source, options, reading)


def from_files(
    files: Sequence[File],
    options: CellOptions,
    reading: Reading,
    limits: Limits,
    cleanup: ExitStack,
) -> Dataset:
    """Return several files as one table. Each has its own header."""
    refuse_layout(options, {file.format for file in files})
    how = FileOptions(reading.columns, **{name: getattr(options, name) for name in _LAID_OUT})

    def open_one(file: File, cleanup: ExitStack) -> Source:
        return source_of(file, how, limits, cleanup)

    if len(files) == 1:
        return _dataset(open_one(files[0], cleanup), options, reading)
    return _dataset(Chain(files, open_one, reading.columns.takes_all, cleanup), options, reading)


def _dataset(source: Source, options: CellOptions, reading: Reading) -> Dataset:
    rules, named = cell_rules(options, reading.columns.sought), reading.columns.named
    if rules.na_values or rules.column_types:
        named = named.union(rules.columns())
    source = respelled(source, named)
    return Dataset(table_of(source, rules, reading.lenient), None, source.hidden)


def refuse_layout(options: Options, formats: set[str]) -> None:
    """Refuse an option of a file's layout that bears on none of the formats."""
    for name in options.model_fields_set.intersection(_LAID_OUT):
        what, takers = _LAID_OUT[name]
        skips_nothing = name.startswith("skip") and not getattr(options, name)
        if takers.isdisjoint(formats) and not skips_nothing:
            raise conflict(name, f"{name} has no effect, since the data is not {what}. Drop it.")
