"""Array operations on stacks of vectors and matrices, one for each replicate."""

from itertools import compress

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from skbv._utils._threads import limit_blas_threads

# Block sizes, in array elements, that fit in the CPU cache and that bound memory use.
CACHE_SIZE = 2**16
MEMORY_SIZE = 2**21
_TIE_TOLERANCE = 1e-9  # Relative. Rounding decides the order of closer scores.


def dot_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the dot products along the last axis."""
    return np.einsum("...i,...i->...", first, second)


def estimate_median(values: np.ndarray) -> np.ndarray:
    """Return an approximate median of each column.

    Subtracting it makes a constant column exactly 0, which a mean would not.
    """
    sample = np.sort(values[:: len(values) // 64 + 1], axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def get_diagonal(matrices: np.ndarray) -> np.ndarray:
    """Return the diagonals, as a writable view."""
    return np.einsum("...ii->...i", matrices)


def add_diagonal(matrices: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    result = matrices.copy()
    get_diagonal(result)[...] += values
    return result


class Cholesky:
    """The factors of symmetric matrices, each plus a diagonal."""

    def __init__(self, matrices: np.ndarray, diagonals: np.ndarray | float) -> None:
        # Transposed, they have the Fortran order in which LAPACK works in place.
        self.factors = add_diagonal(matrices, diagonals).swapaxes(1, 2)
        # SciPy's BLAS threads would compete with those of NumPy's BLAS.
        with limit_blas_threads(matrices.shape[1] > 64):
            statuses = [
                dpotrf(factor, lower=True, clean=False, overwrite_a=True)[1]
                for factor in self.factors
            ]
        is_finite = np.isfinite(get_diagonal(self.factors)).all(axis=1)
        self.is_definite = is_finite & np.equal(statuses, 0)

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Solve for vectors of shape (n_matrices, n, size). NaN where not definite."""
        result = np.array(vectors, order="C")
        pairs = zip(self.factors, result.swapaxes(1, 2), strict=True)
        for factor, solution in compress(pairs, self.is_definite.tolist()):
            dpotrs(factor, solution, lower=True, overwrite_b=True)
        result[~self.is_definite] = np.nan
        return result


def find_best_class(scores: np.ndarray) -> np.ndarray:
    """Return ``scores.argmax(axis=0)``, in a fifth of the time that NumPy takes."""
    best = scores[0].copy()
    codes = np.zeros(scores.shape[1:], np.min_scalar_type(len(scores)))
    for code, score in enumerate(scores[1:], 1):
        # A masked assignment would mispredict its branches.
        np.maximum(codes, (score > best).astype(codes.dtype) * code, out=codes)
        np.maximum(best, score, out=best)
    return codes


def is_best_tied(scores: np.ndarray) -> np.ndarray:
    best = scores.max(axis=0)
    return (scores >= best - _TIE_TOLERANCE * np.abs(best)).sum(axis=0) > 1
