import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from fastml import ensemble
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .data import census

TABLE, LABELS = census(600)
FORMS = {
    "object": lambda t: t.astype({"job": object}),
    "nullable": lambda t: t.convert_dtypes(),
    "pandas category": lambda t: t.astype({"job": "category"}),
    "reordered category": lambda t: t.assign(
        job=pd.Categorical(t.job, ["unused", *sorted(t.job.dropna().unique(), reverse=True)])
    ),
    "polars": pl.from_pandas,
    "polars categorical": lambda t: pl.from_pandas(t).cast({"job": pl.Categorical}),
    "polars enum": lambda t: pl.from_pandas(t).cast({"job": pl.Enum(sorted(set(t.job.dropna())))}),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda t: pa.Table.from_pandas(t.astype({"job": "category"})),
}


@pytest.mark.parametrize("form", FORMS)
def test_categories_match_by_value_in_any_table(form):
    other, plain = FORMS[form](TABLE), DecisionTreeClassifier(max_depth=5).fit(TABLE, LABELS)
    model = DecisionTreeClassifier(max_depth=5).fit(other, LABELS)
    assert model.is_categorical_.tolist() == [False, True, False]
    for found in (model.predict_proba(TABLE), plain.predict_proba(other)):
        assert_array_equal(found, plain.predict_proba(TABLE))


@pytest.mark.parametrize("choice", [[1], [False, True, False], np.array([1])])
@pytest.mark.parametrize("store", [np.asarray, np.ndarray.tolist])
def test_listed_columns_of_arrays(choice, store):
    rows = store(TABLE.to_numpy())
    model = DecisionTreeClassifier(categorical_features=choice).fit(rows, LABELS)
    assert_array_equal(model.apply(rows), DecisionTreeClassifier().fit(TABLE, LABELS).apply(TABLE))


def test_listed_numbers_are_sets():
    table = pd.DataFrame({"code": [7.5, -3, 100, 8] * 3})
    model = DecisionTreeRegressor(max_depth=1, categorical_features=["code"])
    assert model.fit(table, [1, 0, 1, 0] * 3).score(table, [1, 0, 1, 0] * 3) == 1


@pytest.mark.parametrize("choice", [[3], [-1], ["height"], [True], "job", [1.5], 1])
def test_a_bad_choice_is_named(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        DecisionTreeClassifier(categorical_features=choice).fit(TABLE, LABELS)


def test_sparse_columns_cannot_be_nominal():
    with pytest.raises(ValueError, match="categorical_features"):
        DecisionTreeClassifier(categorical_features=[0]).fit(sp.eye_array(2), [0, 1])


def test_unseen_and_missing_values_go_with_the_heavier_side():
    table, asked = pd.DataFrame({"c": list("aabbb")}), pd.DataFrame({"c": ["z", None]})
    for weights, expected in (([1] * 5, 1), ([9, 1, 1, 1, 1], 0)):
        model = DecisionTreeRegressor().fit(table, [0, 0, 1, 1, 1], weights)
        assert model.predict(asked).tolist() == [expected] * 2


def test_rare_values_are_pooled_and_unseen_ones_join_them():
    common = [f"common {k}" for k in range(300) for _ in range(10 + (k < 254))]
    table = pd.DataFrame({"c": common + [f"rare {k}" for k in range(50)]})
    is_kept = table.c.isin([f"common {k}" for k in range(254)])
    model = DecisionTreeClassifier().fit(table, is_kept)
    assert set(model.categories_[0]) == set(table.c[is_kept])
    assert model.predict(pd.DataFrame({"c": ["new", "common 3"]})).tolist() == [False, True]


@pytest.mark.parametrize("n_levels", [100, 1000, 10**9])
@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(max_depth=7), ensemble.HistGradientBoostingClassifier(max_iter=40)],
)
def test_a_noise_column_of_many_levels_costs_little(model, n_levels):
    table, labels = census(30_000)
    noisy = table.assign(
        id=np.random.default_rng(1).integers(n_levels, size=len(table)).astype(str)
    )
    plain, with_noise = (
        model.fit(X[:10_000], labels[:10_000]).score(X[10_000:], labels[10_000:])
        for X in (table, noisy)
    )
    assert with_noise > plain - 0.005


def test_a_column_that_changes_is_named():
    model = DecisionTreeClassifier().fit(TABLE, LABELS)
    with pytest.raises(ValueError, match="'job' of X holds numbers, but held strings"):
        model.predict(TABLE.assign(job=1))
    with pytest.raises(ValueError, match="'age' of X holds strings"):
        model.predict(TABLE.assign(age="old"))
    with pytest.raises(ValueError, match="same order"):
        model.predict(TABLE[["job", "age", "hours"]])
    with pytest.raises(ValueError, match="infinity in row 0, column 'hours'"):
        model.predict(TABLE.assign(hours=np.inf))


def test_a_column_of_nothing_is_missing_whatever_its_type():
    model = DecisionTreeClassifier().fit(TABLE, LABELS)
    tables = [TABLE.assign(job=value, hours=value) for value in (np.nan, None, pd.NA)]
    tables.append(pl.from_pandas(TABLE).with_columns(job=None, hours=pl.lit(None, pl.String)))
    assert len({model.apply(table).tobytes() for table in tables}) == 1


MEMBERS = [
    ("tree", DecisionTreeClassifier(max_depth=4)),
    ("forest", ensemble.RandomForestClassifier(10)),
    ("boost", ensemble.HistGradientBoostingClassifier(max_iter=10)),
]


@pytest.mark.parametrize("form", ["object", "polars"])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(oob_score=True),
        ensemble.RandomForestClassifier(max_bins=16),
        ensemble.BaggingClassifier(n_estimators=30, max_features=2),
        ensemble.BaggingClassifier(n_estimators=30, bootstrap_features=True),
        ensemble.BaggingClassifier(ensemble.AdaBoostClassifier(n_estimators=9)),
        ensemble.AdaBoostClassifier(),
        ensemble.HistGradientBoostingClassifier(early_stopping=True, scoring="roc_auc"),
        ensemble.VotingClassifier(MEMBERS, voting="soft"),
        ensemble.StackingClassifier(MEMBERS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_ensemble_takes_a_table(model, form):
    table, labels = census(2000, seed=1)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    assert model.fit(FORMS[form](TABLE), LABELS).score(table, labels) > 0.75
