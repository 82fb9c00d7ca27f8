import io
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction import text as theirs

from fastml.feature_extraction import text as ours
from fastml.feature_extraction.text import CountVectorizer, TfidfVectorizer

PIECES = [
    *"aAbB_1  \t\n\0.'-éÉßİΣς²½漢😀\U00010400\ud800\u0301\u00a0ﬁ",
    " the ", " of ", " abcdefgh", "ij ",
]  # fmt: skip


def documents(seed):
    random = np.random.default_rng(seed)
    return [
        "".join(PIECES[k] for k in random.integers(len(PIECES), size=n % 60)) for n in range(700)
    ]


def assert_same(name, options, texts, later):
    found, expected = (getattr(family, name)(**options) for family in (ours, theirs))
    for method, given in ("fit_transform", texts), ("transform", later):
        a, b = (getattr(model, method)(given) for model in (found, expected))
        assert (type(a), a.dtype, a.shape, a.has_canonical_format) == (
            type(b),
            b.dtype,
            b.shape,
            True,
        )
        b.sort_indices()
        assert_array_equal(np.append(a.indptr, a.indices), np.append(b.indptr, b.indices))
        assert_allclose(a.data, b.data, 1e-6 if a.dtype == "f4" else 1e-13)
    assert found.vocabulary_ == expected.vocabulary_
    assert (found.transform(later) != a).nnz == 0
    assert_array_equal(found.get_feature_names_out(), expected.get_feature_names_out())
    return found


@pytest.mark.kernel
@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": False, "binary": True, "max_features": 50},
        {"ngram_range": (1, 3), "stop_words": "english", "max_features": 300},
        {"ngram_range": (2, 2), "stop_words": ["ab", "the"], "min_df": 2, "max_df": 0.01},
        {"strip_accents": "unicode", "dtype": np.float32},
        {"strip_accents": "ascii", "ngram_range": (1, 2)},
        {"preprocessor": str.upper},
        {"token_pattern": r"(\w)\w*", "ngram_range": (1, 2)},
        {"tokenizer": str.split, "token_pattern": None},
        {"analyzer": "char", "ngram_range": (1, 2)},
        {"analyzer": "char", "ngram_range": (3, 3), "lowercase": False},
        {"analyzer": "char_wb", "ngram_range": (4, 5)},
        {"analyzer": "char_wb", "ngram_range": (1, 3), "strip_accents": "unicode"},
        {"analyzer": str.splitlines},
        {"vocabulary": ["the", "ab", "unseen"]},
    ],
    ids=str,
)
def test_the_matrix_is_scikit_learns(name, options):
    assert_same(name, options, documents(0), [*documents(1), " ".join(documents(0))])


def test_every_character_is_split_as_scikit_learn_does():
    texts = [
        " ".join(f"x{chr(k)}y" for k in range(at, at + 2**12))
        for at in range(0, sys.maxunicode, 2**12)
    ]
    assert_same("CountVectorizer", {}, texts, texts[:1])
    for analyzer in ("char", "char_wb"):
        assert_same("CountVectorizer", {"analyzer": analyzer}, texts[:4], texts[:1])


@pytest.mark.parametrize(
    "options",
    [{"norm": "l1", "smooth_idf": False}, {"norm": None, "sublinear_tf": True}, {"use_idf": False}],
)
def test_weighings(options):
    model = assert_same("TfidfVectorizer", options, documents(0), documents(1))
    found = ours.TfidfTransformer(**options).fit_transform(
        CountVectorizer().fit_transform(documents(0))
    )
    assert (found != pickle.loads(pickle.dumps(model)).transform(documents(0))).nnz == 0


def test_documents_come_in_any_form(tmp_path):
    texts = ["Crème brûlée", "", "crème fraîche"]
    for k, text in enumerate(texts):
        (tmp_path / str(k)).write_text(text, "utf-16")
    for given, options in [
        *((store(texts), {}) for store in (iter, np.array, pd.Series, pl.Series, pa.array)),
        ([text.encode() for text in texts], {}),
        (map(io.StringIO, texts), {"input": "file"}),
        (sorted(tmp_path.iterdir()), {"input": "filename", "encoding": "utf-16"}),
    ]:
        model = CountVectorizer(**options)
        found = model.inverse_transform(model.fit_transform(given))
        assert list(map(list, found)) == [["brûlée", "crème"], [], ["crème", "fraîche"]]
    assert model.transform([]).shape == (0, 3)


def test_a_vocabulary_that_was_never_asked_for():
    model = CountVectorizer().fit(["aa bb"]).fit(["bb cc"])
    for twin in pickle.loads(pickle.dumps(model)), model.set_params(tokenizer=str.split):
        assert twin.transform(["aa cc"]).toarray().tolist() == [[0, 1]]
    assert model.vocabulary_ == {"bb": 0, "cc": 1}
    assert model.set_params(tokenizer=None).fit(["dd"]).vocabulary_ == {"dd": 0}


def test_a_subclass_may_change_the_terms():
    class Stemming(CountVectorizer):
        def build_analyzer(self):
            analyse = super().build_analyzer()
            return lambda doc: [word.rstrip("s") for word in analyse(doc)]

    assert Stemming().fit(["Cats cat"]).vocabulary_ == {"cat": 0}


def test_edits_take_effect():
    model = TfidfVectorizer(norm=None).fit(["aa bb"])
    model.vocabulary_["cc"], model.idf_ = model.vocabulary_.pop("aa"), [2, 3]
    assert model.transform(["aa bb cc cc"]).toarray().tolist() == [[4, 3]]


def test_bad_input_is_named_and_loses_nothing():
    model = TfidfVectorizer().fit(["aa bb"])
    for given, message in [
        ("aa bb", "but got one str"),
        (pd.DataFrame({"text": ["aa"]}), "single column"),
        (pd.Series(["aa", None]), "invalid document"),
        ([np.float32("nan")], "invalid document"),
        (["a", ""], "empty vocabulary"),
        ([b"\xff"], "can't decode"),
        ([7], "must be a string"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.fit(given)
    assert model.vocabulary_ == {"aa": 0, "bb": 1}
    for name in model.get_params().keys() - {"encoding", "token_pattern", "dtype"}:
        with pytest.raises(ValueError, match=name):
            clone(model).set_params(**{name: "nonsense"}).fit(["aa bb"])
