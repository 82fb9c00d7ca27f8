"""The best test that one feature offers a node.

With f(w) = w log w, cases of weight W hold f(W) - sum f(class's weight) of information. A test
gains what the cases with a known value hold, less what its branches hold. Its spread is the
information in the branches' weights, with the missing values as one more.
"""

from libc.math cimport INFINITY, log
from libc.string cimport memcpy, memset

from ..._core._buffers cimport hold
from .._columns cimport MISSING, NOMINAL
from ._sapling cimport rank_at

import numpy as np

cdef enum:
    TABULATED = 4096
    MOST_CELLS = 1 << 15
    FEW_ENTRIES = 20
    WIDEST_DIGIT = 11
    # Finding a row in a sparse column takes about as long as reading this many entries.
    LOOKUP_COST = 12

# Sums that are this close, as a share of the weight, differ only by rounding.
cdef double ROUNDING = 1e-11
# A wary cut leaves each side a tenth of the mean weight of a class, or 25 if that is less.
cdef double SIDE_SHARE = 0.1, AMPLE_SIDE = 25

cdef double[TABULATED] table
cdef int whole
for whole in range(1, TABULATED):
    table[whole] = whole * log(whole)


cdef inline double f(double weight) noexcept nogil:
    if weight <= 0:
        return 0
    if weight < TABULATED and <int>weight == weight:
        return table[<int>weight]
    return weight * log(weight)


cdef Desk new_desk(list owner, Sapling tree) except *:
    cdef Py_ssize_t n_cases = tree.n_cases, n_classes = tree.n_classes
    cdef Desk desk
    desk.entries = <Entry*>hold(owner, np.empty((n_cases + 1) * sizeof(Entry), np.uint8))
    desk.spare = <Entry*>hold(owner, np.empty((n_cases + 1) * sizeof(Entry), np.uint8))
    desk.cells = <double*>hold(owner, np.zeros(MOST_CELLS))
    # A cache line of slack parts the small arrays of different threads.
    desk.left = <double*>hold(owner, np.zeros(3 * n_classes + 8))
    desk.right, desk.summands = desk.left + n_classes, desk.left + 2 * n_classes
    desk.present = <int32_t*>hold(owner, np.zeros(2 * n_classes + 16, np.int32))
    desk.moved = desk.present + n_classes
    desk.is_moved = <uint8_t*>hold(owner, np.zeros(n_classes + 64, np.uint8))
    desk.work, desk.by_row = 0, NULL
    if tree.ranking.is_sparse:
        desk.by_row = <Case*>hold(owner, np.zeros(tree.ranking.n_rows * sizeof(Case), np.uint8))
        desk.tallies = <Tally*>hold(owner, np.zeros(2 * n_classes * sizeof(Tally) + 64, np.uint8))
        desk.zeros = desk.tallies + n_classes
    return desk


cdef void lay_out(Desk* desk, const Case* cases, Py_ssize_t n, bint is_wanted) noexcept nogil:
    """Put a node's cases where sparse columns can look them up, or take them away again."""
    cdef Py_ssize_t i
    cdef Tally* tally
    for i in range(n if desk.by_row else 0):
        tally = desk.tallies + cases[i].label
        if is_wanted:
            desk.by_row[cases[i].row] = cases[i]
            tally[0] = Tally(tally.count + 1, tally.weight + cases[i].weight)
        else:
            desk.by_row[cases[i].row].weight, tally[0] = 0, Tally(0, 0)


cdef Py_ssize_t count_entries(
    Column column, const Case* cases, Py_ssize_t n, Py_ssize_t n_classes, Desk* desk
) noexcept nogil:
    """Make an entry of each rank and class that has weight, and return their number."""
    cdef double* cell = desk.cells
    cdef Py_ssize_t i, count = 0
    cdef int32_t rank, label
    for i in range(n):
        cell[rank_at(&column, cases[i].row) * n_classes + cases[i].label] += cases[i].weight
    for rank in range(column.n_levels + 1):
        for label in range(n_classes):
            desk.entries[count] = Entry(rank, label, cell[label])
            count += cell[label] > 0
            cell[label] = 0
        cell += n_classes
    return count


