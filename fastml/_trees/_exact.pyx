"""Growing CART trees over ranked columns.

In a lone tree, threads share the columns of each large node, and then the subtrees below.
What is shared out depends on the data alone, so any team grows the same tree.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from .._core._buffers cimport Buffer, extend, hold
from .._core._team cimport MOST_SEATS, MOST_TASKS, Team
from ._columns cimport MISSING, Column, Span, threshold_between
from ._criteria cimport ROW, Contest, Sample
from ._excerpt cimport Excerpt
from ._growth cimport Grower, Node
from ._nodes cimport SET_BYTES, Record
from ._search cimport Members, Searcher
from ._splits cimport Split, clear_split, draw, holds
from ._summary cimport Summary

import numpy as np

cdef enum:
    MOST_CHUNKS = 16
    # Nodes with fewer cells to search are not worth sharing.
    SHARED_CELLS = 20_000
    # A subtree with under this share of the rows is one thread's task.
    SUBTREE_SHARE = 16
    # A subtree with fewer rows, or fewer levels to go, is not worth an excerpt.
    EXCERPT_ROWS = 256
    EXCERPT_LEVELS = 6


# The run of rows in which a column was last found constant, as it is in all nodes below.
cdef struct Constancy:
    int64_t start, stop


# What the threads that grow one tree have in common.
cdef struct Common:
    int32_t* rows
    int32_t* places
    Sample* by_row
    # Added to row numbers, so that what is known of earlier trees does not apply.
    int64_t epoch
    double min_weight, min_gain


@cython.final
cdef class ExactGrower(Grower):
    """Grows trees on `targets`. One that `is_alone` shares each tree among its team."""

    cdef:
        Summary summary
        Searcher searcher
        Excerpt excerpt
        Common common
        bint shuffles, is_alone, keeps_inner, is_sparse, is_in_subtree
        double weight_fraction, min_decrease
        int32_t n_rows, n_pool, n_drawn, n_chunks, subtree_rows
        int32_t* pool
        int32_t* swaps
        int32_t* spare_rows
        Constancy* constancies
        void* mates[MOST_SEATS]
        const Node* shared_node
        Split[MOST_CHUNKS] chunk_splits
        bint[MOST_CHUNKS] chunk_varies
        Buffer subtrees, grafts

    def __init__(self, ranking, targets, limits, Team team, bint is_alone):
        Grower.__init__(self, ranking, limits, targets.width, team)
        self.n_rows, self.is_alone, self.is_sparse = ranking.n_rows, is_alone, ranking.is_sparse
        self.weight_fraction, self.min_decrease = limits.weight_fraction, limits.min_decrease
        self.summary = Summary(targets)
        self.searcher = Searcher(
            self.n_rows, self.summary.blank.width, ranking.has_sets, limits.is_random
        )
        self.searcher.contest, self.searcher.medians = self.summary.blank, self.summary.medians
        self.keeps_inner = self.signs != NULL or self.summary.medians is not None
        self.searcher.contest.min_rows = self.min_leaf_rows
        self.searcher.contest.is_free = (
            self.min_leaf_rows == 1 and not self.keeps_inner and not self.weight_fraction
            and self.summary.blank.shape != ROW
        )

        self.excerpt = Excerpt(ranking, self.max_features)

        self.shuffles = self.max_features < self.n_features or not is_alone
        pool = np.arange(self.n_features) if self.max_features < self.n_features else ranking.usable
        self.pool, self.n_pool = <int32_t*>hold(self.held, pool.astype(np.int32)), len(pool)
        self.swaps = <int32_t*>hold(self.held, np.empty(self.n_pool, np.int32))
        self.constancies = <Constancy*>hold(self.held, np.zeros((self.n_features, 2), np.int64))
        self.spare_rows = <int32_t*>hold(self.held, np.empty(3 * ranking.n_rows + 2, np.int32))
        self.common.rows = self.spare_rows + self.n_rows + 1
        self.common.places = self.common.rows + self.n_rows + 1
        self.common.by_row = <Sample*>hold(self.held, np.empty((self.n_rows, 2)))

        cdef ExactGrower mate
        self.mates[0] = <void*>self
        for seat in range(1, team.size):
            mate = ExactGrower(ranking, targets, limits, Team(1), is_alone)
            mate.team, mate.seat, self.mates[seat] = team, seat, <void*>mate
            self.held.append(mate)

    def __dealloc__(self):
        free(self.subtrees.data)
        free(self.grafts.data)

    def grow(self, const double[::1] weights, uint64_t seed):
        """Return a tree in packed form. Rows of weight 0 take no part, but not all may be so."""
        cdef Node root
        cdef int seat
        with nogil:
            self.begin(&root, self._list_rows(&weights[0]), seed)
            self.subtrees.used, self.subtree_rows = 0, 0
            if self.is_alone and self.max_leaves == INT32_MAX:
                self.subtree_rows = root.stop // SUBTREE_SHARE
            for seat in range(self.team.size):
                (<ExactGrower>self.mates[seat]).common = self.common
            self._examine(&root)
            self.push(&root)
            self.drain()
            self._grow_subtrees()
        return self.packed(self.keeps_inner)

    cdef int32_t _list_rows(self, const double* weights) noexcept nogil:
        cdef:
            Common* common = &self.common
            const Contest* blank = &self.summary.blank
            int32_t n = 0, row
            double total = 0
        for row in range(self.n_rows):
            common.by_row[row].weight = weights[row]
            common.by_row[row].target = (
                row if blank.shape == ROW else blank.targets[row * blank.n_outputs]
            )
            common.rows[n] = row
            if self.is_sparse:
                common.places[row] = n if weights[row] > 0 else -1
            n += weights[row] > 0
            total += weights[row]
        common.epoch += <int64_t>1 << 32
        common.min_weight = self.weight_fraction * total
        common.min_gain = self.min_decrease * total
        return n

    cdef Members* _enter(self, const Node* node) noexcept nogil:
        """Point the searcher at a node's rows."""
        cdef Members* members = &self.searcher.members
        members.rows, members.places = self.common.rows + node.start, self.common.places
        members.start, members.n = node.start, node.stop - node.start
        members.samples = self.summary.samples
        return members

    cdef int _examine(self, Node* node) except -1 nogil:
        """Record a node's statistics, and find its split if it is to have one."""
        cdef:
            Contest* contest = &self.searcher.contest
            const Members* members = self._enter(node)
            Record* record = self.record(node.number)
            double* value
        self.summary.describe(contest, self.common.by_row, members.rows, members.n)
        record.count, record.weight = members.n, self.summary.weight
        record.impurity = self.summary.cost / (self.summary.weight * contest.n_outputs)
        if self.summary.only_class >= 0 and self.signs == NULL:
            record.value_row = ~self.summary.only_class
        else:
            value = self.add_value(node.number)
            memcpy(value, self.summary.value, self.value_width * sizeof(double))
            if self.signs != NULL:
                self._clip(value, node)
        if self.summary.is_pure or not self.may_split(node):
            return 0

        self.summary.prepare(contest, members.n)
        contest.lower, contest.upper = node.lower, node.upper
        contest.min_weight = self.common.min_weight
        self._search(node)
        cdef double unit = self.summary.unit / contest.n_outputs
        if (contest.best.gain + contest.tolerance) * unit >= self.common.min_gain or (
            self.common.min_gain == 0
        ):
            node.split = contest.best
            node.split.score *= unit
        return 0

    cdef void _clip(self, double* value, const Node* node) noexcept nogil:
        cdef double* last = value + self.value_width - 1
        if self.summary.only_class >= 0:
            last[0] = self.summary.only_class == self.value_width - 1
        last[0] = min(max(last[0], node.lower), node.upper)
        if self.value_width == 2:
            value[0] = 1 - last[0]

    cdef int _search(self, const Node* node) except -1 nogil:
        """Search `max_features` columns, and more until one varies."""
        cdef:
            Contest* contest = &self.searcher.contest
            int32_t n_rows = node.stop - node.start, wanted = min(self.max_features, self.n_pool), k
            uint64_t state = ~node.seed
            bint varies = False
        self.n_drawn = 0
        clear_split(&contest.best)
        if self.is_alone and not self.is_in_subtree and n_rows > self.subtree_rows and (
            <int64_t>n_rows * wanted >= SHARED_CELLS
        ):
            while self.n_drawn < wanted:
                self._draw(&state)
            varies = self._search_in_chunks(node)
        while self.n_drawn < (wanted if varies else self.n_pool):
            varies |= self._try(node, self._draw(&state))
            if contest.best.score + contest.tolerance >= contest.cost:
                break
        for k in reversed(range(self.n_drawn if self.shuffles else 0)):
            self.pool[k], self.pool[self.swaps[k]] = self.pool[self.swaps[k]], self.pool[k]
        return 0

    cdef inline int32_t _draw(self, uint64_t* state) noexcept nogil:
        if self.shuffles:
            self.swaps[self.n_drawn] = draw(self.pool, self.n_drawn, self.n_pool, state)
        self.n_drawn += 1
        return self.pool[self.n_drawn - 1]

    cdef inline int _try(self, const Node* node, int32_t feature) except -1 nogil:
        """Search one column, and tell whether it varies."""
        cdef:
            Contest* contest = &self.searcher.contest
            const Column* column = &self.columns[feature]
            Constancy* known = &self.constancies[feature]
            int64_t epoch = self.common.epoch
            Constancy here = Constancy(epoch + node.start, epoch + node.stop)
        self.unpolled_work += 1
        if known.start <= here.start and here.stop <= known.stop:
            return False
        self.count_work(min(node.stop - node.start, column.n_stored))
        contest.feature, contest.sign = feature, self.signs[feature] if self.signs else 0
        contest.bar = contest.best.score + contest.tolerance
        if self.searcher.search(column, node.seed ^ <uint64_t>(feature + 1) << 32):
            return True
        known[0] = here
        return False

    cdef int _search_in_chunks(self, const Node* node) except -1 nogil:
        cdef:
            Contest* contest = &self.searcher.contest
            bint varies = False
            int k
        self.shared_node, self.n_chunks = node, min(self.n_drawn, MOST_CHUNKS)
        for k in range(1, self.team.size):
            (<ExactGrower>self.mates[k]).searcher.contest = contest[0]
            (<ExactGrower>self.mates[k]).searcher.members = self.searcher.members
            if self.summary.medians is not None:
                (<ExactGrower>self.mates[k]).summary.medians.node = self.summary.medians.node
        self.team.run(search_chunk, <void*>self, self.n_chunks)
        clear_split(&contest.best)
        for k in range(self.n_chunks):
            varies |= self.chunk_varies[k]
            if self.chunk_splits[k].score > contest.best.score + contest.tolerance:
                contest.best = self.chunk_splits[k]
        return varies

    cdef int _search_chunk(self, ExactGrower leader, int chunk) except -1 nogil:
        cdef int64_t n = leader.n_drawn, k
        cdef bint varies = False
        clear_split(&self.searcher.contest.best)
        for k in range(chunk * n // leader.n_chunks, (chunk + 1) * n // leader.n_chunks):
            varies |= self._try(leader.shared_node, leader.pool[k])
        leader.chunk_splits[chunk], leader.chunk_varies[chunk] = self.searcher.contest.best, varies
        return 0

    cdef int divide(self, Node* parent, Node* left, Node* right) except -1 nogil:
        cdef:
            Split* split = &parent.split
            const Column* column = &self.columns[split.feature]
            const int32_t* ranks = self.searcher.ranks
            int32_t* rows = self.common.rows + parent.start
            int32_t* spare = self.spare_rows
            Py_ssize_t n = parent.stop - parent.start, n_left = 0, i
            int32_t row, skip
            uint32_t cut
            Span span
        self._enter(parent)
        span = self.searcher.gather(column)
        if split.is_nominal:
            for i in range(n):
                row = rows[i]
                rows[n_left] = spare[i - n_left] = row
                n_left += not holds(split.right_levels, ranks[i])
        else:
            if span.low != MISSING:
                split.missing_goes_right = split.right_is_heavier
            if not self.searcher.is_random:
                split.threshold = threshold_at(column, ranks, n, split.cut, span)
            # Subtracting 1 wraps the missing rank round to the top.
            skip = split.missing_goes_right
            cut = split.cut - skip
            for i in range(n):
                row = rows[i]
                rows[n_left] = spare[i - n_left] = row
                n_left += <uint32_t>(ranks[i] - skip) <= cut
        memcpy(rows + n_left, spare, (n - n_left) * sizeof(int32_t))
        for i in range(n if self.is_sparse else 0):
            self.common.places[rows[i]] = parent.start + i
        left.stop = right.start = parent.start + n_left
        self.count_work(n)
        self._examine(left)
        return self._examine(right)

    cdef int expand(self, Node* parent) except -1 nogil:
        cdef int32_t n_rows = parent.stop - parent.start
        if not self.is_in_subtree and n_rows <= self.subtree_rows:
            (<Node*>extend(&self.subtrees, sizeof(Node)))[0] = parent[0]
            return 0
        if (
            EXCERPT_ROWS <= n_rows <= self.excerpt.room
            and (self.is_in_subtree or not self.is_alone)
            and self.max_leaves == INT32_MAX
            and self.max_depth - parent.depth >= EXCERPT_LEVELS
            # Medians know rows by their first numbers.
            and self.summary.medians is None
        ):
            return self._grow_on_excerpt(parent)
        return Grower.expand(self, parent)

    cdef int _grow_on_excerpt(self, Node* node) except -1 nogil:
        """Grow a whole subtree. `node` then serves as scratch."""
        cdef:
            const Column* columns = self.columns
            Sample* by_row = self.common.by_row
            size_t waiting = self.frontier.used
        self.excerpt.take(columns, by_row, self.common.rows + node.start, node.stop - node.start)
        self.columns, self.common.by_row = self.excerpt.columns, self.excerpt.by_row
        Grower.expand(self, node)
        while self.frontier.used > waiting:
            self.pop(node)
            Grower.expand(self, node)
        self.columns, self.common.by_row = columns, by_row
        return 0

    cdef int _grow_subtrees(self) except -1 nogil:
        cdef int seat, n_tasks = min(self.subtrees.used // sizeof(Node), <size_t>MOST_TASKS)
        if n_tasks == 0:
            return 0
        for seat in range(self.team.size):
            (<ExactGrower>self.mates[seat])._begin_subtrees()
        if <int64_t>self.n_rows * self.max_features < SHARED_CELLS // 4:
            n_tasks = 1
        self.n_chunks = n_tasks
        self.team.run(grow_subtrees, <void*>self, n_tasks)
        for seat in range(self.team.size):
            (<ExactGrower>self.mates[seat]).is_in_subtree = False
            if seat:
                self._graft(<ExactGrower>self.mates[seat])
        return 0

    cdef int _begin_subtrees(self) except -1 nogil:
        cdef Node unused
        self.is_in_subtree, self.grafts.used = True, 0
        return self.begin(&unused, 0, 0) if self.seat else 0

    cdef int _grow_task(self, ExactGrower leader, int task) except -1 nogil:
        cdef Py_ssize_t k = task
        cdef int32_t* graft
        cdef Node node
        while k < <Py_ssize_t>(leader.subtrees.used // sizeof(Node)):
            node = (<Node*>leader.subtrees.data)[k]
            if self.seat:
                # The leader's records may move meanwhile, so the root gets a stand-in.
                graft = <int32_t*>extend(&self.grafts, 2 * sizeof(int32_t))
                graft[0], graft[1] = node.number, self.records.used // sizeof(Record)
                extend(&self.records, sizeof(Record))
                node.number = graft[1]
            self.push(&node)
            self.drain()
            k += leader.n_chunks
        return 0

    cdef int _graft(self, ExactGrower mate) except -1 nogil:
        """Append a mate's nodes, and hang its subtrees where they belong."""
        cdef:
            int32_t first = self.records.used // sizeof(Record), k
            int32_t first_value = self.values.used // (self.value_width * sizeof(double))
            int32_t first_set = self.sets.used // SET_BYTES
            const int32_t* grafts = <int32_t*>mate.grafts.data
            Record* record
            Record* root
        append(&self.records, &mate.records)
        append(&self.values, &mate.values)
        append(&self.sets, &mate.sets)
        for k in range(first, <int32_t>(self.records.used // sizeof(Record))):
            record = <Record*>self.records.data + k
            record.value_row += first_value if record.value_row >= 0 else 0
            if record.left >= 0:
                record.left, record.right = record.left + first, record.right + first
                record.rule += first_set if record.rule > 1 else 0
        for k in range(0, <int32_t>(mate.grafts.used // sizeof(int32_t)), 2):
            root, record = self.record(grafts[k]), self.record(first + grafts[k + 1])
            root.left, root.right, root.rule = record.left, record.right, record.rule
            root.feature, root.threshold = record.feature, record.threshold
        return 0


cdef int append(Buffer* buffer, const Buffer* more) except -1 nogil:
    if more.used:
        memcpy(extend(buffer, more.used), more.data, more.used)
    return 0


cdef inline double threshold_at(
    const Column* column, const int32_t* ranks, Py_ssize_t n, int32_t cut, Span span
) noexcept nogil:
    """Return the threshold in the gap that the node's rows leave around `cut`."""
    if span.high <= cut:
        return INFINITY
    # Counted from just above the cut and wrapping round, the gap's ends come first and last.
    cdef uint32_t origin = cut + 1, first = UINT32_MAX, last = 0, one, other
    cdef Py_ssize_t i
    for i in range((n + 1) // 2):
        one, other = ranks[i] - origin, ranks[n - 1 - i] - origin
        first, last = min(first, min(one, other)), max(last, max(one, other))
    return threshold_between(column, Span(last + origin, first + origin))


cdef int search_chunk(void* leader, int chunk, int seat) except -1 nogil:
    return (<ExactGrower>(<ExactGrower>leader).mates[seat])._search_chunk(
        <ExactGrower>leader, chunk
    )


cdef int grow_subtrees(void* leader, int task, int seat) except -1 nogil:
    return (<ExactGrower>(<ExactGrower>leader).mates[seat])._grow_task(<ExactGrower>leader, task)
