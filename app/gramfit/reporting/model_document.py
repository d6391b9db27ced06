"""Writes a fit as a model document, and reads one back as untrusted input."""

import binascii
import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, cast, get_type_hints

import numpy as np
import orjson

from gramfit.arrays import Floats
from gramfit.design.costs import check_names
from gramfit.design.formula.expression import Expression, column, written
from gramfit.design.formula.weights import weights_of
from gramfit.design.levels import Levels, designs_of, in_level_order, layout_of
from gramfit.design.model_options import ModelOptions
from gramfit.design.specification import Specification, specification_of
from gramfit.errors import GramfitError
from gramfit.model.fit import Fit
from gramfit.model.packing import packed, unpacked
from gramfit.model.saved_estimate import packed_estimate, unpacked_estimate
from gramfit.model.selection import RowRules
from gramfit.model.summing import Sums
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.schemas.estimator_options import BoundsOptions
from gramfit.schemas.estimator_table import ESTIMATOR_DEFAULTS
from gramfit.schemas.model import FORMAT, ModelDocument, ModelSpecification, RobustErrors
from gramfit.solver.moments import Moments
from gramfit.stats.families import family_of
from gramfit.stats.inference import NO_COVARIANCE, Covariance
from gramfit.table import Kind

# Robust spreads are squared on the way to a standard error.
_LARGEST_ROOT = 1e100
_KINDS = {"numbers": Kind.NUMBER, "dates": Kind.DATE, "texts": Kind.TEXT}
_FIELDS = get_type_hints(ModelSpecification)
_OF_ROWS = ("weights", "weights_formula", "counts")
_SETTINGS = [name for name in _FIELDS if name not in {*ModelOptions._fields, *_KINDS, *_OF_ROWS}]
_FLOATS = [name for name, kind in _FIELDS.items() if kind is float]


class Saved(NamedTuple):
    """A model document that has been checked."""

    spec: Specification
    sums: Sums
    document: ModelDocument
    weights: Expression | None  # the column or the arithmetic that gave them

    @property
    def rules(self) -> RowRules:
        """Return the rules that the model's rows were chosen by, for rows that follow them."""
        counts, before = (
            self.document["specification"].get("counts"),
            self.document.get("numbered", 0),
        )
        return RowRules(self.weights, counts=counts, rows_before=before)

    @property
    def settings(self) -> dict[str, Any]:
        """Return the options that the model was fitted with, other than those of its terms."""
        given: dict[str, Any] = {**self.document["specification"]}
        if "bounds" in given:
            given["bounds"] = _bounds(given["bounds"])
        return {name: given.get(name, ESTIMATOR_DEFAULTS.get(name)) for name in _SETTINGS}


def _bounds(text: str) -> Any:
    try:
        options = BoundsOptions(bounds=orjson.loads(text))
        options.check()
    except ValueError, GramfitError:
        raise damaged("its bounds are not those of an option") from None
    return options.bounds


def damaged(problem: str) -> GramfitError:
    """Return the refusal of a document that is not as it was written."""
    detail = f"The model is damaged: {problem}. Send the model exactly as a reply gave it."
    return GramfitError("invalid_model", detail, option="model")


def written_specification(
    spec: Specification, settings: Mapping[str, Any], rules: RowRules
) -> ModelSpecification:
    """Write down how a model is made from its rows."""
    options = spec.options
    specification: Any = {
        **options._asdict(),
        "features": list(options.features),
        **{field: [n for n, own in options.kinds if own is kind] for field, kind in _KINDS.items()},
        **{name: settings.get(name, ESTIMATOR_DEFAULTS.get(name)) for name in _SETTINGS},
    }
    del specification["kinds"], specification["counted"]
    weights = rules.weights if isinstance(rules.weights, Expression) else None
    is_column = weights is not None and weights.op == "column"
    specification.update(
        weights=weights.text if weights and is_column else None,
        weights_formula=written(weights) if weights and not is_column else None,
        counts=rules.counts,
        bounds=settings.get("bounds")
        and orjson.dumps(settings["bounds"], option=orjson.OPT_SORT_KEYS).decode(),
        parameters=list(options.parameters) or None,
        target_levels=options.target_levels and list(options.target_levels),
        learnt=encoded(np.array(options.learnt)) or None,
    )
    # An option that came after the format is left out at its default, as older documents have it.
    for name in ModelSpecification.__optional_keys__:
        if specification[name] == ESTIMATOR_DEFAULTS.get(name):
            del specification[name]
    return cast(ModelSpecification, specification)


