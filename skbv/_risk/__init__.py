"""Estimates of a model's risk from its training rows alone."""
