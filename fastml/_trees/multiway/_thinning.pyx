"""Global pruning: cost-complexity pruning at the highest price that the training errors allow.

They may rise by one standard error.
"""

from libc.math cimport NAN, sqrt

from ._sapling cimport LEAF, Sapling, Test

import numpy as np

cdef enum:
    # Fewer than a float has digits, so that subtrees of one worth go together despite rounding.
    N_HALVINGS = 24


cdef double errors_at(
    Sapling tree, double price, const double[::1] as_leaf, double[:, ::1] best
) except -1 nogil:
    """Return the errors of the best tree, with each node's errors and leaves in `best`."""
    cdef Py_ssize_t node, k, child
    cdef double errors, n_leaves
    cdef Test test
    for node in range(tree.n_nodes - 1, -1, -1):
        test, errors, n_leaves = tree.nodes[node].test, 0, 0
        for k in range(test.n_ways):
            child = tree.ways[test.first_way + k]
            if child and tree.nodes[child].total > 0:
                errors, n_leaves = errors + best[child, 0], n_leaves + best[child, 1]
        if n_leaves == 0 or as_leaf[node] + price < errors + price * n_leaves:
            errors, n_leaves = as_leaf[node], 1
        best[node, 0], best[node, 1] = errors, n_leaves
    tree.spend(tree.n_nodes)
    return best[0, 0]


def thin(Sapling tree):
    """Turn into leaves the subtrees that prevent the fewest errors for their size."""
    weights = np.asarray(<double[:tree.n_nodes, :tree.n_classes]>tree.weights)
    cdef:
        const double[::1] as_leaf = weights.sum(axis=1) - weights.max(axis=1)
        double[:, ::1] best = np.empty((tree.n_nodes, 2))
        double errors, allowance, price, low = 0, high
        Py_ssize_t node
    with nogil:
        errors = errors_at(tree, 0, as_leaf, best)
        high = allowance = sqrt(max(errors * (1 - errors / tree.nodes[0].total), 0))
        for _ in range(N_HALVINGS):
            price = (low + high) / 2
            if errors_at(tree, price, as_leaf, best) <= errors + allowance:
                low = price
            else:
                high = price
        errors_at(tree, low, as_leaf, best)
        for node in range(tree.n_nodes):
            if best[node, 1] == 1:
                tree.nodes[node].test = Test(LEAF, 0, 0, 0, NAN)
