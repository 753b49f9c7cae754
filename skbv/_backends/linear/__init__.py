"""Fast paths for linear models, with or without preprocessing."""
