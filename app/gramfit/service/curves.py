"""A nonlinear fit of each group, with all the groups in one batch."""

from functools import partial
from itertools import pairwise

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.blocks import DesignBlock, linearise, part_of
from gramfit.design.levels import Design, designs_of, layout_of
from gramfit.errors import GramfitError
from gramfit.estimators.nonlinear import Estimates, Nonlinear, statistics_of
from gramfit.model.batch import Assessed, assess, moved_to
from gramfit.model.group_tables import GroupTables
from gramfit.model.groups import dropped_by_group
from gramfit.model.queries import NO_QUERIES
from gramfit.model.selection import select
from gramfit.model.spool import Held
from gramfit.model.summing import Sums, batch_of
from gramfit.model.tally import Tally
from gramfit.reporting.fit_reply import reports, with_tally
from gramfit.reporting.questions import NO_INQUIRY
from gramfit.runtime.limits import Limits, Work
from gramfit.runtime.threads import ordered_map
from gramfit.schemas.reply import FitReply
from gramfit.service.budget import ReplyBudget, raise_unless_own
from gramfit.service.plan import Plan
from gramfit.solver.moments import empty_batch
from gramfit.solver.trust_region import CONVERGED
from gramfit.stats.fit_statistics import STATISTICS, FitStatistics

# The groups of about so many rows are fitted at a time, while those before them are written up.
_ROWS_AT_A_TIME = 12_000


def curves_together(
    plan: Plan, tables: GroupTables, budget: ReplyBudget, limits: Limits
) -> dict[int, FitReply]:
    """Return the fits that need no explanation, if nothing more is asked than the coefficients."""
    spec, estimator, rules = plan.spec, plan.estimator, plan.rules
    more = (
        plan.include
        or plan.work.needs_rows
        or plan.asked is not NO_QUERIES
        or plan.inquiry != NO_INQUIRY
    )
    if not isinstance(estimator, Nonlinear) or more or spec.lessons or spec.numbered:
        return {}
    [table] = Held(tables.block).blocks([*spec.numeric, *rules.numbers], spec.labelled, "day")
    try:
        selected = select(spec, rules, table)
    except GramfitError as error:
        raise_unless_own(error)
        return {}
    if (rows := selected.rows) is None:
        return {}
    groups = tables.groups if rows.usable is None else tables.groups[rows.usable]
    order = np.argsort(groups, kind="stable")
    present, sizes = np.unique(groups[order], return_counts=True)
    layout = layout_of(spec, (), limits)
    design, work = designs_of(spec, (), layout)[-1], Work(limits, "Send fewer groups.")
    starts = np.append(0, np.cumsum(sizes))
    cuts = np.unique(
        np.append(np.searchsorted(starts, np.arange(0, len(order), _ROWS_AT_A_TIME)), len(sizes))
    )
    parts = ((part_of(rows, order[starts[a] : starts[b]]), sizes[a:b]) for a, b in pairwise(cuts))
    budget.spend(plan, Sums((), layout, empty_batch(layout.columns, False, 0)), 0, len(sizes))
    documents: list[FitReply | None] = []
    for found, assessed in ordered_map(partial(_fitted, estimator, design, plan, work), parts):
        linear = map(FitStatistics._make, assessed.summaries[:, :STATISTICS].tolist())
        own = list(
            map(statistics_of, linear, found.steps.tolist(), found.squares.tolist(), strict=True)
        )
        some = reports(design, assessed, plan.confidence, own)
        documents += [
            d if state == CONVERGED else None
            for d, state in zip(some, found.states.tolist(), strict=True)
        ]
    dropped, counts = (
        dict(dropped_by_group(table, selected, tables.groups)),
        np.bincount(tables.groups),
    )
    return {
        group: with_tally(
            document, Tally(counts.item(group)).plus(dropped.get(group, Tally())), plan.notices
        )
        if plan.notices or group in dropped
        else document
        for group, document in zip(present.tolist(), documents, strict=True)
        if document is not None and group not in tables.errors
    }


def _fitted(
    estimator: Nonlinear, design: Design, plan: Plan, work: Work, part: tuple[DesignBlock, Ints]
) -> tuple[Estimates, Assessed]:
    block, sizes = part
    found, sets = (
        estimator.estimates(plan.spec, block, sizes, work),
        np.repeat(np.arange(len(sizes)), sizes),
    )
    linearise(
        plan.spec, block.values, block.errors, list(np.repeat(found.parameters.T, sizes, axis=1))
    )
    # The solver takes only finite numbers. Such a group is refused when it is fitted by itself.
    if not np.isfinite(block.values.sum()):
        lost = ~np.isfinite(block.values).all(axis=0)
        found.states[sets[lost]], block.values[:, lost], block.errors[:, lost] = -1, 0.0, 0.0
    assessed = assess(design, batch_of(block, design.layout, (), sets), plan.confidence)
    return found, moved_to(assessed, found.parameters)
