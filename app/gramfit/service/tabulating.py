"""The calls whose reply may be asked for as a table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gramfit.reporting.encoding import Attachment, encode
from gramfit.reporting.tables import Columns, codes_in, spooled_table
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import GroupOptions, PredictOptions, TargetsOptions
from gramfit.schemas.options import conflict
from gramfit.service.dataset import Dataset
from gramfit.service.predicting import Scoring


def predictions_as(
    media_type: str, options: PredictOptions, dataset: Dataset | None, limits: Limits
) -> Attachment:
    """Answer /v1/predict with a table, in memory that does not grow with the rows."""
    scoring = Scoring(options, dataset, limits)
    return _attachment((columns for _, columns in scoring), media_type, scoring.summary)


def tabulated(
    run: Callable[..., Any],
    table_of: Callable[[Any], Columns],
    media_type: str,
    options: Any,
    dataset: Dataset,
    limits: Limits,
) -> Attachment:
    """Answer a call with the table that `table_of` makes of its reply."""
    if isinstance(options, GroupOptions | TargetsOptions):
        for name in ("include", "predict_at", "solve_for", "tests", "means"):
            if getattr(options, name):
                detail = (
                    f"A table of fits has only their coefficients. Drop {name}, or ask for JSON."
                )
                raise conflict(name, detail)
    document = run(options, dataset, limits)
    return _attachment([table_of(document)], media_type, lambda: document)


def _attachment(
    parts: Iterable[Columns], media_type: str, rest: Callable[[], Mapping[str, Any]]
) -> Attachment:
    """What a table cannot hold goes in headers, which have none of the caller's text."""
    content, document, headers = spooled_table(parts, media_type), rest(), []
    if codes := codes_in(document.get("warnings", ())):
        headers.append(("x-gramfit-warnings", ", ".join(codes)))
    if "score" in document:
        headers.append(("x-gramfit-score", encode(document["score"]).decode()))
    return Attachment(content, media_type, headers)
