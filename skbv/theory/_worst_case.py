"""The search for the distribution with the largest risk at a given empirical risk."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from skbv.theory._cells import (
    compute_cell_risks,
    compute_fair_cell_empirical_risk,
    compute_uniform_empirical_risk,
)
from skbv.theory._relaxation import compute_relaxed_max_risk, find_root

ROUNDING_TOLERANCE = 1e-12


class CellType(NamedTuple):
    """Identical cells. `noise` is the probability of their minority class."""

    n_cells: int
    mass: float
    noise: float


def find_worst_case(
    empirical_risk: float, n_cells: int, n_samples: int
) -> tuple[list[CellType], float, float]:
    """Return the worst distribution found, its expected risk, and an upper bound."""
    uniform_risk = compute_uniform_empirical_risk(n_cells, n_samples)
    if empirical_risk >= uniform_risk * (1 - ROUNDING_TOLERANCE):
        return _make_fair_cells(empirical_risk, n_cells, n_samples), 0.5, 0.5
    upper, relaxed_count = compute_relaxed_max_risk(empirical_risk, n_cells, n_samples)
    # Try the integer counts of fair cells around the optimum of the relaxation.
    fair_counts = range(
        max(math.floor(relaxed_count) - 1, 0),
        min(math.ceil(relaxed_count) + 1, n_cells),
    )
    candidates = [
        cells
        for fair_count in fair_counts
        for cells in _iter_initial_cells(empirical_risk, fair_count, n_cells, n_samples)
    ]
    candidates += [_refine_cells(c, empirical_risk, n_samples) for c in candidates]
    evaluated = [(*_compute_risks(cells, n_samples), cells) for cells in candidates]
    max_risk, worst_cells = max(
        (risk, cells)
        for attained, risk, cells in evaluated
        if math.isclose(attained, empirical_risk, rel_tol=1e-9, abs_tol=1e-15)
    )
    # Where the bound is tight, rounding can put it below the attained risk.
    return worst_cells, max_risk, max(upper, max_risk)


def _compute_risks(cells: list[CellType], n_samples: int) -> tuple[float, float]:
    """Return the expected empirical risk and the expected risk."""
    risks = [compute_cell_risks(cell.mass, cell.noise, n_samples) for cell in cells]
    empirical_risk, risk = np.dot([cell.n_cells for cell in cells], risks)
    return float(empirical_risk), float(risk)


def _make_fair_cells(
    empirical_risk: float, n_cells: int, n_samples: int
) -> list[CellType]:
    """Keep the risk at 1/2, and reach `empirical_risk` by enlarging one cell."""

    def make_cells(largest_mass: float) -> list[CellType]:
        other_mass = (1 - largest_mass) / max(n_cells - 1, 1)
        return [CellType(n_cells - 1, other_mass, 0.5), CellType(1, largest_mass, 0.5)]

    def compute_residual(largest_mass: float) -> float:
        attained, _ = _compute_risks(make_cells(largest_mass), n_samples)
        return empirical_risk * (1 - ROUNDING_TOLERANCE) - attained

    return make_cells(find_root(compute_residual, 1 / n_cells, 1))


def _iter_initial_cells(
    empirical_risk: float, fair_count: int, n_cells: int, n_samples: int
) -> Iterator[list[CellType]]:
    """Yield fair cells, pure cells, and one whose noise attains `empirical_risk`."""
    pure_count = n_cells - fair_count - 1

    def compute_residual(fair_mass: float) -> float:
        cell_risk = compute_fair_cell_empirical_risk(fair_mass, n_samples)
        return empirical_risk - fair_count * cell_risk

    def make_cells(fair_mass: float, max_pure_mass: float) -> list[CellType]:
        remaining_mass = max(1 - fair_count * fair_mass, 0)
        pure_mass = min(max_pure_mass, remaining_mass / (pure_count + 1))
        last_mass = remaining_mass - pure_count * pure_mass
        residual = compute_residual(fair_mass)
        noise = 0.0
        if residual > ROUNDING_TOLERANCE * empirical_risk:
            noise = find_root(
                lambda p: residual - compute_cell_risks(last_mass, p, n_samples)[0],
                1e-100,
                0.5,
            )
        cells = [
            CellType(fair_count, fair_mass, 0.5),
            CellType(pure_count, pure_mass, 0),
            CellType(1, last_mass, noise),
        ]
        return [cell for cell in cells if cell.n_cells]

    max_mass = find_root(compute_residual, 1e-100, 1 / fair_count) if fair_count else 0
    # The risk a (1 - a)^N / 2 of a pure cell peaks at the mass a = 1 / (N + 1).
    yield make_cells(max_mass, 1 / (n_samples + 1))
    # The risk can have a second local maximum, at nearly equal masses.
    yield make_cells(min(max_mass, 1 / n_cells), 1)


def _refine_cells(
    cells: list[CellType], empirical_risk: float, n_samples: int
) -> list[CellType]:
    """Maximize the risk over all masses and noises. The result may be infeasible."""
    counts, masses, noises = map(np.array, zip(*cells, strict=True))

    def make_cells(point: tuple[float, ...]) -> list[CellType]:
        log_scales, new_noises = np.reshape(point, (2, -1))
        new_masses = masses * np.exp(log_scales)
        new_masses /= counts @ new_masses
        return list(map(CellType, counts, new_masses, new_noises, strict=True))

    compute_risks = cache(lambda point: _compute_risks(make_cells(point), n_samples))
    constraint = {
        "type": "eq",
        "fun": lambda point: compute_risks(tuple(point))[0] - empirical_risk,
    }
    max_noise = 0.5 if empirical_risk else 0
    solution = minimize(
        lambda point: -compute_risks(tuple(point))[1],
        np.append(np.zeros(len(cells)), noises),
        method="SLSQP",
        bounds=[(-3, 3)] * len(cells) + [(0, max_noise)] * len(cells),
        constraints=[constraint] if empirical_risk else [],
        options={"ftol": 1e-12, "maxiter": 40},
    )
    return make_cells(tuple(solution.x))
