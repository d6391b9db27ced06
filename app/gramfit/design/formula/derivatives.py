"""The value of a nonlinear model and its exact derivatives, from its expression tree.

An infinity may arise on the way and vanish again, as (ec50 / x)^hill does at a dose of 0. So a
factor of 0 in the chain rule wins over an infinite one.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import constant_of, truth_of
from gramfit.design.formula.expression import Expression, columns_in, nodes
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.runtime.caches import remembered


def has_parameter(expression: Expression) -> bool:
    """Say whether an expression depends on a parameter."""
    return any(node.op == "parameter" for node in nodes(expression))


def data_in(function: Expression) -> Iterator[Expression]:
    """Yield the largest parts of a function that read columns, and depend on no parameter."""
    if has_parameter(function):
        for argument in function.args:
            yield from data_in(argument)
    elif columns_in(function):
        yield function


class _Step(NamedTuple):
    node: Expression
    op: str  # the node's, or one of + - * / for a step along a sum or a product
    operands: tuple[int, ...]  # of values: the parameters, the data, the constants, then steps


class Program:
    """A function as a list of steps, in which a part that occurs twice is computed once."""

    def __init__(self, function: Expression, parameters: Sequence[str]) -> None:
        self.data = list(dict.fromkeys(data_in(function)))
        given = [*(Expression("parameter", text=name) for name in parameters), *self.data]
        self._slots = {node: index for index, node in enumerate(given)}
        self._constants: dict[int, Any] = {}
        self._steps: dict[int, _Step] = {}
        self._varies = [index < len(parameters) for index in range(len(given))]
        self._parameters, self._result = len(parameters), self._slot(function)

    def __len__(self) -> int:
        return len(self._varies)

    def _add(self, step: _Step | None) -> int:
        self._varies.append(step is not None)
        if step is not None:
            self._steps[len(self) - 1] = step
        return len(self) - 1

    def _slot(self, node: Expression) -> int:
        if node in self._slots:
            return self._slots[node]
        if not has_parameter(node):
            value = constant_of(node)
            self._constants[slot := self._add(None)] = np.float64(
                np.nan if value is None else value
            )
        elif node.op in ("sum", "product", "pmax", "pmin"):
            slot, signs = (
                self._slot(node.args[0]),
                node.text[1:] or [node.op] * (len(node.args) - 1),
            )
            for sign, argument in zip(signs, node.args[1:], strict=True):
                operands = slot, self._slot(argument)
                slot = self._add(_Step(node, sign, operands))
                self._varies[slot] = any(self._varies[operand] for operand in operands)
        else:
            slot = self._add(_Step(node, node.op, tuple(map(self._slot, node.args))))
        self._slots[node] = slot
        return slot

    def run(self, parameters: Sequence[Any], data: Sequence[Floats], slopes: Floats) -> Any:
        """Return the function's values, and fill in `slopes` (parameters, rows).

        Each parameter is a number, or has a value for each row.
        """
        values: dict[int, Any] = dict(enumerate([*parameters, *data])) | self._constants
        with np.errstate(all="ignore"):
            for slot, step in self._steps.items():
                values[slot] = _value(step, [values[operand] for operand in step.operands])
            self._chain(values, slopes, careful=False)
            if np.isnan(slopes.sum()):
                self._chain(values, slopes, careful=True)
        return values[self._result]

    def _chain(self, values: Mapping[int, Any], slopes: Floats, careful: bool) -> None:
        """From the result back to the parameters, which takes one sweep for them all."""
        above: dict[int, Any] = {self._result: _ONE}
        for slot, step in reversed(self._steps.items()):
            if (outer := above.pop(slot, None)) is None:
                continue
            operands = [values[operand] for operand in step.operands]
            for position, operand in enumerate(step.operands):
                if (
                    self._varies[operand]
                    and (inner := _slope(step, position, operands, values[slot])) is not None
                ):
                    part = outer if inner is _ONE else inner if outer is _ONE else outer * inner
                    if careful:
                        part = np.where((outer == 0) | (inner == 0), 0.0, part)
                    above[operand] = above[operand] + part if operand in above else part
        for index in range(self._parameters):
            slopes[index] = above.get(index, 0.0)


_ONE = 1.0
_OPERATIONS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "power": np.power,
    "negative": np.negative,
    "pmax": np.maximum,
    "pmin": np.minimum,
}


def _value(step: _Step, operands: Sequence[Any]) -> Any:
    if step.op in _OPERATIONS:
        return _OPERATIONS[step.op](*operands)
    if step.op not in FUNCTIONS:
        return truth_of(step.node, [np.atleast_1d(operand) for operand in operands]).values
    result = FUNCTIONS[step.op].apply(operands[0])
    return result / np.log(operands[1]) if len(operands) > 1 else result


def _slope(step: _Step, position: int, operands: Sequence[Any], result: Any) -> Any:
    """The derivative of a step in one of its operands, or None for a condition, which has none."""
    first, last = operands[0], operands[-1]
    match step.op, position:
        case ("+", _) | ("-", 0):
            return _ONE
        case ("-", 1) | ("negative", _):
            return -1.0
        case "*", _:
            return operands[1 - position]
        case "/", _:
            return -result / last if position else 1 / last
        case "power", 0:
            return last * first ** (last - 1)
        case "power", 1:
            return np.where(result == 0, 0.0, result * np.log(first))
        case "pmax" | "pmin", _:
            return 1.0 * ((result == first) != bool(position))
    if step.op not in FUNCTIONS:
        return None
    slope = FUNCTIONS[step.op].slope(first, result)
    return slope / np.log(last) if len(operands) > 1 else slope


@remembered(lambda program, *_: 500 * len(program))
def program_of(function: Expression, parameters: tuple[str, ...]) -> Program:
    """Return the steps that compute a function."""
    return Program(function, parameters)
