"""Fits every replicate of a model, and feeds its predictions to accumulators."""
