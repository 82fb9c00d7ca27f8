import pickle
import random
from itertools import accumulate
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

from fastml.patterns import Baskets, apriori

from ..helpers import run_python
from . import naive

TARGETS = pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
SHOP = [["tea", "milk"], ["milk", "jam", "tea"], ["milk"], ["jam"], []]
EXPECTED = naive.itemsets(SHOP, 1)


def drawn(n_baskets, n_items, seed):
    """Return baskets with skewed items, some of which imply others."""
    rng = random.Random(seed)
    ends = list(accumulate(1 / (k + 2) ** rng.choice([0.3, 1]) for k in range(n_items)))
    sizes = rng.choices(range(7), k=n_baskets)
    baskets = [rng.choices(range(n_items), cum_weights=ends, k=size) for size in sizes]
    everywhere = [-1, -2][: seed % 3]
    return [b + [item + 0.5 for item in b if item % 5 == 1][:2] + everywhere for b in baskets]


@TARGETS
@pytest.mark.parametrize("seed", range(40))
def test_small_baskets_against_brute_force(target, seed):
    baskets, min_count = drawn(1 + seed, 3 + seed % 9, seed), 1 + seed % 4
    for max_len in (None, 1, 2, 4):
        found = apriori(baskets, min_count=min_count, target=target, max_len=max_len)
        expected = naive.itemsets(baskets, min_count, target, max_len)
        assert (len(found), dict(found)) == (len(expected), expected)


@pytest.mark.kernel
@TARGETS
@pytest.mark.parametrize(
    ("n_baskets", "n_items"), [(63, 9), (700, 12), (1500, 12), (2000, 400), (1000, 5000)]
)
@pytest.mark.parametrize("min_count", [1, 3])
def test_bitsets_and_occurrence_lists_against_brute_force(target, n_baskets, n_items, min_count):
    baskets = drawn(n_baskets, n_items, n_items)
    whole = naive.itemsets(baskets, min_count, target)
    for max_len in (None, 2):
        found = apriori(baskets, min_count=min_count, target=target, max_len=max_len)
        expected = {s: n for s, n in whole.items() if len(s) <= (max_len or len(s))}
        assert (len(found), dict(found)) == (len(expected), expected)


@pytest.mark.kernel
@pytest.mark.parametrize("n_baskets", [64, 65, 511, 512, 513, 1024])
def test_the_last_bit_of_a_bitset_counts(n_baskets):
    baskets = [["a", "b"], ["b", "c"]] * n_baskets
    baskets = [*baskets[: n_baskets - 1], ["a", "c"]]
    assert dict(apriori(baskets, min_count=1)) == naive.itemsets(baskets, 1)


def test_the_order_depends_on_neither_threads_nor_the_order_of_the_input():
    baskets = [[str(item) for item in basket] for basket in drawn(5000, 300, 0)]
    expected = list(apriori(baskets, min_count=2, n_jobs=1))
    assert list(apriori([b[::-1] for b in baskets[::-1]], min_count=2, n_jobs=3)) == expected
    assert [len(some) for some, _ in expected] == sorted(len(some) for some, _ in expected)


def test_supports_met_exactly_are_kept():
    for n in (6, 100, 300):
        for count in range(1, n + 1):
            baskets = [["a"]] * count + [[]] * (n - count)
            assert len(apriori(baskets, count / n)) == 1
            assert count == n or not apriori(baskets, np.nextafter(count / n, 2))
    for support in (0.07, np.float32(0.07)):
        assert dict(apriori([["a", "b"]] * 7 + [["c"]] * 93, support))[frozenset("ab")] == 7


def test_a_repeated_item_counts_once():
    found = apriori([["a", "a", "b"], ["a", "b", "b"], ["c"]], min_count=2)
    assert dict(found) == dict.fromkeys(map(frozenset, ["a", "b", "ab"]), 2)


def test_explosions_are_refused_and_never_cut_off():
    def baskets(size):
        return [list(range(size))] + [[99_999]] * 9

    assert len(apriori(baskets(12), 0.1, max_itemsets=4096)) == 4096
    for size, options in [(12, {"max_itemsets": 4095}), (40, {}), (5000, {})]:
        with pytest.raises(ValueError, match=r"max_itemsets=.*min_support.*max_len"):
            apriori(baskets(size), 0.1, **options)
    assert len(apriori(baskets(40), 0.1, target="closed")) == 2
    assert len(list(apriori(baskets(40), 0.1, max_len=3))) == 41 + comb(40, 2) + comb(40, 3)
    assert len(apriori([[1, 2], [3, 4], [7]], target="closed", max_len=1, max_itemsets=1)) == 1
    all_but_one = [set(range(40)) - {k} for k in range(40)]
    with pytest.raises(ValueError, match="max_itemsets"):
        apriori(all_but_one, 0.1, target="closed", max_itemsets=10**5)


