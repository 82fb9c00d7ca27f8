"""Data that is larger than memory, or lies on a Dask cluster of two worker processes."""

import functools
import json
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pytest

WIDTH, N_CLUSTERS = 100, 16
_RANDOM = np.random.default_rng(0)
CENTRES = _RANDOM.normal(size=(N_CLUSTERS, WIDTH)) / 3
COEF = _RANDOM.normal(size=WIDTH) / 10
NAMES = "KMeans", "PCA", "LogisticRegression"
_FAMILIES = dict(zip(NAMES, ("cluster", "decomposition", "linear_model"), strict=True))
GIB = 2**30


def block(number, n_rows, dtype="f8"):
    """Return rows about overlapping centres, and in a last column labels with odds by COEF."""
    random = np.random.default_rng(number + 1)
    rows = random.standard_normal((n_rows, WIDTH + 1), dtype)
    rows[:, :-1] += CENTRES[random.integers(N_CLUSTERS, size=n_rows)]
    rows[:, -1] = random.logistic(size=n_rows) < rows[:, :-1] @ COEF
    return rows


def model_of(package, name, **options):
    kind = getattr(__import__(f"{package}.{_FAMILIES[name]}", fromlist=[name]), name)
    start = {"n_clusters": N_CLUSTERS, "init": block(-1, N_CLUSTERS)[:, :-1].copy(), "max_iter": 20}
    return kind(**{"KMeans": start, "PCA": {"n_components": 10}}.get(name, {}) | options)


def fitted(name, model):
    attribute = {"KMeans": "cluster_centers_", "PCA": "explained_variance_"}.get(name, "coef_")
    return np.ravel(getattr(model, attribute)).tolist()


@functools.cache
def truth(name):
    """Return what endless data would give. Overlap keeps k-means a little off the true centres."""
    if name == "KMeans":
        from sklearn.cluster import KMeans

        rows = block(10**6, 3_000_000, "f4")[:, :-1]
        return KMeans(N_CLUSTERS, init=CENTRES).fit(rows).cluster_centers_.ravel()
    return (
        1 + np.linalg.eigvalsh(np.cov(CENTRES.T, bias=True))[::-1][:10] if name == "PCA" else COEF
    )


def loss(name, model, rows):
    """Return the objective on some rows."""
    X, y = rows[:, :-1], rows[:, -1]
    if name == "KMeans":
        centres = np.asarray(model.cluster_centers_)
        return ((centres**2).sum(axis=1) - 2 * X @ centres.T).min(axis=1).mean() + (X**2).sum(
            1
        ).mean()
    if name == "PCA":
        return X.var(axis=0).sum() - (X @ model.components_.T).var(axis=0).sum()
    return np.logaddexp(0, (1 - 2 * y) * (X @ np.ravel(model.coef_) + model.intercept_)).mean()


def cluster(memory_limit):
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    return Client(n_workers=2, threads_per_worker=1, memory_limit=memory_limit, **options)


@pytest.fixture(scope="module", params=[4, 16], ids=lambda count: f"{count} partitions")
def persisted(request):
    import dask
    import dask.array as da
    from distributed import wait

    def make(block_id):
        return block(block_id[0], 125_000)

    with cluster("10GiB"):
        rows = da.map_blocks(
            make, chunks=((125_000,) * request.param, (WIDTH + 1,)), meta=np.empty((0, 0))
        )
        X, y = (own.map_blocks(np.ascontiguousarray) for own in (rows[:, :-1], rows[:, -1]))
        wait(both := dask.persist(X, y))
        yield both


SETTINGS = [
    ("KMeans", "from given centres", {}),
    ("KMeans", "with seeding", {"init": "k-means++", "random_state": 0}),
    ("PCA", "10 components", {}),
    ("LogisticRegression", "2 classes", {}),
]


@pytest.mark.parametrize(("name", "title", "options"), SETTINGS)
@pytest.mark.filterwarnings("ignore")
def test_on_a_cluster(race, only, library, persisted, name, title, options):
    only("dask-ml")
    X, y = persisted
    if library == "dask-ml":
        options = options | {"init": "k-means||"} if "init" in options else options
        options = {"LogisticRegression": {"solver": "lbfgs"}}.get(name, options)
        if X.npartitions > 4 and "seeding" in title:
            pytest.skip("takes many minutes")
    model = model_of(library.replace("-", "_"), name, **options)
    case = f"{name}, {title}: {X.npartitions} partitions of 100 MB"
    race(
        "Dask cluster",
        case,
        lambda: model.fit(X, y),
        "objective",
        lambda own: loss(name, own, block(0, 50_000)),
    )


@pytest.mark.parametrize(("name", "title", "options"), SETTINGS)
@pytest.mark.filterwarnings("ignore")
def test_beside_memory(benchmark, only, persisted, name, title, options):
    only()
    # Made again here, since gathering them would move the partitions between the workers.
    rows = np.vstack([block(number, 125_000) for number in range(persisted[0].npartitions)])
    model, local = model_of("fastml", name, **options), (rows[:, :-1].copy(), rows[:, -1].copy())
    there, here = (
        min(timeit.repeat(lambda d=data: model.fit(*d), number=1, repeat=4))
        for data in (persisted, local)
    )
    benchmark.pedantic(int)
    figures = {
        "On the cluster": f"{there:.3f} s",
        "In memory": f"{here:.3f} s",
        "Ratio": f"**{there / here:.2f}**",
    }
    case = f"{name}, {title}: {persisted[0].npartitions} partitions of 100 MB"
    benchmark.extra_info.update(table="Dask beside memory", case=case, figures=figures)


