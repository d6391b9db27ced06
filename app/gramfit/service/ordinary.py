"""Replies for a batch of fits at once. None stands for a fit that has to be taken by itself."""

import math
from collections.abc import Sequence

import numpy as np

from gramfit.design.blocks import gaps_in, stack
from gramfit.design.formula.inversion import NotMonotoneError
from gramfit.design.levels import Design
from gramfit.errors import GramfitError
from gramfit.model import batch as solving
from gramfit.model.inverse_prediction import line_of, on_fitted_scale, to_predictor
from gramfit.model.predict import WEIGHT_NEEDED, arranged_rows, in_own_units
from gramfit.model.selection import BLOCK_VALUES
from gramfit.reporting.equation import equation_of
from gramfit.reporting.fit_reply import document_of, warnings_of
from gramfit.schemas import reply
from gramfit.service import queries
from gramfit.service.queries import Queries
from gramfit.solver.moments import Moments
from gramfit.solver.products import NO_ROWS, NO_WEIGHTS
from gramfit.solver.variables import MAXIMUM, MINIMUM
from gramfit.stats import fit_statistics
from gramfit.stats.intervals import Line

_NO_POSITIONS = np.empty(0, np.int64)
_NO_LINE = Line(0, 0, 1, False, 0, False)


def fits(
    design: Design,
    batch: Moments,
    asked: Queries,
    confidence: float,
    assessed: solving.Assessed | None = None,
) -> list[reply.FitReply | None]:
    """Each as if no row had been dropped."""
    tables, overall = assessed or solving.assess(design, batch, confidence)
    documents: list[reply.FitReply | None] = []
    for table, whole in zip(tables.tolist(), overall.tolist(), strict=True):
        document = None
        if whole[fit_statistics.RAW_CONDITION] > 0:
            equation = equation_of(
                design, table[fit_statistics.ESTIMATE], table[fit_statistics.CANCELLATION]
            )
            document = document_of(design, equation, table, whole)
            if "curve" in document and math.isnan(document["curve"]["a"] or 0):
                document = None
        documents.append(document)
    if asked.rows is None and asked.targets is None:
        return documents
    found = answers(design, batch, asked, confidence)
    return [
        {**document, **sections} if document and sections else None
        for document, sections in zip(documents, found, strict=True)
    ]


def answers(
    design: Design, batch: Moments, asked: Queries, confidence: float
) -> Sequence[reply.PredictReply | None]:
    count = len(batch.weights)
    questions = _questions(design, asked)
    if questions is None:
        return [None] * count
    found, lacks_weights = solving.answer(design, batch, questions, confidence)
    warnings = warnings_of([WEIGHT_NEEDED]) if lacks_weights else []
    sections: list[reply.PredictReply | None] = [
        {"warnings": [*warnings]} if solved else None for solved in found.solved.tolist()
    ]
    if asked.rows is not None:
        _add_predictions(sections, design, found)
    if asked.targets is not None:
        _add_solutions(sections, design, found, asked, batch)
    return sections


def _questions(design: Design, asked: Queries) -> solving.Questions | None:
    spec, block = design.spec, asked.rows
    rows, positions, line, targets = NO_ROWS, _NO_POSITIONS, _NO_LINE, NO_WEIGHTS
    if block is not None:
        if not 0 < block.size * len(design.names) <= BLOCK_VALUES:
            return None
        stacked = stack(spec, block)
        if gaps_in(spec, block, stacked) is not None:
            return None
        try:
            rows, positions = arranged_rows(design, block, stacked, None)
        except GramfitError as error:
            raise queries.in_predict_at(error) from None
    if asked.targets is not None:
        line, targets = line_of(design), on_fitted_scale(spec, asked.targets)
    inputs = len(spec.numeric) - 1
    return solving.Questions(
        rows, positions, asked.row_weights, inputs, line, targets, asked.target_weights
    )


def _add_predictions(
    sections: list[reply.PredictReply | None], design: Design, found: solving.Answers
) -> None:
    intervals, means = found.predictions, None
    if design.spec.target.op != "column":
        count, fields, size = intervals.shape
        flat = intervals.transpose(1, 0, 2).reshape(fields, -1)
        expected = ~np.isnan(flat[:-1])
        flat, mean = in_own_units(design.spec.target, flat)
        lost = (expected & ~np.isfinite(flat)).any(axis=0) | (mean is not None and np.isinf(mean))
        for index in np.flatnonzero(lost.reshape(count, size).any(axis=1)).tolist():
            sections[index] = None
        intervals = flat.reshape(-1, count, size).transpose(1, 0, 2)
        means = None if mean is None else mean.reshape(count, size)
    for index, section in enumerate(sections):
        if section is not None:
            section["predictions"] = queries.predictions_section(
                intervals[index], found.extrapolated[index], None if means is None else means[index]
            )


def _add_solutions(
    sections: list[reply.PredictReply | None],
    design: Design,
    found: solving.Answers,
    asked: Queries,
    batch: Moments,
) -> None:
    count, fields, size = found.readings.shape
    flat = found.readings.transpose(1, 0, 2).reshape(fields, -1)
    ends = np.array([batch.summary[:, MINIMUM, 0].min(), batch.summary[:, MAXIMUM, 0].max()])
    try:
        intervals = to_predictor(design.spec, flat, ends).reshape(fields, count, size)
    except NotMonotoneError:
        # The term may still be monotone over each fit's own data.
        sections[:] = [None] * count
        return
    explained = queries.solutions_sections(design.spec, intervals, asked.target_weights)
    for index, (solutions, notices) in enumerate(explained):
        section = sections[index]
        if section is not None:
            section["solutions"] = solutions
            section["warnings"] += warnings_of(notices) if notices else ()
