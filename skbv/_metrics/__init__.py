"""Metrics and intervals, which do arithmetic on predictions and fit no model."""
