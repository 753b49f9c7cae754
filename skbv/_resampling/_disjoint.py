"""The subsamples on which ``resampling="disjoint"`` fits its replicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Literal, NamedTuple

import numpy as np

from skbv._data._dataset import Dataset
from skbv._data._predictions import Resample
from skbv._resampling._plans import MAX_SPLITS, RandomPlan, Stratum, make_random_plan

MIN_UNITS = 9
SMALL = 1 / 3
MIDDLE = 2 / 3
# Larger subsamples differ too little from each other, so the terms are extrapolated.
_MAX_SUBSAMPLE_FRACTION = 4 / 5
# A class with fewer rows or groups would often be missing from a random third.
_RARE_CLASS_SIZE = 12
_MAX_DISJOINT_SUBSAMPLES = 10
# Without test rows, two disjoint subsamples must leave this fraction to predict.
_MIN_HELD_OUT_FRACTION = 0.1
_ATTEMPTS_WITH_REPEATS = 2
_MIN_PLAN_SIZE = 20

type Kind = Literal["small", "middle", "bootstrap", "twin"]


class Subsample(NamedTuple):
    """A ``fraction`` of the units, from offset ``start`` of a random permutation.

    Subsamples with the same ``draw_index`` use the same permutation, so the small ones
    are disjoint. A twin has the rows of that bootstrap resample, without the repeats.
    """

    kind: Kind
    draw_index: int
    start: float = 0
    fraction: float = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class DisjointPlan(RandomPlan):
    """Draws the replicates for the terms at ``train_fraction`` of the rows.

    The replicates follow ``prefix`` once and then ``cycle`` repeatedly, so that a run
    that stops early has each kind.
    """

    train_fraction: float
    prefix: Sequence[Subsample]
    cycle: Sequence[Subsample]

    min_auto_size = 32

    @property
    def unit_name(self) -> str:
        return "rows" if self.row_units is None else "groups"

    @property
    def is_extrapolated(self) -> bool:
        return self.train_fraction > _MAX_SUBSAMPLE_FRACTION

    @cached_property
    def kinds(self) -> set[Kind]:
        return {subsample.kind for subsample in self.cycle}

    def get_subsample(self, index: int) -> Subsample:
        """Return a replicate's subsample. Draw indices start at 0 for each kind."""
        if index < len(self.prefix):
            return self.prefix[index]
        cycle_count, offset = divmod(index - len(self.prefix), len(self.cycle))
        subsample = self.cycle[offset]
        prefix_draws, cycle_draws = (
            len({each.draw_index for each in sequence if each.kind == subsample.kind})
            for sequence in (self.prefix, self.cycle)
        )
        draw_index = prefix_draws + cycle_count * cycle_draws + subsample.draw_index
        return subsample._replace(draw_index=draw_index)

    def draw(self, index: int, attempt: int = 0) -> Resample:
        kind, draw_index, start, fraction = self.get_subsample(index)
        if kind in ("bootstrap", "twin"):
            counts = super().draw(draw_index, attempt).counts
            # Some models, such as a Gaussian process, can fail on repeated rows.
            keeps_repeats = kind == "bootstrap" and attempt < _ATTEMPTS_WITH_REPEATS
            return Resample(counts if keeps_repeats else np.minimum(counts, 1))
        # No bootstrap resample has so high an index, so the streams are independent.
        order = self._permute_units(self.make_rng(MAX_SPLITS + draw_index, attempt))
        # Round halves up, whatever the floating-point error of the product.
        ends = (int(end * self.unit_count + 0.501) for end in (start, start + fraction))
        counts = np.zeros(self.unit_count, dtype=int)
        counts[order.take(np.arange(*ends), mode="wrap")] = 1
        return self.make_resample(counts)

    def _permute_units(self, rng: np.random.Generator) -> np.ndarray:
        """Return the units in a random order, with each stratum evenly spaced."""
        if len(self.strata) == 1:
            return rng.permutation(self.unit_count)
        keys = np.empty(self.unit_count)
        for units, _ in self.strata:
            keys[units] = (rng.permutation(len(units)) + rng.random()) / len(units)
        return np.argsort(keys)


