"""The seven promises, held against every exported estimator.

Promise 1 is checked here against scikit-learn on benign data, and in each family's own
tests against naive twins.
"""

import importlib
import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks
from sklearn.utils.validation import has_fit_parameter, validate_data

from fastml._trees.estimator import TreeModel
from fastml.ensemble._panel import Panel

from . import guest, helpers
from .helpers import make, public_objects

ESTIMATORS = [
    kind
    for kind in public_objects()
    if inspect.isclass(kind)
    and issubclass(kind, BaseEstimator)
    and "X" in inspect.signature(kind.fit).parameters
]
WEIGHTED = [kind for kind in ESTIMATORS if has_fit_parameter(kind, "sample_weight")]
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS)
# The power of the features' unit that each method's answer carries.
METHODS = {
    "predict": 0,
    "predict_proba": 0,
    "decision_function": 0,
    "transform": 1,
    "kneighbors": 1,
}
_SHUFFLED = "The check shuffles the rows, which changes what a seeded start draws."
_DRAWN = "Weights are the odds of drawing a row, so they equal repeats only on average."
WEIGHT_EXCUSES = {
    "Perceptron": "A weight lengthens one step, where repeats would make several.",
    "KMeans": _SHUFFLED,
    "GaussianMixture": _SHUFFLED,
    "BayesianGaussianMixture": _SHUFFLED,
    "FuzzyCMeans": _SHUFFLED,
    "AdaBoostRegressor": _DRAWN,
    "BaggingClassifier": _DRAWN,
    "BaggingRegressor": _DRAWN,
    "RandomForestClassifier": _DRAWN,
    "RandomForestRegressor": _DRAWN,
}
EXCUSED_CHECKS = {
    name: {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }
    for name, reason in WEIGHT_EXCUSES.items()
}
EXCUSED_CHECKS["CategoricalNB"] = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_classifiers_one_label_sample_weights"],
    "The check passes fractions, which are refused and not cut to whole numbers.",
)
OF_TREES = [kind for kind in ESTIMATORS if issubclass(kind, TreeModel | Panel)]
# Parameters that scikit-learn lacks.
ADDED = {
    "n_jobs": None,
    "verbose": 0,
    "categorical_features": "from_dtype",
    "max_bins": None,
    "voting": "soft",
    "kernel": "flat",
    "algorithm": "em",
}


def blobs(*shape):
    """Return rows, and labels from 1, which every loss takes as targets."""
    rows, labels = helpers.blobs(*shape)
    return rows, labels + 1


X, Y = blobs(300, 7)
# Whole multiples of 2**-10 survive float32, and a shift by 1.7e9, unrounded.
X = np.round(X * 1024) / 1024


def named(*words):
    return [kind for kind in ESTIMATORS if kind.__name__.startswith(words)]


# Those that cannot but draw rows, or deal them into folds.
DRAWING = named(
    "Bagging", "AdaBoostRegressor", "Stacking", "RidgeCV", "LassoCV", "LogisticRegressionCV"
)
# Those that come within `tol` of an optimum, by a path that rounding can change.
SOLVED = named("SV", "LinearSV", "Logistic", "Lasso", "Elastic", "Poisson", "Gamma", "OrdinalLog")
# Their penalty covers the intercept, or their features are counts: see their own tests.
PENALISED = named("LinearSV", "KernelRidge")
# Their steps and starting weights have units.
STEPPING = named("MLP", "Perceptron")
# Their grids of penalties have units.
TUNING = named("RidgeCV", "LogisticRegressionCV")
# Every value is a category to them.
ENCODING = named("OneHot", "OrdinalEnc")
# Their results have no units.
SCALING = named("Standard", "MinMax", "Table", "Tfidf")
SCALING_NAMES = {kind.__name__ for kind in SCALING}
BY_COLUMN = ENCODING + SCALING + named("Simple")
COUNTING = named("Multinomial", "Bernoulli", "Categorical", "Tfidf") + ENCODING
DENSE = (
    named("MeanShift", "Gaussian", "Categorical", "Mixed", "Standard", "MinMax", "Table") + ENCODING
)
TAKING_GAPS = (
    OF_TREES
    + named("GaussianMixture", "Categorical", "MixedNB", "Standard", "MinMax", "Table", "Simple")
    + ENCODING
)
DENSE += named("Bayesian", "Fuzzy", "Correlation")
OUR_OWN = named("CategoricalMixture", "Correlation", "Fuzzy", "OrdinalLog")
# Floors that by default follow the columns' units.
FLOORS = {"var_smoothing": 1e-9, "reg_covar": 1e-6}


