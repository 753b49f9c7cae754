"""Bias, variance, noise and honest risk estimates for scikit-learn models."""

from skbv import datasets, losses, theory
from skbv._decomposition._bias_variance import bias_variance
from skbv._decomposition._decompose import decompose
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._ensemble import EnsembleDecomposition, decompose_ensemble
from skbv._decomposition.segments._results import Segment, Segments
from skbv._diagnosis._diagnose import diagnose
from skbv._diagnosis._forecast import Forecast
from skbv._diagnosis._report import Diagnosis, Remedy
from skbv._estimator import BiasVarianceEstimator
from skbv._model_selection._bias_variance_scorer import make_bias_variance_scorer
from skbv._model_selection._compare import compare
from skbv._model_selection._comparison import Comparison
from skbv._model_selection._cross_validate import cross_validate_bias_variance
from skbv._model_selection._curves import (
    Curve,
    bias_variance_curve,
    bias_variance_learning_curve,
)
from skbv._model_selection._most_stable import select_most_stable
from skbv._model_selection._risk_scorer import make_risk_scorer
from skbv._plot._curve import CurveDisplay
from skbv._plot._decomposition import DecompositionDisplay
from skbv._plot._diagnosis import DiagnosisDisplay
from skbv._plot._export import register_displays
from skbv._plot._risk import RiskDisplay
from skbv._plot._stability import StabilityDisplay
from skbv._resampling._splitters import Bootstrap, FullSample
from skbv._risk._calibration_curve import CalibrationCurve
from skbv._risk._estimate import estimate_risk
from skbv._risk._leave_out import leave_one_out_predict
from skbv._risk._report import GroupScores, RiskEstimate, RiskReport
from skbv._stability import Stability

register_displays()

__version__ = "0.5.0"

__all__ = [
    "BiasVarianceEstimator",
    "Bootstrap",
    "CalibrationCurve",
    "Comparison",
    "Curve",
    "CurveDisplay",
    "Decomposition",
    "DecompositionDisplay",
    "Diagnosis",
    "DiagnosisDisplay",
    "EnsembleDecomposition",
    "Forecast",
    "FullSample",
    "GroupScores",
    "Remedy",
    "RiskDisplay",
    "RiskEstimate",
    "RiskReport",
    "Segment",
    "Segments",
    "Stability",
    "StabilityDisplay",
    "bias_variance",
    "bias_variance_curve",
    "bias_variance_learning_curve",
    "compare",
    "cross_validate_bias_variance",
    "datasets",
    "decompose",
    "decompose_ensemble",
    "diagnose",
    "estimate_risk",
    "leave_one_out_predict",
    "losses",
    "make_bias_variance_scorer",
    "make_risk_scorer",
    "select_most_stable",
    "theory",
]
