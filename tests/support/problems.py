"""Generated regression problems, with the offsets, units and weights that break other solvers."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests.support.exact import ExactFit, powers


class Problem(NamedTuple):
    columns: dict
    options: dict

    def request(self, rows=slice(None)):
        columns = {name: values[rows].copy() for name, values in self.columns.items()}
        return {"columns": columns, **self.options}

    def design(self, columns=None):
        features = [v for name, v in (columns or self.columns).items() if name.startswith("x")]
        return powers(features, self.options["degree"], self.options["intercept"])

    def exact(self):
        return ExactFit(self.design(), self.columns["y"], self.columns.get("w"))


@st.composite
def wild_problems(draw, most_rows=40, most_degree=4, weight_spans=(0, 0, 1, 4)):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    features, degree = draw(st.integers(1, 3)), draw(st.integers(1, most_degree))
    intercept = draw(st.sampled_from([True, True, True, False]))
    rows = draw(st.integers(features * degree + 6, most_rows))
    # Noise stays above the rounding of the largest offset, below which a fit counts as perfect.
    columns, signal = {}, rng.normal(size=rows) * 10.0 ** draw(st.integers(-2, 1))
    for index in range(features):
        spread = rng.normal(size=rows)
        # Without an intercept nothing can be shifted, and an offset is real ill-conditioning.
        offset = draw(st.sampled_from([0, 3, -1e3, 1e6, 1.7e9] if intercept else [0, 3, -30]))
        columns[f"x{index}"] = (spread + offset) * 10.0 ** draw(st.integers(-40, 40))
        signal += np.polyval(rng.normal(size=degree + 1), spread)
    offset = draw(st.sampled_from([0, 50, 1e7]))
    columns["y"] = (signal + offset) * 10.0 ** draw(st.integers(-60, 60))
    options = {"degree": degree, "intercept": intercept}
    if span := draw(st.sampled_from(weight_spans)):
        unit = 10.0 ** draw(st.integers(-50, 50))
        columns["w"], options["weights"] = 10.0 ** rng.uniform(-span, span, rows) * unit, "w"
    return Problem(columns, options)
