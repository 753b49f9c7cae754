"""The bias of empirical risk for two classes, after V. M. Nedel'ko.

The source is "Estimating the bias of empirical risk for linear classifiers".
"""

from skbv.theory._curves import (
    capacity_ratio,
    discrete_bias,
    discrete_bias_limit,
    vc_bias,
)
from skbv.theory._distributions import (
    EstimateDeviation,
    EstimateDistribution,
    Law,
    estimate_deviation,
    estimate_distribution,
)
from skbv.theory._histogram_classifier import HistogramClassifier
from skbv.theory._linear_bias import LinearBias, linear_bias
from skbv.theory._linear_classifier import ExactLinearClassifier
from skbv.theory._max_bias import CellDistribution, MaxBias, max_bias
from skbv.theory._simulation import simulate_distribution

__all__ = [
    "CellDistribution",
    "EstimateDeviation",
    "EstimateDistribution",
    "ExactLinearClassifier",
    "HistogramClassifier",
    "Law",
    "LinearBias",
    "MaxBias",
    "capacity_ratio",
    "discrete_bias",
    "discrete_bias_limit",
    "estimate_deviation",
    "estimate_distribution",
    "linear_bias",
    "max_bias",
    "simulate_distribution",
    "vc_bias",
]
