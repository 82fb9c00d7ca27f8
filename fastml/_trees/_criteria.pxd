# The statistics of a set of rows, what they cost, and the contest between splits.
#
# The cost of a set is its weight times its impurity, summed over outputs. A split gains
# the node's cost less those of its two sides. No set costs less than its parts together.

from libc.math cimport log, log2
from libc.stdint cimport int32_t

from ._splits cimport Split

cdef enum Criterion:
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR

# What the `target` of a sample is.
cdef enum Shape:
    # A number less the node's mean. Gini on two classes is squared error on 0 and 1.
    SCALAR
    # One of the classes present in the node.
    LABEL
    # A row of the table of targets.
    ROW

# The places of statistics. OWN is the part of the cost that adds up row by row.
cdef enum:
    COUNT, OWN, WEIGHT, SUMS
    SCALAR_WIDTH = 4
    TABULATED = 4096


cdef struct Sample:
    double weight, target


# A node as the search sees it, and the best split so far.
cdef struct Contest:
    Criterion criterion
    Shape shape
    Py_ssize_t width, n_outputs, n_classes
    const double* targets
    const double* means
    const double* total
    # x log2 x of whole numbers below TABULATED.
    const double* entropies
    double cost, tolerance, min_rows, min_weight, lower, upper
    # Whether every split is allowed. If so, rows are counted only where bins need it.
    bint is_free
    # The column under way.
    int32_t feature, sign
    bint is_missing_left
    double charge
    # Only a gain above `bar` is worth offering.
    double bar
    Split best


cdef inline void add_deviations(
    const double* targets, const double* means, Py_ssize_t n, double weight, double* stats
) noexcept nogil:
    # In pairs, which fill a vector and do not wait for each other's squares.
    cdef double first, second, evens = 0, odds = 0
    cdef Py_ssize_t k
    for k in range(0, n - 1, 2):
        first, second = targets[k] - means[k], targets[k + 1] - means[k + 1]
        stats[SUMS + k] += weight * first
        stats[SUMS + k + 1] += weight * second
        evens, odds = evens + first * first, odds + second * second
    if n & 1:
        first = targets[n - 1] - means[n - 1]
        stats[SUMS + n - 1] += weight * first
        evens += first * first
    stats[OWN] += weight * (evens + odds)


cdef inline void add_row(const Contest* contest, double* stats, Sample sample) noexcept nogil:
    cdef const double* targets = contest.targets + <Py_ssize_t>sample.target * contest.n_outputs
    cdef Py_ssize_t k
    if contest.n_classes:
        for k in range(contest.n_outputs):
            stats[SUMS + k * contest.n_classes + <Py_ssize_t>targets[k]] += sample.weight
    elif contest.criterion == SQUARED_ERROR:
        add_deviations(targets, contest.means, contest.n_outputs, sample.weight, stats)
    else:
        for k in range(contest.n_outputs):
            if targets[k] > 0:
                stats[SUMS + k] += sample.weight * targets[k]
                stats[OWN] += sample.weight * targets[k] * log(targets[k] / contest.means[k])


cdef inline void add_sample(
    const Contest* contest, Shape shape, double* stats, Sample sample
) noexcept nogil:
    cdef double amount
    stats[COUNT] += 1
    stats[WEIGHT] += sample.weight
    if shape == SCALAR:
        amount = sample.weight * sample.target
        stats[OWN] += amount * sample.target
        stats[SUMS] += amount
    elif shape == LABEL:
        stats[SUMS + <Py_ssize_t>sample.target] += sample.weight
    else:
        add_row(contest, stats, sample)


