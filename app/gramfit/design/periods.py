"""Refuses a wave on dates whose period is too short for those dates to show."""

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.expression import number_text
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, quoted
from gramfit.runtime.job import reserve
from gramfit.table import Block

# A spacing of exactly half the period must not be lost to the rounding of a date.
_ROUNDING = 1e-6


class Periods:
    """Keeps each wave's dates until two of them are within half its period."""

    def __init__(self, spec: Specification) -> None:
        self._unit = spec.options.time_unit
        self._doubtful: dict[tuple[str, float], Floats] = {
            (wave.args[0].text, wave.value): np.empty(0)
            for wave in (spec.variables if spec.dates else ())
            if wave.op == "sine" and wave.args[0].op == "column" and wave.args[0].text in spec.dates
        }

    def add(self, block: Block) -> None:
        """Take in some rows."""
        for name, period in list(self._doubtful):
            values = block.numbers[name].values
            self._add(name, period, values[~np.isnan(values)])

    def merge(self, other: Periods) -> None:
        """Take in what has been seen of other rows."""
        for key in list(self._doubtful):
            if key in other._doubtful:
                self._add(*key, other._doubtful[key])
            else:
                del self._doubtful[key]

    def check(self) -> None:
        """Refuse a period that is under twice the least spacing of all the dates."""
        for (name, period), dates in self._doubtful.items():
            if len(dates) > 1:
                unit = f"{self._unit}s"
                detail = (
                    f"fourier has a period of {number_text(period)} {unit}, but the dates in "
                    f"column {quoted(name)} are at least {np.diff(dates).min():.6g} {unit} "
                    "apart, so they "
                    f"cannot show such a wave. On dates a period counts {unit}, not rows. Give it "
                    'so, or as "day", "week" or "year".'
                )
                raise GramfitError("invalid_formula", detail, option="formula", column=name)

    def _add(self, name: str, period: float, more: Floats) -> None:
        dates = self._doubtful[name, period] = np.union1d(self._doubtful[name, period], more)
        reserve(f"dates {period}", 4 * dates.nbytes)
        if (2 * np.diff(dates) <= period * (1 + _ROUNDING)).any():
            del self._doubtful[name, period]
