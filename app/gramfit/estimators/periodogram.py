"""Finds the sine waves that fit some rows best, by Lomb and Scargle's periodogram."""

import math

import numpy as np

from gramfit.arrays import Floats
from gramfit.runtime.job import raise_if_cancelled, reserve

# Frequencies are this many times closer together than the data can tell apart.
_OVERSAMPLING = 8
# The fastest wave has so many points of the grid in a period, so that rounding to it costs little.
_GRID_PER_PERIOD = 16
_MOST_CYCLES = 2**15


def likely_frequencies(u: Floats, y: Floats, weights: Floats, count: int) -> Floats:
    """Return (count, 4), best first: a mean, the factors of sin ωu and cos ωu, and ω.

    u is from -1 to 1. A wave is faster than the data can show if its period is under twice the
    median spacing. Its sums at every slower frequency are Fourier transforms of the rows on a grid.
    """
    raise_if_cancelled()
    weights = weights / weights.sum() if len(weights) else np.full(len(u), 1 / len(u))
    level, gaps = float(weights @ y), np.diff(np.unique(u))
    cycles = min(1 / float(np.median(gaps)), max(_MOST_CYCLES, len(u))) if len(gaps) else 1.0
    cells = 2 ** math.ceil(math.log2(max(cycles, 64) * _GRID_PER_PERIOD))
    reserve("periodogram", 40 * _OVERSAMPLING * cells)
    places = np.rint((u + 1) / 2 * cells).astype(np.int64)
    # A wave that takes just two values in turn has no period of its own.
    steps = np.arange(1, max(math.ceil(cycles * _OVERSAMPLING * (1 - 1e-9)), 2))
    frequencies = math.pi * steps / _OVERSAMPLING

    def transform(values: Floats, multiple: int) -> Floats:
        """Σ values · e^(iωu) at a multiple of each frequency, as its real and imaginary parts."""
        sums = np.fft.rfft(np.bincount(places, values), _OVERSAMPLING * cells)[multiple * steps]
        turned = np.conj(sums) * np.exp(-1j * multiple * frequencies)
        return np.array([turned.real, turned.imag])

    (c, s), (c2, s2) = transform(weights, 1), transform(weights, 2)
    yc, ys = transform(weights * (y - level), 1)
    cc, ss, cs = (1 + c2) / 2 - c * c, (1 - c2) / 2 - s * s, s2 / 2 - c * s
    determinant = np.maximum(cc * ss - cs * cs, 1e-12)
    sine, cosine = (ys * cc - yc * cs) / determinant, (yc * ss - ys * cs) / determinant
    unit = max(float(np.abs(y - level).max()), 1e-300)
    gains = np.pad(sine / unit * ys + cosine / unit * yc, 1)
    peaks = np.flatnonzero((gains[1:-1] >= gains[:-2]) & (gains[1:-1] >= gains[2:]))
    best = np.resize(peaks[np.argsort(-gains[peaks + 1], kind="stable")], count)
    return np.array([level - sine * s - cosine * c, sine, cosine, frequencies]).T[best]
