"""Quantile regression, which minimises Σ w ρ(y − Xβ) exactly. The conventions are quantreg's `rq`.

As Portnoy and Koenker showed, a sample's fit settles which side most rows are on. Only a band of
rows near it goes to the simplex method. The normal equations of the vertex's own rows then give β,
and its residuals are checked on every row.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from gramfit.arrays import Floats, Ints
from gramfit.errors import Notice
from gramfit.estimators import Estimator
from gramfit.estimators.residual_rows import ResidualRows, steps_for
from gramfit.estimators.simplex import FREE, UnboundedError, minimise
from gramfit.model.design_data import DesignData
from gramfit.model.fit import Fit, Particulars
from gramfit.model.reweighting import not_converged
from gramfit.model.strips import Strip, joined_strips
from gramfit.runtime.job import reserve
from gramfit.solver import double_double as dd
from gramfit.solver.moments import Moments
from gramfit.solver.projection import Projector, gram_along, project, projector_of
from gramfit.solver.variables import INPUT_ROUNDING
from gramfit.stats import verdict
from gramfit.stats.fit_statistics import FitStatistics
from gramfit.stats.inference import Covariance
from gramfit.stats.quantiles import median_size, quantiles

# Up to so many rows, and so many more for each column, all go to the simplex method at once.
_FEW, _FEW_PER_COLUMN = 3000, 100
_THINNING = 10
# A band reaches this many standard errors of the sample's fit either way.
_WIDTH = 3.0
# Ties are broken by noise of this share of a typical residual, which the vertex does not keep.
# The first search of a band is coarser, since it starts far from its vertex.
_FIRST_TIE, _TIE = 1e-8, 1e-14
# A search that moves no more than so many typical residuals has rounding errors below that noise.
_NEAR = 10.0
_MOST_ROUNDS = 60
_NOT_UNIQUE = Notice(
    "not_unique",
    "Other coefficients may fit exactly as well, as any value between the middle two is a median.",
)
_NO_DENSITY = Notice(
    "undefined",
    "Errors, tests and intervals are null: so many rows lie on the fit that the residuals have no "
    "density to estimate them from.",
)


@dataclass(frozen=True)
class Quantile(Estimator):
    """The covariance is Powell's kernel sandwich, with Hall and Sheather's bandwidth."""

    loss: str
    quantile: float

    needs_rows: ClassVar[bool] = True
    holds_rows: ClassVar[bool] = True

    def fit(self, data: DesignData) -> Fit:
        """Fit by passes over the rows."""
        steps, moments = steps_for(data), data.sums.moments
        design, plain, n = steps.design, steps.plain, moments.n
        working, rank = plain.coefficients.working, len(plain.kept)
        projector = projector_of(
            design.layout.columns, design.coding.basis, moments, plain, working
        )
        with data.strips() as strips:
            rows = ResidualRows(strips, steps)
            best = _minimum(rows, projector, self.quantile)
            root = _kernel_root(rows, projector, best, self.quantile) if n > rank else None
        # With robust errors, sigma says only what size of error is rounding.
        sigma = math.nan if root is None else float(np.abs(root).max(initial=0.0))
        loss = float(np.sum(rows.weights * best.residuals * (self.quantile - (best.residuals < 0))))
        statistics = {"quantile": self.quantile, "loss": loss, "iterations": best.pivots}
        return Fit(
            design,
            moments,
            steps.coefficients(best.working),
            Covariance(sigma, max(n - rank, 0), "kernel", root=root),
            FitStatistics(n, rank, tested=0),
            plain,
            plain,
            (_NOT_UNIQUE,) * best.flat + (_NO_DENSITY,) * (root is None and n > rank),
            Particulars(statistics, moments, verdict.OF_THE_DESIGN | verdict.NO_RESIDUAL_DF),
        )


class _Minimum(NamedTuple):
    working: Floats
    residuals: Floats
    pivots: int
    flat: bool
    rounding: float  # of a typical value of the target


class _Band:
    """The rows nearest to a fit, with the pull of all the others on their present sides."""

    def __init__(
        self,
        rows: ResidualRows,
        projector: Projector,
        residuals: Floats,
        size: int,
        quantile: float,
    ) -> None:
        self._rows, self._projector, self._quantile = rows, projector, quantile
        self._parts: list[tuple[Ints, Strip, Floats]] = []
        self._below, sizes = residuals < 0, np.abs(residuals)
        inside = sizes <= (np.partition(sizes, size)[size] if size < rows.size else np.inf)
        self._take(np.flatnonzero(inside))
        self.pull = np.zeros(projector.rank)
        if self.strip.size < rows.size:
            self.pull = _pull(rows, projector, np.where(inside, 0.0, quantile - self._below))
        self.rounding = INPUT_ROUNDING * median_size(self.strip.observed)

    def _take(self, more: Ints) -> None:
        steps, rank = self._rows.steps, self._projector.rank
        size = len(more) + sum(len(part[0]) for part in self._parts)
        reserve("band", 40 * size * (rank + len(steps.design.spec.variables) + 8))
        steps.spend(0, 4 * len(more) * rank * len(steps.design.layout.pieces))
        self._parts += self._rows.strips.map(partial(_rows_among, self._projector, more))
        chosen, strips, directions = zip(*self._parts, strict=True)
        self.chosen, self.x, self.strip = (
            np.concatenate(chosen),
            np.hstack(directions),
            joined_strips([*strips]),
        )
        self.weights = np.broadcast_to(self.strip.weights, size) * steps.moments.weight_scale
        self.noise = np.random.default_rng(0).uniform(-1, 1, size)

    def widen(self, more: Ints) -> None:
        """Take in rows from outside. They come after those that it has."""
        self._take(more)
        new = slice(len(self.chosen) - len(more), None)
        self.pull = self.pull - self.x[:, new] @ (
            self.weights[new] * (self._quantile - self._below[more])
        )

    def typical(self, residuals: Floats) -> float:
        """Return the median size of those of its residuals that are more than rounding."""
        sizes = np.abs(residuals)
        return median_size(sizes[sizes > self.rounding]) or median_size(self.strip.observed) or 1.0

    def crossed(self, residuals: Floats) -> Ints:
        """Return the rows outside the band that are now on the other side of the fit."""
        moved = np.flatnonzero(self._below != (residuals < 0))
        moved = moved[np.abs(residuals[moved]) > _TIE * self.typical(residuals[self.chosen])]
        return np.setdiff1d(moved, self.chosen, assume_unique=True)


def _rows_among(projector: Projector, chosen: Ints, strip: Strip) -> tuple[Ints, Strip, Floats]:
    start, stop = np.searchsorted(chosen, [strip.first, strip.first + strip.size])
    some = strip.at(chosen[start:stop] - strip.first)
    return chosen[start:stop], some, project(projector, some.rows, None, in_full=True).directions


def _pull(rows: ResidualRows, projector: Projector, signs: Floats) -> Floats:
    """Σ w · sign · x, in the whole table's orthonormal directions even if the rows are a sample."""
    steps = rows.steps
    moments = rows.moments(rows.weights, np.ldexp(signs, int(steps.plain.exponents[-1])))
    # The signs have the target's place among the summed columns, which no direction includes.
    [place] = steps.design.layout.sources((steps.summer.target,), ())
    combinations = projector.combinations.take([0, 1, 0, *range(2, 2 + projector.rank)], axis=2)
    combinations[:, :, 2], combinations[0, place, 2] = 0.0, 1.0
    widened = projector._replace(combinations=combinations, rank=projector.rank + 1)
    along = gram_along(widened, moments.sums)[0, 1:]
    return np.ldexp(along, moments.weight_power - steps.moments.weight_power)