cdef inline void add_stats(
    double* out, const double* first, const double* second, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(width):
        out[k] = first[k] + second[k]


cdef inline double entropy_term(const Contest* contest, double weight) noexcept nogil:
    if 0 <= weight < TABULATED and weight == <int>weight:
        return contest.entropies[<int>weight]
    return weight * log2(weight) if weight > 0 else 0


cdef inline double poisson_term(double total, double expected) noexcept nogil:
    return total * log(total / expected) if total > 0 and expected > 0 else 0


cdef struct Costs:
    double left, right


cdef inline Costs side_costs(const Contest* contest, const double* left) noexcept nogil:
    """Return the cost of the rows in `left`, and of the node's other rows."""
    cdef:
        const double* total = contest.total
        double weight = left[WEIGHT], other = total[WEIGHT] - weight, near = 0, far = 0, rest
        Costs costs = Costs(left[OWN], total[OWN] - left[OWN])
        Py_ssize_t k
    if contest.criterion == ENTROPY:
        for k in range(SUMS, contest.width):
            near += entropy_term(contest, left[k])
            far += entropy_term(contest, total[k] - left[k])
        costs.left = contest.n_outputs * entropy_term(contest, weight)
        costs.right = contest.n_outputs * entropy_term(contest, other)
    elif contest.criterion == POISSON:
        for k in range(SUMS, contest.width):
            near += poisson_term(left[k], weight * contest.means[k - SUMS])
            far += poisson_term(total[k] - left[k], other * contest.means[k - SUMS])
    else:
        for k in range(SUMS, contest.width):
            rest = total[k] - left[k]
            near += left[k] * left[k]
            far += rest * rest
        near = near / weight if weight > 0 else 0
        far = far / other if other > 0 else 0
        if contest.shape != SCALAR and contest.criterion == GINI:
            costs = Costs(contest.n_outputs * weight, contest.n_outputs * other)
    # Rounding can leave a side of almost no weight with a cost below zero.
    return Costs(max(costs.left - near, 0), max(costs.right - far, 0))


cdef inline double scalar_gain(double weight, double total, double whole) noexcept nogil:
    """Return the gain of a left side with this `weight` and `total`, in a node of `whole`."""
    return total / weight * (total / (whole - weight)) * whole if weight < whole else 0


cdef inline double gain_of(const Contest* contest, const double* left) noexcept nogil:
    if contest.shape == SCALAR:
        return scalar_gain(left[WEIGHT], left[SUMS], contest.total[WEIGHT])
    cdef Costs costs = side_costs(contest, left)
    return contest.cost - costs.left - costs.right


cdef inline bint is_allowed(
    const Contest* contest, const double* left, Split* split
) noexcept nogil:
    """Tell whether a split keeps to the limits, and set the values of its sides."""
    cdef const double* total = contest.total
    cdef double other = total[WEIGHT] - left[WEIGHT], origin = 0
    cdef Py_ssize_t k, last = contest.width - 1
    if contest.is_free:
        return True
    if min(left[COUNT], total[COUNT] - left[COUNT]) < contest.min_rows:
        return False
    if contest.min_weight > 0 and min(left[WEIGHT], other) < contest.min_weight:
        return False
    if contest.criterion == POISSON:
        for k in range(SUMS, contest.width):
            if left[k] <= 0 or total[k] - left[k] <= 1e-13 * total[k]:
                return False
    if contest.sign == 0:
        return True
    if contest.shape == SCALAR or contest.criterion == SQUARED_ERROR:
        origin = contest.means[0]
    cdef double near = origin + left[last] / left[WEIGHT]
    cdef double far = origin + (total[last] - left[last]) / other
    if not (contest.lower <= near <= contest.upper and contest.lower <= far <= contest.upper):
        return False
    split.left_value, split.right_value = near, far
    return contest.sign * (far - near) >= 0


cdef inline bint offer(
    Contest* contest, const double* left, int32_t cut, double gain
) noexcept nogil:
    """Make a split the best if it wins. Of equal ones, the first column and cut win."""
    cdef Split* best = &contest.best
    cdef Split values
    cdef double score = gain - contest.charge
    cdef bint is_earlier = (
        best.feature == contest.feature
        and best.missing_goes_right != contest.is_missing_left
        and cut < best.cut
    )
    if not score > best.score + (-contest.tolerance if is_earlier else contest.tolerance):
        return False
    values.left_value = values.right_value = 0
    if not is_allowed(contest, left, &values):
        return False
    best.gain, best.score, best.feature, best.cut = gain, score, contest.feature, cut
    best.left_value, best.right_value = values.left_value, values.right_value
    best.is_nominal, best.missing_goes_right = False, not contest.is_missing_left
    best.right_is_heavier = 2 * left[WEIGHT] <= contest.total[WEIGHT] * (1 + 1e-12)
    contest.bar = gain + contest.tolerance
    return True
