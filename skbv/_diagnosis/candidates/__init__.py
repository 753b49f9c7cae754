"""The models that a diagnosis evaluates: variants, bagging and references."""
