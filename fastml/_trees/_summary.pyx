"""What a node's targets amount to: its value, its cost, and samples that are quick to search."""

cimport cython
from libc.math cimport fabs
from libc.string cimport memset

from .._core._buffers cimport hold
from ._criteria cimport (
    ABSOLUTE_ERROR,
    COUNT,
    ENTROPY,
    GINI,
    LABEL,
    OWN,
    POISSON,
    ROW,
    SCALAR,
    SCALAR_WIDTH,
    SQUARED_ERROR,
    SUMS,
    TABULATED,
    WEIGHT,
    add_sample,
    side_costs,
)

import numpy as np

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
}
_ENTROPIES = np.arange(TABULATED) * np.log2(np.maximum(np.arange(TABULATED), 1))

# Gains closer than this, as a share of the terms that they are computed from, are equal.
cdef double TIE = 1e-13


@cython.final
cdef class Summary:
    """Memory for describing one node at a time."""

    def __init__(self, targets):
        cdef Contest* blank = &self.blank
        n_rows, blank.n_outputs = targets.values.shape
        self.held, self.value_width = [], targets.width
        blank.criterion, blank.n_classes = CRITERIA[targets.criterion], targets.n_classes
        blank.shape = LABEL if blank.n_classes else SCALAR
        if blank.criterion == ABSOLUTE_ERROR:
            self.medians = Medians(targets.values, targets.ranks)
        elif blank.n_outputs > 1 or blank.criterion == POISSON:
            blank.shape = ROW
        blank.width = SCALAR_WIDTH if blank.shape == SCALAR else SUMS + self.value_width
        blank.targets = <double*>hold(self.held, targets.values)
        blank.entropies = <double*>hold(self.held, _ENTROPIES)
        self.samples = <Sample*>hold(self.held, np.empty((n_rows, 2)))
        self.total = <double*>hold(self.held, np.empty(4 * (SUMS + self.value_width)))
        self.means = self.total + SUMS + self.value_width
        self.slots = self.means + SUMS + self.value_width
        self.value = self.slots + SUMS + self.value_width
        blank.total, blank.means = self.total, self.means

    cdef void describe(
        self, Contest* contest, const Sample* by_row, const int32_t* rows, Py_ssize_t n
    ) noexcept nogil:
        """Find the weight, value and cost of some rows."""
        cdef Py_ssize_t i
        for i in range(0 if self.blank.shape == LABEL else n):
            self.samples[i] = by_row[rows[i]]
        contest.shape, contest.width = self.blank.shape, self.blank.width
        contest.total, contest.means = self.total, self.means
        self.only_class, self.unit, self.total[COUNT] = -1, 1, n
        if contest.shape == LABEL:
            self._of_labels(contest, by_row, rows, n)
        elif contest.shape == ROW:
            self._of_rows(contest, n)
        else:
            self._of_numbers(contest, n)
        if self.medians is not None:
            contest.cost = self.medians.describe(rows, self.samples, n, self.value)
            contest.tolerance, self.is_pure = 10 * TIE * contest.cost, contest.cost == 0
        self.weight, self.cost = self.total[WEIGHT], contest.cost

    cdef void _of_numbers(self, Contest* contest, Py_ssize_t n) noexcept nogil:
        cdef:
            Sample* samples = self.samples
            # Summing about one of the targets keeps the mean of equal ones exact.
            double origin = samples[0].target, weight = 0, total = 0, squares = 0, shift
            Py_ssize_t i
        for i in range(n):
            weight += samples[i].weight
            total += samples[i].weight * (samples[i].target - origin)
        shift = total / weight
        for i in range(n):
            samples[i].target = samples[i].target - origin - shift
            squares += samples[i].weight * samples[i].target * samples[i].target
        self.total[WEIGHT], self.total[OWN], self.total[SUMS] = weight, squares, 0
        self.value[0] = self.means[0] = origin + shift
        contest.cost, contest.tolerance, self.is_pure = squares, 10 * TIE * squares, squares == 0

    cdef void _of_labels(
        self, Contest* contest, const Sample* by_row, const int32_t* rows, Py_ssize_t n
    ) noexcept nogil:
        cdef:
            Sample* samples = self.samples
            Sample sample
            double* sums = self.total + SUMS
            double* value = self.value
            double* slots = self.slots
            double weight = 0, first = 0, second = 0, own
            Py_ssize_t i, k, n_classes = contest.n_classes, n_present = 0
        memset(value, 0, n_classes * sizeof(double))
        if n_classes == 2:
            for i in range(n):
                samples[i] = sample = by_row[rows[i]]
                own = sample.weight * sample.target
                first, second = first + (sample.weight - own), second + own
            value[0], value[1] = first, second
        else:
            for i in range(n):
                samples[i] = sample = by_row[rows[i]]
                value[<Py_ssize_t>sample.target] += sample.weight
        # Keep only the classes that are present, since few are in most nodes.
        for k in range(n_classes):
            sums[n_present] = own = value[k]
            slots[k] = n_present
            n_present += own > 0
        for k in range(n_present):
            weight += sums[k]
        self.total[WEIGHT], self.total[OWN] = weight, 0
        contest.width, contest.cost, self.is_pure = SUMS + n_present, 0, n_present == 1
        if self.is_pure:
            self.only_class = <int32_t>samples[0].target
            return
        for k in range(n_classes):
            value[k] /= weight
        contest.cost = side_costs(contest, self.total).left
        contest.tolerance = TIE * weight

    cdef void _of_rows(self, Contest* contest, Py_ssize_t n) noexcept nogil:
        cdef:
            const Sample* samples = self.samples
            Py_ssize_t n_outputs = contest.n_outputs, i, k
            const double* first = contest.targets + <Py_ssize_t>samples[0].target * n_outputs
            const double* row
            double weight = 0, scale = 0
        self.is_pure = True
        memset(self.means, 0, n_outputs * sizeof(double))
        for i in range(n):
            row = contest.targets + <Py_ssize_t>samples[i].target * n_outputs
            weight += samples[i].weight
            for k in range(n_outputs):
                self.means[k] += samples[i].weight * (row[k] - first[k])
                self.is_pure &= row[k] == first[k]
        for k in range(n_outputs):
            self.means[k] = self.value[k] = first[k] + self.means[k] / weight
        memset(self.total, 0, contest.width * sizeof(double))
        for i in range(n):
            add_sample(contest, ROW, self.total, samples[i])
        for k in range(self.value_width):
            scale += fabs(self.total[SUMS + k])
            if contest.n_classes:
                self.value[k] = self.total[SUMS + k] / weight
        contest.cost = 0 if self.is_pure else side_costs(contest, self.total).left
        if not (contest.n_classes or contest.criterion == POISSON):
            scale = 10 * contest.cost
        contest.tolerance = TIE * scale

    cdef void prepare(self, Contest* contest, Py_ssize_t n) noexcept nogil:
        """Recode the labels of the node described last, which is about to be searched."""
        if contest.shape != LABEL:
            return
        cdef Sample* samples = self.samples
        cdef double share = 0
        cdef Py_ssize_t i
        if contest.width == SUMS + 2 and contest.criterion == GINI:
            self.means[0] = share = self.total[SUMS + 1] / self.weight
            contest.cost = self.total[OWN] = share * self.total[SUMS]
            contest.shape, contest.width, self.total[SUMS], self.unit = SCALAR, SCALAR_WIDTH, 0, 2
            contest.tolerance = 10 * TIE * contest.cost
        if contest.n_classes == 2:
            for i in range(n):
                samples[i].target -= share
        else:
            for i in range(n):
                samples[i].target = self.slots[<Py_ssize_t>samples[i].target] - share