def besides(*groups):
    kinds = [kind for kind in ESTIMATORS if not any(kind in group for group in groups)]
    return pytest.mark.parametrize("kind", kinds)


class Rough(np.ndarray):
    """An answer that is right to about 1e-5."""


def in_units(kind, x, y):
    """Return the parameters that mean the same when X and y are multiplied by these."""
    return {
        "Ridge": {"alpha": x**2},
        "Lasso": {"alpha": 0.1 * x * y},
        "ElasticNet": {"alpha": 0.1 * x * (x + y), "l1_ratio": y / (x + y)},
        "LogisticRegression": {"C": x**-2.0},
        "SVR": {"C": y, "epsilon": 0.1 * y},
        "GaussianMixture": {"reg_covar": 1e-6 * x**2},
        "BayesianGaussianMixture": {"reg_covar": 1e-6 * x**2},
        "OrdinalLogisticRegression": {"C": x**-2.0},
        "GammaRegressor": {"alpha": x**2},
        "PoissonRegressor": {"alpha": x**2 * y},
        "TweedieRegressor": {"alpha": x**2},
    }.get(kind.__name__, {})


def suited(kind, rows):
    return np.abs(rows).round() if kind in COUNTING else rows


@pytest.fixture(name="X")
def rows_of_the_kind(kind):
    return suited(kind, X)


def counterpart(kind):
    family = importlib.import_module(kind.__module__.replace("fastml", "sklearn"))
    return getattr(family, kind.__name__)


def answers(model, rows):
    found = {name: getattr(model, name)(rows) for name in METHODS if hasattr(model, name)}
    assert found
    found = {
        name: a.toarray() if sp.issparse(a) and a.shape[1] < 1e4 else a for name, a in found.items()
    }
    if any(own.__name__ in SCALING_NAMES for own in type(model).__mro__):
        return {"predict": found["transform"]}
    if isinstance(model, Panel):
        # It is made of predictions, which do not carry the features' unit.
        del found["transform"]
    if type(model) in SOLVED:
        return {name: answer.view(Rough) for name, answer in found.items()}
    return {name: a[0] if isinstance(a, tuple) else a for name, a in found.items()}


def assert_same(found, expected, rtol=0.0, unit=1.0):
    for name, answer in expected.items():
        answer = answer * unit ** METHODS[name]
        # Sums with signs are as accurate as their largest terms.
        atol = 1e-5 if rtol and isinstance(found[name], Rough) else rtol * np.abs(answer).max()
        assert_allclose(found[name], answer, rtol, atol, err_msg=name)


