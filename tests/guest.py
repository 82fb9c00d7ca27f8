"""The trial of promise 7 that needs a process of its own."""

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


def job(kind, n_rows):
    X = np.random.default_rng(0).random((n_rows, 30))
    X = (3 * X).round() if kind.__name__.endswith(("NB", "Encoder")) else 4 * X - 2
    model = make(kind, n_jobs=2)
    if "tol" in model.get_params():
        model.tol = max(model.tol or 0, 1e-3)
    method = next(m for m in ("predict", "kneighbors", "transform") if hasattr(model, m))

    def work():
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, 1 + (X[:, 0] > X[:, 1]))
        getattr(model, method)(X)

    return work


def settings():
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return threads, np.geterr(), dict(os.environ), numba.config.THREADING_LAYER


def fork_and_stop_and_keep_settings(kind):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Kernel machines and mean shift take time in the square of the rows.
    n_rows = 2000 if kind.__name__.startswith(("SV", "Mean")) else 9000
    before, brief, endless = settings(), job(kind, n_rows), job(kind, 300_000)
    brief()
    child = multiprocessing.get_context("fork").Process(target=brief)
    child.start()
    child.join()
    assert child.exitcode == 0
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            endless()
    brief()
    assert settings() == before
