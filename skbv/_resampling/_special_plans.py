"""Plans that keep nearly all rows: leave-out plans, seeds, and random labels."""

from dataclasses import dataclass

import numpy as np

from skbv._data._predictions import Resample
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._notes import Note


@dataclass(frozen=True, kw_only=True, eq=False)
class LeaveOutPlan(ResamplingPlan):
    """Resample ``i`` lacks the one or two units in ``left_out[i]``."""

    units: np.ndarray
    left_out: np.ndarray

    def draw(self, index: int, attempt: int = 0) -> Resample:
        first, last = self.left_out[index, [0, -1]]
        return Resample(((self.units != first) & (self.units != last)).astype(np.intp))


def make_leave_out_plan(
    units: np.ndarray, left_out: np.ndarray, seed: int
) -> LeaveOutPlan:
    name = "leave-one-out" if left_out.shape[1] == 1 else "leave-pair-out"
    return LeaveOutPlan(
        seed=seed, name=name, size=len(left_out), units=units, left_out=left_out
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class RandomLabelPlan(ResamplingPlan):
    """Keeps every row, and draws each binary label uniformly at random."""

    n_rows: int
    name: str = "random labels"

    can_redraw = True
    preserves_labels = False

    def draw(self, index: int, attempt: int = 0) -> Resample:
        codes = self.make_rng(index, attempt).integers(2, size=self.n_rows)
        return Resample(np.ones(self.n_rows, dtype=np.intp), codes)


@dataclass(frozen=True, kw_only=True, eq=False)
class SeedPlan(ResamplingPlan):
    """Keeps every row, so that the replicates differ only in their seeds."""

    row_count: int
    name: str = "seed"
    notes: tuple[str, ...] = (
        Note(
            "seeds_only",
            "The replicates differ only in their seeds, which replace the model's own. "
            "Variation between training sets is not measured.",
        ),
    )

    def draw(self, index: int, attempt: int = 0) -> Resample:
        return Resample(np.ones(self.row_count, dtype=np.intp))

    def describe(self, count: int) -> str:
        return f"{count} fits with different seeds to all"
