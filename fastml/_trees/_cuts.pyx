"""The exact best cut of a column within a node, found without sorting the node.

Ranks are counted into bins, and the cuts between bins are tried. A bound on the gain
inside each bin rules out most of them; the others are searched in the same way.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from .._core._buffers cimport hold
from ._columns cimport span_of
from ._criteria cimport (
    COUNT,
    LABEL,
    OWN,
    ROW,
    SCALAR,
    SCALAR_WIDTH,
    SUMS,
    WEIGHT,
    Costs,
    Shape,
    add_sample,
    add_stats,
    gain_of,
    offer,
    scalar_gain,
    side_costs,
)

import numpy as np

cdef enum:
    PLACE_BITS = 6
    FEWEST_BINS = 8
    MOST_BINS = 1024
    # Numbers in the bins of one level: 32 kB, for the first-level cache.
    BIN_ROOM = 4096
    ROWS_IN_A_BIN = 8
    COPIES = 4


cdef void order_few(const int32_t* ranks, Py_ssize_t n, int32_t low, int32_t* out) noexcept nogil:
    """List at most FEW_ROWS places by their ranks, which must lie within 2**25 of `low`."""
    cdef:
        int32_t[FEW_ROWS] keys
        int32_t[FEW_ROWS] places
        int32_t[8] own, below
        Py_ssize_t first, i, j
    for i in range(n):
        keys[i] = (ranks[i] - low) << PLACE_BITS | i
    for first in range(0, n, 8):
        for i in range(8):
            own[i], below[i] = keys[first + i], 0
        for j in range(n):
            for i in range(8):
                below[i] += keys[j] < own[i]
        for i in range(8):
            places[first + i] = below[i]
    for i in range(n):
        out[places[i]] = i


cdef inline void offer_scalar(
    Contest* contest, double count, double weight, double total, int32_t cut
) noexcept nogil:
    cdef double[SCALAR_WIDTH] left
    left[COUNT], left[WEIGHT], left[SUMS] = count, weight, total
    offer(contest, left, cut, scalar_gain(weight, total, contest.total[WEIGHT]))


cdef void sweep_rows(
    Contest* contest, Run run, int32_t low, const double* base, double* left, double leeway
) noexcept nogil:
    """Offer every cut between a few rows."""
    cdef:
        int32_t[FEW_ROWS] order
        double whole = contest.total[WEIGHT], weight = base[WEIGHT], total = base[SUMS], gain
        double bar = contest.bar - leeway
        Sample sample
        Py_ssize_t i
    order_few(run.ranks, run.n, low, order)
    if contest.shape == SCALAR:
        for i in range(run.n - 1):
            sample = run.samples[order[i]]
            weight += sample.weight
            total += sample.weight * sample.target
            if (total * total * whole >= bar * (weight * (whole - weight))) & (
                run.ranks[order[i]] != run.ranks[order[i + 1]]
            ):
                offer_scalar(contest, base[COUNT] + i + 1, weight, total, run.ranks[order[i]])
                bar = contest.bar - leeway
        return
    memcpy(left, base, contest.width * sizeof(double))
    for i in range(run.n - 1):
        add_sample(contest, contest.shape, left, run.samples[order[i]])
        if run.ranks[order[i]] != run.ranks[order[i + 1]]:
            gain = gain_of(contest, left)
            if gain >= contest.bar - leeway:
                offer(contest, left, run.ranks[order[i]], gain)


cdef inline void fill_as(
    const Contest* contest, Shape shape, Py_ssize_t width,
    Run run, int32_t low, int shift, double* bins, Py_ssize_t step,
) noexcept nogil:
    cdef Py_ssize_t turn, first, i, whole = run.n - run.n % COPIES
    for turn in range(run.n // COPIES):
        first = turn * COPIES
        for i in range(COPIES):
            add_sample(
                contest, shape, bins + i * step + ((run.ranks[first + i] - low) >> shift) * width,
                run.samples[first + i],
            )
    for i in range(whole, run.n):
        add_sample(contest, shape, bins + ((run.ranks[i] - low) >> shift) * width, run.samples[i])


cdef void fill_bins(
    const Contest* contest, Run run, int32_t low, int shift, double* bins, Py_ssize_t step
) noexcept nogil:
    """Add samples to their bins. Unless `step` is 0, they take turns among copies so far apart.

    Copies keep the rows of a common value from waiting on each other's sums.
    """
    cdef Py_ssize_t k
    memset(bins + step, 0, (COPIES - 1) * step * sizeof(double))
    if contest.shape == SCALAR:
        fill_as(contest, SCALAR, SCALAR_WIDTH, run, low, shift, bins, step)
    elif contest.shape == LABEL:
        fill_as(contest, LABEL, contest.width, run, low, shift, bins, step)
    else:
        fill_as(contest, ROW, contest.width, run, low, shift, bins, step)
    for k in range(step):
        bins[k] += bins[k + step] + bins[k + 2 * step] + bins[k + 3 * step]


cdef void sweep_scalar_bins(
    Contest* contest, double* bins, Py_ssize_t n_bins, int32_t low, int shift, double leeway
) noexcept nogil:
    """Turn bins into running sums from `bins[-1]`, and offer the cuts between them."""
    cdef:
        double* stats = bins - SCALAR_WIDTH
        double whole = contest.total[WEIGHT], bar = contest.bar - leeway
        double count = stats[COUNT], weight = stats[WEIGHT], total = stats[SUMS]
        bint has_rows
        Py_ssize_t b
    for b in range(n_bins):
        stats = bins + b * SCALAR_WIDTH
        has_rows = stats[COUNT] > 0
        count, weight, total = count + stats[COUNT], weight + stats[WEIGHT], total + stats[SUMS]
        stats[COUNT], stats[WEIGHT], stats[SUMS] = count, weight, total
        if (total * total * whole >= bar * (weight * (whole - weight))) & has_rows & (
            b < n_bins - 1
        ):
            offer_scalar(contest, count, weight, total, low + ((b + 1) << shift) - 1)
            bar = contest.bar - leeway


cdef void sweep_bins(
    Contest* contest, double* bins, Py_ssize_t n_bins, int32_t low, int shift, double leeway,
    double* floors,
) noexcept nogil:
    """Like `sweep_scalar_bins`. Also note the least cost that a cut inside each bin can leave."""
    cdef:
        Py_ssize_t width = contest.width, b
        double* stats
        double before = side_costs(contest, bins - width).left if shift else 0, gain
        bint has_rows
        Costs costs
    for b in range(n_bins if shift else n_bins - 1):
        stats = bins + b * width
        has_rows = stats[COUNT] > 0
        add_stats(stats, stats, stats - width, width)
        if has_rows:
            costs = side_costs(contest, stats)
            floors[b], before = before + costs.right, costs.left
            gain = contest.cost - costs.left - costs.right
            if gain >= contest.bar - leeway and b < n_bins - 1:
                offer(contest, stats, low + ((b + 1) << shift) - 1, gain)


cdef inline bint scalar_bin_may_win(const double* after, double whole, double bar) noexcept nogil:
    """Tell whether a cut inside a bin can gain `bar`, given the running sums at its end."""
    cdef:
        const double* before = after - SCALAR_WIDTH
        double left = before[WEIGHT], right = whole - after[WEIGHT]
        # By Cauchy-Schwarz, the running sum travels no farther than this within the bin.
        double travel = sqrt((after[WEIGHT] - left + 1e-13 * whole) * after[OWN])
        double peak = (fabs(before[SUMS]) + fabs(after[SUMS]) + travel) / 2
    if peak * peak * whole < bar * min(left * (whole - left), after[WEIGHT] * right):
        return False
    # Near the ends it is tighter to grant that the bin's rows are fitted perfectly.
    return bar <= (
        after[OWN]
        + (before[SUMS] * before[SUMS] / left if left > 0 else 0)
        + (after[SUMS] * after[SUMS] / right if right > 0 else 0)
    )


cdef inline bint may_win(
    const Contest* contest, const double* bins, const double* floors, Py_ssize_t b
) noexcept nogil:
    cdef double bar = contest.bar - 3 * contest.tolerance
    if contest.shape == SCALAR:
        return scalar_bin_may_win(bins + b * SCALAR_WIDTH, contest.total[WEIGHT], bar)
    return contest.cost - floors[b] >= bar


cdef inline int choose_shift(Py_ssize_t n, Py_ssize_t span, Py_ssize_t most) noexcept nogil:
    """Return how many low bits of a rank do not count towards its bin."""
    cdef int shift = 0
    if span >= min(most, n):
        most = min(max(n // ROWS_IN_A_BIN, FEWEST_BINS) * 2, most)
        while span >> shift >= most:
            shift += 1
    return shift


cdef class Cutter:
    """Memory for searching up to `n_rows` rows, whose statistics are up to `width` wide."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t width):
        self.held = []
        self.bin_room = max(BIN_ROOM, 2 * FEWEST_BINS * width) + width
        self.bins = <double*>hold(self.held, np.empty(MOST_DEPTH * self.bin_room))
        self.floors = <double*>hold(self.held, np.empty(MOST_DEPTH * MOST_BINS))
        self.cursors = <int32_t*>hold(self.held, np.empty(MOST_DEPTH * MOST_BINS, np.int32))
        for k in range(2):
            self.spare[k].ranks = <int32_t*>hold(self.held, np.empty(n_rows, np.int32))
            self.spare[k].samples = <Sample*>hold(self.held, np.empty((n_rows, 2)))

    cdef void search(self, Contest* contest, Run run, Span span, const double* base) noexcept nogil:
        """Offer the cuts between the rows of `run`. The rows of `base` are left of them all."""
        self._search(contest, run, span, base, 0, 0)

    cdef void _search(
        self, Contest* contest, Run run, Span span, const double* base, Py_ssize_t at, int depth
    ) noexcept nogil:
        cdef:
            Py_ssize_t width = contest.width, reach = span.high - span.low, b, i, size
            double* bins = self.bins + depth * self.bin_room + width
            double* floors = self.floors + depth * MOST_BINS
            int32_t* cursors = self.cursors + depth * MOST_BINS
            # Cuts inside a bin come after later ones, so they have to be let in on a tie.
            double leeway = 2 * contest.tolerance if depth else 0
        if reach == 0:
            return
        if run.n <= FEW_ROWS and run.n // 2 < reach <= INT32_MAX >> PLACE_BITS:
            sweep_rows(contest, run, span.low, base, bins, leeway)
            return

        cdef:
            Py_ssize_t room = self.bin_room - width
            int shift = choose_shift(run.n, reach, room // width)
            Py_ssize_t n_bins = (reach >> shift) + 1, used = n_bins * width
            bint has_copies = shift == 0 and run.n > 8 * used and COPIES * used <= room
        memcpy(bins - width, base, width * sizeof(double))
        memset(bins, 0, used * sizeof(double))
        fill_bins(contest, run, span.low, shift, bins, used if has_copies else 0)
        if contest.shape == SCALAR:
            sweep_scalar_bins(contest, bins, n_bins, span.low, shift, leeway)
        else:
            sweep_bins(contest, bins, n_bins, span.low, shift, leeway, floors)
        if shift == 0:
            return

        # Levels take turns between two spares: a run's own place is free once it is dealt out.
        cdef Run dealt = self.spare[depth & 1], part
        cdef Py_ssize_t end = at
        for b in range(n_bins):
            size = <Py_ssize_t>(bins[b * width + COUNT] - bins[(b - 1) * width + COUNT])
            cursors[b] = -1
            if size > 1 and may_win(contest, bins, floors, b):
                cursors[b] = end
                end += size
        if end == at:
            return
        for i in range(run.n):
            b = (run.ranks[i] - span.low) >> shift
            if cursors[b] >= 0:
                dealt.ranks[cursors[b]], dealt.samples[cursors[b]] = run.ranks[i], run.samples[i]
                cursors[b] += 1
        for b in range(n_bins):
            if cursors[b] >= 0:
                part = Run(dealt.ranks + at, dealt.samples + at, cursors[b] - at)
                if may_win(contest, bins, floors, b):
                    self._search(
                        contest, part, span_of(part.ranks, part.n), bins + (b - 1) * width,
                        at, depth + 1,
                    )
                at = cursors[b]
