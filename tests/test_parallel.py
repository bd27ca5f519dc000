import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from tomobin import parallel
from tomobin.parallel import map_threads, workers


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setattr(parallel, "workers", lambda: 2)


@pytest.mark.parametrize(
    ("setting", "expected"), [("", 4), ("1", 1), ("3,2", 3), ("64", 4), ("0", 4), ("many", 4)]
)
def test_workers_are_the_cores_capped_by_the_environment(monkeypatch, setting, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert workers() == expected


def test_items_run_side_by_side_and_return_in_order(two_workers):
    both = threading.Barrier(2, timeout=30)

    def square(value):
        both.wait()
        return value**2

    assert map_threads(square, iter(range(6))) == [0, 1, 4, 9, 16, 25]
    assert map_threads(square, []) == []


def test_a_nested_call_stays_on_its_thread(two_workers):
    def stays(_):
        return set(map_threads(lambda _: threading.get_ident(), range(4))) == {
            threading.get_ident()
        }

    assert all(map_threads(stays, range(4)))


def test_calls_from_several_threads_hold_blas_and_then_restore_it(two_workers):
    np.ones((2, 2)) @ np.ones((2, 2))
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    if not libraries:
        pytest.skip("this BLAS has no thread control")
    before = [library.num_threads for library in libraries]

    def most_threads(_):
        time.sleep(0.001)
        return max(library.num_threads for library in libraries)

    with ThreadPoolExecutor(3) as callers:
        seen = callers.map(lambda jobs: map_threads(most_threads, range(jobs)), range(1, 10))
        assert {threads for call in seen for threads in call} == {1}
    assert [library.num_threads for library in libraries] == before


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_drops_the_items_not_yet_started(two_workers, error):
    started = []

    def fail_first(item):
        started.append(item)
        if item == 0:
            raise error
        time.sleep(0.02)

    with pytest.raises(error):
        map_threads(fail_first, range(500))
    assert len(started) < 500
