"""Model files. `python -m tests.embed.test_files` saves those that this version lacks a kind of.

Never rewrite one.
"""

import datetime
import decimal
import io
import json
import pickle
import signal
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold
from sklearn.pipeline import make_pipeline

import fastml
from fastml import embed, ensemble, linear_model, neighbors, patterns, svm
from fastml._persistence.archive import FILE_VERSION

from .. import test_saved_models
from ..helpers import public_objects, run_python
from .zoo import CASES, X, Y, assert_alike, fitted, methods

FOLDER = Path(__file__).parents[1] / "saved"


@cache
def kinds():
    """Return a model of each kind by its file's name, with a function that uses all its state."""
    found = {k: own for k, own in test_saved_models.models().items() if not k.startswith("MDP")}
    sets = patterns.apriori([["a", "b", 3], ["a", "b"], ["a", 3], ["b"]], min_support=0.25)
    found["itemsets"] = sets, lambda own: np.append(own.counts, own.rules(0.1).measure("lift"))
    found["rules"] = sets.rules(0.1), lambda own: own.without_redundant().measure("p_value")
    for name, case in [("table", "raw-Pipeline-3"), ("text", "raw-Pipeline-12")]:
        model, rows = fitted(case)
        found[f"{name} pipeline"] = model, lambda own, rows=rows: own.predict_proba(rows[:9])
    return {name.replace(" ", "-"): own for name, own in found.items()}


def saved(model, folder):
    fastml.save(model, path := folder / "model.npz")
    return path


@pytest.mark.parametrize("version", range(1, FILE_VERSION + 1))
def test_released_files_open(version):
    folder, opened = FOLDER / f"files-{version}", set()
    for name, expected in json.loads((folder / "answers.json").read_text()).items():
        opened.add(type(model := fastml.load(folder / f"{name}.npz")))
        assert_allclose(kinds()[name][1](model), expected, rtol=1e-11)
    estimators = {kind for kind in public_objects() if hasattr(kind, "fit")}
    assert version < FILE_VERSION or estimators | {patterns.Itemsets, patterns.Rules} <= opened


def assert_same_state(found, expected):
    assert type(found) is type(expected) or isinstance(expected, pd.Index)
    if isinstance(expected, dict):
        assert list(found) == list(expected) or found.keys() == expected.keys()
        for key in expected:
            assert_same_state(found[key], expected[key])
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same_state(*pair)
    elif type(expected).__module__.startswith(("fastml", "sklearn")):
        assert_same_state(found.__getstate__(), expected.__getstate__())
    else:
        assert getattr(found, "dtype", None) == getattr(expected, "dtype", None)
        assert repr(np.asarray(found).tolist()) == repr(np.asarray(expected).tolist())


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_whole(name, tmp_path):
    model, rows = fitted(name)
    path = saved(model, tmp_path)
    joblib.dump(model, tmp_path / "dumped")
    assert_same_state(again := fastml.load(path), model)
    others = again, embed.load(path), joblib.load(tmp_path / "dumped", mmap_mode="r")
    for method in methods(model):
        for other in others:
            assert_alike(getattr(other, method)(rows), getattr(model, method)(rows), rows)


def test_parameters_and_categories_of_many_types(tmp_path):
    values = [decimal.Decimal("1.5"), b"\xff", (1, "a"), frozenset([2]), "\ud800", 10**30, -np.inf]
    values += [datetime.date(2020, 1, 2), datetime.timedelta(3), datetime.time(4), slice(1, None)]
    values += [datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), np.float32(2), np.str_("")]
    model = linear_model.LassoCV(cv=KFold(3), random_state=np.random.RandomState(3))
    model.notes = [*values, np.float32, np.dtype("i2"), pd.NA]
    again = fastml.load(saved(model, tmp_path))
    assert repr(again.notes) == repr(model.notes)
    assert again.random_state.rand() == model.random_state.rand()
    assert again.fit(X, Y).mse_path_.shape[1] == 3
    model = svm.LinearSVC().fit(X, Y).sparsify()
    assert_alike(fastml.load(saved(model, tmp_path)).coef_, model.coef_)


def test_splitters_keep_their_folds(tmp_path):
    repeated = RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    for cv in (repeated, PredefinedSplit(np.arange(len(X)) % 3)):
        again = fastml.load(saved(linear_model.LassoCV(cv=cv), tmp_path)).cv
        np.testing.assert_equal(list(again.split(X)), list(cv.split(X)))


def test_it_is_an_npz_archive_of_plain_arrays(tmp_path):
    model = neighbors.KNeighborsRegressor().fit(rows := np.tile(X, (9, 1)), rows[:, 0])
    with np.load(saved(model, tmp_path), allow_pickle=False) as archive:
        place = json.loads(archive["manifest.json"])["model"]["state"]["_rows"]
        assert_array_equal(archive[place["array"]].reshape(place["shape"]), rows)


