"""Run independent random trials, with the same outcome for any number of jobs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

MAX_SEED = np.iinfo(np.int32).max


def run_trials(
    trial: Callable[..., Any],
    arguments: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    random_state: Any,
) -> np.ndarray:
    """Call `trial` on each tuple of arguments and an independent generator."""
    seeds = check_random_state(random_state).randint(MAX_SEED, size=len(arguments))
    return np.array(
        Parallel(n_jobs=n_jobs)(
            delayed(trial)(*trial_arguments, np.random.default_rng(seed))
            for trial_arguments, seed in zip(arguments, seeds, strict=True)
        )
    )
