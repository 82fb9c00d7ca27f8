"""Growing a complete k-d tree in place. Node i has children 2i and 2i + 1; 1 is the root.

Splits are at the median of a sample, which takes one pass instead of quickselect's
three. The depth is fixed beforehand, so no input can make the build quadratic.
"""

from cython cimport floating
from libc.math cimport INFINITY, nextafter, nextafterf, sqrt
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

cpdef enum:
    # The box of node i is boxes[i // FAN, feature, LOW or HIGH, i % FAN].
    FAN = 8
    LOW = 0
    HIGH = 1

cdef enum:
    MOST_SAMPLES = 127
    SWAP_BATCH = 256


cdef inline Py_ssize_t first_leaf(Py_ssize_t node, Py_ssize_t n_leaves) noexcept nogil:
    while node < n_leaves:
        node *= 2
    return node - n_leaves


cdef inline Py_ssize_t last_leaf(Py_ssize_t node, Py_ssize_t n_leaves) noexcept nogil:
    while node < n_leaves:
        node = 2 * node + 1
    return node - n_leaves


cdef inline Py_ssize_t choose_split(
    floating[:, ::1] points, Py_ssize_t start, Py_ssize_t stop, floating* median
) except -1 nogil:
    """Return the feature that varies most in a sample, and set its median."""
    cdef:
        Py_ssize_t size = stop - start, feature = 0, i, j
        int n_samples = min(<int>(0.5 * sqrt(size)) + 9, MOST_SAMPLES) | 1, rank
        Py_ssize_t[MOST_SAMPLES] picks
        floating[MOST_SAMPLES] sample
        uint64_t phase = start
        double total, squares, offset, spread, widest = -1

    # Golden-ratio steps cover the range evenly and fall in step with no period.
    for i in range(n_samples):
        phase += 0x9E3779B97F4A7C15ULL
        picks[i] = start + <Py_ssize_t>(<int64_t>(phase >> 11) * (size / 2.0 ** 53))
    for j in range(points.shape[0]):
        total = squares = 0
        for i in range(n_samples):
            offset = <double>points[j, picks[i]] - points[j, start]
            total += offset
            squares += offset * offset
        spread = squares * n_samples - total * total
        if spread > widest:
            widest, feature = spread, j
    for i in range(n_samples):
        sample[i] = points[feature, picks[i]]
    median[0] = -INFINITY
    for i in range(n_samples):
        rank = 0
        for j in range(n_samples):
            rank += sample[j] < sample[i]
        median[0] = max(median[0], sample[i] if 2 * rank < n_samples else median[0])
    return feature


cdef inline Py_ssize_t partition(
    floating[:, ::1] points,
    int64_t[::1] ids,
    Py_ssize_t feature,
    floating pivot,
    Py_ssize_t start,
    Py_ssize_t stop,
) except -1 nogil:
    """Move the points below `pivot` to the front, and return where they end.

    Strays on both sides are listed first, so that no branch depends on the data.
    """
    cdef:
        Py_ssize_t cut = start, left = start, right, n_strays, n_partners, i, j
        Py_ssize_t[SWAP_BATCH] strays, partners
        int n_below

    for i in range(start, stop, 65536):
        n_below = 0
        for j in range(i, min(i + 65536, stop)):
            n_below += points[feature, j] < pivot
        cut += n_below
    right = cut
    while left < cut:
        n_strays = n_partners = 0
        while left < cut and n_strays < SWAP_BATCH:
            strays[n_strays] = left
            n_strays += not points[feature, left] < pivot
            left += 1
        while n_partners < n_strays:
            partners[n_partners] = right
            n_partners += points[feature, right] < pivot
            right += 1
        for j in range(points.shape[0]):
            for i in range(n_strays):
                points[j, strays[i]], points[j, partners[i]] = (
                    points[j, partners[i]], points[j, strays[i]]
                )
        for i in range(n_strays):
            ids[strays[i]], ids[partners[i]] = ids[partners[i]], ids[strays[i]]
    return cut


def split_nodes(
    floating[:, ::1] points,
    int64_t[::1] ids,
    int64_t[::1] starts,
    int64_t[::1] features,
    floating[::1] thresholds,
    Py_ssize_t top,
    int n_levels,
):
    """Split `n_levels` levels from node `top` down, and set their leaves' `starts`."""
    cdef:
        Py_ssize_t n_leaves = starts.shape[0] - 1, node = top, start, stop, cut, middle
        Py_ssize_t first_unsplit = top << n_levels
        floating pivot = 0, above

    with nogil:
        while n_levels:
            start = starts[first_leaf(node, n_leaves)]
            cut = stop = starts[last_leaf(node, n_leaves) + 1]
            if stop > start:
                features[node] = choose_split(points, start, stop, &pivot)
                thresholds[node] = pivot
                cut = partition(points, ids, features[node], pivot, start, stop)
            middle = (start + stop) // 2
            if 3 * (cut - start) < stop - start:
                # Many points may equal the pivot: share them between the sides.
                if floating is float:
                    above = nextafterf(pivot, INFINITY)
                else:
                    above = nextafter(pivot, INFINITY)
                cut = min(partition(points, ids, features[node], above, cut, stop), middle)
            starts[first_leaf(2 * node + 1, n_leaves)] = cut
            # Depth first, so that a subtree is finished while it is in the cache.
            if 2 * node < first_unsplit:
                node *= 2
                continue
            while node != top and node & 1:
                node >>= 1
            if node == top:
                break
            node += 1


def bound_nodes(
    floating[:, ::1] points,
    int64_t[::1] ids,
    int64_t[::1] starts,
    floating[:, :, :, ::1] boxes,
    int64_t[::1] least_ids,
    Py_ssize_t top,
    int n_levels,
):
    """Set the box and lowest id of each node in `n_levels` levels from `top` down."""
    cdef:
        Py_ssize_t n_leaves = starts.shape[0] - 1, level, node, start, stop, i, j
        floating low, high
        int64_t least

    with nogil:
        for level in range(n_levels - 1, -1, -1):
            for node in range(top << level, (top + 1) << level):
                if node >= n_leaves:
                    start, stop = starts[node - n_leaves], starts[node - n_leaves + 1]
                else:
                    start, stop = 2 * node, 2 * node + 2
                for j in range(points.shape[0]):
                    low, high = INFINITY, -INFINITY
                    if node >= n_leaves:
                        for i in range(start, stop):
                            low, high = min(low, points[j, i]), max(high, points[j, i])
                    else:
                        for i in range(start, stop):
                            low = min(low, boxes[i // FAN, j, LOW, i % FAN])
                            high = max(high, boxes[i // FAN, j, HIGH, i % FAN])
                    boxes[node // FAN, j, LOW, node % FAN] = low
                    boxes[node // FAN, j, HIGH, node % FAN] = high
                least = INT64_MAX
                for i in range(start, stop):
                    least = min(least, ids[i] if node >= n_leaves else least_ids[i])
                least_ids[node] = least
