"""The service's calls without HTTP, from JSON to JSON, for tests that make thousands."""

import io
from functools import partial

import orjson
import pytest

from gramfit.errors import GramfitError
from gramfit.readers.formats import file_of
from gramfit.reporting.encoding import encode
from gramfit.runtime.limits import Limits
from gramfit.service import calls


def answer(call, /, **request):
    return orjson.loads(encode(calls.answer_json(call, encode(request), {}, Limits())))


fit, groups, rolling = (partial(answer, call) for call in (calls.FIT, calls.GROUPS, calls.ROLLING))
predict, update = partial(answer, calls.PREDICT), partial(answer, calls.UPDATE)
merge, compare, targets = (partial(answer, c) for c in (calls.MERGE, calls.COMPARE, calls.TARGETS))


def fit_file(*contents, name="", call=calls.FIT, limits=Limits(), **options):  # noqa: B008
    """Each content is a file: text, or bytes of any format."""
    datas = [content.encode() if isinstance(content, str) else content for content in contents]
    files = [
        file_of(name or f"part{index}", "", data[:9999], partial(io.BytesIO, data))
        for index, data in enumerate(datas)
    ]
    return orjson.loads(encode(calls.answer_files(call, files, options, limits)))


def refusal(call=fit, /, *contents, **request):
    with pytest.raises(GramfitError) as caught:
        call(*contents, **request)
    return caught.value


def field(reply, name):
    return [coefficient[name] for coefficient in reply["coefficients"]]


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]