def sums_document(
    specification: ModelSpecification, levels: Levels, moments: Moments, dropped: int, **more: Any
) -> ModelDocument:
    """Write down a model's sums, with all the rows dropped so far and any `more` of its fields."""
    document: Any = {
        "format": FORMAT,
        "specification": specification,
        "levels": [list(own) for own in levels],
        "dropped": dropped,
        "moments": encoded(packed(moments)),
        "robust": None,
        **more,
    }
    document["checksum"] = checksum_of(document)
    return cast(ModelDocument, document)


def model_document(
    fit: Fit, settings: Mapping[str, Any], rules: RowRules, rows: int, dropped: int
) -> ModelDocument:
    """Write a fit down, with how it was made from its last `rows`, and all the rows dropped."""
    spec, more = fit.design.spec, dict[str, Any](robust=_robust(fit.covariance))
    if fit.own is not None:
        more["estimate"] = encoded(packed_estimate(fit))
    if fit.absorbed is not None:
        found = fit.absorbed.values()
        values = np.concatenate([fit.absorbed.floors, found.values.ravel(), found.aliased])
        more["effects"] = {"labels": [*map(list, found.labels)], "values": encoded(values)}
    if spec.numbered:
        more["numbered"] = rules.rows_before + rows
    specification = written_specification(spec, settings, rules)
    return sums_document(specification, fit.design.levels, fit.moments, dropped, **more)


def _robust(covariance: Covariance) -> RobustErrors | None:
    if covariance.kind is None or covariance.kind == "classical":
        return None
    # The normal distribution has none of its own, and the number of clusters follows from it.
    df = covariance.df if covariance.df < math.inf else max(covariance.clusters, default=1) - 1
    robust: RobustErrors = {
        "kind": covariance.kind,
        "df": int(df),
        "root": None if covariance.root is None else encoded(covariance.root),
        "unknown": None if covariance.unknown is None else encoded(covariance.unknown),
    }
    if len(covariance.clusters) > 1:
        robust["clusters"] = [*covariance.clusters]
    return robust


def checksum_of(document: ModelDocument) -> str:
    """Return the checksum of the values, whatever their order and spelling."""
    specification: dict[str, Any] = {**document["specification"]}
    for name in specification.keys() & _FLOATS:
        specification[name] = f"{specification[name]:.9e}"
    content = {**document, "specification": specification, "checksum": None}
    return f"crc32:{zlib.crc32(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)):08x}"


def encoded(values: Floats) -> str:
    """Write numbers so that no JSON library can round them."""
    return binascii.b2a_base64(values.astype("<f8").tobytes(), newline=False).decode()


def decoded(text: str) -> Floats:
    """Undo `encoded`."""
    try:
        return np.frombuffer(binascii.a2b_base64(text, strict_mode=True), "<f8").astype(np.float64)
    except ValueError:
        raise damaged("its numbers are not base64 of float64") from None


