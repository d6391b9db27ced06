"""The limits on a reply that holds many fits, which must be within them together."""

from contextlib import ExitStack

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.costs import name_bytes
from gramfit.errors import GramfitError
from gramfit.model.summing import Sums
from gramfit.reporting.fit_reply import dependency_bytes
from gramfit.runtime.job import raise_if_cancelled, reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.reply import FitReply
from gramfit.service.fitting import check_size, prepared, reply_to
from gramfit.service.plan import Plan
from gramfit.table import Blocks

# A fit that is made by itself counts as this much work for each variable.
_VARIABLE_STEPS = 200_000
# So does each penalty in each fold of a path, and a family's several times over.
_PENALTY_STEPS, _PASSES = 50_000, 20
# A fit's reply as Python objects, beyond what any number in a reply takes.
FIT_BYTES = 3000
# The sentences that explain a fit, as objects and as JSON.
_WARNING_BYTES = 4000


class ReplyBudget:
    """Counts the fits of one reply, as far as possible before they are made."""

    def __init__(self, limits: Limits, values: int = 0) -> None:
        self._limits, self._values, self._explained = limits, values, 0

    def check_fits(self, plan: Plan, count: int) -> None:
        """Refuse too many fits that are each to be made by itself."""
        size = len(plan.spec.variables)
        steps = count * (_VARIABLE_STEPS * size + size**3)
        folds = plan.rules.folds if isinstance(plan.rules.folds, int) else 10
        passes = _PASSES if plan.estimator.needs_rows else 1
        steps += count * plan.estimator.path_length * folds * passes * _PENALTY_STEPS
        self._limits.check_work(steps, "Ask for fewer fits at once, or fit fewer terms.")

    def spend(self, plan: Plan, sums: Sums, rows: int, fits: int) -> None:
        """Count the replies to some fits, which have so many rows together."""
        self._values = check_size(plan, sums, rows, fits, self._limits, self._values)

    def expect_explanations(self, plan: Plan, sums: Sums, sizes: Ints) -> None:
        """Reserve for the fits of so many rows that are bound to be rank-deficient."""
        columns = len(sums.layout.keys)
        if len(few := sizes[sizes < columns]):
            each = dependency_bytes(1, name_bytes(plan.spec, sums.levels) // columns + 1)
            size = len(few) * _WARNING_BYTES + each * int(np.sum(few * (columns - few)))
            reserve("explanations", self._explained + size)

    def kept(self, document: FitReply) -> FitReply:
        """Count what explains a fit, which is known only once it is made."""
        if document["warnings"]:
            names = [
                name for each in document["conditioning"]["aliased"] for name in each["depends_on"]
            ]
            self._explained += _WARNING_BYTES + dependency_bytes(len(names), sum(map(len, names)))
            reserve("explanations", self._explained)
        return document

    def fit(self, plan: Plan, table: Blocks) -> FitReply:
        """Fit a table as planned, and write it up."""
        raise_if_cancelled()
        with ExitStack() as cleanup:
            plan, data = prepared(plan, table, self._limits, cleanup)
            self.spend(plan, data.sums, data.tally.rows, 1)
            return self.kept(reply_to(plan, data))


def raise_unless_own(error: GramfitError) -> None:
    """Raise an error that is no one fit's fault: a limit, or a lack of room."""
    if error.code in ("too_large", "overloaded"):
        raise error
