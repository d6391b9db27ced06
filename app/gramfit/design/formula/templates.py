"""A formula for several targets, each of which stands in turn on its left side."""

from collections.abc import Collection, Iterator

from gramfit.design.formula.algebra import parse_formula
from gramfit.design.formula.expression import formula_name
from gramfit.design.formula.grammar import Node, invalid, parse
from gramfit.errors import GramfitError, quoted
from gramfit.runtime.limits import Limits


class Template:
    """The placeholder is a dot, or the left side's only column, or an empty left side."""

    def __init__(self, text: str, limits: Limits) -> None:
        self._name: str | None = None
        added = 2 * text.lstrip().startswith("~")
        try:
            self._read(". " + text.lstrip() if added else text, limits)
        except GramfitError as error:
            if "position" not in error.place or not added:
                raise
            position = error.place["position"] - added + len(text) - len(text.lstrip())
            raise invalid(position, error.detail.partition(": ")[2]) from None

    def _read(self, text: str, limits: Limits) -> None:
        leaves = list(_leaves(parse(text, limits)[0]))
        places = [leaf for leaf in leaves if leaf.kind == "dot"]
        if not places:
            if len({leaf.text for leaf in leaves}) != 1:
                raise invalid(0, "write a dot for the target, as in I(. - rate) ~ a + b.")
            places, self._name = leaves, leaves[0].text
        ends = [leaf.position + _length(leaf) for leaf in places]
        starts = [*(leaf.position for leaf in places), len(text)]
        self._pieces = [text[a:b] for a, b in zip([0, *ends], starts, strict=True)]
        # With a name of the placeholder's length, a fault has its position in the given text.
        name = self._name or "_"
        formula = parse_formula(text if self._name else name.join(self._pieces), limits)
        self.others = formula.positions.keys() - {name}

    def of(self, target: str) -> str:
        """Return one target's formula."""
        return formula_name(target).join(self._pieces)

    def check_placeholder(self, names: Collection[str], targets: Collection[str]) -> None:
        """Refuse a left side that names a column other than the targets, which would go unused."""
        if self._name is not None and self._name in names and self._name not in targets:
            problem = f"{quoted(self._name)} is not among the targets. Write a dot in its place."
            raise invalid(0, problem)


def _leaves(node: Node) -> Iterator[Node]:
    if node.kind in ("dot", "name", "quoted"):
        yield node
    for child in node.children:
        yield from _leaves(child)


def _length(leaf: Node) -> int:
    escapes = leaf.text.count("`") + leaf.text.count("\\")
    return len(leaf.text) + (2 + escapes) * (leaf.kind == "quoted")
