"""Whatever the refusal of groups, windows, targets, a plot or a cluster advises, doing it works."""

import numpy as np
import orjson
import pytest
from distributed import LocalCluster

from gramfit.reporting.encoding import encode
from gramfit.reporting.tables import CSV as AS_CSV
from gramfit.runtime.limits import Limits
from gramfit.service import calls, cluster
from gramfit.service.plotting import scene_of
from tests.design.test_option_remedies import first_group, grouped, predicts, rolling, windows
from tests.readers.remedies import Remedy, by_words
from tests.readers.sample import ROWS, XGY, XY, G, X, Y, Z, assert_fit, dummies, put
from tests.service.test_saved_remedies import read_table
from tests.support.calls import refusal, targets
from tests.support.digits import assert_digits
from tests.support.tables import as_csv

XZY = {"x": X, "z": Z, "y": Y}
WITH_G = as_csv(XGY)
EAST = as_csv({name: cells[::3] for name, cells in XGY.items()})
LONG_LABELS = as_csv(XGY | {"g": [g * 999 for g in G]})
TIMED = XY | {"t": [*range(ROWS)]}
LINE, EAST_LINE = np.polyfit(X, Y, 1), np.polyfit(X[::3], Y[::3], 1)
WHOLE = [round(value) for value in Y]
EAST_ROW = {"g": "east", "x": 2}
SCENE = calls.PLOT._replace(run=scene_of)


def east_at_2(reply):
    predicts(np.polyval(EAST_LINE, 2))(reply["groups"][0]["fit"])


def last_of_west(reply):
    assert_digits(reply["estimates"][-1], np.polyfit(X[2::3][-5:], Y[2::3][-5:], 1)[::-1], 9)


def of_targets(*names, **options):
    return {"file": as_csv(XZY), "call": calls.TARGETS, "targets": list(names), **options}


def explains(*targets):
    def check(reply):
        for entry, y in zip(reply["targets"], targets, strict=True):
            assert_fit(entry["fit"], X, y=y)

    return check


def answered(call, request, **limits):
    return calls.answer_document(call, request, {}, Limits(**limits))


MUCH_ASKED = grouped(include="residuals", limits=Limits(max_reply_values=200))
UNKNOWN_KEY = grouped(predict_at=[EAST_ROW | {"g": "eats"}])
GROUPS = [
    Remedy(
        "This call needs group_by. Add it",
        {"file": WITH_G, "call": calls.GROUPS},
        {"group_by": "g"},
        first_group,
    ),
    Remedy("Send at least one", grouped("x,g,y\n", features="x"), {"file": WITH_G}, first_group),
    Remedy(
        "Send fewer groups, or fit",
        grouped(limits=Limits(max_solve_work=60)),
        {"file": EAST},
        first_group,
    ),
    Remedy("Send fewer groups, or ask", MUCH_ASKED, {"file": EAST}, first_group),
    Remedy("or ask less of each", MUCH_ASKED, {"include": None}, first_group),
    Remedy(
        "Shorten the labels of the groups",
        grouped(LONG_LABELS, limits=Limits(max_reply_values=999)),
        {"file": WITH_G},
        first_group,
    ),
    Remedy("Correct it or", UNKNOWN_KEY, {"predict_at": [EAST_ROW]}, east_at_2),
    Remedy(
        "or leave the row out",
        grouped(predict_at=[EAST_ROW, EAST_ROW | {"g": "south"}]),
        {"predict_at": [EAST_ROW]},
        east_at_2,
    ),
    Remedy(
        "Give every row all of its key",
        grouped(predict_at=[EAST_ROW, {"x": 3}], limits=Limits(max_solve_work=999)),
        {"predict_at": [EAST_ROW, {"g": "west", "x": 3}]},
        east_at_2,
    ),
    Remedy(
        "Ask for fewer predictions",
        grouped(predict_at=[EAST_ROW, *[{"x": 3}] * 99], limits=Limits(max_reply_values=999)),
        {"predict_at": [EAST_ROW]},
        east_at_2,
    ),
]

WINDOWS = [
    Remedy("Lower it", rolling(window=9, min_window=10), {"min_window": 5}, windows(X, 9)),
    Remedy("must be a number of rows", rolling(window="nine"), {"window": 9}, windows(X, 9)),
    Remedy(
        "say what they count with time_unit",
        rolling(as_csv(TIMED), window="PT9H", order_by="t"),
        {"time_unit": "hour"},
        windows(X, 9),
    ),
    Remedy(
        "Fill it in, so that the row has a place",
        rolling(
            as_csv(XY | {"t": put(TIMED["t"], None, 20)}), window=9, order_by="t", missing="error"
        ),
        {"file": as_csv(TIMED)},
        windows(X, 9),
    ),
    Remedy(
        "step, or fewer terms",
        rolling(window=9, degree=5, limits=Limits(max_solve_work=999)),
        {"degree": None},
        windows(X, 9),
    ),
    Remedy(
        "Shorten the labels of the groups",
        rolling(LONG_LABELS, window=5, group_by="g", limits=Limits(max_reply_values=3000)),
        {"file": WITH_G},
        last_of_west,
    ),
]

