"""The classifier of the discrete case: a majority vote in each cell."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skbv.theory._validation import check_count


class HistogramClassifier(ClassifierMixin, BaseEstimator):
    """Predict the most frequent training label of a row's cell.

    Parameters
    ----------
    n_bins : int or None, default=None
        Cut the training range of each feature into this many equal bins. A cell
        is one bin of every feature. With None, each distinct row is a cell.
    random_state : int, RandomState or None, default=None
        Seeds the order of the classes that decides tied and empty cells. It is
        drawn once in `fit`, so predictions repeat, yet no class is favored.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    cells_ : ndarray of shape (n_cells, n_features)
        The occupied cells, as feature values or as bin indices.
    counts_ : ndarray of shape (n_cells, n_classes)
        The number of training rows of each class in them.
    bin_edges_ : ndarray of shape (n_features, n_bins + 1) or None
        The bins. Values outside them go to the nearest one.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had text column names.

    Examples
    --------
    >>> from skbv.theory import HistogramClassifier
    >>> X, y = [[0], [0], [0], [1]], ["no", "no", "yes", "yes"]
    >>> HistogramClassifier().fit(X, y).predict([[0], [1]]).tolist()
    ['no', 'yes']
    """

    def __init__(self, n_bins: int | None = None, *, random_state: Any = None) -> None:
        self.n_bins = n_bins
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Count the labels in each cell.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        rows, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.bin_edges_ = None
        if self.n_bins is not None:
            edge_count = check_count(self.n_bins, "n_bins", maximum=10**6) + 1
            lower = rows.min(axis=0).astype(float)
            upper = rows.max(axis=0).astype(float)
            self.bin_edges_ = np.linspace(lower, upper, edge_count, axis=1)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.cells_, cells = np.unique(
            self._digitize(rows), axis=0, return_inverse=True
        )
        self.counts_ = np.zeros((len(self.cells_), len(self.classes_)), dtype=int)
        np.add.at(self.counts_, (cells, codes), 1)
        rng = check_random_state(self.random_state)
        self._tie_order = rng.permutation(len(self.classes_))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class frequencies in each row's cell.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The frequencies, which are equal in an empty cell. The class that breaks
            a tie is raised to the next float, so that the argmax is the prediction.
        """
        check_is_fitted(self)
        rows = self._digitize(validate_data(self, X, reset=False))
        cells, indices = np.unique(
            np.vstack([self.cells_, rows]), axis=0, return_inverse=True
        )
        training_cells, row_cells = np.split(indices, [len(self.cells_)])
        counts = np.ones((len(cells), len(self.classes_)))
        counts[training_cells] = self.counts_
        probabilities = counts / counts.sum(axis=1, keepdims=True)
        codes = self._tie_order[probabilities[:, self._tie_order].argmax(axis=1)]
        top_two = np.sort(probabilities, axis=1)[:, -2:]
        tied = np.flatnonzero(top_two[:, 0] == top_two[:, -1])
        probabilities[tied, codes[tied]] = np.nextafter(top_two[tied, 0], 1)
        return probabilities[row_cells]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the most frequent class of each row's cell.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def _digitize(self, rows: np.ndarray) -> np.ndarray:
        if self.bin_edges_ is None:
            return rows
        bins = np.zeros(rows.shape, dtype=np.intp)
        for feature, edges in enumerate(self.bin_edges_):
            # A constant feature has equal edges, which must not split new rows.
            if edges[0] < edges[-1]:
                bins[:, feature] = np.digitize(rows[:, feature], edges[1:-1])
        return bins
