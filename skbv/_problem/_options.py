"""The execution options that all entry points share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

from skbv._resampling._plans import MAX_SPLITS, check_n_splits, draw_seed
from skbv._utils._validation import check_choice, check_flag

_SCHEMES = ("auto", "bootstrap", "stratified", "subsample", "disjoint", "seed")
DEFAULT_RESAMPLE_COUNT = 100


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions:
    """How to resample and fit. ``seed`` is drawn once from ``random_state``."""

    seed: int
    n_resamples: int | str = DEFAULT_RESAMPLE_COUNT
    resampling: Any = "auto"
    debias: bool = True
    algorithm: str = "auto"
    n_jobs: int | None = None
    verbose: int = 0
    train_fraction: float = 1.0  # Below 1 for a point on a learning curve.
    max_auto_resamples: int = 512

    def __post_init__(self) -> None:
        count = self.n_resamples
        if isinstance(count, Integral) and (count == 0 or int(count) >= 2):
            check_n_splits(int(count), "n_resamples")
        elif not (isinstance(count, str) and count == "auto"):
            raise _make_resample_count_error(count)
        if isinstance(self.resampling, str) or not (
            hasattr(self.resampling, "split") or isinstance(self.resampling, Iterable)
        ):
            check_choice(self.resampling, "resampling", _SCHEMES)
        check_flag(self.debias, "debias")
        check_choice(self.algorithm, "algorithm", ("auto", "refit"))
        if not isinstance(self.n_jobs, Integral | None) or self.n_jobs == 0:
            raise ValueError(
                "n_jobs must be None, a number of workers, or -1 for all cores; got "
                f"n_jobs={self.n_jobs!r}."
            )
        if not isinstance(self.verbose, Integral):
            raise ValueError(f"verbose must be an integer; got {self.verbose!r}.")

    @property
    def scheme(self) -> str | None:
        """The name given as ``resampling``, or None for a splitter or splits."""
        return self.resampling if isinstance(self.resampling, str) else None

    def require_resamples(self) -> None:
        if self.scheme and self.n_resamples == 0:
            raise _make_resample_count_error(0)

    def reject_fixed_splits(self) -> None:
        if self.scheme is None and not hasattr(self.resampling, "split"):
            raise ValueError(
                "resampling lists row indices, but each fold has other rows. Pass "
                "the name of a scheme, or a splitter."
            )


def _make_resample_count_error(count: Any) -> ValueError:
    return ValueError(
        "n_resamples must be 'auto' or an integer of at least 2; got "
        f"n_resamples={count!r}."
    )


def make_options(
    random_state: Any, *, resampling: Any = "auto", **options: Any
) -> ExecutionOptions:
    """Draw the seed, and validate the options."""
    if isinstance(resampling, Iterator):  # Several plans may read the splits.
        resampling = list(islice(resampling, MAX_SPLITS + 1))
    return ExecutionOptions(
        seed=draw_seed(random_state), resampling=resampling, **options
    )
