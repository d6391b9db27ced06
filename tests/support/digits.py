"""The one way in which tests compare numbers."""

import numpy as np


def assert_digits(got, wanted, digits, floor=0.0):
    """Each entry has `digits` correct digits of its own size, or of `floor` if that is larger.

    None and NaN only match each other.
    """
    got, wanted = np.array(got, float), np.array(wanted, float)
    assert got.shape == wanted.shape, f"shape {got.shape}, wanted {wanted.shape}"
    allowed = 10.0**-digits * np.maximum(np.abs(wanted), floor)
    right = (np.abs(got - wanted) <= allowed) | (np.isnan(got) & np.isnan(wanted))
    assert right.all(), f"got {got[~right]!r}, wanted {wanted[~right]!r} to {digits} digits"


def assert_same(got, wanted, digits=12, where="reply"):
    """Two JSON documents, whose numbers agree to `digits` on the scale of the list they are in."""
    if isinstance(wanted, dict):
        assert got.keys() == wanted.keys(), where
        for key in wanted:
            assert_same(got[key], wanted[key], digits, f"{where}.{key}")
    elif isinstance(wanted, list):
        assert len(got) == len(wanted), where
        if all(type(value) is float or value is None for value in wanted):
            floor = 1e-3 * max((abs(value) for value in wanted if value), default=0)
            assert_digits(got, wanted, digits, floor)
        else:
            for index, pair in enumerate(zip(got, wanted, strict=True)):
                assert_same(*pair, digits, f"{where}[{index}]")
    elif type(wanted) is float:
        # A p-value is the exponential of its statistic, and has that many fewer digits.
        assert got is not None, where
        assert_digits(got, wanted, digits - 3 * where.endswith("p_value"))
    else:
        assert got == wanted, f"{where}: {got!r}, wanted {wanted!r}"
