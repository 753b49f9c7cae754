"""What the displays share: the optional import, the colors and the labels."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from skbv._decomposition._methods import METHODS
from skbv._decomposition._row_terms import get_term_labels
from skbv._utils._formatting import format_number

# Gray and Okabe and Ito's palette, which color-blind readers can distinguish.
COLORS = {
    "error": "#777777",
    "noise": "#56B4E9",
    "bias": "#0072B2",
    "variance": "#E69F00",
    "diversity": "#009E73",
}
# Text from the user must not be parsed as mathtext or TeX.
NO_MATH_TEXT = {"parse_math": False, "usetex": False}


def import_pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Run `pip install matplotlib`, or install skbv "
            "with its `plot` extra."
        ) from error
    return pyplot


class Display:
    """Base of the displays, which store a result and then draw it."""

    _result_type: ClassVar[type]

    def __init__(self, result: Any) -> None:
        self._check_result(result)
        self.result = result

    @classmethod
    def from_result(cls, result: Any, *, ax: Any = None) -> Self:
        """Draw a result that is already computed.

        Parameters
        ----------
        result : object
            As for the display itself.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        display : object
            The display, with its figure and artists.
        """
        return cls(result).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored result.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        display : object
            The display, with its figure and artists.
        """
        pyplot = import_pyplot()
        if ax is None:
            _, ax = pyplot.subplots(
                figsize=(7, self._compute_height()), layout="constrained"
            )
        self.ax_ = ax
        self.figure_ = ax.figure
        self._draw(ax)
        return self

    def _check_result(self, result: Any) -> None:
        if not isinstance(result, self._result_type):
            raise TypeError(
                f"result must be a {self._result_type.__name__}; got a "
                f"{type(result).__name__}. For a model, use from_estimator."
            )

    def _compute_height(self) -> float:
        """Return the height of a new figure, in inches."""
        raise NotImplementedError

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def get_legend_labels(results: Sequence[Any]) -> dict[str, str]:
    """Return the terms to draw, with their legend labels."""
    labels = {t: t for t in COLORS if any(hasattr(result, t) for result in results)}
    names = {
        get_term_labels(result.method, has_noise=True)["bias"] for result in results
    }
    labels["bias"] = names.pop() if len(names) == 1 else "bias"
    if not any(result.noise for result in results):
        del labels["noise"]
        labels["bias"] += " (includes noise)"
    return labels


def _get_monte_carlo_error(result: Any, term: str) -> float:
    return getattr(result, "monte_carlo_error", {}).get(term, np.nan)


def compute_total_errors(results: Sequence[Any], term: str) -> np.ndarray:
    """Combine the errors over rows and over replicates, which are independent."""
    monte_carlo_errors = np.nan_to_num(
        [_get_monte_carlo_error(r, term) for r in results]
    )
    return np.hypot(
        [result.standard_error[term] for result in results], monte_carlo_errors
    )


def format_loss_name(results: Sequence[Any]) -> str:
    methods = {result.method for result in results}
    loss, *others = {METHODS[m].get_loss().name if m in METHODS else m for m in methods}
    if others:
        return "loss, on each method's own scale"
    if terms := getattr(results[0], "_scorer_terms", None):
        best_value = terms.metric.best_value
        prefix = f"{best_value:.4g} - " if best_value else "-"
        return prefix + loss if terms.metric.greater_is_better else loss
    name = loss.replace("zero_one", "zero-one").replace("_", " ")
    if not name.endswith(("error", "loss")):
        name += " loss"
    return name if len(methods) > 1 or loss in methods else f"{name} ({methods.pop()})"


def make_term_notes(results: Sequence[Any], error_label: str) -> list[str]:
    """Explain the terms, and the error bars or bands that ``error_label`` names."""
    is_known = ~np.isnan([_get_monte_carlo_error(r, "error") for r in results])
    text = f"{error_label}: ±1 standard error"
    if is_known.any():
        text += ", with the replicates' Monte Carlo error"
        if not is_known.all():
            text += " where known"
    notes = [f"{text}."]
    if len({result.noise == 0 for result in results}) > 1:
        notes.append("Where noise is 0, bias includes it.")
    if any(result.method == "general" for result in results):
        notes.append('Under "general", the terms do not add up to the error.')
    if any(hasattr(result, "diversity") for result in results):
        notes.append("An ensemble's error is its members' terms, minus diversity.")
    return notes


def add_legend(ax: Any, term_count: int) -> None:
    """Put the terms in one row, in the top margin that the caller reserves."""
    ax.legend(
        loc="upper center",
        ncols=term_count,
        fontsize="small",
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1,
        borderaxespad=0.3,
        framealpha=1,
    )


def add_notes(ax: Any, notes: Iterable[str]) -> Any:
    """Annotate below the x label, which layout engines account for."""
    return ax.annotate(
        "\n".join(notes),
        xy=(0.5, 0),
        xycoords=ax.xaxis.label,
        xytext=(0, -4),
        textcoords="offset points",
        ha="center",
        va="top",
        fontsize="small",
        alpha=0.75,
        **NO_MATH_TEXT,
    )


def wrap_label(label: Any, width: int) -> str:
    """Break a label into lines. Only a word of over 40 characters is split."""
    width = max(width, min(get_max_word_length(str(label)), 40))
    return "\n".join(textwrap.fill(line, width) for line in str(label).splitlines())


def get_max_word_length(text: str) -> int:
    return max(map(len, text.split()), default=0)


def format_value(value: float) -> str:
    return format_number(value, digits=3).replace("-", "\N{MINUS SIGN}")
