"""ID3 and C4.5 by recursion and by trying every test. A case is (row, label, weight)."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from scipy.stats import norm

CLOSE = 1e-10


@dataclass
class Node:
    classes: Counter
    # A feature and a threshold, which is None for categories.
    test: tuple | None = None
    children: dict = field(default_factory=dict)
    errors: float = 0.0


def weight(cases):
    return sum(case[2] for case in cases)


def by_class(cases):
    sums = Counter()
    for _, label, own in cases:
        sums[label] += own
    return sums


def entropy(weights):
    return -sum(own / sum(weights) * math.log2(own / sum(weights)) for own in weights if own)


def way(test, row):
    value = row[test[0]]
    return None if math.isnan(value) else value if test[1] is None else value > test[1]


def groups(test, cases):
    found = defaultdict(list)
    for case in cases:
        found[way(test, case[0])].append(case)
    missing = found.pop(None, [])
    return dict(sorted(found.items())), missing


def dealt(test, cases):
    known, missing = groups(test, cases)
    total = sum(map(weight, known.values()))
    return {
        key: own + [(row, label, w * weight(own) / total) for row, label, w in missing]
        for key, own in known.items()
    }


def merits(test, cases, least):
    """Return a test's gain and split information, or None if it lacks two ample branches."""
    known, missing = groups(test, cases)
    if sum(weight(own) >= least * (1 - CLOSE) for own in known.values()) < 2:
        return None
    every = [case for own in known.values() for case in own]
    before, *after = (
        weight(own) * entropy(by_class(own).values()) for own in [every, *known.values()]
    )
    spread = entropy([*map(weight, known.values()), weight(missing)])
    return (before - sum(after)) / weight(cases), spread


def first_best(items, key):
    return next(item for item in items if key(item) >= max(map(key, items)) - CLOSE)


def offers(cases, nominal, least, is_wary, n_classes):
    for j in range(len(cases[0][0])):
        known = [case for case in cases if not math.isnan(case[0][j])]
        cuts = [(a + b) / 2 for a, b in pairwise(sorted({case[0][j] for case in known}))]
        is_priced = is_wary and j not in nominal
        side = max(least, min(weight(known) / n_classes / 10, 25)) if is_priced else least
        tests = [(j, cut) for cut in ([None] if j in nominal else cuts)]
        tried = [(test, *own) for test in tests if (own := merits(test, cases, side))]
        if tried:
            test, gain, spread = first_best(tried, lambda offer: offer[1])
            yield test, gain - is_priced * math.log2(len(tried)) / weight(cases), spread


def grow(cases, nominal, least, is_wary, n_classes):
    node = Node(by_class(cases))
    found = list(offers(cases, nominal, least, is_wary, n_classes)) * (len(node.classes) > 1)
    if is_wary:
        gains = [gain for _, gain, _ in found if gain > CLOSE]
        found = [own for own in found if gains and own[1] >= sum(gains) / len(gains) - CLOSE]
    if found:
        node.test = first_best(found, lambda own: own[1] / own[2] if is_wary else own[1])[0]
        for key, own in dealt(node.test, cases).items():
            node.children[key] = grow(own, nominal, least, is_wary, n_classes)
    return node


def expected_errors(classes, confidence):
    n, z = classes.total(), norm.isf(confidence)

    def limit(errors):
        rate = (errors + 0.5) / n
        if rate >= 1:
            return 1
        root = math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        return (rate + z * z / (2 * n) + z * root) / (1 + z * z / n)

    errors, flawless = n - max(classes.values()), 1 - confidence ** (1 / n)
    return n * (limit(errors) if errors >= 1 else flawless + errors * (limit(1) - flawless))


def errors_with(node, extra, confidence):
    """Return a subtree's expected errors if it took more cases at its present shares."""
    if node.test is None:
        return expected_errors(node.classes + by_class(extra), confidence)
    (known, missing), errors = groups(node.test, extra), 0
    for key in known.keys() | node.children.keys():
        child = node.children.get(key, Node(Counter()))
        share = child.classes.total() / node.classes.total()
        parts = [(row, label, w * share) for row, label, w in missing]
        errors += errors_with(child, known.get(key, []) + parts, confidence)
    return errors


def prune(node, cases, confidence, raisings):
    """Return the pruned tree. Each raised branch is added to `raisings`."""
    leaf = Node(by_class(cases), errors=expected_errors(by_class(cases), confidence))
    if node.test is None:
        return leaf
    parts = dealt(node.test, cases)
    children = {
        key: prune(node.children.get(key, leaf), own, confidence, raisings)
        for key, own in parts.items()
    }
    kept = sum(child.errors for child in children.values())
    main = first_best(list(parts), lambda key: weight(parts[key]) / weight(cases))
    others = [case for key, own in parts.items() if key != main for case in own]
    raised = errors_with(children[main], others, confidence)
    if leaf.errors <= min(kept, raised) + 0.1:
        return leaf
    if raised <= kept + 0.1:
        raisings.append(children[main])
        return prune(children[main], cases, confidence, raisings)
    return Node(leaf.classes, node.test, children, kept)


def share(node, row, label):
    if node.test is not None and way(node.test, row) is None:
        parts = (own.classes.total() * share(own, row, label) for own in node.children.values())
        return sum(parts) / node.classes.total()
    if node.test is not None and way(node.test, row) in node.children:
        return share(node.children[way(node.test, row)], row, label)
    return node.classes[label] / node.classes.total()


def n_leaves(node):
    return sum(map(n_leaves, node.children.values())) or 1
