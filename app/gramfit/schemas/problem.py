"""Errors as RFC 9457 problem documents."""

from typing import NotRequired

from gramfit.errors import ErrorCode, GramfitError
from gramfit.schemas.document import Document

KINDS: dict[ErrorCode, tuple[int, str]] = {
    "malformed_body": (400, "The body cannot be read"),
    "unauthorized": (401, "A key is needed"),
    "not_found": (404, "No such endpoint"),
    "method_not_allowed": (405, "Wrong method for this endpoint"),
    "timeout": (408, "The upload stalled"),
    "too_large": (413, "Past a limit"),
    "unsupported_media_type": (415, "Unsupported format"),
    "invalid_option": (422, "Invalid option"),
    "invalid_data": (422, "The data has the wrong shape"),
    "invalid_value": (422, "A value cannot be used"),
    "missing_value": (422, "A value is missing"),
    "unknown_column": (422, "No such column"),
    "no_rows": (422, "No rows to fit"),
    "invalid_formula": (422, "Invalid formula"),
    "unknown_level": (422, "No such level"),
    "invalid_model": (422, "The model cannot be used"),
    "not_converged": (422, "The fit did not converge"),
    "headers_too_large": (431, "The headers are too long"),
    "internal_error": (500, "A fault in the service"),
    "overloaded": (503, "Not ready for work"),
}
# In bytes before escaping. Together they keep a document under 4 KB whatever the caller sent.
_LONGEST = {"detail": 1100, "column": 250, "option": 100, "file": 100}


class Problem(Document):
    """An error, as RFC 9457 has it."""

    type: str
    """Names the kind of error: `urn:gramfit:problem:` and the code."""
    title: str
    """The kind of error in words."""
    status: int
    """The HTTP status."""
    detail: str
    """What is wrong, and what to do."""
    code: ErrorCode
    """Stable, for programs."""
    column: NotRequired[str]
    """The column at fault."""
    row: NotRequired[int]
    """The row at fault, from 0, among the data rows."""
    line: NotRequired[int]
    """Its line in a file, from 1."""
    option: NotRequired[str]
    """The option at fault, or the one that would settle the matter."""
    position: NotRequired[int]
    """The character of the formula at fault, from 0."""
    file: NotRequired[str]
    """The file at fault, among several."""


def problem_of(error: GramfitError) -> Problem:
    """Return an error as a problem document."""
    status, title = KINDS[error.code]
    problem: Problem = {
        "type": f"urn:gramfit:problem:{error.code}",
        "title": title,
        "status": status,
        "detail": error.detail,
        "code": error.code,
        **error.place,
    }
    for field, longest in _LONGEST.items():
        text = str(problem.get(field, "")).encode(errors="replace")
        if text:
            cut = text[:longest].decode(errors="ignore")
            problem[field] = cut + "…" * (len(text) > longest)  # type: ignore[literal-required]
    return problem