ONE_HOT = {item: [item in basket for basket in SHOP] for item in ("tea", "milk", "jam")}
LONG = {
    "order": [7, 7, 8, 8, 8, 8, 9, 3, 1],
    "item": ["tea", "milk", "milk", "jam", "tea", "tea", "milk", "jam", None],
}
FORMS = {
    "generator": lambda: (iter(basket) for basket in SHOP),
    "sets": lambda: tuple(map(set, SHOP)),
    "arrays": lambda: [np.array(basket) for basket in SHOP],
    "padded": lambda: np.array([[*basket, None, None, None][:3] for basket in SHOP]),
    "missing": lambda: [[*basket, None, float("nan"), pd.NA] for basket in SHOP],
    "baskets": lambda: Baskets(SHOP),
    "pandas series": lambda: pd.Series(SHOP),
    "polars series": lambda: pl.Series(SHOP),
    "null basket": lambda: pd.Series([*SHOP[:4], np.nan]),
    "arrow array": lambda: pa.array(SHOP),
    "null column": lambda: pd.DataFrame(ONE_HOT).assign(ham=None),
    "nanoseconds": lambda: pl.DataFrame(LONG | {"order": np.array(LONG["order"], "M8[ns]")}),
    "arrow series": lambda: pa.chunked_array([SHOP]),
    "pandas": lambda: pd.DataFrame(ONE_HOT),
    "whole numbers": lambda: pd.DataFrame(ONE_HOT).astype(int),
    "nan for absence": lambda: pd.DataFrame(ONE_HOT).astype(float).replace(0, np.nan),
    "nullable": lambda: pd.DataFrame(ONE_HOT).astype("boolean").where(pd.DataFrame(ONE_HOT)),
    "pandas sparse": lambda: pd.DataFrame(ONE_HOT).astype(pd.SparseDtype(bool, False)),
    "polars": lambda: pl.DataFrame(ONE_HOT),
    "arrow": lambda: pa.table(ONE_HOT),
    "long pandas": lambda: pd.DataFrame(LONG),
    "long categories": lambda: pd.DataFrame(LONG).astype("category"),
    "long polars": lambda: pl.DataFrame(LONG),
    "long arrow": lambda: pa.table(LONG),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_input(form):
    found = apriori(FORMS[form](), min_count=1)
    assert (dict(found), found.n_baskets) == (EXPECTED, 5)


def test_matrices_have_their_column_numbers_as_items():
    dense = np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1]])
    untidy = sp.csr_array(([2, 1, 1, 1, 0, 1, 1, 1], [1, 0, 1, 1, 2, 2, 1, 0], [0, 3, 5, 8]))
    expected = naive.itemsets([[0, 1], [1], [0, 1, 2]], 1)
    for matrix in (dense, dense > 0, dense.astype(object), sp.csc_matrix(dense), untidy):
        assert dict(apriori(matrix, min_count=1)) == expected
    assert untidy.indices.tolist() == [1, 0, 1, 1, 2, 2, 1, 0]
    huge = sp.random_array((300_000, 1_000_000), density=1e-6, rng=0)
    assert not apriori(huge)


def test_items_may_be_anything_hashable():
    baskets = [[1, (2, 3), "x", 2**70, -4], [1.0, (2, 3), b"x", 2**70, -4], [True, 5_000_000]]
    assert dict(apriori(baskets, min_count=1)) == naive.itemsets(baskets, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        ("shop.csv", "read_baskets"),
        (["tea,milk"], "basket 0 is of type str"),
        ([[1], 2], "basket 1 is of type int"),
        ([[1], [[2]]], "Basket 1 holds a bad item"),
        ({1: ["tea"]}, "not dict"),
        (pd.DataFrame({"a": [0, 2], "b": [1, 1], "c": [0, 1]}), "Column 'a'.*other than 0 and 1"),
        (pd.DataFrame({"order": [1, None], "item": ["a", "b"]}), "'order'.*missing"),
        (pd.DataFrame({"order": [5, 6], "items": [["a"], ["b"]]}), "pass it alone"),
        (sp.csr_array([[np.nan]]), "NaN"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        apriori(data)


@pytest.mark.parametrize(
    "name", ["min_support", "min_count", "max_len", "target", "max_itemsets", "n_jobs", "verbose"]
)
def test_a_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=name):
        apriori(SHOP, **{name: 1.5})


@pytest.mark.parametrize("min_count", [1, 9])
def test_views_of_the_result_agree(min_count):
    found = apriori(SHOP, min_count=min_count)
    sets, counts = [some for some, _ in found], [count for _, count in found]
    assert found.to_frame().to_dict("list") == {
        "support": [n / 5 for n in counts],
        "itemsets": sets,
    }
    assert list(map(frozenset, found.to_arrow()["itemsets"].to_pylist())) == sets
    assert [set(np.compress(row, found.items)) for row in found.to_sparse().toarray()] == sets
    assert list(pickle.loads(pickle.dumps(found))) == list(found)
    assert repr(found).startswith(f"{len(sets)} frequent itemsets in 5 baskets")


def test_ctrl_c_stops_a_search():
    code = """
    import os, signal, threading
    from fastml.patterns import apriori

    baskets = [set(range(60)) - {k % 60} for k in range(6000)]
    apriori(baskets, max_len=2)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        apriori(baskets, target="maximal", max_itemsets=None)
    except KeyboardInterrupt:
        print(len(apriori(baskets, max_len=1)))
    """
    assert run_python(code, Path(__file__).parents[2]) == "60"


def test_the_counter_comes_back_from_the_cache(tmp_path):
    code = """
    from fastml.patterns import apriori
    print(apriori([[1, 2], [1, 2], [3]]).rules().measure("p_value").round(2))
    """
    for _ in range(2):
        assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[0.33 0.33]"
        next(tmp_path.glob("*/*_fisher*")).unlink()
