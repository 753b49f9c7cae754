"""Classifiers that take only the labels 0, 1, 2 and so on, on rows that lack one."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if


def has_label_gap(y: Any) -> bool:
    """Tell whether labels are whole numbers from 0 up, with a gap."""
    y = np.asarray(y)
    return y.dtype.kind in "iuf" and y.min() >= 0 and len(np.unique(y)) <= y.max()


class RecodedClassifier(ClassifierMixin, BaseEstimator):
    """Predicts ``classes`` with a model that was fitted on their indices."""

    def __init__(self, estimator: Any, classes: np.ndarray) -> None:
        self.estimator = estimator
        self.classes = classes

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes[np.ravel(self.estimator.predict(X)).astype(int)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator.predict_proba(X)
