"""Reads a formula in the light of its table's column names."""

from collections.abc import Sequence

from gramfit.design.formula.expression import formula_name
from gramfit.design.formula.grammar import Node, invalid, parse
from gramfit.errors import GramfitError, quoted
from gramfit.runtime.limits import Limits


def with_pi_as_a_column(formula: str, limits: Limits) -> str:
    """Put backticks around each bare pi, so that the formula means the same without its table."""
    for position in sorted(
        (at for side in parse(formula, limits) for at in _pis(side)), reverse=True
    ):
        formula = f"{formula[:position]}`pi`{formula[position + 2 :]}"
    return formula


def _pis(node: Node) -> list[int]:
    own = [node.position] if (node.kind, node.text) == ("name", "pi") else []
    return own + [position for child in node.children for position in _pis(child)]


def needs_backticks(formula: str, position: int, names: Sequence[str]) -> GramfitError | None:
    """Return a refusal if the word at `position` is part of a column's name, as in unit-price."""
    for name in sorted(names, key=len, reverse=True):
        start = formula.find(name, max(position - len(name) + 1, 0), position + len(name))
        if name and start >= 0 and formula_name(name) != name and formula[start - 1 : start] != "`":
            problem = f"the name {quoted(name)} needs backticks. Write {formula_name(name[:100])}."
            return invalid(start, problem).at(column=name)
    return None
