"""Attribute a segment's excess error to bias or to variance.

Bootstrap replicates vary around the model of one training set, so the sampling error of
that set counts as their bias. The thresholds below allow for that.
"""

import numpy as np

from skbv._decomposition._row_terms import RowTerms

# Two replicates use the same training row for a test row about half the time, so this
# tie probability corresponds to about seven training rows.
_MIN_TIE_PROBABILITY = 1 / 15


def find_main_cause(inside: RowTerms, outside: RowTerms, is_resampled: bool) -> str:
    """Return the term that accounts for most of the segment's excess error."""
    inside_means, _ = inside.compute_means()
    outside_means, _ = outside.compute_means()
    excess = {term: inside_means[term] - outside_means[term] for term in inside_means}
    # Where variance is truly half of the error, bootstrap replicates show a third for a
    # linear model, and about a quarter for a full tree or the nearest neighbor.
    min_fraction = 1 / 4 if is_resampled else 1 / 2
    return "variance" if excess["variance"] > min_fraction * excess["error"] else "bias"


def has_few_training_rows(inside: RowTerms, outside: RowTerms) -> bool:
    """Tell whether the segment's predictions are the targets of a few training rows.

    A full tree predicts single training targets. Where it has few, every replicate
    repeats them, so the replicates agree although another training set would not. The
    segment must also have fewer such rows than its size implies.
    """
    if inside.first_predictions is None or outside.first_predictions is None:
        return False
    probability = _compute_tie_probability(inside.first_predictions)
    # Exclude ties that the targets have too, such as at zero or at a cap.
    probability -= _count_tied_pairs(inside.target.y) / len(inside) ** 2
    expected = _compute_tie_probability(outside.first_predictions)
    expected *= len(outside) / len(inside)
    return probability > max(_MIN_TIE_PROBABILITY, 4 / 3 * expected)


def _compute_tie_probability(predictions: np.ndarray) -> float:
    """Return the probability that two replicates tie, each on a random row."""
    row_count, replicate_count = predictions.shape
    within_replicates = sum(map(_count_tied_pairs, predictions.T))
    pair_count = replicate_count * (replicate_count - 1) * row_count**2
    return (_count_tied_pairs(predictions) - within_replicates) / pair_count


def _count_tied_pairs(values: np.ndarray) -> int:
    """Count the ordered pairs of equal entries."""
    counts = np.unique_counts(values).counts
    return int(counts @ (counts - 1))
