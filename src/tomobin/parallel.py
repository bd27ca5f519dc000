"""Threads for kernels that release the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_holders = 0


def workers() -> int:
    """The cores available to this process, capped by OMP_NUM_THREADS where that is set."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on `workers()` threads, with BLAS held at one thread.

    A call from inside `function` runs on its own thread. An error or Ctrl-C drops the items
    that have not started and waits for those that have, so keep each item short.
    """
    jobs = list(items)
    if getattr(_this_thread, "in_pool", False):
        return [function(job) for job in jobs]
    threads = min(workers(), len(jobs))
    with _one_blas_thread():
        if threads <= 1:
            return [function(job) for job in jobs]
        pool = ThreadPoolExecutor(threads, initializer=_mark_pool_thread)
        try:
            return list(pool.map(function, jobs))
        finally:
            pool.shutdown(cancel_futures=True)


def _mark_pool_thread() -> None:
    _this_thread.in_pool = True


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The limit is process-wide: the first caller in sets it, and the last one out lifts it."""
    global _blas_holders
    with _blas_lock:
        if _blas_holders == 0:
            _blas_limit.enter_context(_blas_libraries(len(sys.modules)).limit(limits=1))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _blas_limit.close()


@lru_cache(maxsize=1)
def _blas_libraries(modules_imported: int) -> ThreadpoolController:
    """The scan takes milliseconds, so it is redone only when an import may have loaded a BLAS."""
    return ThreadpoolController().select(user_api="blas")
