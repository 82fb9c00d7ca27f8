from libc.stdint cimport int32_t, int64_t, uint64_t

from .._core._buffers cimport Buffer

cdef struct Entry:
    int32_t item, count, slot

cdef struct Level:
    # Excluded entries come first. The others are candidates, rarest first.
    Entry* entries
    int32_t n_entries, n_excluded
    # The words in a bitset, or 0 if the level has occurrence lists.
    int64_t n_words
    uint64_t* bits
    Buffer entry_room, bit_room, members, starts, occurrences, ends, tallies, old_slots
    Level* below

cdef struct Rows:
    # Row r holds members[starts[r]:starts[r + 1]]. `picks` is NULL for the first `n_picks`.
    const int32_t* members
    const int64_t* starts
    const int32_t* picks
    int64_t n_picks

cdef Level* new_level() except NULL nogil
cdef void free_levels(Level* level) noexcept nogil
cdef int reserve_entries(Level* level, int64_t n_entries) except -1 nogil
cdef int reserve_bits(Level* level, int64_t n_entries, int64_t n_words) except -1 nogil
cdef Rows rows_of(const Level* level, int32_t slot) noexcept nogil
cdef int64_t count_members(
    const Level* parent, int32_t pivot, int32_t first, int64_t min_count, Level* child
) except -1 nogil
cdef int project(Level* level, Rows rows, const int32_t* places) except -1 nogil
cdef int narrow(Level* level, Rows rows) except -1 nogil
