"""How well predictions match what was then observed."""

import math

import numpy as np

from gramfit.arrays import Floats


class Score:
    """Gathers the errors of rows that have both a prediction and a target, all weighted alike."""

    def __init__(self) -> None:
        self.n = self.undefined = 0
        self.deviance: float | None = None
        # Each is a root of a sum of squares, which cannot overflow before the errors themselves do.
        self._errors = self._spread = 0.0
        self._mean = self._mean_absolute = 0.0

    def add(self, observed: Floats, predicted: Floats) -> None:
        """Take in some rows."""
        with np.errstate(all="ignore"):
            errors = observed - predicted
            if math.isnan(errors.sum()):
                usable = ~np.isnan(errors)
                observed, errors = observed[usable], errors[usable]
            if not (size := len(errors)):
                return
            mean, share = float(observed.mean()), size / (self.n + size)
            # Chan's update, from each part's own mean, so that a large offset costs no digits.
            between = abs(mean - self._mean) * math.sqrt(self.n * share)
            self._spread = math.hypot(self._spread, _length(observed - mean), between)
            self._errors = math.hypot(self._errors, _length(errors))
            self._mean += share * (mean - self._mean)
            self._mean_absolute += share * (float(np.abs(errors).mean()) - self._mean_absolute)
        self.n += size

    def add_deviances(self, deviances: Floats) -> None:
        """Take in a family's deviance of some rows, which is NaN in those that do not count."""
        self.deviance = (self.deviance or 0.0) + float(np.nansum(deviances))

    @property
    def rmse(self) -> float:
        """Return the root of the mean squared error."""
        return self._errors / math.sqrt(self.n) if self.n else math.nan

    @property
    def mae(self) -> float:
        """Return the mean absolute error."""
        return self._mean_absolute if self.n else math.nan

    @property
    def r_squared(self) -> float:
        """Return the share explained of these rows' variation about their own mean."""
        varies = self._spread > 1e-15 * abs(self._mean) * math.sqrt(self.n)
        ratio = self._errors / self._spread if varies else math.nan
        return 1 - ratio * ratio


def _length(values: Floats) -> float:
    squares = float(np.einsum("i,i", values, values))
    if 1e-290 < squares < math.inf or not (largest := float(np.abs(values).max())):
        return math.sqrt(squares)
    return largest * float(np.linalg.norm(values / largest))
