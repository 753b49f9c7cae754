"""Comparisons, curves, scorers and cross-validation."""
