import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.estimator import check_seed
from fastml._core.inputs import read_matrix
from fastml._core.schema import check_schema
from fastml._core.targets import read_labels, read_values, read_weights

FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("size", [1, 31, 32, 33, 70])
def test_a_bad_value_is_found_anywhere(size, dtype):
    for at in range(size):
        for value, word in [(np.nan, "NaN"), (-np.inf, "infinity")]:
            X = np.ones((size, 1), dtype)
            X[at] = value
            with pytest.raises(ValueError, match=f"{word} in row {at}, column 0"):
                read_matrix(X)


@FRAMES
def test_times_are_seconds_since_1970(frame):
    moment = dt.datetime(2023, 11, 14, 22, 13, 20, 500000)
    zone = dt.timezone(dt.timedelta(0))
    columns = {
        "naive": [moment],
        "zoned": [moment.replace(tzinfo=zone)],
        "span": [dt.timedelta(minutes=2)],
        "flag": [True],
    }
    assert_array_equal(read_matrix(frame(columns)).rows, [[1.7e9 + 0.5, 1.7e9 + 0.5, 120, 1]])


def test_time_units_and_zones_do_not_matter():
    times = pd.Series(pd.to_datetime(["2023-11-14 22:13:20"]))
    zoned = times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    table = pd.DataFrame({"s": times.dt.as_unit("s"), "ns": times.dt.as_unit("ns"), "z": zoned})
    assert_array_equal(read_matrix(table).rows, [[1.7e9] * 3])
    assert read_matrix(np.array([["1970-01-02"]], "M8[D]")).rows == 86400
    assert read_matrix(pl.DataFrame({"day": [dt.date(1970, 1, 2)]})).rows == 86400


@FRAMES
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2"], "Column 'b' of X holds strings"),
        ([1.0, None], "NaN in row 1, column 'b'"),
        ([True, None], "NaN in row 1, column 'b'"),
        ([None, None], "NaN in row 0, column 'b'"),
        ([dt.datetime(2020, 1, 1), None], "NaN in row 1, column 'b'"),
    ],
)
def test_a_bad_column_is_named(frame, column, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(frame({"a": [1, 2], "b": column}))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.to_datetime(["1970-01-02"]).astype("category"), 86400),
        ([dt.date(1970, 1, 2)], 86400),
        (np.array([500], "M8[ns]"), 5e-7),
        (pd.Categorical([7]), 7),
    ],
)
def test_wrapped_pandas_values(column, expected):
    assert read_matrix(pd.DataFrame({"a": column})).rows == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [(pd.DataFrame({"a": [0], 1: [9]}), "all strings"), (pl.LazyFrame({"a": [1]}), "collect")],
)
def test_unusable_tables(table, message):
    with pytest.raises(TypeError, match=message):
        read_matrix(table)


@FRAMES
def test_label_columns_keep_their_own_types(frame):
    classes, _ = read_labels(frame({"a": [3, 1], "b": [True, False], "c": ["x", "y"]}), 2)
    assert [labels.tolist() for labels in classes] == [[1, 3], [False, True], ["x", "y"]]


def test_nullable_and_float32_columns():
    table = pd.DataFrame({"a": pd.array([1, 2], "Int64"), "b": [True, False]})
    assert_array_equal(read_matrix(table).rows, [[1, 1], [2, 0]])
    assert read_matrix(pd.DataFrame(np.ones((2, 2), "f4"))).rows.dtype == "f4"
    table.loc[0, "a"] = pd.NA
    with pytest.raises(ValueError, match="NaN in row 0, column 'a'"):
        read_matrix(table)


