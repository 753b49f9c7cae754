"""Products with rows in the columns of a basis, for many replicates at once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from skbv._backends._algebra import CACHE_SIZE, MEMORY_SIZE
from skbv._backends.preprocessing._basis import Basis
from skbv._utils._blocks import iter_blocks

_BLOCK_ROW_COUNT = 2048
# A sparse product pays for columns up to this density, if there are enough of them.
_MAX_SPARSE_DENSITY = 0.08
_MIN_SPARSE_COLUMNS = 24


class _Block(NamedTuple):
    """Some rows. Both parts have shape (n_columns, n_rows)."""

    rows: slice
    dense: np.ndarray
    sparse: Any  # None, if no column is sparse.


class DesignMatrix:
    """The training rows, with the columns of low density in a sparse matrix."""

    def __init__(self, basis: Basis, table: Any) -> None:
        self._basis = basis
        self._get_columns = table
        self.width = basis.training_width
        sample = basis.expand(table[:: table.shape[0] // 256 + 1], self.width)
        self.density = np.count_nonzero(sample, axis=1) / sample.shape[1]
        is_sparse = self.density < _MAX_SPARSE_DENSITY
        is_sparse &= is_sparse.sum() >= _MIN_SPARSE_COLUMNS
        self._dense = np.flatnonzero(~is_sparse)
        self._sparse = np.flatnonzero(is_sparse)
        self._blocks = []
        for rows in iter_blocks(table.shape[0], 1, _BLOCK_ROW_COUNT):
            if is_sparse.any():
                columns = basis.expand_sparse(table[rows], self.width).T.tocsr()
                parts = columns[self._dense].toarray(), columns[self._sparse]
            else:
                parts = basis.expand(table[rows], self.width), None
            self._blocks.append(_Block(rows, *parts))

    def compute_moments(self, weights: np.ndarray) -> np.ndarray:
        """Return the columns' sums and sums of squares, for each row of weights."""
        moments = np.zeros((2, self.width, len(weights)))
        for rows, dense, sparse in self._blocks:
            part = weights[:, rows].T.astype(float, "K" if sparse is None else "C")
            moments[:, self._dense] += dense @ part, dense**2 @ part
            if sparse is not None:
                moments[:, self._sparse] += sparse @ part, sparse.power(2) @ part
        return moments.swapaxes(1, 2)

    def compute_scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Return (n_scores, n_rows) for coefficients of shape (n_scores, width)."""
        parts = []
        for _, dense, sparse in self._blocks:
            parts.append(coefficients[:, self._dense] @ dense)
            if sparse is not None:
                parts[-1] += (sparse.T @ coefficients[:, self._sparse].T).T
        return np.concatenate(parts, axis=1)

    def compute_gradients(
        self,
        coefficients: np.ndarray,
        differentiate: Callable[[slice, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return the gradients of a sum over the rows of a function of their scores.

        Coefficients and gradients are (n_replicates, n_scores, width). The function's
        derivative gets scores as (n_scores, n_rows, n_replicates), and may overwrite
        them.
        """
        transposed = coefficients.transpose(1, 2, 0)
        on_dense = transposed.take(self._dense, axis=1)
        on_sparse = transposed.take(self._sparse, axis=1)
        gradients = np.zeros(transposed.shape)
        for rows, dense, sparse in self._blocks:
            scores = dense.T @ on_dense
            for index in range(0 if sparse is None else len(scores)):
                scores[index] += sparse.T @ on_sparse[index]
            derivatives = differentiate(rows, scores)
            gradients[:, self._dense] += dense @ derivatives
            for index in range(0 if sparse is None else len(scores)):
                gradients[index, self._sparse] += sparse @ derivatives[index]
        return np.ascontiguousarray(gradients.transpose(2, 0, 1))

    def compute_gram(
        self, weights: np.ndarray, Y: np.ndarray | None = None
    ) -> np.ndarray:
        """Return one weighted Gram matrix, with ``Y`` as its last columns."""
        width = self.width + (0 if Y is None else Y.shape[1])
        end = width - len(self._sparse)
        gram = np.zeros((width, width))
        for rows, dense, sparse in self._blocks:
            root_weights = np.sqrt(weights[rows])
            dense = dense if Y is None else np.concatenate([dense, Y[rows].T])
            dense = dense * root_weights
            if sparse is not None:
                sparse = sparse.copy()
                sparse.data *= root_weights[sparse.indices]
                gram[end:, :end] += sparse @ dense.T
                gram[end:, end:] += (sparse @ sparse.T).toarray()
            elif not root_weights.all():
                dense = dense.compress(root_weights > 0, axis=1)
            gram[:end, :end] += dense @ dense.T
        gram[:end, end:] = gram[end:, :end].T
        order = np.argsort(np.r_[self._dense, self.width : width, self._sparse])
        return gram.take(order, axis=0).take(order, axis=1)

    def iter_grams(
        self, weights: np.ndarray, Y: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield a few replicates at a time, and their Gram matrices."""
        output_count = 0 if Y is None else Y.shape[1]
        density = np.append(self.density, np.ones(output_count))
        width = len(density)
        # An indicator that is mostly one is replaced by its sparser complement.
        is_frequent = self._basis.is_binary & (self.density > 0.5)
        flipped = np.flatnonzero(is_frequent[1:]) + 1 if self._basis.offset else []
        density[flipped] = 1 - density[flipped]
        order = np.argsort(-density, kind="stable")
        dense_count = int(np.sum(density > 0.5))
        # Where each entry of a matrix lies in the packed lower triangle, in this order.
        ranks = np.argsort(order)
        larger = np.maximum.outer(ranks, ranks)
        packed_indices = larger * (larger + 1) // 2 + np.minimum.outer(ranks, ranks)
        for block in iter_blocks(len(weights), width**2, 8 * MEMORY_SIZE):
            block_weights = weights[block]
            # Multiplying each pair of columns once pays only for many replicates.
            is_packed = len(block_weights) > max(4, dense_count / 2)
            if is_packed:
                packed = self._sum_pairs(block_weights, Y, flipped, order, dense_count)
            for part in iter_blocks(len(block_weights), width**2, 4 * CACHE_SIZE):
                if is_packed:
                    grams = packed[part].take(packed_indices, axis=1)
                    grams[:, flipped] = grams[:, :1] - grams[:, flipped]
                    grams[..., flipped] = grams[..., :1] - grams[..., flipped]
                else:
                    grams = np.array(
                        [self.compute_gram(w, Y) for w in block_weights[part]]
                    )
                yield slice(block.start + part.start, block.start + part.stop), grams

    def _sum_pairs(
        self,
        weights: np.ndarray,
        Y: Any,
        flipped: Any,
        order: np.ndarray,
        dense_count: int,
    ) -> np.ndarray:
        """Return the packed lower triangles of Gram matrices, densest column first."""
        starts = np.cumsum(range(len(order) + 1))
        sums = np.zeros((len(weights), starts[-1]))
        pair_count = starts[dense_count]
        for rows in iter_blocks(weights.shape[1], 1, 2 * _BLOCK_ROW_COUNT):
            columns = self._basis.expand(self._get_columns[rows], self.width)
            columns[flipped] = 1 - columns[flipped]
            columns = (columns if Y is None else np.vstack([columns, Y[rows].T]))[order]
            row_weights = weights[:, rows].T.astype(float, order="C")
            for part in iter_blocks(len(row_weights), pair_count, CACHE_SIZE, 256):
                products = np.empty((pair_count, part.stop - part.start))
                for index in range(dense_count):
                    out = products[starts[index] : starts[index + 1]]
                    np.multiply(columns[: index + 1, part], columns[index, part], out)
                sums[:, :pair_count] += row_weights[part].T @ products.T
            # Any other column is multiplied only on the rows where it is not zero.
            by_row = columns.T.copy() if dense_count < len(order) else columns.T
            for index in range(dense_count, len(order)):
                nonzero = np.flatnonzero(columns[index] != 0)
                values = by_row[nonzero, : index + 1]
                if not (values[:, -1] == 1).all():
                    values = values * values[:, -1:]
                products = row_weights.take(nonzero, axis=0).T @ values
                sums[:, starts[index] : starts[index + 1]] += products
        return sums
