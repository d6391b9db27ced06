"""The bounds on one request."""

from typing import NamedTuple, Unpack

from gramfit.errors import GramfitError, Place
from gramfit.runtime.job import raise_if_cancelled, reserve


class Limits(NamedTuple):
    """Each is the setting GRAMFIT_<NAME>."""

    max_body_bytes: int = 128 * 2**20
    max_stream_bytes: int = 16 * 2**30
    max_columns: int = 1000
    max_degree: int = 20
    max_formula_length: int = 10_000
    max_formula_depth: int = 32
    max_groups: int = 100_000
    max_reply_values: int = 20_000_000
    max_solve_work: int = 10**11

    def exceeded(self, limit: str, what: str, remedy: str, **place: Unpack[Place]) -> GramfitError:
        """Return the refusal that names a limit, its setting and the remedy."""
        value, setting = getattr(self, limit), f"GRAMFIT_{limit.upper()}"
        detail = f"{what}, which is more than the limit of {value:,} ({setting}) allows. {remedy}"
        return GramfitError("too_large", detail, **place)

    def check_size(self, limit: str, size: int) -> None:
        """Refuse data of more bytes than the named limit."""
        if size > getattr(self, limit):
            remedy = "Send fewer rows or columns."
            if limit == "max_body_bytes":
                remedy = "Send it as CSV, NDJSON, Arrow or Parquet, which are streamed."
            raise self.exceeded(limit, f"The data has at least {size:,} bytes", remedy)

    def check_reply(self, values: int, remedy: str) -> None:
        """Refuse a reply of too many numbers, or else reserve the memory for it."""
        if values > self.max_reply_values:
            raise self.exceeded(
                "max_reply_values", f"The reply would hold {values:,} numbers", remedy
            )
        # Each is held as a float64, perhaps as a Python object, and as text.
        reserve("reply", 40 * values)

    def check_work(self, steps: int, remedy: str) -> None:
        """Refuse work of too many arithmetic steps."""
        if steps > self.max_solve_work:
            raise self.exceeded("max_solve_work", f"The fits would take {steps:,} steps", remedy)


class Work:
    """Counts work that is known only as it goes, such as an iteration's, against the limit."""

    def __init__(self, limits: Limits, remedy: str) -> None:
        self._limits, self._remedy, self._steps = limits, remedy, 0

    def spend(self, steps: int) -> None:
        """Call before taking so many more steps. It also raises if nobody is waiting any more."""
        raise_if_cancelled()
        self._steps += steps
        self._limits.check_work(self._steps, self._remedy)
