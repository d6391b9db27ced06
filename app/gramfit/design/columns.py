"""A block's columns written out in float64, for the work that cannot form them as it goes."""

import math
from functools import reduce

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import DesignBlock
from gramfit.design.layout import Cell, Layout
from gramfit.design.levels import Design, Levels
from gramfit.solver.variables import EXPONENT, ORIGIN


def _in_cell(values: Floats, block: DesignBlock, levels: Levels, cell: Cell) -> Floats:
    for category, level in cell:
        own, label = block.levels[category], levels[category][level]
        values = values * (block.codes[category] == (own.index(label) if label in own else -1))
    return values


def raw_column(design: Design, block: DesignBlock, index: int) -> Floats:
    """Return one of the design's own columns."""
    column = design.coding.columns[index]
    factors = [block.values[variable] for variable in column.monomial]
    with np.errstate(all="ignore"):
        product = reduce(np.multiply, factors or [np.ones(block.values.shape[1])])
        return _in_cell(product, block, design.levels, column.cell)


def fill_summed(
    target: Floats, layout: Layout, levels: Levels, summary: Floats, block: DesignBlock
) -> None:
    """Fill in (summed columns, rows), in the origins and scales of a summary."""
    products = [np.ones(target.shape[1])]
    shifted: dict[int, Floats] = {}
    for parent, variable in layout.columns.products[1:].tolist():
        if variable not in shifted:
            scale = math.ldexp(1.0, -int(summary[EXPONENT, variable]))
            shifted[variable] = values = block.values[variable] * scale
            values -= summary[ORIGIN, variable] * scale
            if len(block.lows):
                values += block.lows[variable] * scale
        products.append(products[parent] * shifted[variable] if parent else shifted[variable])
    for row, (monomial, cell) in zip(target, layout.keys, strict=True):
        row[:] = _in_cell(products[layout.product_index[monomial]], block, levels, cell)
