"""Terms that respect splits whose rows are not exchangeable, such as time windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skbv._data._predictions import Resample
from skbv._decomposition._decomposition import Decomposition
from skbv._decomposition._driver import decompose_models
from skbv._decomposition._methods import Method
from skbv._problem._planning import make_resampling_plan
from skbv._problem._problem import Problem
from skbv._resampling._plans import (
    ExplicitPlan,
    RandomPlan,
    ResamplingPlan,
    Split,
    draw_seed,
)
from skbv._resampling._splitters import Bootstrap
from skbv._utils._notes import Note

_AUTO_RESAMPLE_COUNT = 60
_WITHIN_SPLITS_NOTE = Note(
    "within_splits",
    "The terms stay inside the splits: each split's training rows are resampled, and "
    "only its test rows are evaluated.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class _WithinSplitsPlan(ResamplingPlan):
    """Draws ``count_per_split`` resamples from each split's training rows."""

    splits: Sequence[Split]
    split_plans: Sequence[RandomPlan]
    count_per_split: int
    row_count: int

    can_redraw = True

    def draw(self, index: int, attempt: int = 0) -> Resample:
        split_index = index // self.count_per_split
        train, test = self.splits[split_index]
        rows = train[self.split_plans[split_index].draw(index, attempt).train]
        counts = np.bincount(rows, minlength=self.row_count)
        return Resample(counts, train=rows, test=test)


def decompose_within_splits(
    problem: Problem, methods: Sequence[Method], plan: ExplicitPlan
) -> list[dict[str, Decomposition]]:
    """Resample each split's training rows, and evaluate on that split's test rows.

    The splits share the replicates equally, and each gets at least two. ``resampling``
    selects how the training rows are drawn, unless it defines splits of its own.
    """
    check_within_splits(problem)
    options = problem.options
    seed = options.seed
    if type(options.resampling) is Bootstrap:
        total_count = options.resampling.n_splits
        if options.resampling.random_state is not None:
            seed = draw_seed(options.resampling.random_state)
    elif options.scheme is None:
        return decompose_models(problem, methods)
    elif options.n_resamples == "auto":
        total_count = _AUTO_RESAMPLE_COUNT
    else:
        total_count = int(options.n_resamples)
    count_per_split = max(total_count // len(plan.splits), 2)
    split_plans = [_make_split_plan(problem, split, seed) for split in plan.splits]
    # The plan over all rows has the notes on models that split their own rows.
    within_splits = _WithinSplitsPlan(
        seed=seed,
        name=split_plans[0].name,
        size=count_per_split * len(plan.splits),
        notes=(_WITHIN_SPLITS_NOTE, *make_resampling_plan(problem).notes),
        has_repeats=split_plans[0].has_repeats,
        is_exchangeable=False,
        splits=plan.splits,
        split_plans=split_plans,
        count_per_split=count_per_split,
        row_count=len(problem.data),
    )
    return decompose_models(problem, methods, within_splits)


def check_within_splits(problem: Problem) -> None:
    """Reject the scheme that must shuffle all rows."""
    if problem.options.scheme == "disjoint":
        raise ValueError(
            "resampling='disjoint' shuffles all rows, but the splits of cv are not "
            "known to treat them as exchangeable, so the terms could leak. Leave "
            "resampling='auto', or pass a shuffled splitter as cv."
        )


def _make_split_plan(problem: Problem, split: Split, seed: int) -> RandomPlan:
    """Return a plan over a split's training rows, by groups or else by blocks."""
    train, test = split
    target = problem.data.target
    resampling = problem.options.resampling
    groups = None
    # If the test rows continue the training groups, as in a panel, a replicate that
    # lacks some groups would have a harder task than the model has.
    if target.groups is not None and not (
        np.isin(target.groups[test], target.groups[train]).any()
    ):
        groups = target.groups[train]
    if isinstance(resampling, Bootstrap):
        splitter = resampling
    elif resampling == "stratified":
        splitter = Bootstrap(stratify=True)
    else:
        repeats_leak = resampling == "auto" and any(
            m.inner_splitter for m in problem.models
        )
        # The block length that best estimates a variance grows as n ** (1/3).
        block_size = round(len(train) ** (1 / 3))
        splitter = Bootstrap(
            replace=resampling != "subsample" and not repeats_leak,
            block_size=block_size if groups is None and block_size > 1 else None,
        )
    return splitter.make_plan(train, target.y[train], groups, seed)
