from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from .._core._buffers cimport Buffer
from .._core._team cimport Team
from ._columns cimport Column
from ._nodes cimport Record
from ._splits cimport Split


# A node that may yet be split. Its rows are numbers `start` to `stop` in leaf order.
cdef struct Node:
    int32_t number, start, stop, depth
    uint64_t seed
    # Monotonic constraints keep the node's value between these.
    double lower, upper
    Split split


cdef class Grower:
    cdef:
        list held
        Team team
        int seat
        const Column* columns
        const int8_t* signs
        int32_t n_features, value_width, set_width
        int32_t max_depth, min_split_rows, min_leaf_rows, max_leaves, max_features
        int32_t n_leaves
        int64_t unpolled_work
        Buffer records, values, sets, frontier

    cdef int begin(self, Node* root, int32_t n_rows, uint64_t seed) except -1 nogil
    cdef int add_node(self, Node* node) except -1 nogil
    cdef Record* record(self, int32_t number) noexcept nogil
    cdef double* add_value(self, int32_t number) except NULL nogil
    cdef bint may_split(self, const Node* node) noexcept nogil
    cdef int push(self, const Node* node) except -1 nogil
    cdef void pop(self, Node* node) noexcept nogil
    cdef int drain(self) except -1 nogil
    cdef int expand(self, Node* parent) except -1 nogil
    cdef int divide(self, Node* parent, Node* left, Node* right) except -1 nogil
    cdef int count_work(self, int64_t n_cells) except -1 nogil
    cdef dict packed(self, bint keeps_inner)
