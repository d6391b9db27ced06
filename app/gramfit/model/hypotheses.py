"""Wald's tests of linear hypotheses, under the fit's own covariance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gramfit.design.formula.grammar import in_other_option, invalid
from gramfit.design.formula.hypotheses import CONSTANT, Hypotheses
from gramfit.errors import GramfitError
from gramfit.model.contrasts import Contrasts, Estimate, Row
from gramfit.runtime.limits import Limits
from gramfit.stats.inference import f_p_value, wald_f

# Reading a character of a hypothesis counts as this many steps of work.
_CHARACTER_STEPS = 1_000_000


class Tested(NamedTuple):
    """The test that all of some equations hold."""

    hypothesis: str
    estimable: bool
    f: float
    df: int  # the number of independent equations
    p_value: float
    estimate: Estimate | None  # of a single equation's left side less its right


def tested(
    contrasts: Contrasts, hypotheses: Sequence[Sequence[str]], confidence: float, limits: Limits
) -> list[Tested]:
    """Test each hypothesis, which is some texts that are to hold together."""
    reader, found = Hypotheses(contrasts.fit.design.reported_names, limits), []
    texts = [text for hypothesis in hypotheses for text in hypothesis]
    contrasts.spend(_CHARACTER_STEPS * sum(len(text) + 20 for text in texts))
    for entry, hypothesis in enumerate(hypotheses):
        try:
            rows = _rows(contrasts, reader, hypothesis)
        except GramfitError as error:
            if error.code == "too_large" and "position" not in error.place:
                raise error.at(option="tests") from None
            raise in_other_option(error, "tests", f"Entry {entry} of tests").at(row=entry) from None
        found.append(_test(contrasts, ", ".join(hypothesis), rows, confidence))
    return found


def _rows(contrasts: Contrasts, reader: Hypotheses, texts: Sequence[str]) -> list[Row]:
    equations = [equation for text in texts for equation in reader.equations(text)]
    raw = (
        {
            (contrasts.size if key == CONSTANT else key): -value if key == CONSTANT else value
            for key, value in equation.difference.items()
        }
        for equation in equations
    )
    rows = contrasts.independent(map(contrasts.working, raw))
    for equation, row in zip(equations, rows, strict=True):
        if row.keys() == {contrasts.size}:
            raise invalid(equation.position, "its equations contradict each other. Remove one.")
    return rows


def _test(contrasts: Contrasts, text: str, rows: Sequence[Row], confidence: float) -> Tested:
    covariance, estimate = contrasts.fit.covariance, None
    if len(rows) == 1:
        power = contrasts.power_of(rows[0])
        applied = contrasts.applied(contrasts.rounded(rows[0], power)[:, None])
        [estimate] = contrasts.estimates(applied[0], power, confidence)
    rows = [row for row in rows if row]
    kept, directions, estimates = contrasts.subspace(rows)
    estimable = len(kept) == len(rows)
    f = wald_f(covariance, directions, estimates) if estimable else math.nan
    return Tested(text, estimable, f, len(rows), f_p_value(f, len(rows), covariance.df), estimate)
