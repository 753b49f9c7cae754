"""The descriptions of parameters that several public functions share."""

import re
import textwrap

_SHARED = """
estimator : estimator
    A classifier, a regressor, or a pipeline that ends in one. It is cloned.

X, y : array-like
    The training rows, in any form that the model takes.

X_test, y_test : array-like, default=None
    The rows to evaluate. Without them, each training row is evaluated out of bag:
    by the replicates whose resample excludes it. So are training rows that are passed
    here.

method : str, loss or scorer, default="auto"
    One of the :ref:`methods <methods>`, a loss from :mod:`skbv.losses`, or a
    scikit-learn scorer or its name, such as ``"roc_auc"``. ``"auto"`` is
    ``"kohavi_wolpert"`` for a classifier and ``"squared_error"`` for a regressor.

metric : str, loss or scorer, default="auto"
    How the model is scored: a loss from :mod:`skbv.losses` or its name, a
    scikit-learn scorer or its name, ``"rmse"``, ``"specificity"``,
    ``"observed_expected_ratio"``, ``"calibration_slope"`` or
    ``"calibration_intercept"``. ``"auto"`` is a search's own ``scoring``, else a
    regressor's objective, else zero-one loss or squared error.

pos_label : int, str or bool, default=None
    The positive class, for a metric that depends on one, such as ``"f1"``. By
    default it is 1, if that is a label.

cv : int, splitter or iterable of (train, test), default=None
    The splits for cross-validation. By default, repeated 10-fold, stratified for a
    classifier, and with groups kept whole.

confidence_level : float, default=0.95
    The level of every interval.

n_resamples : int or "auto", default=100
    The number of replicates, at most 100,000. ``"auto"`` stops once more would move
    no term by its standard error.

resampling : str, splitter or iterable of (train, test), default="auto"
    ``"bootstrap"``, ``"stratified"``, ``"subsample"`` (half the rows), ``"seed"``
    (all rows, with different seeds), or ``"disjoint"``, which estimates the terms over
    new training sets. A splitter or splits set the number of replicates. ``"auto"`` is
    the bootstrap, but a subsample for a model within which repeated rows would leak.

truth : array-like, default=None
    The true class probabilities, or the noiseless target, of the evaluated rows. It
    separates noise from bias.

sample_weight : array-like, default=None
    The weights of the evaluated rows. For training rows they default to
    ``params["sample_weight"]``. They are never used in fitting.

groups : array-like, default=None
    The training rows' groups, which are resampled and held out whole.

test_groups : array-like, default=None
    The test rows' groups, for the standard errors.

params : dict, default=None
    Passed to the model's ``fit``. Those with an entry for each row, such as
    ``sample_weight``, follow their rows.

debias : bool, default=True
    Correct ``"squared_error"``, ``"brier"``, ``"kohavi_wolpert"`` and scorers for the
    finite number of replicates. ``"disjoint"`` needs no correction.

algorithm : {"auto", "refit"}, default="auto"
    ``"refit"`` fits every replicate on its rows. ``"auto"`` takes a fast path where
    one gives terms within one Monte Carlo error of those, or 2% if that is larger.

n_jobs : int, default=None
    The number of joblib workers. It never changes the result.

random_state : int, RandomState or None, default=None
    Seeds the resamples, and each component of the model that has no seed.

verbose : int, default=0
    1 shows a progress bar, and says why a fast path was not taken.

ax : matplotlib Axes, default=None
    Where to draw. By default, in a new figure.
"""
_ENTRIES = {
    re.split("[ ,]", entry)[0]: entry for entry in _SHARED.strip().split("\n\n")
}


def expand_shared_parameters[Documented](documented: Documented) -> Documented:
    """Replace each docstring line such as ``{groups params}`` by those entries."""

    def format_entries(line: re.Match[str]) -> str:
        text = "\n".join(_ENTRIES[name] for name in line["names"].split())
        return textwrap.indent(text, line["indent"])

    placeholder = r"(?m)^(?P<indent> *)\{(?P<names>[\w ]+)\}$"
    documented.__doc__ = re.sub(placeholder, format_entries, documented.__doc__ or "")
    return documented
