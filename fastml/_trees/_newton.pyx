"""Growing the trees of gradient boosting over binned columns.

Rows are cut into one shard for each thread, which keeps them in its cache from split to
split. Only the smaller child's histogram is summed: the other is what the parent has left.
Held-out rows follow the splits too, but count for nothing.

A row's cell is (g * gradient_scale, h * hessian_scale << count_bits | 1) in integers. The scales
are the largest powers of 2 at which the cells of all rows sum within 64 bits.

Rows may also lie `elsewhere`. A grower there follows the splits of the one that decides them, and
gives its sums, which are integers and so add up to the same in any parts.
"""

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from .._core._buffers cimport Buffer, extend, hold, prefetch
from .._core._team cimport MOST_SEATS, Team
from ._cells cimport (
    AHEAD,
    LANES,
    Auction,
    Cell,
    Terms,
    add_rows,
    bid_cuts,
    bid_sets,
    count_of,
    hessian_of,
    minus,
    newton_step,
    open_auction,
    plus,
)
from ._columns cimport NOMINAL, Column, value_of
from ._growth cimport Grower, Node
from ._nodes cimport Record
from ._splits cimport Split, draw, holds

import numpy as np

cdef enum:
    # Less work than this, in cells, is not worth sharing.
    SHARED_CELLS = 1500
    SHARD_CELLS = 16_000
    # The cells of so many rows stay in the cache from one group of columns to the next.
    STRETCH = 4096
    # Gradients shifted so far have squares that sum within 64 bits.
    NOISE_SHIFT = 31


cdef struct Range:
    int32_t start, stop


cdef struct Sums:
    Cell total
    Cell* histogram
    int32_t parent, depth


# One of the two nodes that are being searched.
cdef struct Child:
    Node* node
    Cell total
    Cell* histogram
    uint8_t* is_allowed
    bint is_wanted


