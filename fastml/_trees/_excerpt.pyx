"""A compact copy of a node's rows, on which its subtree grows.

Deep in a large tree, every rank that is read would otherwise miss the cache.
"""

from libc.stdint cimport uint8_t

from .._core._buffers cimport hold
from ._columns cimport gather_dense

import numpy as np

cdef enum:
    # Smaller tables stay in the cache as they are.
    FEWEST_CELLS = 1 << 19
    MOST_CELLS = 1 << 21
    # Sparser rows than one in so many have a cache line each.
    SPARSENESS = 8
    # A copy reads all columns, which a subtree repays only if it searches enough of them.
    LEAST_SEARCHED_SHARE = 8


cdef class Excerpt:
    """Room for `room` rows of dense columns. That is 0 where a copy would not pay."""

    def __init__(self, ranking, Py_ssize_t max_features):
        self.held, self.n_features = [], len(ranking.columns)
        if (
            ranking.is_sparse
            or ranking.n_rows * self.n_features < FEWEST_CELLS
            or max_features * LEAST_SEARCHED_SHARE < self.n_features
        ):
            return
        self.room = min(ranking.n_rows // SPARSENESS, MOST_CELLS // self.n_features)
        self.ranks = <int32_t*>hold(self.held, np.empty(self.room * self.n_features, np.int32))
        self.columns = <Column*>hold(self.held, ranking.columns.copy())
        self.by_row = <Sample*>hold(self.held, np.empty((self.room, 2)))

    cdef void take(
        self, const Column* columns, const Sample* by_row, int32_t* rows, Py_ssize_t n
    ) noexcept nogil:
        """Copy some rows, and give them their numbers in the copy."""
        cdef int32_t* ranks = self.ranks
        cdef uint8_t* narrow
        cdef Py_ssize_t i, j
        for j in range(self.n_features):
            gather_dense(&columns[j], rows, n, ranks)
            self.columns[j].ranks, narrow = ranks, <uint8_t*>ranks
            if columns[j].rank_bytes == 1:
                for i in range(n):
                    narrow[i] = ranks[i]
                ranks += (n + 3) // 4
            else:
                self.columns[j].rank_bytes = 4
                ranks += n
        for i in range(n):
            self.by_row[i], rows[i] = by_row[rows[i]], i
