"""Enumeration of hyperplanes by the points that they rotate about.

With d features and an intercept, the unit normals of the hyperplanes through d - 1
points, the pivots, form a circle. One angular sweep of that circle, which costs one
sort, visits every hyperplane through the pivots and one more point.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, combinations, islice

import numpy as np

_MAX_STEPS = 3 * 10**8


def check_search_size(n_samples: int, n_features: int) -> int:
    """Return the step count of the search, or raise if it exceeds the limit."""
    dimension = max(1, min(n_features, n_samples - 1))
    step_count = math.comb(n_samples, dimension - 1) * (n_samples + dimension**2)
    if step_count > _MAX_STEPS:
        # Decimal formats integers that would overflow a float.
        raise ValueError(
            f"An exact search with {n_samples=} and {n_features=} takes "
            f"{Decimal(step_count):.2e} steps, and the limit is "
            f"{Decimal(_MAX_STEPS):.2e}. Use fewer rows or fewer features."
        )
    return step_count


def iter_pivot_batches(
    n_samples: int, pivot_count: int, batch_size: int
) -> Iterator[np.ndarray]:
    """Yield sets of pivots, such that any `pivot_count` + 1 rows include one set."""
    subsets = combinations(range(n_samples), pivot_count)
    subset_count = math.comb(n_samples, pivot_count)
    for start in range(0, subset_count, 2 * batch_size):
        size = min(2 * batch_size, subset_count - start)
        indices = chain.from_iterable(islice(subsets, size))
        batch = np.fromiter(indices, dtype=np.intp).reshape(size, pivot_count)
        # About half of the subsets suffice. From any pivot_count + 1 indices that are
        # not all odd, one can be dropped so that an even number of odd ones remain.
        odd_counts = (batch % 2).sum(axis=1)
        batch = batch[(odd_counts % 2 == 0) | (odd_counts == pivot_count)]
        if len(batch):
            yield batch
