"""Whatever a refusal of Python's own objects advises, doing it gives the right fit."""

import json

import pandas as pd
import pytest

import gramfit
from tests.readers.sample import CSV, XY, X, Y, assert_fit
from tests.support.calls import refusal

FRAME = pd.DataFrame(XY)
SHIFTED = FRAME["y"].set_axis(FRAME.index + 1)
UNALIGNED = {"x": FRAME["x"], "y": SHIFTED}

# The words, the arguments that are refused, and those that follow the advice.
REMEDIES = [
    ("The data is given twice", {"data": XY, "columns": XY}, {"data": XY}),
    ("Give a data frame as the first argument", {"x": FRAME}, {"data": FRAME, "target": "y"}),
    ("or a table as a dict of lists", {"data": CSV}, {"data": XY}),
    ("Put them in one data frame", UNALIGNED, {"data": FRAME}),
    ("use .to_numpy()", UNALIGNED, {name: v.to_numpy() for name, v in UNALIGNED.items()}),
    (
        "Rename one",
        {"data": {1: X, "1": Y}, "target": "1"},
        {"data": {"x": X, "1": Y}, "target": "1"},
    ),
]


@pytest.mark.parametrize(("words", "refused", "followed"), REMEDIES, ids=[r[0] for r in REMEDIES])
def test_the_remedy_gives_the_right_fit(words, refused, followed):
    assert words in refusal(gramfit.fit, **refused).detail
    assert_fit(gramfit.fit(**followed), X)


def test_a_file_is_given_as_a_path(tmp_path):
    (path := tmp_path / "data.csv").write_text(CSV)
    assert "Give a file as pathlib.Path" in refusal(gramfit.fit, str(path)).detail
    assert_fit(gramfit.fit(path), X)


def test_a_model_is_given_as_a_dict():
    text = json.dumps(gramfit.fit(FRAME[:9], include="model")["model"])
    assert "the dict that json.loads makes" in refusal(gramfit.update, text, FRAME[9:]).detail
    assert_fit(gramfit.update(json.loads(text), FRAME[9:]), X)
