import re
import shutil
from pathlib import Path

import pytest

import fastml

from ..helpers import run_python

PACKAGE = Path(fastml.__file__).parent
COUNT_COMPILATIONS = """
    from numba.core import event
    with event.install_recorder("numba:compile") as compilations:
        {}
    print(len(compilations.buffer) > 0, result)
"""
MANHATTAN = COUNT_COMPILATIONS.format(
    "from fastml.metrics import pairwise_distances as d; "
    "result = d([[0.0]], [[3.0]], 'manhattan')[0, 0]"
)


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastml", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_import_loads_nothing():
    code = """
        import sys
        import fastml, fastml.cluster, fastml.metrics, fastml.neighbors
        print([name for name in ("numpy", "numba", "sklearn") if name in sys.modules])
    """
    assert run_python(code) == "[]"


def test_importing_estimators_compiles_nothing(tmp_path):
    statement = "from fastml.cluster import *; from fastml.neighbors import *; result = 0"
    code = COUNT_COMPILATIONS.format(statement)
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "False 0"


def test_a_second_process_compiles_nothing(tmp_path):
    code = COUNT_COMPILATIONS.format(
        "import numpy as np; from fastml.cluster import KMeans; "
        "from fastml.neighbors import KNeighborsClassifier as K; "
        "X = np.random.default_rng(0).normal(size=(900, 9)); "
        "y = KMeans(random_state=0).fit(X).predict(X); "
        "result = [K().fit(A, y).predict(A).sum() for A in (X, X[:, :2])]"
    )
    first, second = (run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.startswith("True")
    assert second == first.replace("True", "False")


def test_editing_a_helper_or_damaging_an_entry_recompiles(install):
    def run():
        return run_python(MANHATTAN, cwd=install, NUMBA_CACHE_DIR=str(install / "cache"))

    assert (run(), run()) == ("True 3.0", "False 3.0")
    helper = install / "fastml/_distance/metrics.py"
    helper.write_text(helper.read_text().replace("total + simd.abs", "total - simd.abs"))
    assert run() == "True -3.0"
    for entry in install.glob("cache/**/*.kernel"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert run() == "True -3.0"


def test_works_with_nowhere_to_write(install):
    # Files in the way of folders stop even root.
    blocker = install / "fastml/__pycache__"
    blocker.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocker))
    assert run_python(MANHATTAN, cwd=install, NUMBA_CACHE_DIR="", **homes) == "True 3.0"


def test_only_the_jit_module_sets_numba_options():
    pattern = r"(?<!>>> @numba\.)njit|numba\.jit"
    users = [p.name for p in PACKAGE.rglob("*.py") if re.search(pattern, p.read_text())]
    assert users == ["jit.py"]


def test_storage_does_not_add_signatures():
    code = """
        import numpy as np
        from fastml.cluster import KMeans, _few
        X = np.arange(600.0).reshape(200, 3)
        for A in (X, X[::2], np.asfortranarray(X), X.astype(int), X.tolist(), X.astype(">f8")):
            KMeans(np.int32(2), tol=0).fit(A, sample_weight=np.ones(len(A), "f4"))
        print(len(_few.label_turned.signatures))
    """
    assert run_python(code) == "1"


def test_users_compiled_code_can_call_a_cached_kernel():
    code = """
        import numba, numpy as np
        from fastml._distance.brute import scan
        from fastml._distance.collectors import Found, Nearest, finish
        from fastml._distance.metrics import Euclidean

        @numba.njit
        def nearest_to_last(rows, found):
            scan(Euclidean(), rows[-1:].copy(), rows, 0, len(rows) - 1, found)
            finish(found, 0)
            return found.out.indices[0, 0]

        print(nearest_to_last(np.array([[0.0], [5], [9], [6]]), Nearest.into(Found.empty(1, 1), 1)))
    """
    assert [run_python(code), run_python(code)] == ["1", "1"]
