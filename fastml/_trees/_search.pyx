"""The search of one column within a node, be it dense or sparse, with gaps, or nominal."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from .._core._buffers cimport hold
from ._columns cimport MISSING, NOMINAL, cut_at, gather_dense, span_of, value_of
from ._criteria cimport COUNT, SUMS, WEIGHT, add_sample, add_stats, gain_of, offer
from ._cuts cimport COPIES, fill_bins
from ._splits cimport (
    Split,
    charge_for_levels,
    next_random,
    reset_levels,
    send_level,
    sort_levels,
)

import numpy as np

cdef enum:
    # With several sums to tell apart, every set of up to this many levels is tried.
    LEVELS_TRIED_IN_FULL = 8
    MOST_LEVELS = 256

# The parts of a column that `_search_parts` keeps apart.
cdef enum:
    ABSENT, BELOW, ZERO, ABOVE
    N_PARTS


@cython.final
cdef class Searcher:
    """Memory for one thread. Set `contest` and `members`, and then search columns."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t width, bint has_sets, bint is_random):
        self.held, self.cutter, self.is_random = [], Cutter(n_rows, width), is_random
        self.ranks = <int32_t*>hold(self.held, np.empty(2 * n_rows + 2, np.int32))
        self.picked.ranks = <int32_t*>hold(self.held, np.empty(n_rows, np.int32))
        self.picked.samples = <Sample*>hold(self.held, np.empty((n_rows, 2)))
        self.picked.n = n_rows
        self.nothing = <double*>hold(self.held, np.zeros((N_PARTS + 2, width)))
        self.stats = self.nothing + width
        if has_sets:
            self.level_stats = <double*>hold(self.held, np.zeros((COPIES * MOST_LEVELS, width)))

    cdef Py_ssize_t _find_entries(self, const Column* column) noexcept nogil:
        """Write the ranks that a sparse column stores for the node, and after them their places."""
        cdef:
            Members node = self.members
            const int32_t* stored = <const int32_t*>column.ranks
            int32_t* places = self.ranks + self.picked.n + 1
            Py_ssize_t n = 0, entry = 0, i, left
        if column.n_stored <= 16 * node.n:
            for entry in range(column.n_stored):
                i = node.places[column.rows[entry]] - node.start
                self.ranks[n], places[n] = stored[entry], i
                n += <size_t>i < <size_t>node.n
            return n
        for i in range(node.n):
            left = column.n_stored - entry
            while left > 1:
                entry += (left >> 1) * (column.rows[entry + (left >> 1)] <= node.rows[i])
                left -= left >> 1
            self.ranks[n], places[n] = stored[entry], i
            n += column.rows[entry] == node.rows[i]
        return n

    cdef Span gather(self, const Column* column) noexcept nogil:
        """Write to `ranks` the rank of every row of the node, and return their range."""
        cdef Py_ssize_t n = self.members.n, n_entries, i
        if column.rows == NULL:
            return gather_dense(column, self.members.rows, n, self.ranks)
        n_entries = self._find_entries(column)
        memcpy(self.picked.ranks, self.ranks, n_entries * sizeof(int32_t))
        for i in range(n):
            self.ranks[i] = column.zero_rank
        for i in range(n_entries):
            self.ranks[self.ranks[self.picked.n + 1 + i]] = self.picked.ranks[i]
        return span_of(self.ranks, n)

    cdef bint search(self, const Column* column, uint64_t seed) noexcept nogil:
        """Offer a column's splits to the contest. Tell whether it varies within the node."""
        cdef Py_ssize_t n_entries
        self.contest.is_missing_left = False
        if column.rows != NULL:
            n_entries = self._find_entries(column)
            if n_entries == 0:
                return False
            if self.medians is None and not self.is_random:
                return self._search_parts(
                    self.ranks, self.ranks + self.picked.n + 1, n_entries, column.zero_rank
                )
        elif column.scale != NOMINAL and not self.is_random and self.cutter.suits_bytes(
            &self.contest, column, self.members.n
        ):
            return self.cutter.search_bytes(
                &self.contest, column, self.members.rows, self.members.samples, self.members.n
            )
        cdef Span span = self.gather(column)
        if span.low == span.high:
            return False
        if self.is_random:
            self._try_random(column, span, seed)
        elif column.scale == NOMINAL:
            self._search_sets(column, span)
        elif span.low != MISSING:
            self._search_all(span)
        elif self.medians is None:
            self._search_parts(self.ranks, NULL, self.members.n, INT32_MAX)
        else:
            self._search_by_medians(span)
        return True

    cdef void _search_all(self, Span span) noexcept nogil:
        """Offer the cuts between `ranks`, taking none of them for missing."""
        cdef Run run = Run(self.ranks, self.members.samples, self.members.n)
        if self.medians is None:
            self.cutter.search(&self.contest, run, span, self.nothing)
        else:
            self.medians.search(&self.contest, run, span)

    cdef void _search_by_medians(self, Span span) noexcept nogil:
        """Try missing values as the highest, and then as the lowest."""
        cdef int32_t top = span.high + 1
        cdef Py_ssize_t i
        for i in range(self.members.n):
            self.ranks[i] = top if self.ranks[i] == MISSING else self.ranks[i]
        self._search_all(Span(MISSING, top))
        for i in range(self.members.n):
            self.ranks[i] = MISSING if self.ranks[i] == top else self.ranks[i]
        self.contest.is_missing_left = True
        self._search_all(span)

    cdef bint _search_parts(
        self, const int32_t* ranks, const int32_t* places, Py_ssize_t n, int32_t zero_rank
    ) noexcept nogil:
        """Search entries around the zeros that are not stored, with the missing on either side."""
        cdef:
            Contest* contest = &self.contest
            Py_ssize_t width = contest.width, n_zeros = self.members.n - n, n_below = 0, top = n, i
            double* stats = self.stats
            double* left = stats + N_PARTS * width
            Run picked = self.picked
            Run[N_PARTS] runs
            Span[N_PARTS] spans
            Sample sample
            int part, n_kinds = 0
        memset(stats, 0, N_PARTS * width * sizeof(double))
        for i in range(n):
            sample = self.members.samples[places[i] if places else i]
            if ranks[i] == zero_rank:
                # Binned, a stored value may rank as the zeros do.
                n_zeros += 1
                continue
            if ranks[i] == MISSING:
                part = ABSENT
            elif ranks[i] < zero_rank:
                part, picked.ranks[n_below], picked.samples[n_below] = BELOW, ranks[i], sample
                n_below += 1
            else:
                top -= 1
                part, picked.ranks[top], picked.samples[top] = ABOVE, ranks[i], sample
            add_sample(contest, contest.shape, stats + part * width, sample)
        for i in range(width if n_zeros else 0):
            stats[ZERO * width + i] = contest.total[i] - (
                stats[ABSENT * width + i] + stats[BELOW * width + i] + stats[ABOVE * width + i]
            )
        runs[BELOW] = Run(picked.ranks, picked.samples, n_below)
        runs[ZERO] = Run(&zero_rank, NULL, 1)
        runs[ABOVE] = Run(picked.ranks + top, picked.samples + top, n - top)
        for part in range(BELOW, N_PARTS):
            if stats[part * width + COUNT]:
                spans[part] = span_of(runs[part].ranks, runs[part].n)
                n_kinds += 1 + (spans[part].low < spans[part].high)

        for i in range(1 + (stats[COUNT] > 0)):
            contest.is_missing_left = i
            memcpy(left, stats if i else self.nothing, width * sizeof(double))
            for part in range(BELOW, N_PARTS):
                if stats[part * width + COUNT]:
                    self.cutter.search(contest, runs[part], spans[part], left)
                    add_stats(left, left, stats + part * width, width)
                    if left[COUNT] < self.members.n:
                        offer(contest, left, spans[part].high, gain_of(contest, left))
        return n_kinds + (stats[COUNT] > 0) > 1

    cdef void _search_sets(self, const Column* column, Span span) noexcept nogil:
        cdef:
            Contest* contest = &self.contest
            Py_ssize_t width = contest.width, used = (span.high + 1) * width, k
            Run run = Run(self.ranks, self.members.samples, self.members.n)
            bint has_copies = run.n > 8 * used
            int32_t[MOST_LEVELS + 1] levels
            int32_t n = 0, level
        fill_bins(contest, run, 0, 0, self.level_stats, used, has_copies)
        for level in range(span.low, span.high + 1):
            levels[n] = level
            n += self.level_stats[level * width + WEIGHT] > 0
        contest.charge = charge_for_levels(column.n_levels, n, contest.cost / run.n)
        contest.bar = contest.best.score + contest.charge + contest.tolerance
        if width > SUMS + 1 and n <= LEVELS_TRIED_IN_FULL:
            self._try_subsets(levels, n)
        else:
            # The order by one of two classes is that by the other, reversed.
            for k in range(SUMS + (width == SUMS + 2 and contest.n_classes > 0), width):
                self._try_order(levels, n, k)
        contest.charge, contest.bar = 0, contest.best.score + contest.tolerance
        for k in range(n):
            memset(self.level_stats + levels[k] * width, 0, width * sizeof(double))
        if has_copies:
            memset(self.level_stats + used, 0, (COPIES - 1) * used * sizeof(double))

    cdef void _try_subsets(self, const int32_t* levels, int32_t n) noexcept nogil:
        """Offer every set that lacks the last level."""
        cdef:
            Contest* contest = &self.contest
            Py_ssize_t width = contest.width
            # Each set's sums are those of an earlier set, plus one level.
            double* sets = self.level_stats + MOST_LEVELS * width
            double* left
            int32_t newest = 0, chosen, i
            double gain
        for chosen in range(1, 1 << (n - 1)):
            newest += chosen >> (newest + 1)
            left = sets + chosen * width
            add_stats(
                left, left - (width << newest), self.level_stats + levels[newest] * width, width
            )
            gain = gain_of(contest, left)
            if gain >= contest.bar and offer(contest, left, INT32_MAX, gain):
                reset_levels(&contest.best)
                for i in range(n):
                    send_level(&contest.best, levels[i], not chosen >> i & 1)
        memset(sets, 0, (width << (n - 1)) * sizeof(double))

    cdef void _try_order(self, int32_t* levels, int32_t n, Py_ssize_t sum_at) noexcept nogil:
        """Offer the cuts of the levels in the order of one of their means."""
        cdef:
            Contest* contest = &self.contest
            Py_ssize_t width = contest.width, i
            double[MOST_LEVELS] means
            int32_t[MOST_LEVELS] positions
            double* left = self.stats
            const double* stats
            double gain, before = contest.best.score
            int32_t last_left = -1
        for i in range(n):
            stats = self.level_stats + levels[i] * width
            means[levels[i]] = stats[sum_at] / stats[WEIGHT]
        sort_levels(levels, n, means)
        if self.medians is None:
            memset(left, 0, width * sizeof(double))
            for i in range(n - 1):
                add_stats(left, left, self.level_stats + levels[i] * width, width)
                gain = gain_of(contest, left)
                if gain >= contest.bar and offer(contest, left, INT32_MAX, gain):
                    last_left = i
        else:
            for i in range(n):
                positions[levels[i]] = i
            for i in range(self.members.n):
                self.ranks[i] = positions[self.ranks[i]]
            self._search_all(Span(0, n - 1))
            last_left = contest.best.cut if contest.best.score > before else -1
        if last_left >= 0:
            reset_levels(&contest.best)
            for i in range(n):
                send_level(&contest.best, levels[i], i > last_left)

    cdef void _try_random(self, const Column* column, Span span, uint64_t seed) noexcept nogil:
        """Offer one split, with a threshold drawn evenly or a set drawn by coin tosses."""
        cdef:
            Split* best = &self.contest.best
            Py_ssize_t n = self.members.n, i
            int32_t* ranks = self.ranks
            int32_t[MOST_LEVELS] sides
            int32_t low = span.high, high = span.high
            double share = (next_random(&seed) >> 11) / 2.0 ** 53, threshold = INFINITY
            bint missing_goes_right = next_random(&seed) & 1
        if column.scale == NOMINAL:
            memset(sides, -1, sizeof(sides))
            sides[span.low], sides[span.high] = 0, 1
            for i in range(n):
                if sides[ranks[i]] < 0:
                    sides[ranks[i]] = next_random(&seed) & 1
                ranks[i] = sides[ranks[i]]
        else:
            for i in range(n):
                low = min(low, high if ranks[i] == MISSING else ranks[i])
            if low < high:
                threshold = value_of(column, low) * (1 - share) + value_of(column, high) * share
                if not value_of(column, low) <= threshold < value_of(column, high):
                    threshold = value_of(column, low)
                low = cut_at(column, Span(low, high), threshold)
            else:
                missing_goes_right = True
            for i in range(n):
                ranks[i] = missing_goes_right if ranks[i] == MISSING else ranks[i] > low
        self._search_all(Span(0, 1))
        if best.feature != self.contest.feature:
            return
        best.cut, best.threshold, best.missing_goes_right = low, threshold, missing_goes_right
        if column.scale == NOMINAL:
            reset_levels(best)
            for i in range(span.low, span.high + 1):
                if sides[i] >= 0:
                    send_level(best, i, sides[i])
