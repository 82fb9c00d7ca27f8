"""A real cluster of two worker processes on loopback."""

import _thread
import gc
import os
import signal
import threading
import time

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastml import ensemble, linear_model, naive_bayes, neighbors
from fastml._core.sharding.partitions import partitions
from fastml._core.threads import thread_count
from fastml.cluster import KMeans, _lloyd
from fastml.decomposition import PCA
from fastml.ensemble import _summing
from fastml.linear_model import _smooth
from fastml.mixture import GaussianMixture
from fastml.patterns import apriori

from .data import NOISY, X, Y, assert_same_model, cut

TABLE = pd.DataFrame(X.round(1)).add_prefix("x")
BOOSTER = ensemble.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=4, random_state=0)
MEANS = KMeans(9, init=X[:9], tol=0)
LOGISTIC = linear_model.LogisticRegression(tol=1e-9)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GiB", **options) as own:
        yield own


@pytest.fixture
def client(cluster):
    with Client(cluster) as own:
        own.wait_for_workers(2)
        yield own


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    cut(TABLE.assign(label=NOISY)).to_parquet(folder, compute_kwargs={"scheduler": "sync"})
    table = dd.read_parquet(folder)
    return table.drop(columns="label"), table["label"]


def test_each_family_fits_and_predicts_on_the_workers(client, stored):
    start = {"means_init": X[:2], "weights_init": [0.5, 0.5], "precisions_init": [np.eye(6)] * 2}
    for model in (
        MEANS,
        PCA(2),
        GaussianMixture(2, **start),
        naive_bayes.GaussianNB(),
        LOGISTIC,
        BOOSTER,
        neighbors.KNeighborsClassifier(),
    ):
        found, expected = clone(model).fit(*stored), clone(model).fit(TABLE, NOISY)
        assert_same_model(found, expected, 1e-6)
        if hasattr(model, "predict"):
            assert_array_equal(found.predict(stored[0]).compute(), expected.predict(TABLE))
    persisted = cut(X).persist()
    assert_same_model(linear_model.Ridge().fit(persisted, Y), linear_model.Ridge().fit(X, Y))
    baskets = [row.nonzero()[0].tolist() for row in X > 0]
    assert dict(apriori(db.from_sequence(baskets, 400), 0.1)) == dict(apriori(baskets, 0.1))


def test_members_grow_on_both_workers_and_tasks_have_one_thread(client):
    order = NOISY.argsort()
    rows = da.from_array(X[order], 100).persist()
    wait(rows)
    with get_task_stream() as tasks:
        forest = ensemble.RandomForestClassifier(60, random_state=0).fit(rows, NOISY[order])
    assert len({task["worker"] for task in tasks.data if task["key"][0].startswith("grow")}) == 2
    assert forest.score(X, NOISY) > 0.8
    assert set(partitions(rows).map(lambda _: thread_count(4))) == {1}


@pytest.mark.parametrize(
    ("model", "kind", "step"),
    [
        (MEANS, _lloyd.Lloyd, "iterate"),
        (LOGISTIC, _smooth.Smooth, "_go_along"),
        (BOOSTER, _summing.ShardedBoosting, "histogram"),
    ],
    ids=["k-means", "logistic", "boosting"],
)
def test_a_killed_worker_changes_nothing(client, stored, model, kind, step, monkeypatch):
    expected, original, calls = clone(model).fit(*stored), getattr(kind, step), []

    def killing(*arguments):
        calls.append(1)
        if len(calls) == 3:
            holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            assert held[holder]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return original(*arguments)

    monkeypatch.setattr(kind, step, killing)
    found = clone(model).fit(*stored)
    assert len(calls) > 3
    assert_same_model(found, expected, 0)
    assert_array_equal(found.predict(TABLE), expected.predict(TABLE))


def test_a_bar_is_drawn_and_ctrl_c_leaves_no_model_and_no_parts(client, stored, capsys):
    clone(MEANS).set_params(verbose=1).fit(*stored)
    assert "KMeans: 100%" in capsys.readouterr().err
    model = clone(BOOSTER).set_params(max_iter=10**6)
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*stored)
    assert not model.__sklearn_is_fitted__()
    deadline = time.monotonic() + 30
    while any(key[0].startswith("held") for keys in client.has_what().values() for key in keys):
        assert time.monotonic() < deadline
        gc.collect()
    assert_allclose(PCA().fit(stored[0]).mean_, TABLE.mean())
