"""Plans, which draw the rows of each replicate from a seed and an index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state

from skbv._data._predictions import Resample

type Split = tuple[np.ndarray, np.ndarray]

MAX_SPLITS = 100_000


def check_n_splits(count: int, name: str) -> None:
    if count > MAX_SPLITS:
        raise ValueError(
            f"{name} asks for more than {MAX_SPLITS:,} resamples, which is the limit. "
            "A few hundred are nearly always enough."
        )


def draw_seed(random_state: Any) -> int:
    """Draw the one integer from which all of a run's randomness follows."""
    return int(check_random_state(random_state).randint(2**31 - 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class ResamplingPlan:
    """An indexed sequence of resamples, each of which can be drawn independently.

    ``size`` is the number of resamples, or None if a stopping rule decides it. A plan
    ``is_exchangeable`` if any row or group could have been held out in place of any
    other. Only then may its estimates be combined with those from shuffled rows.
    """

    seed: int
    name: str
    size: int | None = None
    notes: tuple[str, ...] = ()
    has_repeats: bool = False
    is_bootstrap: bool = False
    is_exchangeable: bool = True

    can_redraw: ClassVar[bool] = False
    preserves_labels: ClassVar[bool] = True
    # The fewest resamples from which the Monte Carlo error can be estimated.
    min_auto_size: ClassVar[int] = 0

    def draw(self, index: int, attempt: int = 0) -> Resample:
        raise NotImplementedError

    def describe(self, count: int) -> str:
        suffix = "s" if self.name.endswith("subsample") else " resamples"
        return f"{count} {self.name}{suffix}"

    def make_rng(self, index: int, attempt: int) -> np.random.Generator:
        entropy = np.array([self.seed, index, attempt], dtype=np.uint32)
        return np.random.Generator(np.random.PCG64(entropy))


class Stratum(NamedTuple):
    units: np.ndarray
    draw_count: int


@dataclass(frozen=True, kw_only=True, eq=False)
class RandomPlan(ResamplingPlan):
    """Draws units within strata. A unit is a row, a group or a block of rows."""

    strata: Sequence[Stratum]
    unit_count: int
    row_units: np.ndarray | None = None  # None if each row is a unit.
    block_size: int | None = None  # For overlapping blocks of consecutive rows.

    can_redraw = True

    def with_train_fraction(self, fraction: float) -> Self:
        """Draw from all units, with the variability of this fraction of them."""
        strata = []
        for units, draw_count in self.strata:
            size = fraction * draw_count
            if not self.has_repeats:
                # A mean of k out of n units has a variance proportional to 1/k - 1/n.
                variance = (1 / draw_count - 1 / len(units)) / fraction
                size = 1 / (1 / len(units) + variance)
            strata.append(Stratum(units, max(round(size), 1)))
        return replace(self, strata=strata)

    def draw(self, index: int, attempt: int = 0) -> Resample:
        rng = self.make_rng(index, attempt)
        draws = [self._draw_units(rng, *stratum) for stratum in self.strata]
        units = draws[0] if len(draws) == 1 else np.concatenate(draws)
        return self.make_resample(np.bincount(units, minlength=self.unit_count))

    def make_resample(self, unit_counts: np.ndarray) -> Resample:
        if self.row_units is None:
            return Resample(unit_counts)
        return Resample(unit_counts[self.row_units])

    def _draw_units(
        self, rng: np.random.Generator, units: np.ndarray, draw_count: int
    ) -> np.ndarray:
        if self.block_size is not None:
            # Circular blocks, so that the ends are drawn as often as the middle.
            block_count = -(-draw_count // self.block_size)
            starts = rng.integers(len(units), size=(block_count, 1))
            rows = (starts + np.arange(self.block_size)).ravel()
            return rows[:draw_count] % len(units)
        if not self.has_repeats:
            return rng.choice(units, draw_count, replace=False, shuffle=False)
        indices = rng.integers(len(units), size=draw_count)
        return indices if len(units) == self.unit_count else units[indices]


def make_random_plan(
    row_count: int,
    seed: int,
    *,
    size: int | None = None,
    train_size: float | None = None,
    replace: bool = True,
    strata: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    block_size: int | None = None,
) -> RandomPlan:
    """Return a bootstrap or subsample plan. ``strata`` holds each row's class code."""
    name = "bootstrap" if replace else "subsample"
    is_exchangeable = block_size is None
    row_units = None
    if groups is not None:
        name = f"group {name}"
        row_units = np.unique(groups, return_inverse=True)[1]
    elif block_size is not None:
        name = f"block {name}"
        if not replace:  # Blocks that cannot overlap are groups.
            row_units = np.arange(row_count) // block_size
            if isinstance(train_size, int):
                train_size = max(train_size // block_size, 1)
            block_size = None
    elif strata is not None and replace:
        name = "stratified"
    unit_count = row_count if row_units is None else int(row_units.max()) + 1
    if unit_count < 2:
        raise ValueError(
            "Resampling needs two or more rows, groups or blocks, but "
            f"n_samples={row_count} gives one. Pass more."
        )
    draw_count = _count_draws(train_size, unit_count, replace)
    units_by_stratum = [np.arange(unit_count)]
    if strata is not None:
        units_by_stratum = _stratify_units(strata, row_units)
    fraction = draw_count / unit_count
    return RandomPlan(
        seed=seed,
        name=name,
        size=size,
        has_repeats=replace,
        is_bootstrap=replace and draw_count == unit_count,
        is_exchangeable=is_exchangeable,
        strata=[
            Stratum(units, max(round(fraction * len(units)), 1))
            for units in units_by_stratum
        ],
        unit_count=unit_count,
        row_units=row_units,
        block_size=block_size,
    )


def _count_draws(train_size: float | None, unit_count: int, replace: bool) -> int:
    if train_size is None:
        return unit_count if replace else unit_count // 2
    if not isinstance(train_size, int):
        train_size = max(round(train_size * unit_count), 1)
    if not replace and train_size >= unit_count:
        raise ValueError(
            f"train_size asks for {train_size} of {unit_count} rows or groups without "
            "replacement, so all replicates would be identical. Ask for fewer."
        )
    return train_size


def _stratify_units(
    class_codes: np.ndarray, row_units: np.ndarray | None
) -> list[np.ndarray]:
    """Return the units of each class. A group belongs to its most frequent class."""
    if row_units is not None:
        counts = np.zeros((row_units.max() + 1, class_codes.max() + 1), dtype=int)
        np.add.at(counts, (row_units, class_codes), 1)
        class_codes = counts.argmax(axis=1)
    return [np.flatnonzero(class_codes == code) for code in np.unique(class_codes)]


@dataclass(frozen=True, kw_only=True, eq=False)
class ExplicitPlan(ResamplingPlan):
    """A fixed sequence of splits, whose test rows are not among their training rows."""

    splits: Sequence[Split]
    n_rows: int

    def draw(self, index: int, attempt: int = 0) -> Resample:
        train, test = self.splits[index]
        counts = np.bincount(train, minlength=self.n_rows)
        return Resample(counts, train=train, test=test)


def check_splits(splits: Iterable[Any], row_count: int, name: str) -> list[Split]:
    """Return each split as two arrays of row indices."""
    rows = np.arange(row_count)
    try:
        pairs = [
            (rows[np.asarray(train)], rows[np.asarray(test) if len(test) else []])
            for train, test in islice(splits, MAX_SPLITS + 1)
        ]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must give (train, test) pairs of positions among {row_count} "
            f"rows, but failed with: {error}"
        ) from error
    if not pairs:
        raise ValueError(
            f"{name} gave no splits. A generator runs only once: pass a list."
        )
    check_n_splits(len(pairs), name)
    return pairs
