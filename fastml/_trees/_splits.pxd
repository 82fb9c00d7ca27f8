# What a split is, and the rules for splitting a column by sets of its levels.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from ._nodes cimport SET_BYTES

cdef enum:
    # Counting the pooled level.
    FEW_LEVELS = 33


cdef struct Split:
    # `score` is the gain less the charge for many levels. Splits compete on it.
    double gain, score, threshold, left_value, right_value
    # Ranks up to `cut` go left. A negative `feature` means that there is no split.
    int32_t feature, cut
    bint is_nominal, missing_goes_right, right_is_heavier
    uint8_t[SET_BYTES] right_levels


cdef inline void clear_split(Split* split) noexcept nogil:
    split.feature, split.gain, split.score = -1, -INFINITY, -INFINITY


cdef inline bint holds(const uint8_t* levels, int32_t level) noexcept nogil:
    return levels[level >> 3] >> (level & 7) & 1


cdef inline void reset_levels(Split* split) noexcept nogil:
    """Send every level to the heavier side, where those that the node lacks will stay."""
    split.is_nominal, split.threshold = True, INFINITY
    memset(split.right_levels, 255 * split.right_is_heavier, SET_BYTES)


cdef inline void send_level(Split* split, int32_t level, bint goes_right) noexcept nogil:
    split.right_levels[level >> 3] &= ~(1 << (level & 7))
    split.right_levels[level >> 3] |= goes_right << (level & 7)


cdef inline double charge_for_levels(
    int32_t n_levels, int32_t n_present, double noise
) noexcept nogil:
    """Return about what a column with so many levels would gain if it were noise."""
    return (n_present - 2) * noise if n_levels > FEW_LEVELS else 0


cdef inline void sort_levels(int32_t* levels, int32_t n, const double* keys) noexcept nogil:
    """Sort levels by their keys, and equal ones by number."""
    cdef int32_t i, j, level
    for i in range(1, n):
        level, j = levels[i], i
        while j and (
            keys[levels[j - 1]] > keys[level]
            or keys[levels[j - 1]] == keys[level] and levels[j - 1] > level
        ):
            levels[j] = levels[j - 1]
            j -= 1
        levels[j] = level


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    """Return the next 64 bits of a SplitMix stream (Steele, Lea and Flood, 2014)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (state[0] ^ state[0] >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline int32_t draw(int32_t* pool, int32_t n_drawn, int32_t n, uint64_t* state) noexcept nogil:
    """Swap a random one of `pool[n_drawn:n]` to `pool[n_drawn]`. Return where it was."""
    cdef int32_t place = n_drawn + ((next_random(state) >> 32) * (n - n_drawn) >> 32)
    pool[n_drawn], pool[place] = pool[place], pool[n_drawn]
    return place
