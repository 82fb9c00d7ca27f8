"""The scalers and the imputer."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute, preprocessing

from fastml.impute import SimpleImputer
from fastml.preprocessing import MinMaxScaler, StandardScaler


def gappy(n_rows, width, dtype="f8"):
    random = np.random.default_rng(width)
    X = random.integers(-3, 9, (n_rows, width)).clip(0) * random.normal(size=width)
    X[1:][random.random((n_rows - 1, width)) < 0.2] = np.nan
    return X.astype(dtype)


def dense(X):
    return X.toarray() if sp.issparse(X) else X


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(1, 1), (31, 7), (32, 8), (33, 9), (50_000, 17)])
@pytest.mark.parametrize(("dtype", "error"), [("f4", 1e-4), ("f8", 1e-10)])
@pytest.mark.parametrize(
    ("kind", "options", "store"),
    [
        (StandardScaler, {}, np.array),
        (StandardScaler, {"with_std": False}, pd.DataFrame),
        (StandardScaler, {"with_mean": False}, sp.csc_matrix),
        (MinMaxScaler, {"feature_range": (-2, 5), "clip": True}, np.asfortranarray),
    ],
)
def test_scalers_are_scikit_learns(shape, dtype, error, kind, options, store):
    X = gappy(*shape, dtype)
    weights = [None, np.arange(1, len(X) + 1) % 3] if kind is StandardScaler else []
    ours = kind(**options).fit(store(X), *weights)
    theirs = getattr(preprocessing, kind.__name__)(**options).fit(X.astype(float), *weights)
    for name, value in vars(theirs).items():
        if name.endswith("_") and value is not None:
            assert_allclose(getattr(ours, name), value, 1e-10, 1e-12, err_msg=name)
    found = ours.transform(store(X))
    assert (found.dtype, sp.issparse(found)) == (dtype, store is sp.csc_matrix)
    assert_allclose(dense(ours.transform(store(2 * X))), theirs.transform(2 * X), error, error)
    assert_allclose(dense(ours.inverse_transform(found)), X, error, error)


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler])
def test_chunks_add_up_and_units_do_not_matter(kind):
    X, model = gappy(300, 4).round(), kind()
    X[:100, 0], X[:, 3] = np.nan, 7
    for chunk in np.split(X, 3):
        model.partial_fit(chunk)
    assert_allclose(model.transform(X), expected := kind().fit_transform(X), atol=1e-14)
    for moved in (X + 1.7e9, X * 1e-30):
        assert_allclose(kind().fit_transform(moved), expected, atol=1e-6)


def test_edits_take_effect():
    model = MinMaxScaler().fit([[0], [4]])
    model.min_[:] = 1
    assert model.transform([[2]]).tolist() == [[1.5]]


def assert_imputes_alike(X, **options):
    ours, theirs = SimpleImputer(**options), impute.SimpleImputer(**options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        expected = theirs.fit_transform(X)
        warned = len(caught)
        results = ours.fit_transform(X), ours.transform(X)
    assert len(caught) == 3 * warned
    for found in results:
        assert (sp.issparse(found), found.dtype) == (sp.issparse(expected), expected.dtype)
        same = assert_array_equal if found.dtype == object else assert_allclose
        same(dense(found), dense(expected))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    return ours, found


@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent", "constant", np.max])
@pytest.mark.parametrize("store", [np.array, pd.DataFrame, sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("keeps", [False, True])
def test_the_imputer_is_scikit_learns(strategy, store, keeps):
    X = gappy(60, 19)
    X[:, 3], X[:, 4], X[:, 5] = np.nan if strategy is not np.max else 1, 0, np.arange(60)
    options = {"strategy": strategy, "keep_empty_features": keeps, "add_indicator": not keeps}
    # On sparse X, scikit-learn shows a function no zeros, and keeps empty columns for a constant.
    if not sp.issparse(store(X)) or strategy not in (np.max, "constant"):
        assert_imputes_alike(store(X), **options)
    if store is np.array:
        model, found = assert_imputes_alike(
            np.nan_to_num(X, nan=-99).astype(int), missing_values=-99, **options
        )
        if not keeps:
            assert_array_equal(model.inverse_transform(found) == -99, np.isnan(X))


@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_strings_are_imputed(strategy, dtype):
    table = pd.DataFrame({"a": ["y", "x", np.nan, "y", "x"], "b": list("?pqq?")}).astype(dtype)
    assert_imputes_alike(
        table.assign(c=[1, 2, 2, np.nan, 5]), strategy=strategy, add_indicator=True
    )
    assert_imputes_alike(table[["b"]], strategy=strategy, missing_values="?", fill_value="none")
    found = SimpleImputer(strategy=strategy).fit_transform([["a"], [None], [pd.NA], [np.nan]])
    assert set(found[1:, 0]) == {"a" if strategy == "most_frequent" else "missing_value"}


def test_the_imputer_keeps_numbers_numbers():
    for dtype in (bool, "boolean"):
        table = pd.DataFrame({"a": pd.array([True, False], dtype), "b": [1, np.nan]})
        assert SimpleImputer(strategy="constant").fit_transform(table).tolist() == [[1, 1], [0, 0]]
    model = SimpleImputer(missing_values=-1, strategy="constant", fill_value=0.5).fit([[1.5]])
    assert model.transform([[-1]]).tolist() == [[0.5]]
    model = SimpleImputer(strategy="most_frequent", add_indicator=True)
    assert model.inverse_transform(model.fit_transform([[1], [2]])).tolist() == [[1], [2]]


def test_a_row_may_lack_its_time():
    table = pd.DataFrame({"c": pd.to_datetime([0, 2, None], unit="s")})
    assert SimpleImputer().fit(table).transform(table[2:]).tolist() == [[1]]


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize("strategy", ["most_frequent", "constant"])
@pytest.mark.parametrize(("kind", "marker"), [(int, -1), (str, np.nan), (str, "?"), (object, -1)])
def test_imputing_many_distinct_values_is_scikit_learns(store, strategy, kind, marker):
    X = np.random.default_rng(0).integers(5000, size=(3000, 4)).astype(kind)
    X = X if kind is int else X.astype(object)
    X[::7, 1:] = marker
    options = {"missing_values": marker, "strategy": strategy, "add_indicator": True}
    wanted = impute.SimpleImputer(**options).fit_transform(X)
    found = SimpleImputer(**options).fit(store(X)).transform(store(X))
    assert found.dtype == wanted.dtype and found.tolist() == wanted.tolist()
