from libc.stdint cimport int32_t, int64_t, uint8_t

from ._splits cimport Split

cpdef enum:
    # Bins are stored as (group, row, lane), so that a group's histograms share the L1 cache.
    LANES = 8
    # A node's rows are scattered, so each is fetched so many rows before its turn.
    AHEAD = 48


# The sums of some rows, in fixed point. `mass` is their hessian, and in its low bits their count.
cdef struct Cell:
    int64_t gradient, mass


# What judges the splits of a tree, in the units of its cells.
cdef struct Terms:
    int count_bits
    int64_t min_rows
    double penalty, min_hessian, smoothing, noise


# A node's sums, and the best split so far.
cdef struct Auction:
    const Terms* terms
    Cell total
    double lower, upper, merit
    int32_t feature, sign
    Split best


cdef inline int64_t count_of(const Terms* terms, Cell cell) noexcept nogil:
    return cell.mass & ((<int64_t>1 << terms.count_bits) - 1)


cdef inline Cell plus(Cell first, Cell second) noexcept nogil:
    return Cell(first.gradient + second.gradient, first.mass + second.mass)


cdef inline Cell minus(Cell first, Cell second) noexcept nogil:
    return Cell(first.gradient - second.gradient, first.mass - second.mass)


cdef inline double hessian_of(const Terms* terms, Cell cell) noexcept nogil:
    return <double>(cell.mass >> terms.count_bits)


cdef inline double newton_step(
    const Terms* terms, Cell cell, double lower, double upper
) noexcept nogil:
    cdef double hessian = hessian_of(terms, cell)
    if hessian < terms.min_hessian:
        return min(max(0, lower), upper)
    return min(max(-cell.gradient / (hessian + terms.penalty), lower), upper)


cdef void add_rows(
    const uint8_t* bins, int n_lanes, const int32_t* rows, Py_ssize_t n, const Cell* cells,
    Cell* histogram, const int64_t* offsets,
) noexcept nogil
cdef void open_auction(
    Auction* auction, const Terms* terms, Cell total, double lower, double upper
) noexcept nogil
cdef void bid_cuts(Auction* auction, const Cell* bins, int32_t n_levels) noexcept nogil
cdef void bid_sets(Auction* auction, const Cell* bins, int32_t n_levels) noexcept nogil
