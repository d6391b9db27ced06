"""Validates a request, and turns pydantic's first complaint into one of ours."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import pydantic
from pydantic.fields import FieldInfo

from gramfit.errors import GramfitError, quoted, suggestion
from gramfit.readers.json.document import decode
from gramfit.schemas.model import FORMAT
from gramfit.schemas.option_table import OPTIONS_OF
from gramfit.schemas.options import Data, Options, conflict

_DATA = frozenset(Data.model_fields)
_MAY_BE_JSON = frozenset(
    (
        "predict_at",
        "solve_for",
        "new_weights",
        "na_values",
        "column_types",
        "model",
        "models",
        "tests",
        "start",
        "bounds",
    )
)
# Other spellings of the members that hold a table.
_ALSO = {"X": "x", "Y": "y", "data": "rows"}
# What other tools call our options.
_ELSEWHERE = {
    "fit_intercept": "intercept",
    "add_constant": "intercept",
    "sample_weight": "weights",
    "cov_type": "standard_errors",
    "robust": "standard_errors",
    "maxlags": "lags",
    "newdata": "predict_at",
    "na": "na_values",
    "dtype": "column_types",
    "skiprows": "skip_rows",
    "deg": "degree",
    "order": "degree",
    "level": "confidence",
    "sep": "separator",
    "delimiter": "separator",
    "sheet_name": "sheet",
    "by": "group_by",
    "freq_weights": "counts",
    "min_periods": "min_window",
    "tau": "quantile",
    "p0": "start",
    "typ": "anova_type",
    "cv": "folds",
}


@cache
def fields_of(model: type[pydantic.BaseModel]) -> frozenset[str]:
    """Return the names that a request may have."""
    return frozenset(model.model_fields)


def options_from_query(
    pairs: Iterable[tuple[str, str]], model: type[pydantic.BaseModel]
) -> dict[str, Any]:
    """Read options given as text. A repeated name makes a list, and anything nested is JSON."""
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(_structured(name, value))
    given = {name: values[0] if len(values) == 1 else values for name, values in lists.items()}
    return _own(given, fields_of(model))


def _structured(name: str, text: str) -> Any:
    if name not in _MAY_BE_JSON or not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return decode(text.encode(errors="replace"), ())
    except GramfitError as error:
        detail = error.detail.replace("The body", name)
        raise GramfitError("invalid_option", detail, option=name) from None


def validate[Model: Options](
    model: type[Model], body: Mapping[str, Any], query: Mapping[str, Any]
) -> Model:
    """Return a request from its body and its query. A null stands for an option's default."""
    if not (known := fields_of(model)).issuperset(body):
        body = _own(_respelled(body, known), known)
    given = {name: value for name, value in body.items() if value is not None}
    for name in query:
        if name in given:
            detail = (
                f"{name} is given both in the JSON and as a query parameter or flag. Remove one."
            )
            raise GramfitError("invalid_option", detail, option=name)
    given.update(query)
    try:
        # The same as model_validate, less a wrapper that a small fit would notice.
        request: Model = model.__pydantic_validator__.validate_python(given)
    except pydantic.ValidationError as error:
        raise _translated(error) from None
    if not _DATA.issuperset(given):
        request.check()
    return request


def _respelled(body: Mapping[str, Any], known: frozenset[str]) -> dict[str, Any]:
    spellings = {other: own for other, own in _ALSO.items() if own in known and own not in body}
    return {spellings.get(name, name): value for name, value in body.items()}


def _own(given: Mapping[str, Any], known: frozenset[str]) -> dict[str, Any]:
    """Keep this call's options. Another call's is refused, unless it is at its default."""
    for name in (name for name in given if name not in known):
        takers = [call for call, options in OPTIONS_OF.items() if name in fields_of(options)]
        if not takers:
            meant = _ELSEWHERE.get(name, name)
            advice = (
                suggestion(meant, sorted(known)) or f" The options are {', '.join(sorted(known))}."
            )
            raise conflict(name, f"There is no option {quoted(name)}.{advice}")
        if not _is_default(OPTIONS_OF[takers[0]].model_fields[name], given[name]):
            detail = f"{name} is not available in this call, only in {', '.join(takers)}. Drop it."
            raise conflict(name, detail)
    return {name: value for name, value in given.items() if name in known}


def _is_default(field: FieldInfo, value: Any) -> bool:
    if value is None or field.default is None or field.is_required():
        return value is None
    kind: Any = field.annotation
    try:
        return bool(pydantic.TypeAdapter(kind).validate_python(value) == field.default)
    except pydantic.ValidationError:
        return False


def _translated(error: pydantic.ValidationError) -> GramfitError:
    first = error.errors(include_url=False)[0]
    option, value = str(first["loc"][0]), first["input"]
    if first["type"] == "missing" and len(first["loc"]) == 1:
        return GramfitError("invalid_option", f"This call needs {option}. Add it.", option=option)
    if option in ("model", "models") and first["type"] != "too_short":
        return _invalid_model(first["loc"], first["msg"], value).at(option=option)
    detail = f"{option} is not valid. {first['msg'].removeprefix('Value error, ')}."
    if (
        first["type"].endswith(("_type", "literal_error"))
        and isinstance(value, list)
        and len(first["loc"]) == 1
    ):
        detail = f"{option} takes one value, and has {len(value):,}. Give it once."
    if first["type"] == "literal_error" and isinstance(value, str):
        detail += suggestion(value, first["ctx"]["expected"].split("'")[1::2])
    if option == "confidence" and first["type"] == "less_than":
        detail += " For 95%, give 0.95."
    return GramfitError("invalid_option", detail, option=option)


def _invalid_model(path: Sequence[int | str], complaint: str, value: Any) -> GramfitError:
    if path[-1] == "format" and type(value) is int and FORMAT < value < 10**6:
        detail = (
            f"The model has format {value}, and this release reads format {FORMAT}. Upgrade the "
            "service."
        )
    else:
        where = quoted(".".join(map(str, path)))
        detail = (
            f"The model is damaged at {where}. {complaint}. Send the reply's field model exactly "
            "as it came."
        )
    return GramfitError("invalid_model", detail)
