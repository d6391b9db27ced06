"""Weights for new rows and readings, where the fit's weights are arithmetic on its own columns.

The column that a question leaves open takes the value of the answer.
"""

import numpy as np

from gramfit.arrays import Floats
from gramfit.design.formula.evaluation import where_defined
from gramfit.design.formula.expression import Expression, columns_in
from gramfit.design.specification import Specification
from gramfit.model.fit import Fit
from gramfit.model.inverse_prediction import inverse_prediction
from gramfit.model.predict import predict
from gramfit.model.queries import Queries
from gramfit.table import Numbers


def implying(spec: Specification, weights: object, asked: Queries) -> Queries:
    """Note the fit's weights in the queries, if some lack a weight that an answer would give."""
    if not isinstance(weights, Expression):
        return asked
    known = {*spec.numeric_inputs, *(spec.outcomes if spec.invertible else ())}
    lacking = np.isnan(asked.row_weights).any() or np.isnan(asked.target_weights).any()
    return (
        asked._replace(weight_rule=weights)
        if lacking and known >= set(columns_in(weights))
        else asked
    )


def with_implied_weights(fit: Fit, asked: Queries) -> Queries:
    """Return the queries with every weight filled in that their rule gives."""
    if not fit.scatters:  # as if each were measured exactly
        rows, targets = (
            np.full(len(own), np.inf) for own in (asked.row_weights, asked.target_weights)
        )
        return asked._replace(row_weights=rows, target_weights=targets, weight_rule=None)
    if (rule := asked.weight_rule) is None:
        return asked
    spec, outcome = fit.design.spec, fit.design.spec.outcomes[0]
    if asked.rows is not None and asked.rows.size:
        columns = {**asked.rows.numbers, outcome: Numbers(predict(fit, asked, 0.5).intervals[0])}
        asked = asked._replace(row_weights=_filled(asked.row_weights, rule, columns))
    if asked.targets is not None and len(asked.targets):
        x = inverse_prediction(fit, asked.targets, asked.target_weights, 0.5)[0]
        columns = {spec.inputs[0]: Numbers(x), outcome: Numbers(asked.targets)}
        asked = asked._replace(target_weights=_filled(asked.target_weights, rule, columns))
    return asked._replace(weight_rule=None)


def _filled(weights: Floats, rule: Expression, columns: dict[str, Numbers]) -> Floats:
    implied = where_defined(rule, columns)
    return np.where(np.isnan(weights) & (implied > 0), implied, weights)
