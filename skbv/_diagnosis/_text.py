"""The sentences and tables of a printed diagnosis."""

import math
from typing import TYPE_CHECKING

from skbv._diagnosis.candidates._base import BLEND, PARAMETER_VARIANT_KINDS
from skbv._metrics._intervals import Interval
from skbv._utils._html import IntervalBar, Row, Table

if TYPE_CHECKING:
    from skbv._diagnosis._report import Diagnosis, Remedy

type Estimates = dict[str, tuple[float, Interval | None]]

TERM_LABELS = {
    "noise": "noise (upper bound)",
    "bias": "bias (lower bound)",
    "variance": "variance",
}
_FINDINGS_WITH_ADVICE = {
    "variance": "The model overfits: it follows chance patterns in its training rows.",
    "bias": "The model underfits: it misses a pattern that another one finds.",
}
_SUMMARIES_WITHOUT_ADVICE = {
    "variance": (
        "The model has too few rows, and no remedy that was tried is clearly better.",
        "Advice: get more rows.",
    ),
    "noise": (
        "Nothing that was tried would gain much, and nor would more rows.",
        "Advice: keep the model, and look for new features or cleaner targets.",
    ),
    "unclear": (
        "These rows do not show whether anything would help.",
        "Advice: keep the model, and diagnose it again when there are more rows.",
    ),
}


def format_summary(report: Diagnosis) -> list[str]:
    """Return a line each on the verdict, the advice, its gain and any alternative."""
    name = report.advice
    if name is None:
        finding, action = _SUMMARIES_WITHOUT_ADVICE[report.verdict]
        if report.verdict == "noise" and math.isnan(report.data_gain):
            finding = "Nothing that was tried would gain much."
        return [finding, action]
    remedy = report.remedies[name]
    if name == BLEND:
        action = "use the blend, which averages the reference models below"
    elif remedy.kind in ("reference", "candidate"):
        action = f"use the {remedy.kind} {name!r}"
    else:
        action = "use bagging" if name == "bagging" else f"set {name}"
    return [
        _format_finding(report, remedy),
        f"Advice: {action}.",
        _format_change(report, remedy),
        *_format_alternative(report, remedy),
    ]


def _format_finding(report: Diagnosis, advised: Remedy) -> str:
    if report.verdict == "bias" and any(
        remedy.kind == "reweighted" and remedy.gain > advised.gain / 2
        for remedy in report.remedies.values()
    ):
        return "The model predicts the rarer classes too seldom for this metric."
    return _FINDINGS_WITH_ADVICE[report.verdict]


def _format_change(report: Diagnosis, advised: Remedy) -> str:
    before = format_score(report, report.risk.value)
    after = format_score(report, advised.score)
    change = f"It took {report.metric} from {before} to {after}"
    if advised.interval and advised.interval[0] <= 0:
        return f"{change}, although these rows are too few to prove the gain."
    return f"{change}."


def _format_alternative(report: Diagnosis, advised: Remedy) -> list[str]:
    """Name a parameter change that has at least half the gain of another model."""
    if advised.kind in PARAMETER_VARIANT_KINDS:
        return []
    for name, remedy in report.remedies.items():
        is_comparable = remedy.gain > max(advised.gain / 2, remedy.standard_error)
        if remedy.kind in PARAMETER_VARIANT_KINDS and is_comparable:
            score = format_score(report, remedy.score)
            return [f"To keep your kind of model, set {name} ({score})."]
    return []


def format_remedy_label(report: Diagnosis, name: str) -> str:
    if name == BLEND:
        return "blend of the references"
    kind = report.remedies[name].kind
    return name if name == kind else f"{name} ({kind})"


def format_metric_label(report: Diagnosis) -> str:
    direction = "higher" if report.greater_is_better else "lower"
    return f"{report.metric} ({direction} is better)"


