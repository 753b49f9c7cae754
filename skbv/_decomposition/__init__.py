"""Predictions in, terms out. Nothing here fits a model."""