def _minimum(
    rows: ResidualRows, projector: Projector, quantile: float, is_sample: bool = False
) -> _Minimum:
    """That of a sample is only a start, so it is not checked, and may lack a level."""
    steps, rank, pivots = rows.steps, projector.rank, 0
    working, size = steps.plain.coefficients.working, rows.size
    if size > _FEW + _FEW_PER_COLUMN * rank and (sample := rows.strips.sample(_THINNING)):
        working, _, pivots, *_ = _minimum(ResidualRows(sample, steps), projector, quantile, True)
        error = math.sqrt(quantile * (1 - quantile) * rank * _THINNING / size)
        size = int(2 * _WIDTH * error * size) + 20 * rank
    residuals, band, basis = rows.residuals(working), None, np.full(rank, FREE)
    for _ in range(_MOST_ROUNDS):
        if band is None:
            band, basis = _Band(rows, projector, residuals, size, quantile), np.full(rank, FREE)
        own, is_first = residuals[band.chosen], rank > 0 and bool((basis == FREE).all())
        typical = band.typical(own)
        try:
            vertex = minimise(
                band.x,
                own / typical + band.noise * (_FIRST_TIE if is_first else _TIE),
                band.weights,
                quantile,
                band.pull,
                basis,
                partial(steps.spend, 0),
            )
        except UnboundedError:
            size, band = 4 * size, None
            continue
        basis, pivots = vertex.basis, pivots + vertex.pivots
        pinned = np.sort(basis[basis != FREE])
        if len(pinned) < rank and band.strip.size < rows.size:
            size, band = 4 * size, None
            continue
        if not len(pinned) or (not is_first and np.abs(own[pinned]).max() <= _TIE * typical):
            return _Minimum(working, residuals, pivots, vertex.flat, band.rounding)
        exact = band.strip.at(pinned)
        missed = steps.residual(working).of(exact)
        # Twice, since a residual is rounded to float64 before it is solved for.
        for _ in range(2):
            step = steps.solved(steps.moments_of([steps.summer.of(exact, 1.0, missed)]))
            working = dd.plus_multiple(working, 1.0, step.coefficients.working)
            missed = steps.residual(working).of(exact)
        if is_sample:
            return _Minimum(working, residuals, pivots, vertex.flat, band.rounding)
        if len(pinned) < rank:
            break
        residuals = rows.residuals(working)
        residuals[band.chosen[pinned]] = 0.0
        if len(crossed := band.crossed(residuals)) > size:
            size, band = 2 * size, None
        elif len(crossed):
            band.widen(crossed)
        elif not vertex.pivots or (not is_first and np.abs(own[pinned]).max() <= _NEAR * typical):
            return _Minimum(working, residuals, pivots, vertex.flat, band.rounding)
    raise not_converged(
        "the rows on the fit kept changing", "Remove terms that are nearly dependent."
    )


