"""The decompositions of zero-one loss. Each returns its terms for every row.

Equation numbers refer to "Error decomposition in aggregated discriminant models".
"""

from functools import cached_property

import numpy as np

type Terms = dict[str, np.ndarray]


def dot_last_axis(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return sum(a * b, axis=-1), much faster than a reduction over a short axis."""
    return (a * b) @ np.ones(a.shape[-1])


class Votes:
    """The true class probabilities ``p`` and the replicates' vote fractions ``q``.

    The optimal class is argmax p, and the main class is argmax q. Ties go to the first.
    """

    def __init__(self, p: np.ndarray, q: np.ndarray) -> None:
        self.p = p
        self.q = q
        self.error = 1 - dot_last_axis(p, q)

    @cached_property
    def optimal_class(self) -> np.ndarray:
        return self.p.argmax(axis=-1)

    @cached_property
    def main_class(self) -> np.ndarray:
        return self.q.argmax(axis=-1)

    @cached_property
    def noise(self) -> np.ndarray:
        """N = 1 - p[optimal], the Bayes error."""
        return 1 - self.p.max(axis=-1)

    @cached_property
    def bias(self) -> np.ndarray:
        """B = 1 where the main class is not the optimal one, and otherwise 0."""
        return (self.main_class != self.optimal_class).astype(float)

    @cached_property
    def variance(self) -> np.ndarray:
        """V = 1 - q[main], the fraction of votes against the main class."""
        return 1 - _take_class(self.q, self.main_class)

    @cached_property
    def regret(self) -> np.ndarray:
        """p[optimal] - p[main], the excess error of the main class."""
        return 1 - self.noise - _take_class(self.p, self.main_class)

    def make_terms(
        self, noise: np.ndarray, bias: np.ndarray, variance: np.ndarray
    ) -> Terms:
        return {"error": self.error, "noise": noise, "bias": bias, "variance": variance}


def _take_class(fractions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    fractions, index = np.broadcast_arrays(fractions, classes[..., None])
    return np.take_along_axis(fractions, index[..., :1], axis=-1)[..., 0]


def _decompose_general(v: Votes) -> Terms:
    """Equations 22-25. These terms do not add up to the error."""
    return v.make_terms(v.noise, v.bias, v.variance)


def _decompose_kong_dietterich(v: Votes) -> Terms:
    """Equations 26-28."""
    return v.make_terms(np.zeros_like(v.error), v.bias, v.error - v.bias)


def _decompose_tibshirani(v: Votes) -> Terms:
    """Variance is the aggregation effect: the error minus that of the main class."""
    return v.make_terms(v.noise, v.regret, v.error - v.noise - v.regret)


def _decompose_tibshirani_vote(v: Votes) -> Terms:
    """Equations 29-30 as printed, with q[main] in place of p[main]."""
    return v.make_terms(v.noise, v.variance - v.noise, v.error - v.variance)


def _decompose_kohavi_wolpert(v: Votes) -> Terms:
    """Equations 31-33."""
    noise = (1 - dot_last_axis(v.p, v.p)) / 2
    variance = (1 - dot_last_axis(v.q, v.q)) / 2
    # Bias is |p - q|^2 / 2, obtained here without another pass over the classes.
    return v.make_terms(noise, np.maximum(v.error - noise - variance, 0), variance)


def _decompose_breiman_1996(v: Votes) -> Terms:
    """Equations 34-35."""
    excess = v.error - v.noise
    return v.make_terms(v.noise, v.bias * excess, (1 - v.bias) * excess)


def _decompose_breiman_2000(v: Votes) -> Terms:
    """Equations 36-38: the regret of the votes for the main class, and of the rest."""
    regrets = v.p.max(axis=-1, keepdims=True) - v.p
    bias = v.regret * (1 - v.variance)
    return v.make_terms(v.noise, bias, dot_last_axis(regrets, v.q) - bias)


def _decompose_domingos(v: Votes) -> Terms:
    """Equations 39-43, with the factors c1 and c2 multiplied out to avoid division."""
    optimal_votes = _take_class(v.q, v.optimal_class)
    # c1 N = q[optimal] N - sum of q[k] p[k] over the other classes k.
    other_classes = dot_last_axis(v.p, v.q) - optimal_votes * (1 - v.noise)
    noise = optimal_votes * v.noise - other_classes
    net_variance = np.where(v.bias > 0, -optimal_votes, v.variance)
    return v.make_terms(noise, v.bias, net_variance) | {
        "raw_noise": v.noise,
        "unbiased_variance": (1 - v.bias) * v.variance,
        "biased_variance": v.bias * v.variance,
    }


FORMULAS = {
    "general": _decompose_general,
    "kong_dietterich": _decompose_kong_dietterich,
    "tibshirani": _decompose_tibshirani,
    "tibshirani_vote": _decompose_tibshirani_vote,
    "kohavi_wolpert": _decompose_kohavi_wolpert,
    "breiman_1996": _decompose_breiman_1996,
    "breiman_2000": _decompose_breiman_2000,
    "domingos": _decompose_domingos,
}
