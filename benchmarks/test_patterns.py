import functools
import gzip

import numpy as np
import pytest

from .datasets import real_file

# The fewest baskets for about a thousand itemsets, for tens of thousands, and for near a million.
COUNTS = {
    "groceries.txt": (50, 5, 2),
    "chess.dat": (2800, 2200, 1650),
    "mushroom.dat": (3000, 1700, 800),
    "retail.dat": (300, 25, 6),
    "T10I4D100K.dat": (500, 50, 6),
    "BMS-WebView-1.dat": (150, 40, 35),
}
CASES = pytest.mark.parametrize(
    ("name", "count"), [(name, count) for name, counts in COUNTS.items() for count in counts]
)
MINERS = "eclat", "fpgrowth", "apriori"


@functools.lru_cache(1)
def _lists(name):
    with gzip.open(real_file(f"transactions/{name}.gz"), "rt") as file:
        if name.endswith(".txt"):
            return [line.strip().split(",") for line in file]
        return [list(map(int, line.split())) for line in file]


def _race(race, only, library, table, name, count, miner, ours, theirs, quality):
    """Race two functions of the baskets, which return how many things they found."""
    only("pyfim")
    if library == "fastml" and miner != MINERS[0]:
        pytest.skip("it has one miner")
    baskets, case = _lists(name), f"{name.partition('.')[0]}, in {count:,} baskets"
    call = functools.partial(ours if library == "fastml" else theirs, baskets)
    race(table, case, call, quality, float, miner * (library == "pyfim"))


def _mine(baskets, count):
    from fastml.patterns import apriori

    return apriori(baskets, min_count=count)


def _pyfim(name):
    import fim

    return getattr(fim, name)


@CASES
@pytest.mark.parametrize("miner", MINERS)
def test_counting(race, only, library, name, count, miner):
    _race(
        *(race, only, library, "Itemsets: mining, against counts only", name, count, miner),
        lambda baskets: len(_mine(baskets, count)),
        lambda baskets: sum(_pyfim(miner)(baskets, supp=-count, report="#").values()),
        "itemsets",
    )


@CASES
@pytest.mark.parametrize("miner", MINERS[:2])
def test_listing(race, only, library, name, count, miner):
    _race(
        *(race, only, library, "Itemsets: mining and writing out each", name, count, miner),
        lambda baskets: len(_mine(baskets, count).counts),
        lambda baskets: len(_pyfim(miner)(baskets, supp=-count)),
        "itemsets",
    )


@CASES
def test_rules(race, only, library, name, count):
    _race(
        *(
            race,
            only,
            library,
            "Rules with one consequent, at 60% confidence",
            name,
            count,
            "eclat",
        ),
        lambda baskets: len(_mine(baskets, count).rules(0.6, max_consequent=1)),
        lambda baskets: len(_pyfim("arules")(baskets, supp=-count, conf=60, mode="o", zmin=2)),
        "rules",
    )


@CASES
@pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
def test_results_are_pyfims(library, name, count, target):
    if library != "pyfim":
        pytest.skip("checked beside pyfim")
    from fastml.patterns import apriori

    baskets = _lists(name)
    universal = set.intersection(*map(set, baskets))
    theirs = _pyfim("eclat")(baskets, target=target[0].replace("f", "s"), supp=-count)
    expected = {frozenset(some): n for some, n in theirs if not universal.issuperset(some)}
    found = apriori(baskets, min_count=count, target=target)
    assert {some: n for some, n in found if not some <= universal} == expected


@pytest.mark.parametrize("n_baskets", [1_000_000, 10_000_000])
def test_many_baskets(race, only, n_baskets):
    only()
    baskets = _lists("retail.dat")
    picks = np.random.default_rng(0).integers(len(baskets), size=n_baskets).tolist()
    n_occurrences = sum(len(baskets[k]) for k in picks)
    race(
        "Itemsets: retail baskets drawn anew, at 0.05% support",
        f"{n_baskets:,} baskets, {n_occurrences:,} occurrences",
        lambda: len(_mine(map(baskets.__getitem__, picks), n_baskets // 2000).counts),
        "itemsets",
        float,
    )
