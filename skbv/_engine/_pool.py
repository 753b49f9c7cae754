"""Runs tasks on joblib's workers, and reports each of their warnings once."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import perf_counter
from typing import Any, Self

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skbv._utils._threads import limit_blas_threads
from skbv._utils._warnings import RecordedWarning, emit_warning, record_warnings

# Below this total duration, the overhead of the workers exceeds their gain.
MIN_PARALLEL_SECONDS = 0.15
# Threads cannot be interrupted, so this bounds the delay after Ctrl-C.
_THREAD_BATCH_SECONDS = 0.05


class WorkerPool:
    """Maps a function over tasks, in order. On exit, it emits each warning once."""

    def __init__(self, n_jobs: int | None, *, threads: bool) -> None:
        self.n_jobs = n_jobs
        self.threads = threads
        self.n_workers = effective_n_jobs(n_jobs)
        self._task_seconds = math.inf  # Until a task has been timed.
        self._warning_counts: Counter[RecordedWarning] = Counter()
        self._warning_texts: dict[RecordedWarning, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        if error_type is not None:
            return
        for key, count in self._warning_counts.items():
            times = "1 time" if count == 1 else f"{count} times"
            text = f"{self._warning_texts[key]}\n(Raised {times} among the fits.)"
            emit_warning(text, key[0])

    def add_warnings(self, log: Iterable[RecordedWarning]) -> None:
        for category, text in log:
            # Messages that differ only in their numbers count as one warning.
            key = (category, "".join(filter(str.isalpha, text)))
            self._warning_counts[key] += 1
            self._warning_texts.setdefault(key, text)

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results = []
        for batch_results, log in self._run_batches(function, tasks):
            results += batch_results
            self.add_warnings(log)
        return results

    def _run_batches(
        self, function: Callable[[Any], Any], tasks: Sequence[Any]
    ) -> list[Any]:
        batches = []
        # Timing one task serially is cheap only if each worker gets several.
        if math.isinf(self._task_seconds) and len(tasks) >= 4 * self.n_workers > 4:
            start = perf_counter()
            batches.append(run_batch(function, tasks[:1]))
            self._task_seconds = perf_counter() - start
            tasks = tasks[1:]
        is_short = self._task_seconds * len(tasks) < MIN_PARALLEL_SECONDS
        if self.n_workers == 1 or len(tasks) < 2 or is_short:
            return [*batches, run_batch(function, tasks)]
        max_size = len(tasks)
        prefer = "threads" if self.threads else None
        backend, _ = get_active_backend(prefer=prefer)
        if getattr(backend, "uses_threads", False):
            max_size = int(_THREAD_BATCH_SECONDS / self._task_seconds) + 1
        # Recording here keeps one shared warning context open for all worker threads.
        with record_warnings() as log, limit_blas_threads(self.threads):
            batches += Parallel(self.n_jobs, prefer=prefer, batch_size=1)(
                delayed(run_batch)(function, batch)
                for batch in _iter_decreasing_batches(tasks, self.n_workers, max_size)
            )
        return [*batches, ([], log)]


def _iter_decreasing_batches(
    tasks: Sequence[Any], worker_count: int, max_size: int
) -> Iterator[Sequence[Any]]:
    """Use guided self-scheduling: few data transfers, and workers that end together."""
    while tasks:
        size = min(math.ceil(len(tasks) / (1.5 * worker_count)), max_size)
        yield tasks[:size]
        tasks = tasks[size:]


def run_batch(
    function: Callable[[Any], Any], tasks: Sequence[Any]
) -> tuple[list[Any], list[RecordedWarning]]:
    with record_warnings() as log:
        results = [function(task) for task in tasks]
    return results, log
