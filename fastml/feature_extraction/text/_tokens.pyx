"""Counting the terms of documents: n-grams of characters, or of runs of two or more letters.

A document's tokens are written in UTF-8 with a space after each, so an n-gram is a stretch of
that. UTF-8 sorts as Python's strings do.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcmp, memmove, memset

from ..._core._buffers cimport Buffer, as_array, extend, renew
from ..._core._lexicon cimport Lexicon

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object)
    Py_ssize_t PyUnicode_GET_LENGTH(object)
    int PyUnicode_KIND(object)
    void* PyUnicode_DATA(object)
    Py_UCS4 PyUnicode_READ(int kind, const void* data, Py_ssize_t index)
    bint Py_UNICODE_ISALNUM(Py_UCS4)
    bint Py_UNICODE_ISSPACE(Py_UCS4)

cdef enum Unit:
    WORD, CHARACTER, CHARACTER_IN_WORD

# Each ASCII character as it is and in lower case, or 0 if it is no part of a word.
cdef char[2][128] LETTERS
for point in range(128):
    is_letter = chr(point).isalnum() or chr(point) == "_"
    LETTERS[0][point], LETTERS[1][point] = point * is_letter, ord(chr(point).lower()) * is_letter


cdef struct Term:
    const char* text
    int64_t length, code


cdef int compare(const void* left, const void* right) noexcept nogil:
    cdef const Term* a = <const Term*>left
    cdef const Term* b = <const Term*>right
    return memcmp(a.text, b.text, min(a.length, b.length)) or (1 if a.length > b.length else -1)


cdef int by_column(const void* left, const void* right) noexcept nogil:
    return 1 if (<const double*>left)[0] > (<const double*>right)[0] else -1


cdef inline Py_ssize_t write_utf8(unsigned int point, char* out) noexcept:
    cdef int k, n_more = 1 + (point >= 0x800) + (point >= 0x10000)
    out[0] = (0xFF80 >> n_more & 0xFF) | point >> 6 * n_more
    for k in range(n_more):
        out[k + 1] = 0x80 | point >> 6 * (n_more - 1 - k) & 0x3F
    return n_more + 1


cdef class Tally:
    """The counts of codes in each document so far."""

    cdef Buffer indptr, codes, counts, places
    cdef int64_t first

    def __cinit__(self):
        (<int64_t*>extend(&self.indptr, 8))[0] = 0

    def __dealloc__(self):
        free(self.indptr.data)
        free(self.codes.data)
        free(self.counts.data)
        free(self.places.data)

    @cython.final
    cdef inline int count(self, int32_t code) except -1:
        cdef size_t lacking
        if 8 * <size_t>code >= self.places.used:
            lacking = 8 * <size_t>code + 512 - self.places.used
            memset(extend(&self.places, lacking), 0xFF, lacking)
        cdef int64_t* place = <int64_t*>self.places.data + code
        if place[0] >= self.first:
            (<double*>self.counts.data)[place[0]] += 1
        else:
            place[0] = self.codes.used // 4
            (<int32_t*>extend(&self.codes, 4))[0] = code
            (<double*>extend(&self.counts, 8))[0] = 1
        return 0

    cdef int end_document(self) except -1:
        self.first = (<int64_t*>extend(&self.indptr, 8))[0] = self.codes.used // 4
        return PyErr_CheckSignals()

    def arrays(self):
        """Return the counts, the codes, and where each document starts. That uses them up."""
        counts, codes = as_array(&self.counts, np.float64), as_array(&self.codes, np.int32)
        return counts, codes, as_array(&self.indptr, np.int64)


cdef class AnyTerms(Tally):
    """Counts whatever an analyser gives."""

    cdef dict code_of

    def __init__(self):
        self.code_of = {}

    def add(self, documents):
        """Count the terms that each document is a list of."""
        for document in documents:
            for term in document:
                code = self.code_of.get(term)
                if code is None:
                    code = self.code_of[term] = len(self.code_of)
                self.count(code)
            self.end_document()

    @property
    def size(self):
        return len(self.code_of)

    def terms(self, codes):
        """Return the terms with some codes."""
        return np.fromiter(self.code_of, object, len(self.code_of))[codes].tolist()

    def in_order(self, codes):
        """Return some codes, sorted by their terms."""
        return np.array(sorted(codes.tolist(), key=list(self.code_of).__getitem__), np.int64)


@cython.final
cdef class Words(Tally):
    """Counts the n-grams of characters, or of the default tokens that are not stop words."""

    cdef Lexicon lexicon
    cdef Buffer line, starts
    cdef int32_t n_stop_words
    cdef Py_ssize_t shortest, longest
    cdef bint lowers
    cdef Unit unit
    # Once it is closed: each code's column or -1, with a last code for all unknown terms.
    cdef int32_t[::1] columns
    cdef bint is_closed

    def __init__(self, stop_words, Py_ssize_t shortest, Py_ssize_t longest, bint lowers, analyzer):
        self.unit = {"word": WORD, "char": CHARACTER, "char_wb": CHARACTER_IN_WORD}[analyzer]
        self.lexicon, self.lowers = Lexicon(), lowers
        self.shortest, self.longest = shortest, longest
        for word in stop_words:
            if isinstance(word, str) and " " not in word:
                text = word.encode("utf-8", "surrogatepass")
                self.lexicon.code_of(text, len(text))
        self.n_stop_words = self.lexicon.size

    def __dealloc__(self):
        free(self.line.data)
        free(self.starts.data)

    cdef inline int32_t code_of(self, const char* word, Py_ssize_t length) except -1:
        cdef uint64_t key
        if not self.is_closed:
            return self.lexicon.code_of(word, length)
        return (self.lexicon.slot_of(word, length, &key).code or self.lexicon.size + 1) - 1

    cdef Py_ssize_t split(self, document) except -1:
        """Write the tokens and where each starts, and return their number."""
        cdef Py_ssize_t k, size = PyUnicode_GET_LENGTH(document)
        cdef Py_ssize_t at = 0, start = 0, n_letters = 0, n_tokens = 0, step, inside
        cdef int kind = PyUnicode_KIND(document)
        cdef const void* data = PyUnicode_DATA(document)
        cdef char* line = <char*>renew(&self.line, size * (kind + 1) + 2)
        cdef int64_t* starts = <int64_t*>renew(&self.starts, 8 * (size // 3 + 3))
        cdef const char* letters = LETTERS[self.lowers]
        cdef unsigned int point
        cdef bint is_token
        starts[0] = 0
        # Python's strings end in a null, which ends the last token.
        for k in range(size + 1):
            point = PyUnicode_READ(kind, data, k)
            if point < 128:
                line[at] = letters[point]
                step = letters[point] != 0
            else:
                step = write_utf8(point, line + at) if Py_UNICODE_ISALNUM(point) else 0
            # Without branches, since the lengths of words cannot be foreseen.
            is_token = (step == 0) & (n_letters > 1)
            line[at + step] = b" "
            n_tokens += is_token
            inside = -<Py_ssize_t>(step != 0)
            start += (at + 1 - start) & -<Py_ssize_t>is_token
            at = (at + step) & inside | start & ~inside
            starts[n_tokens] = start
            n_letters = (n_letters + 1) & inside
        return n_tokens

    cdef Py_ssize_t count_tokens(self, Py_ssize_t n_tokens) except -1:
        """Count single tokens, close the line up over stop words, and return how many are left."""
        cdef int64_t* starts = <int64_t*>self.starts.data
        cdef Py_ssize_t k, start = 0, length, n_kept = 0
        cdef int32_t code
        for k in range(n_tokens):
            length = starts[k + 1] - start
            code = self.code_of(self.line.data + start, length - 1)
            if code >= self.n_stop_words:
                if self.shortest == 1:
                    self.count(code)
                if n_kept < k and self.longest > 1:
                    memmove(self.line.data + starts[n_kept], self.line.data + start, length)
                starts[n_kept + 1], n_kept = starts[n_kept] + length, n_kept + 1
            start += length
        return n_kept

    cdef int count_stretches(
        self, Py_ssize_t n_units, Py_ssize_t shortest, Py_ssize_t gap
    ) except -1:
        """Count the n-grams of the line, each of whose units ends in `gap` spaces."""
        cdef int64_t* starts = <int64_t*>self.starts.data
        cdef Py_ssize_t n, k
        for n in range(shortest, min(self.longest, n_units) + 1):
            for k in range(n_units - n + 1):
                self.count(
                    self.code_of(self.line.data + starts[k], starts[k + n] - starts[k] - gap)
                )
        return 0

    cdef inline Py_ssize_t append(self, unsigned int point, Py_ssize_t n_units) noexcept:
        """Write a character after so many others, and return how many there are then."""
        cdef int64_t* start = <int64_t*>self.starts.data + n_units
        self.line.data[start[0]] = point
        start[1] = start[0] + (1 if point < 128 else write_utf8(point, self.line.data + start[0]))
        return n_units + 1

    cdef int count_characters(self, document) except -1:
        """A run of white space counts as one space. In words, each has one on either side."""
        cdef Py_ssize_t k, n_units = 0, size = PyUnicode_GET_LENGTH(document)
        cdef int kind = PyUnicode_KIND(document)
        cdef const void* data = PyUnicode_DATA(document)
        cdef unsigned int point
        cdef bint is_space, was_space = False
        renew(&self.line, size * (kind + 1) + 2)
        (<int64_t*>renew(&self.starts, 8 * (size + 3)))[0] = 0
        for k in range(size + (self.unit == CHARACTER_IN_WORD)):
            point = PyUnicode_READ(kind, data, k)
            is_space = k == size or Py_UNICODE_ISSPACE(point)
            if self.unit == CHARACTER:
                n_units = (
                    self.append(32, n_units - 1) if is_space and was_space
                    else self.append(point, n_units)
                )
            elif not is_space:
                n_units = self.append(point, n_units or self.append(32, 0))
            elif n_units:
                n_units = self.append(32, n_units)
                self.count_stretches(n_units, min(self.shortest, n_units), 0)
                n_units = 0
            was_space = is_space
        return self.count_stretches(n_units, self.shortest, 0)

    cdef int count_terms(self, document) except -1:
        if not isinstance(document, str):
            raise TypeError(f"A document must be a string, not {type(document).__name__}.")
        if self.lowers and (self.unit != WORD or not PyUnicode_IS_ASCII(document)):
            document = str.lower(document)
        if self.unit != WORD:
            return self.count_characters(document)
        cdef Py_ssize_t n_tokens = self.count_tokens(self.split(document))
        return self.count_stretches(n_tokens, max(self.shortest, 2), 1)

    def add(self, documents):
        """Count the terms of some strings."""
        for document in documents:
            self.count_terms(document)
            self.end_document()

    def close(self, dict vocabulary):
        """Learn the terms of a vocabulary, and from then on no more."""
        found = {}
        for term, column in vocabulary.items():
            if isinstance(term, str):
                text = term.encode("utf-8", "surrogatepass")
                found[self.lexicon.code_of(text, len(text))] = column
        columns = np.full(self.lexicon.size + 1, -1, np.int32)
        columns[list(found)] = list(found.values())
        self.columns, self.is_closed = columns, True

    def entries(self, document):
        """Return a document's row, as `_plans.py` lays it out. The counter must be closed.

        No Python runs while the tally is in use, so threads can share it.
        """
        self.count_terms(document)
        cdef Py_ssize_t k, size = 0, n_codes = self.codes.used // 4
        cdef double* pairs = <double*>renew(&self.line, 16 * n_codes)
        cdef int32_t code
        for k in range(n_codes):
            code = (<int32_t*>self.codes.data)[k]
            (<int64_t*>self.places.data)[code] = -1
            pairs[size], pairs[size + 1] = self.columns[code], (<double*>self.counts.data)[k]
            size += 2 * (self.columns[code] >= 0)
        self.codes.used = self.counts.used = 0
        qsort(pairs, size // 2, 16, by_column)
        cdef cnp.npy_intp length = size + 1
        cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &length, cnp.NPY_DOUBLE, 0)
        (<double*>cnp.PyArray_DATA(out))[0] = size // 2
        memmove(<double*>cnp.PyArray_DATA(out) + 1, pairs, 8 * size)
        return out

    @property
    def size(self):
        return self.lexicon.size

    cdef Term term(self, int64_t code) noexcept:
        cdef int64_t* starts = <int64_t*>self.lexicon.starts.data + code
        return Term(self.lexicon.text.data + starts[0], starts[1] - starts[0], code)

    def terms(self, const int64_t[::1] codes):
        """Return the terms with some codes."""
        cdef list found = []
        cdef Py_ssize_t k
        cdef Term own
        for k in range(len(codes)):
            own = self.term(codes[k])
            found.append(PyUnicode_DecodeUTF8(own.text, own.length, "surrogatepass"))
        return found

    def codes_of(self, Words other not None, const int64_t[::1] codes):
        """Return the codes here of some terms of another counter, with -1 for the unknown."""
        cdef int64_t[::1] out = np.empty(len(codes), np.int64)
        cdef Py_ssize_t k
        cdef uint64_t key
        cdef Term own
        for k in range(len(codes)):
            own = other.term(codes[k])
            out[k] = self.lexicon.slot_of(own.text, own.length, &key).code - 1
        return out.base

    def in_order(self, const int64_t[::1] codes):
        """Return some codes, sorted by their terms: by eight bytes first, and then the ties."""
        cdef Py_ssize_t k, j, first = 0, size = len(codes)
        cdef uint64_t[::1] heads = np.zeros(size, np.uint64)
        cdef Term own
        for k in range(size):
            own = self.term(codes[k])
            for j in range(min(own.length, 8)):
                heads[k] |= <uint64_t><unsigned char>own.text[j] << 56 - 8 * j
        order = np.argsort(heads)
        heads, found = np.take(heads, order), np.take(codes, order)
        cdef int64_t[::1] out = found
        cdef Term* tied
        for k in range(1, size + 1):
            if k == size or heads[k] != heads[first]:
                if k > first + 1:
                    tied = <Term*>renew(&self.line, (k - first) * sizeof(Term))
                    for j in range(first, k):
                        tied[j - first] = self.term(out[j])
                    qsort(tied, k - first, sizeof(Term), compare)
                    for j in range(first, k):
                        out[j] = tied[j - first].code
                first = k
        return found
