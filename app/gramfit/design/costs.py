"""What a model will take in memory, work and text, worked out before any of it is spent.

A small request can multiply: terms by levels, powers by their divisors, names by fits. Every such
product is counted here, from the specification and the levels alone.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

from gramfit.design.coding import term_width
from gramfit.design.formula.expression import formula_name
from gramfit.design.layout import Piece, monomials_in, pieces_of, summed_columns
from gramfit.design.specification import Specification
from gramfit.design.terms import Monomial
from gramfit.errors import GramfitError, quoted
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

# Lower-order products and baselines are summed too. A model of two-level interactions needs most.
_SUMMED_PER_COLUMN = 4
# Moving a sum to another origin takes a term for each of its divisors.
_DIVISORS_PER_COLUMN = 200
# While such a term is a Python object.
_TERM_BYTES = 300
# A byte of text counts as this much of a number in a reply.
VALUES_PER_BYTE = 1 / 8


def checked_pieces(spec: Specification, counts: Sequence[int], limits: Limits) -> tuple[Piece, ...]:
    """Return the products that a model sums, or refuse a model that is too large to lay out."""
    width = spec.intercept + sum(term_width(spec, term, counts) for term in spec.summed_terms)
    if width > limits.max_columns:
        needed = f"{width:,}" if width < 10**15 else "countless"
        raise _too_wide(f"The model needs {needed} columns", spec, counts, limits)
    most, most_terms = (
        _SUMMED_PER_COLUMN * limits.max_columns,
        _DIVISORS_PER_COLUMN * limits.max_columns,
    )
    terms = sum(_divisors(m) for term in spec.summed_terms for m in monomials_in(spec, term))
    pieces = pieces_of(spec, most) if terms <= most_terms else None
    if pieces is None or summed_columns(pieces, counts) > most:
        what = f"The model's products and their lower-order parts need over {most:,} sums"
        raise _too_wide(what, spec, counts, limits)
    if (terms := _recentring_terms(pieces, counts, most_terms)) > most_terms:
        what = f"The model's products and their lower-order parts need over {most_terms:,} terms"
        raise _too_wide(what, spec, counts, limits)
    reserve("layout", _TERM_BYTES * terms)
    reserve_sums(summed_columns(pieces, counts))
    return pieces


def _divisors(monomial: Monomial) -> int:
    return math.prod(power + 1 for power in Counter(monomial).values())


def _recentring_terms(pieces: Sequence[Piece], counts: Sequence[int], most: int) -> int:
    """Count no further than `most`. A divisor may be split more finely than its multiple."""
    cells = [math.prod(counts[category] for category in split) for _, split in pieces]
    least = sum(
        size * _divisors(monomial) for (monomial, _), size in zip(pieces, cells, strict=True)
    )
    if least > most or not counts:
        return least
    finest: dict[Monomial, int] = {}
    for (monomial, _), size in zip(pieces, cells, strict=True):
        finest[monomial] = max(finest.get(monomial, 1), size)
    total = 0
    for (monomial, _), size in zip(pieces, cells, strict=True):
        runs = ([(v,) * k for k in range(power + 1)] for v, power in Counter(monomial).items())
        total += sum(max(finest[sum(parts, ())], size) for parts in product(*runs))
    return total


def _too_wide(
    what: str, spec: Specification, counts: Sequence[int], limits: Limits
) -> GramfitError:
    if counts and max(counts) > 2:
        name = spec.categories[counts.index(max(counts))].column
        remedy = (
            f"Column {quoted(name)} has {max(counts):,} levels: group them, leave it out, or "
            f"absorb it with | {formula_name(name[:100])} at the end of a formula."
        )
        return limits.exceeded("max_columns", what, remedy, column=name)
    return limits.exceeded("max_columns", what, "Use fewer terms, or a lower degree.")


def reserve_sums(size: int, values: int = 0, solves: int = 1) -> None:
    """Reserve for summing `values` values in `size` columns, and for so many solves at once."""
    # Solving takes a dozen matrices. The rest stands for the time that each row takes.
    reserve("sums", 300 * solves * size**2 + min(values, 2**18) * size // 2)


def reserve_rows(spec: Specification, rows: int, labels: int = 0) -> None:
    """Reserve for rows that are in hand at once, each copied as it is chosen and sorted."""
    reserve("blocks", 32 * rows * (len(spec.variables) + labels))


def check_batch(size: int, fits: int, held: int, limits: Limits, remedy: str) -> None:
    """Check before solving `fits` fits of `size` summed columns, with `held` in memory at once."""
    limits.check_work(fits * size**3, remedy)
    reserve("batch", 3 * held * (16 * size**2 + 64 * size))


def text_bytes(texts: Sequence[str | None]) -> int:
    """Return the length of some texts in a reply."""
    return len(json.dumps(texts, ensure_ascii=False).encode(errors="replace"))


def name_bytes(spec: Specification, levels: Sequence[Sequence[str]]) -> int:
    """Return at least the length of all the design's columns' names together."""
    total = 0
    for term in spec.summed_terms:
        choices = [
            [part.name for part in factor.parts] or levels[spec.categories.index(factor)]
            for factor in term.factors
        ]
        columns = math.prod(map(len, choices))
        for factor, own in zip(term.factors, choices, strict=True):
            prefix = 0 if factor.parts else text_bytes([factor.name])
            total += columns * prefix + columns // len(own) * text_bytes(own)
    return total


def check_names(spec: Specification, levels: Sequence[Sequence[str]], limits: Limits) -> None:
    """Refuse long labels that would be repeated in the names of very many columns."""
    # A design holds each name in two spellings, and a reply has both.
    values = int(4 * VALUES_PER_BYTE * name_bytes(spec, levels))
    limits.check_reply(values, "Shorten the labels, which every term's name repeats.")
