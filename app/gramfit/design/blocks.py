"""Turns a table's rows into the variables of a model, a bounded block at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints, Mask
from gramfit.design.calendar import calendar_labels
from gramfit.design.formula.derivatives import has_parameter, program_of
from gramfit.design.formula.evaluation import UndefinedError, evaluate
from gramfit.design.formula.expression import columns_in, written
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.levels import Levels, in_level_order
from gramfit.design.specification import Specification
from gramfit.design.terms import Factor
from gramfit.errors import GramfitError, Place, described, quoted
from gramfit.runtime.jit import kernel
from gramfit.runtime.job import reserve
from gramfit.solver.products import NO_LOWS, NO_WEIGHTS
from gramfit.solver.variables import INPUT_ROUNDING
from gramfit.table import Block, Fault, Labels, Numbers

# The relative error allowed to a derivative, which takes some dozens of float64 steps.
_SLOPE_ROUNDING = 1e-14
_NO_CODES = np.empty((0, 0), np.int64)


class DesignBlock(NamedTuple):
    """The usable rows of a block."""

    values: Floats  # (variables, rows)
    lows: Floats
    errors: Floats
    weights: Floats  # a row's own, times its count
    codes: Ints  # (categories, rows), into `levels`
    levels: Levels  # those that occur, in order
    keys: Mapping[str, Labels]  # the columns of clusters, folds and absorbed effects
    times: Floats  # (2, rows): the high and low words of what orders the rows, or NO_LOWS
    usable: Ints | None  # which rows of the table's block these are; None for all
    counts: Floats = NO_WEIGHTS  # how often each row occurs, if not once


def cut(block: Block, most: int) -> list[Block]:
    """Split a block into nearly equal parts of at most `most` rows.

    If it is split at all, it aims at an even number of parts, so that two cores end together.
    """
    if block.size <= most:
        return [block]
    step = -(-block.size // (2 * -(-block.size // (2 * most))))
    return [_part(block, at, min(at + step, block.size)) for at in range(0, block.size, step)]


def _part(block: Block, start: int, stop: int) -> Block:
    numbers = {
        name: Numbers(values[start:stop], None if lows is None else lows[start:stop])
        for name, (values, lows) in block.numbers.items()
    }
    labels = {
        name: Labels(codes[start:stop], levels) for name, (codes, levels) in block.labels.items()
    }
    faults = [
        Fault(rows[start:stop], partial(_moved, refusal, start)) for rows, refusal in block.faults
    ]
    locate = partial(_moved, block.place, start)
    return Block(block.first_row + start, stop - start, numbers, labels, locate, faults)


def _moved[Result](of_row: Callable[[int], Result], start: int, row: int) -> Result:
    return of_row(start + row)


def stack(spec: Specification, block: Block) -> Floats:
    """Return an array (variables, rows) with the numeric columns filled in.

    The rows of the computed variables are left for `design_block` to fill.
    """
    values = np.empty((len(spec.variables), block.size))
    for index, name in enumerate(spec.numeric):
        # Rows to predict at have no target.
        values[index] = block.numbers[name].values if name in block.numbers else 0.0
    return values


@kernel
def _has_gap(values: Floats, variables: int) -> bool:
    gaps = 0
    for variable in range(variables):
        for row in range(values.shape[1]):
            gaps += values[variable, row] != values[variable, row]
    return gaps > 0


def gaps_in(spec: Specification, block: Block, values: Floats) -> Mask | None:
    """Say which rows lack a number or a label, or return None if none does."""
    gaps = None
    if _has_gap(values, len(spec.numeric)):
        gaps = np.asarray(np.isnan(values[: len(spec.numeric)]).any(axis=0))
    for codes, _ in block.labels.values():
        if codes.min() < 0:
            gaps = codes < 0 if gaps is None else gaps | (codes < 0)
    return gaps


def missing_cell(block: Block, row: int, remedy: str) -> GramfitError:
    """Return the refusal of a row with a gap. It names the first such column, or the weight."""
    names = [name for name, numbers in block.numbers.items() if np.isnan(numbers.values[row])]
    names += [name for name, labels in block.labels.items() if labels.codes[row] < 0]
    place = block.place(row)
    if not names:
        place["option"] = "weights"
        detail = f"The weight for {described(place)} is missing. {remedy}"
        return GramfitError("missing_value", detail, **place)
    place["column"] = names[0]
    detail = f"Column {quoted(names[0])} has no value in {described(place)}. {remedy}"
    return GramfitError("missing_value", detail, **place)


def design_block(
    spec: Specification,
    block: Block,
    values: Floats,
    usable: Ints | None,
    weights: Floats = NO_WEIGHTS,
    keyed: Sequence[str] = (),
    order_by: str | None = None,
) -> DesignBlock:
    """Keep a block's usable rows, evaluate the formula's expressions and number the levels.

    `values` is from `stack`. `usable` lists at least one row, none of which has a gap, or is None
    for all of them.
    """
    rows = slice(None) if usable is None else usable
    if usable is not None:
        values = values.take(usable, axis=1)
        weights = weights[usable] if len(weights) else weights
    errors = NO_LOWS
    lows = np.zeros(values.shape) if spec.dates else NO_LOWS
    for name in spec.dates:
        if name in block.numbers and (low_words := block.numbers[name].lows) is not None:
            lows[spec.numeric.index(name)] = low_words[rows]
    if len(values) > len(spec.numeric):
        try:
            errors = _compute(spec, block, rows, values, lows)
        except UndefinedError as error:
            row = error.row if usable is None else int(usable[error.row])
            raise undefined(error, block.place(row)) from None

    codes, levels = _NO_CODES, list[tuple[str, ...]]()
    if spec.categories:
        codes = np.empty((len(spec.categories), values.shape[1]), np.int64)
        for index, factor in enumerate(spec.categories):
            if factor.column not in block.labels and factor.column not in block.numbers:
                codes[index] = 0  # an instrument's, in rows to predict at
                levels.append(("",))
                continue
            labels = labels_of(spec, factor, block)
            codes[index], occurring = _in_order(labels.codes[rows], labels.levels, factor)
            levels.append(occurring)
    keys = {name: _some(block.labels[name], rows) for name in keyed} if keyed else {}
    times = NO_LOWS
    if order_by is not None:
        high, low = block.numbers[order_by]
        times = np.array([high, np.zeros(len(high)) if low is None else low])[:, rows]
    return DesignBlock(values, lows, errors, weights, codes, tuple(levels), keys, times, usable)


def _some(labels: Labels, rows: slice | Ints) -> Labels:
    return Labels(labels.codes[rows], labels.levels)


def labels_of(spec: Specification, factor: Factor, block: Block) -> Labels:
    """Return a category's level in each row."""
    if factor.dated:
        return calendar_labels(
            factor.function, block.numbers[factor.dated], spec.options.time_unit, factor.zone
        )
    labels = block.labels[factor.column]
    return labels.renamed([level.lower() for level in labels.levels]) if factor.function else labels


