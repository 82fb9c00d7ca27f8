"""The path of minimal cost-complexity pruning (Breiman et al., 1984), in O(n log^2 n).

A cut is a group of branches that go at the same alpha: their gain over their number.
A branch takes into its own cut all those below that would otherwise outlast it.
"""

import heapq

import numpy as np

from .._trees.tree import Tree


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return each alpha at which the tree shrinks, and its leaves' impurity from there on."""
    records, _, gains = tree._gains()
    # A heap of (-alpha, gain, branches) for each subtree whose parent is yet to come.
    subtrees: list[list[tuple[float, float, int]]] = []
    for is_leaf, gain in zip(
        (records["left"] < 0)[::-1].tolist(), gains[::-1].tolist(), strict=True
    ):
        if is_leaf:
            subtrees.append([])
            continue
        smaller, cuts = sorted([subtrees.pop(), subtrees.pop()], key=len)
        for cut in smaller:
            heapq.heappush(cuts, cut)
        size = 1
        while cuts and -cuts[0][0] * size >= gain * (1 - 1e-12):
            _, more_gain, more = heapq.heappop(cuts)
            gain, size = gain + more_gain, size + more
        heapq.heappush(cuts, (-gain / size, gain, size))
        subtrees.append(cuts)
    path = np.array([(0, 0, 0), *sorted(subtrees[0], reverse=True)], np.float64)
    leaves = records[records["left"] < 0]
    whole = leaves["impurity"] @ leaves["weight"] / records["weight"][0]
    return np.abs(path[:, 0]), whole + np.cumsum(path[:, 1])