def _kernel_root(
    rows: ResidualRows, projector: Projector, best: _Minimum, quantile: float
) -> Floats | None:
    """The root of τ(1 − τ) (X'FX)⁻¹ X'X (X'FX)⁻¹, of rows that are multiplied by their weights."""
    steps, n, own = rows.steps, rows.steps.moments.n, rows.weights / rows.counts
    z = float(special.ndtri(quantile))
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    reach = (special.ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / n) ** (1 / 3)
    while not reach <= quantile <= 1 - reach:
        reach /= 2
    residuals = best.residuals
    weighted = residuals * own
    lower, upper = quantiles(weighted, [0.25, 0.75], rows.counts).tolist()
    if not upper - lower > best.rounding * np.min(own):
        return None
    # In units of the quartiles' distance, so that no square overflows.
    scaled = weighted / (upper - lower)
    scaled = np.clip(scaled, -1e100, 1e100)
    mean = float(np.sum(rows.counts * scaled)) / n
    spread = min(math.sqrt(float(np.sum(rows.counts * (scaled - mean) ** 2)) / (n - 1)), 1 / 1.34)
    width = float(special.ndtri(quantile + reach) - special.ndtri(quantile - reach)) * spread
    kernel = np.exp(-((scaled / width) ** 2) / 2) / math.sqrt(2 * math.pi)
    unit = float(np.max(own))
    squared = rows.weights * (own / unit)

    def along(moments: Moments) -> Floats:
        return np.ldexp(
            gram_along(projector, moments.sums), moments.weight_power - steps.moments.weight_power
        )

    bread, meat = along(rows.moments(kernel * squared, residuals)), np.eye(projector.rank)
    if isinstance(own, np.ndarray):
        values, axes = np.linalg.eigh(along(rows.moments(squared, residuals)))
        meat = axes * np.sqrt(np.maximum(values, 0.0))
    factor = math.sqrt(quantile * (1 - quantile) * steps.moments.weight_scale / unit) * width
    return (
        np.linalg.solve(bread, meat)
        * factor
        * math.ldexp(upper - lower, -int(steps.plain.exponents[-1]))
    )
