"""The histogram classifier's maximal bias, at any classifier's measured capacity."""

import math

from skbv.theory._cells import compute_uniform_empirical_risk
from skbv.theory._relaxation import compute_relaxed_max_risk, find_root


def estimate_capacity(
    empirical_risk: float, random_label_risk: float, n_samples: int
) -> tuple[float, float]:
    """Return the estimated risk and the effective number of cells.

    `random_label_risk` is the model's mean training error on fair-coin labels.
    The number of cells is that of a histogram classifier with the same error. It
    is fractional, so the bias added is the `upper` value of `max_bias`. Below one
    cell, the number and the bias both fall to zero as that error rises to 1/2.
    """
    n_cells = _estimate_cell_count(random_label_risk, n_samples)
    if empirical_risk >= min(random_label_risk, 0.5):
        risk = 0.5
    elif n_cells <= 1:
        risk = empirical_risk / min(2 * random_label_risk, 1)
    else:
        risk, _ = compute_relaxed_max_risk(empirical_risk, n_cells, n_samples)
    return float(max(risk, empirical_risk)), float(n_cells)


def _estimate_cell_count(random_label_risk: float, n_samples: int) -> float:
    if random_label_risk <= 0:
        return math.inf
    one_cell_risk = compute_uniform_empirical_risk(1, n_samples)
    if random_label_risk >= one_cell_risk:
        return max(0.5 - random_label_risk, 0) / (0.5 - one_cell_risk)
    # A row errs only if it shares its cell, which bounds the number of cells.
    return find_root(
        lambda n_cells: (
            compute_uniform_empirical_risk(n_cells, n_samples) - random_label_risk
        ),
        1,
        min(n_samples / random_label_risk, 1e100),
    )
