"""Recording and emitting warnings, also when several threads call skbv.

Under ``-X context_aware_warnings=1``, ``warnings.catch_warnings`` is local to a thread.
Otherwise its state belongs to the process, and two threads that exit in the order in
which they entered leave the wrong state behind. So all threads then share one context.
"""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import Any

type RecordedWarning = tuple[type[Warning], str]

_PACKAGE_PREFIX = str(Path(__file__).parents[1] / "_")
_IS_CONTEXT_AWARE = bool(getattr(sys.flags, "context_aware_warnings", False))
_lock = threading.RLock()


class _SharedContext:
    """Keeps one context open for as long as any thread is inside this one."""

    def __init__(self, make_context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make_context = make_context
        self._stack = ExitStack()
        self._depth = 0
        self._value = None

    def __enter__(self) -> Any:
        with _lock:
            if not self._depth:
                self._value = self._stack.enter_context(self._make_context())
            self._depth += 1
            return self._value

    def __exit__(self, *_: Any) -> None:
        with _lock:
            self._depth -= 1
            if not self._depth:
                self._stack.close()


@contextmanager
def _catch_and_forward() -> Iterator[list[Any]]:
    """Catch all warnings, and emit again those that no recorder has claimed."""
    caught: list[Any] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield caught
    finally:
        for item in filter(None, caught):
            warnings.warn_explicit(
                item.message, item.category, item.filename, item.lineno
            )


_shared_filters = (
    nullcontext() if _IS_CONTEXT_AWARE else _SharedContext(warnings.catch_warnings)
)
_shared_log = _SharedContext(_catch_and_forward)


def preserve_warning_filters[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Restore the filters, which scikit-learn's checks race on in concurrent calls."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with _shared_filters:
            return function(*args, **kwargs)

    return call


@contextmanager
def record_warnings(*, exclusive: bool = False) -> Iterator[list[RecordedWarning]]:
    """Suppress the block's warnings, and put them in the yielded list on exit.

    With process-wide state, a warning goes to whichever thread's block exits first.
    ``exclusive`` prevents that by holding a lock, for a short block whose warnings
    decide a result.
    """
    log: list[RecordedWarning] = []
    with ExitStack() as stack:
        if _IS_CONTEXT_AWARE:
            caught = stack.enter_context(warnings.catch_warnings(record=True))
        else:
            if exclusive:
                stack.enter_context(_lock)
            stack.enter_context(_shared_filters)
            caught = stack.enter_context(_shared_log)
        warnings.simplefilter("always")
        stack.callback(partial(_claim_warnings, caught, len(caught), log))
        yield log


def _claim_warnings(caught: list[Any], start: int, log: list[RecordedWarning]) -> None:
    """Move warnings to ``log``, except those that skbv emitted in another thread."""
    thread_id = threading.get_ident()
    with _lock:
        for index, item in enumerate(caught[start:], start):
            if item and getattr(item.message, "thread_id", thread_id) == thread_id:
                log.append((item.category, str(item.message)))
                caught[index] = None


def emit_warning(text: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called skbv."""
    # The category's constructor may take other arguments than a message.
    warning = category.__new__(category, str(text))
    try:
        shows_text = str(warning) == text
    except AttributeError:
        shows_text = False
    if not shows_text:
        warning = UserWarning(f"{category.__name__}: {text}")
    vars(warning)["thread_id"] = threading.get_ident()
    warnings.warn(warning, skip_file_prefixes=(_PACKAGE_PREFIX,))