def _compute(
    spec: Specification, block: Block, rows: slice | Ints, values: Floats, lows: Floats
) -> Floats:
    """Fill in the computed variables, and return their errors."""
    columns: dict[str, Numbers | Labels] = {
        name: Labels(codes[rows], levels) for name, (codes, levels) in block.labels.items()
    }
    for index, name in enumerate(spec.numeric):
        if name in block.numbers:
            columns[name] = Numbers(values[index], lows[index] if name in spec.dates else None)
    typed, has_outcomes = len(spec.numeric), columns.keys() >= set(spec.outcomes)
    is_complete = has_outcomes and not spec.instruments
    errors = np.empty((len(values) - typed, values.shape[1]))
    for expression, index in list(spec.variables.items())[typed:]:
        # Rows to predict at have no target or instruments, and a parameter has no value until it is
        # fitted.
        absent = not is_complete and not columns.keys() >= set(columns_in(expression))
        if absent or (spec.function and has_parameter(expression)):
            values[index] = errors[index - typed] = 0.0
        else:
            values[index], errors[index - typed] = evaluate(expression, columns)
    if spec.estimates:
        linearise(spec, values, errors, spec.estimates)
        if not has_outcomes:
            values[spec.variables[spec.target]] = 0.0
    errors[~np.isfinite(errors)] = 0.0
    return errors


