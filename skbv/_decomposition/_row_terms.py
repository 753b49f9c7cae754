"""Each row's terms, and their means over all rows or over a subset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skbv._data._targets import Targets
from skbv._decomposition._methods import METHODS
from skbv._decomposition._training_variance import add_training_set_variance

TERMS = ("error", "noise", "bias", "variance")


def get_term_labels(method: str, has_noise: bool) -> dict[str, str]:
    """Return the terms that a printed result shows, with their labels."""
    labels = {term: term for term in TERMS if has_noise or term != "noise"}
    if method in METHODS and METHODS[method].pairwise:
        labels["bias"] = "squared bias"
    return labels


def make_term_table(result: Any, labels: Mapping[str, str]) -> dict[str, Any]:
    """Return the columns of a table with the labeled terms of a result."""
    return {
        "term": list(labels.values()),
        "value": [getattr(result, term) for term in labels],
        "standard_error": [result.standard_error[term] for term in labels],
    }


@dataclass(frozen=True)
class RowTerms:
    """The terms of the evaluated rows, with NaN for a row with too few replicates.

    ``replicate_std`` is each term's standard deviation between single replicates, as
    far as it is common to all rows. If it is given, the standard errors include
    training-set variance. ``first_predictions`` has a column for each of the first few
    replicates. ``training_unit_count`` is the number of training rows or groups.
    """

    pointwise: Mapping[str, np.ndarray]
    target: Targets
    signed_bias: np.ndarray | None = None
    replicate_std: Mapping[str, float] | None = None
    first_predictions: np.ndarray | None = None
    training_unit_count: int | None = None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def has_noise(self) -> bool:
        return self.target.truth is not None

    @property
    def has_training_set_variance(self) -> bool:
        return self.replicate_std is not None

    @property
    def left_out_count(self) -> int:
        return int(np.isnan(self.pointwise["error"]).sum())

    @cached_property
    def is_counted(self) -> np.ndarray:
        """The mask of the rows that enter the means."""
        return ~np.isnan(self.pointwise["error"]) & (self.target.weights > 0)

    @cached_property
    def total_weight(self) -> float:
        return float(self.target.weights[self.is_counted].sum())

    @cached_property
    def error(self) -> float:
        return self.target.compute_mean(self.pointwise["error"])[0]

    def take(self, rows: np.ndarray) -> RowTerms:
        """Return the terms of the rows with these indices."""
        target = self.target.take(rows)
        if target.groups is not None:
            groups = np.unique_inverse(target.groups).inverse_indices
            target = replace(target, groups=groups)
        predictions = self.first_predictions
        subset = RowTerms(
            {term: values[rows] for term, values in self.pointwise.items()},
            target,
            signed_bias=None if self.signed_bias is None else self.signed_bias[rows],
            first_predictions=None if predictions is None else predictions[rows],
        )
        if self.replicate_std is None or not subset.total_weight or not self.error:
            return subset
        # The deviation is proportional to the error, and to 1 / sqrt(weight).
        weight_ratio = self.total_weight / subset.total_weight
        scale = subset.error / self.error * np.sqrt(weight_ratio)
        scaled = {term: scale * std for term, std in self.replicate_std.items()}
        return replace(subset, replicate_std=scaled)

    def rescale(self, means: Mapping[str, float]) -> RowTerms:
        """Return additive terms with these means. Rows change by their magnitude."""
        pointwise = {}
        for term in TERMS[1:]:
            values = self.pointwise[term]
            change = means[term] - self.target.compute_mean(values)[0]
            magnitude = self.target.compute_mean(np.abs(values))[0]
            fractions = np.abs(values) / magnitude if magnitude else 1
            pointwise[term] = values + change * fractions
        error = np.sum(list(pointwise.values()), axis=0)
        return replace(self, pointwise={"error": error, **pointwise})

    def compute_means(
        self, size_ratio: float = 1.0
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return each term's mean, and each term's standard error.

        ``size_ratio`` is the number of evaluated units over training units.
        """
        means = dict.fromkeys(self.pointwise, np.nan)
        errors = dict(means)
        if not self.total_weight:
            return means, errors
        for term, values in self.pointwise.items():
            means[term], errors[term] = self.target.compute_mean(values)
        if self.replicate_std is not None:
            errors = add_training_set_variance(
                errors,
                self.pointwise,
                self.target,
                self.replicate_std,
                size_ratio,
                self.signed_bias,
            )
        return means, errors

    def compute_mean_signed_bias(self) -> tuple[float, float]:
        """Return the mean signed bias, and its standard error over rows."""
        if self.signed_bias is None or not self.total_weight:
            return np.nan, np.nan
        return self.target.compute_mean(
            np.where(self.is_counted, self.signed_bias, np.nan)
        )
