"""The linear classifier with the fewest training errors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skbv.theory._hyperplane_search import find_best_hyperplane


class ExactLinearClassifier(ClassifierMixin, BaseEstimator):
    """The hyperplane that makes the fewest training errors, for two classes.

    The problem is NP-hard and the search is exhaustive. ``N`` rows and ``d``
    non-constant features take ``comb(N, d - 1) * (N + d**2)`` steps, and `fit`
    raises above 3e8: that is 17,318 rows of 2 features, 840 of 3, 202 of 4
    or 90 of 5.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels. The second is predicted where `decision_function` is positive.
    coef_ : ndarray of shape (1, n_features)
        The normal of the hyperplane.
    intercept_ : ndarray of shape (1,)
        Its offset.
    n_errors_ : int
        The number of training rows that it misclassifies.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had text column names.

    Notes
    -----
    Rows may repeat or be collinear, and features may have any scale. A gap narrower
    than about 1e-14 of the features' magnitude counts as no gap, since rounding in
    `predict` could close it.

    Many hyperplanes usually share the minimum. The first best split of the rows
    is kept, and the hyperplane is put near the middle of its gap.

    Examples
    --------
    >>> from skbv.theory import ExactLinearClassifier
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "odd", "odd"]
    >>> ExactLinearClassifier().fit(X, y).score(X, y)
    0.75
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the best hyperplane.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels, of at most two classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        rows, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} "
                "classes: wrap the model in OneVsRestClassifier."
            )
        if len(classes) == 1:
            coef = np.zeros(rows.shape[1])
            intercept = -1.0
        else:
            coef, intercept = find_best_hyperplane(rows, codes == 1)
        self.classes_ = classes
        self.coef_ = coef[np.newaxis]
        self.intercept_ = np.array([intercept])
        self.n_errors_ = int(np.sum((rows @ coef + intercept > 0) != (codes == 1)))
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute ``X @ coef_[0] + intercept_[0]``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive on the side of ``classes_[1]``.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return rows @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class on each row's side of the hyperplane.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
