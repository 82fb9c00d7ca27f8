import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastml
from fastml import linear_model

from ..helpers import run_python

SERVE = """
    from numba.core import event
    from fastml import embed
    with event.install_recorder("numba:compile") as compilations:
        value = embed.load({!r}).predict([2])
    print(round(value), len(compilations.buffer) > 0)
"""


def command(*words):
    return f"import sys; sys.argv[1:] = {list(words)}; from fastml.__main__ import main; main()"


def line_file(folder):
    fastml.save(linear_model.LinearRegression().fit([[0], [1]], [1, 3]), folder / "line.npz")
    return str(folder / "line.npz")


def test_an_image_that_was_warmed_up_serves_from_a_read_only_install_with_no_home(tmp_path):
    package, path = tmp_path / "fastml", line_file(tmp_path)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastml.__file__).parent, package, ignore=ignored)
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], path) | {"NUMBA_CACHE_DIR": ""}
    assert "line.npz: " in run_python(command("warmup", path), tmp_path, **places)
    info = run_python(command("info"), tmp_path, **places)
    assert f"cache: {package / '__pycache__'}" in info
    assert all(word in info for word in ("vector width: ", "threads: "))
    # Modes do not stop root, so every write is refused as a read-only mount would.
    refuse_writes = """
    import os, sys
    def refuse(name, arguments):
        if name == "os.mkdir" or (name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            raise OSError(30, "Read-only file system")
    sys.addaudithook(refuse)
    """
    assert run_python(refuse_writes + SERVE.format(path), tmp_path, **places) == "5 False"
    shutil.rmtree(package / "__pycache__")
    assert run_python(refuse_writes + SERVE.format(path), tmp_path, **places) == "5 True"


def test_warming_up_an_estimator_covers_its_usual_calls(tmp_path):
    assert run_python(command("warmup", "StandardScaler"), NUMBA_CACHE_DIR=str(tmp_path))
    code = """
        import numpy as np
        from numba.core import event
        from fastml.preprocessing import StandardScaler
        X = np.random.default_rng(0).random((50_000, 11), np.float32)
        with event.install_recorder("numba:compile") as compilations:
            [StandardScaler().fit(X).transform(rows) for rows in (X, X[:1])]
        print(len(compilations.buffer))
    """
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "0"
    result = subprocess.run([sys.executable, "-m", "fastml", "warmup", "Nil"], capture_output=True)
    assert (result.returncode, b"'Nil' is neither" in result.stderr) == (1, True)


def test_processes_that_start_together_on_an_empty_cache(tmp_path):
    code, cache = SERVE.format(line_file(tmp_path)), {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with ThreadPoolExecutor(4) as pool:
        assert {own[0] for own in pool.map(lambda _: run_python(code, **cache), range(4))} == {"5"}
    assert run_python(code, **cache) == "5 False"


def test_a_forked_child_goes_on_with_its_parents_programs(tmp_path):
    code = """
        import os
        import numpy as np
        from fastml import embed, linear_model
        X = np.random.default_rng(0).normal(size=(300_000, 9))
        model = linear_model.Ridge().fit(X, X[:, 0])
        handle = embed.compiled(model)
        def answers():
            return [own.predict(rows).sum() for own in (model, handle) for rows in (X[:1], X)]
        before = answers()
        if not (child := os.fork()):
            os._exit(answers() != before)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code) == "0"
