"""Writes a fit as a model document, and reads one back as untrusted input."""

import binascii
import zlib
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from gramfit.arrays import Floats
from gramfit.design.levels import designs_of, in_level_order, layout_of
from gramfit.design.model_options import ModelOptions, specification_of
from gramfit.design.terms import Specification
from gramfit.errors import GramfitError
from gramfit.model.fit import Fit, fit_sums
from gramfit.model.packing import packed, unpacked
from gramfit.model.summing import Sums
from gramfit.runtime.limits import Limits
from gramfit.schemas.model import FORMAT, ModelDocument, ModelSpecification, RobustErrors
from gramfit.schemas.request import FitOptions
from gramfit.table import Kind

# Robust spreads are squared on the way to a standard error.
_LARGEST_ROOT = 1e100


class Saved(NamedTuple):
    spec: Specification
    model_options: ModelOptions
    sums: Sums
    document: ModelDocument


def damaged(problem: str) -> GramfitError:
    detail = f"The model is damaged: {problem}. Send the model exactly as a reply gave it."
    return GramfitError("invalid_model", detail, option="model")


def model_document(
    model_options: ModelOptions, options: FitOptions, fit: Fit, dropped: int
) -> ModelDocument:
    kinds, errors = model_options.kinds, fit.errors
    robust: RobustErrors | None = None
    if options.standard_errors != "classical":
        robust = {
            "kind": options.standard_errors,
            "df": int(errors.df),
            "root": None if errors.root is None else _encoded(errors.root),
            "unknown": None if errors.unknown is None else _encoded(errors.unknown),
        }
    document: ModelDocument = {
        "format": FORMAT,
        "specification": {
            "formula": model_options.formula,
            "target": model_options.target,
            "features": list(model_options.features),
            "intercept": model_options.intercept,
            "degree": model_options.degree,
            "curve": model_options.curve,
            "weighted": model_options.weighted,
            "weights": options.weights if isinstance(options.weights, str) else None,
            "time_unit": model_options.time_unit,
            "numbers": [name for name, kind in kinds if kind is Kind.NUMBER],
            "dates": [name for name, kind in kinds if kind is Kind.DATE],
            "texts": [name for name, kind in kinds if kind is Kind.TEXT],
            "ridge": fit.ridge,
            "confidence": options.confidence,
        },
        "levels": [list(levels) for levels in fit.design.levels],
        "dropped": dropped,
        "moments": _encoded(packed(fit.moments)),
        "robust": robust,
        "checksum": "",
    }
    document["checksum"] = checksum_of(document)
    return document


def checksum_of(document: ModelDocument) -> str:
    """Of the values, whatever the order of the keys and the spelling of the numbers."""
    specification: dict[str, Any] = {**document["specification"]}
    for name in ("ridge", "confidence"):
        specification[name] = f"{specification[name]:.9e}"
    content = {**document, "specification": specification, "checksum": None}
    return f"crc32:{zlib.crc32(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)):08x}"


def _encoded(values: Floats) -> str:
    return binascii.b2a_base64(values.astype("<f8").tobytes(), newline=False).decode()


def _decoded(text: str) -> Floats:
    try:
        return np.frombuffer(binascii.a2b_base64(text, strict_mode=True), "<f8").astype(np.float64)
    except ValueError:
        raise damaged("its numbers are not base64 of float64") from None


def opened(document: ModelDocument, limits: Limits) -> Saved:
    if checksum_of(document) != document["checksum"]:
        raise damaged("its checksum does not match")
    spec, model_options = _specification(orjson.dumps(document["specification"]), limits)
    levels = tuple(map(tuple, document["levels"]))
    if len(levels) != len(spec.categories) or not all(
        some and some == in_level_order(set(some)) for some in levels
    ):
        raise damaged("its levels do not fit its specification")
    layout = layout_of(spec, tuple(map(len, levels)), limits)
    moments = unpacked(_decoded(document["moments"]), layout, spec.weighted)
    if moments is None:
        raise damaged("its moments do not fit its specification")
    if levels:
        try:
            designs_of(spec, levels, layout)
        except GramfitError:
            raise damaged("its baseline is not among its levels") from None
    return Saved(spec, model_options, Sums(levels, layout, moments), document)


@lru_cache(maxsize=64)
def _specification(text: bytes, limits: Limits) -> tuple[Specification, ModelOptions]:
    given: ModelSpecification = orjson.loads(text)
    named = (
        (given["numbers"], Kind.NUMBER),
        (given["dates"], Kind.DATE),
        (given["texts"], Kind.TEXT),
    )
    model_options = ModelOptions(
        given["formula"],
        given["target"],
        tuple(given["features"]),
        given["intercept"],
        given["degree"],
        given["curve"],
        given["weighted"],
        given["time_unit"],
        tuple((name, kind) for names, kind in named for name in names),
    )
    unusual_curve = model_options.curve != "linear" and (
        model_options.degree > 1 or not model_options.intercept or given["texts"]
    )
    features = model_options.features
    if unusual_curve or model_options.target in features or not (features or model_options.formula):
        raise damaged("its specification contradicts itself")
    try:
        return specification_of(model_options, limits), model_options
    except KeyError:
        raise damaged("its specification does not say what each column held") from None
    except GramfitError as error:
        if error.code == "too_large":
            raise
        raise damaged("its specification is not one of a model") from None


def fit_of(saved: Saved) -> Fit:
    fit = fit_sums(saved.spec, saved.sums, saved.document["specification"]["ridge"])
    robust = saved.document["robust"]
    if robust is None:
        return fit
    rank = len(fit.solution.kept)
    root, unknown = (_matrix(text, rank) for text in (robust["root"], robust["unknown"]))
    return fit._replace(errors=fit.errors._replace(df=robust["df"], root=root, unknown=unknown))


def _matrix(text: str | None, rows: int) -> Floats | None:
    if text is None:
        return None
    values = _decoded(text)
    if (
        not rows
        or len(values) % rows
        or len(values) > rows**2
        or not (abs(values) < _LARGEST_ROOT).all()
    ):
        raise damaged("its robust errors do not fit its moments")
    return values.reshape(rows, -1)
