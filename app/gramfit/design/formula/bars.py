"""The parts of a right side between its bars: terms | effects | instrumented ~ instruments."""

from typing import NamedTuple

from gramfit.design.formula.grammar import Node, invalid

_MOST_EFFECTS = 32
_SHAPE = "y ~ terms | effects | instrumented ~ instruments"

# The columns whose labels together make its levels.
Effect = tuple[str, ...]


class Sides(NamedTuple):
    """A right side, taken apart."""

    terms: Node
    effects: tuple[Effect, ...] = ()
    instrumented: Node | None = None
    instruments: Node | None = None


def sides_of(right: Node) -> Sides:
    """Split a right side at its bars, or refuse what cannot stand between them."""
    instrumented = instruments = None
    if right.kind == "instrumented":
        if right.children[0].kind != "or":
            problem = (
                "~ cannot stand here. Write it as target ~ terms or, with instruments, as "
                "y ~ a | x ~ z."
            )
            raise invalid(right.position, problem)
        right, instruments = right.children
    if right.kind == "or" and right.text != "|":
        raise invalid(right.position, "a condition goes inside I(). Effects follow a single |.")
    terms, *rest = right.children if right.kind == "or" else (right,)
    if instruments is not None:
        instrumented = rest.pop()
    if len(rest) > 1 or (instruments is not None and instruments.kind == "or"):
        at = rest[1] if rest[1:] else instruments
        raise invalid(at.position if at else 0, f"there are too many parts. Write {_SHAPE}.")
    for part in filter(None, (terms, instrumented, instruments)):
        # In R it would swallow the terms beside it.
        if part.kind in ("and", "not", "comparison"):
            raise invalid(part.position, "a condition goes inside I(), as in y ~ x + I(x > 5).")
    return Sides(terms, _effects(rest[0]) if rest else (), instrumented, instruments)


def _effects(node: Node) -> tuple[Effect, ...]:
    if (node.kind, node.text) == ("number", "0"):
        return ()
    added = node.children if node.kind == "sum" and "-" not in node.text else (node,)
    effects = {frozenset(effect): effect for effect in map(_effect, added)}
    if sum(map(len, effects)) > _MOST_EFFECTS:
        raise invalid(node.position, f"effects may name {_MOST_EFFECTS} columns. Absorb fewer.")
    return tuple(effects.values())


def _effect(node: Node) -> Effect:
    if node.kind in ("name", "quoted"):
        return (node.text,)
    if node.kind in ("power", "interaction") or (node.text == "C" and len(node.children) == 1):
        return tuple(dict.fromkeys(name for child in node.children for name in _effect(child)))
    problem = (
        "after a | come the effects to absorb: columns joined by +, or by ^ for their "
        "combinations, as in y ~ x | firm + region^year. For a logical or, write I(a | b)."
    )
    raise invalid(node.position, problem)