def format_score(report: Diagnosis, value: float, sign: str = "") -> str:
    """Format a score or a gain with the decimals that suit the held-out score."""
    remedy_scores = (abs(remedy.score) for remedy in report.remedies.values())
    magnitude = abs(report.risk.value) or max(remedy_scores, default=0)
    return _format_value(value, magnitude, sign)


def format_term(report: Diagnosis, term: str) -> str:
    """Format a term with the decimals that suit the error."""
    return _format_value(getattr(report, term), abs(report.error))


def _format_value(value: float, magnitude: float, sign: str = "") -> str:
    if math.isnan(value):
        return "-"
    if not 1e-4 <= magnitude < 1e9 or abs(value) >= 1e4 * magnitude:
        return f"{value:{sign}z.3g}"
    decimal_count = max(2 - math.floor(math.log10(magnitude)), 0)
    return f"{value:{sign}z,.{decimal_count}f}"


def make_tables(report: Diagnosis) -> list[Table]:
    """Return the scores, the terms and the gains, with their columns aligned."""
    scores: Estimates = {
        "held-out rows": (report.risk.value, report.risk.interval),
        "training rows": (report.training_score, None),
        "constant prediction": (report.baseline, None),
    }
    scores = {label: row for label, row in scores.items() if not math.isnan(row[0])}
    gains: Estimates = {
        format_remedy_label(report, name): (remedy.gain, remedy.interval)
        for name, remedy in report.remedies.items()
    }
    if not math.isnan(report.data_gain):
        forecast = report.forecast(2 * report.n_samples)
        gains["twice the rows (forecast)"] = forecast.gain, forecast.interval
    tables = [
        _make_table(report, scores, [format_metric_label(report), "score"]),
        *([] if math.isnan(report.variance) else [_make_term_table(report)]),
        _make_table(report, gains, ["remedy", "gain"], is_gain=True),
    ]
    rows = [cells for t in tables for cells in (t.header, *(r.cells for r in t.rows))]
    label_width, value_width = (max(len(row[i]) for row in rows) for i in range(2))
    return [
        table._replace(
            header=[
                table.header[0].ljust(label_width),
                table.header[1].rjust(value_width),
                *(name.rjust(17) for name in table.header[2:]),
            ]
        )
        for table in tables
    ]


def _make_term_table(report: Diagnosis) -> Table:
    header = [f"terms of {report._error_label}", "value"]
    terms = {**TERM_LABELS, "error": "total"}
    rows = [[label, format_term(report, term)] for term, label in terms.items()]
    if report._has_perfect_score and report.error > 0:
        header.append("fraction")
        for cells, term in zip(rows, terms, strict=True):
            cells.append(f"{getattr(report, term) / report.error:z.0%}")
    return Table(header, [Row(cells) for cells in rows])


def _make_table(
    report: Diagnosis, estimates: Estimates, header: list[str], *, is_gain: bool = False
) -> Table:
    sign = "+" if is_gain else ""
    bounds = {
        label: [format_score(report, bound, sign) for bound in interval or ()]
        for label, (_, interval) in estimates.items()
    }
    width = max((len(bound) for pair in bounds.values() for bound in pair), default=0)
    if width:
        header = [*header, f"{100 * report.confidence_level:g}% interval"]
    advised = None
    if is_gain and report.advice is not None:
        advised = format_remedy_label(report, report.advice)
    rows = []
    for label, (value, interval) in estimates.items():
        cells = [label, format_score(report, value, sign)]
        if width:
            cells.append(" to ".join(bound.rjust(width) for bound in bounds[label]))
        lower, upper = interval or (math.nan, math.nan)
        rows.append(Row(cells, IntervalBar(lower, value, upper), label == advised))
    return Table(header, rows, marks_zero=is_gain)


def format_notes(report: Diagnosis) -> list[str]:
    notes = list(report.notes)
    if report.advice is not None:
        notes.append(
            "To take the advice, fit report.remedies[report.advice].estimator."
        )
    return notes
