"""Nearest neighbors: one search among all rows serves every replicate and every k.

A replicate's neighbors are the nearest rows in its resample, each with its count. A
prediction is *ambiguous* if it depends on the order of tied neighbors, or on rows
beyond the search. A real fit makes those predictions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
)
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from skbv._backends._algebra import MEMORY_SIZE, find_best_class, is_best_tied
from skbv._backends._base import (
    PredictionRequest,
    UnsupportedConfigurationError,
    VectorizedBackend,
)
from skbv._backends._requirements import (
    check_features,
    in_range,
    is_positive_integer,
    one_of,
    require,
    require_params,
)
from skbv._data._dataset import Dataset
from skbv._estimators._fitted import FittedReplicate
from skbv._problem._problem import Problem
from skbv._utils._blocks import iter_blocks

_EUCLIDEAN = "euclidean", "l2"
_METRICS = *_EUCLIDEAN, "minkowski", "manhattan", "cityblock", "l1", "chebyshev"
_BLOCK_SIZE = 2**19
_MIN_FIT_COUNT = 4  # A deep search costs as much as a few shallow ones.
_MAX_OUTPUT_COUNT = 256  # With more classes or outputs, a vote costs a search.
_PROBE_ROW_COUNT = 64
_MAX_AMBIGUOUS_FRACTION = 0.2
_MIN_DISTANCE = 1e-150  # Replaces a distance of zero, so that its weight dominates.


class _Neighbors(NamedTuple):
    """Arrays of shape (n_rows, depth), nearest first.

    Neighbors whose order depends on rounding have the same number in ``tie_groups``.
    """

    rows: slice
    indices: np.ndarray
    distances: np.ndarray
    tie_groups: np.ndarray
    may_coincide: np.ndarray


class NeighborsBackend(VectorizedBackend):
    name = "neighbors"
    estimator_types = KNeighborsClassifier, KNeighborsRegressor
    path_parameters = ("n_neighbors",)
    invalid_reason = "their neighbors are tied"

    def __init__(self, problem: Problem, request: PredictionRequest) -> None:
        super().__init__(problem, request)
        data = self.data
        for estimator in self.estimators:
            require_params(
                estimator,
                *("algorithm", "leaf_size", "n_jobs"),  # The search validates them.
                n_neighbors=is_positive_integer,
                weights=one_of("uniform", "distance"),
                metric=one_of(*_METRICS, "cosine"),
                p=in_range(1),
            )
        require(not data.row_params | data.other_params, "it has fit parameters")
        # X keeps its dtype, which decides how a real fit breaks ties.
        X = check_features(
            data, accept_sparse="csr", dtype="numeric", order="C", copy=True
        )
        require(X.dtype != np.float16, "X has dtype float16")
        require(
            not issparse(X) or self.estimators[0].algorithm in ("auto", "brute"),
            "a search tree does not support sparse rows",
        )
        self._search = _Search(self.estimators, replace(data, X=X))
        # A small search of the evaluation rows is reused in later batches.
        self._cached_neighbors: list[_Neighbors] = []

    def _fit_counts(self, counts: np.ndarray) -> Iterator[_NeighborsReplicates]:
        search = self._search
        fit_count = len(counts) * len(self.estimators)
        require(fit_count >= _MIN_FIT_COUNT, "there are too few replicates")
        require(search.output_count <= _MAX_OUTPUT_COUNT, "y has too many outputs")
        k = max(search.neighbor_counts)
        smallest_size = counts.sum(axis=1).min()
        require(smallest_size >= k, "a resample has fewer rows than n_neighbors")
        # By the Poisson tail, a bootstrap needs a deeper search once in a billion.
        fraction = min(smallest_size / counts.shape[1], 1)
        depth = min(int((k + 6 * k**0.5 + 14) / fraction), counts.shape[1])
        compact = counts.T.astype(np.min_scalar_type(counts.max()), order="C")
        is_valid = np.ones((len(self.estimators), len(counts)), dtype=bool)
        replicates = _NeighborsReplicates(search, compact, depth, is_valid)
        probe = search.data.X[:: len(self.data) // _PROBE_ROW_COUNT + 1]
        blocks = search.find_neighbors(probe, depth)
        _, is_ambiguous = replicates.vote(probe.shape[0], blocks, "predict")
        require(is_ambiguous.mean() <= _MAX_AMBIGUOUS_FRACTION, self.invalid_reason)
        yield replicates

    def _predict(self, fitted: _NeighborsReplicates, response: str) -> np.ndarray:
        X = self.problem.evaluation.X
        X = check_array(self.data.X if X is None else X, accept_sparse="csr")
        if X.shape[0] * fitted.depth > MEMORY_SIZE:
            return fitted.predict_response(X, response)
        cached = self._cached_neighbors
        if not cached or cached[0].indices.shape[1] < fitted.depth:
            cached[:] = self._search.find_neighbors(X, fitted.depth)
        return fitted.predict_from_neighbors(X, cached, response)

    def _predict_left_out(self, response: str) -> tuple[np.ndarray, np.ndarray]:
        search = self._search
        (k,) = search.neighbor_counts
        require(k < len(self.data), "there are too few rows for n_neighbors")
        blocks = search.find_neighbors(search.data.X, min(k + 4, len(self.data)))
        votes: list[tuple[np.ndarray, np.ndarray]] = []
        for block in search.split_blocks(blocks, 1):
            is_other = np.arange(block.rows.start, block.rows.stop) != block.indices.T
            votes += search.vote(block, is_other[..., None], response)
        outputs, is_ambiguous = map(np.concatenate, zip(*votes, strict=True))
        return outputs[:, 0], ~is_ambiguous[:, 0]


class _Search:
    """The index of all training rows, and the votes that follow from a query."""

    def __init__(self, estimators: list[Any], data: Dataset) -> None:
        self.estimator = estimators[0]
        self.data = data
        self.neighbor_counts = [int(model.n_neighbors) for model in estimators]
        self._targets = data.target.y.reshape(len(data), -1)
        self.output_count = data.target.n_classes or self._targets.shape[1]
        params = self.estimator.get_params()
        self._is_weighted = params.pop("weights") == "distance"
        try:
            self._index = NearestNeighbors(**params).fit(data.X)
        except ValueError as error:
            raise UnsupportedConfigurationError("a real fit fails") from error
        self._norms = row_norms(data.X.astype(float))

    def find_neighbors(self, X: Any, depth: int) -> Iterator[_Neighbors]:
        metric = self._index.effective_metric_
        epsilon = np.finfo("f" if self.data.X.dtype == np.float32 else "d").eps
        ulp_count = 8 + 2 * X.shape[1] ** 0.5
        for rows in iter_blocks(X.shape[0], depth, _BLOCK_SIZE):
            distances, indices = self._index.kneighbors(X[rows], depth)
            distances = distances.astype(float)
            # Bound the rounding error by which another search could differ.
            error = (
                ulp_count * float(epsilon) * (1 if metric == "cosine" else distances)
            )
            if metric in _EUCLIDEAN:
                # Brute force expands the square, so it rounds relative to the norms.
                squared = ulp_count * 2**-51 * (self._norms[indices] + distances) ** 2
                error += squared / (distances + np.sqrt(squared) / 2 + _MIN_DISTANCE)
            low = distances - error
            high = distances + error
            tie_groups = np.zeros(indices.shape, dtype=np.intp)
            np.cumsum(low[:, 1:] > high[:, :-1], axis=1, out=tie_groups[:, 1:])
            yield _Neighbors(rows, indices, distances, tie_groups, low <= 0)

    def split_blocks(
        self, blocks: Iterable[_Neighbors], replicate_count: int
    ) -> Iterator[_Neighbors]:
        """Split the blocks until their votes fit in the cache."""
        for block in blocks:
            row_count, depth = block.indices.shape
            size = depth * self.output_count
            size += replicate_count * (depth + self.output_count)
            start = block.rows.start
            for part in iter_blocks(row_count, size, _BLOCK_SIZE):
                rows = slice(start + part.start, start + part.stop)
                yield _Neighbors(rows, *(array[part] for array in block[1:]))

    def vote(
        self, neighbors: _Neighbors, counts: np.ndarray, response: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield for each k the responses, and where they are ambiguous.

        ``counts`` is (depth, n_rows, n_replicates), and results lack its first axis.
        """
        cumulative = _accumulate_counts(counts, max(self.neighbor_counts) + 1)
        min_cumulative = cumulative.min(axis=(1, 2))
        targets = self._targets[neighbors.indices]
        groups = neighbors.tie_groups
        tie_rows, starts, stops = _find_mixed_ties(groups, targets)
        before_tie = cumulative[starts, tie_rows]
        after_tie = cumulative[stops, tie_rows]
        # Rows beyond the search may tie with its last neighbors.
        last_tie_starts = (groups < groups[:, -1:]).sum(axis=1)
        certain_counts = cumulative[last_tie_starts, np.arange(len(groups))]
        is_truncated = len(counts) < len(self.data)
        # Rounding decides how neighbors at almost no distance share the weight.
        is_unstable = neighbors.may_coincide[tie_rows, starts] & self._is_weighted
        is_unstable = is_unstable[:, None] & (after_tie - before_tie > 1)
        values = self._weigh_targets(targets, neighbors.distances)
        for k in self.neighbor_counts:
            is_ambiguous = (certain_counts < k) & is_truncated
            ties, replicates = np.nonzero(
                (before_tie < k) & (k < after_tie) | is_unstable
            )
            is_ambiguous[tie_rows[ties], replicates] = True
            depth = min(int(np.searchsorted(min_cumulative, k)), len(counts))
            used_counts = np.diff(np.minimum(cumulative[: depth + 1], k), axis=0)
            sums = values[..., :depth] @ used_counts.astype(values.dtype).swapaxes(0, 1)
            scores = sums.swapaxes(0, 1)[:-1]
            if self.data.classes is not None and response == "predict":
                if self._is_weighted:
                    is_ambiguous |= is_best_tied(scores)
                yield find_best_class(scores), is_ambiguous
            else:
                totals = sums[:, -1]
                means = scores / np.where(totals > 0, totals, 1).astype(float)
                is_flat = response == "predict" and self.data.y.ndim == 1
                yield means[0] if is_flat else np.moveaxis(means, 0, -1), is_ambiguous

    def _weigh_targets(self, targets: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return (n_rows, output_count + 1, depth). The last output is the weight."""
        is_classifier = self.data.classes is not None
        # float32 holds integer votes exactly, and is twice as fast.
        dtype = np.float32 if is_classifier and not self._is_weighted else float
        values = np.ones((len(targets), self.output_count + 1, targets.shape[1]), dtype)
        targets = targets.swapaxes(1, 2)
        if is_classifier:
            targets = targets == np.arange(self.output_count)[:, None]
        values[:, :-1] = targets
        if self._is_weighted:
            values /= np.maximum(distances, _MIN_DISTANCE)[:, None]
        return values


def _accumulate_counts(counts: np.ndarray, limit: int) -> np.ndarray:
    """Return sums along the first axis that start at zero and saturate at ``limit``."""
    dtype = np.min_scalar_type(limit + int(counts.max()))
    sums = np.zeros((len(counts) + 1, *counts.shape[1:]), dtype)
    limits = np.full_like(sums[0], limit)
    for position, count in enumerate(counts):
        np.minimum(sums[position] + count, limits, out=sums[position + 1])
    return sums


def _find_mixed_ties(groups: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the row, start and stop of each tie group whose targets differ."""
    differs = (targets[:, 1:] != targets[:, :-1]).any(axis=2)
    rows, positions = np.nonzero((groups[:, 1:] == groups[:, :-1]) & differs)
    depth = groups.shape[1]
    keys = (groups + depth * np.arange(len(groups))[:, None]).ravel()
    mixed_keys = np.unique(keys[depth * rows + positions])
    rows, starts = np.divmod(np.searchsorted(keys, mixed_keys), depth)
    return rows, starts, np.searchsorted(keys, mixed_keys, "right") - depth * rows


@dataclass(frozen=True, eq=False)
class _NeighborsReplicates:
    search: _Search
    counts: np.ndarray  # Of shape (n_training_rows, n_replicates).
    depth: int
    is_valid: np.ndarray
    algorithm: str = NeighborsBackend.name

    def predict_response(self, X: Any, response: str) -> np.ndarray:
        X = check_array(X, accept_sparse="csr", input_name="X")
        blocks = self.search.find_neighbors(X, self.depth)
        return self.predict_from_neighbors(X, blocks, response)

    def predict_from_neighbors(
        self, X: Any, blocks: Iterable[_Neighbors], response: str
    ) -> np.ndarray:
        outputs, is_ambiguous = self.vote(X.shape[0], blocks, response)
        data = self.search.data
        for replicate in np.flatnonzero(is_ambiguous.any(axis=(0, 2))):
            train = np.repeat(np.arange(len(data)), self.counts[:, replicate])
            estimator = clone(self.search.estimator).fit(data.X[train], data.y[train])
            refitted = FittedReplicate(estimator, data)
            for model_index, k in enumerate(self.search.neighbor_counts):
                if len(rows := np.flatnonzero(is_ambiguous[model_index, replicate])):
                    estimator.n_neighbors = k  # Only the prediction uses it.
                    output = refitted.predict_response(X[rows], response)
                    outputs[model_index, replicate, rows] = output[0, 0]
        return outputs

    def vote(
        self, row_count: int, blocks: Iterable[_Neighbors], response: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the responses that the search gives, and where they are ambiguous."""
        is_ambiguous = np.empty((*self.is_valid.shape, row_count), dtype=bool)
        for block in self.search.split_blocks(blocks, self.counts.shape[1]):
            counts = self.counts.take(block.indices.T, axis=0)
            votes = self.search.vote(block, counts, response)
            for model_index, (output, mask) in enumerate(votes):
                if block.rows.start == model_index == 0:
                    shape = is_ambiguous.shape + output.shape[2:]
                    outputs = np.empty(shape, output.dtype)
                outputs[model_index, :, block.rows] = output.swapaxes(0, 1)
                is_ambiguous[model_index, :, block.rows] = mask.T
        return outputs, is_ambiguous
