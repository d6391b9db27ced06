"""The bounds on one request."""

from typing import NamedTuple, Unpack

from app.errors import GramfitError, Place


class Limits(NamedTuple):
    """Each is the setting GRAMFIT_<NAME>."""

    max_body_bytes: int = 128 * 2**20
    max_columns: int = 1000
    max_degree: int = 20
    max_formula_length: int = 10_000
    max_formula_depth: int = 32

    def exceeded(self, limit: str, what: str, remedy: str, **place: Unpack[Place]) -> GramfitError:
        value, setting = getattr(self, limit), f"GRAMFIT_{limit.upper()}"
        detail = f"{what}, which is more than the limit of {value:,} ({setting}) allows. {remedy}"
        return GramfitError("too_large", detail, **place)
