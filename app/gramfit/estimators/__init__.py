"""The ways of fitting a model. Each takes design data and its own options, and returns a fit."""

from typing import ClassVar, Protocol

from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit


class Estimator(Protocol):
    """A way of fitting a model.

    Each is a frozen dataclass whose fields are its own options, under their names in a request.
    """

    # It passes over the rows again, so they must be kept even if that takes a temporary file.
    needs_rows: ClassVar[bool]
    # Its fit is the one that `model.batch` computes, so that many can be solved in one call.
    batched: ClassVar[bool]

    def fit(self, data: DesignData) -> Fit:
        """Fit the model to the data."""
