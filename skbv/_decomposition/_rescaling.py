"""Terms that add up to a reported score."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._row_terms import TERMS
from skbv._metrics._base import Metric
from skbv._utils._notes import Note

_RESCALED_NOTE = Note(
    "rescaled", "The terms are rescaled so that they add up to the reported score."
)


def rescale_to_score(
    decomposition: Decomposition, metric: Metric, score: float
) -> Decomposition:
    """Return the terms with ``error`` equal to ``metric.to_loss(score)``.

    The terms must be in the unit of ``metric``. They come from other fits than
    ``score``, so they only determine each term's fraction of the error. A metric
    without a known perfect score has no such fractions: its variance is kept, and
    bias takes the remainder.
    """
    error = metric.to_loss(score)
    has_fractions = metric.best_value is not None and decomposition.error > 0
    factor = error / decomposition.error if has_fractions else 1.0
    offset = 0.0 if has_fractions else error - decomposition.error

    def rescale(terms: Mapping[str, Any], offset: float = 0.0) -> dict[str, Any]:
        return {
            term: factor * value + (offset if term in ("error", "bias") else 0.0)
            for term, value in terms.items()
        }

    pointwise = rescale(decomposition.pointwise, offset)
    if (row_terms := decomposition._row_terms) is not None:
        deviations = row_terms.replicate_std and rescale(row_terms.replicate_std)
        row_terms = replace(row_terms, pointwise=pointwise, replicate_std=deviations)
    if (scorer_terms := decomposition._scorer_terms) is not None:
        means = {term: getattr(decomposition, term) for term in TERMS}
        scorer_terms = scorer_terms.rescale(rescale(means, offset))
    return replace(
        decomposition,
        error=error,
        noise=factor * decomposition.noise,
        bias=factor * decomposition.bias + offset,
        variance=factor * decomposition.variance,
        details=rescale(decomposition.details),
        pointwise=pointwise,
        standard_error=rescale(decomposition.standard_error),
        monte_carlo_error=rescale(decomposition.monte_carlo_error),
        notes=[*decomposition.notes, _RESCALED_NOTE],
        _row_terms=row_terms,
        _scorer_terms=scorer_terms,
    )
