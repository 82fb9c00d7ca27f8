"""A team is reached only from Cython, so these tests go through a tree that shares its work."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._core import threads
from fastml.tree import DecisionTreeRegressor

X = np.random.default_rng(0).normal(size=(20_000, 8))
Y = X[:, 0] * X[:, 1]


def thresholds(n_jobs):
    return DecisionTreeRegressor(max_depth=6, n_jobs=n_jobs).fit(X, Y).tree_.threshold


def test_a_busy_pool_holds_nobody_up():
    release = threading.Event()
    n_helpers = max(threads._pool.size, 1)
    threads.start(lambda _: release.wait(), range(n_helpers), n_helpers + 1)
    try:
        with ThreadPoolExecutor(1) as caller:
            assert_array_equal(caller.submit(thresholds, 2).result(60), thresholds(1))
    finally:
        release.set()


def test_a_helper_that_cannot_start_is_an_error_and_not_a_hang(monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(threads, "start", refuse)
        with pytest.raises(RuntimeError, match="new thread"):
            thresholds(2)
    assert_array_equal(thresholds(2), thresholds(1))
