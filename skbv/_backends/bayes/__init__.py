"""Fast paths for naive Bayes models."""