@estimator_checks.parametrize_with_checks(
    [make(kind) for kind in ESTIMATORS],
    expected_failed_checks=lambda model: EXCUSED_CHECKS.get(type(model).__name__, {}),
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_check_estimator(estimator, check):
    check(estimator)


@every_estimator
def test_parameters_and_defaults_are_scikit_learns(kind):
    if kind in OUR_OWN + named("Mixed", "Table", "ID3", "C45", "C50"):
        pytest.skip("scikit-learn has none")
    ours, theirs = (
        {name: p.default for name, p in inspect.signature(k).parameters.items()}
        for k in (kind, counterpart(kind))
    )
    assert "n_jobs" in ours
    theirs |= {name: None for name in FLOORS if name in theirs}
    assert ours == {name: ADDED[name] for name in ours if name not in theirs} | theirs


@every_estimator
def test_a_subclass_may_validate_as_scikit_learn_does(kind, X):
    class Subclass(kind):
        def fit(self, X, y):
            return super().fit(*validate_data(self, X, y))

    assert_same(answers(make(Subclass).fit(X, Y), X), answers(make(kind).fit(X, Y), X))


@every_estimator
def test_column_names_follow_the_last_fit_and_edits(kind, X):
    model = make(kind).fit(pd.DataFrame(columns(X)), Y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        expected = answers(model, X)
    for named_model in [model, *model.estimators_] if isinstance(model, Panel) else [model]:
        del named_model.feature_names_in_
    assert_same(answers(model, X), expected)
    assert not hasattr(model.fit(pd.DataFrame(columns(X)), Y).fit(X, Y), "feature_names_in_")


# Trees meet ties even here, which scikit-learn breaks by chance: see their own tests.
# LIBLINEAR does not converge here.
@besides(OF_TREES, OUR_OWN, named("LinearSVR", "Mixed", "Table"))
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_1_exact_by_default(kind, X):
    options = {name: value for name, value in FLOORS.items() if name in make(kind).get_params()}
    options |= (
        {"solver": "newton-cholesky"}
        if kind in named("Logistic", "Poisson", "Gamma", "Tweedie")
        else {}
    )
    options |= {"shuffle": False} if kind in named("Perceptron") else {}
    options |= {"batch_size": 100} if kind in named("MLP") else {}
    queries = X if kind in COUNTING else X + 0.01
    ours, theirs = (
        answers(make(k, **options).fit(X, Y), queries) for k in (kind, counterpart(kind))
    )
    assert_same(ours, theirs, rtol=1e-9)


@every_estimator
@pytest.mark.parametrize("shape", [(60_000, 3), (6000, 40)])
def test_2_same_bits_at_any_thread_count(kind, shape):
    # Kernel machines and mean shift take time in the square of the rows.
    rows, y = blobs(min(shape[0], 6000) if kind in named("SV", "Mean") else shape[0], shape[1])
    rows = suited(kind, rows)
    one, *others = (answers(make(kind, n_jobs=n).fit(rows, y), rows) for n in (1, 2, 5))
    for other in others:
        assert_same(other, one)


@besides(PENALISED, COUNTING, STEPPING, TUNING, named("Simple", "Correlation"))
@pytest.mark.parametrize(("unit", "origin"), [(1, 1.7e9), (2.0**-30, 0), (2.0**30, 0)])
def test_3_units_and_origin(kind, unit, origin):
    moved = X * unit + origin
    found = answers(make(kind, **in_units(kind, unit, 1)).fit(moved, Y), moved)
    expected = answers(make(kind, **in_units(kind, 1, 1)).fit(X, Y), X)
    # Fitted values near 1.7e9 are themselves rounded, by 1e-7.
    least = (
        1e-12
        if kind
        in named("Gaussian", "Mixed", "Elastic", "Bayesian", "Poisson", "Gamma", "OrdinalLog")
        else 0
    )
    assert_same(found, expected, rtol=1e-6 if origin else least, unit=unit)


# A filter keeps the column, and a Wishart prior counts it.
@besides(PENALISED, COUNTING, STEPPING, BY_COLUMN, named("Correlation", "Bayesian"))
def test_3_a_huge_constant_column_changes_nothing(kind):
    wider = np.c_[X, np.full(len(X), 1e18)]
    # Any further column changes which ones a seed draws.
    plain = np.c_[X, np.zeros(len(X))] if kind in named("RandomForest", "Bagging", "PCA") else X
    model = make(kind, **{"gamma": 0.02} if kind in named("SV") else {})
    found, expected = (answers(model.fit(rows, Y), rows) for rows in (wider, plain))
    assert_same(found, expected, rtol=1e-12)


@besides(
    PENALISED,
    STEPPING,
    named("LassoCV", "Poisson", "Gamma"),
    [kind for kind in ESTIMATORS if not is_regressor(make(kind))],
)
def test_3_units_and_origin_of_targets(kind):
    model, small = (make(kind, **in_units(kind, 1, unit)) for unit in (1, 1e-9))
    expected = model.fit(X, Y).predict(X)
    # Stacking fits a model to predictions that are rounded, with a penalty that has units.
    error, share = (1e-5, 0.1) if kind in named("Stacking") else (1e-6, 0)
    assert_allclose(model.fit(X, Y + 1.7e9).predict(X) - 1.7e9, expected, atol=error)
    share = 1e-6 if kind in SOLVED else share
    assert_allclose(small.fit(X, Y * 1e-9).predict(X) * 1e9, expected, atol=share)


@pytest.mark.parametrize(
    "kind", sorted(set(WEIGHTED) - set(DRAWING + named("Perceptron")), key=str)
)
def test_4_weights_mean_repeats(kind, X):
    options = {"bootstrap": False} if kind in named("RandomForest") else {}
    options |= {"min_samples_leaf": 1, "max_iter": 3} if kind in named("Hist") else {}
    counts = np.random.default_rng(0).integers(4, size=len(X))
    spoiled = np.where(counts[:, None] == 0, 1e12, X)
    weighted = make(kind, **options).fit(spoiled, Y, sample_weight=counts)
    repeated = make(kind, **options).fit(np.repeat(X, counts, axis=0), np.repeat(Y, counts))
    assert_same(answers(weighted, X), answers(repeated, X), rtol=1e-9)


def scrambled_csr(rows):
    """Return each entry as two halves, in descending order, with int64 indices."""
    n_rows, width = rows.shape
    indices = np.tile(np.arange(width)[::-1], 2 * n_rows)
    data = np.tile(rows[:, ::-1] / 2, 2).ravel()
    return sp.csr_array((data, indices, np.arange(n_rows + 1) * 2 * width), shape=rows.shape)


def columns(rows):
    return {f"x{j}": column.copy() for j, column in enumerate(rows.T)}


def memory_mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


def misaligned(rows):
    return np.frombuffer(b"." + rows.tobytes(), offset=1).reshape(rows.shape)


STORAGES = {
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(np.repeat(rows[::-1], 2, 0), 2, 1)[::-2, ::2],
    "read-only": lambda rows: np.frombuffer(rows.tobytes()).reshape(rows.shape),
    "misaligned": misaligned,
    "big-endian": lambda rows: rows.astype(">f8"),
    "object": lambda rows: rows.astype(object),
    "list": np.ndarray.tolist,
    "pandas": lambda rows: pd.DataFrame(columns(rows)),
    "polars": lambda rows: pl.DataFrame(columns(rows)),
    "arrow": lambda rows: pa.table(columns(rows)),
    "csc": sp.csc_matrix,
    "scrambled csr": scrambled_csr,
    "memory map": memory_mapped,
}


@every_estimator
@pytest.mark.parametrize("storage", STORAGES)
def test_5_storage_does_not_matter(kind, X, storage, tmp_path):
    stored = STORAGES[storage](X, *[tmp_path] * (storage == "memory map"))
    if kind in DENSE and sp.issparse(stored):
        with pytest.raises((TypeError, ValueError), match=r"needs dense data|with_mean=False"):
            make(kind).fit(stored, Y)
        return
    before = pickle.dumps(stored)
    found = answers(make(kind).fit(stored, np.repeat(Y, 2)[::2]), stored)
    assert_same(found, answers(make(kind).fit(X, Y), X), rtol=1e-11)
    assert pickle.dumps(stored) == before


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if kind._streams])
@pytest.mark.parametrize("storage", ["fortran", "big-endian", "pandas", "polars"])
@pytest.mark.parametrize("shape", [(9001, 11), (70, 900)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_5_data_too_large_to_copy_is_converted_in_pieces(kind, storage, shape, monkeypatch):
    rows, y = blobs(*shape)
    rows = suited(kind, rows)
    weights = {"sample_weight": np.arange(len(y)) % 3} if kind in WEIGHTED else {}
    expected = answers(make(kind).fit(rows, y, **weights), rows)
    monkeypatch.setattr("fastml._core.storage._LARGEST_COPY", 0)
    monkeypatch.setattr("fastml._core.frames._LONG_COLUMN", 100)
    stored = STORAGES[storage](rows)
    assert_same(answers(make(kind).fit(stored, y, **weights), stored), expected, rtol=1e-8)
    if kind not in TAKING_GAPS:
        rows[-2, 3] = np.nan
        with pytest.raises(ValueError, match=f"NaN in row {len(y) - 2}, column '?x?3"):
            make(kind).fit(STORAGES[storage](rows), y)


@every_estimator
@pytest.mark.parametrize("rows", [X.astype("i2"), X > 0], ids=["integer", "boolean"])
def test_5_whole_numbers_are_floats(kind, rows):
    rows = abs(rows) if kind in COUNTING else rows
    found, expected = (answers(make(kind).fit(A, Y), A) for A in (rows, rows * 1.0))
    assert_same(found, expected)


@every_estimator
def test_5_float32_stays_float32(kind, X):
    model = make(kind).fit(X.astype("f4"), Y)
    arrays = [a for a in model.__getstate__().values() if isinstance(a, np.ndarray)]
    kept = {a.dtype.name for a in arrays if a.shape[1:] == X.shape[1:]}
    has_none = kind in OF_TREES + named("MLP") or (is_regressor(model) and hasattr(model, "coef_"))
    assert kept == (
        set() if has_none else {"float32"}
    ) or kind in PENALISED + COUNTING + BY_COLUMN + named("Correlation", "OrdinalLog", "Bayesian")
    assert_same(answers(model, X.astype("f4")), answers(make(kind).fit(X, Y), X), rtol=1e-5)


@besides(DENSE)
def test_5_sparse_stays_sparse(kind):
    # Dense, this would take 160 GB.
    shape = (2000, 10_000_000) if kind in named("SV", "LinearSV") else (20_000, 1_000_000)
    rows = sp.random_array(shape, density=3 / shape[1], format="csr", rng=0)
    # A tree could only peel these rows off one by one.
    options = {"max_depth": 9} if kind in named("DecisionTree", "RandomForest", "ID3") else {}
    options |= {"tol": 9, "n_iter_no_change": 1, "batch_size": 9000} if kind in named("MLP") else {}
    options |= {"cv": 2, "alphas": [1]} if kind in named("RidgeCV") else {}
    options |= {"cv": 2, "eps": 0.5, "tol": 1e-4} if kind in named("LassoCV") else {}
    options |= {"n_components": 2} if kind in named("PCA") else {}
    if kind in named("Bagging"):
        options["estimator"] = make(kind)._template().set_params(max_depth=9)
    model = make(kind, **options).fit(rows, 1 + np.arange(shape[0]) % 2)
    assert all(answer.shape[0] == 50 for answer in answers(model, rows[:50]).values())


@every_estimator
@pytest.mark.parametrize("store", [np.array, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("width", [1, 7])
def test_5_the_caller_may_reuse_its_arrays(kind, X, store, width):
    rows, y = X[:, :width].copy(), Y * 1.0
    store = np.array if kind in DENSE and store is sp.csr_array else store
    stored = store(rows, copy=False) if store is pd.DataFrame else store(rows)
    model = make(kind).fit(stored, y)
    expected = answers(model, X[:, :width])
    y[:] = rows[:] = 0
    if store is not pd.DataFrame:
        (stored.data if sp.issparse(stored) else stored)[:] = 0
    assert_same(answers(model, X[:, :width]), expected)


@every_estimator
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.where(X.max() == X, np.nan, X), "X contains NaN"),
        (np.where(X.max() == X, np.inf, X), "X contains infinity"),
        (X[:0], "X is empty"),
        (X[0], "2D array for X"),
        (X.astype(str), "X must hold only numbers"),
    ],
)
def test_6_bad_input_is_named_and_loses_nothing(kind, X, rows, message):
    if "numbers" in message and kind in named("Categorical", "Table") + ENCODING:
        pytest.skip("strings are its categories")
    if rows.dtype == float and kind in COUNTING:
        rows = suited(kind, rows)
    if "NaN" in message and kind in TAKING_GAPS:
        n_gaps = np.isnan(rows).sum() * (kind in named("Standard", "MinMax", "OrdinalEnc"))
        for answer in answers(make(kind).fit(rows, Y), rows).values():
            assert np.count_nonzero(~np.isfinite(answer)) == n_gaps
        return
    model = make(kind).fit(X, Y)
    expected = answers(model, X)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, Y[: len(rows) or None])
    with pytest.raises(ValueError, match=message):
        answers(model, rows)
    assert_same(answers(model, X), expected)


