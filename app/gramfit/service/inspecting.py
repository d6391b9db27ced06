"""How a table's columns are read, with no fit."""

from gramfit.design.specification import check_width
from gramfit.readers.source import ColumnsNamed
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import ColumnsReply
from gramfit.schemas.option_table import FitOptions
from gramfit.service.dataset import Dataset, columns_named


def any_columns(options: FitOptions, limits: Limits) -> ColumnsNamed:
    """Look for the header as a fit would, but leave every name as the table has it."""
    return ColumnsNamed(columns_named(options, limits).sought)


def columns(options: FitOptions, dataset: Dataset, limits: Limits) -> ColumnsReply:
    """Answer /v1/columns."""
    names, hidden = dataset.table.names, dataset.hidden
    check_width(len(names) // 2, limits, f"The data has {len(names):,} columns")
    pairs = zip(names, dataset.table.kinds(names), strict=True)
    return {"columns": [{"name": n, "kind": kind, "index": n in hidden} for n, kind in pairs]}
