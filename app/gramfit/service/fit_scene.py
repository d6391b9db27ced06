"""What the picture of a fit shows: its rows, and its curves if it has one predictor."""

import math
from contextlib import suppress
from typing import NamedTuple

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
from gramfit.plots import scenes
from gramfit.schemas.option_table import PlotOptions
from gramfit.schemas.options import conflict
from gramfit.schemas.reply import FitReply
from gramfit.service.plan import Plan
from gramfit.service.queries import new_weights
from gramfit.table import SECONDS_IN, Block, Labels, Numbers

_GRID = 400
# Shared among the levels: several points for each pixel.
_WAVE_GRID = 4000
_MOST_LEVELS = 24
_MOST_PREDICTED = 200


class Drawn(NamedTuple):
    """The rows of a fit."""

    block: Block
    used: Ints
    fitted: Floats  # of the used rows, on the scale of the left side


def fit_scene(
    options: PlotOptions, plan: Plan, fit: Fit, rows: Drawn, document: FitReply
) -> scenes.FitScene:
    """Show the curves along the one predictor, or else observed against fitted values."""
    spec, (block, used, fitted) = plan.spec, rows
    statistics = document["statistics"]
    note, r_squared = f"n = {statistics['n']:,}", statistics.get("r_squared", math.nan)
    note = note if r_squared is None or math.isnan(r_squared) else f"R² = {r_squared:.4f},  {note}"
    names: tuple[str, ...] = ()
    target, levels = spec.outcomes[0] if spec.invertible else written(spec.left), None
    if len(spec.categories) == 1 and len(fit.design.levels[0]) <= _MOST_LEVELS:
        names, (codes, own) = fit.design.levels[0], labels_of(spec, spec.categories[0], block)
        levels = np.array(numbering((tuple(own),), (names,))[0])[codes[used]]
    intervals = None if plan.asked.rows is None else _intervals(plan, fit, plan.asked)
    fitted = invert(spec.left, fitted[None], {})[0] if spec.invertible else fitted
    cloud = scenes.Cloud(fitted, observed(spec, block)[used], levels)
    labels = f"fitted {target}", f"observed {target}"
    scene = scenes.FitScene(
        document["equation"], note, *labels, cloud, names, (), None, plan.confidence
    )
    if _has_one_predictor(spec) and len(spec.categories) == (levels is not None):
        return _along_x(options, plan, fit, rows, scene._replace(y_name=target), intervals)
    if options.x_scale is not None:
        raise conflict("x_scale", "x_scale needs a model of one numeric predictor. Drop it.")
    if plan.asked.size > _MOST_PREDICTED:
        detail = f"This picture can mark {_MOST_PREDICTED} predictions. Give fewer rows."
        raise conflict("predict_at", detail)
    return scene._replace(
        predicted=None if intervals is None else scenes.Curve(intervals[0], intervals)
    )


def _has_one_predictor(spec: Specification) -> bool:
    """Its other inputs are just its categories, none of which depends on that predictor."""
    categories = [factor.column for factor in spec.categories]
    others = [name for name in spec.inputs if name not in spec.numeric_inputs]
    return (
        len(spec.numeric_inputs) == 1
        and not spec.effects
        and others == categories
        and not set(spec.labelled) & set(spec.numeric_inputs)
    )


def _intervals(plan: Plan, fit: Fit, asked: Queries) -> Floats:
    asked = with_implied_weights(fit, implying(plan.spec, plan.rules.weights, asked))
    return predict(fit, asked, plan.confidence).intervals


def _along_x(
    options: PlotOptions,
    plan: Plan,
    fit: Fit,
    rows: Drawn,
    scene: scenes.FitScene,
    intervals: Floats | None,
) -> scenes.FitScene:
    spec, asked, name = plan.spec, plan.asked.rows, plan.spec.numeric_inputs[0]
    x, at = (
        rows.block.numbers[name].values[rows.used],
        np.empty(0) if asked is None else asked.numbers[name].values,
    )
    reach = np.concatenate([x, at[~np.isnan(at)]])
    has_logarithms = name not in spec.dates and bool(reach.min() >= 0 < reach.max())
    if options.x_scale == "log" and not has_logarithms:
        raise conflict(
            "x_scale", 'x_scale "log" needs a predictor of numbers, none below 0. Drop it.'
        )
    is_log = (
        has_logarithms
        and (options.x_scale or ("log" if spec.options.curve == "logistic4" else "")) == "log"
    )
    given = options.new_weights if options.new_weights and options.new_weights.size == 1 else None
    [weight] = new_weights(spec, given, None, 1, "the band")
    to_axis = SECONDS_IN[spec.options.time_unit] / 86400 if name in spec.dates else 1.0
    curves = [
        _curve(plan, fit, reach[reach > 0] if is_log else reach, level, weight, is_log)
        for level in range(len(scene.level_names) or 1)
    ]
    is_marked = intervals is not None and len(at) <= _MOST_PREDICTED
    return scene._replace(
        x_name=name,
        cloud=scene.cloud._replace(x=x * to_axis),
        curves=[curve._replace(x=curve.x * to_axis) for curve in curves],
        predicted=scenes.Curve(at * to_axis, intervals)
        if is_marked and intervals is not None
        else None,
        dated=name in spec.dates,
        log_x=is_log,
    )


def _curve(
    plan: Plan, fit: Fit, reach: Floats, level: int, weight: float, is_log: bool
) -> scenes.Curve:
    spec = plan.spec

    def along(x: Floats) -> scenes.Curve:
        labels = {
            f.column: Labels(np.full(len(x), level), fit.design.levels[0]) for f in spec.categories
        }
        rows = Block(0, len(x), {spec.numeric[0]: Numbers(x)}, labels)
        return scenes.Curve(
            x, _intervals(plan, fit, Queries(rows, np.full(len(x), weight), option=None))
        )

    # Some of the data's own values resolve a bend where they crowd, and are in every term's domain.
    own = np.unique(np.append(reach[:: len(reach) // 100 + 1], [reach.min(), reach.max()]))
    shares = _grid(spec, len(fit.design.levels[0]) if spec.categories else 1)
    least, most = own[0], own[-1]
    grid = least ** (1 - shares) * most**shares if is_log else least * (1 - shares) + most * shares
    with suppress(GramfitError):
        return along(np.union1d(own, np.clip(grid, least, most)))
    return along(own)


def _grid(spec: Specification, curves: int) -> Floats:
    """From 0 to 1."""
    if not any(map(oscillates, spec.variables)):
        return np.linspace(0, 1, _GRID)
    # At even steps, a wave that is too short for them would be drawn as a long one.
    count = max(_WAVE_GRID // curves, _GRID)
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count
