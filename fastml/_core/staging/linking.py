"""Compiling a plan's stages, and listing them as the words that `_program.pyx` runs."""

import functools
from typing import Any

import numpy as np

from ..memory import frozen, require_memory
from ..rows import Csr
from . import basic
from ._program import ROW_FUNCTION, Program
from .parking import CACHE_LINE, Parking, address_of
from .plan import DENSE, EITHER, FLOAT64, SPARSE, Branches, Plan, Stage, Step

# The caller's rows, in place of a buffer's offset.
_INPUT = -1
# The values in all the buffers of a chunk of rows: what suits the cache, and the most.
_CHUNK_VALUES, _MOST_VALUES = 2**14, 2**20
_SPAN, _LONGEST_CHUNK = 32, 256


class _Owner:
    def __init__(self, words: np.ndarray, held: Any) -> None:
        self.__array_interface__, self._held = words.__array_interface__, (words, held)


def owning(words: np.ndarray, held: Any) -> np.ndarray:
    """Return a view of some addresses that keeps alive all that they point to."""
    return frozen(np.asarray(_Owner(words, held)))


@functools.lru_cache(256)
def _like_rows(width: int, form: int, dtype: np.dtype, is_written: bool) -> Any:
    """Return a row of the type that a stage gets. Only its shape and type are used."""
    parts = np.empty(width, dtype), np.empty(width, np.int32), np.empty(2, np.int64)
    data, indices, indptr = parts if is_written else map(frozen, parts)
    return Csr(data, indices, indptr, (1, width)) if form == SPARSE else data[None]


class _Buffer:
    """Where a stage's result lies. Offsets count values for one row."""

    def __init__(self, offset: int, width: int, form: int, dtype: np.dtype = FLOAT64) -> None:
        self.offset, self.width, self.form, self.dtype = offset, width, form, dtype

    def like(self, is_written: bool) -> Any:
        return _like_rows(self.width, self.form, self.dtype, is_written)


class _Linker:
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.records: list[list[int]] = []
        self.contexts: list[int] = []
        self.n_values = self.space_bytes = 0
        self.has_sparse = False

    def _new_buffer(self, width: int, form: int) -> _Buffer:
        require_memory(64 * (self.n_values + width), "One row's steps", "Use fewer features.")
        buffer = _Buffer(self.n_values, width, form)
        self.n_values += Parking().add(buffer.like(True), 0) // 8 if form == SPARSE else width
        self.has_sparse |= form == SPARSE
        return buffer

    def _emit(self, stage: Stage, source: _Buffer, target: _Buffer) -> _Buffer:
        parking, rows, out = Parking(), source.like(False), target.like(True)
        parking.add(stage.model)
        parking.add(rows, 0)
        self.space_bytes = max(self.space_bytes, parking.add(stage.space, 0))
        parking.add(out, 0)
        address = address_of(stage.body, parking, (stage.model, rows, stage.space, out))
        self.records.append([address, len(self.contexts), source.offset, target.offset])
        self.contexts += parking.words
        self.stages.append(stage)
        return target

    def widened(self, source: _Buffer) -> _Buffer:
        return self._emit(
            basic.widened(source.width), source, self._new_buffer(source.width, DENSE)
        )

    def in_form(self, source: _Buffer, form: int, takes_singles: bool = False) -> _Buffer:
        is_taken = takes_singles and source.dtype == np.float32 and form != SPARSE
        source = source if source.dtype == FLOAT64 or is_taken else self.widened(source)
        if form in (EITHER, source.form):
            return source
        stage = (basic.densified if form == DENSE else basic.compressed)(source.width)
        return self._emit(stage, source, self._new_buffer(source.width, form))

    def _branch(self, branches: Branches, source: _Buffer) -> _Buffer:
        whole, column = self._new_buffer(branches.width, DENSE), 0
        for chain in branches.chains:
            part = self.in_form(self.chain(chain, source), DENSE)
            self._emit(basic.placed(column, whole.width), part, whole)
            column += part.width
        return whole

    def chain(self, steps: tuple[Step, ...], source: _Buffer) -> _Buffer:
        for step in steps:
            if isinstance(step, Branches):
                source = self._branch(step, source)
            elif not basic.is_check(step):
                source = self.in_form(source, step.reads, step.takes_singles)
                form = source.form if step.writes == EITHER else step.writes
                source = self._emit(step, source, self._new_buffer(step.width, form))
            # Sparse rows are made of counts, or of rows that have been checked.
            elif source.form == DENSE:
                source = self.in_form(source, DENSE, True)
                self._emit(step, source, _Buffer(0, 0, DENSE))
        return source


def link(plan: Plan, dtype: np.dtype = FLOAT64) -> Program:
    """Return the program for rows of some type. Its stages are compiled, or read from disk."""
    linker = _Linker()
    last = linker.in_form(
        linker.chain(plan.steps, _Buffer(_INPUT, plan.n_features, DENSE, dtype)), DENSE
    )
    last = linker.widened(last) if last.offset == _INPUT else last
    # The rows stay in the cache from their check to their use.
    n_values = linker.n_values + plan.n_features
    chunk = min(max(_CHUNK_VALUES // n_values & -_SPAN, _SPAN), _LONGEST_CHUNK)
    chunk = 1 if linker.has_sparse else min(chunk, _MOST_VALUES // n_values or 1)
    space_size = (linker.space_bytes + CACHE_LINE) // 8
    records = np.array(linker.records, np.int64)
    # The fields of `Header` in `_program.pxd`, then a `Step` for each stage, then their words.
    header = [ROW_FUNCTION, plan.n_features, last.width, space_size + linker.n_values]
    header += [space_size, last.offset, len(records), chunk, plan.n_features * dtype.itemsize]
    records[:, 1] += len(header) + records.size
    words = np.concatenate([header, records.ravel(), linker.contexts])
    return Program(
        owning(words, linker.stages), linker.stages, plan.result, plan.is_flat, plan.cost
    )
