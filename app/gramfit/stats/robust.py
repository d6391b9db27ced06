"""Sandwich estimates of the covariance.

In the fit's orthonormal directions the bread is the identity, so the design's conditioning does
not enter. Each meat is a sum of outer products: of the rows' scores, or of their totals over
sliding windows.
"""

import math

import numpy as np

from gramfit.arrays import Floats
from gramfit.solver.outer_products import add_vectors, empty_sums, root_of
from gramfit.stats.inference import Covariance, ErrorKind
from gramfit.stats.influence import Influence

# Each of White's kinds divides a squared residual by this power of one less its leverage.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def _scores(influence: Influence, inflation: Floats | float = 1.0) -> Floats:
    return influence.directions * (influence.weights * influence.residuals * inflation)


class Heteroskedastic:
    """Gathers White's sandwich, which allows each row its own variance.

    HC0 weights each row by e², HC1 by e² n/(n-k), HC2 by e²/(1-h) and HC3 by e²/(1-h)².
    """

    def __init__(self, kind: ErrorKind, rank: int) -> None:
        self._kind = kind
        self._sums = empty_sums(rank)
        self._unknown: list[Floats] = []
        self.forced_rows: list[int] = []

    def add(self, influence: Influence) -> None:
        """Take in the next rows."""
        inflation: Floats | float = 1.0
        if power := LEVERAGE_POWERS[self._kind]:
            forced = influence.one_minus_leverage == 0
            one_minus_leverage = np.where(forced, 1.0, influence.one_minus_leverage)
            inflation = 1 / np.sqrt(one_minus_leverage**power)
            if forced.any():
                # Their scores are 0/0. Whatever depends on them has no estimate of its variance.
                self._unknown.append(
                    influence.directions[:, forced] * np.sqrt(influence.weights[forced])
                )
                self.forced_rows += influence.rows[forced].tolist()
        add_vectors(self._sums, _scores(influence, inflation * np.sqrt(influence.counts)))

    def covariance(self, classical: Covariance, n: int, df: float) -> Covariance:
        """Return the sandwich of all `n` rows, which leave `df` to the residuals."""
        factor = n / (df or math.nan) if self._kind == "HC1" else 1.0
        unknown = np.hstack(self._unknown) if self._unknown else None
        return classical._replace(root=root_of(self._sums) * math.sqrt(factor), unknown=unknown)


class NeweyWest:
    """Gathers the Newey-West (HAC) sandwich from rows in time order, with no small-sample factor.

    Bartlett's weight 1 - j/(lags+1) is the share of windows of lags+1 rows that hold two rows j
    apart. Summing over windows takes the same time for any number of lags.
    """

    def __init__(self, lags: int, rank: int) -> None:
        self._lags = lags
        self._sums = empty_sums(rank)
        # The rows that the next window reaches back to, and those that have come since.
        self._pending = [np.zeros((rank, lags))]
        self._waiting = 0

    def add(self, influence: Influence) -> None:
        """Take in the next rows."""
        self._pending.append(_scores(influence))
        self._waiting += len(influence.rows)
        if self._waiting >= self._lags:
            self._add_windows()

    def _add_windows(self) -> None:
        scores, lags = np.hstack(self._pending), self._lags
        running = np.cumsum(scores, axis=1)
        windows = running[:, lags:].copy()
        windows[:, 1:] -= running[:, : -lags - 1]
        add_vectors(self._sums, windows if lags else scores)
        self._pending, self._waiting = [scores[:, scores.shape[1] - lags :].copy()], 0

    def covariance(self, classical: Covariance, n: int, df: float) -> Covariance:
        """Return the sandwich of all `n` rows."""
        if self._lags:
            self._pending.append(np.zeros((self._sums.shape[1], self._lags)))
            self._add_windows()
        return classical._replace(root=root_of(self._sums) / math.sqrt(self._lags + 1))
