"""A block's columns written out in float64, for the work that cannot form them as it goes."""

import math
from functools import reduce

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.blocks import DesignBlock
from gramfit.design.layout import Cell, Layout
from gramfit.design.levels import Design, Levels
from gramfit.solver.variables import EXPONENT, ORIGIN


def _product(factors: list[Floats], block: DesignBlock, levels: Levels, cell: Cell) -> Floats:
    values = reduce(np.multiply, factors or [np.ones(block.values.shape[1])])
    for category, level in cell:
        own, label = block.levels[category], levels[category][level]
        values = values * (block.codes[category] == (own.index(label) if label in own else -1))
    return values


def raw_column(design: Design, block: DesignBlock, index: int) -> Floats:
    """Return one of the design's own columns."""
    column = design.coding.columns[index]
    factors = [block.values[variable] for variable in column.monomial]
    with np.errstate(all="ignore"):
        return _product(factors, block, design.levels, column.cell)


def summed_column(
    layout: Layout, levels: Levels, summary: Floats, block: DesignBlock, index: int
) -> Floats:
    """Return one of the summed columns, in the origins and scales of a summary."""

    def shifted(variable: int) -> Floats:
        scale = math.ldexp(1.0, -int(summary[EXPONENT, variable]))
        values: Floats = block.values[variable] * scale
        if summary[ORIGIN, variable]:
            values -= summary[ORIGIN, variable] * scale
        return values + block.lows[variable] * scale if len(block.lows) else values

    monomial, cell = layout.keys[index]
    return _product([*map(shifted, monomial)], block, levels, cell)