cdef void sort_few(Entry* entries, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, at
    cdef Entry entry
    for i in range(1, n):
        entry, at = entries[i], i
        while at and entries[at - 1].rank > entry.rank:
            entries[at] = entries[at - 1]
            at -= 1
        entries[at] = entry


cdef inline int bit_length(Py_ssize_t number) noexcept nogil:
    cdef int bits = 0
    while number >> bits:
        bits += 1
    return bits


cdef void sort_by_digits(Desk* desk, Py_ssize_t n, Span span) noexcept nogil:
    cdef:
        int32_t[1 << WIDEST_DIGIT] places
        int bits = bit_length(span.high - span.low), shift = 0
        int n_passes = (bits - 1) // min(bit_length(n) + 1, <int>WIDEST_DIGIT) + 1
        int width = (bits - 1) // n_passes + 1
        int32_t mask = (1 << width) - 1, digit, total
        Py_ssize_t i
        Entry* source
        Entry* target
    while shift < bits:
        source, target, total = desk.entries, desk.spare, 0
        memset(places, 0, sizeof(int32_t) << width)
        for i in range(n):
            places[(source[i].rank - span.low) >> shift & mask] += 1
        for digit in range(mask + 1):
            places[digit], total = total, total + places[digit]
        for i in range(n):
            digit = (source[i].rank - span.low) >> shift & mask
            target[places[digit]] = source[i]
            places[digit] += 1
        desk.entries, desk.spare, shift = target, source, shift + width


cdef Py_ssize_t copy_entries(
    Column column, const Case* cases, Py_ssize_t n, Entry* entries
) noexcept nogil:
    """Make an entry of each case, and return their number."""
    cdef Py_ssize_t i
    for i in range(n):
        entries[i] = Entry(rank_at(&column, cases[i].row), cases[i].label, cases[i].weight)
    return n


cdef Py_ssize_t stored_entries(Column column, Py_ssize_t n_classes, Desk* desk) noexcept nogil:
    """Make an entry of each case that a sparse column stores, and of each class's zeros."""
    cdef Py_ssize_t i, count = 0
    cdef Case own
    cdef Tally* zeros = desk.zeros
    for i in range(column.n_stored):
        own = desk.by_row[column.rows[i]]
        desk.entries[count] = Entry((<const int32_t*>column.ranks)[i], own.label, own.weight)
        count += own.weight > 0
    if count == 0:
        return 0
    memcpy(zeros, desk.tallies, n_classes * sizeof(Tally))
    for i in range(count):
        zeros[desk.entries[i].label].count -= 1
        zeros[desk.entries[i].label].weight -= desk.entries[i].weight
    for i in range(n_classes):
        desk.entries[count] = Entry(column.zero_rank, i, zeros[i].weight)
        count += zeros[i].count > 0 and zeros[i].weight > 0
    return count


cdef void sort_entries(Desk* desk, Py_ssize_t n) noexcept nogil:
    if n <= FEW_ENTRIES:
        sort_few(desk.entries, n)
        return
    cdef Span span = Span(desk.entries.rank, desk.entries.rank)
    cdef Py_ssize_t i
    for i in range(n):
        span = Span(min(span.low, desk.entries[i].rank), max(span.high, desk.entries[i].rank))
    if span.low < span.high:
        sort_by_digits(desk, n, span)


cdef Offer by_category(
    const Entry* entries, Py_ssize_t n, double least, Desk* desk
) noexcept nogil:
    """Return the test with a branch for each rank. Its gain lacks what the node holds."""
    cdef Offer offer = Offer(False, 0, 0, Span(0, 0))
    cdef Py_ssize_t i, j, first = 0, n_ample = 0
    cdef double load = 0
    for i in range(n):
        desk.left[entries[i].label] += entries[i].weight
        load += entries[i].weight
        if i + 1 == n or entries[i + 1].rank != entries[i].rank:
            for j in range(first, i + 1):
                offer.gain += f(desk.left[entries[j].label])
                desk.left[entries[j].label] = 0
            offer.spread -= f(load)
            n_ample += load >= least
            first, load = i + 1, 0
    offer.exists, offer.gain = n_ample > 1, offer.gain + offer.spread
    return offer


cdef Offer by_threshold(
    const Entry* entries, Py_ssize_t n, double known, double summed, const Terms* terms, Desk* desk
) noexcept nogil:
    """Like `by_category`, for the best cut in two. `summed` is the sum of the desk's summands."""
    cdef:
        Offer offer = Offer(False, -INFINITY, 0, Span(0, 0))
        Py_ssize_t i, k, n_moved = 0, n_cuts = 0
        int32_t label
        double load = 0, least = terms.least, slack = ROUNDING * known, summand, spread
    if terms.is_wary:
        least = min(SIDE_SHARE * known / terms.n_weighted_classes, AMPLE_SIDE) * (1 - ROUNDING)
        least = max(least, terms.least)
    for i in range(n - 1):
        label = entries[i].label
        desk.left[label] += entries[i].weight
        load += entries[i].weight
        desk.moved[n_moved] = label
        n_moved += 1 - desk.is_moved[label]
        desk.is_moved[label] = True
        if entries[i + 1].rank == entries[i].rank or load < least:
            continue
        if known - load < least:
            break
        n_cuts += 1
        # While one class alone moves left the gain is convex, so only the ends of the run count.
        if (
            n_moved == 1 and entries[i + 1].label == label and n_cuts > 1 and i + 2 < n
            and entries[i + 2].rank != entries[i + 1].rank
            and known - (load + entries[i + 1].weight) >= least
        ):
            continue
        for k in range(n_moved):
            label = desk.moved[k]
            summand = f(desk.left[label]) + f(desk.right[label] - desk.left[label])
            summed += summand - desk.summands[label]
            desk.summands[label], desk.is_moved[label] = summand, False
        n_moved, spread = 0, -f(load) - f(known - load)
        if summed + spread > offer.gain + slack:
            offer = Offer(True, summed + spread, spread, Span(entries[i].rank, entries[i + 1].rank))
    if terms.is_wary and n_cuts:
        # The information that it takes to say which cut was chosen.
        offer.gain -= log(n_cuts)
    return offer


cdef Offer best_offer(
    const Column* column, const Case* cases, Py_ssize_t n, const Terms* terms, Desk* desk
) noexcept nogil:
    """Return the best test of some cases, all of which have weight."""
    cdef:
        Py_ssize_t i, n_present = 0, n_cells = (column.n_levels + 1) * terms.n_classes
        double missing = 0, known = 0, summed = 0
        const Entry* entries
        int32_t label
        Offer offer
    if desk.by_row and column.n_stored <= LOOKUP_COST * n:
        n = stored_entries(column[0], terms.n_classes, desk)
        sort_entries(desk, n)
    elif n_cells <= min(4 * n, <Py_ssize_t>MOST_CELLS):
        n = count_entries(column[0], cases, n, terms.n_classes, desk)
    else:
        sort_entries(desk, copy_entries(column[0], cases, n, desk.entries))
    entries = desk.entries
    while n and entries.rank == MISSING:
        missing, entries, n = missing + entries.weight, entries + 1, n - 1
    if n == 0 or entries[0].rank == entries[n - 1].rank:
        return Offer(False, 0, 0, Span(0, 0))
    for i in range(n):
        label = entries[i].label
        if desk.right[label] == 0:
            desk.present[n_present], n_present = label, n_present + 1
        desk.right[label] += entries[i].weight
        known += entries[i].weight
    for i in range(n_present):
        label = desk.present[i]
        desk.summands[label] = f(desk.right[label])
        summed += desk.summands[label]
    if column.scale == NOMINAL:
        offer = by_category(entries, n, terms.least, desk)
    else:
        offer = by_threshold(entries, n, known, summed, terms, desk)
    for i in range(n_present):
        label = desk.present[i]
        desk.left[label], desk.right[label], desk.is_moved[label] = 0, 0, False
    offer.gain += f(known) - summed
    offer.spread += f(known + missing) - f(missing)
    return offer
