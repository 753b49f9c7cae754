"""The sufficient statistics of the replicates' predictions, for each kind of loss."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import entr

from skbv._data._predictions import Rows
from skbv._data._targets import Targets
from skbv._decomposition._buckets import MIN_BUCKETS, BucketedSums, floor_power_of_two
from skbv._decomposition._methods import Method
from skbv._decomposition._zero_one import Terms, Votes, dot_last_axis
from skbv._utils._blocks import iter_blocks
from skbv.losses import BregmanLoss, Brier, LogLoss, Loss, SquaredError, ZeroOne

_MAX_BUCKETS = 32
_MAX_ELEMENTS = 2**24  # Above 128 MB of sums, there are fewer buckets.
# Blocks of rows and batches of replicates of these sizes fit in the CPU cache.
_BLOCK_ELEMENTS = 2**16
_BATCH_ELEMENTS = 2**15


class SufficientStatistics(ABC):
    """Sums ``size`` values for each row over the replicates, and derives the terms."""

    def __init__(self, target: Targets, size: int, dtype: type = float) -> None:
        limit = max(_MAX_ELEMENTS // (len(target) * (size + 1)), MIN_BUCKETS)
        bucket_count = floor_power_of_two(min(limit, _MAX_BUCKETS))
        self.target = target
        self.size = size
        self.buckets = BucketedSums(bucket_count, len(target), size, dtype)
        batch_size = _BATCH_ELEMENTS // (len(target) * size) + 1
        self.batch_size = floor_power_of_two(min(batch_size, bucket_count))

    def add(self, index: int, batch: np.ndarray, rows: Rows) -> None:
        """Add the predictions of consecutive replicates, from ``index`` on.

        ``rows`` must be distinct, and the replicates' indices must not cross a multiple
        of ``batch_size``.
        """
        sums = self.buckets.add_counts(index, rows, len(batch))
        if batch.size:
            self._update_sums(sums, batch, rows)

    def count_replicates(self) -> np.ndarray:
        """Return the number of replicates that have predicted each row."""
        return self.buckets.counts.sum(axis=0)

    def compute_signed_bias(self) -> np.ndarray | None:
        """Return each row's mean prediction minus its target, if that has a sign.

        It refers to the second of two classes, or is the mean over outputs.
        """
        target = self.target
        if target.n_classes not in (None, 2):
            return None
        with np.errstate(invalid="ignore"):  # A row without replicates gives NaN.
            means = self._compute_mean_predictions(self.count_replicates()[:, None])
        if target.n_classes:
            return means[:, 1] - target.get_probabilities()[:, 1]
        return np.mean(means - target.get_outputs()[1], axis=1)

    def iter_terms(self, method: Method) -> Iterator[tuple[slice, np.ndarray, Terms]]:
        """Yield blocks of rows, with their replicate counts and their terms.

        The first axis of each array runs over all replicates, then over each half.
        """
        halves = self.buckets.make_balanced_halves()
        row_size = len(self.buckets) * self.size
        for rows in iter_blocks(len(self.target), row_size, _BLOCK_ELEMENTS, 256):
            counts, means = self.buckets.compute_totals(halves, rows)
            # A row without replicates gives NaN.
            with np.errstate(divide="ignore", invalid="ignore"):
                means /= counts[..., None]
                terms = self._compute_terms(means, rows, method)
            yield rows, counts, terms

    @abstractmethod
    def _update_sums(self, sums: np.ndarray, batch: np.ndarray, rows: Rows) -> None: ...

    @abstractmethod
    def _compute_mean_predictions(self, counts: np.ndarray) -> np.ndarray:
        """Return the replicates' mean prediction, by row and by class or output."""

    @abstractmethod
    def _compute_terms(
        self, means: np.ndarray, rows: slice, method: Method
    ) -> Terms: ...


