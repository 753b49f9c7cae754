"""The BLAS thread limit, which belongs to the whole process."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)
_limit_lock = threading.Lock()


@contextmanager
def limit_blas_threads(enabled: bool = True) -> Iterator[None]:
    """Limit BLAS to one thread, since threads only add overhead on small blocks."""
    with ExitStack() as stack:
        # Overlapping limits would restore each other's values, so one thread sets it.
        if enabled and _limit_lock.acquire(blocking=False):
            stack.callback(_limit_lock.release)
            stack.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        yield
