"""An LDL' factor in double-double, to which a column is added or from which one is removed.

It is a square (2, room, room), with D on the diagonal, L below it and L' above it.
"""

from gramfit.arrays import Floats
from gramfit.runtime.jit import helper, inlined
from gramfit.solver import double_double as dd


@inlined
def put(matrix: Floats, row: int, column: int, value: dd.Pair) -> None:
    """Set one entry of a (2, rows, columns) matrix."""
    matrix[0, row, column], matrix[1, row, column] = value


@helper
def forward(factor: Floats, count: int, vector: Floats) -> dd.Pair:
    """Replace v, which is (2, 1, count), by D⁻¹L⁻¹v. Return v'(LDL')⁻¹v."""
    squares = (0.0, 0.0)
    for k in range(count):
        own = dd.entry(vector, 0, k)
        dd.add_row_multiple(vector, 0, dd.negative(own), factor, k, k + 1, count)
        put(vector, 0, k, dd.divide(own, dd.entry(factor, k, k)))
        squares = dd.add(squares, dd.multiply(own, dd.entry(vector, 0, k)))
    return squares


@helper
def backward(factor: Floats, count: int, vector: Floats) -> None:
    """Finish the solution that `forward` began."""
    for k in range(count - 1, 0, -1):
        dd.add_row_multiple(vector, 0, dd.negative(dd.entry(vector, 0, k)), factor, k, 0, k)


@helper
def append(factor: Floats, count: int, vector: Floats, pivot: dd.Pair) -> None:
    """Add a column, given what `forward` made of its products with the others."""
    for k in range(count):
        put(factor, k, count, dd.entry(vector, 0, k))
        put(factor, count, k, dd.entry(vector, 0, k))
    put(factor, count, count, pivot)


@helper
def remove(factor: Floats, count: int, at: int, scratch: Floats) -> None:
    """Take out a column. What it explained of the later ones goes back to them, as a rank one."""
    share = dd.entry(factor, at, at)
    for k in range(at + 1, count):
        put(scratch, 0, k, dd.entry(factor, at, k))
    for k in range(at + 1, count):
        own, before = dd.entry(scratch, 0, k), dd.entry(factor, k, k)
        pivot = dd.add(before, dd.multiply(share, dd.multiply(own, own)))
        share = dd.divide(share, pivot)
        dd.add_row_multiple(scratch, 0, dd.negative(own), factor, k, k + 1, count)
        dd.add_row_multiple(factor, k, dd.multiply(share, own), scratch, 0, k + 1, count)
        share = dd.multiply(share, before)
        put(factor, k, k, pivot)
    for row in range(count - 1):
        for column in range(max(row, at), count - 1):
            value = dd.entry(factor, row + (row >= at), column + 1)
            put(factor, row, column, value)
            put(factor, column, row, value)
