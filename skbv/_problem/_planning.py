"""From the ``resampling`` argument to a plan."""

from dataclasses import replace

import numpy as np

from skbv._problem._problem import Problem
from skbv._resampling._plans import RandomPlan, ResamplingPlan, draw_seed
from skbv._resampling._splits import make_explicit_plan, run_splitter
from skbv._resampling._splitters import Bootstrap
from skbv._utils._notes import Note
from skbv._utils._warnings import emit_warning


def make_resampling_plan(problem: Problem) -> ResamplingPlan:
    """Return the plan that ``resampling`` asks for. For ``"auto"``, it has no size."""
    options = problem.options
    options.require_resamples()
    inner_splitter = next(
        (m.inner_splitter for m in problem.models if m.inner_splitter), None
    )
    if options.scheme is None:
        plan = _make_splitter_plan(problem)
    else:
        plan = _make_scheme_plan(problem, inner_splitter)
    if inner_splitter and plan.has_repeats:
        note = Note(
            "repeats_leak",
            f"{inner_splitter} splits its own training rows, and the bootstrap's "
            "repeats leak across that split. resampling='subsample' avoids this.",
        )
        plan = replace(plan, notes=(note,))
        emit_warning(note)
    if options.train_fraction < 1:
        if not isinstance(plan, RandomPlan):
            raise ValueError(
                f"resampling={plan.name!r} fixes the size of the training sets. "
                "Pass the name of a scheme, or a Bootstrap."
            )
        plan = plan.with_train_fraction(options.train_fraction)
    if plan.size == 1:
        raise ValueError(
            f"resampling={options.resampling!r} gives one split, and a variance needs "
            "at least two."
        )
    return plan


def make_full_size_error(task: str) -> ValueError:
    return ValueError(
        f"{task} needs replicates of full size, but resampling='disjoint' fits them on "
        "subsets of the rows. Use resampling='bootstrap'."
    )


def _make_scheme_plan(problem: Problem, inner_splitter: str | None) -> RandomPlan:
    data = problem.data
    options = problem.options
    if options.scheme == "disjoint":
        raise make_full_size_error("This estimate")
    if options.scheme == "seed":
        raise ValueError(
            "This estimate needs replicates of different rows, but resampling='seed' "
            "fits each on all rows. Use resampling='bootstrap'."
        )
    if options.scheme == "stratified" and data.classes is None:
        raise ValueError(
            "resampling='stratified' needs classes, but the model is a regressor. Use "
            "resampling='bootstrap'."
        )
    notes: tuple[Note, ...] = ()
    if options.scheme == "auto" and inner_splitter:
        message = (
            f"{inner_splitter} splits its own training rows, where a bootstrap's "
            "repeats would leak, so each replicate is fitted on a subsample of half."
        )
        notes = (Note("subsampled", message),)
    splitter = Bootstrap(
        replace=not notes and options.scheme != "subsample",
        stratify=options.scheme == "stratified",
    )
    plan = splitter.make_plan(data.X, data.target.y, data.target.groups, options.seed)
    size = None if options.n_resamples == "auto" else int(options.n_resamples)
    return replace(plan, size=size, notes=notes)


def _make_splitter_plan(problem: Problem) -> ResamplingPlan:
    data = problem.data
    splitter = problem.options.resampling
    seed = problem.options.seed
    if type(splitter) is Bootstrap:
        if splitter.random_state is not None:
            seed = draw_seed(splitter.random_state)
        return splitter.make_plan(data.X, data.y, data.groups, seed)
    if not hasattr(splitter, "split"):
        return make_explicit_plan(splitter, len(data), seed, "given")
    splits = run_splitter(splitter, data.X, data.y, data.groups, seed)
    plan = make_explicit_plan(splits, len(data), seed, type(splitter).__name__)
    groups = data.target.groups
    if groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in plan.splits
    ):
        raise ValueError(
            f"resampling={splitter!r} cuts through groups, which would hide variance. "
            "Use a splitter for groups, such as GroupShuffleSplit."
        )
    return plan
