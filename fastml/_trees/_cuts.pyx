"""The exact best cut of a column within a node, found without sorting the node.

Ranks are counted into bins, and the cuts between bins are tried. A bound on the gain
inside each bin rules out most of them; the others are searched in the same way.

SCALAR targets sum to 0 in a node of weight W, so a left side of weight w and sum s gains
s**2 W / (w (W - w)). Take a bin of weight b and squares q, across which s goes from s0 to s1:

- |s| stays within (|s0| + |s1| + sqrt(b q)) / 2, and w (W - w) is least at an end of the bin.
- No cut gains more than q + s0**2 / (weight before) + s1**2 / (weight after).

For other targets, a cut inside a bin leaves at least the cost of the rows before the bin plus
that of the rows after it: the bin's floor.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport fabs, sqrt
from libc.stdint cimport INT32_MAX, uint8_t
from libc.string cimport memcpy, memset

from .._core._buffers cimport hold
from ._columns cimport rank_t, span_of
from ._criteria cimport (
    COUNT,
    GINI,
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
    side_costs,
)

import numpy as np

cdef enum:
    FEWEST_BINS = 8
    MOST_BINS = 1024
    # Numbers in the bins of one level: 32 kB, for the first-level cache.
    BIN_ROOM = 4096
    ROWS_IN_A_BIN = 8

# Multiplying by one of these does not tempt the compiler to branch.
cdef double[2] DIFFERS = [0, 1]


cdef void order_few(const int32_t* ranks, Py_ssize_t n, int32_t low, int32_t* out) noexcept nogil:
    """List at most FEW_ROWS places by their ranks, which must lie within 2**25 of `low`."""
    cdef:
        int32_t[FEW_ROWS + 4] keys
        int32_t[FEW_ROWS] places
        int32_t a, b, c, d
        Py_ssize_t n_fours = (n + 3) >> 2, four, i
    for i in range(n):
        keys[i] = (ranks[i] - low) << PLACE_BITS | <int32_t>i
    if n <= 4:
        for i in range(n):
            a = 0
            for four in range(n):
                a += keys[four] < keys[i]
            out[a] = i
        return
    keys[n] = keys[n + 1] = keys[n + 2] = INT32_MAX
    # Four sums at a time, which compilers turn into vectors.
    for four in range(n_fours):
        a = b = c = d = 0
        for i in range(4 * n_fours):
            a += keys[i] < keys[4 * four]
            b += keys[i] < keys[4 * four + 1]
            c += keys[i] < keys[4 * four + 2]
            d += keys[i] < keys[4 * four + 3]
        places[4 * four], places[4 * four + 1] = a, b
        places[4 * four + 2], places[4 * four + 3] = c, d
    for i in range(n):
        out[places[i]] = i


cdef inline double rough_gain(double weight, double total, double whole) noexcept nogil:
    """Return `scalar_gain` to within rounding, with one division and no branch."""
    return total * total * whole / (weight * max(whole - weight, 1e-16 * whole))


cdef inline double bar_below(const Contest* contest, double top, double leeway) noexcept nogil:
    """Return the least gain worth offering, of cuts whose best gains `top`."""
    return max(contest.bar - leeway, top - 2 * contest.tolerance if contest.is_free else -1)


cdef void sweep_labels(
    Contest* contest, Run run, const int32_t* order, double* left, double leeway
) noexcept nogil:
    """Offer the cuts of rows in `order`, by Gini. The sums of the classes' squares are updated.

    A cut gains near / weight + far / other - (whole - cost). That drifts, so it only rules out.
    """
    cdef:
        const double* total = contest.total
        double whole = total[WEIGHT], weight = left[WEIGHT], near = 0, far = 0, other, gain
        double purity = whole - contest.cost, drift = 1e-12 * whole * whole * whole + DBL_MIN
        Sample sample
        Py_ssize_t i, k
    for k in range(SUMS, contest.width):
        near, far = near + left[k] * left[k], far + (total[k] - left[k]) * (total[k] - left[k])
    for i in range(run.n - 1):
        sample = run.samples[order[i]]
        k = SUMS + <Py_ssize_t>sample.target
        near += sample.weight * (2 * left[k] + sample.weight)
        far += sample.weight * (sample.weight - 2 * (total[k] - left[k]))
        add_sample(contest, LABEL, left, sample)
        weight, other = left[WEIGHT], whole - left[WEIGHT]
        if near * other + far * weight + drift < (contest.bar - leeway + purity) * weight * other:
            continue
        if run.ranks[order[i]] != run.ranks[order[i + 1]]:
            gain = gain_of(contest, left)
            if gain >= contest.bar - leeway:
                offer(contest, left, run.ranks[order[i]], gain)


cdef void sweep_rows(
    Contest* contest, Run run, int32_t low, const double* base, double* left, double leeway
) noexcept nogil:
    """Offer every cut between a few rows."""
    cdef:
        int32_t[FEW_ROWS] order
        double[FEW_ROWS] gains, weights, totals
        double whole = contest.total[WEIGHT], weight = base[WEIGHT], total = base[SUMS]
        double top = 0, gain, bar
        Sample sample
        Py_ssize_t i
    order_few(run.ranks, run.n, low, order)
    if contest.shape == SCALAR:
        for i in range(run.n - 1):
            sample = run.samples[order[i]]
            weights[i] = weight = weight + sample.weight
            totals[i] = total = total + sample.weight * sample.target
            gains[i] = rough_gain(weight, total, whole) * DIFFERS[
                run.ranks[order[i]] != run.ranks[order[i + 1]]
            ]
            top = max(top, gains[i])
        bar = bar_below(contest, top, leeway)
        for i in range(run.n - 1 if top >= bar else 0):
            if gains[i] >= bar and run.ranks[order[i]] != run.ranks[order[i + 1]]:
                left[COUNT], left[WEIGHT], left[SUMS] = base[COUNT] + i + 1, weights[i], totals[i]
                offer(contest, left, run.ranks[order[i]], gain_of(contest, left))
        return
    memcpy(left, base, contest.width * sizeof(double))
    if contest.shape == LABEL and contest.criterion == GINI:
        sweep_labels(contest, run, order, left, leeway)
        return
    for i in range(run.n - 1):
        add_sample(contest, contest.shape, left, run.samples[order[i]])
        if run.ranks[order[i]] != run.ranks[order[i + 1]]:
            gain = gain_of(contest, left)
            if gain >= contest.bar - leeway:
                offer(contest, left, run.ranks[order[i]], gain)


cdef inline void add_to_bin(
    const Contest* contest, Shape shape, bint is_lean, double* stats, Sample sample
) noexcept nogil:
    if not is_lean:
        add_sample(contest, shape, stats, sample)
    elif shape == SCALAR:
        stats[WEIGHT] += sample.weight
        stats[SUMS] += sample.weight * sample.target
    else:
        stats[SUMS + <Py_ssize_t>sample.target] += sample.weight


cdef inline void fill_as(
    const Contest* contest, Shape shape, bint is_lean, Py_ssize_t width, const rank_t* ranks,
    Run run, int32_t low, int shift, double* bins, Py_ssize_t step,
) noexcept nogil:
    """Add a run to bins. Byte `ranks` are a whole column's, and the run then lists rows."""
    cdef Py_ssize_t turn, copy, i, b, origin = low
    for turn in range(run.n // COPIES):
        for copy in range(COPIES):
            i = turn * COPIES + copy
            b = (ranks[run.ranks[i] if rank_t is uint8_t else i] - origin) >> shift
            add_to_bin(contest, shape, is_lean, bins + copy * step + b * width, run.samples[i])
    for i in range(run.n - run.n % COPIES, run.n):
        b = (ranks[run.ranks[i] if rank_t is uint8_t else i] - origin) >> shift
        add_to_bin(contest, shape, is_lean, bins + b * width, run.samples[i])


cdef inline void fill_lean(
    const Contest* contest, const rank_t* ranks, Run run, int32_t low, double* bins,
    Py_ssize_t used, Py_ssize_t step,
) noexcept nogil:
    """Add up only weights and sums, in a bin for each rank."""
    cdef Py_ssize_t width = contest.width, b, k
    cdef double weight
    if contest.shape == SCALAR:
        fill_as(contest, SCALAR, True, SCALAR_WIDTH, ranks, run, low, 0, bins, step)
    else:
        fill_as(contest, LABEL, True, width, ranks, run, low, 0, bins, step)
    merge_copies(bins, step)
    for b in range(used // width if contest.shape == LABEL else 0):
        weight = 0
        for k in range(SUMS, width):
            weight += bins[b * width + k]
        bins[b * width + WEIGHT] = weight


cdef inline void merge_copies(double* bins, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(step):
        bins[k] += bins[k + step] + bins[k + 2 * step] + bins[k + 3 * step]


cdef void fill_bins(
    const Contest* contest, Run run, int32_t low, int shift, double* bins, Py_ssize_t used,
    bint has_copies,
) noexcept nogil:
    """Add samples to bins that take `used` numbers, or in turn to zeroed copies after them.

    Copies keep the rows of a common value from waiting on each other's sums.
    """
    cdef Py_ssize_t width = contest.width, step = used if has_copies else 0
    if contest.is_free and shift == 0:
        fill_lean(contest, run.ranks, run, low, bins, used, step)
        return
    if contest.shape == SCALAR:
        fill_as(contest, SCALAR, False, SCALAR_WIDTH, run.ranks, run, low, shift, bins, step)
    elif contest.shape == LABEL:
        fill_as(contest, LABEL, False, width, run.ranks, run, low, shift, bins, step)
    else:
        fill_as(contest, ROW, False, width, run.ranks, run, low, shift, bins, step)
    merge_copies(bins, step)


cdef void sweep_scalar_bins(
    Contest* contest, double* bins, Py_ssize_t n_bins, int32_t low, int shift, double leeway,
    double* gains,
) noexcept nogil:
    """Turn bins into running sums from `bins[-1]`, and offer the cuts between them.

    OWN stays each bin's own, which the bounds need.
    """
    cdef:
        double* stats = bins - SCALAR_WIDTH
        double count = stats[COUNT], weight = stats[WEIGHT], total = stats[SUMS]
        double whole = contest.total[WEIGHT], top = 0, gain = 0, bar
        Py_ssize_t b
    for b in range(n_bins):
        stats, top = bins + b * SCALAR_WIDTH, max(top, gain)
        count, weight, total = count + stats[COUNT], weight + stats[WEIGHT], total + stats[SUMS]
        stats[COUNT], stats[WEIGHT], stats[SUMS] = count, weight, total
        gains[b] = gain = rough_gain(weight, total, whole)
    bar = bar_below(contest, top, leeway)
    for b in range(n_bins - 1 if top >= bar else 0):
        if gains[b] >= bar:
            stats = bins + b * SCALAR_WIDTH
            offer(contest, stats, low + ((b + 1) << shift) - 1, gain_of(contest, stats))


cdef void sweep_label_bins(
    Contest* contest, double* bins, Py_ssize_t n_bins, int32_t low, int shift, double leeway,
    double* floors,
) noexcept nogil:
    """Like `sweep_bins` for Gini, in one loop over the classes that reads nothing back."""
    cdef:
        Py_ssize_t width = contest.width, b, k
        const double* total = contest.total
        const double* earlier
        double* stats
        double before = side_costs(contest, bins - width).left if shift else 0
        double left_squares, right_squares, left_cost, right_cost, own, weight, other, gain
        bint has_rows
    for b in range(n_bins if shift else n_bins - 1):
        stats, earlier = bins + b * width, bins + (b - 1) * width
        has_rows, left_squares, right_squares = stats[WEIGHT] > 0, 0, 0
        stats[COUNT] += earlier[COUNT]
        stats[WEIGHT] = weight = stats[WEIGHT] + earlier[WEIGHT]
        for k in range(SUMS, width):
            stats[k] = own = stats[k] + earlier[k]
            left_squares += own * own
            right_squares += (total[k] - own) * (total[k] - own)
        if has_rows:
            other = total[WEIGHT] - weight
            left_cost = max(weight - left_squares / weight, 0)
            right_cost = max(other - right_squares / other, 0) if other > 0 else 0
            floors[b], before = before + right_cost, left_cost
            gain = contest.cost - left_cost - right_cost
            if gain >= contest.bar - leeway and b < n_bins - 1:
                offer(contest, stats, low + ((b + 1) << shift) - 1, gain)


cdef void sweep_bins(
    Contest* contest, double* bins, Py_ssize_t n_bins, int32_t low, int shift, double leeway,
    double* floors,
) noexcept nogil:
    """Like `sweep_scalar_bins`. Also note the least cost that a cut inside each bin can leave."""
    if contest.shape == SCALAR:
        sweep_scalar_bins(contest, bins, n_bins, low, shift, leeway, floors)
        return
    if contest.shape == LABEL and contest.criterion == GINI:
        sweep_label_bins(contest, bins, n_bins, low, shift, leeway, floors)
        return
    cdef:
        Py_ssize_t width = contest.width, b
        double* stats
        double before = side_costs(contest, bins - width).left if shift else 0, gain
        bint has_rows
        Costs costs
    for b in range(n_bins if shift else n_bins - 1):
        stats = bins + b * width
        has_rows = stats[WEIGHT] > 0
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
        double travel = sqrt(fabs((after[WEIGHT] - left + 1e-13 * whole) * after[OWN]))
        double peak = (fabs(before[SUMS]) + fabs(after[SUMS]) + travel) / 2
    return peak * peak * whole >= bar * min(left * (whole - left), after[WEIGHT] * right)


cdef inline bint perfect_bin_may_win(const double* after, double whole, double bar) noexcept nogil:
    """Likewise, granting that the bin's rows are fitted perfectly. Near the ends it is tighter."""
    cdef const double* before = after - SCALAR_WIDTH
    cdef double left = before[WEIGHT], right = whole - after[WEIGHT]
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


cdef Py_ssize_t list_live_bins(
    const Contest* contest, const double* bins, const double* floors, Py_ssize_t n_bins,
    int32_t* live,
) noexcept nogil:
    """List the bins inside which a cut may win, and return their number."""
    cdef Py_ssize_t width = contest.width, n_live = 0, n_kept = 0, b
    cdef double bar = contest.bar - 3 * contest.tolerance
    for b in range(n_bins):
        live[n_live] = b
        n_live += may_win(contest, bins, floors, b) & (
            bins[b * width + COUNT] - bins[(b - 1) * width + COUNT] > 1
        )
    if contest.shape != SCALAR:
        return n_live
    for b in range(n_live):
        live[n_kept] = live[b]
        n_kept += perfect_bin_may_win(bins + live[b] * width, contest.total[WEIGHT], bar)
    return n_kept


cdef inline int choose_shift(Py_ssize_t n, Py_ssize_t span, Py_ssize_t most) noexcept nogil:
    """Return how many low bits of a rank do not count towards its bin."""
    cdef int shift = 0
    if span >= min(most, n):
        most = min(max(n // ROWS_IN_A_BIN, FEWEST_BINS) * 2, most)
        while span >> shift >= most:
            shift += 1
    return shift


@cython.final
cdef class Cutter:
    """Memory for searching up to `n_rows` rows, whose statistics are up to `width` wide."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t width):
        self.held = []
        self.bin_room = max(BIN_ROOM, 2 * FEWEST_BINS * width) + width
        self.bins = <double*>hold(self.held, np.empty(MOST_DEPTH * self.bin_room))
        self.floors = <double*>hold(self.held, np.empty(MOST_DEPTH * MOST_BINS))
        self.cursors = <int32_t*>hold(self.held, np.empty(MOST_DEPTH * MOST_BINS, np.int32))
        self.live_bins = <int32_t*>hold(self.held, np.empty(MOST_DEPTH * MOST_BINS, np.int32))
        self.live_rows = <int32_t*>hold(self.held, np.empty(n_rows, np.int32))
        for k in range(2):
            self.spare[k].ranks = <int32_t*>hold(self.held, np.empty(n_rows, np.int32))
            self.spare[k].samples = <Sample*>hold(self.held, np.empty((n_rows, 2)))

    cdef void search(self, Contest* contest, Run run, Span span, const double* base) noexcept nogil:
        """Offer the cuts between the rows of `run`. The rows of `base` are left of them all."""
        self._search(contest, run, span, base, 0, 0)

    cdef bint search_bytes(
        self, Contest* contest, const Column* column, const int32_t* rows, Sample* samples,
        Py_ssize_t n,
    ) noexcept nogil:
        """Search a column that `suits_bytes` where it lies. Tell whether it varies."""
        cdef:
            Py_ssize_t width = contest.width, used = column.n_levels * width
            Py_ssize_t first = 0, last = column.n_levels - 1
            Py_ssize_t step = used if self._wants_copies(n, used) else 0
            double* bins = self.bins + width
            const uint8_t* ranks = <const uint8_t*>column.ranks
        memset(self.bins, 0, (width + used + (COPIES - 1) * step) * sizeof(double))
        fill_lean(contest, ranks, Run(<int32_t*>rows, samples, n), 1, bins, used, step)
        while first < last and bins[first * width + WEIGHT] == 0:
            first += 1
        while first < last and bins[last * width + WEIGHT] == 0:
            last -= 1
        sweep_bins(contest, bins + first * width, last - first + 1, first + 1, 0, 0, self.floors)
        return first < last

    cdef bint suits_bytes(
        self, const Contest* contest, const Column* column, Py_ssize_t n
    ) noexcept nogil:
        """Tell whether `n` rows are so many that a bin for every rank of a column pays."""
        cdef Py_ssize_t used = column.n_levels * contest.width
        return (
            contest.is_free and column.rank_bytes == 1 and not column.has_gaps
            and used <= min(2 * n, BIN_ROOM)
        )

    cdef bint _wants_copies(self, Py_ssize_t n, Py_ssize_t used) noexcept nogil:
        return n > 4 * used and COPIES * used <= BIN_ROOM

    cdef void _search(
        self, Contest* contest, Run run, Span span, const double* base, Py_ssize_t at, int depth
    ) noexcept nogil:
        """Search one level of bins, and then each live one, dealt into a spare from `at` on."""
        cdef:
            Py_ssize_t width = contest.width, reach = span.high - span.low, b, i, k
            double* bins = self.bins + depth * self.bin_room + width
            double* floors = self.floors + depth * MOST_BINS
            int32_t* cursors = self.cursors + depth * MOST_BINS
            int32_t* live = self.live_bins + depth * MOST_BINS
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
            bint has_copies = shift == 0 and self._wants_copies(run.n, used)
        memcpy(bins - width, base, width * sizeof(double))
        memset(bins, 0, (COPIES if has_copies else 1) * used * sizeof(double))
        fill_bins(contest, run, span.low, shift, bins, used, has_copies)
        sweep_bins(contest, bins, n_bins, span.low, shift, leeway, floors)
        if shift == 0:
            return

        # Levels take turns between two spares: a run's own place is free once it is dealt out.
        cdef Run dealt = self.spare[depth & 1], part
        cdef Py_ssize_t n_live = list_live_bins(contest, bins, floors, n_bins, live)
        cdef Py_ssize_t end = at, n_rows = 0
        cdef int32_t* rows = self.live_rows
        if n_live == 0:
            return
        memset(cursors, -1, n_bins * sizeof(int32_t))
        for k in range(n_live):
            b, cursors[live[k]] = live[k], end
            end += <Py_ssize_t>(bins[b * width + COUNT] - bins[(b - 1) * width + COUNT])
        for i in range(run.n):
            rows[n_rows] = i
            n_rows += cursors[(run.ranks[i] - span.low) >> shift] >= 0
        for k in range(n_rows):
            i = rows[k]
            b = (run.ranks[i] - span.low) >> shift
            end, cursors[b] = cursors[b], cursors[b] + 1
            dealt.ranks[end], dealt.samples[end] = run.ranks[i], run.samples[i]
        for k in range(n_live):
            b = live[k]
            part = Run(dealt.ranks + at, dealt.samples + at, cursors[b] - at)
            if may_win(contest, bins, floors, b):
                self._search(
                    contest, part, span_of(part.ranks, part.n), bins + (b - 1) * width,
                    at, depth + 1,
                )
            at = cursors[b]
