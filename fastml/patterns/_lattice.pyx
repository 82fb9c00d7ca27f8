"""Finding the subsets of frequent itemsets, and the rules that they make.

A set's key is the sum of its items' random keys. No two frequent sets are allowed the same
key, and every subset of one is among them, so a key finds a subset with certainty.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from .._core._buffers cimport Buffer, as_array, extend, prefetch

import itertools

import numpy as np

from .._core.threads import checkpoint

cdef enum:
    POLL = 1 << 18
    AHEAD = 16

cdef struct Slot:
    uint64_t key
    # A count of 0 is an empty slot.
    int32_t number, count

cdef struct Rule:
    int32_t antecedent, consequent, count

cdef struct Walk:
    Buffer rules
    int64_t n_steps, n_counted
    # The set in hand.
    const int32_t* members
    int32_t size, count
    uint64_t key


cdef class Lattice:
    """All the frequent sets."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] members, counts
    cdef const uint64_t[::1] item_keys
    cdef uint64_t[::1] keys, room
    cdef Slot* slots
    cdef uint64_t mask

    def __init__(self, starts, members, counts, n_items):
        self.starts, self.members, self.counts = starts, members, counts
        self.mask = (1 << (3 * len(counts) // 2 + 1).bit_length()) - 1
        self.keys = np.empty(len(counts), np.uint64)
        for seed in itertools.count():
            self.item_keys = np.random.SFC64(seed).random_raw(n_items)
            self.room = np.zeros(2 * self.mask + 2, np.uint64)
            self.slots = <Slot*>&self.room[0]
            if self.fill():
                break

    cdef bint fill(self) except -1:
        """Enter the sets, and tell whether their keys all differ."""
        cdef int64_t k, at, n = self.counts.shape[0]
        cdef uint64_t key
        cdef Slot* slot
        for k in range(n):
            key = 0
            for at in range(self.starts[k], self.starts[k + 1]):
                key += self.item_keys[self.members[at]]
            self.keys[k] = key
        for k in range(n):
            if k % POLL == 0:
                PyErr_CheckSignals()
            prefetch(self.slots + (self.keys[min(k + AHEAD, n - 1)] & self.mask))
            slot = self.find(self.keys[k])
            if slot.count:
                return False
            slot[0] = Slot(self.keys[k], k, self.counts[k])
        return True

    cdef inline Slot* find(self, uint64_t key) noexcept nogil:
        cdef uint64_t place = key & self.mask
        while self.slots[place].key != key and self.slots[place].count:
            place = place + 1 & self.mask
        return self.slots + place

    cdef inline void take(self, Walk* walk, int64_t number) noexcept nogil:
        walk.members, walk.key = &self.members[self.starts[number]], self.keys[number]
        walk.size, walk.count = self.starts[number + 1] - self.starts[number], self.counts[number]

    cdef inline void prefetch_subsets(self, int64_t number) noexcept nogil:
        cdef int64_t at
        cdef uint64_t key = self.keys[number]
        for at in range(self.starts[number], self.starts[number + 1]):
            prefetch(self.slots + (key - self.item_keys[self.members[at]] & self.mask))

    def find_redundant(self, const int32_t[:, ::1] rules, unsigned char[::1] out):
        """Say of each rule whether one with a part of its antecedent is at least as confident."""
        cdef Walk walk
        cdef int64_t k
        cdef uint64_t key
        with nogil:
            for k in range(rules.shape[0]):
                self.take(&walk, rules[k, 0])
                key = self.keys[rules[k, 1]]
                # Leaving out one item is tried first, and usually settles it.
                out[k] = walk.size > 1 and (
                    self.is_matched(&walk, walk.key, walk.size, 1, key, rules[k, 2])
                    or self.is_matched(&walk, walk.key, walk.size, walk.size - 1, key, rules[k, 2])
                )

    cdef bint is_matched(
        self, Walk* walk, uint64_t key, int32_t stop, int32_t n_left_out, uint64_t consequent,
        int64_t count,
    ) noexcept nogil:
        cdef int32_t k
        cdef uint64_t part
        for k in range(stop if n_left_out else 0):
            part = key - self.item_keys[walk.members[k]]
            if <int64_t>self.find(part + consequent).count * walk.count >= (
                count * self.find(part).count
            ) or self.is_matched(walk, part, k, n_left_out - 1, consequent, count):
                return True
        return False


cdef class Derivation:
    """The search for rules. Threads may take different sets at once."""

    cdef Lattice lattice
    cdef double min_confidence, min_lift, n_baskets, limit, total
    cdef int64_t max_consequent
    cdef object refusal

    def __init__(
        self, lattice, n_baskets, min_confidence, min_lift, max_consequent, limit, refusal
    ):
        self.lattice, self.n_baskets, self.limit, self.refusal = lattice, n_baskets, limit, refusal
        self.min_confidence, self.min_lift = min_confidence, min_lift
        self.max_consequent = max_consequent

    def rules(self, slice sets):
        """Return the numbers of each rule's antecedent and consequent, and its count."""
        cdef Walk walk = Walk(Buffer(NULL, 0, 0), 0, 0, NULL, 0, 0, 0)
        cdef int64_t number, first = sets.start, stop = sets.stop
        try:
            with nogil:
                for number in range(first, stop):
                    self.lattice.prefetch_subsets(min(number + 2, stop - 1))
                    self.lattice.take(&walk, number)
                    self.grow(&walk, 0, walk.size, min(self.max_consequent, walk.size - 1))
            self.poll(&walk)
            return as_array(&walk.rules, np.int32).reshape(-1, 3)
        finally:
            free(walk.rules.data)

    cdef int poll(self, Walk* walk) except -1 with gil:
        self.total += walk.rules.used // sizeof(Rule) - walk.n_counted
        walk.n_counted, walk.n_steps = walk.rules.used // sizeof(Rule), 0
        if self.total > self.limit:
            raise self.refusal
        PyErr_CheckSignals()
        checkpoint()
        return 0

    cdef int grow(self, Walk* walk, uint64_t moved, int32_t stop, int64_t room) except -1 nogil:
        """Move each member before `stop` to the consequent. Confidence can only fall by that."""
        cdef int32_t k
        cdef uint64_t key
        cdef Slot* left
        cdef Slot* right
        walk.n_steps += stop
        if walk.n_steps > POLL:
            self.poll(walk)
        for k in range(stop if room else 0):
            key = moved + self.lattice.item_keys[walk.members[k]]
            left = self.lattice.find(walk.key - key)
            if <double>walk.count / left.count < self.min_confidence:
                continue
            right = self.lattice.find(key)
            if walk.count * self.n_baskets / (<double>left.count * right.count) >= self.min_lift:
                (<Rule*>extend(&walk.rules, sizeof(Rule)))[0] = Rule(
                    left.number, right.number, walk.count
                )
            if room > 1:
                self.grow(walk, key, k, room - 1)
        return 0
