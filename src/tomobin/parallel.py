"""Threads for kernels that release the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_turn = threading.Lock()


def workers() -> int:
    """The cores available to this process, capped by OMP_NUM_THREADS where that is set."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on `workers()` threads, with BLAS held at one thread.

    Calls from several threads take turns, as each fills every core and BLAS's limit is shared;
    with one worker they run side by side. A call from inside `function` is a plain loop. An
    error or Ctrl-C drops the items not yet started and waits for the rest, so keep items short.
    """
    jobs = list(items)
    if getattr(_this_thread, "in_job", False):
        return [function(job) for job in jobs]
    blas = _blas_libraries(len(sys.modules))

    def run(job: Item) -> Result:
        _this_thread.in_job = True
        try:
            with blas.limit(limits=1):  # for libraries whose limit is per thread, such as MKL
                return function(job)
        finally:
            _this_thread.in_job = False

    cores = workers()
    with _turn if cores > 1 else nullcontext(), blas.limit(limits=1):
        if min(cores, len(jobs)) <= 1:
            return [run(job) for job in jobs]
        pool = ThreadPoolExecutor(cores)
        try:
            return list(pool.map(run, jobs))
        finally:
            pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _blas_libraries(modules_imported: int) -> ThreadpoolController:
    """The scan takes milliseconds, so it is redone only when an import may have loaded a BLAS."""
    return ThreadpoolController().select(user_api="blas")
