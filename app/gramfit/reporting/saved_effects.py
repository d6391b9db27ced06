"""The absorbed effects of a model document: their size, and the fit that they make again."""

import numpy as np

from gramfit.design.costs import VALUES_PER_BYTE, text_bytes
from gramfit.estimators.absorbed import with_effects, within_fit
from gramfit.model.design_data import DesignData
from gramfit.model.effects import Absorbed, EffectValues
from gramfit.model.fit import Fit
from gramfit.reporting.model_document import Saved, damaged, decoded
from gramfit.runtime.job import reserve
from gramfit.runtime.limits import Limits

_LARGEST = 1e200
_LEVEL_BYTES = 300


def values_in_effects(absorbed: Absorbed) -> int:
    """Return how many numbers a document's effects count as."""
    reserve("saved effects", _LEVEL_BYTES * sum(absorbed.levels))
    text = sum(map(text_bytes, absorbed.values().labels))
    return 3 * sum(absorbed.levels) + int(text * VALUES_PER_BYTE)


def absorbed_fit(saved: Saved, limits: Limits) -> Fit:
    """Return the fit of a document that has effects, as far as predictions need."""
    effects, labels = saved.spec.effects, saved.document["effects"]["labels"]
    numbers, columns = decoded(saved.document["effects"]["values"]), len(saved.sums.layout.keys)
    reserve("saved effects", _LEVEL_BYTES * sum(map(len, labels)))
    lengths = iter(map(len, labels))
    found = [{next(lengths, 0) for _ in effect} for effect in effects]
    levels = tuple(map(min, found))
    floors, values, aliased = np.split(numbers, [columns, columns + 2 * sum(levels)])
    is_whole = len(labels) == sum(map(len, effects)) and max(map(len, found)) == 1 and all(levels)
    if not is_whole or len(values) != 2 * sum(levels) or not (np.abs(numbers) < _LARGEST).all():
        raise damaged("its effects do not fit its specification")
    fit = within_fit(DesignData(saved.spec, saved.sums, limits), floors)
    if len(aliased) != len(fit.design.names) - len(fit.solution.kept):
        raise damaged("its effects do not fit its moments")
    kept = EffectValues(effects, labels, values.reshape(2, -1), aliased)
    return with_effects(fit, Absorbed(levels, floors, lambda: kept))
