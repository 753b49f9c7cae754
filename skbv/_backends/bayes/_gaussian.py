"""Gaussian naive Bayes, from the first two moments of each class."""

from functools import partial

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import check_array

from skbv._backends._algebra import estimate_median
from skbv._backends._base import PredictionRequest
from skbv._backends._requirements import (
    check_features,
    in_range,
    require,
    require_params,
)
from skbv._backends.bayes._base import NaiveBayesBackend, is_prior, iter_row_blocks
from skbv._problem._problem import Problem

# A variance below this fraction of the mean square has lost too many digits.
_MIN_VARIANCE_FRACTION = 1e-4
_MIN_PEAK_DIFFERENCE = 1e-7


class GaussianNBBackend(NaiveBayesBackend):
    estimator_types = (GaussianNB,)

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        model = problem.model.estimator
        require_params(model, priors=is_prior, var_smoothing=in_range(0))
        super().__init__(problem, request, model.priors)
        require(
            self.priors is None or abs(self.priors.sum() - 1) < 1e-6,
            "the priors do not sum to one",
        )
        self._smoothing = model.var_smoothing
        self.X = X = check_features(self.data, dtype="numeric")
        # A real fit computes in the precision of its rows.
        require(X.dtype == float or X.dtype.kind in "biu", f"X has dtype {X.dtype}")
        samples = (X[rows[:: len(rows) // 64 + 1]] for rows in self.class_rows)
        self._centers = np.array(list(map(estimate_median, samples)))
        self.check = partial(check_array, input_name="X")
        self.expand = partial(_expand_powers, self._centers)

    def _fit_likelihoods(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        totals, means, squares, _, overall_variances = self._compute_moments(counts)
        variances = squares - means**2 + self._smoothing * overall_variances.max(axis=0)
        log_determinants = np.log(variances).sum(axis=1)
        constants = -(log_determinants + (means**2 / variances).sum(axis=1)) / 2
        # Classes can tie on a row only if their densities have equal maxima.
        peaks = np.sort(self._compute_log_priors(totals) - log_determinants / 2, axis=0)
        is_valid = (np.diff(peaks, axis=0) > _MIN_PEAK_DIFFERENCE).all(axis=0)
        constants[:, ~(is_valid & self._is_precise(variances, squares))] = np.nan
        slopes = np.concatenate([means / variances, -0.5 / variances], axis=1)
        return totals, slopes, constants

    def _compute_left_out_likelihoods(
        self, removed: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        n = len(self.X)
        moments = self._compute_moments(np.ones((1, n)))
        full_totals, means, squares, overall_means, overall_variances = moments
        likelihoods = np.empty(removed.shape)
        for rows in iter_row_blocks(self.X, 4 * len(removed)):
            X = self.X[rows]
            # var_smoothing multiplies the largest variance of a feature over all rows.
            downdates = (X - self._centers[0] - overall_means.T) ** 2 / (n - 1)
            largest = (overall_variances.T - downdates).max(axis=1) * n / (n - 1)
            deviations = X.T - self._centers[..., None]
            deviations -= means
            deviations **= 2
            # Leaving a row out multiplies its distance from its class's mean by this.
            growth = (full_totals / totals[:, rows])[:, None]
            variances = squares - means**2 - (growth - 1) * deviations
            variances *= growth
            variances += self._smoothing * largest
            deviations /= variances
            distances = growth[:, 0] ** 2 * deviations.sum(axis=1)
            is_valid = self._is_precise(variances / growth, squares)
            is_valid &= largest > _MIN_VARIANCE_FRACTION * overall_variances.max()
            values = -(np.log(variances).sum(axis=1) + distances) / 2
            likelihoods[:, rows] = np.where(is_valid, values, np.nan)
        return likelihoods

    def _compute_moments(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each class's weight, mean and mean square, relative to its center.

        Then come each feature's unweighted mean, relative to the first class's center,
        and its unweighted variance.
        """
        sizes, sums = self._sum_by_class(counts, np.ones(len(self.X)))
        class_sizes = sizes[:, None]
        firsts, seconds = np.split(sums, 2, axis=1)
        offsets = (self._centers - self._centers[0])[..., None]
        class_means = offsets + firsts / class_sizes
        size = class_sizes.sum(axis=0)
        overall_means = (class_sizes * class_means).sum(axis=0) / size
        within = seconds - firsts**2 / class_sizes
        between = class_sizes * (class_means - overall_means) ** 2
        overall_variances = (within + between).sum(axis=0) / size
        totals = sizes
        if self.is_weighted:
            totals, sums = self._sum_by_class(counts, self.weights)
        means, squares = np.split(sums / totals[:, None], 2, axis=1)
        return totals, means, squares, overall_means, overall_variances

    def _is_precise(self, variances: np.ndarray, squares: np.ndarray) -> np.ndarray:
        # A smaller variance is only the rounding error of a real fit's mean.
        rounding = (1e-12 * self._centers[..., None]) ** 2
        limits = _MIN_VARIANCE_FRACTION * squares + rounding
        return (variances > limits).all(axis=(0, 1))


def _expand_powers(centers: np.ndarray, X: np.ndarray, code: int) -> np.ndarray:
    deviations = X - centers[code]
    return np.concatenate([deviations, deviations**2], axis=1)