def make_disjoint_plan(
    data: Dataset,
    seed: int,
    *,
    size: int | None = None,
    train_fraction: float = 1.0,
    has_test_rows: bool = False,
    repeats_leak: bool = False,
) -> DisjointPlan:
    """Return the plan for the terms at ``train_fraction`` of the rows.

    Up to half the rows, it draws disjoint subsamples of that size. Up to four fifths,
    it draws overlapping ones, and thirds that measure how much variance the overlap
    hides. Above that, it draws thirds, two thirds and bootstrap resamples.
    """
    if data.unit_count < MIN_UNITS:
        unit_name = "rows" if data.groups is None else "groups"
        raise ValueError(
            f"resampling='disjoint' needs {MIN_UNITS} or more {unit_name} to split in "
            f"three, but there are {data.unit_count}. Pass more, or use the bootstrap."
        )
    class_codes = None if data.classes is None else data.target.y
    bootstrap = make_random_plan(
        len(data), seed, strata=class_codes, groups=data.target.groups
    )
    fraction = max(round(train_fraction * data.unit_count), 1) / data.unit_count
    held_out_fraction = 0 if has_test_rows else _MIN_HELD_OUT_FRACTION
    prefix: list[Subsample] = []
    if 2 * fraction <= 1 - held_out_fraction:
        cycle = _make_disjoint_subsamples(fraction)
    elif fraction <= _MAX_SUBSAMPLE_FRACTION:
        cycle = _make_overlapping_subsamples(fraction)
    elif repeats_leak:
        cycle = _make_overlapping_subsamples(MIDDLE)
    else:
        prefix, cycle = _make_full_size_schedule()
    return DisjointPlan(
        seed=seed,
        name="disjoint",
        size=None if size is None else max(size, _MIN_PLAN_SIZE),
        has_repeats=True,
        # A model's inner stratified splits need every class.
        strata=bootstrap.strata if repeats_leak else _merge_common(bootstrap.strata),
        unit_count=bootstrap.unit_count,
        row_units=bootstrap.row_units,
        train_fraction=fraction,
        prefix=prefix,
        cycle=cycle,
    )


def _merge_common(strata: Sequence[Stratum]) -> list[Stratum]:
    """Merge the common classes, whose proportions vary between training sets."""
    common = [units for units, _ in strata if len(units) >= _RARE_CLASS_SIZE]
    merged = [units for units, _ in strata if len(units) < _RARE_CLASS_SIZE]
    if common:
        merged.append(np.sort(np.concatenate(common)))
    return [Stratum(units, len(units)) for units in merged]


def _make_disjoint_subsamples(fraction: float, draw_index: int = 0) -> list[Subsample]:
    count = min(int(1 / fraction + 1e-9), _MAX_DISJOINT_SUBSAMPLES)
    return [
        Subsample("small", draw_index, i * fraction, fraction) for i in range(count)
    ]


def _make_overlapping_subsamples(
    fraction: float, draw_index: int = 0
) -> list[Subsample]:
    """Return three thirds, and the fewest of this size that hold out every row."""
    count = ceil(1 / (1 - fraction) - 1e-9)
    return _make_disjoint_subsamples(SMALL, draw_index) + [
        Subsample("middle", draw_index, (i + 1) / count, fraction) for i in range(count)
    ]


def _make_full_size_schedule() -> tuple[list[Subsample], list[Subsample]]:
    """Return a prefix of 32 replicates, and a cycle of mostly bootstrap resamples."""
    splits = [_make_overlapping_subsamples(MIDDLE, i) for i in range(4)]
    resamples = [Subsample("bootstrap", i) for i in range(16)]
    prefix = [*splits[0], *splits[1]]
    for resample in resamples[:2]:
        prefix += [resample, resample._replace(kind="twin")]
    prefix += [*resamples[2:6], *splits[2], *splits[3]]
    return prefix, [*resamples[:10], *splits[0], *resamples[10:]]