def linearise(
    spec: Specification, values: Floats, errors: Floats, parameters: Sequence[Any]
) -> None:
    """Fill in a nonlinear model's slopes, value and residual, and their errors.

    Each parameter is a number, or has a value for each row.
    """
    assert spec.function is not None
    assert spec.offset is not None
    program, at, typed = (
        program_of(spec.function, spec.parameters),
        spec.variables,
        len(spec.numeric),
    )
    first = at[spec.terms[0].factors[0].parts[0].powers[0][0]]
    slopes, observed = values[first : first + len(parameters)], values[at[spec.left]]
    values[at[spec.offset]] = program.run(
        parameters, [values[at[part]] for part in program.data], slopes
    )
    with np.errstate(all="ignore"):
        values[at[spec.target]] = observed - values[at[spec.offset]]
        errors[first - typed :][: len(slopes)] = _SLOPE_ROUNDING * np.abs(slopes)
        moved = sum(np.abs(slope * own) for slope, own in zip(slopes, parameters, strict=True))
        errors[at[spec.target] - typed] = INPUT_ROUNDING * (np.abs(observed) + moved)


def undefined(error: UndefinedError, place: Place) -> GramfitError:
    """Return the refusal of a row in which an expression has no finite value."""
    op = error.expression.op
    reason = (
        f"{op} needs {FUNCTIONS[op].needs}"
        if op in FUNCTIONS
        else "the result is not a finite number"
    )
    reason = "it has a third level" if op == "event" else reason
    if names := columns_in(error.expression):
        place["column"] = names[0]
    detail = (
        f"{quoted(written(error.expression))} is undefined in {described(place)}: {reason}. "
        "Correct or remove the row, or use a model that allows its value."
    )
    return GramfitError("invalid_value", detail, **place)


def _in_order(codes: Ints, labels: Sequence[str], factor: Factor) -> tuple[Ints, tuple[str, ...]]:
    occurring = {labels[code]: code for code in np.flatnonzero(np.bincount(codes)).tolist()}
    levels = in_level_order(occurring, factor)
    renumbered = np.empty(len(labels), np.int64)
    renumbered[[occurring[level] for level in levels]] = np.arange(len(levels))
    return renumbered[codes], levels


def part_of(block: DesignBlock, rows: slice | Ints) -> DesignBlock:
    """Return some of a design block's rows, which still know their places in the table's block."""

    def some(array: Any) -> Any:
        return np.ascontiguousarray(array[..., rows]) if len(array) else array

    if block.usable is not None:
        usable = block.usable[rows]
    else:
        usable = (
            np.arange(*rows.indices(block.values.shape[1])) if isinstance(rows, slice) else rows
        )
    return block._replace(
        values=some(block.values),
        lows=some(block.lows),
        errors=some(block.errors),
        weights=some(block.weights),
        counts=some(block.counts),
        codes=some(block.codes),
        times=some(block.times),
        keys={name: _some(labels, rows) for name, labels in block.keys.items()},
        usable=usable,
    )


def with_own_levels(spec: Specification, block: DesignBlock) -> DesignBlock:
    """Return part of a block with just the levels that its rows have."""
    found = list(map(_in_order, block.codes, block.levels, spec.categories, strict=True))
    codes = np.array([own for own, _ in found]) if found else block.codes
    return block._replace(codes=codes, levels=tuple(levels for _, levels in found))


def joined_blocks(blocks: Iterable[DesignBlock]) -> DesignBlock:
    """Join blocks that have the same levels."""
    parts: list[DesignBlock] = []
    for block in blocks:
        parts.append(block)
        reserve("joined", 48 * sum(part.values.size for part in parts))
    if len(parts) == 1:
        return parts[0]
    names = ("values", "lows", "errors", "weights", "counts", "codes")
    arrays: Any = {
        name: np.concatenate([getattr(part, name) for part in parts], -1) for name in names
    }
    return parts[0]._replace(**arrays, keys={}, times=NO_LOWS, usable=None)
