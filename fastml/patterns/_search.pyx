"""The depth-first search for itemsets.

A prefix is extended only by items that were frequent with the prefix before it: the Apriori
property. An item in all of the prefix's baskets is perfect. It changes no count below, so it
is noted and not searched. For closed sets, items that earlier branches took are still counted,
as excluded: if one is perfect, that branch has already found all that lies below.

The result is a stream of nodes: depth, item, count, the number of perfect items, and those.
`_expansion.pyx` reads it. A count of 0 marks a node that only leads to others.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, qsort

from .._core._buffers cimport Buffer, as_array, extend
from ._levels cimport (
    Entry,
    Level,
    Rows,
    count_members,
    free_levels,
    narrow,
    new_level,
    project,
    reserve_bits,
    reserve_entries,
    rows_of,
)

import numpy as np

from .._core.threads import checkpoint

ctypedef int64_t (*Intersect)(
    const uint64_t*, const uint64_t*, const Entry*, uint64_t*, Entry*, int64_t, int64_t, int64_t,
    int64_t,
) noexcept nogil

cdef enum:
    FREQUENT, CLOSED, MAXIMAL
cdef enum:
    # Words or members read between two looks at the outside world.
    POLL = 1 << 22

cdef struct Branch:
    Buffer nodes
    int64_t work
    # Sets that count towards the limit and are not yet in the total, and sets in the result.
    double n_searched, n_reported


cdef double count_subsets(int64_t n, int64_t most) noexcept nogil:
    cdef double total = 1, ways = 1
    cdef int64_t size
    if most >= n:
        return <double>(<int64_t>1 << n) if n < 62 else ldexp(1, min(n, 1000))
    for size in range(most):
        ways = ways * (n - size) / (size + 1)
        total += ways
    return total


cdef inline int64_t order_key(const Entry* entry) noexcept nogil:
    return <int64_t>entry.count << 32 | entry.item


cdef int compare(const void* a, const void* b) noexcept nogil:
    return 1 if order_key(<Entry*>a) > order_key(<Entry*>b) else -1


cdef inline void sort_rarest_first(Entry* entries, int64_t n) noexcept nogil:
    cdef int64_t i, j
    cdef Entry entry
    if n > 200:
        qsort(entries, n, sizeof(Entry), compare)
        return
    for i in range(1, n):
        entry, j = entries[i], i
        while j and order_key(entries + j - 1) > order_key(&entry):
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry


cdef class Search:
    """The branches from items with `counts`, rarest first. Threads may search them at once."""

    cdef Level* root
    cdef Intersect intersect
    cdef int target
    cdef int64_t min_count, max_len, n_universal
    cdef double limit, total
    cdef object refusal

    def __init__(
        self, size_t intersect, int target, int64_t min_count, int64_t max_len, double limit,
        refusal,
    ):
        self.intersect, self.target, self.min_count = <Intersect>intersect, target, min_count
        self.max_len, self.limit, self.refusal = max_len, limit, refusal

    def __dealloc__(self):
        free_levels(self.root)

    def plant(
        self, const int64_t[::1] starts, const int32_t[::1] members, const int32_t[::1] places,
        const int32_t[::1] items, const int32_t[::1] counts, int64_t n_universal,
    ):
        """Take the baskets, and return how many sets the items in all of them make."""
        cdef Py_ssize_t k
        self.root, self.n_universal = new_level(), n_universal
        reserve_entries(self.root, len(items))
        self.root.n_entries = len(items)
        for k in range(len(items)):
            self.root.entries[k] = Entry(items[k], counts[k], k)
        cdef Rows rows = Rows(NULL, &starts[0], NULL, len(starts) - 1)
        if len(items):
            rows.members = &members[0]
            with nogil:
                project(self.root, rows, &places[0])
        if self.target == FREQUENT:
            self.total = count_subsets(n_universal, self.max_len) - 1
        else:
            self.total = 0 < n_universal <= self.max_len
            self.total *= self.target == CLOSED or not len(items)
        if self.total > self.limit:
            raise self.refusal
        return int(self.total)

    def branches(self, slice pivots):
        """Return the nodes from some items of the root, and how many sets they stand for."""
        cdef Branch branch = Branch(Buffer(NULL, 0, 0), 0, 0, 0)
        cdef Level* child = new_level()
        cdef int32_t pivot, first = pivots.start, stop = pivots.stop
        try:
            with nogil:
                for pivot in range(first, stop):
                    self.visit(&branch, self.root, pivot, child, 1, self.n_universal)
            self.poll(&branch)
            return as_array(&branch.nodes, np.int32), int(branch.n_reported)
        finally:
            free_levels(child)
            free(branch.nodes.data)

    cdef int poll(self, Branch* branch) except -1 with gil:
        self.total += branch.n_searched
        branch.n_searched = branch.work = 0
        if not self.total <= self.limit:
            raise self.refusal
        PyErr_CheckSignals()
        checkpoint()
        return 0

    cdef inline bint has_pairs(self, const Level* level, int32_t depth) noexcept nogil:
        """Tell whether the nodes of a level's entries need any counting."""
        return level.n_entries > 1 and (self.target != FREQUENT or depth < self.max_len)

    cdef inline int count(
        self, Branch* branch, const Level* parent, int32_t pivot, Level* child
    ) except -1 nogil:
        """Give `child` the entries that are frequent with `pivot`, excluded ones first."""
        cdef int32_t k, first = pivot + 1 if self.target == FREQUENT else 0
        cdef int64_t n_words = parent.n_words
        cdef const uint64_t* bits = parent.bits + parent.entries[pivot].slot * n_words
        reserve_entries(child, parent.n_entries)
        child.n_excluded = 0
        if not n_words:
            branch.work += count_members(parent, pivot, first, self.min_count, child)
            for k in range(child.n_entries):
                if child.entries[k].slot < pivot:
                    child.entries[k], child.entries[child.n_excluded] = (
                        child.entries[child.n_excluded], child.entries[k]
                    )
                    child.n_excluded += 1
            return 0
        reserve_bits(child, parent.n_entries - first, n_words)
        branch.work += (parent.n_entries - first) * n_words
        if first < pivot:
            child.n_excluded = self.intersect(
                bits, parent.bits, parent.entries, child.bits, child.entries, pivot, n_words, 0,
                self.min_count,
            )
        child.n_entries = self.intersect(
            bits, parent.bits, parent.entries + pivot + 1, child.bits, child.entries,
            parent.n_entries - pivot - 1, n_words, child.n_excluded, self.min_count,
        )
        return 0

    cdef int visit(
        self, Branch* branch, const Level* parent, int32_t pivot, Level* child, int32_t depth,
        int64_t n_perfect,
    ) except -1 nogil:
        """Write the node of a prefix and an entry of its level, and all the nodes below."""
        cdef Entry own = parent.entries[pivot]
        cdef int32_t k, n_kept, n_own
        cdef size_t start = branch.nodes.used
        cdef double n_sets, n_before = branch.n_reported
        branch.work += 64
        if branch.work > POLL or branch.n_searched > self.limit:
            self.poll(branch)
        child.n_entries = child.n_excluded = 0
        cdef bint is_last = self.target == FREQUENT and pivot + 1 == parent.n_entries
        if self.has_pairs(parent, depth) and not is_last:
            self.count(branch, parent, pivot, child)
        for k in range(child.n_excluded):
            if child.entries[k].count == own.count:
                return 0
        sort_rarest_first(child.entries + child.n_excluded, child.n_entries - child.n_excluded)
        n_kept = child.n_entries
        while n_kept > child.n_excluded and child.entries[n_kept - 1].count == own.count:
            n_kept -= 1
        n_own, child.n_entries = child.n_entries - n_kept, n_kept
        cdef int32_t* node = <int32_t*>extend(&branch.nodes, 4 * (4 + n_own))
        node[0], node[1], node[2], node[3] = depth, own.item, own.count, n_own
        for k in range(n_own):
            node[4 + k] = child.entries[n_kept + k].item
        n_perfect += n_own
        if self.target == FREQUENT:
            n_sets = count_subsets(n_perfect, self.max_len - depth)
            branch.n_searched += n_sets
            branch.n_reported += n_sets
        else:
            if depth + n_perfect > self.max_len or (self.target == MAXIMAL and n_kept):
                node[2] = 0
            branch.n_reported += node[2] != 0
            branch.n_searched += node[2] != 0 or self.target == MAXIMAL
        if n_kept > child.n_excluded and (
            self.target == FREQUENT or depth + n_perfect < self.max_len
        ):
            self.descend(branch, parent, pivot, child, depth + 1, n_perfect)
        if self.target != FREQUENT and branch.n_reported == n_before:
            branch.nodes.used = start
        return 0

    cdef inline int descend(
        self, Branch* branch, const Level* parent, int32_t pivot, Level* level, int32_t depth,
        int64_t n_perfect,
    ) except -1 nogil:
        cdef int32_t k
        if level.below == NULL:
            level.below = new_level()
        if not parent.n_words and self.has_pairs(level, depth):
            narrow(level, rows_of(parent, pivot))
        for k in range(level.n_excluded, level.n_entries):
            self.visit(branch, level, k, level.below, depth, n_perfect)
        return 0
