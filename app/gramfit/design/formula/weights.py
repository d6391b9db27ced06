"""Reads the option `weights` where it is text: a column's name, or else arithmetic on columns."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from gramfit.design.calendar import LEVELS
from gramfit.design.formula.arithmetic import varying
from gramfit.design.formula.dialects import in_own_dialect
from gramfit.design.formula.expression import ROW, Expression, column, columns_in, nodes, rewritten
from gramfit.design.formula.grammar import in_other_option, invalid, parse_expression
from gramfit.errors import GramfitError, unknown_column
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits

_LOOKS_LIKE_ARITHMETIC = re.compile(r"[-+*/^(<>=`]").search


@remembered(lambda _, text, limits: 400 * len(text))
def weights_of(text: str, limits: Limits) -> Expression:
    """Read weights that are arithmetic, or refuse them with the position of their fault."""
    try:
        weights = varying(in_own_dialect(parse_expression(text, limits)), "a weight")
        if any(
            n.constants or n.op in ("string", *LEVELS) or n == column(ROW) for n in nodes(weights)
        ):
            raise invalid(0, "a weight must come from its own row's numbers. Add it as a column.")
    except GramfitError as error:
        raise in_other_option(error, "weights", "weights is no column's name, and") from None
    return weights


def weights_among(text: str, names: Sequence[str], limits: Limits) -> Expression:
    """Return the weights that a text means in a table, or refuse a column that the table lacks."""
    if text in names:
        return column(text)
    weights = weights_of(text, limits) if _LOOKS_LIKE_ARITHMETIC(text) else column(text)
    if "pi" in names:
        weights = rewritten(weights, lambda node: column("pi") if node.text == "pi" else node)
    for name in columns_in(weights):
        if name not in names:
            raise unknown_column(name, names, option="weights")
    return weights


def names_in_weights(text: str, limits: Limits) -> Collection[str]:
    """Return the columns that the text may turn out to name, before the table is opened."""
    if _LOOKS_LIKE_ARITHMETIC(text):
        with suppress(GramfitError):
            return [text, *columns_in(weights_of(text, limits))]
    return [text]
