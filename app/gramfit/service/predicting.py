"""Predicts, scores and reads values back with saved models."""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from gramfit.arrays import Ints
from gramfit.design.levels import designs_of
from gramfit.errors import GramfitError, Notice
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit
from gramfit.model.implied_weights import implying, with_implied_weights
from gramfit.model.keys import distinct_keys, rows_by, unknown_key
from gramfit.model.predict import (
    NO_INTERVALS,
    Null,
    NullRows,
    Predictions,
    left_side_in_range,
    nothing_predicted,
    observed,
    predict,
    weight_notices,
)
from gramfit.model.queries import Queries
from gramfit.model.rows import rows_of
from gramfit.model.selection import RowRules
from gramfit.readers.names import respelled
from gramfit.readers.reader import table_of
from gramfit.readers.source import ColumnsNamed, WholeSource
from gramfit.reporting.answers import VALUES_PER_ANSWER, answers, batch_answers, predictions_section
from gramfit.reporting.fit_reply import classical_inference, inference_of
from gramfit.reporting.model_document import Saved, saved_fit, with_saved_covariance
from gramfit.reporting.saved_effects import absorbed_fit
from gramfit.reporting.warnings import warnings_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas import reply
from gramfit.schemas.call_replies import PredictReply
from gramfit.schemas.estimator_table import estimator_of
from gramfit.schemas.option_table import PredictOptions
from gramfit.schemas.options import conflict
from gramfit.service.dataset import Dataset, cell_rules
from gramfit.service.queries import (
    as_source,
    numbers_in,
    queries_for,
    rows_to_predict,
    weights_of_rows,
)
from gramfit.service.saved import SavedModels, saved_models
from gramfit.solver.moments import as_batch
from gramfit.stats.score import Score
from gramfit.table import Block, Table


class Predicted(NamedTuple):
    """A block of a table, with its predictions."""

    block: Block
    columns: reply.Predictions


def columns_to_predict_at(options: PredictOptions, limits: Limits) -> ColumnsNamed:
    """Return the columns that a table to predict at must or may have."""
    models = saved_models(options, limits, first_only=True)
    spec = models.first.spec
    named = {*spec.inputs, *spec.outcomes, *models.by, *RowRules(models.first.weights).numbers}
    return ColumnsNamed(
        [n for n in spec.inputs if n in spec.columns] or spec.outcomes, frozenset(named)
    )


def predict_reply(options: PredictOptions, dataset: Dataset | None, limits: Limits) -> PredictReply:
    """Answer /v1/predict."""
    if dataset is None and options.models is None:
        return _from_options(options, limits)
    scoring, parts, rows = Scoring(options, dataset, limits), [], 0
    for block, columns in scoring:
        rows += block.size
        limits.check_reply(VALUES_PER_ANSWER * rows, "Ask for a table, with Accept: text/csv.")
        parts.append(dict(columns))
    whole: Any = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {"predictions": whole, **scoring.summary()}


