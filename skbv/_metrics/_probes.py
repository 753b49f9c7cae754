"""Synthetic predictions, on which a scorer reveals what it measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Predictions
from skbv._metrics._base import Metric
from skbv._metrics._prediction_sets import PredictionSets
from skbv._metrics._scorer import ScorerMetric

_EXTRA_ROW_COUNT = 300
_SAMPLED_ROW_COUNT = 50
# A target is zero, up to rounding, below this fraction of the largest.
_ZERO_TOLERANCE = 1e-14
# Dividing by machine epsilon inflates a score by far more than this factor.
_MAX_SCORE_RATIO = 1e8
# Corrections for degrees of freedom change a score by less, when the rows double.
_SIZE_DEPENDENCE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Probes:
    """Predictions for the user's own rows. ``noisy`` are from mild to extreme."""

    perfect: PredictionSets
    opposite: PredictionSets
    constant: PredictionSets
    plausible: PredictionSets
    noisy: Sequence[PredictionSets]


def make_probes(source: EvaluationData, *, samples_rows: bool) -> Probes:
    """Return the probes. ``samples_rows`` is for a scorer that does not read ``X``.

    Some rows are repeated, unevenly by class, since different metrics agree on
    balanced classes.
    """
    rng = np.random.default_rng(0)
    target = source.target
    rows = np.flatnonzero(target.weights)
    odds = np.ones(len(rows)) if target.n_classes is None else target.y[rows] + 1.0
    extra_rows = rng.choice(rows, _EXTRA_ROW_COUNT, p=odds / odds.sum())
    if samples_rows:
        strata = odds + _find_zeros(target.y[rows]) / 2
        spaced = np.linspace(0, len(rows) - 1, _SAMPLED_ROW_COUNT, dtype=int)
        rows = rows[np.union1d(np.unique(strata, return_index=True)[1], spaced)]
    rows = np.concatenate([rows, extra_rows])
    if target.n_classes is None:
        predictions = _make_regression_probes(target.y[rows], rng)
    else:
        predictions = _make_class_probes(target.y[rows], target.n_classes, rng)
    perfect, opposite, constant, plausible, *noisy = (
        PredictionSets.from_fits(source, [values], [rows]) for values in predictions
    )
    return Probes(perfect, opposite, constant, plausible, noisy)


def _make_regression_probes(
    y: np.ndarray, rng: np.random.Generator
) -> list[Predictions]:
    mean = np.broadcast_to(y.mean(axis=0), y.shape)
    noise = (y.std() or 1.0) * rng.lognormal(size=y.shape)
    # Incommensurate weights avoid ties in exact arithmetic, which rounding would break.
    plausible = np.average([y, mean, rng.permutation(y)], 0, np.sqrt([3, 5, 2]))
    noisy = [y + scale * noise for scale in (1e-3, 1e4, -1e4)]
    return [{"predict": f} for f in (y, 2 * mean - y, mean, plausible, *noisy)]


def _make_class_probes(
    y: np.ndarray, class_count: int, rng: np.random.Generator
) -> list[Predictions]:
    codes = np.arange(class_count)
    one_hot = (y[:, None] == codes).astype(float)
    noisy = [s * (one_hot + rng.normal(size=one_hot.shape)) for s in (1, 0.1, 10)]
    opposite = np.roll(one_hot, 1, axis=1)
    return [
        {
            "predict": logits.argmax(axis=1),
            "predict_proba": softmax(logits, axis=1),
            "decision_function": logits @ [-1, 1] if class_count == 2 else logits,
        }
        for logits in (1e3 * one_hot, 1e3 * opposite, 0 * one_hot, *noisy)
    ]


def score_probe(metric: Metric, probe: PredictionSets) -> float:
    """Return the score, or NaN if the predictions are outside the metric's domain."""
    if isinstance(metric, ScorerMetric):
        metric = replace(metric, suppresses_errors=True)
    try:
        return float(metric.score_sets(probe)[0])
    except ValueError:
        return np.nan


def is_close(first: float, second: float) -> bool:
    return bool(np.isclose(first, second, rtol=1e-9, atol=0))


