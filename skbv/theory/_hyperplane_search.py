"""The floating-point search for the hyperplane with the fewest training errors.

A row is classified correctly if its signed vector z = label * (x, 1) has z @ w > 0. The
search requires z @ w >= _MARGIN instead, with w near unit length. Rounding cannot undo
that margin, and duplicate or collinear rows need no special case: a set of rows that
is separable is also separable with the pivots held at a fixed margin.
"""

import numpy as np
from scipy.linalg import qr
from scipy.optimize import nnls

from skbv.theory._pivots import check_search_size, iter_pivot_batches

_MARGIN = 6 * np.finfo(float).eps
# Larger, so that rows collinear with the pivots exceed _MARGIN despite rounding.
_PIVOT_MARGIN = 2 * _MARGIN
_BATCH_ELEMENT_COUNT = 2**14


def find_best_hyperplane(
    X: np.ndarray, is_positive: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the coefficients and intercept of a hyperplane with the fewest errors."""
    is_varying = X.min(axis=0) < X.max(axis=0)
    check_search_size(len(X), int(is_varying.sum()))
    signs = np.where(is_positive, 1.0, -1.0)[:, np.newaxis]
    signed_rows = signs * np.column_stack([X[:, is_varying], np.ones(len(X))])

    def mark_correct_rows(weights: np.ndarray) -> np.ndarray:
        return (X @ weights[:-1] + weights[-1] > 0) == is_positive

    is_used = np.append(is_varying, True)
    searched = np.zeros(len(is_used))
    searched[is_used] = (
        _search_weights(signed_rows) if is_varying.any() else signs.sum()
    )
    centered = np.zeros(len(is_used))
    centered[is_used] = _maximize_margin(
        X[:, is_varying], signs, mark_correct_rows(searched)
    )
    # The maximum-margin solution is less precise, so keep it only if it is no worse.
    weights = max(centered, searched, key=lambda w: mark_correct_rows(w).sum())
    return weights[:-1], weights[-1]


def _search_weights(rows: np.ndarray) -> np.ndarray:
    """Return weights that have a positive product with as many rows as possible."""
    exponents = _compute_column_exponents(rows)
    rows = np.ldexp(rows, -exponents)  # Scaling by powers of two is exact.
    rows = np.ldexp(rows, -np.frexp(abs(rows).max(axis=1, keepdims=True))[1])
    columns = _select_independent_columns(rows)
    weights = np.zeros(rows.shape[1])
    rows = rows[:, columns]
    row_count, rank = rows.shape
    check_search_size(row_count, rank - 1)
    best_count = 0
    batch_size = 1 + _BATCH_ELEMENT_COUNT // (row_count + rank**2)
    for pivots in iter_pivot_batches(row_count, rank - 2, batch_size):
        planes, offsets = _compute_normal_planes(rows[pivots])
        if len(planes):
            correct_count, normal = _sweep_normals(rows, planes, offsets)
            if correct_count > best_count:
                best_count = correct_count
                weights[columns] = normal
        if best_count == row_count:
            break
    return np.ldexp(weights, -exponents)


def _compute_column_exponents(rows: np.ndarray) -> np.ndarray:
    """Return each column's mean binary exponent, a scale that is robust to outliers."""
    exponents = np.frexp(rows)[1]
    mean = exponents.mean(axis=0, where=rows != 0).round().astype(int)
    return np.maximum(mean, np.frexp(abs(rows).max(axis=0))[1] - 30)


def _select_independent_columns(rows: np.ndarray) -> np.ndarray:
    r, order = qr(rows, mode="r", pivoting=True)
    rank = np.sum(abs(r.diagonal()) > _MARGIN * np.sqrt(len(rows)))
    return order[: max(rank, 2)]


def _compute_normal_planes(pivots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each set of pivots, a basis of its null space and an offset.

    Added to any normal in that plane, the offset puts each pivot at _PIVOT_MARGIN.
    """
    pivot_count = pivots.shape[1]
    q, r = np.linalg.qr(pivots.swapaxes(1, 2), mode="complete")
    is_full_rank = (abs(r.diagonal(axis1=1, axis2=2)) > _MARGIN).all(axis=1)
    q = q[is_full_rank]
    r = r[is_full_rank, :pivot_count]
    margins = np.full((len(q), pivot_count, 1), _PIVOT_MARGIN)
    offsets = q[..., :pivot_count] @ np.linalg.solve(r.swapaxes(1, 2), margins)
    # A long offset would add more rounding error than the margin allows for.
    is_short = np.linalg.norm(offsets[..., 0], axis=1) < 0.5
    return q[is_short, :, pivot_count:], offsets[is_short, :, 0]


def _sweep_normals(
    rows: np.ndarray, planes: np.ndarray, offsets: np.ndarray
) -> tuple[int, np.ndarray]:
    """Return the largest count of correct rows in these planes, and its normal."""
    x = planes[..., 0] @ rows.T
    y = planes[..., 1] @ rows.T
    # A row is correct on the arc where cos(angle - arctan2(y, x)) >= min_cosine.
    radii = np.sqrt(x**2 + y**2) + np.finfo(float).tiny
    min_cosines = (_MARGIN - offsets @ rows.T) / radii
    arc_centers = np.arctan2(y, x)
    half_widths = np.arccos(min_cosines.clip(-1, 1))
    starts = arc_centers - half_widths
    ends = arc_centers + half_widths
    start_wraps = starts < -np.pi
    end_wraps = ends > np.pi
    starts[start_wraps] += 2 * np.pi
    ends[end_wraps] -= 2 * np.pi
    initial_counts = np.sum(start_wraps | end_wraps | (min_cosines <= -1), axis=1)
    # Empty arcs and full circles never change the count.
    increments = (abs(min_cosines) < 1).astype(np.int8)
    angles = np.hstack([starts, ends])
    order = angles.argsort(axis=1)
    changes = np.take_along_axis(np.hstack([increments, -increments]), order, axis=1)
    counts = initial_counts[:, np.newaxis] + changes.cumsum(axis=1)
    plane, event = np.unravel_index(counts.argmax(), counts.shape)
    event_angles = angles[plane, order[plane]]
    event_angles = np.append(event_angles, event_angles[0] + 2 * np.pi)
    angle = (event_angles[event] + event_angles[event + 1]) / 2
    normal = planes[plane] @ [np.cos(angle), np.sin(angle)] + offsets[plane]
    return int(counts[plane, event]), normal


def _maximize_margin(
    X: np.ndarray, signs: np.ndarray, is_correct: np.ndarray
) -> np.ndarray:
    """Return the weights that separate the correct rows with the largest margin."""
    center = X.min(axis=0) / 2 + X.max(axis=0) / 2
    scale = np.ptp(X, axis=0)
    rows = signs * np.column_stack([(X - center) / scale, np.ones(len(X))])
    rows = rows[is_correct]
    # The normal points at the point of the rows' convex hull nearest to the origin.
    system = np.vstack([rows.T, np.ones(len(rows))])
    try:
        hull_weights, _ = nnls(system, np.append(np.zeros(rows.shape[1]), 1))
    except RuntimeError:  # No convergence: the caller keeps the searched weights.
        return np.zeros(rows.shape[1])
    normal = hull_weights @ rows
    normal /= np.linalg.norm(normal) or 1
    coef = normal[:-1] / scale
    return np.append(coef, normal[-1] - coef @ center)
