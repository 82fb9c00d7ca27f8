"""Global pruning: cost-complexity pruning until the training errors rise by a standard error."""

from libc.math cimport INFINITY, NAN, sqrt

from ._sapling cimport LEAF, Sapling, Test

import numpy as np

cdef enum:
    # Fewer than a float has digits, so that rounding does not part subtrees of one worth.
    N_HALVINGS = 24


# A node's errors as a leaf, and the errors and leaves of the best subtree there.
cdef struct Worth:
    double as_leaf, errors, n_leaves
    bint is_reached


cdef void mark_reached(Sapling tree, Worth* worths) noexcept nogil:
    cdef Py_ssize_t node, k, child
    for node in range(tree.n_nodes):
        worths[node].is_reached = node == 0
    for node in range(tree.n_nodes):
        for k in range(tree.nodes[node].test.n_ways if worths[node].is_reached else 0):
            child = tree.ways[tree.nodes[node].test.first_way + k]
            if child:
                worths[child].is_reached = tree.nodes[child].total > 0


cdef double appraise(Sapling tree, Worth* worths, double price, double budget) except? -1 nogil:
    """Return the errors of the best tree at a price for a leaf, with at most `budget` more."""
    cdef Py_ssize_t node, k, child
    cdef double errors, n_leaves, rise
    cdef Test test
    for node in range(tree.n_nodes - 1, -1, -1):
        if not worths[node].is_reached:
            continue
        test, errors, n_leaves = tree.nodes[node].test, 0, 0
        for k in range(test.n_ways):
            child = tree.ways[test.first_way + k]
            if child and worths[child].is_reached:
                errors, n_leaves = errors + worths[child].errors, n_leaves + worths[child].n_leaves
        rise = worths[node].as_leaf - errors if n_leaves else 0
        if n_leaves == 0 or (rise < price * (n_leaves - 1) and rise <= budget):
            errors, n_leaves, budget = worths[node].as_leaf, 1, budget - rise
        worths[node].errors, worths[node].n_leaves = errors, n_leaves
    tree.spend(tree.n_nodes)
    return worths[0].errors


cdef double cut_back(Sapling tree, Worth* worths, double price, double budget) except? -1 nogil:
    """Like `appraise`, and make the tree that one."""
    cdef double errors = appraise(tree, worths, price, budget)
    cdef Py_ssize_t node
    for node in range(tree.n_nodes):
        if worths[node].is_reached and worths[node].n_leaves == 1:
            tree.nodes[node].test = Test(LEAF, 0, 0, 0, NAN)
    mark_reached(tree, worths)
    return errors


def thin(Sapling tree):
    """Turn into leaves the subtrees that prevent the fewest errors for their size."""
    weights = np.asarray(<double[:tree.n_nodes, :tree.n_classes]>tree.weights)
    cdef:
        const double[::1] as_leaf = weights.sum(axis=1) - weights.max(axis=1)
        char[::1] room = np.empty(tree.n_nodes * sizeof(Worth), np.int8)
        Worth* worths = <Worth*>&room[0]
        double errors, limit, price, low = 0, high
        Py_ssize_t node
    with nogil:
        for node in range(tree.n_nodes):
            worths[node].as_leaf = as_leaf[node]
        mark_reached(tree, worths)
        errors = appraise(tree, worths, 0, INFINITY)
        high = sqrt(max(errors * (1 - errors / tree.nodes[0].total), 0))
        limit = errors + high
        for _ in range(N_HALVINGS):
            price = (low + high) / 2
            if appraise(tree, worths, price, INFINITY) <= limit:
                low = price
            else:
                high = price
        errors = cut_back(tree, worths, low, INFINITY)
        # Many subtrees may have the next worth, and only some of them can go.
        cut_back(tree, worths, high, limit - errors)
