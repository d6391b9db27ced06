"""How a table's columns are read, with no fit."""

from gramfit.design.model_options import check_width
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import ColumnsReply
from gramfit.schemas.request import FitOptions
from gramfit.service.dataset import Columns, Dataset


def any_columns(options: FitOptions, limits: Limits) -> Columns:
    return Columns([options.target], frozenset(), False)


def columns(options: FitOptions, data: Dataset, limits: Limits) -> ColumnsReply:
    names = data.table.names
    check_width(len(names) // 2, limits, f"The data has {len(names):,} columns")
    pairs = zip(names, data.table.kinds(names), strict=True)
    return {"columns": [{"name": n, "kind": kind, "index": n in data.hidden} for n, kind in pairs]}
