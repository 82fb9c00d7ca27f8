"""Every estimator on Dask collections and on memory maps."""

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from fastml import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm
from fastml._core import inputs, storage
from fastml._core.estimator import Estimator
from fastml.cluster import KMeans, MeanShift, _screens
from fastml.feature_extraction.text import TfidfVectorizer
from fastml.mixture import GaussianMixture, _sample
from fastml.neural_network import MLPClassifier

from ..helpers import general_route, make, public_objects
from .data import CODES, GAPPY, LABELS, TABLE, WEIGHTS, X, Y, cut

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
KINDS = [
    kind
    for kind in public_objects()
    if isinstance(kind, type) and issubclass(kind, Estimator)
    if "Vectorizer" not in kind.__name__ and "reinforcement" not in kind.__module__
]
METHODS = """predict predict_proba predict_log_proba predict_joint_log_proba decision_function
    transform score_samples reconstruction_error impute apply kneighbors""".split()  # noqa: SIM905
WHOLE = np.abs(3 * X).round()
GOAL = CODES + 1
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


class Counted(Callback):
    n_tasks = 0

    def _pretask(self, *task):
        self.n_tasks += 1


def assert_alike(found, expected, rtol=1e-9):
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
        return
    found, expected = (own.toarray() if sp.issparse(own) else own for own in (found, expected))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol, rtol)
    else:
        assert_array_equal(found, expected)


@every_kind
def test_answers_are_lazy_and_right(kind):
    model = make(kind).fit(WHOLE, GOAL)
    for name in (own for own in METHODS if hasattr(model, own)):
        expected = getattr(model, name)(WHOLE)
        for rows in (cut(WHOLE), cut(pd.DataFrame(WHOLE))):
            with Counted() as counted:
                found = getattr(model, name)(rows)
            assert counted.n_tasks == 0
            lazy, first = (own[0] if isinstance(own, tuple) else own for own in (found, expected))
            assert (lazy.dtype, lazy.shape[1:]) == (first.dtype, first.shape[1:])
            assert_alike(dask.compute(found, scheduler="sync")[0], expected)
    if hasattr(model, "score"):
        assert model.score(cut(WHOLE), cut(GOAL)) == pytest.approx(model.score(WHOLE, GOAL))


@every_kind
def test_a_fit_that_needs_all_rows_says_so_and_gathers_nothing(kind):
    for rows in (cut(WHOLE), cut(pd.DataFrame(WHOLE))):
        try:
            with Counted() as counted:
                model = make(kind).fit(rows, cut(GOAL))
        except TypeError as error:
            assert f"{kind.__name__} cannot be fitted on a Dask collection: " in str(error)
            assert counted.n_tasks == 0
        else:
            assert kind not in (svm.SVC, svm.SVR, MeanShift)
            assert model.n_features_in_ == 6


def test_tables_texts_several_outputs_and_weighted_scores():
    for model, rows, y in [
        (make_pipeline(preprocessing.TableEncoder(), svm.SVR()), TABLE, Y),
        (
            make_pipeline(preprocessing.OneHotEncoder(), linear_model.Ridge()),
            TABLE[["town"]],
            X[:, :2] + 1e9,
        ),
        (ensemble.RandomForestClassifier(3), TABLE, np.c_[LABELS, LABELS[::-1]]),
        (
            make_pipeline(TfidfVectorizer(), svm.LinearSVC()),
            "in " + TABLE["town"].fillna(""),
            LABELS,
        ),
    ]:
        assert_alike(model.fit(rows, y).predict(cut(rows)).compute(), model.predict(rows))
        if y.ndim == 1 or y.dtype == float:
            assert model.score(cut(rows), cut(y), sample_weight=cut(WEIGHTS)) == pytest.approx(
                model.score(rows, y, sample_weight=WEIGHTS), abs=1e-6
            )
    bag = db.from_sequence(rows.tolist(), 400)
    with dask.config.set(scheduler="sync"):
        assert_alike(model.predict(bag).compute(), model.predict(rows))
    for call in (lambda: TfidfVectorizer().fit(bag), lambda: model[0].transform(raw_documents=bag)):
        with pytest.raises(TypeError, match="Dask collection"):
            call()


def test_pandas_output_is_a_dask_table_with_the_same_index():
    table = pd.DataFrame(X, np.arange(len(X)) * 3).add_prefix("x")
    scaler = preprocessing.StandardScaler().set_output(transform="pandas")
    found = scaler.fit_transform(cut(table))
    assert isinstance(found, dd.DataFrame)
    pd.testing.assert_frame_equal(found.compute(), scaler.transform(table))
    assert scaler.transform(known := dd.from_pandas(table, 3)).divisions == known.divisions
    for rows in (cut(X), da.from_array(X, 400)):
        pd.testing.assert_frame_equal(scaler.fit_transform(rows).compute(), scaler.transform(X))


