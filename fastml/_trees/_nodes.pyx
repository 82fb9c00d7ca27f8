"""A tree as one record for each node, and in the packed form that `grove.py` describes."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .._core._buffers cimport hold

import numpy as np

RECORD = np.dtype(
    [(name, "f8") for name in ("threshold", "weight", "impurity")]
    + [(name, "i4") for name in ("left", "right", "feature", "count", "rule", "value_row")]
)

cdef struct Branch:
    double threshold
    int32_t[2] children
    int32_t feature, rule

cdef struct Census:
    int32_t n_nodes, n_branches, n_values, n_sets, depth


cdef Census number_nodes(
    Tables tables, int32_t* order, int32_t* numbers, int32_t* class_rows, int32_t* stack
) noexcept nogil:
    """List the nodes in preorder. Number branches in turn, and leaves by their value row."""
    cdef:
        Census census = Census(0, 0, 0, 2, 0)
        Py_ssize_t height = 0
        int32_t at = 0, depth = 0, label
        const Record* record
    while True:
        record = &tables.records[at]
        order[census.n_nodes] = at
        census.n_nodes += 1
        if record.left >= 0:
            numbers[at] = census.n_branches
            census.n_branches += 1
            census.n_sets += record.rule > 1
            at, depth = record.left, depth + 1
            stack[height], stack[height + 1] = record.right, depth
            height += 2
            continue
        label = ~record.value_row
        if label >= 0 and class_rows[label] < 0:
            numbers[at] = class_rows[label]
        else:
            numbers[at] = ~census.n_values
            census.n_values += 1
            if label >= 0:
                class_rows[label] = numbers[at]
        census.depth = max(census.depth, depth)
        if height == 0:
            return census
        height -= 2
        at, depth = stack[height], stack[height + 1]


cdef inline void copy_value(Tables tables, int32_t row, double* out) noexcept nogil:
    cdef Py_ssize_t k
    if row < 0:
        out[~row] = 1
    else:
        for k in range(tables.value_width):
            out[k] = tables.values[row * tables.value_width + k]


cdef dict pack_tables(Tables tables, bint keeps_inner):
    cdef:
        Py_ssize_t n = tables.n_records, width = tables.value_width, i
        int32_t[:, ::1] scratch = np.empty((3, n), np.int32)
        int32_t[::1] class_rows = np.zeros(width, np.int32)
        int32_t* order = &scratch[0, 0]
        int32_t* numbers = &scratch[1, 0]
        Census census = number_nodes(tables, order, numbers, &class_rows[0], &scratch[2, 0])
        int32_t[:, ::1] branches = np.zeros((max(census.n_branches, 1), 6), np.int32)
        double[:, ::1] values = np.zeros((census.n_values, width))
        uint8_t[:, ::1] sets = np.zeros((census.n_sets, tables.set_width), np.uint8)
        double[:, ::1] leaves = np.empty((3, census.n_branches + 1))
        double[:, ::1] inner = np.zeros((census.n_branches if keeps_inner else 0, width + 1))
        int32_t leaf = 0, n_sets = 2, number, left, right
        Branch* packed = <Branch*>&branches[0, 0]
        const Record* record

    # A lone leaf hangs on both sides of a branch that stands for nothing.
    packed.threshold, packed.children[0], packed.children[1] = INFINITY, ~0, ~0
    sets[1, 0] = 1
    for i in range(census.n_nodes):
        record, number = &tables.records[order[i]], numbers[order[i]]
        if number < 0:
            copy_value(tables, record.value_row, &values[~number, 0])
            leaves[0, leaf], leaves[1, leaf] = record.count, record.weight
            leaves[2, leaf] = record.impurity
            leaf += 1
            continue
        left, right = numbers[record.left], numbers[record.right]
        packed[number].children[0] = left if left < 0 else left - number
        packed[number].children[1] = right if right < 0 else right - number
        packed[number].threshold, packed[number].feature = record.threshold, record.feature
        packed[number].rule = record.rule if record.rule < 2 else n_sets
        if record.rule > 1:
            memcpy(
                &sets[n_sets, 0], tables.sets + record.rule * tables.set_stride, tables.set_width
            )
            n_sets += 1
        if keeps_inner:
            inner[number, width] = record.impurity
            copy_value(tables, record.value_row, &inner[number, 0])
    return dict(
        branches=branches.base, values=values.base, sets=sets.base,
        leaves=leaves.base, inner=inner.base, depth=census.depth,
    )


def pack(records, const double[:, ::1] values, const uint8_t[:, ::1] sets, bint keeps_inner):
    """Return the packed arrays of the nodes that can be reached from record 0."""
    cdef Tables tables = Tables(
        <Record*>hold([], records), &values[0, 0], &sets[0, 0],
        len(records), values.shape[1], sets.shape[1], sets.shape[1],
    )
    return pack_tables(tables, keeps_inner)


def unpack(const int32_t[:, ::1] branches, Py_ssize_t n_leaves):
    """Return a tree's records in preorder, without statistics, and the node behind each exit."""
    records = np.zeros(2 * n_leaves - 1, RECORD)
    cdef:
        Record* out = <Record*>hold([], records)
        const Branch* packed = <const Branch*>&branches[0, 0]
        int32_t[::1] nodes = np.zeros(2 * branches.shape[0], np.int32)
        int32_t[::1] stack = np.empty(n_leaves + 1, np.int32)
        int32_t at = 0 if n_leaves > 1 else ~0, height = 0, node, way
    for node in range(2 * n_leaves - 1):
        if node:
            height -= 1
            way = stack[height]
            nodes[way] = node
            at = packed[way >> 1].children[way & 1]
            at += (way >> 1) if at > 0 else 0
        if at < 0:
            out[node] = Record(-2, NAN, NAN, -1, -1, -2, 0, 0, ~at)
        else:
            out[node] = Record(
                packed[at].threshold, NAN, NAN, at, 0, packed[at].feature, 0, packed[at].rule, 0
            )
            stack[height], stack[height + 1] = 2 * at + 1, 2 * at
            height += 2
    for node in range(2 * n_leaves - 1):
        at = out[node].left
        if at >= 0:
            out[node].left, out[node].right = nodes[2 * at], nodes[2 * at + 1]
    return records, nodes.base


