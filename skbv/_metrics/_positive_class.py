"""Which class a metric treats as positive."""

from dataclasses import replace
from typing import Any

import numpy as np

from skbv._metrics._probes import is_close, score_probe
from skbv._metrics._scorer import ScorerMetric


def encode_pos_label(pos_label: Any, classes: np.ndarray | None) -> int | None:
    """Return the class code of ``pos_label``, or None if it is not given."""
    if pos_label is None:
        return None
    labels = [] if classes is None else classes.tolist()
    if len(labels) != 2:
        actual = f"{len(labels)} classes" if labels else "a numeric target"
        raise ValueError(
            f"pos_label={pos_label!r} requires a classifier of two classes, but y has "
            f"{actual}. Omit pos_label."
        )
    if np.ndim(pos_label) or pos_label not in labels:
        raise ValueError(f"pos_label must be one of {labels}; got {pos_label!r}.")
    return labels.index(pos_label)


def make_missing_label_error(metric_name: str, labels: list[Any]) -> ValueError:
    return ValueError(
        f"metric={metric_name!r} needs a positive class, and the default label 1 is "
        f"not among the classes {labels}. Pass pos_label={labels[0]!r} or "
        f"pos_label={labels[1]!r}."
    )


def set_positive_class(
    scorer: ScorerMetric, positive_code: int | None, *, is_builtin: bool
) -> ScorerMetric:
    """Return a binary scorer with its positive class, if its score depends on one.

    A scorer takes the label 1 as positive by default. It is applied to another class
    by passing that class as 1, and the other as 0.
    """
    assert scorer.labels is not None
    labels = scorer.labels.tolist()
    recoded = [
        replace(
            scorer, labels=np.arange(2), swaps_classes=code == 0, positive_code=code
        )
        for code in range(2)
    ]
    default_score, *scores = (
        score_probe(metric, scorer.example) for metric in (scorer, *recoded)
    )
    if np.isnan(scores).any():
        return scorer
    if is_close(*scores):
        is_rejected = is_builtin and np.isnan(default_score)
        return replace(recoded[1], positive_code=None) if is_rejected else scorer
    if positive_code is not None and (is_builtin or np.isnan(default_score)):
        return recoded[positive_code]
    if np.isnan(default_score):
        raise make_missing_label_error(scorer.name, labels)
    matches = [code for code in range(2) if is_close(scores[code], default_score)]
    # A scorer with pos_label=0 of its own fails without that label.
    without_zero = replace(scorer, labels=np.array([-1, 1]))
    if not matches or np.isnan(score_probe(without_zero, scorer.example)):
        return scorer
    if positive_code not in (None, matches[0]):
        raise ValueError(
            f"metric={scorer.name} treats {labels[matches[0]]!r} as positive, "
            f"but pos_label={labels[1 - matches[0]]!r}. Omit pos_label, and pass it to "
            "make_scorer instead."
        )
    return replace(scorer, positive_code=matches[0])
