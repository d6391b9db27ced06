"""Fox and Monette's generalised variance inflation factor, which is of a whole term."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gramfit.design.coding import codings_of
from gramfit.design.levels import baselines_of
from gramfit.design.specification import term_names
from gramfit.design.terms import Term
from gramfit.model.fit import Fit, solution_of
from gramfit.runtime.job import raise_if_cancelled
from gramfit.runtime.limits import Limits

# Laying out one column of a part of the model counts as this many steps of work.
_COLUMN_STEPS = 1_000_000


def generalised_inflation(fit: Fit, factors: Sequence[float], limits: Limits) -> dict[str, float]:
    """Return each term's factor, or NaN if it is aliased. `factors` has each column's own.

    It is det(term) det(others) / det(all) of the centred sums of products. Each determinant is a
    product of pivots, from that part of the model alone, so offsets cost it no digits.
    """
    design, columns = fit.design, defaultdict(list)
    for index, column in enumerate(design.coding.columns):
        columns[column.term].append(index)
    terms, size = design.spec.terms, len(design.names)
    wide = [index for index in range(len(terms)) if len(columns[index]) > 1]
    steps = len(wide) * (size**3 + _COLUMN_STEPS * size // 10)
    limits.check_work(steps, "Drop diagnostics, or fit fewer terms.")
    if wide:
        (rank, whole), (base_rank, base) = _volume(fit, terms), _volume(fit, ())
    found = {}
    for index, name in enumerate(term_names(design.spec)):
        found[name] = factors[columns[index][0]]
        if index in wide:
            own_rank, own = _volume(fit, terms[index : index + 1])
            other_rank, others = _volume(fit, terms[:index] + terms[index + 1 :])
            separate = own_rank - base_rank == rank - other_rank == len(columns[index])
            logarithm = max(own + others - whole - base, 0.0)
            found[name] = math.exp(logarithm) if separate and logarithm < 700 else math.nan
    return found


def _volume(fit: Fit, terms: Sequence[Term]) -> tuple[int, float]:
    """The rank of some terms beside the constant, and the logarithm of their determinant."""
    raise_if_cancelled()
    design, constant = fit.design, fit.rank_check.squares.spans_constant
    if not terms and not constant:
        return 0, 0.0
    spec = replace(design.spec, terms=tuple(terms), intercept=constant)
    coding = codings_of(spec, design.layout, baselines_of(spec, design.levels))[-1]
    solution = solution_of(design._replace(coding=coding), fit.moments)
    kept = solution.kept
    powers = 2 * math.log(2) * int(solution.exponents[kept].sum())
    return len(kept), math.fsum(np.log(solution.factor.pivots[0, kept])) + powers
