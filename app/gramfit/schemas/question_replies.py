"""The sections of a reply that answer questions to a fit."""

from typing import NotRequired

from gramfit.schemas.document import Document, Number


class AnovaRow(Document):
    """What one term explains, beyond the terms that `anova_type` allows for."""

    term: str
    """The term, or `residuals` in the last row. Each power of a `poly` has its own."""
    df: int | float
    """The number of its columns that can be tested."""
    sum_sq: NotRequired[Number]
    """Its weighted sum of squares, after least squares."""
    f: Number
    """Wald's F for that part of it, under the errors that `standard_errors` asks for."""
    p_value: Number
    """The p-value of that F."""


class HypothesisTest(Document):
    """Wald's test of a linear hypothesis. Its numbers are null if the data cannot estimate it."""

    hypothesis: str
    """As it was given."""
    f: Number
    """Under the errors that `standard_errors` asks for."""
    df: int
    """F's numerator's: the number of independent equations. `inference` has the denominator's."""
    p_value: Number
    """Small values speak against the hypothesis."""
    estimate: NotRequired[Number]
    """Of a single equation: its left side less its right."""
    std_error: NotRequired[Number]
    """The standard error of that."""
    ci_lower: NotRequired[Number]
    """The lower end of its confidence interval."""
    ci_upper: NotRequired[Number]
    """The upper end of its confidence interval."""


class Mean(Document):
    """The fit at one level, with numbers at their mean and other categories weighted equally."""

    level: str
    """The level."""
    estimate: Number
    """On the scale of the formula's left side, or of a family's link."""
    std_error: Number
    """Its standard error."""
    ci_lower: Number
    """The lower end of its confidence interval."""
    ci_upper: Number
    """The upper end of its confidence interval."""
    value: NotRequired[Number]
    """For a family: the estimate on the target's own scale."""
    value_lower: NotRequired[Number]
    """The lower end of the interval on that scale."""
    value_upper: NotRequired[Number]
    """The upper end of the interval on that scale."""


class Difference(Document):
    """One level's adjusted mean less another's."""

    level: str
    """The later level."""
    versus: str
    """The earlier one, which is subtracted."""
    estimate: Number
    """On the scale of the means' estimates."""
    std_error: Number
    """Its standard error."""
    ci_lower: Number
    """The lower end of its confidence interval, for this pair alone."""
    ci_upper: Number
    """The upper end of that interval."""
    p_value: Number
    """Two-sided, for this pair alone."""
    p_adjusted: Number
    """Holm's, which allows for all the pairs."""


class CrossValidation(Document):
    """The errors of predicting each fold from the others, pooled over all rows."""

    folds: int
    """How many folds had rows."""
    rmse: Number
    """The root of the weighted mean squared error, on the scale of the formula's left side."""
    r_squared: Number
    """The share of the variation that those predictions explain. It can be below 0."""


class LackOfFit(Document):
    """The test of the model against the pure error among rows with the same predictors."""

    f: Number
    """It assumes the variances that the weights state."""
    df: int
    """The number of distinct points, less the rank."""
    df_pure_error: int
    """The number of rows, less that of distinct points."""
    p_value: Number
    """Small values say that the model misses the shape of the data."""
