"""One fit, from options and data to the reply. Every interface comes through here."""

from typing import Any

import orjson

from app.limits import Limits
from app.model.passes import Method, fit_table
from app.model.selection import RowRules
from app.readers.json_forms import Grid
from app.schemas.reply import FitReply
from app.schemas.request import FitOptions
from app.service import queries
from app.service.dataset import Dataset
from app.service.extras import add_extras
from app.service.modelling import specification_for
from app.service.report import report


def fit(options: FitOptions, data: Dataset, limits: Limits) -> FitReply:
    spec, notices = specification_for(options, data, limits)
    asked = queries.queries_for(spec, options)
    weights = options.weights
    rules = RowRules(
        queries.numbers_in(weights, "weights") if isinstance(weights, Grid) else weights,
        options.cluster,
        options.missing == "error",
    )
    include = options.include
    method = Method(
        options.ridge,
        options.standard_errors,
        options.lags or 0,
        "residuals" in include,
        "diagnostics" in include,
    )
    result = fit_table(spec, data.table, rules, method, limits)

    document = report(result, options.confidence, notices)
    if asked.rows is not None:
        document["predictions"] = queries.predictions(result.fit, asked, options, notices)
    if asked.targets is not None:
        document["solutions"] = queries.solutions(result.fit, asked, options, notices)
    if include:
        add_extras(document, result, include, notices)
    document["warnings"] = [
        {"code": code, "message": text} for code, text in dict.fromkeys(notices)
    ]
    return document


def encode(document: Any) -> bytes:
    """As JSON, with null for whatever is not finite."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