class Scoring:
    """A table's predictions, a block at a time, and then what there is to say of them all."""

    def __init__(self, options: PredictOptions, dataset: Dataset | None, limits: Limits) -> None:
        self._options, self._limits = options, limits
        self._models = models = saved_models(options, limits)
        self._table = _table_of(options, dataset, models)
        self._fit_of = cache(partial(_fit_of, models, limits))
        self._nulls, self._notices = NullRows(), dict[Notice, None]()
        has_target = dataset is not None and set(models.first.spec.outcomes) <= set(
            self._table.names
        )
        self._score = Score() if has_target else None

    def __iter__(self) -> Iterator[Predicted]:
        options, saved, by = self._options, self._models.first, self._models.by
        spec, levels = saved.spec, None if by else saved.sums.levels
        given = (
            None if options.new_weights is None else numbers_in(options.new_weights, "new_weights")
        )
        outcomes, rows = spec.outcomes if self._score is not None else (), 0
        numbers = [name for name in outcomes if name in spec.numeric]
        labels = [*by, *(name for name in outcomes if name in spec.labelled)]
        for block, more in rows_to_predict(
            spec, self._table, saved.weights, levels, numbers, labels
        ):
            reserve("predictions", 200 * block.size)
            weights = weights_of_rows(spec, given, saved.weights, more)
            asked = Queries(block, weights, refuse_missing=options.missing == "error", option=None)
            asked = asked._replace(null_for_unknown=options.unknown_levels == "null")
            found = self._by_key(asked, more) if by else self._predicted(0, asked, more)
            self._nulls.add(found.nulls, block)
            rows += block.size
            yield Predicted(block, predictions_section(found))
        if not rows:
            raise GramfitError("no_rows", "The data has no rows to predict at. Send at least one.")
        if given is not None and len(given) not in (1, rows):
            detail = f"new_weights has {len(given):,} entries for {rows:,} rows."
            raise conflict("new_weights", f"{detail} Give one each, or one for all.")

    def summary(self) -> PredictReply:
        """Return the rest of the reply, once every block has been predicted."""
        notices, score = [*self._notices, *self._nulls.notices()], self._score
        document: PredictReply = {"warnings": []}
        if score is not None:
            figures = {"rmse": score.rmse, "mae": score.mae, "r_squared": score.r_squared}
            if score.deviance is not None:
                figures["mean_deviance"] = score.deviance / (score.n or math.nan)
            document["score"] = {"n": score.n, **figures}  # type: ignore[typeddict-item]
            if score.undefined:
                message = (
                    f"The formula's left side is undefined in {score.undefined:,} rows, which are "
                    "not scored."
                )
                notices.append(Notice("undefined", message))
            if not np.isfinite(list(figures.values())).all():
                reason = "no row has both a prediction and a target, or the target does not vary"
                notices.append(Notice("undefined", f"Part of the score is null: {reason}."))
        if not self._models.by:
            confidence = _confidence(self._models.first, self._options)
            document["inference"] = inference_of(self._fit_of(0).covariance, confidence)
        document["warnings"] = warnings_of(notices)
        return document

    def _predicted(self, model: int, asked: Queries, whole: Block) -> Predictions:
        """Predict with one model, and score it on the same rows with all their columns."""
        fit, saved = self._fit_of(model), self._models.models[model]
        self._limits.check_work(asked.size * len(fit.design.names) ** 2, "Predict at fewer rows.")
        _refuse_idle_weights(fit, self._options)
        asked = with_implied_weights(fit, implying(saved.spec, saved.weights, asked))
        notices = weight_notices(asked.row_weights) if fit.has_intervals else [_no_intervals(fit)]
        self._notices.update(dict.fromkeys(notices))
        found = predict(fit, asked, _confidence(saved, self._options))
        if self._score is not None:
            _add_to_score(self._score, fit, whole, found)
        return found

    def _by_key(self, asked: Queries, keyed: Block) -> Predictions:
        models, block = self._models, asked.rows
        assert block is not None
        whole = nothing_predicted(self._fit_of(0), block.size, Null.UNKNOWN_KEY)
        numbers, keys = distinct_keys(keyed, models.by, list(models.positions))
        for number, rows in rows_by(numbers):
            if (model := models.positions.get(keys[number])) is not None:
                some = asked._replace(
                    rows=rows_of(block, rows), row_weights=asked.row_weights[rows]
                )
                _put(whole, rows, self._predicted(model, some, rows_of(keyed, rows)))
            elif not asked.null_for_unknown:
                remedy = 'Send its model, or set unknown_levels to "null".'
                raise unknown_key(keys[number], models.by, block, rows.item(0), remedy)
        return whole


def _add_to_score(score: Score, fit: Fit, rows: Block, found: Predictions) -> None:
    spec = fit.design.spec
    values = observed(spec, rows)
    score.add(values, found.intervals[0])
    if not spec.invertible:
        gaps = [
            np.isnan(rows.numbers[n].values) if n in rows.numbers else rows.labels[n].codes < 0
            for n in spec.outcomes
        ]
        score.undefined += int(np.count_nonzero(np.isnan(values) & ~np.any(gaps, axis=0)))
    if fit.family is not None and found.linear is not None:
        y = left_side_in_range(fit, rows)
        with np.errstate(all="ignore"):
            score.add_deviances(fit.family.terms(found.linear, y).deviance + 0 * found.intervals[0])


