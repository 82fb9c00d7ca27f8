from libc.stdint cimport int32_t, uint8_t, uint16_t

# The scales of columns.
cpdef enum:
    # `values` holds the value of each rank.
    EXACT
    # `values` holds the upper edge of each rank.
    BINNED
    NOMINAL

cdef enum:
    MISSING = 0
    MANY_ROWS = 2048


# Ranks run from 1 to `n_levels`. A sparse column has ranks only for its `rows`.
cdef struct Column:
    const void* ranks
    const int32_t* rows
    const void* values
    int32_t n_levels, n_stored, zero_rank, rank_bytes, value_bytes, scale, has_gaps


cdef struct Span:
    int32_t low, high


cdef inline double value_of(const Column* column, int32_t rank) noexcept nogil:
    if column.value_bytes == 4:
        return (<const float*>column.values)[rank - 1]
    return (<const double*>column.values)[rank - 1]


cdef inline double threshold_between(const Column* column, Span gap) noexcept nogil:
    """Return a number that the values of rank `low` do not pass, and those of `high` do."""
    if column.scale == BINNED:
        return value_of(column, gap.low + (gap.high - 1 - gap.low) // 2)
    cdef double low = value_of(column, gap.low), high = value_of(column, gap.high)
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef inline int32_t cut_at(const Column* column, Span span, double threshold) noexcept nogil:
    """Return the last rank whose value does not pass a threshold, which lies inside `span`."""
    cdef int32_t low = span.low, high = span.high, middle
    while high - low > 1:
        middle = low + (high - low) // 2
        if value_of(column, middle) <= threshold:
            low = middle
        else:
            high = middle
    return low


cdef inline Span span_of(const int32_t* ranks, Py_ssize_t n) noexcept nogil:
    cdef int32_t low = ranks[0], high = ranks[0]
    cdef Py_ssize_t i
    for i in range(n):
        low, high = min(low, ranks[i]), max(high, ranks[i])
    return Span(low, high)


ctypedef fused rank_t:
    uint8_t
    uint16_t
    int32_t


cdef inline Span gather_ranks(
    const rank_t* ranks, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    cdef int32_t first, second, low, high
    cdef Py_ssize_t i
    if n > MANY_ROWS:
        # With nothing waiting on them, more loads that miss the cache can overlap.
        for i in range(n):
            out[i] = ranks[rows[i]]
        return span_of(out, n)
    low = high = out[n - 1] = ranks[rows[n - 1]]
    # In pairs, which halves the chains through `low` and `high`.
    for i in range(0, n - 1, 2):
        first, second = ranks[rows[i]], ranks[rows[i + 1]]
        out[i], out[i + 1] = first, second
        low, high = min(low, min(first, second)), max(high, max(first, second))
    return Span(low, high)


cdef inline Span gather_dense(
    const Column* column, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    """Copy the ranks of some rows, and return their range."""
    if column.rank_bytes == 1:
        return gather_ranks(<const uint8_t*>column.ranks, rows, n, out)
    if column.rank_bytes == 2:
        return gather_ranks(<const uint16_t*>column.ranks, rows, n, out)
    return gather_ranks(<const int32_t*>column.ranks, rows, n, out)
