"""The tools that the other tests rely on."""

import pytest

from tests.support.digits import assert_digits, assert_same
from tests.support.exact import ExactFit, powers


@pytest.mark.parametrize(
    ("got", "wanted"),
    [(1 + 2e-12, 1.0), (1e-300, 0.0), (None, 1.0), (1.0, None), ([1.0], [1.0, 1.0]), (-1.0, 1.0)],
)
def test_a_wrong_answer_is_rejected(got, wanted):
    with pytest.raises(AssertionError):
        assert_digits(got, wanted, 12)
    with pytest.raises(AssertionError):
        assert_same({"a": [{"b": got}]}, {"a": [{"b": wanted}]}, 12)


def test_the_exact_fit_matches_one_worked_by_hand():
    exact = ExactFit(powers([[0, 1, 2]]), [0, 1, 3])
    assert exact.estimates == [-1 / 6, 1.5]
    assert_digits(exact.errors, [(5 / 36) ** 0.5, (1 / 12) ** 0.5], 15)
    assert_digits(exact.r_squared(), 27 / 28, 15)
