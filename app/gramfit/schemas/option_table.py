"""The one table of which option goes with which call and which estimator.

Refusals, the OpenAPI schema and the flags come from here, and docs/api.md is tested against it.
"""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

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
from gramfit.schemas.call_options import (
    FormulaListOptions,
    GroupingOptions,
    PictureOptions,
    PlotKind,
    TargetListOptions,
    WindowOptions,
)
from gramfit.schemas.estimator_options import (
    BoundsOptions,
    FamilyOptions,
    LossOptions,
    PenaltyOptions,
    RidgeOptions,
    StartOptions,
)
from gramfit.schemas.options import (
    CellOptions,
    CountOptions,
    Data,
    DecayOptions,
    ErrorOptions,
    IntervalOptions,
    LayoutOptions,
    MergedModelOptions,
    Options,
    PredictionOptions,
    ReadBackOptions,
    SavedModelOptions,
    SummedErrorOptions,
    TermOptions,
    TimeOptions,
    WeightOptions,
    conflict,
)
from gramfit.schemas.question_options import FoldOptions, QuestionOptions

# The estimators.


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


def _estimators(call: str) -> Any:
    groups = tuple(row.options for row in ESTIMATORS if call in row.calls)
    return type("EstimatorOptions", groups, {"__module__": __name__})


if TYPE_CHECKING:

    class _Fit(Options): ...

    class _Groups(Options): ...

    class _Plot(Options): ...

    class _Update(Options): ...

    class _Merge(Options): ...

else:
    _Fit, _Groups, _Plot, _Update, _Merge = map(
        _estimators, ("fit", "groups", "plot", "update", "merge")
    )


# The calls. pydantic lists the fields of the last group first.


class TableOptions(LayoutOptions, CellOptions, WeightOptions, TermOptions):
    """What every call takes that makes a model from a table."""


class AskingOptions(PredictionOptions, IntervalOptions, CellOptions):
    """What every call takes that can predict."""


class ReplyOptions(QuestionOptions, ReadBackOptions, AskingOptions):
    """What every call takes that answers with a fit."""


class FitOptions(_Fit, FoldOptions, ReplyOptions, ErrorOptions, CountOptions, TableOptions):
    """The options of a single fit."""


class GroupOptions(
    _Groups, FoldOptions, ReplyOptions, ErrorOptions, CountOptions, TableOptions, GroupingOptions
):
    """The options of a fit for each group."""


class TargetsOptions(FitOptions, TargetListOptions):
    """The options of a fit for each target."""


class CompareOptions(
    FoldOptions,
    LayoutOptions,
    CellOptions,
    CountOptions,
    WeightOptions,
    TimeOptions,
    FormulaListOptions,
):
    """The options of a comparison of models."""


class RollingOptions(TableOptions, WindowOptions):
    """The options of a fit for each window."""

    def check(self) -> None:
        """Refuse a curve that is not linear in its parameters."""
        super().check()
        if self.curve in CURVES:
            detail = f'curve "{self.curve}" is not available in this call, since it iterates.'
            raise conflict("curve", f"{detail} Label the windows, and fit them as groups.")


class PlotOptions(
    _Plot, FoldOptions, AskingOptions, ErrorOptions, CountOptions, TableOptions, PictureOptions
):
    """The options of a picture."""

    def check(self) -> None:
        """Refuse an option that would change nothing in the picture."""
        super().check()
        if self.kind == "correlation" and self.curve in CURVES:
            raise conflict("curve", 'curve has no effect on a plot of "correlation". Drop it.')
        if self.kind == "path" and getattr(self, "penalty", None) is None:
            raise conflict("penalty", 'A plot of "path" needs penalty. Set it, perhaps to "cv".')
        for name in sorted(self.model_fields_set.intersection(not_drawn(self.kind))):
            if getattr(self, name) != PlotOptions.model_fields[name].default:
                raise conflict(name, f'{name} has no effect on a plot of "{self.kind}". Drop it.')


class PredictOptions(LayoutOptions, ReadBackOptions, AskingOptions, SavedModelOptions):
    """The options of a question to a saved model."""


class UpdateOptions(
    _Update,
    ReplyOptions,
    SummedErrorOptions,
    CountOptions,
    TableOptions,
    DecayOptions,
    SavedModelOptions,
):
    """The options of an update. Those that spell the model may be left out."""


class MergeOptions(_Merge, ReplyOptions, SummedErrorOptions, TermOptions, MergedModelOptions):
    """Models of different rows. The options that spell them may be left out."""


OPTIONS_OF: dict[str, type[Options]] = {
    "fit": FitOptions,
    "groups": GroupOptions,
    "rolling": RollingOptions,
    "targets": TargetsOptions,
    "compare": CompareOptions,
    "plot": PlotOptions,
    "columns": FitOptions,
    "predict": PredictOptions,
    "update": UpdateOptions,
    "merge": MergeOptions,
}


def not_drawn(kind: PlotKind | str) -> set[str]:
    """Return the options of /v1/plot that would change nothing in one kind of picture."""
    predictions = {*PredictionOptions.model_fields}
    inference = {"x_scale", *IntervalOptions.model_fields, *ErrorOptions.model_fields}
    return {
        "coefficients": predictions | {"x_scale"},
        "residuals": predictions | inference,
        "path": predictions | inference,
        "correlation": predictions | inference | ESTIMATOR_DEFAULTS.keys(),
    }.get(kind, set())


# A JSON body has its table beside the options.


class FitRequest(FitOptions, Data):
    """The data, in exactly one of `points`, `x` and `y`, `rows` or `columns`, and any options."""


class GroupsRequest(GroupOptions, Data):
    """A fit's request, with `group_by`."""


class RollingRequest(RollingOptions, Data):
    """A model and its data, with `window`."""


class TargetsRequest(TargetsOptions, Data):
    """A fit's request, with `targets`."""


class CompareRequest(CompareOptions, Data):
    """The data, with `formulas`."""


class PlotRequest(PlotOptions, Data):
    """A model and its data, with `kind`."""


class PredictRequest(PredictOptions, Data):
    """A model, and a table, `predict_at` or `solve_for`."""


class UpdateRequest(UpdateOptions, Data):
    """A model and new rows. The options that spell the model may be left out."""
