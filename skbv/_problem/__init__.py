"""A validated request: models, data, evaluated rows and execution options."""
