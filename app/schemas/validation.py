"""Validates a request, and turns pydantic's first complaint into one of ours."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

import pydantic

from app.errors import GramfitError, quoted, suggestion

Model = TypeVar("Model", bound=pydantic.BaseModel)

# What other tools call our options.
_ELSEWHERE = {
    "fit_intercept": "intercept",
    "add_constant": "intercept",
    "sample_weight": "weights",
    "cov_type": "standard_errors",
    "robust": "standard_errors",
    "maxlags": "lags",
    "newdata": "predict_at",
    "data": "rows",
    "deg": "degree",
    "order": "degree",
    "level": "confidence",
}


@cache
def fields_of(model: type[pydantic.BaseModel]) -> frozenset[str]:
    return frozenset(model.model_fields)


def options_from_query(
    pairs: Iterable[tuple[str, str]], model: type[pydantic.BaseModel]
) -> dict[str, Any]:
    """A repeated name makes a list."""
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    _refuse_unknown(lists, fields_of(model))
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}


def validate(model: type[Model], body: Mapping[str, Any], query: Mapping[str, Any]) -> Model:
    """A null stands for an option's default."""
    given = {name: value for name, value in body.items() if value is not None}
    if not (known := fields_of(model)).issuperset(body):
        _refuse_unknown(body, known)
    for name in query:
        if name in given:
            detail = f"{name} is given both in the body and in the query string. Remove one."
            raise GramfitError("invalid_option", detail, option=name)
    given.update(query)
    try:
        return model.model_validate(given)
    except pydantic.ValidationError as error:
        raise _translated(error) from None


def _refuse_unknown(given: Mapping[str, Any], known: frozenset[str]) -> None:
    for name in given:
        if name not in known:
            meant = _ELSEWHERE.get(name, name)
            advice = (
                suggestion(meant, sorted(known)) or f" The options are {', '.join(sorted(known))}."
            )
            raise GramfitError(
                "invalid_option", f"There is no option {quoted(name)}.{advice}", option=name
            )


def _translated(error: pydantic.ValidationError) -> GramfitError:
    first = error.errors(include_url=False)[0]
    option, value = str(first["loc"][0]), first["input"]
    detail = f"{option} is not valid. {first['msg'].removeprefix('Value error, ')}."
    if first["type"] == "literal_error" and isinstance(value, str):
        detail += suggestion(value, first["ctx"]["expected"].split("'")[1::2])
    if option == "confidence" and first["type"] == "less_than":
        detail += " For 95%, give 0.95."
    return GramfitError("invalid_option", detail, option=option)
