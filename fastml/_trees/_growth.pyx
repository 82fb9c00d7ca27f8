"""The growth of a tree, depth first or best first, without recursion.

A subclass says how a node's rows are divided and how its children find their splits.
Each node has a seed of its own, so the order of growth does not change the tree.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from .._core._buffers cimport extend, hold
from ._nodes cimport SET_BYTES, Tables, pack_tables
from ._splits cimport clear_split, next_random

cdef enum:
    # Some tens of milliseconds.
    CELLS_BETWEEN_POLLS = 1 << 23


cdef inline bint comes_first(const Node* node, const Node* other) noexcept nogil:
    if node.split.score != other.split.score:
        return node.split.score > other.split.score
    return node.number < other.number


cdef class Grower:
    """Grows one tree at a time over `ranking`, within `limits`, and reuses its memory."""

    def __init__(self, ranking, limits, int value_width, Team team):
        self.held, self.team = [ranking], team
        self.columns = <Column*>hold(self.held, ranking.columns)
        self.signs = NULL if limits.signs is None else <int8_t*>hold(self.held, limits.signs)
        self.n_features, self.value_width = len(ranking.columns), value_width
        self.set_width = ranking.set_width
        self.max_depth = min(limits.max_depth or INT32_MAX, INT32_MAX)
        self.max_leaves = min(limits.max_leaves or INT32_MAX, INT32_MAX)
        self.min_split_rows = min(limits.min_split_rows, INT32_MAX)
        self.min_leaf_rows = min(limits.min_leaf_rows, INT32_MAX)
        self.max_features = limits.max_features

    def __dealloc__(self):
        free(self.records.data)
        free(self.values.data)
        free(self.sets.data)
        free(self.frontier.data)

    cdef int begin(self, Node* root, int32_t n_rows, uint64_t seed) except -1 nogil:
        """Forget the last tree, and set up the root of the next."""
        self.records.used = self.values.used = self.sets.used = self.frontier.used = 0
        # Rules 0 and 1 are for numbers, and are filled in by packing.
        extend(&self.sets, 2 * SET_BYTES)
        self.n_leaves = 1
        root.start, root.stop, root.depth, root.seed = 0, n_rows, 0, seed
        root.lower, root.upper = -INFINITY, INFINITY
        return self.add_node(root)

    cdef int add_node(self, Node* node) except -1 nogil:
        node.number = self.records.used // sizeof(Record)
        (<Record*>extend(&self.records, sizeof(Record))).left = -1
        clear_split(&node.split)
        return 0

    cdef Record* record(self, int32_t number) noexcept nogil:
        return <Record*>self.records.data + number

    cdef double* add_value(self, int32_t number) except NULL nogil:
        """Return where a node's value is to be written."""
        cdef size_t n_bytes = self.value_width * sizeof(double)
        self.record(number).value_row = self.values.used // n_bytes
        return <double*>extend(&self.values, n_bytes)

    cdef bint may_split(self, const Node* node) noexcept nogil:
        cdef int32_t n_rows = node.stop - node.start
        return (
            node.depth < self.max_depth
            and self.n_leaves < self.max_leaves
            and n_rows >= self.min_split_rows
            and n_rows // 2 >= self.min_leaf_rows
        )

    cdef int push(self, const Node* node) except -1 nogil:
        """Add a node to the frontier, which is a heap if leaves are limited, or else a stack."""
        if node.split.feature < 0:
            return 0
        cdef Py_ssize_t at = self.frontier.used // sizeof(Node)
        extend(&self.frontier, sizeof(Node))
        cdef Node* nodes = <Node*>self.frontier.data
        while self.max_leaves < INT32_MAX and at and comes_first(node, &nodes[(at - 1) // 2]):
            nodes[at] = nodes[(at - 1) // 2]
            at = (at - 1) // 2
        nodes[at] = node[0]
        return 0

    cdef void pop(self, Node* node) noexcept nogil:
        self.frontier.used -= sizeof(Node)
        cdef Node* nodes = <Node*>self.frontier.data
        cdef Py_ssize_t last = self.frontier.used // sizeof(Node), at = 0, child = 1
        if self.max_leaves == INT32_MAX:
            node[0] = nodes[last]
            return
        node[0] = nodes[0]
        while child < last:
            child += child + 1 < last and comes_first(&nodes[child + 1], &nodes[child])
            if comes_first(&nodes[last], &nodes[child]):
                break
            nodes[at] = nodes[child]
            at, child = child, 2 * child + 1
        nodes[at] = nodes[last]

    cdef int drain(self) except -1 nogil:
        """Split nodes until the frontier is empty or the tree has all its leaves."""
        cdef Node node
        while self.frontier.used and self.n_leaves < self.max_leaves:
            self.pop(&node)
            self.expand(&node)
        return 0

    cdef int expand(self, Node* parent) except -1 nogil:
        cdef:
            Node left, right
            Split* split = &parent.split
            int sign = self.signs[split.feature] if self.signs else 0
            double middle = (split.left_value + split.right_value) / 2
            Record* record
        left.start, right.stop = parent.start, parent.stop
        left.depth = right.depth = parent.depth + 1
        left.seed, right.seed = next_random(&parent.seed), next_random(&parent.seed)
        left.lower = right.lower = parent.lower
        left.upper = right.upper = parent.upper
        if sign > 0:
            left.upper = right.lower = middle
        elif sign < 0:
            left.lower = right.upper = middle
        self.add_node(&left)
        self.add_node(&right)
        self.n_leaves += 1
        self.divide(parent, &left, &right)

        record = self.record(parent.number)
        record.left, record.right = left.number, right.number
        record.feature, record.threshold = split.feature, split.threshold
        record.rule = split.missing_goes_right
        if split.is_nominal:
            record.rule = self.sets.used // SET_BYTES
            memcpy(extend(&self.sets, SET_BYTES), split.right_levels, SET_BYTES)
        self.push(&right)
        return self.push(&left)

    cdef int divide(self, Node* parent, Node* left, Node* right) except -1 nogil:
        """Share out the rows, settle the threshold, and describe and search both children."""
        with gil:
            raise NotImplementedError

    cdef int count_work(self, int64_t n_cells) except -1 nogil:
        self.unpolled_work += n_cells
        if self.unpolled_work > CELLS_BETWEEN_POLLS:
            self.unpolled_work = 0
            self.team.poll(self.seat)
        return 0

    cdef dict packed(self, bint keeps_inner):
        cdef Tables tables = Tables(
            self.record(0), <double*>self.values.data, <uint8_t*>self.sets.data,
            self.records.used // sizeof(Record), self.value_width, SET_BYTES, self.set_width,
        )
        return pack_tables(tables, keeps_inner)