@FRAMES
def test_a_changed_type_names_the_column(frame):
    fitted = read_matrix(frame({"a": [1], "b": [2]})).schema
    seen = read_matrix(frame({"a": [1.5], "b": [dt.datetime(2020, 1, 1)]})).schema
    with pytest.raises(ValueError, match="'b' of X holds datetimes, but held numbers"):
        check_schema(seen, fitted, "model")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3]], "X is not a regular array"),
        (np.array([[np.datetime64("NaT"), 1]], object), "holds times"),
        (pa.table({"a": pa.array([1, None, 5]).dictionary_encode()}), "NaN in row 1"),
        (pd.DataFrame({"a": pd.to_datetime(["2020", None]).astype("category")}), "NaN in row 1"),
        (pd.DataFrame({"a": [1 + 1j]}), "Column 'a' of X is complex"),
        (pl.DataFrame({"a": np.eye(2)}), "Column 'a' of X holds arrays"),
        ([["a"]], "strings"),
        ([1, 2], "Reshape"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
        ([[1e170]], "1e\\+170 in row 0"),
        ([[1e-170]], "below 1e-100"),
        (sp.csr_array([[0, 1], [0, np.nan]]), "NaN in row 1, column 1"),
        (sp.csr_array(([1.0], [7], [0, 1]), shape=(1, 2)), "broken sparse"),
        (sp.csr_array(([1.0], [2**32], [0, 1]), shape=(1, 2)), "broken sparse"),
        (sp.csc_array(([1.0], [-1], [0, 1]), shape=(2, 1)), "broken sparse"),
    ],
)
def test_bad_matrices(X, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(X, sets_scale=True)


@pytest.mark.kernel
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("length", [0, 1, 2, 15, 16, 17, 31, 32, 33, 1024, 1025])
def test_sparse_rows_are_put_in_order(length, repeats):
    random = np.random.default_rng(length)
    columns = [random.choice(1100, n, replace=repeats) for n in (length, 0, 3, length)]
    indptr = np.cumsum([0, *map(len, columns)])
    X = sp.csr_array((random.random(indptr[-1]), np.concatenate(columns), indptr), (4, 1100))
    rows, expected = read_matrix(X).rows, sp.csr_array(X.toarray())
    assert_array_equal(rows.indices, expected.indices)
    assert_array_equal(rows.indptr, expected.indptr)
    assert_allclose(rows.data, expected.data, rtol=1e-15)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array, pd.Categorical])
def test_string_labels(wrap):
    classes, codes = read_labels(wrap(["b", "é", "a", "b"]), 4)
    assert (list(classes[0]), codes.tolist()) == (["a", "b", "é"], [[1, 2, 0, 1]])


@pytest.mark.parametrize(
    "y",
    [
        ["a", np.nan],
        ["a", None],
        ["a", 1],
        [0.5, 1],
        [np.nan, 1],
        pd.Series(["a", None]),
        [1],
        np.ma.masked_equal([0, 9], 9),
        np.array(["2020", "NaT"], "M8[D]"),
        pa.array(["a", None]).dictionary_encode(),
    ],
)
def test_bad_labels(y):
    with pytest.raises(ValueError, match="y"):
        read_labels(y, 2)


@pytest.mark.parametrize("bad", [[1, np.nan], [1, np.inf], [1, 1e308], ["a", "b"], [1, 2, 3]])
def test_bad_values_and_weights(bad):
    with pytest.raises(ValueError, match="y"):
        read_values(bad, 2)
    with pytest.raises(ValueError, match="sample_weight"):
        read_weights(bad, 2)


@pytest.mark.parametrize("seed", [0, 2**32 - 1])
def test_a_seed_draws_what_it_does_in_numpy(seed):
    ours = pickle.loads(pickle.dumps(check_seed(seed)))
    assert_array_equal(ours.normal(size=999), np.random.RandomState(seed).normal(size=999))


@pytest.mark.kernel
@pytest.mark.parametrize("n_rows", [1, 31, 32, 33, 70])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize("value", [-1, 71])
def test_untidied_sparse_rows_are_still_checked(n_rows, part, place, value):
    X = sp.eye_array(n_rows, 71, format="csr")
    assert read_matrix(X, tidies=False).rows.shape == X.shape
    getattr(X, part)[place] = value
    with pytest.raises(ValueError, match="broken sparse"):
        read_matrix(X, tidies=False)
