"""What differs between the two supported stacks."""

from importlib import import_module
from importlib.util import find_spec

from sklearn.linear_model import LogisticRegression


def make_optional_cases(module_name, make_cases):
    """Return ``make_cases(module)``, or no cases if the module is not installed."""
    return make_cases(import_module(module_name)) if find_spec(module_name) else []


def make_logistic(alpha=1.0, **params):
    """Return a LogisticRegression. scikit-learn 1.10 replaces ``C`` by ``1 / C``."""
    model = LogisticRegression(**params)
    if "alpha" in model.get_params():
        return model.set_params(alpha=alpha)
    return model.set_params(C=1 / alpha if alpha else float("inf"))
