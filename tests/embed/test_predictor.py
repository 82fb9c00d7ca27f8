import collections
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.preprocessing
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fastml import embed, impute, linear_model, neighbors, preprocessing, svm, tree
from fastml.feature_extraction.text import CountVectorizer

from ..helpers import general_route
from .zoo import CASES, DATED, TABLE, TEXTS, X, Y, assert_alike, fitted, methods


@pytest.mark.parametrize("name", CASES)
def test_it_answers_as_the_model_does(name):
    model, rows = fitted(name)
    handle, forms = embed.compiled(model), [rows]
    if isinstance(rows, pd.DataFrame):
        forms += [rows.to_dict("records"), rows.iloc[:, ::-1], pl.from_pandas(rows)]
        forms += [rows.to_numpy(object), handle.encode(rows)]
    for method in methods(model):
        with general_route():
            expected = getattr(model, method)(rows)
        for form in forms:
            assert_alike(getattr(handle, method)(form), expected, rows)
        first = forms[len(forms) > 1][7]
        assert_alike(getattr(handle, method)(first), getattr(handle, method)(rows)[7], rows)
        assert len(getattr(handle, method)([])) == 0


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[1] is TABLE])
@pytest.mark.filterwarnings("ignore:Found unknown")
def test_unknown_and_missing_values_are_taken_as_the_model_takes_them(name):
    model, _ = fitted(name)
    rows = TABLE[:4].assign(town=["new", None, "a", "b"], kind=["é", "x", "other", None])
    for method in methods(model):
        found = getattr(embed.compiled(model), method)(rows.to_dict("records"))
        assert_alike(found, getattr(model, method)(rows))


def test_records_of_any_kind_and_their_errors():
    model = make_pipeline(preprocessing.TableEncoder(), linear_model.Ridge()).fit(DATED, Y)
    handle, record = embed.compiled(model), DATED.iloc[0].to_dict()
    expected = handle.predict(record)
    loose = {"town": np.str_(record["town"]), "size": np.float64(record["size"]), "extra": []}
    loose["built"] = record["built"].tz_localize("UTC").tz_convert("Asia/Tokyo").to_pydatetime()
    for own in (
        DATED.iloc[0],
        collections.OrderedDict(record),
        record | loose,
        list(record.values()),
    ):
        assert handle.predict(own) == expected
    assert handle.predict(record | {"size": pd.NA}) == handle.predict(record | {"size": None})
    for change, message in [
        ({"size": "3"}, "'size' of X holds strings"),
        ({"town": 3}, "'town' of X holds numbers"),
        ({"built": 3}, "'built' of X holds numbers, but held datetimes"),
        ({"size": np.inf}, "'size' of what TableEncoder is given holds infinity"),
        ({"size": [1, 2]}, "one value"),
    ]:
        with pytest.raises(ValueError, match=message):
            handle.predict(record | change)
    with pytest.raises(ValueError, match="lacks 'town'"):
        handle.predict({"size": 1})
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        handle.predict(DATED.drop(columns="town"))
    with pytest.raises(ValueError, match="must have 6 features"):
        handle.predict(np.zeros((2, 5)))


def test_a_gap_that_a_later_step_cannot_take_is_named():
    model = make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()).fit(X, Y)
    with pytest.raises(ValueError, match="Column 2 of what Ridge is given holds NaN"):
        embed.compiled(model).predict(np.where(np.arange(9) == 2, np.nan, X[0]))
    encoder = preprocessing.OneHotEncoder().fit(TABLE[["kind"]])
    with pytest.raises(ValueError, match=r"'kind' .* unknown category"):
        embed.compiled(encoder).transform({"kind": "new"})


def test_it_is_frozen_and_can_be_pickled():
    model = linear_model.Ridge().fit(X, Y)
    handle, expected = embed.compiled(model), model.predict(X)
    model.coef_[:] = 0
    for own in (handle, pickle.loads(pickle.dumps(handle)), copy.deepcopy(handle)):
        assert_alike(own.predict(X), expected)


def test_a_search_gives_its_best_model():
    search = GridSearchCV(linear_model.Ridge(), {"alpha": [0.1, 1e5]}, cv=2)
    with pytest.raises(ValueError, match="best_estimator_"):
        embed.compiled(search)
    assert_alike(embed.compiled(search.fit(X, Y)).predict(X), search.predict(X))


def test_what_it_cannot_take_is_named():
    for model, message in [
        (make_pipeline(sklearn.preprocessing.Normalizer(), svm.SVR()), "'normalizer', Normalizer"),
        (make_pipeline(svm.SVR(kernel=lambda a, b: a @ b.T)), "'svr', SVR: its kernel"),
        (neighbors.KNeighborsRegressor(weights=np.exp), "weights are a function"),
        (neighbors.NearestNeighbors(), "NearestNeighbors"),
    ]:
        with pytest.raises(TypeError, match=message):
            embed.compiled(model.fit(X, Y))
    with pytest.raises(TypeError, match="several outputs"):
        embed.compiled(tree.DecisionTreeClassifier().fit(X, X[:, :2] > 0))
    with pytest.raises(TypeError, match="no predict_proba"):
        embed.compiled(svm.SVR().fit(X, Y)).predict_proba(X)
    with pytest.raises(NotFittedError):
        embed.compiled(svm.SVR())


def test_large_and_sparse_batches():
    model, rows = svm.SVR().fit(X, Y), np.tile(X * (X > 0), (300, 1))
    for form in (rows, np.asfortranarray(rows), sp.csc_array(rows)):
        assert_alike(embed.compiled(model).predict(form), model.predict(rows))


def test_threads_share_a_model_of_texts():
    counter = CountVectorizer(ngram_range=(1, 3)).fit(TEXTS[:40])
    handle, texts = embed.compiled(counter), [*TEXTS, "", "ÉTÉ " * 3000, b"cash"]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(handle.transform, [texts * 9] * 4):
            assert_array_equal(found, counter.transform(texts * 9).toarray())


@pytest.mark.parametrize("store", [np.asarray, lambda rows: pd.DataFrame(rows, columns=["x"])])
def test_float32_is_rounded_between_steps_as_the_model_rounds_it(store):
    rows = store(np.float32([[0.1], [0.2], [0.7], [-999.9]]))
    for first in (impute.SimpleImputer(missing_values=-999.9), preprocessing.StandardScaler()):
        model = make_pipeline(first, preprocessing.OneHotEncoder(sparse_output=False)).fit(rows)
        assert_array_equal(embed.compiled(model).transform(rows), model.transform(rows))


def test_values_are_not_mistaken_for_places():
    handle = embed.compiled(model := linear_model.Ridge().fit(X[:, :3], Y))
    with pytest.raises(ValueError, match="0 to 2, in order"):
        handle.predict(pd.DataFrame(X[:2, :3], columns=[2, 0, 1]).to_dict("records"))
    assert_alike(handle.predict([pd.Series(X[0, :3], list("abc"))]), model.predict(X[:1, :3]))
    encoder = preprocessing.OneHotEncoder().fit(np.array([[2**60], [5]]))
    assert embed.compiled(encoder).transform(np.array([5])).tolist() == [1, 0]


def test_durations_keep_their_nanoseconds():
    table = pd.DataFrame({"wait": pd.to_timedelta(np.arange(20) * 100, "ns")})
    model = preprocessing.TableEncoder().fit(table)
    assert_alike(embed.compiled(model).transform(table.to_dict("records")), model.transform(table))
