"""Itemsets and rules by brute force."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def subsets(items, most=None):
    sizes = range(1, min(len(items), most or len(items)) + 1)
    return (frozenset(some) for size in sizes for some in combinations(items, size))


def itemsets(baskets, min_count, target="frequent", max_len=None):
    counts = Counter(some for basket in baskets for some in subsets(set(basket)))
    frequent = {some: count for some, count in counts.items() if count >= min_count}
    covered = {
        some - {item}
        for some, count in frequent.items()
        for item in some
        if target == "maximal" or (target == "closed" and counts[some - {item}] == count)
    }
    return {s: n for s, n in frequent.items() if s not in covered and len(s) <= (max_len or len(s))}


def rules(counts, min_confidence):
    """Return the confidence of each (antecedent, consequent)."""
    every = {
        (left, whole - left): Fraction(count, counts[left])
        for whole, count in counts.items()
        for left in subsets(whole)
        if left != whole
    }
    return {rule: value for rule, value in every.items() if value >= Fraction(min_confidence)}
