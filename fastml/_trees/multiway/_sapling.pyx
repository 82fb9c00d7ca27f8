"""A tree while it is grown and pruned, and the dealing of cases among a node's branches."""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from ..._core._buffers cimport extend, hold

import numpy as np

_CASE = np.dtype([("row", np.int32), ("label", np.int32), ("weight", np.float64)])


cdef class Sapling:
    """A root that holds the rows with weight. `labels` are below `n_classes`."""

    def __init__(self, ranking, labels, n_classes, weights, Team team):
        rows = np.flatnonzero(weights)
        cases = np.empty(len(rows), _CASE)
        cases["row"], cases["label"], cases["weight"] = rows, labels[rows], weights[rows]
        self.owned, self.ranking, self.team = [], ranking, team
        self.n_classes, self.n_cases = n_classes, len(rows)
        self.columns = <const Column*>hold(self.owned, ranking.columns)
        self.cases = <Case*>hold(self.owned, cases)
        self.sorted = <Case*>hold(self.owned, np.empty_like(cases))
        self.bins = <uint8_t*>hold(self.owned, np.empty(len(rows), np.uint8))
        self.weigh(self.add_node(), self.cases, self.n_cases)

    def __dealloc__(self):
        free(self.node_room.data)
        free(self.weight_room.data)
        free(self.way_room.data)

    cdef Py_ssize_t add_node(self) except -1 nogil:
        """Return the number of a new leaf, which is empty."""
        cdef size_t size = self.n_classes * sizeof(double)
        cdef Node* node = <Node*>extend(&self.node_room, sizeof(Node))
        node[0] = Node(Test(LEAF, 0, 0, 0, NAN), 0, 0, 0, 0)
        memset(extend(&self.weight_room, size), 0, size)
        self.nodes, self.weights = <Node*>self.node_room.data, <double*>self.weight_room.data
        self.n_nodes += 1
        return self.n_nodes - 1

    cdef int set_test(self, Py_ssize_t node, Test test) except -1 nogil:
        """Give a leaf a test, whose ways lead nowhere yet."""
        cdef size_t size = test.n_ways * sizeof(int32_t)
        test.first_way = self.way_room.used // sizeof(int32_t)
        memset(extend(&self.way_room, size), 0, size)
        self.ways, self.nodes[node].test = <int32_t*>self.way_room.data, test
        return 0

    cdef double weigh(self, Py_ssize_t node, const Case* cases, Py_ssize_t n) noexcept nogil:
        """Set a node's weights from its cases, and return that of the heaviest class."""
        cdef double* weights = self.weights + node * self.n_classes
        cdef double total = 0, heaviest = 0
        cdef Py_ssize_t i
        memset(weights, 0, self.n_classes * sizeof(double))
        for i in range(n):
            weights[cases[i].label] += cases[i].weight
        for i in range(self.n_classes):
            total, heaviest = total + weights[i], max(heaviest, weights[i])
        self.nodes[node].total = total
        return heaviest

    cdef Py_ssize_t deal(self, Py_ssize_t node, const Case* cases, Py_ssize_t n) except -1 nogil:
        """Put cases in `sorted` way by way, after those that have none, and count the latter.

        Each way that is taken then has a child, with its `share` and `n_placed`.
        """
        cdef:
            Test test = self.nodes[node].test
            Column column = self.columns[test.feature]
            Py_ssize_t[MOST_WAYS + 1] counts, places
            double[MOST_WAYS + 1] loads
            Py_ssize_t i, k, child
            double known = 0
        for k in range(test.n_ways + 1):
            counts[k], loads[k] = 0, 0
        for i in range(n):
            self.bins[i] = k = way_of(&column, test.cut, cases[i].row) + 1
            counts[k] += 1
            loads[k] += cases[i].weight
        places[0] = 0
        for k in range(test.n_ways):
            places[k + 1], known = places[k] + counts[k], known + loads[k + 1]
        for i in range(n):
            k = self.bins[i]
            self.sorted[places[k]] = cases[i]
            places[k] += 1
        for k in range(test.n_ways):
            child = (self.ways[test.first_way + k] or self.add_node()) if counts[k + 1] else 0
            self.ways[test.first_way + k] = child
            if child:
                self.nodes[child].n_placed = counts[k + 1]
                self.nodes[child].share = loads[k + 1] / known if known else 0
        self.spend(n + test.n_ways)
        return counts[0]

    cdef int spend(self, Py_ssize_t work) except -1 nogil:
        """Count the caller's steps, and raise if Ctrl-C has been pressed."""
        self.work += work
        if self.work > LONG_WORK:
            self.work = 0
            self.team.poll(0)
        return 0

    def harvest(self):
        """Return the nodes that are left, level by level, as `model.Trees` describes them.

        They are features, thresholds, starts, steps, and the weight of each class.
        """
        cdef:
            int32_t[::1] order = np.zeros(self.n_nodes, np.int32)
            int32_t[::1] features = np.empty(self.n_nodes, np.int32)
            double[::1] thresholds = np.empty(self.n_nodes)
            int64_t[::1] starts = np.zeros(self.n_nodes + 1, np.int64)
            int32_t[::1] steps = np.zeros(self.way_room.used // sizeof(int32_t), np.int32)
            Py_ssize_t at = 0, count = 1, k, child
            Test test
        while at < count:
            test = self.nodes[order[at]].test
            features[at], thresholds[at] = test.feature, test.threshold
            starts[at + 1] = starts[at] + test.n_ways
            for k in range(test.n_ways):
                child = self.ways[test.first_way + k]
                if child and self.nodes[child].total > 0:
                    steps[starts[at] + k], order[count] = count - at, child
                    count += 1
            at += 1
        weights = np.asarray(<double[:self.n_nodes, :self.n_classes]>self.weights)
        parts = features[:count], thresholds[:count], starts[: count + 1], steps[: starts[count]]
        return (*map(np.array, parts), weights[np.asarray(order[:count])])
