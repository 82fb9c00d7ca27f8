"""A level of the search: the baskets that hold a prefix, cut down to the items frequent in them.

Where that is dense, each item has a bitset. Elsewhere there are rows of slots, and each slot
lists the rows that it occurs in (Uno, Kiyomi and Arimura, 2004).
"""

from libc.stdlib cimport calloc, free
from libc.string cimport memset

from .._core._buffers cimport extend, prefetch, renew

cdef enum:
    # As in _bitsets.py.
    WORDS = 8
    AHEAD = 8


cdef Level* new_level() except NULL nogil:
    cdef Level* level = <Level*>calloc(1, sizeof(Level))
    if level == NULL:
        with gil:
            raise MemoryError
    return level


cdef void free_levels(Level* level) noexcept nogil:
    if level != NULL:
        free_levels(level.below)
        free(level.entry_room.data)
        free(level.bit_room.data)
        free(level.members.data)
        free(level.starts.data)
        free(level.occurrences.data)
        free(level.ends.data)
        free(level.tallies.data)
        free(level.old_slots.data)
        free(level)


cdef int reserve_entries(Level* level, int64_t n_entries) except -1 nogil:
    level.entries = <Entry*>renew(&level.entry_room, (n_entries + 1) * sizeof(Entry))
    return 0


cdef int reserve_bits(Level* level, int64_t n_entries, int64_t n_words) except -1 nogil:
    cdef size_t start = <size_t>renew(&level.bit_room, 8 * n_entries * n_words + 64)
    level.bits, level.n_words = <uint64_t*>(start + 63 & ~<size_t>63), n_words
    return 0


cdef Rows rows_of(const Level* level, int32_t slot) noexcept nogil:
    cdef const int64_t* ends = <int64_t*>level.ends.data + 2 * slot
    cdef const int32_t* picks = <int32_t*>level.occurrences.data + ends[0]
    return Rows(<int32_t*>level.members.data, <int64_t*>level.starts.data, picks, ends[1] - ends[0])


cdef inline int64_t pick(Rows* rows, int64_t k) noexcept nogil:
    if rows.picks == NULL:
        return k
    if k + 2 * AHEAD < rows.n_picks:
        prefetch(rows.starts + rows.picks[k + 2 * AHEAD])
        prefetch(rows.members + rows.starts[rows.picks[k + AHEAD]])
    return rows.picks[k]


cdef int64_t count_members(
    const Level* parent, int32_t pivot, int32_t first, int64_t min_count, Level* child
) except -1 nogil:
    """Give `child` the entries from `first` on that share enough rows with `pivot`.

    They keep the parent's slots. Return the number of members that were read.
    """
    cdef Rows rows = rows_of(parent, pivot)
    cdef int64_t k, row, at, n_read = 0, n_bytes = 4 * parent.n_entries - child.tallies.used
    cdef int32_t slot, n_found = 0
    if n_bytes > 0:
        memset(extend(&child.tallies, n_bytes), 0, n_bytes)
    cdef int32_t* tallies = <int32_t*>child.tallies.data
    cdef Entry* found = child.entries
    for k in range(rows.n_picks):
        row = pick(&rows, k)
        n_read += rows.starts[row + 1] - rows.starts[row]
        for at in range(rows.starts[row], rows.starts[row + 1]):
            tallies[rows.members[at]] += 1
    tallies[pivot] = 0
    if parent.n_entries - first < 2 * n_read:
        for slot in range(first, parent.n_entries):
            found[n_found] = Entry(parent.entries[slot].item, tallies[slot], slot)
            n_found += tallies[slot] >= min_count
        memset(tallies, 0, 4 * parent.n_entries)
    else:
        for k in range(rows.n_picks):
            for at in range(rows.starts[rows.picks[k]], rows.starts[rows.picks[k] + 1]):
                slot = rows.members[at]
                found[n_found] = Entry(parent.entries[slot].item, tallies[slot], slot)
                n_found += (tallies[slot] >= min_count) & (slot >= first)
                tallies[slot] = 0
    child.n_entries, child.n_words = n_found, 0
    return n_read


cdef int project(Level* level, Rows rows, const int32_t* places) except -1 nogil:
    """Fill a level that has its entries. `places` is 1 more than each member's entry, or 0."""
    cdef int64_t k, row, at, size, total = 0, n_kept = 0, n_rows = 0
    cdef double squares = 0
    cdef int32_t place
    for k in range(level.n_entries):
        level.entries[k].slot = k
        total += level.entries[k].count
    cdef int32_t* members = <int32_t*>renew(&level.members, 4 * total + 4)
    cdef int64_t* starts = <int64_t*>renew(&level.starts, 8 * rows.n_picks + 16)
    starts[0] = 0
    for k in range(rows.n_picks):
        row, size = pick(&rows, k), 0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            place = places[rows.members[at]]
            members[n_kept + size] = place - 1
            size += place != 0
        # A lone item is in no pair.
        n_kept, n_rows = n_kept + size * (size > 1), n_rows + (size > 1)
        starts[n_rows], squares = n_kept, squares + size * size
    cdef int64_t n_words = (n_rows // (64 * WORDS) + 1) * WORDS
    cdef double n = level.n_entries
    # Rough nanoseconds for all pairs, each way.
    if n * n * (1 + 0.04 * n_words) < 2 * squares + 4 * total and n * n_words < total + 100_000:
        return make_bitsets(level, n_rows, n_words)
    return list_occurrences(level, n_rows)


cdef int narrow(Level* level, Rows rows) except -1 nogil:
    """Fill a level whose entries came from `count_members`, out of the same rows."""
    cdef int32_t* places = <int32_t*>level.tallies.data
    cdef int32_t* slots = <int32_t*>renew(&level.old_slots, 4 * level.n_entries)
    cdef int32_t k
    for k in range(level.n_entries):
        slots[k] = level.entries[k].slot
        places[slots[k]] = k + 1
    project(level, rows, places)
    for k in range(level.n_entries):
        places[slots[k]] = 0
    return 0


cdef int make_bitsets(Level* level, int64_t n_rows, int64_t n_words) except -1 nogil:
    cdef const int32_t* members = <int32_t*>level.members.data
    cdef const int64_t* starts = <int64_t*>level.starts.data
    cdef int64_t row, at
    cdef uint64_t* words
    reserve_bits(level, level.n_entries, n_words)
    memset(level.bits, 0, 8 * level.n_entries * n_words)
    for row in range(n_rows):
        words = level.bits + (row >> 6)
        for at in range(starts[row], starts[row + 1]):
            words[members[at] * n_words] |= <uint64_t>1 << (row & 63)
    return 0


cdef int list_occurrences(Level* level, int64_t n_rows) except -1 nogil:
    cdef const int32_t* members = <int32_t*>level.members.data
    cdef const int64_t* starts = <int64_t*>level.starts.data
    cdef int64_t* ends = <int64_t*>renew(&level.ends, 16 * level.n_entries)
    cdef int64_t k, row, at, total = 0
    for k in range(level.n_entries):
        ends[2 * k] = ends[2 * k + 1] = total
        total += level.entries[k].count
    cdef int32_t* occurrences = <int32_t*>renew(&level.occurrences, 4 * total)
    for row in range(n_rows):
        for at in range(starts[row], starts[row + 1]):
            k = 2 * <int64_t>members[at] + 1
            occurrences[ends[k]] = row
            ends[k] += 1
    level.n_words = 0
    return 0
