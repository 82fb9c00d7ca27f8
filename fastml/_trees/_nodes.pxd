from libc.stdint cimport int32_t, uint8_t

cdef enum:
    SET_BYTES = 32


cdef struct Record:
    double threshold, weight, impurity
    # A leaf has no children: `left` is negative.
    int32_t left, right, feature, count
    # The row of sets that holds the ranks which go right whatever the threshold.
    int32_t rule
    # A row of values, or the complement of the only class in the node.
    int32_t value_row


cdef struct Tables:
    const Record* records
    const double* values
    const uint8_t* sets
    Py_ssize_t n_records, value_width, set_stride, set_width


cdef dict pack_tables(Tables tables, bint keeps_inner)
