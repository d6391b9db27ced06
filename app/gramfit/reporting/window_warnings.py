"""What to tell the caller of the windows' weak points."""

from collections.abc import Sequence

import numpy as np

from gramfit.arrays import Ints, Mask
from gramfit.errors import Notice, WarningCode, listed
from gramfit.model.keys import Key
from gramfit.model.windows import Rolled
from gramfit.reporting.warnings import plain_notices
from gramfit.stats import verdict


def window_notices(rolled: Rolled, end_rows: Ints) -> list[Notice]:
    """Say which windows have each finding."""
    count = len(end_rows)
    if not count:
        return [Notice("undefined", "The data is shorter than one window. Use a shorter window.")]

    def has(findings: int) -> Mask:
        return np.asarray(rolled.findings & findings > 0)

    findings: list[tuple[WarningCode, Mask, str]] = [
        (
            "rank_deficient",
            has(verdict.RANK_DEFICIENT),
            "some term is a combination of earlier ones, and is null. See rank, and use a longer "
            "window",
        ),
        (
            "ill_conditioned",
            has(verdict.ILL_CONDITIONED),
            "the terms are nearly dependent, so small changes in the data move their coefficients "
            "a lot. Use a longer window, or fewer terms",
        ),
        (
            "perfect_fit",
            has(verdict.PERFECT_FIT),
            "the residuals cannot be told from rounding, and the errors are 0",
        ),
        (
            "undefined",
            has(verdict.NO_RESIDUAL_DF | verdict.CONSTANT_TARGET),
            "the errors or R² are null: there are no more rows than terms, or the target is "
            "constant",
        ),
        (
            "undefined",
            has(verdict.FAR_POINT),
            "the errors are null: far values of the target hide the residuals from the sums, in "
            "too many windows to fit each from its rows. Check those values, or use a larger step",
        ),
    ]
    binary = has(verdict.BINARY_TARGET).any()
    return plain_notices(verdict.BINARY_TARGET * int(binary)) + [
        Notice(
            code,
            f"In {len(rows):,} of {count:,} windows (end_row "
            f"{listed(rows[:8].tolist(), len(rows))}) {finding}.",
        )
        for code, windows, finding in findings
        if len(rows := end_rows[windows])
    ]


def short_groups(keys: Sequence[Key], groups: Ints) -> list[Notice]:
    """Name the groups that have no window, given the group of each window."""
    lacking = np.setdiff1d(np.arange(len(keys)), groups).tolist()
    if not lacking:
        return []
    names = [", ".join(label or "null" for label in keys[group]) for group in lacking[:8]]
    message = f"These groups are too short for a window: {listed(names, len(lacking))}."
    return [Notice("undefined", f"{message} Use a shorter window, or a lower min_window.")]
