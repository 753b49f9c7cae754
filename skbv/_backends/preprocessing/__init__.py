"""Pipelines: their imputers, encoders and scalers, traced column by column."""
