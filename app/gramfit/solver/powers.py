"""Powers of two for compiled code, where a call to the C library outweighs a small solve's sums."""

import math

import numpy as np

from gramfit.runtime.jit import inlined

_BIAS, _FRACTION_BITS = 1023, 52


@inlined
def ldexp(value: float, exponent: int) -> float:
    """Return value * 2**exponent, exactly as `math.ldexp` does."""
    if -_BIAS < exponent <= _BIAS:
        return float(value * np.int64(exponent + _BIAS << _FRACTION_BITS).view(np.float64))
    return math.ldexp(value, exponent)


@inlined
def exponent_of(value: float) -> int:
    """Return the exponent that `math.frexp` gives."""
    biased = int(np.float64(value).view(np.int64) >> _FRACTION_BITS & 2 * _BIAS + 1)
    return biased - _BIAS + 1 if 0 < biased <= 2 * _BIAS else math.frexp(value)[1]
