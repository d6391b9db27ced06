"""The service's calls without HTTP, from JSON to JSON, for tests that make thousands."""

import orjson
import pytest

from app.errors import GramfitError
from app.limits import Limits
from app.service import fitting
from app.service.dataset import read_json


def fit(**request):
    options, data = read_json(fitting.encode(request), {})
    return orjson.loads(fitting.encode(fitting.fit(options, data, Limits())))


def refusal(call=fit, /, **request):
    with pytest.raises(GramfitError) as caught:
        call(**request)
    return caught.value


def field(reply, name):
    return [coefficient[name] for coefficient in reply["coefficients"]]


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]
