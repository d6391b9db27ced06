"""Questions that are put to a fit, once they have been read and checked."""

from typing import NamedTuple

from gramfit.arrays import Floats
from gramfit.design.formula.expression import Expression
from gramfit.errors import GramfitError
from gramfit.solver.products import NO_WEIGHTS
from gramfit.table import Block


class Queries(NamedTuple):
    """Rows to predict at, and values of the target to read back."""

    rows: Block | None = None
    row_weights: Floats = NO_WEIGHTS  # NaN where they are needed and not known
    targets: Floats | None = None
    target_weights: Floats = NO_WEIGHTS
    refuse_missing: bool = False
    null_for_unknown: bool = False  # a level that the fit has not seen is no error
    option: str | None = "predict_at"  # what gave the rows; None if they are the request's table
    # The fit's weights as arithmetic, where only an answer can give what that needs.
    weight_rule: Expression | None = None

    @property
    def size(self) -> int:
        """Return the number of answers that are wanted."""
        return len(self.row_weights) + len(self.target_weights)


NO_QUERIES = Queries()


def in_option(error: GramfitError, option: str | None) -> GramfitError:
    """Make a refusal of some rows say that an option gave them, and not the request's table."""
    if option is not None and not error.detail.startswith(f"In {option}"):
        error.detail = f"In {option}: {error.detail}"
        error.place.setdefault("option", option)
    return error
