"""The rows of a linear model, read once into the columns of a basis."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from skbv._backends._base import UnsupportedConfigurationError
from skbv._backends._requirements import (
    get_fit_weights,
    require,
    require_plain_pipeline,
)
from skbv._backends.linear._matrix import DesignMatrix
from skbv._backends.preprocessing._basis import (
    Basis,
    NumericBasis,
    make_mixed_basis,
    to_dense,
)
from skbv._backends.preprocessing._trace import SCALER_CONSTRAINTS
from skbv._estimators._components import split_pipeline
from skbv._problem._problem import Problem


class Design:
    """The training and evaluation rows of a linear model, which may be a pipeline.

    With ``has_unknown_rows``, the replicates will also predict other rows.
    """

    def __init__(self, problem: Problem, has_unknown_rows: bool) -> None:
        data = problem.data
        X_test = problem.evaluation.X
        require(not data.pairwise, "X is a precomputed kernel")
        weights_key = _get_weights_key(problem.model.estimator)
        self.weights = get_fit_weights(data, weights_key)
        steps, model = split_pipeline(problem.model.estimator)
        self.offset = 1 if model.fit_intercept else 0
        self.is_preprocessed = bool(steps)
        self.is_mixed = not all(type(step) in SCALER_CONSTRAINTS for step in steps)
        basis: Basis
        try:
            if self.is_mixed:
                basis, self.table = make_mixed_basis(steps, data.X, self.offset)
            else:
                basis = NumericBasis(steps, data.X, self.offset)
                self.table = to_dense(basis.read(data.X))
            is_test_new = X_test is not None and X_test is not data.X
            self.test_table = basis.read(X_test) if is_test_new else self.table
        except (TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise UnsupportedConfigurationError(
                f"the rows cannot be read as a table ({cause})"
            ) from error
        self.basis = basis
        dtype = basis.dtype
        is_supported = dtype in (float, np.float32) or dtype.kind in "iub"
        require(is_supported, f"X has dtype {dtype}")
        require(
            self.offset or not basis.group_by_scalers(),
            "a scaler precedes a model without an intercept",
        )
        self.epsilon = float(np.finfo(dtype if dtype == np.float32 else float).eps)
        # A sum of squares below this fraction of its terms has lost too many digits.
        self.resolution = 1e-4 if dtype == np.float32 else 1e-7
        self.width = basis.width
        self.training_width = basis.training_width
        self.all_rows = np.ones((1, len(self)), dtype=np.intp)
        self.matrix = DesignMatrix(basis, self.table)
        self.is_mostly_zero = self.is_mixed or self.matrix.density.mean() < 0.5
        # Marks the slots whose imputed value may be needed.
        self.may_be_missing = np.full(len(basis.slots), has_unknown_rows)
        for table in (self.table, self.test_table) if self.is_mixed else ():
            self.may_be_missing |= np.isnan(table).any(axis=0)
        self._orders: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.table)

    def expand(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return some training rows, with shape (n_rows, training_width)."""
        return self.basis.expand(self.table[rows], self.training_width).T

    def get_order(self, slot_index: int) -> np.ndarray:
        """Return the rows sorted by one slot's value, with missing values last."""
        if slot_index not in self._orders:
            self._orders[slot_index] = np.argsort(self.table[:, slot_index])
        return self._orders[slot_index]

    def apply_weights(self, counts: np.ndarray) -> np.ndarray:
        return counts if self.weights is None else counts * self.weights

    @cached_property
    def full_moments(self) -> np.ndarray:
        """The columns' sums and sums of squares, without the fit weights."""
        return self.matrix.compute_moments(self.all_rows)


def _get_weights_key(estimator: Any) -> str:
    """Return the fit parameter that sets the last step's ``sample_weight``."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        require_plain_pipeline(estimator)
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    # With routing, the steps' own requests decide which of them get the weights.
    is_routed = prefix and get_config()["enable_metadata_routing"]
    return "" if is_routed else f"{prefix}sample_weight"
