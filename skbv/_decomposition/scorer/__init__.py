"""The terms of a metric that has no value for a single row, such as the AUC."""
