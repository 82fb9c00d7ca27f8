"""From the nodes that `_search.pyx` writes to the itemsets that they stand for, shortest first."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .._core.memory import require_memory


cdef class Expansion:
    """If `takes_subsets`, a node is its path with each subset of its perfect items, or else all."""

    cdef bint takes_subsets, is_writing
    cdef int64_t max_len
    cdef int32_t[::1] path, perfect, perfect_ends, members, counts
    # By size: where the next set goes, and its members. At first, how many there are.
    cdef int64_t[::1] next_set, next_member

    def __init__(self, int64_t n_items, int64_t max_len, bint takes_subsets):
        self.max_len, self.takes_subsets = min(max_len, n_items), takes_subsets
        self.path, self.perfect, self.perfect_ends = np.zeros((3, n_items + 2), np.int32)
        self.next_set = np.zeros(self.max_len + 1, np.int64)

    def arrays(self, list streams):
        """Return where each set starts, their members, and their counts."""
        for nodes in streams:
            self.read(nodes)
        n_sets, sizes = self.next_set.base, np.arange(self.max_len + 1)
        n_sets[0] = 0
        n_members, total = n_sets * sizes, n_sets.sum()
        require_memory(4 * n_members.sum() + 20 * total, "The itemsets", "Raise min_support.")
        starts = np.zeros(total + 1, np.int64)
        sizes.repeat(n_sets).cumsum(out=starts[1:])
        self.members, self.counts = np.empty(n_members.sum(), np.int32), np.empty(total, np.int32)
        self.next_member, self.next_set = n_members.cumsum() - n_members, n_sets.cumsum() - n_sets
        self.is_writing = True
        for nodes in streams:
            self.read(nodes)
        return starts, self.members.base, self.counts.base

    cdef int read(self, const int32_t[::1] nodes) except -1:
        cdef int64_t at = 0, k, ways, n_nodes = 0
        cdef int32_t depth, count, n_perfect
        while at < nodes.shape[0]:
            depth, count, n_perfect = nodes[at], nodes[at + 2], 0
            if depth:
                self.path[depth - 1], n_perfect = nodes[at + 1], self.perfect_ends[depth - 1]
            for k in range(nodes[at + 3]):
                self.perfect[n_perfect + k] = nodes[at + 4 + k]
            self.perfect_ends[depth] = n_perfect = n_perfect + nodes[at + 3]
            at, n_nodes = at + 4 + nodes[at + 3], n_nodes + 1
            if n_nodes % 1024 == 0:
                PyErr_CheckSignals()
            if not self.takes_subsets:
                if count:
                    for k in range(n_perfect):
                        self.path[depth + k] = self.perfect[k]
                    self.write(depth + n_perfect, count)
            elif self.is_writing:
                self.write_subsets(depth, n_perfect, count)
            else:
                ways = 1
                for k in range(min(n_perfect, self.max_len - depth) + 1):
                    self.next_set[depth + k] += ways
                    ways = ways * (n_perfect - k) // (k + 1)
        return 0

    cdef inline void write(self, int32_t size, int32_t count) noexcept:
        cdef int64_t k, start
        if self.is_writing and size:
            start = self.next_member[size]
            for k in range(size):
                self.members[start + k] = self.path[k]
            self.counts[self.next_set[size]], self.next_member[size] = count, start + size
        self.next_set[size] += 1

    cdef void write_subsets(self, int32_t size, int32_t n_perfect, int32_t count) noexcept:
        cdef int32_t k
        self.write(size, count)
        if size < self.max_len:
            for k in range(n_perfect):
                self.path[size] = self.perfect[k]
                self.write_subsets(size + 1, k, count)
