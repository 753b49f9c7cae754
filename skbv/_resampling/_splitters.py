"""Splitters for ``resampling`` and ``cv``."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar

from skbv._data._arrays import check_labels, encode_groups
from skbv._data._rows import check_rows, count_rows
from skbv._resampling._plans import (
    RandomPlan,
    check_n_splits,
    draw_seed,
    make_random_plan,
)
from skbv._utils._validation import check_length

_MAX_DRAWS_PER_ROW = 100


class Bootstrap(BaseCrossValidator):
    """Random training sets, each tested on the rows that it left out.

    Given ``groups``, it draws whole groups. Drawn rows keep their order.

    Parameters
    ----------
    n_splits : int, default=100
        The number of resamples, at most 100,000.
    train_size : int or float, default=None
        How many rows, or groups, to draw: a number, or a fraction up to 1. By default
        as many as there are with replacement, and half without.
    replace : bool, default=True
        Whether a row can be drawn more than once.
    stratify : bool, default=False
        Whether to keep the proportions of the classes. A group counts for its most
        frequent class.
    block_size : int, default=None
        Draw runs of this many consecutive rows, for time series.
    random_state : int, RandomState or None, default=None
        Seeds the draws. As ``resampling``, an unseeded splitter takes the
        ``random_state`` of the call.

    Examples
    --------
    >>> import numpy as np
    >>> from skbv import Bootstrap
    >>> splitter = Bootstrap(3, train_size=0.8, replace=False, random_state=0)
    >>> [(len(train), len(test)) for train, test in splitter.split(np.eye(10))]
    [(8, 2), (8, 2), (8, 2)]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 100,
        *,
        train_size: float | None = None,
        replace: bool = True,
        stratify: bool = False,
        block_size: int | None = None,
        random_state: Any = None,
    ) -> None:
        check_scalar(n_splits, "n_splits", Integral, min_val=1)
        check_n_splits(n_splits, "n_splits")
        check_scalar(replace, "replace", (bool, np.bool_))
        check_scalar(stratify, "stratify", (bool, np.bool_))
        if train_size is not None:
            check_scalar(
                train_size,
                "train_size",
                Real,
                min_val=0,
                max_val=np.inf if isinstance(train_size, Integral) else 1,
                include_boundaries="right",
            )
        if block_size is not None:
            check_scalar(block_size, "block_size", Integral, min_val=1)
        self.n_splits = n_splits
        self.train_size = train_size
        self.replace = replace
        self.stratify = stratify
        self.block_size = block_size
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of resamples. The arguments are ignored."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of the drawn rows, and of those left out."""
        plan = self.make_plan(X, y, groups, draw_seed(self.random_state))
        for index in range(self.n_splits):
            resample = plan.draw(index)
            yield resample.train, resample.test

    def make_plan(self, X: Any, y: Any, groups: Any, seed: int) -> RandomPlan:
        """Return the draws as a plan, from which any one can be made on its own."""
        row_count = count_rows(check_rows(X, "X"))
        strata = None
        if self.block_size is not None and (
            self.stratify or groups is not None or self.block_size >= row_count
        ):
            raise ValueError(
                f"block_size={self.block_size} must be below the {row_count} rows, and "
                "goes with neither stratify nor groups. Drop one of them."
            )
        if self.stratify:
            strata = np.unique(check_labels(y, "y"), return_inverse=True)[1]
            check_length(len(strata), "y", row_count)
        size = self.train_size
        if isinstance(size, Integral) and int(size) > _MAX_DRAWS_PER_ROW * row_count:
            raise ValueError(
                f"train_size={size} is over {_MAX_DRAWS_PER_ROW} times the {row_count} "
                "rows, which is the limit. Draw fewer."
            )
        return make_random_plan(
            row_count,
            seed,
            size=self.n_splits,
            train_size=int(size) if isinstance(size, Integral) else size,
            replace=self.replace,
            strata=strata,
            groups=encode_groups(groups, row_count),
            block_size=self.block_size,
        )


class FullSample(BaseCrossValidator):
    """One split, with every row in both parts.

    It lets a search score candidates by a score that holds rows out by itself, such
    as leave-one-out or an out-of-bag decomposition. With an ordinary scorer it gives
    the training score.

    Examples
    --------
    >>> from skbv import FullSample
    >>> list(FullSample().split([[0], [1], [2]]))
    [(array([0, 1, 2]), array([0, 1, 2]))]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self) -> None:
        pass

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return 1. The arguments are ignored."""
        return 1

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of all rows, twice."""
        yield np.arange(count_rows(X)), np.arange(count_rows(X))
