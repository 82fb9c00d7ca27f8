"""The encoders."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

from fastml._core._lexicon import number_fixed, number_objects
from fastml.linear_model import LogisticRegression
from fastml.preprocessing import OneHotEncoder, OrdinalEncoder, TableEncoder


def table(n_rows, seed, n_values=6):
    random = np.random.default_rng(seed)
    codes = random.geometric(0.4, (3, n_rows)).clip(1, n_values)
    words = pd.Series([f"w{code}é" for code in codes[0]]).where(codes[2] != 3)
    return pd.DataFrame(
        {
            "word": words,
            "n": codes[1],
            "x": np.where(codes[2] == 2, np.nan, codes[2] / 2),
            "flag": codes[0] > 1,
        }
    )


FORMS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.to_numpy(),
    "categories": lambda frame: frame.drop(columns="flag").astype("category"),
    "numbers": lambda frame: frame[["n", "x"]].to_numpy(),
    "strings": lambda frame: frame.fillna({"word": "-", "x": 0}).to_numpy().astype(str),
    "polars": lambda frame: pl.from_pandas(frame),
}
POOLS = [
    {},
    {"min_frequency": 9},
    {"min_frequency": 0.2, "max_categories": 3},
    {"max_categories": 1},
]
CHOICES = [
    (OneHotEncoder, {"handle_unknown": "ignore"}),
    (OneHotEncoder, {"handle_unknown": "infrequent_if_exist", "drop": "first", "dtype": "i1"}),
    (OneHotEncoder, {"handle_unknown": "warn", "drop": "if_binary", "sparse_output": False}),
    (OrdinalEncoder, {"handle_unknown": "use_encoded_value", "unknown_value": -1}),
    (
        OrdinalEncoder,
        {
            "handle_unknown": "use_encoded_value",
            "unknown_value": np.nan,
            "encoded_missing_value": 99,
        },
    ),
]


def listed(array):
    values = None if array is None else (array.toarray() if sp.issparse(array) else array).tolist()
    return re.sub(r"np\.\w+\(([^()]*)\)|np\.(True|False)_", r"\1\2", repr(values))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize(("kind", "options"), CHOICES)
def test_encoders_are_scikit_learns(form, pool, kind, options):
    X, later, results = FORMS[form](table(80, 0, 5)), FORMS[form](table(80, 1)), []
    for model in kind(**options, **pool), getattr(preprocessing, kind.__name__)(**options, **pool):
        with warnings.catch_warnings(record=True, action="always") as caught:
            first, second = model.fit_transform(X), model.transform(later)
        arrays = [first, second, *model.categories_, *getattr(model, "infrequent_categories_", [])]
        arrays += [model.get_feature_names_out(), getattr(model, "drop_idx_", None)]
        # scikit-learn cannot invert the code of a missing value beside pooled ones.
        if second.shape[1] and not (pool and kind is OrdinalEncoder):
            arrays.append(model.inverse_transform(second.copy()))
        results.append([type(first), first.dtype, len(caught), *map(listed, arrays)])
    assert results[0] == results[1]


def test_given_categories_and_drops():
    X = np.array([["b", 1], ["c", 2], [None, 1], [np.nan, 2]], object)
    options = {"categories": [["c", "a", "b", None, np.nan], [1, 2, 3]], "drop": [np.nan, 2]}
    ours, theirs = (kind(**options).fit(X) for kind in (OneHotEncoder, preprocessing.OneHotEncoder))
    assert listed(ours.transform(X)) == listed(theirs.transform(X))
    with pytest.raises(ValueError, match=r"unknown categories \['z'\] in column 0"):
        ours.transform([["z", 1]])
    with pytest.raises(ValueError, match="during fit"):
        OrdinalEncoder(categories=[[1.5]]).fit([[1]])
    with pytest.raises(ValueError, match="wide enough"):
        OrdinalEncoder(dtype="i1").fit(np.arange(200)[:, None])


@pytest.mark.kernel
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 40])
def test_values_are_numbered_as_they_are_met(size):
    values = (
        np.random.default_rng(size)
        .integers(2, size=(40_000, size), dtype="u1")
        .view(f"V{size}")[::2, 0]
    )
    expected = list(dict.fromkeys(values.tolist()))
    for distinct, codes in number_fixed(values), number_objects(values.astype(object)):
        assert list(map(bytes, distinct)) == expected
        assert [expected[code] for code in codes] == values.tolist()
    texts = np.array([own.decode() + "é" * own[0] for own in values.tolist()], object)
    assert number_objects(texts)[1].tolist() == codes.tolist()


@pytest.mark.kernel
@pytest.mark.parametrize("store", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_table_is_imputed_scaled_and_encoded(store, is_sparse):
    frame = table(200, 0).assign(day=pd.date_range("2026-01-01", periods=200), none=np.nan)
    counts = frame.word.fillna("missing").value_counts()
    words = frame.word.fillna("missing").where(lambda own: own.map(counts) >= 12, "infrequent")
    numbers = frame.drop(columns="word").assign(day=np.arange(200)).astype(float)
    expected = pd.get_dummies(words, "word").join(
        ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
    )
    encoder = TableEncoder(min_frequency=12, sparse_output=is_sparse)
    found = sp.csr_array(encoder.fit_transform(store(frame))).toarray()
    names = encoder.get_feature_names_out()
    assert sorted(names) == sorted(expected)
    assert_allclose(found, expected[names].astype(float), atol=1e-12)
    new = sp.csr_array(
        encoder.transform(store(frame[:1].assign(word="new", day=None, none=5)))
    ).toarray()[0]
    assert (
        dict(zip(names, new, strict=True)).items()
        >= {"word_infrequent": 1, "day": 0, "none": 0}.items()
    )
    for changed in ({"word": 1}, {"n": "one"}, {"day": 1.0}):
        with pytest.raises(ValueError, match=f"Column '{next(iter(changed))}' of X holds"):
            encoder.transform(store(frame.assign(**changed)))


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"a": [2**60 + 1, 2**60 + 2, None]}),
        pd.DataFrame({"a": pd.array([2**60 + 1, 2**60 + 2, None])}),
        pl.DataFrame({"a": np.array([1, 2, "NaT"], "M8[ns]")}),
        pd.DataFrame({"a": pd.to_datetime([1, 2, None], utc=True)}),
        pa.table({"a": np.array([1, 2, "NaT"], "m8[s]")}),
        pd.DataFrame(
            {"a": pd.array(["a", "b", None], pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string())))}
        ),
    ],
)
def test_no_category_is_lost(X):
    assert_array_equal(OneHotEncoder().fit(X).transform(X).toarray(), np.eye(3))
    assert_array_equal(OrdinalEncoder().fit(X).transform(X)[:, 0], [0, 1, np.nan])


def test_times_match_by_value_and_names_are_distinct():
    days = np.array([["2020-01-01"], ["2020-01-02"]], "M8[ns]")
    assert OrdinalEncoder().fit(days).transform(days[1:].astype("M8[s]")).tolist() == [[1]]
    encoder = TableEncoder().fit(pd.DataFrame({"c": ["missing", None] * 5, "d": np.nan}))
    assert encoder.get_feature_names_out().tolist() == ["c_missing", "c_missing_", "d"]
    assert encoder.transform(pd.DataFrame({"c": [None], "d": "new"})).tolist() == [[0, 1, 0]]
    assert TableEncoder().fit_transform(np.array([[1], [pd.NA], [3]]))[1] == 0
    with pytest.raises(ValueError, match="unknown_value"):
        OrdinalEncoder(dtype="i1", handle_unknown="use_encoded_value", unknown_value=256).fit([[1]])


def test_a_model_that_meets_strings_names_the_remedy():
    frame = table(200, 0)
    for X in (frame, frame.to_numpy(), frame.fillna({"word": "-", "x": 0}).to_numpy().tolist()):
        with pytest.raises(ValueError, match="TableEncoder"):
            LogisticRegression().fit(X, frame.flag)
        assert (
            make_pipeline(TableEncoder(), LogisticRegression())
            .fit(X, frame.flag)
            .score(X, frame.flag)
            == 1
        )
    named = (
        TableEncoder(categorical_features=["n"]).set_output(transform="pandas").fit_transform(frame)
    )
    assert_array_equal(named["n_1"], frame.n == 1)


@pytest.mark.parametrize("dtype", ["i8", "u4", "f4", "f8"])
@pytest.mark.parametrize("n_values", [3, 3000, 10**7])
@pytest.mark.parametrize("frame", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_numbers_with_any_count_of_categories(dtype, n_values, frame, monkeypatch):
    monkeypatch.setattr("fastml.preprocessing._numbers._SAMPLE", 500)
    X = np.random.default_rng(0).integers(n_values, size=(12_000, 2)).astype(dtype)
    if X.dtype.kind == "f":
        X[:8, 0] = [0.0, -0.0, np.nan, -np.nan] * 2
    options = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "min_frequency": 2}
    ours = OrdinalEncoder(**options).fit(frame(X[:9000]))
    theirs = preprocessing.OrdinalEncoder(**options).fit(X[:9000])
    for found, expected in zip(ours.categories_, theirs.categories_, strict=True):
        assert_array_equal(found, expected, strict=True)
    for queries in (X, X.astype(float)):
        assert_array_equal(ours.transform(frame(queries)), theirs.transform(queries))


def test_equal_objects_are_one_value_however_many_there_are():
    words = [f"w{k}" for k in range(6000)] + ["é", "", 1, None]
    twins = [np.str_(word) for word in words[:-2]] + [1.0, None]
    values, codes = number_objects(np.array(words + twins, object))
    assert values == words
    assert codes.tolist() == [*range(len(words))] * 2
