"""Trials of promise 7, each of which needs a process of its own."""

import multiprocessing
import os
import signal
import threading
import warnings

import numba
import numpy as np
import pytest
import threadpoolctl

from .helpers import make, public_objects

public_objects()


def work(kind, n_rows):
    X = np.random.default_rng(0).random((n_rows, 30))
    X = (3 * X).round() if kind.__name__.endswith(("NB", "Encoder")) else 4 * X - 2
    with warnings.catch_warnings(action="ignore"):
        model = make(kind, n_jobs=2).fit(X, 1 + (X[:, 0] > X[:, 1]))
    getattr(model, next(m for m in ("predict", "kneighbors", "transform") if hasattr(model, m)))(X)


def settings():
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return threads, np.geterr(), dict(os.environ), numba.config.THREADING_LAYER


def fork_and_keep_settings(kind):
    before = settings()
    work(kind, 9000)
    child = multiprocessing.get_context("fork").Process(target=work, args=(kind, 9000))
    child.start()
    child.join()
    assert (child.exitcode, settings()) == (0, before)


def stop_at_ctrl_c(kind):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    work(kind, 9000)
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            work(kind, 1_000_000)
    work(kind, 9000)
