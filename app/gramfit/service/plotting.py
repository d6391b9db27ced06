"""A picture of a fit."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gramfit.arrays import Floats, Ints
from gramfit.design.blocks import numbering
from gramfit.design.formula.expression import oscillates
from gramfit.design.formula.inversion import invert
from gramfit.design.terms import Specification
from gramfit.errors import GramfitError
from gramfit.model.accumulate import TableFit, finish, first_pass
from gramfit.model.fit import Fit
from gramfit.model.predict import predict
from gramfit.model.rows import joined
from gramfit.model.selection import read
from gramfit.plots import scenes
from gramfit.reporting.fit_reply import report
from gramfit.reporting.sections import correlation_of
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits
from gramfit.schemas.calls import PlotOptions
from gramfit.schemas.reply import FitReply
from gramfit.service.dataset import Dataset
from gramfit.service.fitting import Plan, plan_for
from gramfit.service.queries import numbers_in, predictions_at
from gramfit.table import SECONDS_IN, Block, Blocks, Labels, Numbers, TimeUnit

MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}

_GRID = 400
# Shared among the levels: several points for each pixel.
_WAVE_GRID = 4000
_MOST_LEVELS = 24
_MOST_PREDICTED = 200
_DRAWING_BYTES = 48 * 2**20


class Picture(NamedTuple):
    content: bytes
    media_type: str


class _Held(NamedTuple):
    """A table that has been read already."""

    block: Block

    def blocks(
        self,
        numbers: Sequence[str],
        labels: Sequence[str],
        time_unit: TimeUnit,
        again: bool = False,
    ) -> Iterator[Block]:
        return iter([self.block])


def plot(options: PlotOptions, data: Dataset, limits: Limits) -> Picture:
    scene, image = scene_of(options, data, limits), options.image or "svg"
    reserve("drawing", _DRAWING_BYTES)
    from gramfit.plots.render import render

    return Picture(render(scene, image), MEDIA_TYPES[image])


def scene_of(options: PlotOptions, data: Dataset, limits: Limits) -> scenes.Scene:
    plan = plan_for(options, data, limits)
    table: Blocks = data.table
    spec, rules = plan.spec, plan.rules
    method = plan.method._replace(residuals=options.kind in ("fit", "residuals"), tests=False)
    block = None
    if method.residuals:
        block = joined(read(spec, table, rules))
        reserve("points", 160 * block.size)
        table = _Held(block)
    first = first_pass(spec, table, rules, limits, method.needs_second_pass)
    result = finish(spec, table, rules, method, first)
    if options.kind == "correlation":
        found = correlation_of(result.fit)
        return scenes.CorrelationScene(found["names"], found["matrix"])
    document = report(result, options.confidence, [])
    if block is None or result.residuals is None:
        rows = document["coefficients"]
        intervals = np.array([(row["estimate"], row["ci_lower"], row["ci_upper"]) for row in rows])
        terms = [row["term"] for row in rows]
        return scenes.CoefficientScene(spec.formula, terms, intervals.T, options.confidence)
    used = np.flatnonzero(~np.isnan(result.residuals[2]))
    if options.kind == "residuals":
        return _residual_scene(plan, result, block, used, document)
    return _fit_scene(plan, result.fit, block, used, result.residuals[0, used], document)


def _residual_scene(
    plan: Plan, result: TableFit, block: Block, used: Ints, document: FitReply
) -> scenes.ResidualScene:
    assert result.residuals is not None
    fitted, residuals, leverage, cooks, _ = result.residuals[:, used]
    weights = plan.rules.weights
    if weights is not None:
        weights = block.numbers[weights].values if isinstance(weights, str) else weights
        residuals = residuals * np.sqrt(weights[used])
    sigma = document["statistics"]["residual_std_error"] or math.nan
    with np.errstate(all="ignore"):
        if result.fit.ridge:  # which has no estimate of its own
            sigma = float(residuals.std())
        standardised = residuals / sigma / np.sqrt(1 - leverage)
    rank, title = document["conditioning"]["rank"], plan.spec.formula
    return scenes.ResidualScene(title, used, fitted, residuals, standardised, leverage, cooks, rank)


def _fit_scene(
    plan: Plan, fit: Fit, block: Block, used: Ints, fitted: Floats, document: FitReply
) -> scenes.FitScene:
    spec, statistics, confidence = plan.spec, document["statistics"], plan.options.confidence
    r_squared = statistics["r_squared"] or 0.0
    note = (
        "" if math.isnan(r_squared) else f"R² = {r_squared:.4f},  "
    ) + f"n = {statistics['n']:,}"
    names: tuple[str, ...] = ()
    target, levels = spec.numeric[-1], None
    if len(spec.categories) == 1 and len(fit.design.levels[0]) <= _MOST_LEVELS:
        names, (codes, own) = fit.design.levels[0], block.labels[spec.categories[0].column]
        levels = np.array(numbering((tuple(own),), (names,))[0])[codes[used]]
    observed, equation = block.numbers[target].values[used], document["equation"]
    one_predictor = len(spec.numeric) == 2 and len(spec.categories) == (levels is not None)
    if not one_predictor or len(spec.inputs) != 1 + len(spec.categories):
        cloud = scenes.Cloud(invert(spec.target, fitted[None], {})[0], observed, levels)
        labels = f"fitted {target}", f"observed {target}"
        return scenes.FitScene(equation, note, *labels, cloud, names, (), None, confidence)

    name, asked, predicted = spec.numeric[0], plan.asked, None
    x = reach = block.numbers[name].values[used]
    to_axis = SECONDS_IN[spec.time_unit] / 86400 if name in spec.dates else 1.0
    if asked.rows is not None:
        found = predictions_at(fit, asked.rows, asked, confidence)
        at = asked.rows.numbers[name].values
        reach = np.concatenate([x, at[~np.isnan(at)]])
        predicted = (
            scenes.Curve(at * to_axis, found.intervals) if len(at) <= _MOST_PREDICTED else None
        )
    curves = [_curve(plan, fit, reach, level) for level in range(len(names) or 1)]
    curves = [curve._replace(x=curve.x * to_axis) for curve in curves]
    cloud = scenes.Cloud(x * to_axis, observed, levels)
    return scenes.FitScene(
        equation,
        note,
        name,
        target,
        cloud,
        names,
        curves,
        predicted,
        confidence,
        name in spec.dates,
    )


def _curve(plan: Plan, fit: Fit, reach: Floats, level: int) -> scenes.Curve:
    spec, given = plan.spec, plan.options.new_weights
    weight = math.nan if spec.weighted else 1.0
    if given is not None and given.size == 1:
        weight = float(numbers_in(given, "new_weights")[0])

    def along(x: Floats) -> scenes.Curve:
        labels = {
            a.column: Labels(np.full(len(x), level), fit.design.levels[0]) for a in spec.categories
        }
        rows = Block(0, len(x), {spec.numeric[0]: Numbers(x)}, labels)
        weights = np.full(len(x), weight if weight > 0 else math.nan)
        return scenes.Curve(
            x, predict(fit, rows, weights, plan.options.confidence, False).intervals
        )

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
