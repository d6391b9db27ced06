"""Rewrites the spellings of R and patsy as the one that the rest of this package reads."""

import re

from gramfit.design.formula.grammar import Node, invalid

_PACKAGE = re.compile(r"(np|numpy|math)\.|[a-z]+::")
_SYNONYMS = {
    "as.factor": "C",
    "factor": "C",
    "relevel": "C",
    "as.numeric": "I",
    "tolower": "lower",
    "maximum": "pmax",
    "minimum": "pmin",
    "arctan": "atan",
    "absolute": "abs",
    "fabs": "abs",
}
_FLAGS = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}
# These are also likely names of columns, and so count only as the value of a named argument.
_SHORT_FLAGS = {**_FLAGS, "T": "1", "F": "0"}


def in_own_dialect(node: Node) -> Node:
    """Return a syntax tree with every synonym replaced."""
    node = node._replace(children=tuple(map(in_own_dialect, node.children)))
    if node.kind == "name" and node.text in ("np.pi", "numpy.pi", "math.pi"):
        return node._replace(kind="constant", text="pi")
    if node.kind == "comparison":
        return _with_flags(node, _FLAGS)
    if node.kind == "keyword" and node.text not in ("x", "t", "ref"):
        return _with_flags(node, _SHORT_FLAGS)
    return _call(node) if node.kind == "call" else node


def _with_flags(node: Node, flags: dict[str, str]) -> Node:
    children = (
        Node("flag", child.position, flags[child.text])
        if child.kind == "name" and child.text in flags
        else child
        for child in node.children
    )
    return node._replace(children=tuple(children))


def _call(node: Node) -> Node:
    prefix, arguments = _PACKAGE.match(node.text), node.children
    name = node.text[prefix.end() if prefix else 0 :]
    name = _SYNONYMS.get(name, name)
    kinds = [argument.kind for argument in arguments]
    if name == "Q" and kinds == ["string"]:
        return Node("quoted", node.position, arguments[0].text)
    if name == "square" and len(arguments) == 1:
        name, arguments = "power", (*arguments, Node("number", node.position, "2"))
    if name in ("power", "pow") and len(arguments) == 2:
        return Node("call", node.position, "I", (Node("power", node.position, "**", arguments),))
    if name == "scale":
        arguments = (*arguments[:1], *_with_flags(node, _FLAGS).children[1:])
    if name == "C" and arguments:
        subject, *rest = arguments
        if (subject.kind, subject.text, len(subject.children)) == ("call", "C", 1):
            [subject] = subject.children
        arguments = (subject, *(part for argument in rest for part in _baseline(argument)))
    return node._replace(text=name, children=arguments)


def _baseline(node: Node) -> tuple[Node, ...]:
    """patsy names the baseline inside the coding."""
    if node.kind == "keyword" and node.text == "contrast":
        [node] = node.children
    if node.kind not in ("call", "name"):
        return (node,)
    if node.text in ("Sum", "Helmert", "Poly", "Diff", "contr.sum", "contr.helmert", "contr.poly"):
        problem = (
            f"gramfit lacks the coding {node.text}: a category is always measured against a "
            "baseline. For tests under sum-to-zero contrasts, set anova_type to 3."
        )
        raise invalid(node.position, problem)
    if node.text != "Treatment":
        return (node,)
    return tuple(
        part._replace(text="ref") if (part.kind, part.text) == ("keyword", "reference") else part
        for part in node.children
    )
