"""Growing a multi-way tree.

Nodes wait on a stack with their cases. The top few are taken together: threads share the search
of all their features, and their children go back on. A node's test follows from its cases alone.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from ..._core._buffers cimport Buffer, extend, renew
from ..._core._team cimport MOST_SEATS
from .._columns cimport NOMINAL, Column, Span, cut_at, threshold_between
from ._offers cimport Desk, Offer, Terms, best_offer, lay_out, new_desk
from ._sapling cimport LONG_WORK, Case, Sapling, Test

cdef enum:
    # A batch stays in the cache, and bounds the copies that missing values make.
    BATCH_CASES = 1 << 15
    BATCH_OFFERS = 1 << 16
    # Costs are in cases: that of starting a search, and the least that is worth a task.
    SEARCH_COST = 16
    TASK_COST = 4096
    MANY_TASKS = 64

# Gains that are this close, for each unit of weight, differ only by rounding.
cdef double ROUNDING = 1e-10
# A part of a case is never rounded to nothing.
cdef double LIGHTEST = 1e-300


cdef struct Bud:
    Py_ssize_t node, depth, n_cases


cdef struct Batch:
    const Bud* buds
    const Case* cases
    Py_ssize_t size, n_cases, cost, n_tasks
    Offer* offers


cdef Py_ssize_t choose(
    const Offer* offers, Py_ssize_t n, double total, bint by_ratio
) noexcept nogil:
    """Return the feature with the best gain, or best ratio among gains of average size, or -1."""
    cdef Py_ssize_t j, best = -1, n_gaining = 0
    cdef double slack = ROUNDING * total, summed = 0, merit, highest = 0
    for j in range(n if by_ratio else 0):
        if offers[j].exists and offers[j].gain > slack:
            summed, n_gaining = summed + offers[j].gain, n_gaining + 1
    for j in range(n):
        if not offers[j].exists:
            continue
        if not by_ratio:
            merit = offers[j].gain / total
        elif offers[j].gain > slack and offers[j].gain >= summed / n_gaining - slack:
            merit = offers[j].gain / offers[j].spread
        else:
            continue
        if best < 0 or merit > highest + ROUNDING:
            best, highest = j, merit
    return best


cdef Test test_of(const Column* column, int32_t feature, Span gap) noexcept nogil:
    if column.scale == NOMINAL:
        return Test(feature, 0, column.n_levels, 0, NAN)
    cdef double threshold = threshold_between(column, gap)
    # Pruning may bring cases here whose ranks lie in the gap.
    return Test(feature, cut_at(column, gap, threshold), 2, 0, threshold)


cdef int search_task(void* grower, int task, int seat) except -1 nogil:
    return (<Grower>grower).search(task, seat)


@cython.final
cdef class Grower:
    cdef Sapling tree
    cdef list owned
    cdef Terms terms
    cdef const int32_t[::1] features
    cdef Py_ssize_t max_depth
    cdef Desk[MOST_SEATS] desks
    cdef Batch batch
    # The stack, and the children of the batch until they take its place there.
    cdef Buffer buds, cases, new_buds, new_cases, offers

    def __init__(self, Sapling tree, features, double least, bint is_wary, Py_ssize_t max_depth):
        self.tree, self.features, self.max_depth, self.owned = tree, features, max_depth, []
        n_weighted = sum([tree.weights[k] > 0 for k in range(tree.n_classes)])
        self.terms = Terms(least * (1 - ROUNDING), is_wary, tree.n_classes, n_weighted)
        for seat in range(tree.team.size):
            self.desks[seat] = new_desk(self.owned, tree)

    def __dealloc__(self):
        free(self.buds.data)
        free(self.cases.data)
        free(self.new_buds.data)
        free(self.new_cases.data)
        free(self.offers.data)

    cdef int grow(self) except -1 nogil:
        cdef size_t size = self.tree.n_cases * sizeof(Case)
        cdef Py_ssize_t k
        cdef const Case* cases
        memcpy(extend(&self.new_cases, size), self.tree.cases, size)
        self.admit(Bud(0, 0, self.tree.n_cases))
        while self.take_batch():
            self.tree.team.run(search_task, <void*>self, self.batch.n_tasks)
            cases = self.batch.cases
            for k in range(self.batch.size):
                self.split(self.batch.buds[k], cases, self.batch.offers + k * len(self.features))
                cases += self.batch.buds[k].n_cases
        return 0

    cdef int admit(self, Bud bud) except -1 nogil:
        """Weigh the node whose cases were written last, and keep them if it may be split."""
        cdef Case* cases = <Case*>(self.new_cases.data + self.new_cases.used) - bud.n_cases
        cdef double heaviest = self.tree.weigh(bud.node, cases, bud.n_cases)
        cdef double total = self.tree.nodes[bud.node].total
        if heaviest < total and total >= 2 * self.terms.least and bud.depth < self.max_depth:
            (<Bud*>extend(&self.new_buds, sizeof(Bud)))[0] = bud
        else:
            self.new_cases.used -= bud.n_cases * sizeof(Case)
        return self.tree.spend(bud.n_cases + self.terms.n_classes)

    cdef Py_ssize_t take_batch(self) except -1 nogil:
        """Stack the new nodes, take some off, and return how many."""
        cdef Py_ssize_t size = 0, n_cases = 0, width = len(self.features), cost
        if self.new_buds.used:
            memcpy(extend(&self.buds, self.new_buds.used), self.new_buds.data, self.new_buds.used)
            memcpy(
                extend(&self.cases, self.new_cases.used), self.new_cases.data, self.new_cases.used
            )
        self.new_buds.used = self.new_cases.used = 0
        while self.buds.used and n_cases < BATCH_CASES and size * width < BATCH_OFFERS:
            self.buds.used -= sizeof(Bud)
            size, n_cases = size + 1, n_cases + (<Bud*>(self.buds.data + self.buds.used)).n_cases
        self.cases.used -= n_cases * sizeof(Case)
        cost = (n_cases + SEARCH_COST * size) * width
        self.batch = Batch(
            <Bud*>(self.buds.data + self.buds.used),
            <Case*>(self.cases.data + self.cases.used),
            size,
            n_cases,
            cost,
            min(cost // TASK_COST + 1, <Py_ssize_t>MANY_TASKS),
            <Offer*>renew(&self.offers, size * width * sizeof(Offer)),
        )
        return size

    cdef int search(self, int task, int seat) except -1 nogil:
        """Find the offers of one task's share of the batch's pairs of a node and a feature."""
        cdef:
            Py_ssize_t share = self.batch.cost // self.batch.n_tasks + 1, width = len(self.features)
            Py_ssize_t first = task * share, k, j, n, cost, start, stop
            const Case* cases = self.batch.cases
            Desk* desk = &self.desks[seat]
        for k in range(self.batch.size):
            n = self.batch.buds[k].n_cases
            cost = n + SEARCH_COST
            if -share < first < cost * width:
                start = (max(first, 0) + cost - 1) // cost
                stop = min((first + share + cost - 1) // cost, width)
                lay_out(desk, cases, n, True)
                for j in range(start, stop):
                    self.batch.offers[k * width + j] = best_offer(
                        self.tree.columns + self.features[j], cases, n, &self.terms, desk
                    )
                    desk.work += cost
                    if desk.work > LONG_WORK:
                        desk.work = 0
                        self.tree.team.poll(seat)
                lay_out(desk, cases, n, False)
            first, cases = first - cost * width, cases + n
        return 0

    cdef int split(self, Bud bud, const Case* cases, const Offer* offers) except -1 nogil:
        cdef:
            double total = self.tree.nodes[bud.node].total
            Py_ssize_t best = choose(offers, len(self.features), total, self.terms.is_wary)
            Py_ssize_t i, k, child, n_missing, n_placed
            const Case* placed
            Case* own
            Test test
        if best < 0:
            return 0
        test = test_of(
            self.tree.columns + self.features[best], self.features[best], offers[best].gap
        )
        self.tree.set_test(bud.node, test)
        n_missing = self.tree.deal(bud.node, cases, bud.n_cases)
        placed = self.tree.sorted + n_missing
        for k in range(test.n_ways):
            child = self.tree.ways[self.tree.nodes[bud.node].test.first_way + k]
            if not child:
                continue
            n_placed = self.tree.nodes[child].n_placed
            own = <Case*>extend(&self.new_cases, (n_missing + n_placed) * sizeof(Case))
            for i in range(n_missing):
                own[i] = self.tree.sorted[i]
                own[i].weight = max(own[i].weight * self.tree.nodes[child].share, LIGHTEST)
            memcpy(own + n_missing, placed, n_placed * sizeof(Case))
            placed += n_placed
            self.admit(Bud(child, bud.depth + 1, n_missing + n_placed))
        return 0


def grow(Sapling tree, features, double least, bint is_wary, Py_ssize_t max_depth):
    """Split nodes on `features` while two branches can each have `least` weight.

    A wary tree is C4.5's, and any other is ID3's. No feature may be an empty sparse column.
    """
    cdef Grower grower = Grower(tree, features, least, is_wary, max_depth)
    with nogil:
        grower.grow()
