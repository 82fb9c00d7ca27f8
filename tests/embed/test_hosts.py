"""Predictors inside compiled code. The C, C++ and Cython hosts are those of the manual."""

import ctypes
import gc
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

from fastml import cluster, embed, ensemble, linear_model

from ..helpers import make, run_python
from .zoo import LABELS, TABLE, X, Y

PAGE = Path(__file__).parents[2] / "docs/embedding.md"
FOREST = make(ensemble.RandomForestClassifier)


@numba.njit(nogil=True)
def answer_all(handle, rows):
    scratch = embed.scratch(handle)
    return [embed.predict_row(handle, row, scratch) for row in rows]


@numba.njit
def last_shares(handle, rows, scratch):
    return embed.predict_proba_row(handle, rows[-1], scratch)


def test_numba_gets_classes_values_and_probabilities():
    handle = embed.compiled(FOREST.fit(TABLE, LABELS))
    rows, scratch = handle.encode(TABLE), embed.scratch(handle)
    assert_array_equal(handle.classes[answer_all(handle, rows)], FOREST.predict(TABLE))
    assert_array_equal(last_shares(handle, rows, scratch), FOREST.predict_proba(TABLE)[-1])
    assert answer_all(handle, rows) == answer_all.py_func(handle, rows)
    line = linear_model.Ridge().fit(X, Y)
    assert answer_all(embed.compiled(line), X) == line.predict(X).tolist()
    means = cluster.KMeans(3).fit(X)
    assert answer_all(embed.compiled(means), X) == means.labels_.tolist()
    # One compilation serves every model that gives an index.
    assert len(answer_all.signatures) == 2
    call = numba.njit(lambda h, row: embed.transform_row(h, row, embed.scratch(h)))
    assert_array_equal(call(embed.compiled(means), X.T[:, 0]), means.transform(X[:1])[0])


def test_numba_gets_errors_and_no_crash():
    handle = embed.compiled(linear_model.LogisticRegression().fit(X, Y))
    for rows, scratch, message in [
        (X * np.nan, embed.scratch(handle), "NaN"),
        (X[:, :3].copy(), embed.scratch(handle), "number of features"),
        (X, np.zeros(9), "scratch is too small"),
    ]:
        with pytest.raises(ValueError, match=message):
            last_shares(handle, rows, scratch)
    with pytest.raises(TypeError, match="does not have this method"):
        last_shares(embed.compiled(cluster.KMeans().fit(X)), X, np.zeros(9999))
    with pytest.raises(TypingError, match="as an argument"):
        numba.njit(lambda: embed.scratch(handle))()


def test_a_users_cache_does_not_go_stale_and_parallel_code_can_share_a_predictor(tmp_path):
    (tmp_path / "host.py").write_text(
        "import numba, numpy as np\n"
        "from fastml import embed\n"
        "@numba.njit(cache=True, parallel=True)\n"
        "def total(handle, X):\n"
        "    out = np.zeros(len(X))\n"
        "    for i in numba.prange(len(X)):\n"
        "        out[i] = embed.predict_row(handle, X[i], embed.scratch(handle))\n"
        "    return out.sum()\n"
    )
    code = """
        import numpy as np, fastml, host
        X = np.arange(1000.0)[:, None]
        for _ in range(2):
            model = fastml.{}().fit(X, np.full(1000, {}))
            total = host.total(fastml.embed.compiled(model), X)
        print(round(total), sum(host.total.stats.cache_hits.values()))
    """
    assert run_python(code.format("linear_model.Ridge", 2.0), tmp_path) == "2000 0"
    assert run_python(code.format("tree.DecisionTreeRegressor", 5.0), tmp_path) == "5000 1"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]


@pytest.mark.parametrize(("language", "compiler"), [("c", "cc"), ("cpp", "c++")])
def test_c_and_cpp_hosts(language, compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    (source := tmp_path / f"host.{language}").write_text(example(language))
    command = [
        compiler,
        "-shared",
        "-fPIC",
        "-pthread",
        "-Wall",
        "-Werror",
        source,
        "-o",
        "host.so",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    scope = {"handle": embed.compiled(FOREST.fit(TABLE, Y)), "records": TABLE.to_dict("records")}
    exec(example("py").replace("./host.so", str(tmp_path / "host.so")), scope)
    assert scope["n_refused"] == 0
    assert_array_equal(scope["out"], FOREST.predict_proba(TABLE))


def test_cython_host(tmp_path):
    (tmp_path / "host.pyx").write_text(example("cython"))
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-3", "host.pyx"]
    subprocess.run(
        command, cwd=tmp_path, check=True, env={"CFLAGS": "-O0", "PATH": os.environ["PATH"]}
    )
    code = """
        import numpy as np, fastml, host
        model = fastml.linear_model.LinearRegression().fit([[0], [1]], [1, 3])
        print(round(host.first_output(fastml.embed.compiled(model).c_function(), np.full(1, 4.0))))
    """
    assert run_python(code, tmp_path) == "9"


def test_the_c_function_outlives_its_predictor_and_needs_no_clean_scratch():
    found = embed.compiled(model := linear_model.LogisticRegression().fit(X, Y)).c_function()
    gc.collect()
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(found.address)
    scratch, out = np.full(found.scratch_size + 2, np.nan), np.zeros(1)
    for row, status in [(X[3], 0), (X[3] * np.inf, 1)]:
        places = (own.ctypes.data for own in (row, scratch[1:], out))
        assert (function(found.context, *places), out[0]) == (status, model.predict(X)[3])
    assert np.isnan(scratch[[0, -1]]).all()
