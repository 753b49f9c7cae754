"""Running sums of the replicates' residuals, which give their losses and spreads."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from skbv._data._predictions import ReplicatePredictions, Rows, check_prediction
from skbv._data._targets import Targets
from skbv._decomposition._buckets import MIN_BUCKETS, BucketedSums
from skbv._decomposition._methods import Method
from skbv._decomposition._zero_one import dot_last_axis
from skbv._resampling._disjoint import DisjointPlan
from skbv.losses import Brier

_MAX_BUCKETS = 8
_MAX_ELEMENTS = 2**23  # Above 64 MB of sums for one kind, there are fewer buckets.


def compute_squared_norms(vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[-1] == 1:
        return vectors[..., 0] ** 2
    return dot_last_axis(vectors, vectors)


class _Residuals(NamedTuple):
    attempt: int
    vectors: np.ndarray
    rows: Rows


class ResidualSums:
    """One model's sums of residual vectors, whose squared norm is loss minus noise.

    The first sum of each bucket is of the squared norms, and the others are of the
    vectors. ``by_kind`` has these for each kind of replicate. ``disjoint_distances``
    sums the squared distances between replicates on disjoint subsamples, and
    ``twin_distances`` those between a bootstrap replicate and its deduplicated twin.
    """

    def __init__(self, method: Method, target: Targets, plan: DisjointPlan) -> None:
        self.target = target
        self.plan = plan
        self._response = method.get_loss().response
        self._is_zero_one = target.n_classes is not None and self._response == "predict"
        if target.n_classes is None:
            y, self._truth = target.get_outputs()
            self._scale = 1 / y.shape[1]
            self.noise = self._scale * compute_squared_norms(y - self._truth)
        else:
            self._truth = target.get_probabilities()
            self._scale = 1 / 2 if self._is_zero_one else Brier.scale(target.n_classes)
            self.noise = self._scale * (1 - compute_squared_norms(self._truth))
        row_count, dimension = self._truth.shape
        limit = max(_MAX_ELEMENTS // (row_count * (dimension + 1)), MIN_BUCKETS)
        bucket_count = min(limit, _MAX_BUCKETS)
        self.by_kind = {
            kind: BucketedSums(bucket_count, row_count, 1 + dimension)
            for kind in plan.kinds
        }
        self.disjoint_distances = BucketedSums(bucket_count, row_count, 1)
        self.twin_distances = BucketedSums(1, row_count, 1)
        # The replicates that the next one is compared with.
        self._previous: list[_Residuals] = []

    def add(self, replicate: ReplicatePredictions) -> None:
        rows = replicate.rows
        vectors = self._compute_residuals(replicate.values[self._response], rows)
        kind, draw_index, start, _ = self.plan.get_subsample(replicate.index)
        if kind != "twin":
            (sums,) = self.by_kind[kind].add_counts(draw_index, rows)
            sums[:, 0] += compute_squared_norms(vectors)
            sums[:, 1:] += vectors
            if kind != "small" or start == 0:
                self._previous.clear()
        distances = self.twin_distances if kind == "twin" else self.disjoint_distances
        for other in self._previous:
            if (
                other.attempt != replicate.indexed_resample.attempt
            ):  # A redraw has other rows.
                continue
            squares = compute_squared_norms(vectors - other.vectors)
            common_rows = other.rows
            if not isinstance(
                other.rows, slice
            ):  # Each predicts its own held-out rows.
                is_predicted = np.zeros((2, len(vectors)), dtype=bool)
                is_predicted[0, rows] = True
                is_predicted[1, other.rows] = True
                common_rows = is_predicted[0] & is_predicted[1]
                squares = np.where(common_rows, squares, 0)
            distances.add_counts(draw_index, common_rows)[0, :, 0] += squares
        self._previous.append(
            _Residuals(replicate.indexed_resample.attempt, vectors, rows)
        )

    def _compute_residuals(self, prediction: np.ndarray, rows: Rows) -> np.ndarray:
        """Return a vector for every row, which is 0 outside ``rows``."""
        check_prediction(prediction, self.target)
        vectors = self._truth.copy()
        if self.target.n_classes is None:
            vectors[rows] = prediction.reshape(-1, vectors.shape[1])
        elif self._is_zero_one:
            vectors[rows] = prediction[:, None] == np.arange(vectors.shape[1])
        else:
            vectors[rows, :-1] = prediction
            vectors[rows, -1] = 0
        vectors -= self._truth
        return vectors if self._scale == 1 else vectors * sqrt(self._scale)

    def compute_mean_residuals(self) -> np.ndarray:
        """Return each row's mean residual on the largest subsamples that predict it."""
        means = np.full(self._truth.shape, np.nan)
        for kind in ("small", "middle"):
            if (buckets := self.by_kind.get(kind)) is not None:
                counts = buckets.counts.sum(axis=0)[:, None]
                sums = buckets.sums.sum(axis=0)[:, 1:]
                np.divide(sums, counts, out=means, where=counts > 0)
        return means

    def compute_signed_bias(self, residuals: np.ndarray) -> np.ndarray | None:
        """Return prediction minus target, or None for more than two classes."""
        if self.target.n_classes not in (None, 2):
            return None
        signed = residuals[:, 1] if self.target.n_classes else residuals.mean(axis=1)
        return signed / sqrt(self._scale)


def compute_mean_squares(buckets: BucketedSums) -> np.ndarray:
    """Return the mean squared norm, by jackknife subset and row, or NaN if none."""
    counts, sums = buckets.compute_totals(buckets.make_jackknife_subsets(), size=1)
    return sums[..., 0] / np.where(counts > 0, counts, np.nan)


def compute_spreads(buckets: BucketedSums) -> np.ndarray:
    """Return half the mean squared distance between replicates of different buckets.

    The result is by jackknife subset and row, with NaN where a row has no such pair.
    """
    subsets = buckets.make_jackknife_subsets()
    counts, sums = buckets.compute_totals(subsets)
    overall = _sum_pairwise_distances(counts, sums)
    within = subsets @ _sum_pairwise_distances(buckets.counts, buckets.sums)
    pair_counts = counts**2 - subsets @ buckets.counts.astype(float) ** 2
    pair_counts[pair_counts <= 0] = np.nan
    return np.maximum(overall - within, 0) / pair_counts


def _sum_pairwise_distances(counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the sum of |a - b|^2 over unordered pairs: n sum |a|^2 - |sum a|^2."""
    return counts * sums[..., 0] - compute_squared_norms(sums[..., 1:])
