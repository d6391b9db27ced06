"""The one error family, and the warnings that accompany a result."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple, TypedDict, Unpack

ErrorCode = Literal[
    "malformed_body",
    "not_found",
    "method_not_allowed",
    "too_large",
    "headers_too_large",
    "unsupported_media_type",
    "invalid_option",
    "invalid_data",
    "invalid_value",
    "missing_value",
    "unknown_column",
    "no_rows",
    "invalid_formula",
    "unknown_level",
    "invalid_model",
    "not_converged",
    "unauthorized",
    "timeout",
    "internal_error",
    "overloaded",
]
WarningCode = Literal[
    "rank_deficient",
    "ill_conditioned",
    "large_offset",
    "perfect_fit",
    "no_residual_df",
    "constant_target",
    "rows_dropped",
    "column_ignored",
    "not_estimable",
    "weight_needed",
    "binary_target",
    "separation",
    "overdispersed",
    "not_unique",
    "few_clusters",
    "single_cluster",
    "covariance_repaired",
    "weak_instruments",
    "at_bound",
    "path_end",
    "not_comparable",
    "unknown_level",
    "undefined",
]

_QUOTED_LENGTH = 60
_LISTED = 8


class Place(TypedDict, total=False):
    """Where in a request a fault lies. A problem document has these as members."""

    column: str
    row: int
    line: int
    option: str
    position: int
    file: str


def described(place: Place) -> str:
    """Name a cell's row for a message: by its line if it has one, and by its file."""
    row = f"line {place['line']}" if "line" in place else f"row {place['row']}"
    return f"{row} of {place['file']}" if "file" in place else row


class GramfitError(Exception):
    """Something that the caller can put right. `detail` says what and how."""

    def __init__(self, code: ErrorCode, detail: str, **place: Unpack[Place]) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.place = place

    def __str__(self) -> str:
        return self.detail

    def __reduce__(self) -> tuple[object, ...]:
        return GramfitError, (self.code, self.detail), {"place": self.place}

    def at(self, **place: Unpack[Place]) -> GramfitError:
        """Add to the error's place, and return the error so that it can be raised."""
        self.place.update(place)
        return self


class Notice(NamedTuple):
    """A warning that goes out with a result: a stable code, and a message for a person."""

    code: WarningCode
    message: str


def quoted(text: str) -> str:
    """Quote the caller's text for a message, cut short and with control characters escaped."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "…")


def printable(text: str) -> str:
    """Return text with its control characters escaped, since a terminal would obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listed(items: Sequence[str] | Sequence[int], total: int | None = None) -> str:
    """List the first few of `total` names or row numbers, and say how many more there are."""
    shown = [quoted(item) if isinstance(item, str) else str(item) for item in items[:_LISTED]]
    more = (len(items) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def places(first: Sequence[Place], total: int) -> str:
    """List the first few of `total` rows: by their lines if they have any, and by their files."""
    if "file" in first[0]:
        return ", ".join(map(described, first)) + " and more" * (total > len(first))
    unit: Literal["line", "row"] = "line" if "line" in first[0] else "row"
    return f"{unit}{'s' * (total > 1)} {listed([place[unit] for place in first], total)}"


def suggestion(given: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or "" if none is near."""
    # Matching takes time quadratic in length, so it sees only so much.
    names = {
        name[:_QUOTED_LENGTH].casefold(): name for name, _ in zip(known, range(2000), strict=False)
    }
    close = get_close_matches(given[:_QUOTED_LENGTH].casefold(), names, n=1)
    return f" Did you mean {quoted(names[close[0]])}?" if close else ""


def unknown_column(name: str, known: Sequence[str], **place: Unpack[Place]) -> GramfitError:
    """Return the refusal of a name that the table lacks, with a suggestion and its columns."""
    detail = (
        f"There is no column {quoted(name)}.{suggestion(name, known)} The columns are "
        f"{listed(known)}."
    )
    return GramfitError("unknown_column", detail, column=name).at(**place)
