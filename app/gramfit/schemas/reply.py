"""The reply to a fit."""

from typing import Literal, NotRequired

from gramfit.errors import WarningCode
from gramfit.schemas import question_replies as questions
from gramfit.schemas import wide_replies as wide
from gramfit.schemas.document import Document, Flags, Matrix, Number, Vector
from gramfit.schemas.model import ModelDocument
from gramfit.stats.families import FamilyName, LinkName
from gramfit.stats.inference import CovarianceKind

Status = Literal["ok", "ill_conditioned", "rank_deficient"]


class Coefficient(Document):
    """One term's coefficient. All numbers are null for an aliased term."""

    term: str
    """Such as `intercept`, `x`, `x^2`, `log(x)`, `a:b` or `region[north]`."""
    estimate: Number
    """The coefficient."""
    std_error: Number
    """Its standard error, of the kind that `standard_errors` asks for."""
    t_value: Number
    """The estimate over its standard error."""
    p_value: Number
    """Two-sided, for the hypothesis that the coefficient is 0."""
    ci_lower: Number
    """The lower end of its confidence interval."""
    ci_upper: Number
    """The upper end of its confidence interval."""


class Alias(Document):
    """A term that is a combination of earlier ones."""

    term: str
    """The term that is left out of the fit."""
    depends_on: dict[str, Number]
    """The multiple of each earlier term that makes it."""


class Conditioning(Document):
    """Whether the data determines the coefficients."""

    status: Status
    """`rank_deficient` if a term is aliased, else `ill_conditioned` if the centred condition
    number is above 100, else `ok`."""
    rank: int
    """The number of columns kept."""
    columns: int
    """The number of columns in the design."""
    condition_number: Number
    """The ratio of the extreme singular values of the kept, weighted columns, each of length 1."""
    centered_condition_number: Number
    """The same with the predictors centred and the intercept left out. Offsets do not move it."""
    aliased: list[Alias]
    """Each dependency among the columns."""
    not_identified: list[str]
    """Every term in a dependency. Their numbers depend on which of them was left out."""


class Inference(Document):
    """How the errors, tests and intervals were made."""

    standard_errors: CovarianceKind | None
    """Their kind. A quantile's is `kernel`. Null for an estimator that has none."""
    confidence: float
    """The coverage of every interval."""
    df: int | float | None
    """The degrees of freedom of t, and of F's denominator. Null for the normal distribution,
    and where there are no tests."""
    clusters: list[int]
    """How many clusters each column of them has. Empty for other errors."""


class Statistics(Document):
    """The fit as a whole. A statistic that does not apply to its estimator is absent."""

    n: int | float
    """The rows used. After `decay` it counts each old row as a fraction."""
    n_dropped: int
    """The rows left out for a missing value, or as singletons of absorbed effects."""
    df_residual: int | float
    """n less the rank, and less any absorbed effects."""
    r_squared: NotRequired[Number]
    """The share of the variation explained: about the mean if the model spans a constant, else
    about 0."""
    within_r_squared: NotRequired[Number]
    """With absorbed effects: the share explained of the variation that they leave."""
    adjusted_r_squared: NotRequired[Number]
    """R² with a penalty for the number of columns."""
    residual_std_error: NotRequired[Number]
    """The estimated standard deviation of an observation of weight 1."""
    f_statistic: NotRequired[Number]
    """Tests all terms at once. With robust errors it is the Wald statistic."""
    f_p_value: NotRequired[Number]
    """The p-value of that test."""
    log_likelihood: NotRequired[Number]
    """Under normal errors, on the fitted scale."""
    aic: NotRequired[Number]
    """Akaike's criterion, counting the error variance as a parameter."""
    bic: NotRequired[Number]
    """Schwarz's criterion, counting the error variance as a parameter."""
    deviance: NotRequired[Number]
    """For a family: twice the log-likelihood that a perfect fit would gain."""
    null_deviance: NotRequired[Number]
    """The deviance with only the constant and any offset."""
    dispersion: NotRequired[Number]
    """What the family's variance is multiplied by: 1, or for gamma Pearson's estimate."""
    scale: NotRequired[Number]
    """For Huber's loss: the residuals' median size, over 0.6745."""
    quantile: NotRequired[Number]
    """The quantile that was fitted."""
    loss: NotRequired[Number]
    """The weighted check loss, which that fit minimises."""
    iterations: NotRequired[int]
    """How many steps an estimator took, if it iterates."""


class Family(Document):
    """The distribution that was fitted."""

    name: FamilyName
    """As the option `family`."""
    link: LinkName
    """The function of the target's mean that the coefficients add up to."""
    event: NotRequired[str]
    """For a target of two levels: the one whose probability is fitted."""


class FitWarning(Document):
    """Something to know before using the result."""

    code: WarningCode
    """Stable, for programs."""
    message: str
    """What happened and what to do, for people."""


class Curve(Document):
    """The parameters of the `curve` that was asked for."""

    a: Number
    """The factor, or the constant of a logarithmic curve."""
    b: Number
    """The rate, the exponent, or the factor of ln x."""


class Predictions(Document):
    """An entry for each row of `predict_at`, in the target's own units."""

    value: Vector
    """The prediction. For a transformed target it is the median."""
    ci_lower: Vector
    """The lower end of the confidence interval for the value."""
    ci_upper: Vector
    """The upper end of the confidence interval for the value."""
    pi_lower: NotRequired[Vector]
    """The lower end of the interval for one new observation, after least squares."""
    pi_upper: NotRequired[Vector]
    """The upper end of the interval for one new observation."""
    extrapolated: Flags
    """Whether a predictor lies outside its range in the fitted rows."""
    mean: NotRequired[Vector]
    """For a logarithmic target: the lognormal mean."""


