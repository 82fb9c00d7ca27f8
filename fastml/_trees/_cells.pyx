"""Histograms of gradients, and the best split that a column's histogram allows.

Sums are integers, so they do not depend on the order of rows or on the number of threads.
A value v for rows with sums G and H lowers twice the loss by -v (2 G + v (H + penalty)).
"""

from .._core._buffers cimport prefetch
from ._columns cimport MISSING
from ._splits cimport charge_for_levels, clear_split, reset_levels, send_level, sort_levels

cdef enum:
    # Levels with fewer rows in a node move as one.
    SUPPORT = 10
    POOL = 256


cdef inline void add_lanes(
    const uint8_t* bins, int n_lanes, const int32_t* rows, Py_ssize_t n, const Cell* cells,
    Cell* histogram, const int64_t* offsets,
) noexcept nogil:
    cdef:
        Cell* tables[LANES]
        Cell* sums
        Cell cell
        Py_ssize_t i, row, lane
    for lane in range(n_lanes):
        tables[lane] = histogram + offsets[lane]
    for i in range(n):
        row = rows[min(i + AHEAD, n - 1)]
        prefetch(cells + row)
        prefetch(bins + row * LANES)
        row = rows[i]
        cell = cells[row]
        for lane in range(n_lanes):
            sums = tables[lane] + bins[row * LANES + lane]
            sums[0] = plus(sums[0], cell)


cdef void add_rows(
    const uint8_t* bins, int n_lanes, const int32_t* rows, Py_ssize_t n, const Cell* cells,
    Cell* histogram, const int64_t* offsets,
) noexcept nogil:
    """Add rows to the histograms of one group, which start at `offsets`."""
    # A constant count lets the compiler unroll the lanes.
    if n_lanes == 8:
        add_lanes(bins, 8, rows, n, cells, histogram, offsets)
    elif n_lanes == 7:
        add_lanes(bins, 7, rows, n, cells, histogram, offsets)
    elif n_lanes == 6:
        add_lanes(bins, 6, rows, n, cells, histogram, offsets)
    elif n_lanes == 5:
        add_lanes(bins, 5, rows, n, cells, histogram, offsets)
    elif n_lanes == 4:
        add_lanes(bins, 4, rows, n, cells, histogram, offsets)
    else:
        add_lanes(bins, n_lanes, rows, n, cells, histogram, offsets)


cdef inline double merit_of(const Auction* auction, Cell cell, double* value) noexcept nogil:
    cdef double curvature = hessian_of(auction.terms, cell) + auction.terms.penalty
    value[0] = newton_step(auction.terms, cell, auction.lower, auction.upper)
    return -value[0] * (2.0 * cell.gradient + value[0] * curvature)


cdef void open_auction(
    Auction* auction, const Terms* terms, Cell total, double lower, double upper
) noexcept nogil:
    cdef double value
    auction.terms, auction.total, auction.lower, auction.upper = terms, total, lower, upper
    auction.merit = merit_of(auction, total, &value)
    clear_split(&auction.best)
    # A gain below this is rounding.
    auction.best.score = 1e-13 * abs(auction.merit)


cdef bint bid(Auction* auction, Cell left, double charge) noexcept nogil:
    """Make a split the best, if it is allowed and better."""
    cdef:
        const Terms* terms = auction.terms
        Cell right = minus(auction.total, left)
        double near, far
        double merit = merit_of(auction, left, &near) + merit_of(auction, right, &far)
        double gain = merit - auction.merit
        Split* best = &auction.best
    if (
        gain - charge <= best.score
        or min(count_of(terms, left), count_of(terms, right)) < terms.min_rows
        or min(hessian_of(terms, left), hessian_of(terms, right)) < terms.min_hessian
        or auction.sign * (far - near) < 0
    ):
        return False
    best.gain, best.score, best.feature, best.is_nominal = gain, gain - charge, auction.feature, 0
    best.left_value, best.right_value = near, far
    best.right_is_heavier = count_of(terms, right) >= count_of(terms, left)
    return True


cdef inline void sweep(
    Auction* auction, const Cell* bins, int32_t n_cuts, Cell left, bint missing_goes_right
) noexcept nogil:
    """Bid each cut that may beat the best, with `left` on the left of them all.

    Unbounded, a side's merit is G**2 / (H + penalty). The test is multiplied out, for speed.
    """
    cdef:
        Terms terms = auction.terms[0]
        Cell total = auction.total
        int64_t most_rows = count_of(&terms, total) - terms.min_rows
        double whole = hessian_of(&terms, total) + 2 * terms.penalty, near, far, weight, other
        double bar = (auction.best.score + auction.merit) * (1 - 1e-14)
        int32_t cut
    for cut in range(1, n_cuts + 1):
        left = plus(left, bins[cut])
        if count_of(&terms, left) > most_rows:
            return
        near, far = left.gradient, total.gradient - left.gradient
        weight = hessian_of(&terms, left) + terms.penalty
        other = whole - weight
        # Bounds on the values can only lower a gain.
        if (near * near * other + far * far * weight > bar * weight * other) & (
            bins[cut].mass != 0
        ) & (count_of(&terms, left) >= terms.min_rows) and bid(auction, left, 0):
            auction.best.cut, auction.best.missing_goes_right = cut, missing_goes_right
            bar = (auction.best.score + auction.merit) * (1 - 1e-14)


cdef void bid_cuts(Auction* auction, const Cell* bins, int32_t n_levels) noexcept nogil:
    """Try each cut between bins, with missing values on the right and then on the left."""
    sweep(auction, bins, n_levels, Cell(0, 0), True)
    if bins[MISSING].mass:
        sweep(auction, bins, n_levels, bins[MISSING], False)
    elif auction.best.feature == auction.feature:
        auction.best.missing_goes_right = auction.best.right_is_heavier


cdef void bid_sets(Auction* auction, const Cell* bins, int32_t n_levels) noexcept nogil:
    """Try the cuts of the levels in the order of their Newton steps, shrunk towards 0."""
    cdef:
        const Terms* terms = auction.terms
        int64_t support = min(<int64_t>SUPPORT, terms.min_rows)
        int32_t[POOL + 1] levels
        double[POOL + 1] steps
        Cell pooled = Cell(0, 0), left = Cell(0, 0), cell
        int32_t n = 0, level, i, last_left = -1
        double charge
    for level in range(n_levels + 1):
        if count_of(terms, bins[level]) >= support:
            levels[n] = level
            n += 1
        else:
            pooled = plus(pooled, bins[level])
    levels[n] = POOL
    n += pooled.mass != 0
    for i in range(n):
        cell = pooled if levels[i] == POOL else bins[levels[i]]
        steps[levels[i]] = -cell.gradient / (hessian_of(terms, cell) + terms.smoothing)
    sort_levels(levels, n, steps)
    charge = charge_for_levels(n_levels, n, terms.noise)
    for i in range(n - 1):
        left = plus(left, pooled if levels[i] == POOL else bins[levels[i]])
        if bid(auction, left, charge):
            last_left = i
    if last_left < 0:
        return
    reset_levels(&auction.best)
    for i in range(n):
        if levels[i] != POOL:
            send_level(&auction.best, levels[i], i > last_left)
            continue
        for level in range(n_levels + 1):
            if 0 < count_of(terms, bins[level]) < support:
                send_level(&auction.best, level, i > last_left)
