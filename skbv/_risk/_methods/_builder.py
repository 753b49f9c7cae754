"""Collects what the estimates add to a report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from skbv._metrics._base import Metric
from skbv._risk._held_out import HeldOutScores
from skbv._risk._report import RiskEstimate
from skbv._utils._notes import Note
from skbv._utils._warnings import emit_warning


@dataclass
class ReportBuilder:
    """Estimates by method and metric name, with notes and other report attributes."""

    estimates: dict[tuple[str, str], RiskEstimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    def add_estimate(self, metric: Metric, estimate: RiskEstimate) -> None:
        self.estimates[estimate.method, metric.name] = estimate

    def add_held_out_scores(
        self, metrics: Sequence[Metric], result: HeldOutScores
    ) -> None:
        self.notes += result.notes
        for index, metric in enumerate(metrics):
            estimate = result.get_estimate(index)
            self.add_estimate(metric, estimate)
            lacks_interval = result.confidence_level and not estimate.interval
            if lacks_interval and math.isfinite(estimate.value):
                self.add_note(
                    "no_interval",
                    f"{metric.name} has no interval: it is undefined on parts of the "
                    "rows, or only one row or group was held out.",
                )

    def get_estimates(self, method: str) -> dict[str, RiskEstimate]:
        """Return one method's estimates by metric name."""
        return {name: e for (key, name), e in self.estimates.items() if key == method}

    def add_note(self, code: str, message: str) -> None:
        self.notes.append(Note(code, message))

    def add_warning(self, code: str, message: str) -> None:
        emit_warning(message)
        self.add_note(code, message)