@every_estimator
def test_6_columns_must_match(kind, X):
    table = pd.DataFrame(columns(X))
    model = make(kind).fit(table, Y)
    with pytest.raises(ValueError, match="same order"):
        answers(model, table.iloc[:, ::-1])
    with pytest.raises(ValueError, match="X has 6 features"):
        answers(model, X[:, 1:])
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, make(kind))


@every_estimator
def test_6_and_7_a_bad_parameter_is_named_and_leaves_no_model(kind, X):
    for name in make(kind).get_params(deep=False).keys() - {"fill_value"}:
        model = make(kind, **{name: "nonsense"})
        with pytest.raises(ValueError, match=name):
            model.fit(X, Y)
        with pytest.raises(NotFittedError):
            answers(model, X)


@every_estimator
def test_7_many_threads_at_once(kind):
    rows, y = blobs(5000, 20)
    rows = suited(kind, rows)
    shared = make(kind).fit(rows, y)
    with ThreadPoolExecutor(4) as pool:
        models = [shared] * 4 + list(pool.map(lambda _: make(kind).fit(rows, y), range(4)))
        results = list(pool.map(answers, models, [rows] * 8))
    for result in results:
        assert_same(result, answers(shared, rows))


@every_estimator
def test_7_in_a_process_of_its_own(kind):
    # A server that has done the imports spares each process two seconds.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.guest"])
    process = context.Process(target=guest.fork_and_stop_and_keep_settings, args=(kind,))
    process.start()
    process.join(240)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(kind, "set_callbacks")])
def test_7_an_interrupted_fit_leaves_no_model(kind):
    class Interrupt:
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            raise KeyboardInterrupt

    model = make(kind).set_callbacks(Interrupt())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert not [name for name in vars(model) if name.endswith("_")]
