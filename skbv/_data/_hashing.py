"""Hashes of rows and of whole arrays that do not depend on the container."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from itertools import batched
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from skbv._data._frames import is_dataframe, iter_column_arrays
from skbv._utils._blocks import iter_blocks

_BLOCK_ELEMENT_COUNT = 2**15


def hash_rows(X: Any, dtypes: Sequence[type] = (float,)) -> np.ndarray:
    """Return 64-bit row hashes of shape (n_dtypes, n_rows).

    A hash is a random linear form of the bit patterns of the row's values, after they
    are rounded to the dtype. Zeros add nothing, so sparse and dense rows agree.
    """
    # Hashes are pickled, and only RandomState promises a stable stream.
    rng = np.random.RandomState(0)
    total = np.zeros((len(dtypes), 1), dtype=np.uint64)
    for table in iter_numeric_tables(X):
        factors = rng.randint(2**64, size=table.shape[1], dtype=np.uint64)
        factors |= np.uint64(1)
        total = total + [_hash_table(table, factors, dtype) for dtype in dtypes]
    return total


def combine_hashes(
    feature_hashes: np.ndarray, y: np.ndarray, dtype: type = float
) -> np.ndarray:
    """Return the hashes of the rows' features together with their targets."""
    # An odd multiplier (2**64 over the golden ratio) separates y from a feature.
    return feature_hashes + hash_rows(y, [dtype])[0] * np.uint64(0x9E3779B97F4A7C15)


def _hash_table(table: Any, factors: np.ndarray, dtype: type) -> np.ndarray:
    if issparse(table):
        terms = _get_bits(table.data, dtype) * factors[table.indices]
        return np.diff(np.append(np.uint64(0), terms.cumsum())[table.indptr])
    return np.concatenate(
        [
            np.einsum("ij,j->i", _get_bits(table[rows], dtype), factors)
            for rows in iter_blocks(len(table), len(factors), _BLOCK_ELEMENT_COUNT)
        ]
    )


def _get_bits(values: np.ndarray, dtype: type) -> np.ndarray:
    if dtype is not float:
        with np.errstate(over="ignore"):
            values = values.astype(dtype)
    values = np.add(values, 0.0, dtype=float)  # Adding zero turns -0.0 into 0.0.
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    # Round numbers differ only in their highest bits, which a product would lose.
    bits ^= bits >> np.uint64(32)
    return bits


def iter_numeric_tables(X: Any) -> Iterator[Any]:
    """Yield the features in blocks of columns, with other values hashed to numbers."""
    if issparse(X):
        table = csr_array(X, dtype=float, copy=True)
        table.sum_duplicates()
        yield table
    elif is_dataframe(X):
        # Short columns are joined, since each table has a fixed overhead.
        block_width = _BLOCK_ELEMENT_COUNT // len(X) + 1
        for columns in batched(iter_column_arrays(X), block_width, strict=False):
            yield np.array([_convert_to_numbers(c) for c in columns], dtype=float).T
    else:
        try:
            rows = np.asarray(X, dtype=None if hasattr(X, "shape") else object)
        except ValueError:  # The rows are arrays of unequal shapes.
            rows = np.fromiter(X, dtype=object)
        yield _convert_to_numbers(rows).reshape(len(rows), -1)


def _convert_to_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return values
    elements = values.ravel().tolist()
    try:
        numbers = {element: _convert_to_number(element) for element in set(elements)}
        converted = np.fromiter(map(numbers.get, elements), float, len(elements))
    except TypeError:  # Lists and dicts are not hashable.
        converted = np.array([_convert_to_number(element) for element in elements])
    return converted.reshape(values.shape)


def _convert_to_number(element: Any) -> float:
    if isinstance(element, Real | np.bool_):
        return float(element)
    text = str(element).encode(errors="replace")
    return float(zlib.crc32(text) << 20 ^ zlib.adler32(text))


def compute_fingerprint(X: Any, y: np.ndarray) -> bytes:
    """Return a digest of some rows and their targets, which depends on their order."""
    return hashlib.blake2b(combine_hashes(hash_rows(X)[0], y).tobytes()).digest()
