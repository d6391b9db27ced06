"""What the robust estimators share: a number for each row, held in memory, beside the strips."""

import numpy as np

from gramfit.arrays import Floats
from gramfit.model.design_data import DesignData
from gramfit.model.fit import solved
from gramfit.model.reweighting import Reweighting
from gramfit.model.strips import Strip, Strips
from gramfit.runtime.job import reserve
from gramfit.solver.moments import Moments
from gramfit.stats.quantiles import median_size

# So many numbers are held for each row at once.
_HELD = 10


def steps_for(data: DesignData) -> Reweighting:
    """Prepare for steps that are added to the coefficients of least squares."""
    design, plain = solved(data)
    return Reweighting(
        design, plain, data.sums.moments, data.limits, int(plain.exponents[-1]), may_round=True
    )


class ResidualRows:
    """Some strips, with each row's weight and count in one array."""

    def __init__(self, strips: Strips, steps: Reweighting) -> None:
        self.strips, self.steps = strips, steps
        sizes, weights, counts = zip(
            *strips.map(lambda s: (s.size, s.weights, s.counts)), strict=True
        )
        self.size = sum(sizes)
        reserve("residuals", 8 * _HELD * self.size)
        self.weights: Floats | float = 1.0 if np.isscalar(weights[0]) else np.concatenate(weights)
        self.counts: Floats | float = 1.0 if np.isscalar(counts[0]) else np.concatenate(counts)

    def residuals(self, working: Floats) -> Floats:
        """Return each row's residual, in the caller's units."""
        self.steps.spend(self.size // 4)
        return np.concatenate(list(self.strips.map(self.steps.residual(working).of)))

    def typical_target(self) -> float:
        """Return the median size of the target where it is not 0, which no outlier moves."""
        return median_size(np.concatenate(list(self.strips.map(lambda strip: strip.observed))))

    def moments(self, weights: Floats | float, response: Floats) -> Moments:
        """Sum the rows under other weights, with another response."""

        def summed(strip: Strip) -> Floats:
            rows = slice(strip.first, strip.first + strip.size)
            own = weights[rows] if isinstance(weights, np.ndarray) else weights
            return self.steps.summer.of(strip, own, response[rows])

        self.steps.spend(self.size)
        return self.steps.moments_of(self.strips.map(summed))
