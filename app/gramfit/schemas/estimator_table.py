"""Which options choose which estimator, and what each of those cannot honour."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, NamedTuple

from gramfit.design.nonlinear import CURVES
from gramfit.design.specification import Specification
from gramfit.estimators import Estimator
from gramfit.estimators.absorbed import Absorbing
from gramfit.estimators.bounded import Bounded
from gramfit.estimators.generalised import Generalised
from gramfit.estimators.huber import Huber
from gramfit.estimators.instrumented import Instrumented
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.nonlinear import Nonlinear
from gramfit.estimators.penalised import Penalised
from gramfit.estimators.penalised_family import PenalisedFamily
from gramfit.estimators.quantile import Quantile
from gramfit.estimators.ridge import Ridge
from gramfit.schemas.estimator_options import (
    BoundsOptions,
    FamilyOptions,
    LossOptions,
    PenaltyOptions,
    RidgeOptions,
    StartOptions,
)
from gramfit.schemas.options import (
    Options,
    conflict,
)


class EstimatorRow(NamedTuple):
    """An estimator other than least squares. Giving any of its options chooses it."""

    title: str
    options: type[Options]
    make: Callable[..., Estimator]  # of those options, by name
    calls: Collection[Literal["fit", "groups", "plot", "update", "merge"]]
    # The options, and the sections of `include`, that it cannot honour, each with what it lacks.
    lacks: Mapping[str, str]
    takes: Collection[type[Options]] = ()  # the options of other rows that it goes with


def _robust(loss: str, quantile: float) -> Estimator:
    return Huber(loss) if loss == "huber" else Quantile(loss, quantile)


def _penalised(family: Any, link: Any, **own: Any) -> Estimator:
    if own["penalty"] is None:
        raise conflict(
            "penalty", "l1_ratio and standardize have no effect without penalty. Set it."
        )
    if own["penalty"] == 0 and family != "gaussian":
        detail = "With a family, only a penalty above 0 keeps every estimate finite."
        raise conflict("penalty", f"{detail} Give one, such as 1e-8, or drop it.")
    return (
        Penalised(**own)
        if family == "gaussian"
        else PenalisedFamily(**own, family=family, link=link)
    )


_NO_INFERENCE = {
    "anova": "analysis of variance",
    "tests": "tests",
    "means": "adjusted means",
    "lack_of_fit": "test for lack of fit",
}
_OF_LEAST_SQUARES = {
    "normal_equations": "normal equations of its own",
    "diagnostics": "diagnostics, which are those of a linear least-squares fit",
    "cross_validation": "cross-validation",
}
_NO_SCATTER = {
    "lack_of_fit": "test for lack of fit",
    "new_weights": "interval for a new observation",
}
_NONLINEAR = EstimatorRow(
    "A nonlinear fit",
    StartOptions,
    Nonlinear,
    calls=("fit", "groups", "plot"),
    lacks=_OF_LEAST_SQUARES
    | {"anova": "analysis of variance", "correlation": "columns to correlate"},
)
_NO_LEVERAGE = dict.fromkeys(("HC2", "HC3"), "leverage, which those errors need (HC1 needs none)")
# These two are chosen by the formula.
_ABSORBING = EstimatorRow(
    "A fit with absorbed effects",
    Options,
    Absorbing,
    calls=("fit", "groups", "plot"),
    lacks=_OF_LEAST_SQUARES
    | _NO_SCATTER
    | _NO_LEVERAGE
    | {
        "HAC": "HAC errors, for which clustered ones stand in",
        "anova": "analysis of variance, but it has tests",
        "means": "adjusted means",
        "correlation": "correlations of its own",
    },
)
_INSTRUMENTED = EstimatorRow(
    "A fit with instruments",
    Options,
    Instrumented,
    calls=("fit", "groups", "plot", "update", "merge"),
    lacks=_OF_LEAST_SQUARES
    | _NO_LEVERAGE
    | {"anova": "analysis of variance, but it has tests", "lack_of_fit": "test for lack of fit"},
)
ESTIMATORS = (
    EstimatorRow(
        "A penalised fit",
        PenaltyOptions,
        _penalised,
        calls=("fit", "groups", "plot", "update", "merge"),
        lacks=_OF_LEAST_SQUARES
        | _NO_INFERENCE
        | _NO_SCATTER
        | {
            "standard_errors": "standard errors",
            "covariance": "covariance",
            "confidence": "intervals",
        },
        takes=(FamilyOptions, BoundsOptions),
    ),
    EstimatorRow(
        "A bounded fit",
        BoundsOptions,
        Bounded,
        calls=("fit", "groups", "plot", "update", "merge"),
        lacks=_OF_LEAST_SQUARES | _NO_INFERENCE,
    ),
    EstimatorRow(
        "A ridge fit",
        RidgeOptions,
        Ridge,
        calls=("fit", "groups", "plot", "update", "merge"),
        lacks=_NO_INFERENCE | {"standard_errors": "standard errors"},
    ),
    EstimatorRow(
        "A family's fit",
        FamilyOptions,
        Generalised,
        calls=("fit", "groups", "plot"),
        lacks=_OF_LEAST_SQUARES | _NO_SCATTER,
    ),
    EstimatorRow(
        "A fit under that loss",
        LossOptions,
        _robust,
        calls=("fit", "groups", "plot"),
        lacks=_OF_LEAST_SQUARES
        | _NO_SCATTER
        | {"standard_errors": "other standard errors than its own"},
    ),
    _NONLINEAR,
)
LEAST_SQUARES = LeastSquares()
# Every estimator's own options, with their defaults.
ESTIMATOR_DEFAULTS = {
    name: field.default for row in ESTIMATORS for name, field in row.options.model_fields.items()
}


def estimator_of(
    settings: Mapping[str, Any], spec: Specification, asked: Mapping[str, str] = {}
) -> Estimator:
    """Return the estimator that `settings` or a formula choose, or refuse what it cannot honour.

    `asked` has each option or section in use, with the option that asks for it.
    """
    chosen = [
        (row, name)
        for row in ESTIMATORS
        for name in row.options.model_fields
        if name in settings and settings[name] != ESTIMATOR_DEFAULTS[name]
    ]
    if settings.get("curve") in CURVES:
        chosen.append((_NONLINEAR, "curve"))
    elif (
        chosen
        and settings.get("curve", "linear") != "linear"
        and any(name in FamilyOptions.model_fields for _, name in chosen)
    ):
        raise conflict("curve", "A curve transforms the target, as a family's link does. Drop one.")
    if spec.effects or spec.instruments:
        if chosen:
            remedy = "Write each effect as a term, with C()." if spec.effects else "Drop one."
            detail = f"{chosen[0][1]} does not go with effects or instruments after a |. {remedy}"
            raise conflict(chosen[0][1], detail)
        chosen.append((_ABSORBING if spec.effects else _INSTRUMENTED, "what follows the |"))
    if not chosen:
        return LEAST_SQUARES
    row, option = chosen[0]
    groups = (row.options, *row.takes)
    for other in (name for its_row, name in chosen if its_row.options not in groups):
        remedy = (
            "Add a small penalty, or drop one."
            if (option, other) == ("bounds", "family")
            else "Drop one."
        )
        raise conflict(other, f"{option} and {other} choose different estimators. {remedy}")
    for name in sorted(row.lacks.keys() & asked.keys()):
        detail = f"{row.title} has no {row.lacks[name]}. Drop {option} or {name}."
        raise conflict(asked[name], detail)
    names = [name for group in groups for name in group.model_fields]
    return row.make(**{name: settings.get(name, ESTIMATOR_DEFAULTS[name]) for name in names})


def refuse_bars(spec: Specification, remedy: str) -> None:
    """Refuse absorbed effects and instruments, in a call that has only least squares."""
    if spec.effects or spec.instruments:
        raise conflict("formula", f"This call has no effects or instruments after a |. {remedy}")