def opened(document: ModelDocument, limits: Limits) -> Saved:
    """Check a document, and return its specification and its sums."""
    if checksum_of(document) != document["checksum"]:
        raise damaged("its checksum does not match")
    spec, weights = _specification(orjson.dumps(document["specification"]), limits)
    levels = tuple(map(tuple, document["levels"]))
    if len(levels) != len(spec.categories) or not all(
        some and some == in_level_order(set(some), factor)
        for some, factor in zip(levels, spec.categories, strict=True)
    ):
        raise damaged("its levels do not fit its specification")
    layout = layout_of(spec, tuple(map(len, levels)), limits)
    if levels:
        check_names(spec, levels, limits)
    weighted = spec.has_weights or "family" in document["specification"]
    moments = unpacked(decoded(document["moments"]), layout, weighted)
    if moments is None:
        raise damaged("its moments do not fit its specification")
    iterated = spec.function or {"family", "loss"} & document["specification"].keys()
    if bool(iterated) != ("estimate" in document):
        raise damaged("its estimate does not fit its specification")
    if bool(spec.effects) != ("effects" in document) or (
        iterated and spec.effects + spec.instruments
    ):
        raise damaged("its effects or instruments do not fit its specification")
    if levels:
        try:
            designs_of(spec, levels, layout)
        except GramfitError:
            raise damaged("its baseline is not among its levels") from None
    return Saved(spec, Sums(levels, layout, moments), document, weights)


@remembered(lambda _, text, limits: 6 * len(text))
def _specification(text: bytes, limits: Limits) -> tuple[Specification, Expression | None]:
    given = orjson.loads(text)
    given["features"] = tuple(given["features"])
    given["kinds"] = tuple((name, kind) for field, kind in _KINDS.items() for name in given[field])
    given["counted"], given["learnt"] = (
        "counts" in given,
        tuple(decoded(given.get("learnt", "")).tolist()),
    )
    given["parameters"] = tuple(given.get("parameters", ()))
    given["target_levels"] = tuple(given["target_levels"]) if "target_levels" in given else None
    options = ModelOptions._make(given[field] for field in ModelOptions._fields)
    unusual_curve = options.curve != "linear" and (
        options.degree > 1 or not options.intercept or given["texts"]
    )
    features = options.features
    if (
        unusual_curve
        or len(options.target_levels or "no") != 2
        or options.target in features
        or not (features or options.formula)
    ):
        raise damaged("its specification contradicts itself")
    try:
        spec, weights = specification_of(options, limits), None
        if "weights_formula" in given:
            weights = weights_of(given["weights_formula"], limits)
        elif given["weights"] is not None:
            weights = column(given["weights"])
    except KeyError:
        raise damaged("its specification does not say what each column held") from None
    except GramfitError as error:
        if error.code == "too_large":
            raise
        raise damaged("its specification is not one of a model") from None
    if spec.lessons or not np.isfinite(options.learnt).all():
        raise damaged("it lacks a centre or a knot")
    return spec, weights


def saved_fit(saved: Saved) -> Fit:
    """Return the fit of a document that has an estimate of its own."""
    given, family = saved.document["specification"], None
    if "family" in given and (family := family_of(given["family"], given.get("link"))) is None:
        raise damaged("its family lacks its link")
    fit = unpacked_estimate(decoded(saved.document["estimate"]), saved.spec, saved.sums, family)
    if fit is None:
        raise damaged("its estimate does not fit its specification")
    return fit._replace(covariance=NO_COVARIANCE) if "penalty" in given else fit


def with_saved_covariance(fit: Fit, saved: Saved) -> Fit:
    """Give a fit of a document's sums the robust covariance that was saved with them, if any."""
    robust = saved.document["robust"]
    if robust is None:
        return fit
    rank, kind, df = len(fit.solution.kept), robust["kind"], robust["df"]
    root, unknown = (_matrix(text, rank) for text in (robust["root"], robust["unknown"]))
    clusters = tuple(robust.get("clusters", [df + 1])) if kind == "cluster" else ()
    return fit._replace(
        covariance=Covariance(
            fit.covariance.sigma,
            fit.covariance.df if fit.own else df,
            kind,
            clusters,
            root,
            unknown,
        )
    )


def _matrix(text: str | None, rows: int) -> Floats | None:
    if text is None:
        return None
    values = decoded(text)
    if (
        not rows
        or len(values) % rows
        or len(values) > rows**2
        or not (abs(values) < _LARGEST_ROOT).all()
    ):
        raise damaged("its robust errors do not fit its moments")
    return values.reshape(rows, -1)
