"""The largest expected risk when cell counts may be fractional.

This is the linear programming relaxation of formula 1 in Nedel'ko's paper. Its optimum
has at most three cell types: fair cells (class probability 1/2) of one mass, pure cells
of small mass, and one pure cell with the remaining mass. A search over the mass of the
fair cells therefore solves it.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from skbv.theory._cells import compute_fair_cell_empirical_risk


def find_root(function: Callable[[float], float], lower: float, upper: float) -> float:
    """Return the root of a decreasing function, or the bound that is closest to it.

    The search is on a logarithmic scale, so both bounds must be positive.
    """
    if function(lower) <= 0:
        return lower
    if function(upper) >= 0:
        return upper

    def interpolate(fraction: float) -> float:
        return lower ** (1 - fraction) * upper**fraction

    return interpolate(brentq(lambda t: function(interpolate(t)), 0, 1, xtol=1e-14))


def _compute_max_pure_risk(n_cells: float, total_mass: float, n_samples: int) -> float:
    """Return the largest risk of pure cells, which err only when they are empty.

    A pure cell of mass a contributes a (1 - a)^N / 2, which peaks near a = 1 / N.
    """
    if n_cells <= 0 or total_mass <= 0:
        return 0.0
    mean_mass = min(total_mass / n_cells, 1)
    mass = min(mean_mass, 1 / n_samples)
    if mass < mean_mass:
        # The excess mass goes to cells of mass 1, which are never empty.
        n_cells = n_cells * (1 - mean_mass) / (1 - mass)
    return n_cells * mass * (1 - mass) ** n_samples / 2


def compute_relaxed_max_risk(
    empirical_risk: float, n_cells: float, n_samples: int
) -> tuple[float, float]:
    """Return the largest expected risk, and the number of fair cells that attains it.

    `empirical_risk` must be below that of the uniform distribution.
    """
    if empirical_risk == 0:
        return _compute_max_pure_risk(n_cells, 1, n_samples), 0.0

    def count_fair_cells(mass: float) -> float:
        return empirical_risk / compute_fair_cell_empirical_risk(mass, n_samples)

    def compute_risk(mass: float) -> float:
        count = count_fair_cells(mass)
        pure_risk = _compute_max_pure_risk(n_cells - count, 1 - count * mass, n_samples)
        return count * mass / 2 + pure_risk

    # A smaller mass would leave too few cells to hold the remaining mass.
    min_mass = find_root(
        lambda mass: count_fair_cells(mass) * (1 - mass) - (n_cells - 1),
        1e-3 * min(1 / n_cells, 1 / n_samples),
        1 / n_cells,
    )
    # Pure cells raise the risk only while the fair cells hold few rows.
    max_mass = min(1, max(min_mass, 20 / n_samples))
    solution = minimize_scalar(
        lambda log_mass: -compute_risk(np.exp(log_mass)),
        bounds=np.log([min_mass, max_mass]),
        options={"xatol": 1e-6},
    )
    best_mass = max(min_mass, float(np.exp(solution.x)), max_mass, key=compute_risk)
    return min(compute_risk(best_mass), 0.5), count_fair_cells(best_mass)
