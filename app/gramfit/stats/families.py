"""The distributions of a generalised linear model, each with its link.

All is computed from the linear predictor η and not from the mean, so a fitted probability of
1 - 1e-20 keeps its digits.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from gramfit.arrays import Floats

FamilyName = Literal["binomial", "poisson", "gamma"]
LinkName = Literal["logit", "probit", "log"]


class Terms(NamedTuple):
    """Each row's part in the likelihood, for a weight of 1 and a dispersion of 1."""

    deviance: Floats
    score: Floats  # the log-likelihood's slope in η
    observed: Floats  # its curvature, negated
    expected: Floats  # Fisher's information


class Family(NamedTuple):
    """A distribution and a link."""

    name: FamilyName
    link: LinkName
    mean: Callable[[Floats], Floats]  # the link's inverse
    predictor: Callable[[Floats], Floats]  # the link
    terms: Callable[[Floats, Floats], Terms]  # of η and y

    def sides(self, y: Floats) -> Floats:
        """Return 1 or -1 where a row's likelihood rises without end as η goes that way, else 0."""
        return np.asarray(1.0 * ((y == 1) & (self.name == "binomial")) - (y == 0))

    def start(self, y: Floats, trials: Floats | float, average: float) -> Floats:
        """Return an η that is near each row's own value, and finite."""
        if self.name == "binomial":
            return self.predictor((trials * y + 0.5) / (trials + 1))
        return self.predictor(y + average / 10 if self.name == "poisson" else y)

    def saturated(self, y: Floats, weights: Floats | float, counts: Floats | float) -> float:
        """Return the log-likelihood of means equal to y, or for gamma the part that y alone has.

        The `weights` include the `counts`.
        """
        if self.name == "gamma":
            return -float(np.sum(weights * np.log(y)))
        if not len(inner := np.flatnonzero(self.sides(y) == 0)):
            return 0.0
        y, weights, counts = (np.broadcast_to(a, len(y))[inner] for a in (y, weights, counts))
        if self.name == "poisson":
            return -float(weights @ _stirling(y))
        trials = weights / counts
        return float(
            counts @ (_stirling(trials) - _stirling(trials * y) - _stirling(trials * (1 - y)))
        )


def _stirling(n: Floats) -> Floats:
    """log n! - (n log n - n), whose terms would cancel where n is large."""
    if len(n) > 1000 and n.max() < 1000 and (n == np.floor(n)).all():
        return np.append(0.0, _stirling(np.arange(1.0, n.max() + 1)))[n.astype(np.int64)]
    large = np.maximum(n, 1000)
    series = np.log(2 * math.pi * large) / 2 + (1 - 1 / 30 / large / large) / (12 * large)
    return np.where(n > 1000, series, special.gammaln(n + 1) - n * np.log(n) + n)


def gamma_likelihood(deviance: float, weight: float, saturated: float) -> float:
    """Return the log-likelihood at the dispersion that R takes for it: the mean deviance."""
    shape = np.array([weight / deviance])
    return weight * (np.log(shape) - _stirling(shape) - 0.5).item() + saturated


def _with_entropy(deviance: Floats, y: Floats) -> Floats:
    """The likelihood of a share is not 1 at its best, as that of a 0 or a 1 is."""
    [shares] = (y * (1 - y)).nonzero()
    if len(shares):
        own = y[shares]
        entropy = own * np.log(own) + (1 - own) * np.log1p(-own)
        deviance[shares] = np.maximum(deviance[shares] + 2 * entropy, 0.0)
    return deviance


def _logit(eta: Floats, y: Floats) -> Terms:
    tail = np.exp(-np.abs(eta))
    both, miss = 1 + tail, y - (eta > 0)
    rarer = tail / both
    information = rarer / both
    # log1p(tail), in half its time.
    surprise = np.log(both) + (tail - (both - 1)) / both
    deviance = _with_entropy(2 * (surprise - miss * eta), y)
    return Terms(deviance, miss + np.where(eta > 0, rarer, -rarer), information, information)


def _probit(eta: Floats, y: Floats) -> Terms:
    # The density over each tail, which neither underflows nor overflows in this form.
    up, down = (math.sqrt(2 / math.pi) / special.erfcx(s * eta / math.sqrt(2)) for s in (-1, 1))
    likelihood = y * special.log_ndtr(eta) + (1 - y) * special.log_ndtr(-eta)
    curvature = y * up * (up + eta) + (1 - y) * down * (down - eta)
    deviance = _with_entropy(-2 * likelihood, y)
    return Terms(deviance, y * up - (1 - y) * down, np.clip(curvature, 0.0, 1.0), up * down)


def _poisson(eta: Floats, y: Floats) -> Terms:
    mean, none = np.exp(eta), y == 0
    ratio = mean / (y + none)
    deviance = 2 * np.where(none, mean, y * ((ratio - 1) - np.log(ratio)))
    return Terms(deviance, y - mean, mean, mean)


def _gamma(eta: Floats, y: Floats) -> Terms:
    ratio = y / np.exp(eta)
    return Terms(2 * ((ratio - 1) - np.log(ratio)), ratio - 1, ratio, np.ones(len(y)))


FAMILIES = {
    (family.name, family.link): family
    for family in (
        Family("binomial", "logit", special.expit, special.logit, _logit),
        Family("binomial", "probit", special.ndtr, special.ndtri, _probit),
        Family("poisson", "log", np.exp, np.log, _poisson),
        Family("gamma", "log", np.exp, np.log, _gamma),
    )
}


def family_of(name: str, link: str | None) -> Family | None:
    """Return a family with a link, by default its first, or None if it has no such link."""
    found = (own for key, own in FAMILIES.items() if key[0] == name and link in (None, key[1]))
    return next(found, None)