class Solutions(Document):
    """An entry for each value of `solve_for`. For a date predictor they are ISO 8601 times."""

    x: list[float | str | None]
    """Where the fit reaches the value."""
    lower: list[float | str | None]
    """The lowest x whose prediction interval holds the value; null if unbounded."""
    upper: list[float | str | None]
    """The highest x whose prediction interval holds the value; null if unbounded."""
    extrapolated: list[bool]
    """Whether x lies outside its range in the fitted rows."""


class Covariance(Document):
    """Of the coefficients."""

    terms: list[str]
    """The matrix's rows and columns."""
    matrix: Matrix
    """Null for aliased terms."""


class Correlation(Document):
    """Weighted Pearson correlations."""

    names: list[str]
    """The design's columns that vary, then the target."""
    matrix: Matrix
    """In the order of `names`."""


class NormalEquations(Document):
    """The system X'WX b = X'Wy, rounded to float64."""

    terms: list[str]
    """The columns of X."""
    xtx: Matrix
    """X'WX."""
    xty: Vector
    """X'Wy."""


class Residuals(Document):
    """An entry for each row of the data, null where the row was left out."""

    fitted: Vector
    """On the scale of the formula's left side."""
    residual: Vector
    """Observed less fitted, unweighted."""
    leverage: NotRequired[Vector]
    """The diagonal of the hat matrix. Absent with effects, instruments or a penalty."""
    cooks_distance: NotRequired[Vector]
    """How far the fit would move without the row."""
    studentized: NotRequired[Vector]
    """The residual over its standard error from the other rows."""
    deviance: NotRequired[Vector]
    """For a family: the signed root of the row's part in the deviance."""
    pearson: NotRequired[Vector]
    """For a family: the residual over the root of its variance, at a dispersion of 1."""


class ResidualTest(Document):
    """A chi-squared test."""

    statistic: Number
    """The test statistic."""
    p_value: Number
    """Small values speak against the assumption."""


class Diagnostics(Document):
    """Checks of the model's assumptions."""

    vif: dict[str, Number]
    """The variance inflation factor of each coefficient but the intercept."""
    gvif: dict[str, Number]
    """The generalised factor of each term of the formula, which takes its columns together."""
    durbin_watson: Number
    """Near 2 if neighbouring residuals are uncorrelated."""
    breusch_pagan: ResidualTest
    """Tests that the variance is constant (Koenker's studentized form)."""
    jarque_bera: ResidualTest
    """Tests that the residuals are normal."""


class Learnt(Document):
    """The constants of one call in a formula. Dates are counted in `time_unit`."""

    center: NotRequired[float]
    """What is subtracted."""
    scale: NotRequired[float]
    """What that is divided by."""
    knots: NotRequired[list[float]]
    """A spline's interior knots."""
    boundary_knots: NotRequired[list[float]]
    """Its ends."""


class FitReply(Document):
    """A fitted model. A number that is undefined is null, and a warning says why."""

    formula: str
    """The model that was fitted."""
    equation: str
    """The fit, with enough digits to give its values to about six."""
    coefficients: list[Coefficient]
    """In the order of the design's columns."""
    conditioning: Conditioning
    """The rank and conditioning check."""
    statistics: Statistics
    """R², F, the likelihood and the counts of rows."""
    inference: Inference
    """What the errors, tests and intervals rest on."""
    family: NotRequired[Family]
    """With `family`."""
    absorbed: NotRequired[dict[str, int]]
    """With absorbed effects: how many levels each has."""
    first_stage: NotRequired[list[wide.FirstStage]]
    """With instruments: their strength for each instrumented term."""
    penalty: NotRequired[wide.Penalty]
    """With `penalty`."""
    baselines: NotRequired[dict[str, str]]
    """With categories: the level that each one's coefficients are measured against."""
    learnt: NotRequired[dict[str, Learnt]]
    """What each call of `scale`, `ns` or `bs` in the formula took from the data."""
    warnings: list[FitWarning]
    """Empty if all is well."""
    curve: NotRequired[Curve]
    """With `curve`."""
    predictions: NotRequired[Predictions]
    """With `predict_at`."""
    solutions: NotRequired[Solutions]
    """With `solve_for`."""
    covariance: NotRequired[Covariance]
    """With `covariance` in `include`."""
    correlation: NotRequired[Correlation]
    """With `correlation` in `include`."""
    normal_equations: NotRequired[NormalEquations]
    """With `normal_equations` in `include`."""
    residuals: NotRequired[Residuals]
    """With `residuals` in `include`."""
    diagnostics: NotRequired[Diagnostics]
    """With `diagnostics` in `include`."""
    anova: NotRequired[list[questions.AnovaRow]]
    """With `anova` in `include`."""
    tests: NotRequired[list[questions.HypothesisTest]]
    """With `tests`, in their order."""
    means: NotRequired[list[questions.Mean]]
    """With `means`, in the levels' order."""
    differences: NotRequired[list[questions.Difference]]
    """With `means`: each later level less each earlier one."""
    cross_validation: NotRequired[questions.CrossValidation]
    """With `cross_validation` in `include`."""
    lack_of_fit: NotRequired[questions.LackOfFit]
    """With `lack_of_fit` in `include`."""
    model: NotRequired[ModelDocument]
    """With `model` in `include`, and from /v1/update and /v1/merge."""