def test_a_callable_or_foreign_member_is_refused_by_name_and_the_old_file_stays(tmp_path):
    before = saved(svm.SVR(), tmp_path).read_bytes()
    for model, message in [
        (neighbors.KNeighborsRegressor(weights=lambda d: d), r"model\.weights, .* function"),
        (make_pipeline(sklearn.svm.SVR()), r"steps\[0\]\[1\], which is a sklearn.svm.SVR"),
        (ensemble.BaggingRegressor(sklearn.svm.SVR()), r"model\.estimator,"),
        (type("Own", (svm.SVR,), {})(), "Own"),
        ("model.npz", "a model and then a path"),
    ]:
        with pytest.raises(TypeError, match=message):
            saved(model, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    saved(svm.SVR(), tmp_path).chmod(0o600)
    (link := tmp_path / "latest").symlink_to("model.npz")
    fastml.save(svm.SVC(), link)
    assert link.is_symlink()
    assert (type(fastml.load(link)), link.stat().st_mode & 0o777) == (svm.SVC, 0o600)
    with pytest.raises(FileNotFoundError, match="nowhere/model"):
        fastml.save(svm.SVC(), tmp_path / "nowhere/model")


def test_a_kill_in_mid_save_leaves_the_old_file(tmp_path):
    path = saved(svm.SVR(C=7), tmp_path)
    code = f"""if True:
        import os, signal, fastml, numpy
        numpy.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
        fastml.save(fastml.svm.SVR(C=numpy.float32(9)), {str(path)!r})
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert fastml.load(path).C == 7


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(members, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_bad_files_get_clear_errors(tmp_path):
    path = saved(linear_model.Ridge().fit(X, Y), tmp_path)
    whole, members = path.read_bytes(), members_of(path)
    text, name = members["manifest.json"], next(own for own in members if own.endswith(".npy"))
    huge = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 13, b"(10000000000000,), }")
    for change, message in [
        ({"manifest.json": text.replace(b'"version":1', b'"version":99')}, "newer fastml"),
        ({"manifest.json": text.replace(b"fastml.linear_model.Ridge", b"os.system")}, "os.system"),
        ({"manifest.json": text.replace(b'"alpha"', b'"predict"')}, "in the way of a method"),
        ({"manifest.json": text.replace(b'"alpha"', b'"_routes"')}, "_routes of Ridge"),
        ({"manifest.json": b"[" * 10**5}, "damaged"),
        ({name: npy(np.array([print], object))}, "plain values"),
        ({name: huge}, "whole vector"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastml.load(write(members | change, path))
    with pytest.raises(ValueError, match="compressed"):
        fastml.load(write(members | {name: bytes(10**7)}, path, zipfile.ZIP_DEFLATED))
    for content in (b"", whole[: len(whole) // 2], whole[:-1], pickle.dumps(svm.SVR())):
        path.write_bytes(content)
        for load in (fastml.load, embed.load):
            with pytest.raises(ValueError, match=r"model\.npz' is damaged, or is no fastml model"):
                load(path)


def test_the_predictor_alone_imports_no_scikit_learn(tmp_path):
    for name in CASES:
        fastml.save(fitted(name)[0], tmp_path / name)
    code = """
        import os, sys
        from fastml import embed
        handles = [embed.load(name) for name in os.listdir()]
        print(embed.load("raw-Pipeline-12").predict("see the cash"), "sklearn" in sys.modules)
    """
    expected = fitted("raw-Pipeline-12")[0].predict(["see the cash"])[0]
    assert run_python(code, tmp_path) == f"{expected} False"


if __name__ == "__main__":
    (folder := FOLDER / f"files-{FILE_VERSION}").mkdir(exist_ok=True)
    listing = folder / "answers.json"
    answers = json.loads(listing.read_text()) if listing.exists() else {}
    for name in sorted(kinds().keys() - answers.keys()):
        fastml.save((model := kinds()[name][0]), folder / f"{name}.npz")
        answers[name] = np.asarray(kinds()[name][1](model), float).tolist()
    listing.write_text(json.dumps(answers))


@pytest.mark.parametrize(
    "values",
    [
        pd.to_datetime(Y.round() % 3, unit="D"),
        pd.to_timedelta(Y.round() % 3, unit="D"),
        pd.to_datetime(Y.round() % 3, unit="D").to_period("D"),
        pd.cut(Y, 3),
    ],
    ids=["times", "durations", "periods", "intervals"],
)
def test_pandas_own_categories_come_back(values, tmp_path):
    table = pd.DataFrame({"c": pd.Categorical(values)})
    model = ensemble.RandomForestRegressor(3).fit(table, Y)
    fastml.save(model, tmp_path / "model")
    for load in (fastml.load, embed.load):
        assert_alike(load(tmp_path / "model").predict(table), model.predict(table))


def test_metadata_requests_come_back(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = linear_model.Ridge().set_fit_request(sample_weight="w").fit(X, Y)
    fastml.save(model, tmp_path / "model")
    routing = fastml.load(tmp_path / "model").get_metadata_routing()
    assert routing.fit.requests == {"sample_weight": "w"}
