"""The hot loop: sums of products of columns, to about 30 digits.

Each block's columns are scaled to a length below 1, so no partial sum of a*b reaches 1. A running
sum that starts at ANCHOR therefore stays between 2 and 4, on one grid of float64 values. What
fma(a, b, sum) adds to it is known exactly, and a second fma recovers the rest of the product.
That is four operations per product.
"""

import math
from typing import Any

import numpy as np

from gramfit.arrays import Floats, Mask
from gramfit.runtime.jit import helper, kernel, reduction
from gramfit.solver import double_double as dd
from gramfit.solver.powers import exponent_of, ldexp
from gramfit.solver.products import BLOCK_ROWS, Rows, fill_block, fill_rounded, new_block
from gramfit.solver.simd import WIDTH, fma, load, minus, plus, spread, total

ANCHOR = 3.0
# This many columns stay in the second-level cache while all the others pass by.
PANEL = 48

Sum = tuple[Any, Any]  # vectors: the anchored part, and the rest


@helper
def _with_product(running: Sum, a: Any, b: Any) -> Sum:
    anchored = fma(a, b, running[0])
    return anchored, plus(running[1], fma(a, b, minus(running[0], anchored)))


@helper
def _with_low_words(running: Sum, a: Any, a_low: Any, b: Any, b_low: Any) -> Sum:
    return running[0], plus(running[1], fma(a, b_low, fma(a_low, b, spread(0.0))))


@helper
def _value(running: Sum, scale: float) -> dd.Pair:
    return total(minus(running[0], spread(ANCHOR))) * scale, total(running[1]) * scale


@reduction
def _measure(high: Floats, low: Floats, count: int) -> tuple[float, bool]:
    squares = low_size = 0.0
    for i in range(count):
        squares += high[i] * high[i]
        low_size += abs(low[i])
    return math.sqrt(squares), low_size > 0


@helper
def _normalise(block: Floats, count: int, padded: int, scales: Floats, has_low: Mask) -> None:
    for column in range(block.shape[1]):
        high, low = block[0, column], block[1, column]
        length, has_low[column] = _measure(high, low, count)
        # The margin covers the rounding of the length itself.
        exponent = exponent_of(length * 1.001)
        scales[column] = ldexp(1.0, exponent)
        shrink = 1.0 / scales[column]
        for i in range(count):
            high[i] *= shrink
        if has_low[column]:
            for i in range(count):
                low[i] *= shrink
        for i in range(count, padded):
            high[i] = low[i] = 0.0


@helper
def _add_block(
    block: Floats, count: int, scales: Floats, has_low: Mask, sums: Floats, known: int
) -> None:
    """Add the block's products to the upper triangle of `sums`, in tiles of two by two columns."""
    size, stride = block.shape[1], block.shape[2]
    lows = size * stride
    padded = (count + WIDTH - 1) // WIDTH * WIDTH
    _normalise(block, count, padded, scales, has_low)
    for panel in range(0, size, PANEL):
        stop = min(panel + PANEL, size)
        for a in range(0, stop, 2):
            b = min(a + 1, size - 1)
            for c in range(max(a, panel), stop, 2):
                d = min(c + 1, size - 1)
                if known and (d < known or known <= a < c):
                    continue
                any_low = has_low[a] | has_low[b] | has_low[c] | has_low[d]
                ac = ad = bc = bd = (spread(ANCHOR), spread(0.0))
                for i in range(0, padded, WIDTH):
                    va, vb = load(block, a * stride + i), load(block, b * stride + i)
                    vc, vd = load(block, c * stride + i), load(block, d * stride + i)
                    ac, ad = _with_product(ac, va, vc), _with_product(ad, va, vd)
                    bc, bd = _with_product(bc, vb, vc), _with_product(bd, vb, vd)
                for i in range(0, padded if any_low else 0, WIDTH):
                    va, vb = load(block, a * stride + i), load(block, b * stride + i)
                    vc, vd = load(block, c * stride + i), load(block, d * stride + i)
                    la, lb = load(block, lows + a * stride + i), load(block, lows + b * stride + i)
                    lc, ld = load(block, lows + c * stride + i), load(block, lows + d * stride + i)
                    ac, ad = (
                        _with_low_words(ac, va, la, vc, lc),
                        _with_low_words(ad, va, la, vd, ld),
                    )
                    bc, bd = (
                        _with_low_words(bc, vb, lb, vc, lc),
                        _with_low_words(bd, vb, lb, vd, ld),
                    )
                dd.add_to_entry(sums, a, c, _value(ac, scales[a] * scales[c]))
                if d > c:
                    dd.add_to_entry(sums, a, d, _value(ad, scales[a] * scales[d]))
                    dd.add_to_entry(sums, b, d, _value(bd, scales[b] * scales[d]))
                if c > a:
                    dd.add_to_entry(sums, b, c, _value(bc, scales[b] * scales[c]))


@kernel
def add_rows(
    sums: Floats,
    rows: Rows,
    first_run: int,
    stop_run: int,
    summary: Floats,
    weight_scale: float,
    known: int,
    rounded: bool,
) -> None:
    """Add the weighted products of some runs of rows to `sums` (2, columns, columns).

    If the first products' own sums are `known`, the rest are responses. Only their squares and
    their sums with those first ones are then complete. `fill_rounded` describes `rounded`.
    """
    size = len(rows.products)
    block = new_block(size, rows.starts[stop_run] - rows.starts[first_run])
    scales, has_low = np.empty(size), np.empty(size, np.bool_)
    run_sums = np.empty((2, size, size))
    if rounded:
        block[1].fill(0.0)
    for run in range(first_run, stop_run):
        run_sums.fill(0.0)
        stop = rows.starts[run + 1]
        for first in range(rows.starts[run], stop, BLOCK_ROWS):
            count = min(BLOCK_ROWS, stop - first)
            if rounded:
                fill_rounded(block, rows, summary, weight_scale, first, count)
            else:
                fill_block(block, rows, summary, weight_scale, first, count)
            _add_block(block, count, scales, has_low, run_sums, known)
        for a in range(len(rows.pieces)):
            for b in range(len(rows.pieces)):
                first, second = rows.pieces[a], rows.pieces[b]
                value = dd.entry(run_sums, min(first, second), max(first, second))
                dd.add_to_entry(sums, rows.columns[run, a], rows.columns[run, b], value)
