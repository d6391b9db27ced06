"""The one table of which option goes with which call.

Refusals, the OpenAPI schema and the flags come from here, and docs/api.md is tested against it.
"""

from typing import TYPE_CHECKING, Any

from gramfit.design.nonlinear import CURVES
from gramfit.schemas.call_options import (
    FormulaListOptions,
    GroupingOptions,
    PictureOptions,
    PlotKind,
    TargetListOptions,
    WindowOptions,
)
from gramfit.schemas.estimator_table import ESTIMATOR_DEFAULTS, ESTIMATORS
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
