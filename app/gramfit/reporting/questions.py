"""Writes up the tests, the adjusted means and the analysis of variance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.design.costs import VALUES_PER_BYTE, text_bytes
from gramfit.design.levels import Levels
from gramfit.errors import Notice, listed
from gramfit.model.contrasts import Contrasts, Estimate
from gramfit.model.fit import Fit
from gramfit.model.hypotheses import tested
from gramfit.model.means import means_of
from gramfit.model.term_tests import anova_of
from gramfit.reporting.warnings import out_of_range
from gramfit.runtime.limits import Limits
from gramfit.schemas import question_replies as sections
from gramfit.schemas.reply import FitReply

_SINGULAR = "their robust covariance is singular, as it is with fewer clusters than columns"
_NOT_ESTIMABLE = (
    "they depend on which term of a dependency was dropped, so the data says nothing about them. "
    "See conditioning.aliased"
)
# An entry of these sections counts as so many values, since it is an object with named fields.
_ENTRY_VALUES = 24


class Inquiry(NamedTuple):
    """What is asked of a fit's coefficients. It needs only the moments."""

    tests: Sequence[Sequence[str]] | None = None
    anova_type: int | None = None
    means: int | None = None  # the index of a category

    def values(self, levels: Levels) -> int:
        """Estimate how many numbers the answers hold, with text counted by its length."""
        texts = [text for hypothesis in self.tests or () for text in hypothesis]
        own = () if self.means is None else levels[self.means]
        entries = len(self.tests or ()) + len(own) * (len(own) + 1) // 2
        text = text_bytes(texts) + len(own) * text_bytes(own)
        return _ENTRY_VALUES * entries + int(text * VALUES_PER_BYTE)


NO_INQUIRY = Inquiry()


def add_answers(
    document: FitReply, fit: Fit, asked: Inquiry, confidence: float, limits: Limits
) -> list[Notice]:
    """Add the sections that answer an inquiry, and return the reason for any null in them."""
    if asked == NO_INQUIRY:
        return []
    contrasts, notices = Contrasts(fit, limits), list[Notice]()
    if asked.anova_type is not None:
        document["anova"] = _anova(contrasts, asked.anova_type, notices)
    if asked.tests is not None:
        document["tests"] = _tests(contrasts, asked.tests, confidence, limits, notices)
    if asked.means is not None:
        document["means"], document["differences"] = _means(
            contrasts, asked.means, confidence, notices
        )
    return notices


def _anova(contrasts: Contrasts, kind: int, notices: list[Notice]) -> list[sections.AnovaRow]:
    fit, sources = contrasts.fit, anova_of(contrasts, kind)
    if any(math.isnan(source.sum_sq) for source in sources):
        notices.append(out_of_range("anova"))
    untested = [source.term for source in sources[:-1] if math.isnan(source.f)]
    if untested and fit.covariance.root is not None:
        notices.append(
            Notice("undefined", f"In anova, F is null for {listed(untested)}: {_SINGULAR}.")
        )
    if (kind > 1 or fit.own) and len(fit.solution.kept) < contrasts.size:
        message = (
            "In anova, a term is tested only as far as the data can estimate it, which df counts. "
            "A term with no such part has no row."
        )
        notices.append(Notice("not_estimable", message))
    rows: list[sections.AnovaRow] = [
        {"term": term, "df": df, "sum_sq": sum_sq, "f": f, "p_value": p}
        for term, df, sum_sq, f, p in sources
    ]
    for row in rows if fit.own is not None else ():
        del row["sum_sq"]
    return rows


def _tests(
    contrasts: Contrasts,
    hypotheses: Sequence[Sequence[str]],
    confidence: float,
    limits: Limits,
    notices: list[Notice],
) -> list[sections.HypothesisTest]:
    results, entries = tested(contrasts, hypotheses, confidence, limits), []
    for hypothesis, _, f, df, p_value, single in results:
        entry: sections.HypothesisTest = {
            "hypothesis": hypothesis,
            "f": f,
            "df": df,
            "p_value": p_value,
        }
        if single is not None:
            entry["estimate"], entry["std_error"] = single.estimate, single.std_error
            entry["ci_lower"], entry["ci_upper"] = single.ci_lower, single.ci_upper
        entries.append(entry)
    if unknown := [index for index, result in enumerate(results) if not result.estimable]:
        message = f"Entries {listed(unknown)} of tests are null: {_NOT_ESTIMABLE}."
        notices.append(Notice("not_estimable", message))
    known, covariance = [result for result in results if result.estimable], contrasts.fit.covariance
    if any(result.estimate and math.isnan(result.estimate.estimate) for result in known):
        notices.append(out_of_range("tests"))
    elif covariance.root is not None and any(math.isnan(result.f) for result in known):
        notices.append(Notice("undefined", f"Some tests are null: {_SINGULAR}."))
    return entries


def _mean(level: str, found: Estimate) -> sections.Mean:
    estimate, error, _, _, lower, upper = found
    return {
        "level": level,
        "estimate": estimate,
        "std_error": error,
        "ci_lower": lower,
        "ci_upper": upper,
    }


def _means(
    contrasts: Contrasts, category: int, confidence: float, notices: list[Notice]
) -> tuple[list[sections.Mean], list[sections.Difference]]:
    levels, means, pairs, differences, adjusted = means_of(contrasts, category, confidence)
    if unknown := [
        level for level, mean in zip(levels, means, strict=True) if math.isnan(mean.estimate)
    ]:
        message = f"The means of {listed(unknown)} are null: {_NOT_ESTIMABLE}."
        notices.append(Notice("not_estimable", message))
    elif contrasts.fit.covariance.root is not None and any(map(math.isnan, adjusted)):
        notices.append(Notice("undefined", f"Tests of some differences are null: {_SINGULAR}."))
    entries = list(map(_mean, levels, means, strict=True))
    if (family := contrasts.fit.family) is not None:
        with np.errstate(over="ignore"):
            values = family.mean(np.array([(m.estimate, m.ci_lower, m.ci_upper) for m in means]))
        for entry, own in zip(entries, values.tolist(), strict=True):
            entry["value"], entry["value_lower"], entry["value_upper"] = own
    return entries, [
        {
            "level": levels[later],
            "versus": levels[earlier],
            "estimate": found.estimate,
            "std_error": found.std_error,
            "ci_lower": found.ci_lower,
            "ci_upper": found.ci_upper,
            "p_value": found.p_value,
            "p_adjusted": p_adjusted,
        }
        for (later, earlier), found, p_adjusted in zip(pairs, differences, adjusted, strict=True)
    ]
