"""A picture of a fit."""

import math
from contextlib import ExitStack, suppress

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import labels_of
from gramfit.design.formula.expression import oscillates, written
from gramfit.design.formula.inversion import invert
from gramfit.design.runs import numbering
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError
from gramfit.model.fit import Fit
from gramfit.model.implied_weights import implying, with_implied_weights
from gramfit.model.predict import observed, predict
from gramfit.model.queries import Queries
from gramfit.model.residuals import ResidualTable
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
from gramfit.schemas.reply import FitReply
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import fitted, prepared
from gramfit.service.modelling import specification_for
from gramfit.service.plan import Plan, row_rules, with_errors, with_estimator
from gramfit.service.queries import new_weights, queries_for
from gramfit.table import SECONDS_IN, Block, Blocks, Labels, Numbers

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}

_GRID = 400
# Shared among the levels: several points for each pixel.
_WAVE_GRID = 4000
_MOST_LEVELS = 24
_MOST_PREDICTED = 200
_DRAWING_BYTES = 48 * 2**20


def plot(options: PlotOptions, dataset: Dataset, limits: Limits) -> Attachment:
    """Answer /v1/plot. matplotlib is imported when it is first needed."""
    scene, image = scene_of(options, dataset, limits), options.image or "svg"
    reserve("drawing", _DRAWING_BYTES)
    from gramfit.plots.render import render

    return Attachment(render(scene, image), MEDIA_TYPES[image])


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
    document = report(result, plan.confidence, [])
    if block is None or result.table is None:
        rows = document["coefficients"]
        intervals = np.array([(row["estimate"], row["ci_lower"], row["ci_upper"]) for row in rows])
        terms = [row["term"] for row in rows]
        return scenes.CoefficientScene(plan.spec.formula, terms, intervals.T, plan.confidence)
    used = np.flatnonzero(~np.isnan(result.table.leverage))
    residuals = ResidualTable(*(values[used] for values in result.table))
    if options.kind == "residuals":
        return _residual_scene(plan, result.fit, block, used, residuals)
    given = options.new_weights if options.new_weights and options.new_weights.size == 1 else None
    [weight] = new_weights(plan.spec, given, None, 1, "the band")
    return _fit_scene(plan, result.fit, block, used, residuals.fitted, document, weight)


def _plan(options: PlotOptions, dataset: Dataset, limits: Limits) -> Plan:
    spec, _ = specification_for(options, dataset, limits)
    plan = Plan(spec, row_rules(options, dataset.table.names, limits), options.confidence)
    # A single weight alone is that of the prediction band.
    if options.predict_at is not None or (options.new_weights and options.new_weights.size != 1):
        plan = plan._replace(asked=queries_for(spec, options, None, plan.rules.weights, limits))
    sections: list[Section] = ["residuals"] if options.kind in ("fit", "residuals") else []
    return with_errors(with_estimator(plan, options, sections), options)


def _residual_scene(
    plan: Plan, fit: Fit, block: Block, used: Ints, table: ResidualTable
) -> scenes.ResidualScene:
    weights, residuals, sigma = (
        plan.rules.weights,
        table.residual,
        fit.statistics.residual_std_error,
    )
    if weights is not None:
        residuals = residuals * np.sqrt(
            weights_in(block, weights, np.ones(block.size, np.bool_))[used]
        )
    with np.errstate(all="ignore"):
        if fit.covariance.kind is None:  # the estimator has no scale of its own
            sigma = float(residuals.std())
        standardised = residuals / (sigma or math.nan) / np.sqrt(1 - table.leverage)
    return scenes.ResidualScene(
        plan.spec.formula,
        used,
        table.fitted,
        residuals,
        standardised,
        table.leverage,
        table.cooks_distance,
        len(fit.rank_check.kept),
    )


