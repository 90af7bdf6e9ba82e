"""Limit BLAS threads, and run blocking calls in a worker thread."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)
_blas_lock = threading.Lock()


@contextmanager
def enter_in_first_thread(lock: threading.Lock, make_context: Callable[[], AbstractContextManager]) -> Iterator[None]:
    """Enter the process-wide ``make_context()`` and hold `lock`; or do nothing if another caller holds it.

    The thread that changed the process's state is then the one that restores it.
    """
    with ExitStack() as stack:
        if lock.acquire(blocking=False):
            stack.callback(lock.release)
            stack.enter_context(make_context())
        yield


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the context. Of concurrent callers, the first sets and lifts the limit.

    This speeds up loops over small matrices, where the thread pools of NumPy, SciPy and TensorFlow busy-wait against
    each other.
    """
    with enter_in_first_thread(_blas_lock, lambda: _get_controller().limit(limits=1, user_api="blas")):
        yield


def run_interruptibly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``function(*arguments)``, computed in a worker thread so that KeyboardInterrupt is raised immediately.

    After an interrupt, the call runs to completion in that thread.
    """
    if threading.current_thread() is not threading.main_thread():  # only the main thread receives KeyboardInterrupt
        return function(*arguments)
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future.result()
