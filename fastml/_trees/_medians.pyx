"""Splits by absolute error, whose cost follows from no fixed set of sums.

The node's rows are linked in the order of their targets. Rows are unlinked one by one
in the order of a column, while a pointer follows the weighted median of the rest.
About a median m they cost sum(s w y) - m sum(s w), where s is 1 from m up and -1 below.
"""

from libc.math cimport fabs
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from .._core._buffers cimport hold
from ._columns cimport gather_ranks
from ._criteria cimport SCALAR, SCALAR_WIDTH, add_sample, offer
from ._cuts cimport FEW_ROWS, PLACE_BITS, order_few

import numpy as np


cdef class Medians:
    """Memory for one thread, given targets as (rows, outputs) and their ranks transposed."""

    def __init__(self, targets, target_ranks):
        self.held = []
        self.n_rows, self.n_outputs = n, n_outputs = targets.shape
        self.targets = <double*>hold(self.held, targets)
        self.target_ranks = <int32_t*>hold(self.held, target_ranks)
        self.own.links = <Link*>hold(self.held, np.empty((n_outputs, n, 3)))
        self.own.places = <int32_t*>hold(self.held, np.empty((n_outputs, n), np.int32))
        self.links = <Link*>hold(self.held, np.empty((n + 2, 3))) + 1
        self.order = <int32_t*>hold(self.held, np.empty(3 * n, np.int32))
        self.spare, self.keys = self.order + self.n_rows, self.order + 2 * self.n_rows
        self.costs = <double*>hold(self.held, np.empty(n + 1))

    cdef int32_t* _sort(self, const int32_t* keys, Py_ssize_t n, Span span) noexcept nogil:
        """Return places in the order of their keys, by counting a byte at a time."""
        cdef:
            int32_t* order = self.order
            int32_t* spare = self.spare
            int32_t[257] starts
            int32_t reach = span.high - span.low, digit
            int shift = 0
            Py_ssize_t i
        if n <= FEW_ROWS and reach <= INT32_MAX >> PLACE_BITS:
            order_few(keys, n, span.low, order)
            return order
        for i in range(n):
            order[i] = i
        while shift < 32 and reach >> shift:
            memset(starts, 0, sizeof(starts))
            for i in range(n):
                starts[((keys[i] - span.low) >> shift & 255) + 1] += 1
            for i in range(min(reach >> shift, 255)):
                starts[i + 1] += starts[i]
            for i in range(n):
                digit = (keys[order[i]] - span.low) >> shift & 255
                spare[starts[digit]] = order[i]
                starts[digit] += 1
            order, spare, shift = spare, order, shift + 8
        return order

    cdef double describe(
        self, const int32_t* rows, const Sample* samples, Py_ssize_t n, double* medians
    ) noexcept nogil:
        """Take on a node, write its medians, and return its cost."""
        cdef:
            double cost = 0, half = 0, below
            Py_ssize_t k, i, middle
            int32_t* order
            Link* links
            Span span
        self.node = self.own
        for i in range(n):
            half += samples[i].weight / 2
        for k in range(self.n_outputs):
            span = gather_ranks(self.target_ranks + k * self.n_rows, rows, n, self.keys)
            order, links = self._sort(self.keys, n, span), self.own.links + k * self.n_rows
            for i in range(n):
                self.own.places[k * self.n_rows + order[i]] = i
                links[i].sample.weight = samples[order[i]].weight
                links[i].sample.target = self.targets[rows[order[i]] * self.n_outputs + k]
                links[i].before, links[i].after = i - 1, i + 1
            middle, below = 0, links[0].sample.weight
            while below < half * (1 - 1e-13) and middle < n - 1:
                middle += 1
                below += links[middle].sample.weight
            medians[k] = links[middle].sample.target
            if below <= half * (1 + 1e-13) and middle < n - 1:
                medians[k] = (medians[k] + links[middle + 1].sample.target) / 2
            for i in range(n):
                links[i].sample.target -= medians[k]
                cost += links[i].sample.weight * fabs(links[i].sample.target)
        return cost

    cdef void _add_costs(
        self, Py_ssize_t output, const int32_t* order, Py_ssize_t n, bint of_left
    ) noexcept nogil:
        """Add to `costs[i]` the cost of `order[:i]`, or of `order[i:]`."""
        cdef:
            const int32_t* places = self.node.places + output * self.n_rows
            Link* links = self.links
            # The weights and totals of the rows from the median up, less those below it.
            double weight = 0, total = 0, sign
            int32_t median = 0, gone
            Py_ssize_t step
            Sample sample
        memcpy(links, self.node.links + output * self.n_rows, n * sizeof(Link))
        links[n].before = n - 1
        for step in range(n):
            weight += links[step].sample.weight
            total += links[step].sample.weight * links[step].sample.target
        for step in range(1, n):
            gone = places[order[n - step if of_left else step - 1]]
            sample, sign = links[gone].sample, 2 * (gone >= median) - 1
            weight -= sign * sample.weight
            total -= sign * sample.weight * sample.target
            links[links[gone].before].after = links[gone].after
            links[links[gone].after].before = links[gone].before
            if gone == median:
                median = links[gone].after
            while (weight < 0 or median == n) and links[median].before >= 0:
                median = links[median].before
                weight += 2 * links[median].sample.weight
                total += 2 * links[median].sample.weight * links[median].sample.target
            while weight > 2 * links[median].sample.weight and links[median].after < n:
                weight -= 2 * links[median].sample.weight
                total -= 2 * links[median].sample.weight * links[median].sample.target
                median = links[median].after
            self.costs[n - step if of_left else step] += (
                total - weight * links[median].sample.target
            )

    cdef void search(self, Contest* contest, Run run, Span span) noexcept nogil:
        """Offer every cut of `run`, which must be the whole node."""
        cdef:
            int32_t* order = self._sort(run.ranks, run.n, span)
            double[SCALAR_WIDTH] left
            double gain
            Py_ssize_t i
        memset(left, 0, sizeof(left))
        memset(self.costs, 0, run.n * sizeof(double))
        for i in range(self.n_outputs):
            self._add_costs(i, order, run.n, True)
            self._add_costs(i, order, run.n, False)
        for i in range(1, run.n):
            add_sample(contest, SCALAR, left, run.samples[order[i - 1]])
            gain = contest.cost - self.costs[i]
            if gain >= contest.bar and run.ranks[order[i - 1]] != run.ranks[order[i]]:
                offer(contest, left, run.ranks[order[i - 1]], gain)
