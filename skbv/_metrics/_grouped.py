"""Ranking metrics for grouped rows: within groups, or over all pairs of rows."""

from dataclasses import dataclass, replace

import numpy as np

from skbv._data._targets import Targets
from skbv._estimators._template import EstimatorTemplate
from skbv._metrics._base import Linearization, Metric
from skbv._metrics._calibration import CalibrationSlope
from skbv._metrics._prediction_sets import PredictionSets, divide
from skbv._metrics._ranking import AUC, Ranks
from skbv._resampling._folds import FOLD_COUNT, get_mixed_group_fraction


def adapt_to_groups(metric: Metric, target: Targets) -> Metric:
    """Return the form of a metric that every estimate on grouped rows can share."""
    if isinstance(metric, CalibrationSlope):
        return replace(metric, has_fold_intercepts=True)
    if not metric.is_ranking:
        return metric
    mixed_fraction = get_mixed_group_fraction(target)
    # Each fold is then one group, so no fit can rank two held-out groups.
    if mixed_fraction > 0.5 and target.unit_count <= FOLD_COUNT:
        return WithinGroups(
            metric.name,
            metric,
            positive_code=metric.positive_code,
            weights=metric.weights,
        )
    if mixed_fraction and isinstance(metric, AUC):
        return OverallAUC(metric.name, metric.responses, weights=metric.weights)
    return metric


def ranks_across_groups(metric: Metric) -> bool:
    """Tell whether pooling held-out groups would rank scores from different fits."""
    return metric.is_ranking and not isinstance(metric, WithinGroups)


@dataclass(frozen=True, eq=False)
class WithinGroups(Metric):
    """The mean of the groups' own scores, weighted by their information.

    The weight is the group's size times its Gini impurity. For two classes that is
    proportional to n1 n0 / n, about the inverse variance of its AUC (van Elteren 1960).
    """

    metric: Metric

    bounds = property(lambda self: self.metric.bounds)  # type: ignore[assignment]
    is_auc = property(lambda self: self.metric.is_auc)  # type: ignore[assignment]
    calls_scorer = property(lambda self: self.metric.calls_scorer)  # type: ignore[assignment]
    requirement = "targets that differ within a group"
    is_ranking = True

    def get_responses(self, model: EstimatorTemplate) -> tuple[str, ...]:
        return self.metric.get_responses(model)

    def get_subset_metric(self) -> Metric:
        return self.metric.get_subset_metric()

    def linearize(self, sets: PredictionSets, units: np.ndarray) -> Linearization:
        groups, parents = sets.subdivide(sets.fit_indices, sets.groups)
        # Groups are the units, so the influences within one would sum to zero.
        scores = self.metric.score_subsets(groups)
        information = np.where(np.isnan(scores), 0, groups.sum(groups.weights))
        if sets.source.target.n_classes is not None:
            classes, class_parents = groups.subdivide(groups.y)
            proportions = classes.sum(groups.fractions)
            information *= 1 - np.bincount(class_parents, proportions**2)
        fractions = sets.normalize(groups.broadcast(information) * groups.fractions)
        entry_scores = groups.broadcast(np.nan_to_num(scores))
        is_defined = np.bincount(parents, information, sets.set_count) > 0
        values = np.where(is_defined, sets.sum(fractions * entry_scores), np.nan)
        influences = fractions * (entry_scores - sets.broadcast(values))
        return Linearization(values.round(12), influences, fractions)


class OverallAUC(AUC):
    """The AUC over all pairs of rows, estimated from the pairs that share a fit.

    In a fold of k groups about 1 / k of the pairs share a group, against 1 / G among
    all G groups. Those pairs are reweighted to their fraction of the whole set.
    """

    def _linearize_class(
        self, sets: PredictionSets, scores: np.ndarray, is_positive: np.ndarray
    ) -> Linearization:
        folds, _ = sets.subdivide(sets.fit_indices)
        groups, _ = folds.subdivide(sets.groups)
        # With one fit, all pairs are known. With one group in a fold, rows of different
        # groups can only be ranked across fits, which plans avoid where they may.
        if folds.set_count <= sets.set_count or groups.set_count < 2 * folds.set_count:
            return super()._linearize_class(sets, scores, is_positive)
        within = _count_pairs(groups, scores, is_positive)
        between = _count_pairs(folds, scores, is_positive) - within
        all_pairs = _count_pairs(sets, scores, is_positive)[1]
        same_group = _count_pairs(sets.subdivide(sets.groups)[0], scores, is_positive)[
            1
        ]
        within_fraction = divide(sets.sum(same_group), sets.sum(all_pairs))
        values = np.zeros(sets.set_count)
        influences = np.zeros(len(scores))
        for (concordant, pairs), fraction in [
            (within, within_fraction),
            (between, 1 - within_fraction),
        ]:
            # Each pair is counted at both of its rows.
            pair_counts = sets.sum(pairs) / 2
            scale = np.where(fraction == 0, 0, divide(fraction, pair_counts))
            auc = np.nan_to_num(divide(sets.sum(concordant) / 2, pair_counts))
            values += scale * pair_counts * auc
            residuals = concordant - sets.broadcast(auc) * pairs
            influences += sets.broadcast(scale) * residuals
        return Linearization(values, influences, sets.normalize(all_pairs**2))


def _count_pairs(
    sets: PredictionSets, scores: np.ndarray, is_positive: np.ndarray
) -> np.ndarray:
    """Return the weight of each entry's concordant pairs in its set, and of all."""
    ranks = Ranks(scores, sets)
    positives = np.where(is_positive, sets.weights, 0)
    negatives = sets.weights - positives
    opposite = np.where(
        is_positive,
        sets.broadcast(sets.sum(negatives)),
        sets.broadcast(sets.sum(positives)),
    )
    concordant = np.where(
        is_positive,
        ranks.sum_below(negatives, 0.5),
        opposite - ranks.sum_below(positives, 0.5),
    )
    return sets.weights * np.array([concordant, opposite])