# Enough for one fit of one term, but not for two.
ONE_FIT = Limits(max_solve_work=500_000)
BOTH = explains(Y, Z)
TARGETS = [
    Remedy(
        "List it there", of_targets("y", target="z"), {"target": None, "targets": ["y", "z"]}, BOTH
    ),
    Remedy("twice. Remove it", of_targets("y", "z", "y"), {"targets": ["y", "z"]}, BOTH),
    Remedy(
        "Send them in several calls",
        of_targets("y", "z", features="x", limits=Limits(max_groups=1)),
        {"targets": "z"},
        explains(Z),
    ),
    Remedy(
        "write a dot for the target",
        of_targets("y", "z", formula="I(y - x) ~ x"),
        {"formula": "I(. - x) ~ x"},
        explains(np.subtract(Y, X), np.subtract(Z, X)),
    ),
    Remedy(
        "Write a dot in its place",
        of_targets("z", formula="y ~ x"),
        {"formula": ". ~ x"},
        explains(Z),
    ),
    Remedy(
        "Ask for fewer fits at once",
        of_targets("y", "z", features="x", standard_errors="HC3", limits=ONE_FIT),
        {"targets": "z"},
        explains(Z),
    ),
    Remedy(
        "at once, or fit fewer terms",
        of_targets(
            "y",
            formula=". ~ x + z + log(x) + log(z)",
            standard_errors="HC3",
            limits=ONE_FIT,
        ),
        {"formula": ". ~ x"},
        explains(Y),
    ),
]


@pytest.mark.parametrize("remedy", GROUPS + WINDOWS + TARGETS, ids=by_words)
def test_the_remedy_gives_the_right_fits(remedy):
    remedy.follow()


@pytest.mark.parametrize(
    ("change", "check"),
    [({"columns": XZY}, BOTH), ({"targets": ["y"]}, explains(Y))],
    ids=["corrected", "taken out"],
)
def test_a_target_of_text_is_corrected_or_taken_out(change, check):
    request = {"columns": XZY | {"z": G}, "targets": ["y", "z"]}
    detail = targets(**request)["targets"][1]["error"]["detail"]
    assert "Correct it, or take it out of targets" in detail
    check(targets(**request | change))


def test_a_table_of_fits_is_asked_for_without_predictions_or_as_json():
    request, tabular = {"columns": XGY, "group_by": "g"}, calls.GROUPS.giving(AS_CSV)
    asking = request | {"predict_at": [2]}
    assert "Drop predict_at, or ask for JSON" in refusal(answered, tabular, asking).detail
    assert_digits(read_table(answered(tabular, request))["estimate"][:2], EAST_LINE[::-1], 9)
    east_at_2(answered(calls.GROUPS, asking))


def test_an_option_that_a_plot_does_not_draw_is_dropped():
    request = XY | {"kind": "residuals"}
    detail = refusal(answered, SCENE, request | {"confidence": 0.9}).detail
    assert 'no effect on a plot of "residuals". Drop it' in detail
    assert_digits(answered(SCENE, request).residuals, Y - np.polyval(LINE, X), 9, 1)


def test_a_plot_marks_fewer_predictions():
    request = {"columns": XZY, "predict_at": [[2, 3]] * 201}
    assert "can mark 200 predictions. Give fewer rows" in refusal(answered, SCENE, request).detail
    scene = answered(SCENE, request | {"predict_at": [[2, 3]] * 200})
    wanted = np.linalg.lstsq(np.c_[np.ones(ROWS), X, Z], Y)[0] @ [1, 2, 3]
    assert_digits(scene.predicted.intervals[0], [wanted] * 200, 9)


def test_values_that_are_too_large_to_draw_are_drawn_in_other_units():
    huge = {"x": (np.subtract(X, 10) * 1.7e307).tolist(), "y": Y}
    assert "Change their units" in refusal(answered, calls.PLOT, huge).detail
    assert b"<svg" in answered(calls.PLOT, XY).content
    [curve] = answered(SCENE, XY).curves
    assert_digits(curve.intervals[0], np.polyval(LINE, curve.x), 9)


@pytest.fixture(scope="module")
def scheduler():
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "silence_logs": 60}
    with LocalCluster(
        host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0", **options
    ) as running:
        yield running.scheduler_address


@pytest.fixture
def on_cluster(scheduler, tmp_path):
    """A function that fits some columns of x there, each in a file with y."""

    def fit(*columns, **options):
        paths = [tmp_path / f"{index}.tsv" for index in range(len(columns))]
        for path, x in zip(paths, columns, strict=True):
            path.write_text(as_csv({"x": x, "y": WHOLE}, "\t"))
        pairs = [("formula", "y ~ x"), *options.items()]
        return orjson.loads(encode(cluster.fit(scheduler, paths, None, pairs, Limits())))

    return fit


def test_labels_that_are_numbers_in_one_file_are_declared(on_cluster):
    digits = ["1", "2"] * (ROWS // 2)
    assert "say so with column_types" in refusal(on_cluster, G, digits).detail
    reply = on_cluster(G, digits, column_types='{"x": "text"}')
    assert_fit(reply, *dummies(G + digits), y=WHOLE * 2)


def test_errors_that_a_cluster_cannot_give_are_dropped(on_cluster):
    detail = refusal(on_cluster, X, standard_errors="HC3").detail
    assert "a fit on a cluster has only sums. Drop it" in detail
    assert_fit(on_cluster(X), X, y=WHOLE)