def number_leaves(const int32_t[:, ::1] branches, const int64_t[:, ::1] starts):
    """Return the first leaf on either side of each branch of a grove, and each leaf's value row."""
    cdef:
        const Branch* packed = <const Branch*>&branches[0, 0]
        Py_ssize_t n_trees = starts.shape[0] - 1, tree, at, side
        int32_t[:, ::1] firsts = np.zeros((branches.shape[0], 2), np.int32)
        int32_t[::1] sizes = np.empty(branches.shape[0], np.int32)
        int64_t[::1] value_rows = np.empty(branches.shape[0] + n_trees, np.int64)
        int32_t child
    for at in reversed(range(branches.shape[0])):
        sizes[at] = 0
        for side in range(2):
            firsts[at, 1], child = sizes[at], packed[at].children[side]
            sizes[at] += sizes[at + child] if child > 0 else 1
    for tree in range(n_trees):
        for at in range(starts[tree, 0], starts[tree + 1, 0]):
            firsts[at, 1] += firsts[at, 0]
            for side in range(2):
                child = packed[at].children[side]
                if child > 0:
                    firsts[at + child, 0] = firsts[at, side]
                else:
                    value_rows[starts[tree, 0] + tree + firsts[at, side]] = starts[tree, 1] + ~child
    return firsts.base, value_rows.base


def sum_up(const int32_t[:] right, double[:, ::1] amounts):
    """Add to each node's amounts those of all nodes below it. Nodes are in preorder."""
    cdef Py_ssize_t node, k
    for node in reversed(range(right.shape[0])):
        if right[node] >= 0:
            for k in range(amounts.shape[1]):
                amounts[node, k] += amounts[node + 1, k] + amounts[right[node], k]


def weak_branches(const int32_t[:] right, const double[::1] gains, double price):
    """Tell for each node whether even its best subtree gains at most `price` for each split."""
    cdef double[::1] profits = np.zeros(right.shape[0])
    cdef Py_ssize_t node
    for node in reversed(range(right.shape[0])):
        if right[node] >= 0:
            profits[node] = max(gains[node] - price + profits[node + 1] + profits[right[node]], 0)
    return profits.base == 0
