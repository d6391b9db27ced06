"""The ways of fitting a model. Each takes design data and its own options, and returns a fit."""

from abc import ABC, abstractmethod
from typing import ClassVar

from gramfit.design.specification import Specification
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit
from gramfit.model.selection import Domain


class Estimator(ABC):
    """A way of fitting a model.

    Each is a frozen dataclass whose fields are its own options, under their names in a request.
    """

    # It passes over the rows again, so they must be kept even if that takes a temporary file.
    needs_rows: ClassVar[bool] = False
    # It holds something for each row, so the rows cannot stay on the workers of a cluster.
    holds_rows: ClassVar[bool] = False
    # Its fit is the one that `model.batch` computes, so that many can be solved in one call.
    batched: ClassVar[bool] = False

    @property
    def path_length(self) -> int:
        """Return how many further fits its reply may describe."""
        return 0

    def domains(self, spec: Specification) -> tuple[Domain, ...]:
        """Return what it requires of each row's values."""
        return ()

    @abstractmethod
    def fit(self, data: DesignData) -> Fit:
        """Fit the model to the data."""
