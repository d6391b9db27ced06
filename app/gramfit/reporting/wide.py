"""Writes up absorbed effects, first stages and a penalty's path."""

import math

import numpy as np

from gramfit.design.formula.expression import formula_name
from gramfit.errors import Notice, listed
from gramfit.model.fit import Fit, Path
from gramfit.model.residuals import Examined, FirstStage
from gramfit.schemas import reply, wide_replies

# Staiger and Stock's rule of thumb.
_WEAK = 10.0


def add_particulars(document: reply.FitReply, result: Examined) -> list[Notice]:
    """Add what a fit has of those to its reply, and return the warnings that go with them."""
    fit, statistics = result.fit, document["statistics"]
    effects = fit.design.spec.effects
    if fit.absorbed is not None or fit.pinned:
        statistics["df_residual"] = fit.df_residual
    if fit.absorbed is not None:
        document["absorbed"] = dict(zip(map("^".join, effects), fit.absorbed.levels, strict=True))
        statistics["n_dropped"] = fit.absorbed.singletons
        statistics["within_r_squared"] = fit.absorbed.within_r_squared
        document["conditioning"]["rank"] -= 1
        document["conditioning"]["columns"] -= 1
        for effect in effects:
            document["equation"] += f" + effect({', '.join(map(formula_name, effect))})"
        document["equation"] = document["equation"].replace(" = 0 + effect(", " = effect(", 1)
    if fit.path is not None:
        document["penalty"] = _penalty(fit, fit.path)
    if not fit.design.spec.instruments:
        return []
    # Two stages maximise no likelihood.
    del statistics["log_likelihood"], statistics["aic"], statistics["bic"]
    document["first_stage"] = [
        {"term": term, "f": f, "df": df, "p_value": p} for term, f, df, p in result.first_stages
    ]
    return _strength_notices(result.first_stages) or _joint_strength_notices(fit)


def _joint_strength_notices(fit: Fit) -> list[Notice]:
    """Cragg and Donald's statistic is the classical F of the weakest combination of the terms."""
    if len(fit.stages) < 2:
        return []
    estimates = np.array([stage.estimates for stage in fit.stages])
    lengths = np.linalg.norm(estimates, axis=1)
    inverse = np.linalg.pinv(estimates / lengths[:, None], rtol=0)
    products = np.array([stage.products for stage in fit.stages]) / np.outer(lengths, lengths)
    unexplained = np.linalg.eigvalsh(inverse @ products @ inverse.T)[-1]
    spare = estimates.shape[1] - len(estimates)
    if fit.df_residual - spare >= _WEAK * (spare + 1) * unexplained:
        return []
    message = (
        f"The instruments move each of {listed([stage.term for stage in fit.stages])}, but hardly "
        f"tell them apart: some combination of those has a first-stage F under {_WEAK:g}. The "
        "tests cannot be trusted. Add an instrument that moves them differently."
    )
    return [Notice("weak_instruments", message)]


def _penalty(fit: Fit, path: Path) -> wide_replies.Penalty:
    coefficients = path.coefficients.take(fit.design.order, axis=1)
    section: wide_replies.PenaltyPath = {
        "penalty": np.ascontiguousarray(path.penalties),
        "nonzero": np.count_nonzero(coefficients[:, fit.design.spec.intercept :], axis=1).tolist(),
        "coefficients": coefficients,
    }
    if path.errors is not None:
        section["cv_error"] = path.errors
    return {"value": path.value, "path": section}


def _strength_notices(stages: tuple[FirstStage, ...]) -> list[Notice]:
    notices = []
    if weak := [stage for stage in stages if stage.f < _WEAK]:
        message = (
            f"The instruments of {listed([stage.term for stage in weak])} are weak: the first "
            f"stage's F is {min(stage.f for stage in weak):.3g}, which is under {_WEAK:g}. The "
            "estimates are biased towards least squares, and the tests cannot be trusted. Use "
            "stronger instruments."
        )
        notices.append(Notice("weak_instruments", message))
    if unknown := [stage.term for stage in stages if math.isnan(stage.f)]:
        message = (
            f"The first stage's F of {listed(unknown)} is null: the instruments fit it exactly, or "
            "their robust covariance is singular, as with few clusters or after a repair."
        )
        notices.append(Notice("undefined", message))
    return notices
