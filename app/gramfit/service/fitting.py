"""One fit, from options and data to the reply. Every interface comes through here."""

from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import Any

from gramfit.design.costs import reserve_sums
from gramfit.design.levels import Design, designs_of
from gramfit.errors import Notice
from gramfit.model.batch import Assessed, assess
from gramfit.model.contrasts import reserve_contrasts
from gramfit.model.design_data import DesignData, design_data
from gramfit.model.learning import learnt
from gramfit.model.queries import NO_QUERIES
from gramfit.model.residuals import Examined, examined
from gramfit.model.selection import BLOCK_VALUES
from gramfit.model.spool import Replayed
from gramfit.model.summing import Sums
from gramfit.model.validation import by_folds
from gramfit.reporting.answers import answers, batch_answers
from gramfit.reporting.fit_reply import report, reports, with_tally
from gramfit.reporting.model_document import model_document
from gramfit.reporting.questions import NO_INQUIRY, add_answers
from gramfit.reporting.saved_effects import values_in_effects
from gramfit.reporting.sections import add_sections, values_in_reply
from gramfit.reporting.warnings import warnings_of
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import FitOptions
from gramfit.schemas.reply import FitReply
from gramfit.service.dataset import Dataset
from gramfit.service.plan import Plan, plan_for
from gramfit.solver.moments import Moments, as_batch
from gramfit.table import Blocks

# Beyond this, solving a second time if there is something to explain costs more than is saved.
_NARROW = 24


def fit(options: FitOptions, dataset: Dataset, limits: Limits) -> FitReply:
    """Answer /v1/fit."""
    return fit_table(plan_for(options, dataset, limits), dataset.table, limits)


def fit_table(plan: Plan, table: Blocks, limits: Limits) -> FitReply:
    """Fit a table as planned, and write it up."""
    if not plan.needs_rows and not plan.spec.lessons:
        return reply_to(plan, design_data(plan.spec, table, plan.rules, limits, None))
    with ExitStack() as cleanup:
        return reply_to(*prepared(plan, table, limits, cleanup))


def prepared(
    plan: Plan, table: Blocks, limits: Limits, cleanup: ExitStack
) -> tuple[Plan, DesignData]:
    """Learn what the model leaves to the data, and sum the rows. They last as long as `cleanup`."""
    if plan.spec.lessons:
        reserve_sums(len(plan.spec.variables), BLOCK_VALUES)
        table = table if table.rereadable else cleanup.enter_context(closing(Replayed(table)))
        plan = plan._replace(spec=learnt(plan.spec, table, plan.rules, limits))
    keep = cleanup if plan.needs_rows else None
    return plan, design_data(plan.spec, table, plan.rules, limits, keep)


def reply_to(plan: Plan, data: DesignData) -> FitReply:
    """Fit design data as planned, and write it up."""
    levels, layout, moments = data.sums
    if plan.batched:
        design = designs_of(plan.spec, levels, layout)[-1]
        if len(design.names) <= _NARROW:
            batch = as_batch(moments)
            [document] = batch_replies(plan, design, batch, assess(design, batch, plan.confidence))
            if document is not None:
                return with_tally(document, data.tally, plan.notices)
    check_size(plan, data.sums, data.tally.rows, 1, data.limits)
    return full_reply(plan, data)


def check_size(
    plan: Plan, sums: Sums, rows: int, fits: int, limits: Limits, before: int = 0
) -> int:
    """Refuse fits whose replies are too long. Return their values, with those `before` them."""
    values = before + values_in_reply(plan.spec, sums, plan.include, plan.asked, rows, fits)
    values += fits * plan.estimator.path_length * (len(sums.layout.keys) + 3)
    if plan.inquiry != NO_INQUIRY:
        values += fits * plan.inquiry.values(sums.levels)
        reserve_contrasts(len(sums.layout.keys), len(sums.layout.keys))
    limits.check_reply(
        values,
        "Send fewer groups, or ask less of each."
        if fits > 1
        else "Ask for less in include."
        if plan.inquiry.means is None
        else "Ask for means of fewer levels, or for less in include.",
    )
    limits.check_work(fits * plan.asked.size * len(sums.layout.keys) ** 2, "Predict at fewer rows.")
    return values


def fitted(plan: Plan, data: DesignData) -> Examined:
    """Run the estimator, and then whatever needs the residuals."""
    result = examined(plan.estimator.fit(data), data, plan.rules, plan.work)
    if not plan.work.by_folds:
        return result
    return result._replace(validation=by_folds(result.fit, data, plan.estimator.fit))


def full_reply(plan: Plan, data: DesignData, dropped_before: int = 0) -> FitReply:
    """Fit design data by itself, with every section and explanation."""
    result, notices = fitted(plan, data), list[Notice]()
    document = report(result, plan.confidence, notices)
    sections, explained = answers(result.fit, plan.asked, plan.confidence)
    document.update(sections)  # type: ignore[typeddict-item]
    notices += explained
    add_sections(document, result, data, plan.include, notices)
    notices += add_answers(document, result.fit, plan.inquiry, plan.confidence, data.limits)
    document["warnings"] = warnings_of(notices)
    document["statistics"]["n_dropped"] += dropped_before
    if "model" in plan.include:
        estimator: Any = plan.estimator
        settings = {**asdict(estimator), "confidence": plan.confidence}
        if (path := result.fit.path) is not None:
            settings["penalty"] = path.value
        if (absorbed := result.fit.absorbed) is not None:
            data.limits.check_reply(values_in_effects(absorbed), 'Drop "model" from include.')
        dropped = document["statistics"]["n_dropped"] + data.tally.dropped
        document["model"] = model_document(
            result.fit, settings, plan.rules, data.tally.rows, dropped
        )
    return with_tally(document, data.tally, plan.notices)


def batch_replies(
    plan: Plan, design: Design, batch: Moments, assessed: Assessed
) -> list[FitReply | None]:
    """Write up a batch as if no row had been dropped. None marks one that needs `full_reply`."""
    documents = reports(design, assessed, plan.confidence)
    return documents if plan.asked is NO_QUERIES else with_answers(documents, plan, design, batch)


def with_answers(
    documents: list[FitReply | None], plan: Plan, design: Design, batch: Moments
) -> list[FitReply | None]:
    """Add the answers to a plan's queries to each of a batch's replies."""
    for index, found in enumerate(batch_answers(design, batch, plan.asked, plan.confidence)):
        if found is None or (document := documents[index]) is None:
            documents[index] = None
        else:
            document.update(found[0])  # type: ignore[typeddict-item]
            document["warnings"] += warnings_of(found[1]) if found[1] else ()
    return documents
