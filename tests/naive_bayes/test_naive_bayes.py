import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.naive_bayes
from numpy.testing import assert_allclose, assert_array_equal

from fastml import naive_bayes
from fastml.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB

from ..helpers import blobs

SKY = ["sunny"] * 5 + ["overcast"] * 4 + ["rainy"] * 5
PLAYED = [1, 1, 1, 0, 0] + [1] * 4 + [1, 1, 0, 0, 0]


def counts(n_rows, width, n_classes):
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    return random.poisson(random.random((n_classes, width))[y]), y, random.random(n_rows)


@pytest.mark.kernel
@pytest.mark.parametrize(("n_rows", "width", "n_classes"), [(33, 1, 2), (257, 9, 8), (600, 17, 9)])
@pytest.mark.parametrize(
    ("name", "options", "store"),
    [
        ("GaussianNB", {"var_smoothing": 0.01}, np.array),
        ("CategoricalNB", {"alpha": 0.5, "min_categories": 9}, np.array),
        ("CategoricalNB", {"fit_prior": False}, np.float32),
        ("MultinomialNB", {"alpha": 0.1}, np.array),
        ("MultinomialNB", {}, sp.csr_array),
        ("BernoulliNB", {"binarize": 1}, np.array),
        ("BernoulliNB", {}, sp.csr_array),
    ],
)
def test_answers_are_scikit_learns(n_rows, width, n_classes, name, options, store):
    X, y, weights = counts(n_rows, width, n_classes)
    # scikit-learn's floor ignores weights.
    weights = None if name == "GaussianNB" else weights
    ours, theirs = (
        getattr(module, name)(**options).fit(store(X), y, weights)
        for module in (naive_bayes, sklearn.naive_bayes)
    )
    for method in ("predict_joint_log_proba", "predict_log_proba", "predict_proba"):
        assert_allclose(
            getattr(ours, method)(store(X)), getattr(theirs, method)(store(X)), 1e-5, 1e-13
        )


@pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB, BernoulliNB, CategoricalNB, MixedNB])
def test_chunks_equal_one_fit(kind):
    X, y, weights = counts(300, 4, 3)
    order, model = np.argsort(y, kind="stable"), kind()
    if kind in (CategoricalNB, MixedNB):
        X = (
            pd.DataFrame(X * 1.0)
            .assign(word=[f"w{k // 40}" for k in range(300)])
            .rename(columns=str)
        )
        X.iloc[::7, 0] = X.iloc[::9, 4] = None
    for part in np.array_split(order, 7):
        model.partial_fit(
            X.iloc[part] if hasattr(X, "iloc") else X[part], y[part], range(3), weights[part]
        )
    assert_allclose(model.predict_proba(X), kind().fit(X, y, weights).predict_proba(X))
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, y + 1)


@pytest.mark.parametrize("kind", [CategoricalNB, MixedNB])
@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_the_weather(kind, table):
    model = kind(alpha=0).fit(table({"sky": SKY}), PLAYED)
    found = model.predict_proba(table({"sky": ["sunny", "overcast", "snow", None]}))
    assert_allclose(found[:, 1], [0.6, 1, 9 / 14, 9 / 14])


def test_an_unseen_number_is_no_evidence():
    model = CategoricalNB().fit([[0], [1], [0], [1]], [0, 1, 0, 1])
    assert_allclose(model.predict_proba(np.array([[2], [2**40]])), 0.5)
    with pytest.raises(ValueError, match="fractions"):
        model.predict([[0.5]])
    with pytest.raises(MemoryError, match="Number the categories"):
        model.fit([[0], [10**12]], [0, 1])


def test_a_huge_noise_column_leaves_the_others_alone():
    X, y = blobs(600, 4)
    noise = np.random.default_rng(1).normal(size=(600, 1))
    found, expected = (
        GaussianNB().fit(A, y).predict(A) for A in (np.c_[X, noise * 1e9], np.c_[X, noise])
    )
    assert_array_equal(found, expected)
    assert np.mean(found == y) > 0.9


@pytest.mark.kernel
def test_mixed_columns_add_their_evidence_and_gaps_add_none():
    (X, y), random = blobs(300, 2), np.random.default_rng(1)
    table = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "word": np.array(list("pqr"))[y % 3], "flag": X[:, 0] > 1}
    )
    table = table.astype({"flag": "boolean"}).mask(random.random(table.shape) < 0.2)
    expected = np.tile(prior := np.log(np.bincount(y) / 300), (300, 1))
    for name, kind in zip(table, [GaussianNB] * 2 + [CategoricalNB] * 2, strict=True):
        is_there = table[name].notna().to_numpy()
        own = table.loc[is_there, [name]]
        model = kind().fit(own, y[is_there])
        expected[is_there] += model.predict_joint_log_proba(own) - np.log(
            model.class_count_ / len(own)
        )
    model = MixedNB().fit(table, y)
    assert model.is_categorical_.tolist() == [False, False, True, True]
    assert_allclose(model.predict_joint_log_proba(table), expected)
    assert_allclose(
        model.predict_log_proba(pd.DataFrame([[None] * 4], columns=list(table))), [prior]
    )


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_no_smoothing_gives_no_nan(kind):
    model = kind(alpha=0).fit([[1, 0, 0], [0, 1, 0]], [0, 1])
    assert_allclose(model.predict_proba([[1, 0, 0], [0, 0, 1]]), [[1, 0], [0.5, 0.5]])


@pytest.mark.parametrize("kind", [CategoricalNB, MixedNB])
def test_a_column_may_be_all_missing_in_the_first_chunk(kind):
    chunks = [pd.DataFrame({"s": own, "n": [1, 2]}) for own in ([np.nan] * 2, ["a", "b"])]
    model = kind().partial_fit(chunks[0], [0, 1], [0, 1]).partial_fit(chunks[1], [0, 1])
    whole = pd.DataFrame({"s": [None, None, "a", "b"], "n": [1, 2] * 2})
    expected = kind().fit(whole, [0, 1] * 2).predict_joint_log_proba(whole)
    assert_allclose(model.predict_joint_log_proba(whole), expected)


def test_a_float32_value_at_the_cut_is_absent_in_small_calls_too():
    X = np.array([[0.1, 1], [1, 0.1]], np.float32)
    model = BernoulliNB(binarize=0.1).fit(X, [0, 1])
    assert_allclose(model.predict_proba(X), [[0.8, 0.2], [0.2, 0.8]])
