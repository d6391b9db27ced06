"""The options of a fit as flags. A flag that is not given is None, and so keeps its default."""

from typing import Annotated, Any

import typer


def _flag(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Text = str | None
Texts = list[str] | None
_MODEL, _ASK, _FILE = "Model", "Inference and prediction", "Reading files"

Formula = Annotated[Text, _flag(_MODEL, "In R's notation: 'log(price) ~ area * region'.")]
Target = Annotated[Text, _flag(_MODEL, "The column to explain. By default, y.", metavar="COLUMN")]
Features = Annotated[
    Texts, _flag(_MODEL, "Repeat for each. By default, all numbers and dates.", metavar="COLUMN")
]
Intercept = Annotated[
    bool | None, _flag(_MODEL, "Whether there is a constant term.", "--intercept/--no-intercept")
]
Degree = Annotated[Text, _flag(_MODEL, "Fit powers 1 to this of each feature.", metavar="N")]
Curve = Annotated[Text, _flag(_MODEL, "exponential, power or logarithmic.", metavar="KIND")]
Weights = Annotated[Text, _flag(_MODEL, "Precision weights (1/variance).", metavar="COLUMN")]
Ridge = Annotated[Text, _flag(_MODEL, "The penalty on squared coefficients.", metavar="NUMBER")]
Missing = Annotated[
    Text, _flag(_MODEL, "For a row with a gap: drop (default) or error.", metavar="WHAT")
]
TimeUnit = Annotated[Text, _flag(_MODEL, "second, minute, hour or day (default).", metavar="UNIT")]

Confidence = Annotated[Text, _flag(_ASK, "The coverage of every interval: 0.95.", metavar="NUMBER")]
StandardErrors = Annotated[Text, _flag(_ASK, "HC0 to HC3, HAC or cluster.", metavar="KIND")]
Lags = Annotated[Text, _flag(_ASK, "For HAC.", metavar="N")]
Cluster = Annotated[Text, _flag(_ASK, "For cluster errors.", metavar="COLUMN")]
PredictAt = Annotated[
    Texts, _flag(_ASK, "A value, or a row or record as JSON. Repeatable.", metavar="X")
]
SolveFor = Annotated[Texts, _flag(_ASK, "A target value to read back. Repeatable.", metavar="Y")]
NewWeights = Annotated[
    Texts, _flag(_ASK, "The weight of each of those, or of all.", metavar="NUMBER")
]
Include = Annotated[
    Texts,
    _flag(
        _ASK,
        "covariance, correlation, normal_equations, residuals, diagnostics, anova or model. "
        "Repeatable.",
        metavar="SECTION",
    ),
]

Separator = Annotated[Text, _flag(_FILE, "One character, or tab.", metavar="CHARACTER")]
Decimal = Annotated[Text, _flag(_FILE, "The decimal mark: . or ,", metavar="MARK")]
HeaderRow = Annotated[Text, _flag(_FILE, "The header's line, from 1. 0 for none.", metavar="N")]
SkipFooter = Annotated[Text, _flag(_FILE, "Rows to leave off the end.", metavar="N")]
DateOrder = Annotated[Text, _flag(_FILE, "dmy or mdy.", metavar="ORDER")]
Sheet = Annotated[Text, _flag(_FILE, "A workbook's sheet, by name or number.", metavar="NAME")]
Charset = Annotated[Text, _flag(_FILE, "The text's encoding, if it is unusual.", metavar="NAME")]

Pairs = list[tuple[str, str]]


def as_pairs(flags: dict[str, Any]) -> Pairs:
    """As a query string has them."""
    return [
        (name, str(item).lower() if isinstance(item, bool) else item)
        for name, value in flags.items()
        if value is not None
        for item in (value if isinstance(value, list | tuple) else [value])
    ]