cdef inline double scale_to(double total, int n_bits) noexcept nogil:
    """Return the largest power of 2 that keeps `total` within so many bits."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1, min(n_bits - exponent, 1000))


cdef class NewtonGrower(Grower):
    """Grows trees on the first `n_training` rows of `binning`, which are among `n_total`."""

    cdef:
        Terms terms
        double l2, min_hessian, smoothing, gradient_scale, hessian_scale
        int32_t n_rows, n_training, n_total, n_shards, n_groups, n_binned, longest_path, n_cliques
        object elsewhere
        const uint8_t* bins
        # For each binned column: its feature, and where its histogram starts.
        const int32_t* features
        const int64_t* offsets
        const int32_t* group_starts
        # For each feature, where its bins are.
        const int64_t* bin_starts
        const uint8_t* cliques
        int32_t[MOST_SEATS + 1] scan_starts
        Cell* cells
        Cell* shard_histograms
        # Rows in the order of the root, and of the nodes at odd and at even depths.
        int32_t* rows
        int32_t* pool
        double* gains
        Buffer sums, ranges, histograms, idle_histograms

        # The round that the team is in.
        const double* gradients
        const double* hessians
        double* predictions
        Cell[MOST_SEATS] shard_totals
        int64_t[MOST_SEATS] shard_squares
        const Node* parent
        uint8_t[256] goes_right
        Child small, large
        bint is_shared
        Split[MOST_SEATS][2] bids

    def __init__(self, binning, limits, penalties, int n_training, Team team, int n_total=0):
        Grower.__init__(self, binning, limits, 1, team)
        self.l2, self.min_hessian, self.smoothing = penalties
        self.n_rows, self.n_training = binning.n_rows, n_training
        self.n_total = n_total or n_training
        self.n_groups, self.n_binned = len(binning.bins), len(binning.features)
        self.n_shards = max(min(team.size, <int64_t>n_training * self.n_binned // SHARD_CELLS), 1)
        self.terms.count_bits = int(self.n_total).bit_length()
        self.terms.min_rows = self.min_leaf_rows
        self.bins = <uint8_t*>hold(self.held, binning.bins)
        self.features = <int32_t*>hold(self.held, binning.features)
        self.group_starts = <int32_t*>hold(self.held, binning.group_starts)
        self.bin_starts = <int64_t*>hold(self.held, binning.bin_starts)
        offsets = np.r_[0, np.cumsum(binning.columns["n_levels"][binning.features] + 1)]
        self.offsets = <int64_t*>hold(self.held, offsets.astype(np.int64))
        for shard in range(self.n_shards + 1):
            self.scan_starts[shard] = offsets.searchsorted(offsets.max() * shard // self.n_shards)
        self.cells = <Cell*>hold(self.held, np.empty((n_training + 1, 2), np.int64))
        self.shard_histograms = <Cell*>hold(
            self.held, np.empty((self.n_shards, offsets.max(), 2), np.int64)
        )
        self.rows = <int32_t*>hold(self.held, np.tile(np.arange(self.n_rows, dtype=np.int32), 3))
        self.pool = <int32_t*>hold(self.held, np.empty(self.n_features, np.int32))
        self.small.is_allowed = <uint8_t*>hold(self.held, np.empty(self.n_features, np.uint8))
        self.large.is_allowed = <uint8_t*>hold(self.held, np.empty(self.n_features, np.uint8))
        self.longest_path = limits.longest_path or 0
        if limits.cliques is not None:
            self.cliques = <uint8_t*>hold(self.held, limits.cliques)
            self.n_cliques = len(limits.cliques)

    def __dealloc__(self):
        for k in range(self.histograms.used // sizeof(Cell*)):
            free((<Cell**>self.histograms.data)[k])
        free(self.sums.data)
        free(self.ranges.data)
        free(self.histograms.data)
        free(self.idle_histograms.data)

    def grow(
        self, const double[::1] gradients, const double[::1] hessians,
        double gradient_size, double hessian_size, double rate, uint64_t seed, double[::1] gains,
        elsewhere=None,
    ):
        """Return a packed tree of Newton steps times `rate`, and add each feature's gains.

        The sizes are the sums of the magnitudes of `gradients` and `hessians`.
        """
        cdef Node root
        cdef Py_ssize_t k
        self.gradients, self.hessians, self.gains = &gradients[0], &hessians[0], &gains[0]
        self.elsewhere = elsewhere
        self.gradient_scale = scale_to(gradient_size, 61)
        self.hessian_scale = scale_to(hessian_size, 62 - self.terms.count_bits)
        self.terms.penalty = min(self.l2 * self.hessian_scale, 1e100)
        self.terms.min_hessian = max(self.min_hessian * self.hessian_scale, 1)
        self.terms.smoothing = self.smoothing * self.hessian_scale
        try:
            with nogil:
                self._plant(&root, seed)
                self.push(&root)
                self.drain()
        finally:
            self.elsewhere = None
        for k in range(<Py_ssize_t>(self.values.used // sizeof(double))):
            (<double*>self.values.data)[k] *= rate * self.hessian_scale / self.gradient_scale
        return self.packed(False)

    def add_leaves(self, double[::1] predictions, const double[::1] values):
        """Add to each row the value of its leaf in the last tree. Leaves are from left to right."""
        cdef Py_ssize_t leaf
        cdef int32_t number = 0, parent
        self.predictions = &predictions[0]
        with nogil:
            for leaf in range(self.n_leaves):
                while self.record(number).left >= 0:
                    number = self.record(number).left
                (<double*>self.values.data)[number] = values[leaf]
                parent = self._sums(number).parent
                while parent >= 0 and self.record(parent).right == number:
                    number, parent = parent, self._sums(parent).parent
                number = self.record(max(parent, 0)).right
            self.team.run(add_shard_leaves, <void*>self, self.n_shards)

    def follow_root(
        self, const double[::1] gradients, const double[::1] hessians,
        double gradient_scale, double hessian_scale,
    ):
        """Begin to follow a tree. Return the sums of the gradients, the masses and the squares."""
        cdef Node root
        cdef int64_t squares
        cdef Cell total
        self.gradients, self.hessians = &gradients[0], &hessians[0]
        self.gradient_scale, self.hessian_scale = gradient_scale, hessian_scale
        with nogil:
            squares = self._encode(&root, 0, &total)
            self._note(&root, -1, total)
            self._give_all_rows()
        return total.gradient, total.mass, squares

    def follow_split(self, int32_t number, int32_t feature, const uint8_t[::1] goes_right):
        """Deal a node's rows to two new ones, by a flag for each bin."""
        cdef Node parent, left, right
        parent.number, parent.split.feature = number, feature
        parent.depth = self._sums(number).depth
        left.depth = right.depth = parent.depth + 1
        memcpy(self.goes_right, &goes_right[0], 256)
        with nogil:
            self.add_node(&left)
            self._note(&left, number, Cell(0, 0))
            self.add_node(&right)
            self._note(&right, number, Cell(0, 0))
            self.record(number).left, self.record(number).right = left.number, right.number
            self.parent, self.small.node, self.large.node = &parent, &left, &right
            self.n_leaves += 1
            self._deal(0, 0)
            self._deal(0, 1)

    def histogram_of(self, int32_t number):
        """Return the cells of a leaf of the tree that is followed."""
        cdef int64_t[:, ::1] cells = np.zeros((self.offsets[self.n_binned], 2), np.int64)
        with nogil:
            self._add_rows(number, 0, <Cell*>&cells[0, 0])
        return cells.base

    cdef inline Sums* _sums(self, int32_t number) noexcept nogil:
        return <Sums*>self.sums.data + number

    cdef inline Range* _ranges(self, int32_t number, int shard) noexcept nogil:
        """Return where a node's training rows are in a shard, and next its held-out ones."""
        return <Range*>self.ranges.data + (<Py_ssize_t>number * self.n_shards + shard) * 2

    cdef inline int32_t* _rows_at(self, int32_t depth) noexcept nogil:
        return self.rows + (<Py_ssize_t>self.n_rows * (2 - (depth & 1)) if depth else 0)

    cdef Cell* _new_histogram(self) except NULL nogil:
        cdef Cell** place
        if self.idle_histograms.used:
            self.idle_histograms.used -= sizeof(Cell*)
            return (<Cell**>(self.idle_histograms.data + self.idle_histograms.used))[0]
        place = <Cell**>extend(&self.histograms, sizeof(Cell*))
        place[0] = <Cell*>malloc((self.offsets[self.n_binned] + 1) * sizeof(Cell))
        if place[0] == NULL:
            with gil:
                raise MemoryError("The histograms do not fit. Lower max_leaf_nodes or max_bins.")
        return place[0]

    cdef double* _note(self, Node* node, int32_t parent, Cell total) except NULL nogil:
        """Make room for a new node, and return where its value goes."""
        (<Sums*>extend(&self.sums, sizeof(Sums)))[0] = Sums(total, NULL, parent, node.depth)
        extend(&self.ranges, 2 * self.n_shards * sizeof(Range))
        return self.add_value(node.number)

    cdef int _describe(self, Child* child, Node* node, int32_t parent, Cell total) except -1 nogil:
        cdef double* value = self._note(node, parent, total)
        value[0] = newton_step(&self.terms, total, node.lower, node.upper)
        cdef Record* record = self.record(node.number)
        record.count, record.weight, record.impurity = node.stop - node.start, 0, 0
        child.node, child.total, child.is_wanted = node, total, self.may_split(node)
        if child.is_wanted:
            self._allow_features(child)
            if self.max_features != self.n_features:
                self._draw_features(child)
        return 0

    cdef void _allow_features(self, Child* child) noexcept nogil:
        """Allow the features that may join those on the node's path."""
        cdef:
            uint8_t* is_allowed = child.is_allowed
            const uint8_t* clique
            int32_t n = 0, k, j, above = self._sums(child.node.number).parent
        memset(is_allowed, 0, self.n_features)
        while above >= 0 and (self.longest_path or self.n_cliques):
            # The parent's record gets its feature only later.
            j = self.record(above).feature if self.record(above).left >= 0 else (
                self.parent.split.feature
            )
            if not is_allowed[j]:
                is_allowed[j], self.pool[n] = True, j
                n += 1
            above = self._sums(above).parent
        if not self.n_cliques and not 0 < self.longest_path == n:
            memset(is_allowed, True, self.n_features)
        for k in range(self.n_cliques):
            clique, j = self.cliques + <Py_ssize_t>k * self.n_features, 0
            while j < n and clique[self.pool[j]]:
                j += 1
            for j in range(self.n_features if j == n else 0):
                is_allowed[j] |= clique[j]

    cdef void _draw_features(self, Child* child) noexcept nogil:
        """Keep a random share of the allowed features: that which `max_features` is of all."""
        cdef:
            uint8_t* is_allowed = child.is_allowed
            uint64_t state = ~child.node.seed
            int32_t n = 0, k, j
        for j in range(self.n_features):
            self.pool[n] = j
            n += is_allowed[j]
            is_allowed[j] = False
        for k in range((<int64_t>n * self.max_features - 1) // self.n_features + 1):
            draw(self.pool, k, n, &state)
            is_allowed[self.pool[k]] = True

    cdef int64_t _encode(self, Node* root, uint64_t seed, Cell* total) except -1 nogil:
        """Forget the last tree, and make the rows' cells. Return the sum of their squares."""
        cdef int64_t squares = 0, k
        self.begin(root, self.n_total, seed)
        self.sums.used = self.ranges.used = self.idle_histograms.used = 0
        if self.histograms.used:
            memcpy(
                extend(&self.idle_histograms, self.histograms.used),
                self.histograms.data, self.histograms.used,
            )
        self.team.run(encode_shard, <void*>self, self.n_shards)
        total[0] = Cell(0, 0)
        for k in range(self.n_shards):
            total[0] = plus(total[0], self.shard_totals[k])
            squares += self.shard_squares[k]
        return squares

    cdef void _give_all_rows(self) noexcept nogil:
        cdef int64_t n_held = self.n_rows - self.n_training, k
        for k in range(self.n_shards):
            self._ranges(0, k)[0] = self._training_rows(k)
            self._ranges(0, k)[1] = Range(
                self.n_training + k * n_held // self.n_shards,
                self.n_training + (k + 1) * n_held // self.n_shards,
            )

    cdef int _plant(self, Node* root, uint64_t seed) except -1 nogil:
        cdef Cell total, other
        cdef int64_t squares = self._encode(root, seed, &total), more
        if self.elsewhere is not None:
            with gil:
                other.gradient, other.mass, more = self.elsewhere.plant(
                    self.gradient_scale, self.hessian_scale
                )
            total, squares = plus(total, other), squares + more
        # A split of pure noise gains about sum(g**2) / sum(h).
        self.terms.noise = ldexp(squares, 2 * NOISE_SHIFT) / max(hessian_of(&self.terms, total), 1)
        self._describe(&self.small, root, -1, total)
        self._give_all_rows()
        self.parent, self.large.is_wanted, self.large.histogram = NULL, False, NULL
        return self._search(self.n_training)

    cdef inline Range _training_rows(self, int64_t shard) noexcept nogil:
        return Range(
            shard * self.n_training // self.n_shards, (shard + 1) * self.n_training // self.n_shards
        )

    cdef void _encode_shard(self, int shard) noexcept nogil:
        cdef:
            Range rows = self._training_rows(shard)
            const double* gradients = self.gradients
            const double* hessians = self.hessians
            double gradient_scale = self.gradient_scale, hessian_scale = self.hessian_scale
            int count_bits = self.terms.count_bits
            Cell* cells = self.cells
            Cell total = Cell(0, 0), cell
            int64_t squares = 0
            Py_ssize_t row
        for row in range(rows.start, rows.stop):
            cell.gradient = <int64_t>(gradients[row] * gradient_scale)
            cell.mass = <int64_t>(hessians[row] * hessian_scale + 0.5) << count_bits | 1
            cells[row], total = cell, plus(total, cell)
            squares += (cell.gradient >> NOISE_SHIFT) * (cell.gradient >> NOISE_SHIFT)
        self.shard_totals[shard], self.shard_squares[shard] = total, squares

    cdef int divide(self, Node* parent, Node* left, Node* right) except -1 nogil:
        cdef:
            Split* split = &parent.split
            const Column* column = &self.columns[split.feature]
            Sums sums = self._sums(parent.number)[0]
            const Cell* bins = sums.histogram + self.offsets[self._binned_column(split.feature)]
            Cell total = Cell(0, 0)
            int32_t level
        for level in range(column.n_levels + 1):
            if split.is_nominal:
                self.goes_right[level] = holds(split.right_levels, level)
            else:
                self.goes_right[level] = level > split.cut if level else split.missing_goes_right
            if not self.goes_right[level]:
                total = plus(total, bins[level])
        if not split.is_nominal:
            split.threshold = value_of(column, split.cut)
        left.stop = right.start = parent.start + count_of(&self.terms, total)
        self.gains[split.feature] += (
            split.gain / self.gradient_scale * (self.hessian_scale / self.gradient_scale)
        )

        cdef bint left_is_small = left.stop - left.start <= right.stop - right.start
        self.parent, self.large.histogram = parent, sums.histogram
        self._describe(&self.small if left_is_small else &self.large, left, parent.number, total)
        self._describe(
            &self.large if left_is_small else &self.small, right, parent.number,
            minus(sums.total, total),
        )
        return self._search(parent.stop - parent.start)

    cdef inline int32_t _binned_column(self, int32_t feature) noexcept nogil:
        cdef int64_t start = self.bin_starts[feature]
        return self.group_starts[start // (<int64_t>LANES * self.n_rows)] + start % LANES

    cdef int _search(self, int64_t n_rows) except -1 nogil:
        """Deal out the parent's rows, if any, and find the splits of `small` and `large`."""
        cdef:
            int64_t n_small = self.small.node.stop - self.small.node.start
            int64_t n_cells = n_small * self.n_binned
            bint is_wanted = self.small.is_wanted or self.large.is_wanted
            int shard
        self.small.histogram = self._new_histogram() if is_wanted else NULL
        self.is_shared = 3 * n_rows + n_cells >= SHARED_CELLS + 2 * self.offsets[self.n_binned]
        self.count_work(n_cells + self.offsets[self.n_binned])
        if self.is_shared:
            self.team.run(sum_shard, <void*>self, self.n_shards)
        else:
            for shard in range(self.n_shards):
                self._sum_shard(shard)
        if self.elsewhere is not None:
            with gil:
                self._add_from_elsewhere()
        if is_wanted:
            self.team.run(scan_columns, <void*>self, self.n_shards)
        self._settle(&self.small, 0)
        return self._settle(&self.large, 1)

    cdef int _add_from_elsewhere(self) except -1:
        cdef const int64_t[:, :] cells
        cdef Py_ssize_t k
        if self.parent != NULL:
            flags = (<char*>self.goes_right)[:256]
            self.elsewhere.split(self.parent.number, self.parent.split.feature, flags)
        if self.small.histogram != NULL:
            cells = self.elsewhere.histogram(self.small.node.number)
            for k in range(self.offsets[self.n_binned]):
                self.small.histogram[k] = plus(
                    self.small.histogram[k], Cell(cells[k, 0], cells[k, 1])
                )
        return 0

    cdef int _settle(self, Child* child, int side) except -1 nogil:
        """Give a child the best of the bids, or give back its histogram."""
        cdef int shard
        for shard in range(self.n_shards if child.is_wanted else 0):
            if self.bids[shard][side].score > child.node.split.score:
                child.node.split = self.bids[shard][side]
        if child.is_wanted and child.node.split.feature >= 0:
            self._sums(child.node.number).histogram = child.histogram
        elif child.histogram != NULL:
            (<Cell**>extend(&self.idle_histograms, sizeof(Cell*)))[0] = child.histogram
        return 0

    cdef void _deal(self, int shard, int part) noexcept nogil:
        """Deal a range of the parent's rows to its children, from both ends."""
        cdef:
            Range rows = self._ranges(self.parent.number, shard)[part]
            const int32_t* source = self._rows_at(self.parent.depth)
            int32_t* target = self._rows_at(self.parent.depth + 1)
            const uint8_t* bins = self.bins + self.bin_starts[self.parent.split.feature]
            const uint8_t* goes_right = self.goes_right
            int32_t left = min(self.small.node.number, self.large.node.number)
            Py_ssize_t n_right = 0, i, row
        for i in range(rows.start, rows.stop):
            prefetch(bins + <Py_ssize_t>source[min(i + 2 * AHEAD, rows.stop - 1)] * LANES)
            row = source[i]
            target[i - n_right] = target[rows.stop - 1 - n_right] = row
            n_right += goes_right[bins[row * LANES]]
        self._ranges(left, shard)[part] = Range(rows.start, rows.stop - n_right)
        self._ranges(left + 1, shard)[part] = Range(rows.stop - n_right, rows.stop)

    cdef void _sum_shard(self, int shard) noexcept nogil:
        cdef Py_ssize_t n_cells = self.offsets[self.n_binned]
        cdef Cell* histogram = self.small.histogram
        if self.parent != NULL:
            self._deal(shard, 0)
            self._deal(shard, 1)
        if histogram == NULL:
            return
        if shard and self.is_shared:
            histogram = self.shard_histograms + shard * n_cells
        if shard == 0 or self.is_shared:
            memset(histogram, 0, n_cells * sizeof(Cell))
        self._add_rows(self.small.node.number, shard, histogram)

    cdef void _add_rows(self, int32_t number, int shard, Cell* histogram) noexcept nogil:
        cdef Range rows = self._ranges(number, shard)[0]
        cdef const int32_t* order = self._rows_at(self._sums(number).depth)
        cdef Py_ssize_t group, first, start = rows.start
        while start < rows.stop:
            for group in range(self.n_groups):
                first = self.group_starts[group]
                add_rows(
                    self.bins + group * LANES * self.n_rows, self.group_starts[group + 1] - first,
                    order + start, min(rows.stop - start, STRETCH),
                    self.cells, histogram, self.offsets + first,
                )
            start += STRETCH

    cdef void _scan_columns(self, int task) noexcept nogil:
        """For some columns: sum the shards' `small`, take it from the parent's, and bid on both."""
        cdef:
            Auction[2] auctions
            Cell* small = self.small.histogram
            Cell* large = self.large.histogram
            const Cell* more
            Child* child
            Py_ssize_t n_cells = self.offsets[self.n_binned], column, k, shard, side
        for side in range(2):
            child = &self.large if side else &self.small
            if child.is_wanted:
                open_auction(
                    &auctions[side], &self.terms, child.total, child.node.lower, child.node.upper
                )
        for column in range(self.scan_starts[task], self.scan_starts[task + 1]):
            for shard in range(1, self.n_shards if self.is_shared else 0):
                more = self.shard_histograms + shard * n_cells
                for k in range(self.offsets[column], self.offsets[column + 1]):
                    small[k] = plus(small[k], more[k])
            if self.small.is_wanted:
                self._scan(&auctions[0], &self.small, column)
            if self.large.is_wanted:
                for k in range(self.offsets[column], self.offsets[column + 1]):
                    large[k] = minus(large[k], small[k])
                self._scan(&auctions[1], &self.large, column)
        for side in range(2):
            self.bids[task][side] = auctions[side].best

    cdef inline void _scan(self, Auction* auction, Child* child, Py_ssize_t column) noexcept nogil:
        cdef int32_t feature = self.features[column], n_levels = self.columns[feature].n_levels
        if not child.is_allowed[feature]:
            return
        auction.feature, auction.sign = feature, self.signs[feature] if self.signs else 0
        if self.columns[feature].scale == NOMINAL:
            bid_sets(auction, child.histogram + self.offsets[column], n_levels)
        else:
            bid_cuts(auction, child.histogram + self.offsets[column], n_levels)

    cdef void _add_shard_leaves(self, int shard) noexcept nogil:
        cdef:
            double* predictions = self.predictions
            const int32_t* rows
            Range extent
            double value
            Py_ssize_t number, part, i
        for number in range(2 * self.n_leaves - 1):
            rows = self._rows_at(self._sums(number).depth)
            value = (<double*>self.values.data)[number]
            for part in range(2 if self.record(number).left < 0 else 0):
                extent = self._ranges(number, shard)[part]
                for i in range(extent.start, extent.stop):
                    predictions[rows[i]] += value


cdef int encode_shard(void* grower, int shard, int seat) except -1 nogil:
    (<NewtonGrower>grower)._encode_shard(shard)
    return 0


cdef int sum_shard(void* grower, int shard, int seat) except -1 nogil:
    (<NewtonGrower>grower)._sum_shard(shard)
    return 0


cdef int scan_columns(void* grower, int task, int seat) except -1 nogil:
    (<NewtonGrower>grower)._scan_columns(task)
    return 0


cdef int add_shard_leaves(void* grower, int shard, int seat) except -1 nogil:
    (<NewtonGrower>grower)._add_shard_leaves(shard)
    return 0
