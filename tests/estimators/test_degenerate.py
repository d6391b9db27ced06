"""Every estimator, on tiny and degenerate tables, gives a reply or a refusal and nothing else."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from gramfit import summary
from gramfit.errors import GramfitError
from tests.support.calls import fit, predict

CELLS = [
    st.integers(0, 1),
    st.integers(0, 3) | st.none(),
    st.floats(0.1, 9),
    st.just(2),
    st.floats(1, 2).map(lambda value: value * 1e150),
    st.floats(-2, 2).map(lambda value: value * 1e-150),
    st.integers(0, 99).map(lambda value: value + 1.7e9),
]
FORMULAS = ["1", "a", "0 + a", "a * b", "C(g) + a + offset(b)", "poly(a, 3)"]
BARS = ["| g", "| g + h", "| g^h", "| z ~ h", "| g | z ~ C(h)", "| z + g ~ C(h) + w"]
ESTIMATORS = [
    {"family": "binomial"},
    {"family": "poisson"},
    {"family": "gamma"},
    {"loss": "huber"},
    {"loss": "quantile"},
    {"penalty": 0.1},
    {"penalty": 0},
    {"penalty": "cv", "folds": 2, "l1_ratio": 0.5, "standardize": False},
    {"penalty": 0.1, "family": "poisson"},
    {"penalty": 0.1, "bounds": {"*": [1, 2]}},
    {"bounds": {"*": [0, None]}},
    {"bounds": {"*": [1, 1], "intercept": [0, 0]}},
]
ERRORS = [{}, {}, {"standard_errors": "HC1"}, {"standard_errors": "cluster", "cluster": ["g", "h"]}]


@st.composite
def requests(draw):
    rows = draw(st.integers(1, 14))
    kinds = {name: draw(st.sampled_from(CELLS)) for name in "abzy"}
    kinds |= {"g": st.integers(0, 2), "h": st.integers(0, 3), "w": st.sampled_from([0, 1, 3, 1e9])}
    columns = {
        name: draw(st.lists(own, min_size=rows, max_size=rows)) for name, own in kinds.items()
    }
    chosen = draw(st.sampled_from(BARS + ESTIMATORS))
    bar, options = (chosen, {}) if isinstance(chosen, str) else ("", chosen)
    return {
        "columns": columns,
        "formula": f"y ~ {draw(st.sampled_from(FORMULAS))} {bar}",
        "weights": draw(st.sampled_from([None, "w"])),
        "include": ["model", "residuals"],
        **options,
        **draw(st.sampled_from(ERRORS)),
    }


@settings(max_examples=5 * settings.default.max_examples)
@given(requests())
def test_a_model_predicts_its_own_fitted_values(request):
    try:
        reply = fit(**request)
    except GramfitError:
        return
    assert reply["formula"] in summary(reply)
    predicted = []
    with suppress(GramfitError):
        found = predict(model=reply["model"], columns=request["columns"], unknown_levels="null")
        predicted = found["predictions"]["value"]
    size = max(abs(value or 0) for name in "abzy" for value in request["columns"][name])
    for fitted, value in zip(reply["residuals"]["fitted"], predicted, strict=False):
        if fitted is not None and value is not None:
            assert abs(fitted - value) <= 1e-6 * max(size, abs(value), 1)
