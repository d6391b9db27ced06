"""gramfit: regression by the normal equations, right to the last digits.

Each function is one of the service's calls, run in this process. `data` is a dict of lists or
arrays, a list of records, a data frame or anything else with `__arrow_c_stream__`, or the `Path` of
a file. The keyword arguments are the call's options, and the result is its reply. Results for each
row are NumPy arrays, with NaN for null. Whatever the caller can put right raises `GramfitError`.

Importing this package loads nothing heavy, and changes nothing about the process.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from gramfit.errors import GramfitError
from gramfit.version import __version__

__all__ = [
    "GramfitError",
    "__version__",
    "columns",
    "compare",
    "fit",
    "fit_groups",
    "fit_rolling",
    "fit_targets",
    "merge",
    "plot",
    "predict",
    "summary",
    "update",
]

Reply = dict[str, Any]
# A model document, or the `key` and `model` of each group.
Models = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def fit(data: Any = None, **options: Any) -> Reply:
    """Fit one model. The data may also be given as in JSON, such as `x=` and `y=`."""
    return _answer("fit", data, options)


def fit_groups(data: Any = None, **options: Any) -> Reply:
    """Fit a model to each group of rows that `group_by` makes."""
    return _answer("groups", data, options)


def fit_rolling(data: Any = None, **options: Any) -> Reply:
    """Fit a model to each `window` of rows."""
    return _answer("rolling", data, options)


def fit_targets(data: Any = None, **options: Any) -> Reply:
    """Fit each of the `targets` on the same predictors."""
    return _answer("targets", data, options)


def compare(data: Any = None, **options: Any) -> Reply:
    """Fit each of the `formulas` on the rows that all can use, and set them side by side."""
    return _answer("compare", data, options)


def columns(data: Any = None, **options: Any) -> Reply:
    """Say how a table's columns are read."""
    return _answer("columns", data, options)


def predict(model: Models | None = None, data: Any = None, **options: Any) -> Reply:
    """Predict for each row and score the model, or answer `predict_at` or `solve_for`."""
    return _answer("predict", data, options, model)


def update(model: Models | None = None, data: Any = None, **options: Any) -> Reply:
    """Add rows to a saved model, or to each group's."""
    return _answer("update", data, options, model)


def merge(models: Sequence[Mapping[str, Any]], **options: Any) -> Reply:
    """Merge saved models into the fit of all their rows."""
    return _answer("merge", None, {**options, "models": models})


def plot(data: Any = None, **options: Any) -> bytes:
    """Draw a fit, as SVG or, with `image="png"`, as PNG."""
    picture: bytes = _answer("plot", data, options)["content"]
    return picture


def summary(reply: Mapping[str, Any]) -> str:
    """Return a reply as the tables that the command line prints."""
    from gramfit.reporting.terminal import summary_text

    return summary_text(reply)


def _answer(name: str, data: Any, options: dict[str, Any], model: Models | None = None) -> Reply:
    from gramfit.python.calling import answer

    if model is not None:
        options = {"model" if isinstance(model, Mapping) else "models": model, **options}
    return answer(name, data, options)