def make_statistics(loss: Loss, target: Targets) -> SufficientStatistics:
    """Return the smallest statistics from which this loss can be decomposed."""
    match loss:
        case ZeroOne():
            return VoteCounts(target)
        case LogLoss():
            return LogProbabilitySums(target)
        case Brier():
            return BregmanSums(target, SquaredError())
        case Loss(for_classes=True):
            raise ValueError(
                "For a classifier, method must be a zero-one method, 'brier' or "
                f"'log_loss'; got {loss!r}."
            )
        case BregmanLoss():
            return BregmanSums(target, loss)
    return StoredPredictions(target, loss)


def _make_additive_terms(noise: Any, bias: np.ndarray, variance: np.ndarray) -> Terms:
    error = noise + bias + variance
    return {"error": error, "noise": noise, "bias": bias, "variance": variance}


class VoteCounts(SufficientStatistics):
    """The votes for each class, which determine every zero-one decomposition."""

    def __init__(self, target: Targets) -> None:
        assert target.n_classes is not None
        super().__init__(target, max(target.n_classes, target.y.max() + 1), np.float32)
        self._row_offsets = np.arange(len(target)) * self.size

    def _update_sums(self, sums: np.ndarray, batch: np.ndarray, rows: Rows) -> None:
        if batch.ndim == 3:  # The vote fractions of an ensemble's members.
            sums[:, rows, : batch.shape[2]] += batch
            return
        for bucket, indices in zip(sums, self._row_offsets[rows] + batch, strict=True):
            bucket.reshape(-1)[indices] += 1

    def _compute_mean_predictions(self, counts: np.ndarray) -> np.ndarray:
        return self.buckets.sums.sum(axis=0, dtype=float) / counts

    def _compute_terms(self, means: np.ndarray, rows: slice, method: Method) -> Terms:
        assert method.formula is not None
        p = self.target.take(rows).get_probabilities()[:, : self.size]
        return method.formula(Votes(p, means))


class LogProbabilitySums(SufficientStatistics):
    """Sums of log probabilities. The softmax of their mean is the centroid."""

    def __init__(self, target: Targets) -> None:
        assert target.n_classes is not None
        super().__init__(target, target.n_classes + 1)
        self._probability_sums = np.zeros((len(target), target.n_classes))

    def _update_sums(self, sums: np.ndarray, batch: np.ndarray, rows: Rows) -> None:
        sums[:, rows, :-1] += LogLoss.link(batch)
        sums[:, rows, -1] += LogLoss.link(np.zeros(1, batch.dtype))  # An unseen class.
        for probabilities in batch:
            self._probability_sums[rows] += probabilities

    def _compute_mean_predictions(self, counts: np.ndarray) -> np.ndarray:
        return self._probability_sums / counts

    def _compute_terms(self, means: np.ndarray, rows: slice, method: Method) -> Terms:
        p = self.target.take(rows).get_probabilities()
        noise = entr(p).sum(axis=-1)
        # The mean KL divergence from the centroid is minus the log of its normalizer.
        variance = -np.log(np.einsum("...k->...", np.exp(means[..., :-1])))
        bias = -dot_last_axis(p, means) - variance - noise
        return _make_additive_terms(noise, bias, variance)


