import pickle

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy.stats import hypergeom

from fastml.patterns import apriori
from fastml.patterns._fisher import p_values

from . import naive
from .test_mining import drawn

BASKETS = drawn(150, 9, 1)
COUNTS = naive.itemsets(BASKETS, 3)
CONFIDENCES = naive.rules(COUNTS, "0.25")


@pytest.fixture(scope="module")
def rules():
    return apriori(BASKETS, min_count=3).rules(0.25)


def sides(rules):
    frame = rules.to_frame()
    assert len(frame) == len(rules)
    return list(zip(frame.antecedents, frame.consequents, strict=True))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("confidence", ["0", "0.6", "1"])
def test_rules_against_brute_force(seed, confidence):
    baskets = drawn(30, 8, seed)
    found, counts = apriori(baskets, min_count=2), naive.itemsets(baskets, 2)
    expected = naive.rules(counts, confidence)
    assert sorted(map(hash, sides(found.rules(float(confidence))))) == sorted(map(hash, expected))
    assert set(sides(found.rules(float(confidence), 1.5, max_consequent=2))) == {
        (a, b) for (a, b), value in expected.items() if len(b) < 3 and value * 20 >= counts[b]
    }


def test_a_confidence_met_exactly_is_kept():
    found = apriori([["a", "b"]] * 3 + [["a"], ["c"]]).rules(0.75)
    assert (frozenset("a"), frozenset("b")) in sides(found)


def test_measures(rules):
    frame = rules.to_frame()
    a, b, both = np.array([[COUNTS[a], COUNTS[b], COUNTS[a | b]] for a, b in sides(rules)]).T / 150
    conviction = np.divide(1 - b, 1 - both / a, out=np.full(len(a), np.inf), where=both < a)
    expected = [both * 150, both, both / a, both / a / b, both - a * b, conviction]
    assert_allclose(frame.iloc[:, 2:].T, expected, atol=1e-12)
    assert (
        " ".join(frame)
        == "antecedents consequents count support confidence lift leverage conviction"
    )


@pytest.mark.parametrize("total", [1, 7, 300, 100_000])
def test_fishers_test(total):
    random = np.random.default_rng(0)
    left, right = random.integers(1, total + 1, (2, 300))
    near = left * right // total + random.integers(-200, 200, 300) * total**0.5 // 100
    both = np.clip(near, np.maximum(left + right - total, 1), np.minimum(left, right))
    expected = hypergeom.sf(both - 1, total, left, right)
    assert_allclose(p_values(both, left * 1.0, right * 1.0, total), expected, 1e-8, 1e-300)


def test_filters(rules):
    def chance(a, b):
        return hypergeom.sf(COUNTS[a | b] - 1, 150, COUNTS[a], COUNTS[b])

    for options, holds in [
        ({"antecedent": [0, 2]}, lambda a, b: {0, 2} <= a),
        ({"consequent": {1}, "max_consequent": 1}, lambda a, b: b == {1}),
        ({"without": [0, -1, "absent"]}, lambda a, b: not {0, -1} & (a | b)),
        ({"min_confidence": 0.5}, lambda a, b: CONFIDENCES[a, b] >= 0.5),
        ({"min_lift": 2}, lambda a, b: CONFIDENCES[a, b] * 75 >= COUNTS[b]),
        ({"max_p_value": 0.01}, lambda a, b: chance(a, b) <= 0.01),
    ]:
        expected = [rule for rule in sides(rules) if holds(*rule)]
        assert 0 < len(expected) < len(rules)
        assert sides(rules.filter(**options)) == expected
    assert not rules.filter(antecedent=["absent"])
    with pytest.raises(TypeError, match="collection of items"):
        rules.filter(consequent="milk")


def test_top(rules):
    expected = rules.to_frame().sort_values("lift", ascending=False, kind="stable")
    assert rules.top(7).to_frame().equals(expected[:7].reset_index(drop=True))
    assert rules.top(1, "p_value").measure("p_value") == rules.measure("p_value").min()


def test_redundant_rules(rules):
    assert set(sides(rules.without_redundant())) == {
        (a, b)
        for (a, b), value in CONFIDENCES.items()
        if all(CONFIDENCES.get((part, b), 0) < value for part in naive.subsets(a) if part != a)
    }


def test_recommend(rules):
    basket, best = {0, 2, "unseen"}, {}
    for (a, b), value in CONFIDENCES.items():
        for item in b - basket if a <= basket else ():
            best[item] = max(best.get(item, 0), float(value))
    found = rules.recommend(basket, k=99)
    assert (dict(found), [value for _, value in found]) == (best, sorted(best.values())[::-1])
    assert rules.recommend(basket, k=2) == found[:2]
    assert rules.recommend([]) == []


def test_arrow_reaches_polars_and_parquet(rules, tmp_path):
    pq.write_table(rules.to_arrow(), tmp_path / "rules.parquet")
    for table in (pl.from_arrow(rules.to_arrow()), pl.read_parquet(tmp_path / "rules.parquet")):
        assert [(set(a), set(b)) for a, b, *_ in table.rows()] == sides(rules)
    assert sides(pickle.loads(pickle.dumps(rules))) == sides(rules)


def test_no_rules():
    rules = apriori([["a"], ["b"]], 1).rules()
    assert repr(rules.without_redundant().top().filter(max_p_value=1, without=["a"])) == "0 rules"
    assert (len(rules.to_frame()), len(rules.to_arrow()), rules.recommend(["a"])) == (0, 0, [])


def test_refusals():
    with pytest.raises(ValueError, match="max_rules=100,000"):
        apriori([range(18)]).rules(max_rules=100_000)
    with pytest.raises(ValueError, match="target='frequent'"):
        apriori(BASKETS, target="closed").rules()
