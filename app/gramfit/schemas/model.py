"""The model document. Its format is fixed: docs/model-document.md describes it."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, WrapValidator, with_config

from gramfit.design.model_options import Curve
from gramfit.readers.cells.columns import number_label
from gramfit.stats.families import FamilyName, LinkName
from gramfit.stats.inference import CovarianceKind
from gramfit.table import TimeUnit

FORMAT: Literal[1] = 1

Names = Annotated[list[str], Field(fail_fast=True)]


@with_config(ConfigDict(use_attribute_docstrings=True, extra="forbid", allow_inf_nan=False))
class _Part(TypedDict):
    pass


class ModelSpecification(_Part):
    """The options that the model was fitted with."""

    formula: str | None
    """Null if `target`, `features`, `intercept`, `degree` and `curve` spell the model."""
    target: str
    """The target's column."""
    features: Names
    """With a formula, the columns that its dot stands for."""
    intercept: bool
    """As the option. A formula overrides it."""
    degree: Annotated[int, Field(ge=1, le=1000)]
    """As the option."""
    curve: Curve
    """As the option."""
    weighted: bool
    """Whether the rows had weights."""
    weights: str | None
    """The column that held them."""
    time_unit: TimeUnit
    """As the option."""
    numbers: Names
    """The columns that held numbers."""
    dates: Names
    """The columns that held dates."""
    texts: Names
    """The columns that are categories because they held text."""
    ridge: Annotated[float, Field(ge=0)]
    """As the option."""
    confidence: Annotated[float, Field(gt=0, lt=1)]
    """The default for every interval from this model."""
    weights_formula: NotRequired[str]
    """The arithmetic that gave the weights."""
    counts: NotRequired[str]
    """The column that said how often each row occurs."""
    learnt: NotRequired[str]
    """Base64 of the centres, scales and knots that the formula took from the data."""
    family: NotRequired[FamilyName]
    """As the option."""
    link: NotRequired[LinkName]
    """As the option."""
    target_levels: NotRequired[Names]
    """Of a binomial target that is text. The second is the event."""
    loss: NotRequired[Literal["huber", "quantile"]]
    """As the option."""
    quantile: NotRequired[float]
    """As the option."""
    parameters: NotRequired[Names]
    """Of a nonlinear formula."""
    penalty: NotRequired[Annotated[float, Field(ge=0)]]
    """The one that was given, or that cross-validation chose."""
    l1_ratio: NotRequired[Annotated[float, Field(ge=0, le=1)]]
    """As the option."""
    standardize: NotRequired[bool]
    """As the option."""
    bounds: NotRequired[str]
    """The option as JSON text, so that no library can drop its nulls."""


class RobustErrors(_Part):
    """The covariance of a fit with robust errors, which moments cannot give."""

    kind: CovarianceKind
    """As `standard_errors`."""
    df: Annotated[int, Field(ge=0, lt=2**53)]
    """The degrees of freedom of its t tests."""
    root: str | None
    """Base64 of a matrix with a row for each kept column. Null where the errors are all 0."""
    unknown: str | None
    """The same, for the directions whose variance has no estimate."""
    clusters: NotRequired[Annotated[list[int], Field(max_length=4)]]
    """For multi-way clusters: how many each column has."""


class SavedEffects(_Part):
    """Absorbed effects. The moments are then those of what the effects leave of the columns."""

    labels: Annotated[list[Names], Field(fail_fast=True)]
    """For each column of each effect, its label in each of that effect's levels."""
    values: str
    """Base64 of the effects, with what says which rows can be estimated."""


class ModelDocument(_Part):
    """All that is needed to predict from a fit, add rows to it or merge it. Store it as it is."""

    format: Literal[1]
    """The version of this layout."""
    specification: ModelSpecification
    """What was fitted."""
    levels: Annotated[list[Names], Field(fail_fast=True)]
    """Of each category."""
    dropped: Annotated[int, Field(ge=0, lt=2**53)]
    """The rows left out so far for a missing value."""
    numbered: NotRequired[Annotated[int, Field(ge=0, lt=2**53)]]
    """With row() in the formula: the number of the last row so far."""
    moments: str
    """Base64 of little-endian float64, so that no JSON library can round them."""
    estimate: NotRequired[str]
    """Base64 of the estimate, for a model that is not a function of its moments."""
    effects: NotRequired[SavedEffects]
    """With absorbed effects."""
    robust: RobustErrors | None
    """Null for classical errors."""
    checksum: str
    """Of everything else, to detect damage."""


def _as_written(part: Any, shape: Any) -> Any:
    """Undo what libraries do to JSON on its way through a language's own types.

    They leave out nulls and empty lists. R's jsonlite also writes null as {}, and either a single
    value as a list or a list of one as its value. The checksum still has to match.
    """
    if not isinstance(part, dict):
        return part
    found = dict(part)
    for name, kind in get_type_hints(shape).items():
        value = None if part.get(name) == {} else part.get(name)
        if value in (None, []) and name in shape.__optional_keys__:
            found.pop(name, None)
            continue
        if kind == list[list[str]]:
            value = [_listed(inner) for inner in _listed(value)]
        elif kind == list[str]:
            value = _listed(value)
        elif isinstance(value, list) and len(value) == 1:
            [value] = value
        found[name] = _as_written(value, _PARTS[name]) if name in _PARTS else value
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _restored(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return validate(_as_written(value, ModelDocument))


def _key(value: Any, validate: Any) -> Any:
    """A label may have come back as the number or the flag that it spells."""

    def label(given: Any) -> Any:
        given = given[0] if isinstance(given, list) and len(given) == 1 else given
        if isinstance(given, bool):
            return str(given).lower()
        return (
            number_label(given)
            if isinstance(given, int | float)
            else None
            if given == {}
            else given
        )

    return validate(
        {name: label(v) for name, v in value.items()} if isinstance(value, dict) else value
    )


_PARTS = {"specification": ModelSpecification, "robust": RobustErrors, "effects": SavedEffects}
# A document as a request has it.
StoredModel = Annotated[ModelDocument, WrapValidator(_restored)]


class KeyedModel(_Part):
    """One group's model."""

    key: Annotated[dict[str, str | None], WrapValidator(_key)]
    """The group's label in each column that made the groups."""
    model: StoredModel
    """From the group's `fit`."""