def test_a_lazy_answer_is_of_the_model_as_it_was_and_bad_columns_fail_at_once():
    model = linear_model.Ridge().fit(X, Y)
    expected, found = model.predict(X), model.predict(cut(X))
    model.coef_[:] = 0
    assert found.chunks == cut(Y).chunks
    assert_alike(found.compute(), expected)
    with pytest.raises(ValueError, match="5 features"):
        model.predict(cut(X[:, 1:]))
    with pytest.raises(ValueError, match=r"In partition \d: X contains NaN"):
        model.predict(da.from_array(GAPPY, 500)).compute()


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Return what puts rows in a file. A few hundred are then too many to copy."""
    monkeypatch.setattr(storage, "_LARGEST_COPY", 2**14)
    monkeypatch.setattr(storage, "_PIECE_BYTES", 2**12)
    monkeypatch.setattr(_screens, "_PIECE_VALUES", 2**10)
    monkeypatch.setattr(_sample, "_PIECE", 2**10)

    def put(rows):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", rows)
        return np.load(path, "r")

    with general_route():
        yield put


def copied_rows(monkeypatch):
    sizes, copy = [0], inputs._copy
    monkeypatch.setattr(
        inputs, "_copy", lambda own, *rest: sizes.append(len(own)) or copy(own, *rest)
    )
    return sizes


STORES = {"ready": np.asarray, "bytes": np.uint8, "fortran": np.asfortranarray}
# These take all the rows at once.
UNBOUNDED = (
    "SV",
    "MeanShift",
    "CV",
    "Tfidf",
    "Encoder",
    "Imputer",
    "Stacking",
    "Voting",
    "KernelRidge",
    "CategoricalMixture",
)


@every_kind
@pytest.mark.parametrize("store", STORES)
def test_a_memory_map_gives_the_same_model_and_is_not_copied(kind, store, mapped, monkeypatch):
    expected, rows = make(kind).fit(WHOLE, GOAL), mapped(STORES[store](WHOLE))
    sizes = copied_rows(monkeypatch)
    found = make(kind).fit(rows, GOAL)
    assert max(sizes) < len(X) / 3 or any(word in kind.__name__ for word in UNBOUNDED)
    for name in (own for own in METHODS if hasattr(found, own)):
        sizes[:] = [0]
        answer = getattr(found, name)(rows)
        assert max(sizes) < len(X) / 3 or sp.issparse(answer)
        assert_alike(answer, getattr(expected, name)(WHOLE), 1e-6)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (KMeans(9, init=100 + X[:9]), X.astype("f2")),
        (KMeans(40, n_init=2, random_state=0), X.astype("f4")),
        (GaussianMixture(3, random_state=0), GAPPY),
        (
            GaussianMixture(3, init_params="random_from_data", random_state=0),
            np.asfortranarray(GAPPY),
        ),
        (naive_bayes.MixedNB(categorical_features=[1]), np.c_[GAPPY[:, 0], WHOLE]),
        (
            MLPClassifier(9, batch_size=77, max_iter=3, early_stopping=True, random_state=0),
            np.int8(WHOLE),
        ),
        (MLPClassifier(9, solver="lbfgs", max_iter=3, random_state=0), np.int8(WHOLE)),
        (
            ensemble.RandomForestClassifier(50, oob_score=True, random_state=0),
            np.asfortranarray(GAPPY),
        ),
        (ensemble.RandomForestClassifier(3, max_bins=9, random_state=0), np.int8(WHOLE)),
        (ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[1]), WHOLE),
    ],
    ids=lambda own: type(own).__name__,
)
def test_weights_gaps_and_categories_in_a_memory_map(model, rows, mapped):
    found, expected = (clone(model).fit(own, CODES, WEIGHTS) for own in (mapped(rows), rows))
    method = "predict_proba" if hasattr(model, "predict_proba") else "transform"
    assert_alike(getattr(found, method)(rows), getattr(expected, method)(rows), 1e-7)


def test_mapped_references_stay_in_their_file_and_errors_count_rows(mapped):
    model = neighbors.KNeighborsRegressor().fit(rows := mapped(X), Y)
    assert np.shares_memory(model._index.rows, rows)
    bad = X.copy()
    bad[700, 1] = np.inf
    with pytest.raises(ValueError, match="rows from 682: X contains infinity in row 18"):
        model.predict(mapped(bad))