def near_truth(name):
    return {"init": CENTRES + 0.2} if name == "KMeans" else {}


def report(benchmark, case, limit, seconds, found):
    error = np.abs(found - truth(case.partition(":")[0])).max() if np.ndim(found) else found
    assert error < 0.02
    benchmark.pedantic(int)
    figures = {"Memory": limit, "Fit": f"{seconds:.1f} s", "Largest error": f"{error:.1e}"}
    benchmark.extra_info.update(table="Larger than memory", case=case, figures=figures)


def timed(name, X, y):
    start = time.perf_counter()
    model = model_of("fastml", name, **near_truth(name)).fit(X, y)
    return time.perf_counter() - start, fitted(name, model), model


def fill(X, y):
    for number, start in enumerate(range(0, len(X), 10**5)):
        rows = block(number, min(len(X) - start, 10**5), "f4")
        X[start : start + 10**5], y[start : start + 10**5] = rows[:, :-1], rows[:, -1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import shutil

    yield (path := tmp_path_factory.mktemp("large"))
    shutil.rmtree(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("name", NAMES)
def test_a_file_under_a_cap(benchmark, only, folder, name):
    only()
    if not (folder / "y.npy").exists():
        X = np.lib.format.open_memmap(
            folder / "X.npy", "w+", "f4", (4 * GIB // (4 * WIDTH) + 1, WIDTH)
        )
        fill(X, y := np.empty(len(X), np.int8))
        np.save(folder / "y.npy", y)
    # The limit covers all that the process allocates, and no file that it maps for reading.
    code = f"""import resource; resource.setrlimit(resource.RLIMIT_DATA, ({GIB}, {GIB}))
import numpy as np, pytest
from benchmarks.test_large import timed
X, y = (np.load({str(folder)!r} + f"/{{own}}.npy", "r") for own in "Xy")
pytest.raises(MemoryError, np.array, X[: len(X) // 4])
timed({name!r}, X[:50_000], y[:50_000])
print(list(timed({name!r}, X, y)[:2]))"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    report(benchmark, f"{name}: a file of 4 GiB", "capped at 1 GiB", *json.loads(printed))


@pytest.mark.parametrize("name", NAMES)
def test_parquet_beyond_the_workers(benchmark, only, folder, name):
    only()
    import dask.dataframe as dd
    import pandas as pd

    if not (path := folder / "parquet").exists():
        path.mkdir()
        for number in range(135):
            table = pd.DataFrame(block(number, 60_000)).add_prefix("x")
            table.to_parquet(path / f"{number:03}.parquet", compression=None, use_dictionary=False)
    with cluster("768MiB") as client:
        workers, table = set(client.nthreads()), dd.read_parquet(path)
        found = timed(name, table.drop(columns=f"x{WIDTH}"), table[f"x{WIDTH}"])[:2]
        assert set(client.nthreads()) == workers
    report(benchmark, f"{name}: 6.1 GiB of Parquet", "2 workers of 0.75 GiB", *found)


@pytest.fixture(scope="module")
def huge(request):
    if request.config.getoption("library") != "fastml":
        pytest.skip("not a contender")
    X = np.empty((2**31 // WIDTH + 500_000, WIDTH), np.float32)
    fill(X, y := np.empty(len(X), np.int8))
    return X, y


@pytest.mark.parametrize("name", NAMES)
def test_more_elements_than_an_int32_counts(benchmark, huge, name):
    (X, y), last = huge, huge[0][-1000:].astype(float)
    *found, model = timed(name, X, y)
    if name == "KMeans":
        squares = ((last[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
        assert (model.labels_[-1000:] == squares.argmin(axis=1)).all()
    elif name == "PCA":
        assert np.allclose(
            model.transform(X)[-1000:], (last - model.mean_) @ model.components_.T, atol=1e-4
        )
    else:
        assert np.allclose(
            model.decision_function(X)[-1000:], last @ model.coef_[0] + model.intercept_, atol=1e-4
        )
    report(benchmark, f"{name}: {X.size:,} elements", "8.2 GiB, in memory", *found)


def test_neighbours_among_the_last_of_those_elements(benchmark, huge):
    from fastml.neighbors import NearestNeighbors

    X, start = huge[0], time.perf_counter()
    index = NearestNeighbors(n_neighbors=1).fit(X)
    seconds, (distances, indices) = time.perf_counter() - start, index.kneighbors(X[-64:])
    assert indices.ravel().tolist() == list(range(len(X) - 64, len(X)))
    report(
        benchmark,
        f"NearestNeighbors: {X.size:,} elements",
        "8.2 GiB, in memory",
        seconds,
        distances.max(),
    )