def identify_scorer(
    scorer: ScorerMetric, probes: Probes, candidates: Iterable[Metric]
) -> Metric:
    """Return the candidate that equals the scorer, or the scorer with its traits."""
    imperfect = [probes.plausible, *probes.noisy, probes.constant, probes.opposite]
    scores = [score_probe(scorer, probe) for probe in imperfect]
    # A score that is zero in exact arithmetic, as R² of a constant, has rounding error.
    atol = 1e-12 * abs(scores[0])
    for metric in candidates if np.isfinite(scores[0]) else ():
        if all(
            np.isclose(score_probe(metric, probe), score, 1e-9, atol, equal_nan=True)
            for probe, score in zip(imperfect, scores, strict=True)
        ):
            return metric
    example = probes.plausible
    _check_zero_targets(scorer, example, scores[0])
    if exponent := _find_size_exponent(scorer, example, scores[0]):
        scorer = replace(scorer, size_exponent=exponent)
        scores = [score_probe(scorer, probe) for probe in imperfect]
    is_ranking = _depends_on_ranks_only(scorer, example, scores[0])
    bounds = scorer.bounds
    is_last = np.arange(len(example.rows)) >= len(example.rows) - _EXTRA_ROW_COUNT // 3
    entries = [np.flatnonzero(mask) for mask in (is_last, ~is_last)]
    best = score_probe(scorer, probes.perfect)
    # The perfect score is no bound if it depends on the targets, as a profit's does.
    part_best = score_probe(scorer, probes.perfect.take(entries[1]))
    is_constant = not abs(part_best - best) > 1e-9 * max(abs(best), abs(scores[0]))
    if is_constant and best > np.nanmax([-np.inf, *scores]):
        # A score of labels or of ranks has a worst value too.
        is_bounded = is_ranking or _depends_on_labels_only(scorer, probes, scores[0])
        bounds = float(np.nanmin([*scores, 0])) if is_bounded else -np.inf, best
    # A mean over rows equals the weighted mean of its values on any two parts.
    parts = [example.take(each) for each in entries]
    mean = np.average(
        [score_probe(scorer, part) for part in parts],
        weights=[part.weights.sum() for part in parts],
    )
    return replace(
        scorer,
        size_exponent=exponent,
        is_ranking=is_ranking,
        bounds=bounds,
        is_row_mean=is_close(mean, scores[0]),
    )


def _find_zeros(y: np.ndarray) -> np.ndarray:
    """Return a mask of the rows with a zero in any output."""
    sizes = np.abs(y).reshape(len(y), -1)
    return (sizes <= _ZERO_TOLERANCE * sizes.max(axis=0)).any(axis=1)


def _check_zero_targets(
    scorer: ScorerMetric, example: PredictionSets, score: float
) -> None:
    """Reject a percentage error whose value would come from dividing by zero."""
    is_zero = _find_zeros(example.y)
    if scorer.labels is not None or not is_zero.any():
        return
    nonzero_score = score_probe(scorer, example.take(np.flatnonzero(~is_zero)))
    if abs(nonzero_score) > 0 and not abs(score / nonzero_score) < _MAX_SCORE_RATIO:
        target = example.source.target
        count = np.count_nonzero(_find_zeros(target.y) & (target.weights > 0))
        raise ValueError(
            f"metric={scorer.name!r} has no finite value at a target of zero, and "
            f"{count} of the {len(target)} rows have one. Use 'absolute_error', or "
            "give those rows a sample_weight of 0."
        )


def _find_size_exponent(
    scorer: ScorerMetric, example: PredictionSets, score: float
) -> float | None:
    """Return p if repeating the rows k times multiplies the score by k^p."""
    if not abs(score) > 0:
        return 0.0
    entries = np.arange(len(example.rows))
    doubled = score_probe(scorer, example.take(np.tile(entries, 2))) / score
    if not abs(doubled - 1) > _SIZE_DEPENDENCE_TOLERANCE:
        return 0.0
    tripled = score_probe(scorer, example.take(np.tile(entries, 3))) / score
    if doubled > 0 and is_close(3 ** np.log2(doubled), tripled):
        return round(float(np.log2(doubled)), 9)
    return None


def _depends_on_labels_only(scorer: ScorerMetric, probes: Probes, score: float) -> bool:
    if scorer.labels is None:
        return False
    labels = {"predict": probes.plausible.predictions["predict"]}
    mixed = replace(probes.plausible, predictions=probes.constant.predictions | labels)
    return score_probe(scorer, mixed) == score


def _depends_on_ranks_only(
    scorer: ScorerMetric, example: PredictionSets, score: float
) -> bool:
    """Tell whether an increasing map keeps the score, and a permutation changes it."""
    contracted = dict(example.predictions)
    permuted = dict(example.predictions)
    for name, values in example.predictions.items():
        if name != "predict" or scorer.labels is None:
            # Contracting towards a vertex keeps the sum of each row of probabilities.
            vertex = np.abs(values).max() + 1.0
            if values.ndim == 2:
                vertex = np.eye(1, values.shape[1])
            contracted[name] = values / 16 + vertex * (15 / 16)
            permuted[name] = values[::-1]

    def keeps_score(predictions: Predictions) -> bool:
        probe = replace(example, predictions=predictions)
        return is_close(score_probe(scorer, probe), score)

    return keeps_score(contracted) and not keeps_score(permuted)
