"""Clusters in several columns, and the warnings about clusters."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

from gramfit.stats.numbering import Partitions
from gramfit.table import Labels, WholeLevels
from tests.estimators.test_absorbed import of, panel
from tests.stats.test_against_statsmodels import seeds
from tests.support.calls import codes, field, predict, refusal
from tests.support.digits import assert_digits, assert_same


@given(
    seeds,
    st.sampled_from([["firm", "site"], ["year", "desk"], ["site", "year", "firm"]]),
    st.booleans(),
)
def test_against_the_sum_of_one_way_sandwiches(seed, columns, logistic):
    frame = panel(seed)
    frame = frame.assign(y=1.0 * (frame.y > frame.y.median())) if logistic else frame
    family = sm.families.Binomial() if logistic else sm.families.Gaussian()
    model, wanted = smf.glm("y ~ a + b + c", frame, family=family), np.zeros((4, 4))
    for size in range(1, len(columns) + 1):
        for way in combinations(columns, size):
            cells = {"groups": frame.groupby(list(way)).ngroup(), "use_correction": False}
            found = model.fit(cov_type="cluster", cov_kwds=cells, tol=1e-14)
            wanted -= (-1) ** size * found.cov_params().to_numpy()
    counts = [frame[column].nunique() for column in columns]
    wanted *= min(counts) / (min(counts) - 1) * (1 if logistic else 149 / 146)
    values, axes = np.linalg.eigh(wanted)
    options = {"family": "binomial" if logistic else "gaussian", "include": ["covariance"]}
    ours = of(frame, "y ~ a + b + c", standard_errors="cluster", cluster=columns, **options)
    assert_digits(
        ours["covariance"]["matrix"], axes * np.maximum(values, 0) @ axes.T, 7, values[-1]
    )
    assert ("covariance_repaired" in codes(ours)) == (values[0] < 0)
    assert ours["inference"]["clusters"] == counts
    assert ours["inference"]["df"] == (None if logistic else min(counts) - 1)


def test_a_model_keeps_its_clusters():
    options = {"standard_errors": "cluster", "cluster": ["site", "firm"], "predict_at": [1]}
    reply = of(panel(0), "y ~ a", include=["model"], **options)
    again = predict(model=reply["model"], predict_at=[1])
    assert again["inference"] == reply["inference"]
    assert_same(again["predictions"], reply["predictions"])


def test_few_clusters_warn():
    assert codes(of(panel(0), "y ~ a", standard_errors="cluster", cluster="year")) == [
        "few_clusters"
    ]
    assert codes(of(panel(0), "y ~ a", standard_errors="cluster", cluster="site")) == []


@pytest.mark.parametrize("treated", [[0], [17], [0, 17]])
@pytest.mark.parametrize("formula", ["y ~ a + on:post", "y ~ a + on:post | site + year"])
def test_a_term_that_varies_in_one_cluster_warns(treated, formula, small_blocks):
    frame = panel(0, 300)
    frame = frame.assign(on=1 * frame.site.isin(treated), post=1 * (frame.year > 2001))
    small_blocks(11)
    reply = of(frame, formula, standard_errors="cluster", cluster="site")
    assert codes(reply) == ["single_cluster"] * (len(treated) == 1)
    assert all(
        "'on:post'" in own["message"] and "'a'" not in own["message"] for own in reply["warnings"]
    )
    assert None not in field(reply, "std_error")


def test_a_column_twice_is_refused():
    error = refusal(of, panel(0), "y ~ a", standard_errors="cluster", cluster=["site", "site"])
    assert error.place["option"] == "cluster"


@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9), min_size=1, unique=True),
        ),
        max_size=6,
    )
)
def test_a_label_has_one_number_whether_it_comes_as_text_or_not(blocks):
    partitions, numbers = Partitions([("id",)]), {}
    for as_text, ids in blocks:
        levels = [*map(str, ids)] if as_text else WholeLevels(np.array(ids))
        [found] = partitions.of({"id": Labels(np.arange(len(ids)), levels)})
        assert found.tolist() == [numbers.setdefault(own, len(numbers)) for own in ids]
