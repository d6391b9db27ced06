"""JSON bodies: every form gives one answer, and none is misread."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gramfit.errors import GramfitError
from gramfit.readers.json.document import decode
from gramfit.readers.json.texts import Texts, texts_in
from tests.support.calls import codes, field, fit
from tests.support.server import problem_in

X, Y = [0, 1, 2, 3.5], [1.5, 2, 5, 8]
PAIRS = [list(pair) for pair in zip(X, Y, strict=True)]
RECORDS = [{"x": x, "y": y} for x, y in PAIRS]


@pytest.mark.parametrize(
    "body",
    [
        {"points": PAIRS},
        {"points": RECORDS},
        {"rows": RECORDS},
        {"columns": {"y": Y, "x": X}},
        {"x": ["0", 1, " 200% ", "$3.50"], "y": Y},
        {"x": [False, True, 2, 3.5], "y": Y, "degree": None},
        PAIRS,
        RECORDS,
    ],
)
@pytest.mark.parametrize(
    "media_type", ["", "application/x-www-form-urlencoded", "application/json"]
)
def test_every_form_gives_one_answer(client, body, media_type):
    headers = {"content-type": media_type} if media_type else {}
    assert client.post("/v1/fit", content=json.dumps(body), headers=headers).json() == fit(x=X, y=Y)


def test_options_may_be_in_the_query_string(client):
    reply = client.post("/v1/fit?degree=2&predict_at=4&predict_at=5&include=anova", json=PAIRS)
    assert reply.json() == fit(points=PAIRS, degree=2, predict_at=[4, 5], include=["anova"])


def test_gaps_and_text_columns_are_reported():
    rows = [*({**record, "note": "a"} for record in RECORDS), {"x": 9}, {"x": "NA", "y": 1}]
    reply = fit(rows=rows)
    assert field(reply, "estimate") == field(fit(x=X, y=Y), "estimate")
    assert codes(reply) == ["column_ignored", "rows_dropped"]
    assert "rows 4, 5. The gaps are in 'x' (1), 'y' (1)." in reply["warnings"][1]["message"]


def test_labels_keep_their_spelling():
    ids = [1234567890123456789, 1234567890123456788] * 2
    columns = {"id": ids, "code": ["007", "7", "7", "007"], "y": Y}
    terms = field(fit(columns=columns, formula="y ~ C(id) + C(code)"), "term")
    assert terms == ["intercept", "id[1234567890123456789]", "code[7]"]


@pytest.mark.parametrize(
    ("body", "status", "code", "place"),
    [
        ("", 400, "malformed_body", {}),
        ('{"x": [1, 2', 400, "malformed_body", {}),
        ('{"x": [1, Infinity], "y": [1, 2]}', 400, "malformed_body", {}),
        ("[" * 5000 + "]" * 5000, 400, "malformed_body", {}),
        (b'{"target": "\xff"}', 400, "malformed_body", {}),
        ("{}", 422, "invalid_data", {}),
        ("3", 422, "invalid_data", {}),
        ('{"x": [1], "y": [1], "points": [[1, 1]]}', 422, "invalid_data", {}),
        ('{"x": [1, 2], "y": [1]}', 422, "invalid_data", {}),
        ('{"x": [1, 2], "x": [3, 4], "y": [1, 2]}', 422, "invalid_data", {}),
        ('[{"x": 1, "x": 2, "y": 1}]', 422, "invalid_data", {}),
        ('{"x": [[1, 2], [3], [4, 5, 6]], "y": [1, 2, 3]}', 422, "invalid_data", {"row": 1}),
        ('{"x": [[1, 2], [3, [4]]], "y": [1, 2]}', 422, "invalid_data", {"row": 1}),
        ('{"x": [1, [2]], "y": [1, 2]}', 422, "invalid_data", {"row": 1, "column": "x"}),
        ('{"x": [1, 2, "a"], "y": [1, 2, 3]}', 422, "invalid_value", {"row": 2, "column": "x"}),
        ('{"x": [1, 1e999], "y": [1, 2]}', 422, "invalid_value", {"row": 1, "column": "x"}),
        ('{"points": [[1, 2], [2, 3]], "weights": [1, -1]}', 422, "invalid_value", {"row": 1}),
        ('{"points": [[1, 2], [2, null]], "missing": "error"}', 422, "missing_value", {"row": 1}),
        ('{"points": []}', 422, "no_rows", {}),
        ('{"points": [[1, null]]}', 422, "no_rows", {}),
        ('{"columns": {"a": [1], "b": [2]}}', 422, "unknown_column", {"column": "y"}),
        ('{"points": [[1, 2]], "degre": 2}', 422, "invalid_option", {"option": "degre"}),
        ('{"points": [[1, 2]], "confidence": 95}', 422, "invalid_option", {"option": "confidence"}),
        ('{"points": [[1, 2]], "formula": "y ~ x", "degree": 1}', 422, "invalid_option", {}),
        ('{"points": [[1, 2]], "degree": 21}', 413, "too_large", {}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_a_problem_that_names_the_place(client, body, status, code, place):
    problem = problem_in(client.post("/v1/fit", content=body), status, code)
    assert place.items() <= problem.items()


def plain(value):
    """With arrays as lists, and NaN as the null that it came from."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Texts):
        value = [[*value.labels.levels, None][code] for code in value.labels.codes]
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if value != value else value


_numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53)
_values = st.recursive(
    _numbers | _numbers | st.none() | st.booleans() | st.text('[]{}",:\\a'),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from('xyz["'), inner),
)
_matrices = st.integers(0, 3).flatmap(
    lambda width: st.lists(st.lists(_numbers | st.none(), min_size=width, max_size=width))
)


@given(
    value=_values | st.fixed_dictionaries({"x": _matrices, "y": st.lists(_numbers | st.none())}),
    indent=st.sampled_from([None, 1]),
    piece=st.sampled_from([1, 30, 10**6]),
    damage=st.none() | st.tuples(st.integers(0, 999), st.sampled_from(["", *'[],"1 '])),
)
def test_decoding_agrees_with_the_standard_library(monkeypatch, value, indent, piece, damage):
    monkeypatch.setattr("gramfit.readers.json.numbers._PIECE", piece)
    text = json.dumps(value, indent=indent)
    if damage:
        at = damage[0] % len(text)
        text = text[:at] + damage[1] + text[at + 1 :]
    try:
        wanted = json.loads(text)
    except ValueError:
        with pytest.raises(GramfitError):
            decode(text.encode(), "xy")
    else:
        # Damage can make a number that float64 does not hold, which is kept as its text.
        wholes = re.findall(r"(?<![\d.])\d+(?![\d.e])", text)
        if (not damage or damage[1] not in ("", "1")) and all(int(n) <= 2**53 for n in wholes):
            assert plain(decode(text.encode(), "xy")) == wanted


@given(
    st.lists(st.none() | st.text('a"\\,é]', max_size=3), min_size=1),
    st.booleans(),
    st.integers(0, 99),
)
def test_texts_are_encoded_or_left_alone(items, escaped, damage):
    text = json.dumps(items, ensure_ascii=escaped).encode()
    assert plain(texts_in(memoryview(text), len(items))) == items
    at = 1 + damage % (len(text) - 2)
    text = text[:at] + text[at + 1 :]
    found = texts_in(memoryview(text), len(items) + 9)
    assert found is None or plain(found) == json.loads(text)


@pytest.mark.parametrize(
    "name", ["x", "y", "points", "rows", "weights", "predict_at", "solve_for", "features"]
)
@pytest.mark.parametrize("item", ["7", "text", {"x": 1, "y": 2}, None])
def test_a_long_list_is_taken_as_a_short_one_is(client, name, item):
    def outcome(size):
        data = {} if name in ("points", "rows") else {"x": list(range(size)), "y": [1] * size}
        response = client.post("/v1/fit", json={**data, name: [item] * size})
        return response.status_code, response.json().get("code")

    assert outcome(5000) == outcome(20) or name == "features"
    assert outcome(5000)[0] < 500
