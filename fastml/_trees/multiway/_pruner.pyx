"""Error-based pruning.

A leaf is expected to err at the upper confidence limit of its rate on the training cases. From
the leaves up, a subtree gives way to a leaf, or else to its heaviest branch, unless that would
add more than MARGIN to the expected errors. A branch that is raised is pruned again.
"""

cimport cython
from libc.math cimport INFINITY, NAN, expm1, log, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..._core._buffers cimport Buffer, extend
from ._sapling cimport LEAF, NO_WAY, Case, Sapling, Test, way_of

from statistics import NormalDist

cdef double MARGIN = 0.1
# Weights that are this close differ only by rounding.
cdef double ROUNDING = 1e-10


# A node on the path. Its cases with no way lie from `at`, just before those of `way`.
cdef struct Visit:
    Py_ssize_t node, first, n_cases, way, at, n_missing


cdef struct Part:
    Py_ssize_t node
    double weight


@cython.final
cdef class Pruner:
    cdef Sapling tree
    cdef double log_confidence, z
    cdef Buffer path, parts
    # For a trial of raising: the weights that each node would gain, and the leaves that would.
    cdef Buffer gains, reached

    def __init__(self, Sapling tree, double confidence):
        self.tree, self.log_confidence = tree, log(confidence)
        self.z = -NormalDist().inv_cdf(confidence)

    def __dealloc__(self):
        free(self.path.data)
        free(self.parts.data)
        free(self.gains.data)
        free(self.reached.data)

    cdef double expected(self, double total, double wrong) noexcept nogil:
        """Return a leaf's errors by Wilson's limit, or by the exact one if it has seen none."""
        cdef double flawless, square = self.z * self.z, seen = wrong + 0.5, deviation
        if wrong < 1:
            flawless = -total * expm1(self.log_confidence / total) if total > 0 else 0
            return flawless + wrong * (self.expected(total, 1) - flawless) if wrong else flawless
        if seen >= total:
            return total
        deviation = self.z * sqrt(seen * (1 - seen / total) + square / 4)
        return total * (seen + square / 2 + deviation) / (total + square)

    cdef double as_leaf(self, const double* weights) noexcept nogil:
        cdef double total = 0, heaviest = 0
        cdef Py_ssize_t k
        for k in range(self.tree.n_classes):
            total, heaviest = total + weights[k], max(heaviest, weights[k])
        return self.expected(total, total - heaviest)

    cdef int prune(self) except -1 nogil:
        cdef Visit* visit
        cdef Py_ssize_t child
        self.enter(0, 0, self.tree.n_cases)
        while self.path.used:
            visit = <Visit*>(self.path.data + self.path.used) - 1
            child = self.next_child(visit)
            if child:
                self.enter(child, visit.at, visit.n_missing + self.tree.nodes[child].n_placed)
            else:
                self.path.used -= sizeof(Visit)
                self.settle(visit[0])
        return 0

    cdef int enter(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t n) except -1 nogil:
        cdef Case* cases = self.tree.cases + first
        cdef double heaviest = self.tree.weigh(node, cases, n), total = self.tree.nodes[node].total
        cdef Py_ssize_t n_missing
        self.tree.nodes[node].errors = self.expected(total, total - heaviest)
        if self.tree.nodes[node].test.feature != LEAF:
            n_missing = self.tree.deal(node, cases, n)
            memcpy(cases, self.tree.sorted, n * sizeof(Case))
            (<Visit*>extend(&self.path, sizeof(Visit)))[0] = Visit(
                node, first, n, NO_WAY, first, n_missing
            )
        return self.tree.spend(n)

    cdef Py_ssize_t next_child(self, Visit* visit) noexcept nogil:
        """Take the cases with no way from one child and lend them to the next, which may be 0."""
        cdef:
            Test test = self.tree.nodes[visit.node].test
            Case* cases = self.tree.cases + visit.at
            Py_ssize_t i, child, n_placed = 0
        if visit.way != NO_WAY:
            child = self.tree.ways[test.first_way + visit.way]
            for i in range(visit.n_missing and visit.n_missing + self.tree.nodes[child].n_placed):
                if way_of(self.tree.columns + test.feature, test.cut, cases[i].row) != NO_WAY:
                    cases[i], cases[n_placed] = cases[n_placed], cases[i]
                    n_placed += 1
                elif self.tree.nodes[child].share:
                    cases[i].weight /= self.tree.nodes[child].share
            visit.at += self.tree.nodes[child].n_placed
            cases = self.tree.cases + visit.at
        while visit.way + 1 < test.n_ways:
            visit.way += 1
            child = self.tree.ways[test.first_way + visit.way]
            if child:
                for i in range(visit.n_missing):
                    cases[i].weight *= self.tree.nodes[child].share
                return child
        return 0

    cdef int settle(self, Visit visit) except -1 nogil:
        """Decide on a node whose children are pruned."""
        cdef:
            Test test = self.tree.nodes[visit.node].test
            double kept = 0, raised = INFINITY, heaviest = 0
            Py_ssize_t k, child, way = NO_WAY, main = 0
        for k in range(test.n_ways):
            child = self.tree.ways[test.first_way + k]
            if child:
                kept += self.tree.nodes[child].errors
                if self.tree.nodes[child].total > heaviest * (1 + ROUNDING):
                    way, main, heaviest = k, child, self.tree.nodes[child].total
        if main and self.tree.nodes[main].test.feature != LEAF:
            raised = self.if_raised(visit, way, main)
        if not main or self.tree.nodes[visit.node].errors <= min(kept, raised) + MARGIN:
            self.tree.nodes[visit.node].test = Test(LEAF, 0, 0, 0, NAN)
        elif raised <= kept + MARGIN:
            self.tree.nodes[visit.node].test = self.tree.nodes[main].test
            self.enter(visit.node, visit.first, visit.n_cases)
        else:
            self.tree.nodes[visit.node].errors = kept
        return 0

    cdef double if_raised(self, Visit visit, Py_ssize_t way, Py_ssize_t main) except? -1 nogil:
        """Return the errors of a branch that also takes its siblings' cases, at its own shares."""
        cdef:
            Test test = self.tree.nodes[visit.node].test
            double errors = self.tree.nodes[main].errors
            Py_ssize_t i, k, leaf, own, width = self.tree.n_classes
            double* gains
            Case case
        for i in range(visit.first, visit.first + visit.n_cases):
            case = self.tree.cases[i]
            own = way_of(self.tree.columns + test.feature, test.cut, case.row)
            if own != way:
                case.weight *= 1 - self.tree.nodes[main].share if own == NO_WAY else 1
                self.send(case, main)
        for i in range(<Py_ssize_t>(self.reached.used // sizeof(Py_ssize_t))):
            leaf = (<Py_ssize_t*>self.reached.data)[i]
            gains = self.gains_of(leaf)
            for k in range(width):
                gains[k] += self.tree.weights[leaf * width + k]
            errors += self.as_leaf(gains) - self.tree.nodes[leaf].errors
            memset(gains, 0, (width + 1) * sizeof(double))
        self.reached.used = 0
        return errors

    cdef inline double* gains_of(self, Py_ssize_t node) except NULL nogil:
        """Return a node's gain in each class, and then whether it is listed in `reached`."""
        cdef size_t size = (self.tree.n_classes + 1) * sizeof(double), lacking
        if self.gains.used <= node * size:
            lacking = self.tree.n_nodes * size - self.gains.used
            memset(extend(&self.gains, lacking), 0, lacking)
        return <double*>(self.gains.data + node * size)

    cdef int send(self, Case case, Py_ssize_t node) except -1 nogil:
        """Add a case to the gains of the leaves that it reaches from a node."""
        cdef:
            Part part = Part(node, case.weight)
            Py_ssize_t way, child, n_steps = 0
            double* gains
            Test test
        while True:
            test, n_steps = self.tree.nodes[part.node].test, n_steps + 1
            if test.feature == LEAF:
                gains = self.gains_of(part.node)
                gains[case.label] += part.weight
                if not gains[self.tree.n_classes]:
                    gains[self.tree.n_classes] = 1
                    (<Py_ssize_t*>extend(&self.reached, sizeof(Py_ssize_t)))[0] = part.node
            else:
                way = way_of(self.tree.columns + test.feature, test.cut, case.row)
                if way != NO_WAY:
                    part.node = self.tree.ways[test.first_way + way] or self.tree.add_node()
                    self.tree.ways[test.first_way + way] = part.node
                    continue
                for way in range(test.n_ways):
                    child = self.tree.ways[test.first_way + way]
                    if child:
                        (<Part*>extend(&self.parts, sizeof(Part)))[0] = Part(
                            child, part.weight * self.tree.nodes[child].share
                        )
            if not self.parts.used:
                return self.tree.spend(n_steps)
            self.parts.used -= sizeof(Part)
            part = (<Part*>(self.parts.data + self.parts.used))[0]


def prune(Sapling tree, double confidence):
    """Prune a grown tree. The lower the `confidence`, which is at most a half, the more goes."""
    cdef Pruner pruner = Pruner(tree, confidence)
    with nogil:
        pruner.prune()