def _fit_scene(
    plan: Plan,
    fit: Fit,
    block: Block,
    used: Ints,
    fitted_values: Floats,
    document: FitReply,
    weight: float,
) -> scenes.FitScene:
    spec, r_squared, asked = plan.spec, fit.statistics.r_squared, plan.asked
    note = f"n = {document['statistics']['n']:,}"
    note = note if math.isnan(r_squared) else f"R² = {r_squared:.4f},  {note}"
    names: tuple[str, ...] = ()
    target, levels = spec.outcomes[0] if spec.invertible else written(spec.left), None
    if len(spec.categories) == 1 and len(fit.design.levels[0]) <= _MOST_LEVELS:
        names, (codes, own) = fit.design.levels[0], labels_of(spec, spec.categories[0], block)
        levels = np.array(numbering((tuple(own),), (names,))[0])[codes[used]]
    asked = with_implied_weights(fit, asked)
    intervals = None if asked.rows is None else predict(fit, asked, plan.confidence).intervals
    if spec.invertible:
        fitted_values = invert(spec.left, fitted_values[None], {})[0]
    cloud = scenes.Cloud(fitted_values, observed(spec, block)[used], levels)
    labels = f"fitted {target}", f"observed {target}"
    scene = scenes.FitScene(
        document["equation"], note, *labels, cloud, names, (), None, plan.confidence
    )
    one_predictor = len(spec.numeric_inputs) == 1 and len(spec.categories) == (levels is not None)
    labelled = [name for name in spec.labelled if name in spec.inputs]
    if (
        not one_predictor
        or len(spec.inputs) != 1 + len(spec.categories)
        or labelled != [f.column for f in spec.categories]
        or any(f.dated for f in spec.categories)
    ):
        if asked.size > _MOST_PREDICTED:
            detail = f"This picture can mark {_MOST_PREDICTED} predictions. Give fewer rows."
            raise conflict("predict_at", detail)
        return (
            scene
            if intervals is None
            else scene._replace(predicted=scenes.Curve(intervals[0], intervals))
        )

    name, predicted = spec.numeric[0], None
    x = reach = block.numbers[name].values[used]
    to_axis = SECONDS_IN[spec.options.time_unit] / 86400 if name in spec.dates else 1.0
    if asked.rows is not None and intervals is not None:
        at = asked.rows.numbers[name].values
        reach = np.concatenate([x, at[~np.isnan(at)]])
        predicted = scenes.Curve(at * to_axis, intervals) if len(at) <= _MOST_PREDICTED else None
    curves = [_curve(plan, fit, reach, level, weight) for level in range(len(names) or 1)]
    return scene._replace(
        x_name=name,
        y_name=target,
        cloud=cloud._replace(x=x * to_axis),
        curves=[curve._replace(x=curve.x * to_axis) for curve in curves],
        predicted=predicted,
        dated=name in spec.dates,
    )


def _curve(plan: Plan, fit: Fit, reach: Floats, level: int, weight: float) -> scenes.Curve:
    spec = plan.spec

    def along(x: Floats) -> scenes.Curve:
        labels = {
            f.column: Labels(np.full(len(x), level), fit.design.levels[0]) for f in spec.categories
        }
        rows = Block(0, len(x), {spec.numeric[0]: Numbers(x)}, labels)
        asked = implying(
            spec, plan.rules.weights, Queries(rows, np.full(len(x), weight), option=None)
        )
        found = predict(fit, with_implied_weights(fit, asked), plan.confidence)
        return scenes.Curve(x, found.intervals)

    # Some of the data's own values resolve a bend where they crowd, and are in every term's domain.
    own = np.unique(np.append(reach[:: len(reach) // 100 + 1], [reach.min(), reach.max()]))
    shares = _grid(spec, len(fit.design.levels[0]) if spec.categories else 1)
    with suppress(GramfitError):
        return along(
            np.union1d(own, np.clip(own[0] * (1 - shares) + own[-1] * shares, own[0], own[-1]))
        )
    return along(own)


def _grid(spec: Specification, curves: int) -> Floats:
    """From 0 to 1."""
    if not any(map(oscillates, spec.variables)):
        return np.linspace(0, 1, _GRID)
    # At even steps, a wave that is too short for them would be drawn as a long one.
    count = max(_WAVE_GRID // curves, _GRID)
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count