def _put(whole: Predictions, rows: Ints, some: Predictions) -> None:
    fields: list[Any] = list(whole)
    for field, values in zip(fields, some, strict=True):
        if field is not None:
            field[..., rows] = values


def _table_of(options: PredictOptions, dataset: Dataset | None, models: SavedModels) -> Table:
    """Without a table, the rows of predict_at are one."""
    if options.solve_for is not None:
        detail = "solve_for takes one model, and no table in or out. Ask for it alone, as JSON."
        raise conflict("solve_for", detail)
    if dataset is not None:
        if options.predict_at is not None:
            raise conflict(
                "predict_at", "The table stands in for predict_at. Give only one of them."
            )
        return dataset.table
    spec = models.first.spec
    given = options.predict_at
    if given is None or (models.by and not isinstance(given, WholeSource)):
        detail = "Send a table, or give predict_at as records, with the key of each row."
        raise conflict("predict_at", detail)
    source = respelled(as_source(spec, given), [*spec.inputs, *models.by])
    return table_of(source, cell_rules(options).among(source.names))


def _from_options(options: PredictOptions, limits: Limits) -> PredictReply:
    models = saved_models(options, limits)
    saved, confidence = models.first, _confidence(models.first, options)
    if options.predict_at is None and options.solve_for is None:
        detail = "There is nothing to answer. Send a table, or give predict_at or solve_for."
        raise conflict("predict_at", detail)
    asked = queries_for(saved.spec, options, options.solve_for, saved.weights, limits)
    (levels, layout, moments), found = saved.sums, None
    limits.check_work(asked.size * len(layout.keys) ** 2, "Predict at fewer rows.")
    if (
        "estimate" not in saved.document
        and estimator_of(saved.settings, saved.spec).batched
        and saved.document["robust"] is None
    ):
        design = designs_of(saved.spec, levels, layout)[-1]
        [found] = batch_answers(design, as_batch(moments), asked, confidence)
        inference = classical_inference(moments.n - len(design.names), confidence)
    if found is None:
        fit = _fit_of(models, limits, 0)
        _refuse_idle_weights(fit, options)
        found, inference = answers(fit, asked, confidence), inference_of(fit.covariance, confidence)
        found[1].extend([] if fit.has_intervals else [_no_intervals(fit)])
    sections, notices = found
    document: Any = {**sections, "inference": inference}
    return cast(PredictReply, document | {"warnings": warnings_of(notices)})


def _fit_of(models: SavedModels, limits: Limits, index: int) -> Fit:
    saved = models.models[index]
    if "estimate" in saved.document:
        return with_saved_covariance(saved_fit(saved), saved)
    if saved.spec.effects:
        return with_saved_covariance(absorbed_fit(saved, limits), saved)
    fit = estimator_of(saved.settings, saved.spec).fit(DesignData(saved.spec, saved.sums, limits))
    return with_saved_covariance(fit, saved)


def _refuse_idle_weights(fit: Fit, options: PredictOptions) -> None:
    if options.new_weights is not None and (fit.absorbed or not fit.scatters):
        raise conflict(
            "new_weights", "This model has no interval for a new observation. Drop new_weights."
        )


def _confidence(saved: Saved, options: PredictOptions) -> float:
    given = "confidence" in options.model_fields_set
    return options.confidence if given else saved.document["specification"]["confidence"]


def _no_intervals(fit: Fit) -> Notice:
    if fit.absorbed is not None:
        return NO_INTERVALS
    reason = "its sums cannot resolve the residuals beside a far point"
    if fit.covariance.kind is None or fit.own is not None or fit.scorer is not None:
        reason = (
            "its fit has no standard errors" if fit.covariance.kind else "its estimator has none"
        )
    elif not fit.df_residual:
        reason = "it has no more rows than coefficients"
    return Notice("undefined", f"A model's intervals are null, since {reason}.")