class BregmanSums(SufficientStatistics):
    """Sums of the predictions f, and of their loss from a reference prediction r.

    For the centroid c, mean L(r, f) = L(r, c) + variance. Each row's reference is its
    first prediction, which avoids cancellation when the targets are large.
    """

    def __init__(self, target: Targets, loss: BregmanLoss) -> None:
        output_count = target.n_classes or target.y[0].size
        super().__init__(target, output_count + 1)
        self._loss = loss
        self._reference = np.full((len(target), output_count), np.nan)
        self._unset_count = self._reference.size
        self._scale = (
            Brier.scale(output_count) if target.n_classes else 1 / output_count
        )
        # Other losses sum on the scale of their link, which does not give the mean.
        is_squared = isinstance(loss, SquaredError)
        self._prediction_sums = None if is_squared else np.zeros_like(self._reference)

    def _compute_loss(self, y: np.ndarray, f: np.ndarray) -> np.ndarray:
        losses = self._loss.elementwise(y, f)
        if losses.shape[-1] == 1:
            return losses[..., 0]
        return self._scale * np.einsum("...k->...", losses)

    def _update_sums(self, sums: np.ndarray, batch: np.ndarray, rows: Rows) -> None:
        batch = batch.reshape(*batch.shape[:2], -1).astype(float, copy=False)
        reference = self._reference[rows]
        if self._unset_count:
            is_unset = np.isnan(reference)
            reference = np.where(is_unset, batch[0], reference)
            self._reference[rows] = reference
            self._unset_count -= int(is_unset.sum())
        sums[:, rows, :-1] += self._loss.link(batch) - self._loss.link(reference)
        sums[:, rows, -1] += self._compute_loss(reference, batch)
        if self._prediction_sums is not None:
            for prediction in batch:
                self._prediction_sums[rows] += prediction

    def _compute_mean_predictions(self, counts: np.ndarray) -> np.ndarray:
        if self._prediction_sums is not None:
            return self._prediction_sums / counts
        return self._reference + self.buckets.sums.sum(axis=0)[:, :-1] / counts

    def _compute_terms(self, means: np.ndarray, rows: slice, method: Method) -> Terms:
        target = self.target.take(rows)
        reference = self._reference[rows]
        shift = means[..., :-1]
        centroid = self._loss.inverse_link(self._loss.link(reference) + shift)
        if isinstance(self._loss, SquaredError):
            # With a large reference, the shift is more precise than the centroid.
            variance = means[..., -1] - self._compute_loss(np.zeros(1), shift)
        else:
            variance = means[..., -1] - self._compute_loss(reference, centroid)
        if target.n_classes:
            p = target.get_probabilities()
            noise = self._scale * (1 - dot_last_axis(p, p))
            bias = self._compute_loss(p[:, :-1], centroid) + self._scale * p[:, -1]
        else:
            y, truth = target.get_outputs()
            noise = 0.0 if target.truth is None else self._compute_loss(y, truth)
            bias = self._compute_loss(truth, centroid)
        return _make_additive_terms(noise, bias, np.maximum(variance, 0))


class StoredPredictions(SufficientStatistics):
    """Every prediction, for a centroid that no sum determines, such as a median."""

    def __init__(self, target: Targets, loss: Loss) -> None:
        super().__init__(target, 1)
        self._loss = loss
        self._predictions: list[np.ndarray] = []

    def add(self, index: int, batch: np.ndarray, rows: Rows) -> None:
        for replicate_index, prediction in enumerate(batch, index):
            if replicate_index == len(self._predictions):
                self._predictions.append(np.full(self.target.y.shape, np.nan))
            self._predictions[replicate_index][rows] = prediction
        super().add(index, batch, rows)

    def _update_sums(self, sums: np.ndarray, batch: np.ndarray, rows: Rows) -> None:
        for bucket, prediction in zip(sums, batch, strict=True):
            bucket[rows, 0] += self._loss(self.target.y[rows], prediction)

    def _compute_mean_predictions(self, counts: np.ndarray) -> np.ndarray:
        sums = sum(np.nan_to_num(prediction) for prediction in self._predictions)
        return np.reshape(sums, (len(counts), -1)) / counts

    def _compute_terms(self, means: np.ndarray, rows: slice, method: Method) -> Terms:
        y, truth = self.target.take(rows).get_outputs()
        block = np.stack([each[rows].reshape(y.shape) for each in self._predictions])
        bucket_indices = np.arange(len(block)) % len(self.buckets)
        halves = self.buckets.make_balanced_halves()[:, bucket_indices] > 0
        centroid_losses = np.array(
            [self._loss(y, self._loss.centre(block[half])) for half in halves]
        )
        noise = self._loss(y, truth)
        variance = means[..., 0] - centroid_losses
        return _make_additive_terms(noise, centroid_losses - noise, variance)
