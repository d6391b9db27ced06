"""A picture of a fit."""

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from gramfit.arrays import Ints
from gramfit.errors import described
from gramfit.estimators.penalised import Penalised
from gramfit.model.fit import Fit
from gramfit.model.residual_table import ResidualTable
from gramfit.model.rows import joined
from gramfit.model.selection import read, weights_in
from gramfit.model.spool import Held
from gramfit.plots import scenes
from gramfit.reporting.encoding import Attachment
from gramfit.reporting.fit_reply import report
from gramfit.reporting.sections import correlation_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import PlotOptions
from gramfit.schemas.options import conflict
from gramfit.schemas.question_options import Section
from gramfit.service.dataset import Dataset
from gramfit.service.fit_scene import Drawn, fit_scene
from gramfit.service.fitting import fitted, prepared
from gramfit.service.modelling import specification_for
from gramfit.service.plan import Plan, row_rules, with_errors, with_estimator
from gramfit.service.queries import queries_for
from gramfit.solver.raw_columns import deviations_of, gram_in
from gramfit.solver.solution import unscale
from gramfit.stats.inference import root_exponent
from gramfit.table import Block, Blocks

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}

_DRAWING_BYTES = 48 * 2**20


def plot(options: PlotOptions, dataset: Dataset, limits: Limits) -> Attachment:
    """Answer /v1/plot. matplotlib is imported when it is first needed."""
    scene, image = scene_of(options, dataset, limits), options.image or "svg"
    reserve("drawing", _DRAWING_BYTES)
    from gramfit.plots.render import render

    return Attachment(render(scene, image, options.width, options.theme), MEDIA_TYPES[image])


def plot_as(media_type: str, options: PlotOptions, dataset: Dataset, limits: Limits) -> Attachment:
    """Answer in the format that `Accept` prefers, unless the option `image` names one."""
    image = options.image or {own: name for name, own in MEDIA_TYPES.items()}[media_type]
    return plot(options.model_copy(update={"image": image}), dataset, limits)


def scene_of(options: PlotOptions, dataset: Dataset, limits: Limits) -> scenes.Scene:
    """Fit the data, and return all that its picture shows."""
    plan = _plan(options, dataset, limits)
    table: Blocks = dataset.table
    block = None
    if plan.work.table:
        block = joined(read(plan.spec, table, plan.rules))
        reserve("points", 160 * block.size)
        table = Held(block)
    with ExitStack() as cleanup:
        plan = plan._replace(needs_rows=plan.needs_rows and block is None)
        plan, data = prepared(plan, table, limits, cleanup)
        result = fitted(plan, data)
    if options.kind == "correlation":
        found = correlation_of(result.fit)
        return scenes.CorrelationScene(found["names"], found["matrix"])
    if options.kind == "path":
        return _path_scene(result.fit)
    document = report(result, plan.confidence, [])
    if block is None or result.table is None:
        rows = document["coefficients"]
        intervals = np.array(
            [(row["estimate"], row["ci_lower"], row["ci_upper"]) for row in rows], np.float64
        ).reshape(-1, 3)
        terms = [row["term"] for row in rows]
        return scenes.CoefficientScene(plan.spec.formula, terms, intervals.T, plan.confidence)
    used = np.flatnonzero(~np.isnan(result.table.get("leverage", result.table["residual"])))
    residuals = {name: values[used] for name, values in result.table.items()}
    if options.kind == "residuals":
        return _residual_scene(plan, result.fit, block, used, residuals)
    return fit_scene(options, plan, result.fit, Drawn(block, used, residuals["fitted"]), document)


def _plan(options: PlotOptions, dataset: Dataset, limits: Limits) -> Plan:
    spec, _ = specification_for(options, dataset, limits)
    plan = Plan(spec, row_rules(options, dataset.table.names, limits), options.confidence)
    # A single weight alone is that of the prediction band.
    if options.predict_at is not None or (options.new_weights and options.new_weights.size != 1):
        plan = plan._replace(asked=queries_for(spec, options, None, plan.rules.weights, limits))
    sections: list[Section] = ["residuals"] if options.kind in ("fit", "residuals") else []
    plan = with_errors(with_estimator(plan, options, sections), options)
    if isinstance(plan.estimator, Penalised) and options.kind == "path":
        plan = plan._replace(estimator=replace(plan.estimator, whole_path=True))
    if options.kind == "correlation" and (spec.effects or spec.instruments):
        raise conflict(
            "formula", 'A plot of "correlation" has no use for what follows a |. Drop it.'
        )
    return plan


def _path_scene(fit: Fit) -> scenes.PathScene:
    assert fit.path is not None
    design, (value, penalties, coefficients, errors) = fit.design, fit.path
    gram = gram_in(design.layout.columns, design.coding.deviations, fit.checked, fit.checked)
    with np.errstate(all="ignore"):
        scaled = coefficients * np.ldexp(deviations_of(gram), fit.rank_check.exponents)[:-1]
    slopes = design.order[design.spec.intercept :]
    terms = [design.names[column] for column in slopes]
    return scenes.PathScene(design.spec.formula, terms, penalties, scaled[:, slopes], errors, value)


def _residual_scene(
    plan: Plan, fit: Fit, block: Block, used: Ints, table: ResidualTable
) -> scenes.ResidualScene:
    weights, residuals, leverage = plan.rules.weights, table["residual"], table.get("leverage")
    sigma = unscale(fit.covariance.sigma, root_exponent(fit.solution, fit.moments))
    if "deviance" in table:
        residuals = table["deviance"]
    elif weights is not None:
        residuals = residuals * np.sqrt(
            weights_in(block, weights, np.ones(block.size, np.bool_))[used]
        )
    with np.errstate(all="ignore"):
        if fit.covariance.kind in (None, "kernel"):  # the estimator has no scale of its own
            sigma = float(residuals.std())
        quantile = fit.own.statistics.get("quantile") if fit.own else None
        centred = residuals if quantile is None else residuals - residuals.mean()
        standardised = (
            centred / (sigma or math.nan) / (1 if leverage is None else np.sqrt(1 - leverage))
        )
    cooks, rank = table.get("cooks_distance"), len(fit.rank_check.kept)
    return scenes.ResidualScene(
        plan.spec.formula,
        used,
        lambda row: described(block.place(row)),
        table["fitted"],
        residuals,
        standardised,
        leverage,
        cooks,
        rank,
        quantile,
    )
