"""Notes that say what was scored, so that a misspelt label or ID is visible."""

from collections.abc import Sequence

import numpy as np

from skbv._data._dataset import Dataset
from skbv._metrics._base import Metric, get_scored_rows
from skbv._metrics._grouped import WithinGroups
from skbv._metrics._scorer import ScorerMetric
from skbv._problem._problem import Problem
from skbv._utils._notes import Note

_MAX_LISTED_CLASSES = 10


def describe_data(data: Dataset) -> list[Note]:
    """Return notes on the classes and the groups of the training rows."""
    groups = data.target.groups if data.has_user_groups else None
    return describe_targets(data.target.y, data.classes, groups)


def describe_targets(
    y: np.ndarray, classes: np.ndarray | None, group_codes: np.ndarray | None
) -> list[Note]:
    notes = []
    if classes is not None:
        counts = np.bincount(y, minlength=len(classes))[: len(classes)]
        labels = classes.tolist()
        # A misspelt label is rare, so a long list is cut to its rarest classes.
        codes = np.sort(np.argsort(counts, kind="stable")[:_MAX_LISTED_CLASSES])
        listed = ", ".join(f"{labels[code]!r} ({counts[code]})" for code in codes)
        if len(codes) < len(counts):
            listed = f"{len(counts)}, of which the rarest are {listed}"
        notes.append(Note("classes", f"Classes: {listed}."))
    if group_codes is not None:
        sizes = np.unique(group_codes, return_counts=True)[1]
        size_range = " to ".join(map(str, np.unique([sizes.min(), sizes.max()])))
        notes.append(Note("groups", f"Groups: {len(sizes)}, of size {size_range}."))
    return notes


def describe_scoring(metrics: Sequence[Metric], problem: Problem) -> list[Note]:
    """Return notes on the data, and on each choice that a metric's value depends on."""
    return describe_data(problem.data) + describe_metrics(metrics, problem)


def describe_metrics(metrics: Sequence[Metric], problem: Problem) -> list[Note]:
    rows = get_scored_rows(problem)
    classes = problem.data.classes
    is_grouped = problem.evaluation.is_out_of_bag and problem.data.has_user_groups
    names_by_note: dict[tuple[str, str], list[str]] = {}

    def add_note(code: str, template: str, metric: Metric) -> None:
        names_by_note.setdefault((code, template), []).append(metric.name)

    for metric in metrics:
        if metric.positive_code is not None and classes is not None:
            label = classes.tolist()[metric.positive_code]
            add_note("positive_class", f"the positive class is {label!r}", metric)
        weights = problem.evaluation.target.weights
        if np.ptp(weights if metric.weights is None else metric.weights):
            add_note("weighted", "weighted by sample_weight", metric)
        if isinstance(metric, WithinGroups):
            text = "within groups, which are weighted by their information"
            add_note("within_groups", text, metric)
        elif metric.is_ranking and is_grouped:
            add_note("overall", "overall, with rows ranked across groups", metric)
        if isinstance(metric, ScorerMetric) and metric.size_exponent:
            text = f"like a sum over rows, so rescaled to all {len(rows.target)} rows"
            add_note("rescaled", text, metric)
    return [
        Note(code, f"{', '.join(names)}: {text}.")
        for (code, text), names in names_by_note.items()
    ]
