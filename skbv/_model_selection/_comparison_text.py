"""The sentences above and below a comparison's table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skbv._model_selection._search import (
    Search,
    format_params,
    iter_boundary_params,
    scores_replicates,
)
from skbv._risk._report import RiskEstimate
from skbv._utils._formatting import format_column
from skbv._utils._notes import Note

_MAX_LISTED_FAILURES = 3


def summarize_selection(
    risks: Mapping[Any, RiskEstimate],
    best_name: Any,
    selected_risk: RiskEstimate,
    tied_count: int,
    *,
    metric_name: str,
    interval_name: str,
    search: Search | None,
) -> Iterator[str]:
    """Yield the answer: the best model, its scores, the ties, and grids to widen."""
    if search is None and len(risks) < 2:
        return
    has_search_score = search is not None and search.score is not None
    score = search.score if search and has_search_score else risks[best_name].value
    uncorrected, corrected, *ends = format_column(
        [score, selected_risk.value, *(selected_risk.interval or ())]
    )
    interval = f" ({interval_name}: {ends[0]} to {ends[1]})" if ends else ""
    noun = "candidates" if search else "models"
    yield f"Best of {len(risks)} {noun}: {best_name}."
    if selected_risk.method == "test":
        search_text = (
            f"The search's own score is {uncorrected}. " if has_search_score else ""
        )
        yield f"{search_text}On the test rows, {metric_name} is {corrected}{interval}."
    else:
        subject = "The search's own" if has_search_score else "Its"
        yield (
            f"{subject} {metric_name} is {uncorrected}. Corrected for selection, "
            f"expect {corrected}{interval}."
        )
    yield f"Tied with the best: {tied_count - 1} of the other {len(risks) - 1}."
    if search is not None:
        for key, end in iter_boundary_params(search, best_name):
            value = search.params[best_name][key]
            if value != 0:  # Few parameters go beyond zero.
                yield (
                    f"{format_params({key: value})} is the {end} value tried: widen "
                    "the grid if the parameter allows."
                )


def describe_table(source: str, interval_name: str | None) -> Note:
    message = f"Scores are on {source}. difference is the score minus the best model's"
    if interval_name:
        message += f", with a paired {interval_name} from lower to upper"
    return Note("summary", f"{message}.")


def describe_search(search: Search) -> Iterator[Note]:
    """Yield notes on failed candidates, and on selections that are not the search's."""
    if search.failures:
        yield Note("failed_candidates", _describe_failures(search.failures))
    source = search.source
    if search.is_reranked:
        message = (
            "The candidates are ranked by the given metric and cv, so the best may "
            "not be the one that the search selects."
        )
        yield Note("reranked", message)
    elif callable(source.refit) or scores_replicates(source):
        rule = "callable refit" if callable(source.refit) else "scorer of replicates"
        status = (
            "selected the best candidate"
            if search.is_fitted
            else "was not applied, as the search is not fitted"
        )
        message = (
            f"The search's {rule} {status}. selected_risk describes selecting the "
            "best mean score in this table instead."
        )
        yield Note("custom_selection", message)


def _describe_failures(failures: Mapping[str, str]) -> str:
    names: Sequence[str] = list(failures)
    listed = "; ".join(names[:_MAX_LISTED_FAILURES])
    if len(names) > _MAX_LISTED_FAILURES:
        listed += "; and others in failed_candidates"
    return (
        f"Failed candidates, left out ({len(names)}): {listed}. For the first: "
        f"{failures[names[0]]}"
    )
