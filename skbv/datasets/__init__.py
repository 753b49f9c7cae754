"""The Satimage benchmark, and simulated data whose truth is known."""

from skbv.datasets._generators import make_noisy_classification, make_noisy_regression
from skbv.datasets._satimage import load_satimage

__all__ = ["load_satimage", "make_noisy_classification", "make_noisy_regression"]
