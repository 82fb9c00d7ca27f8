"""Checking every partition, agreeing on columns and classes, and making parts of rows."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..categories import code_column, number_values
from ..classes import codes_among
from ..frames import as_frame, frame_schema, is_frame
from ..inputs import Matrix, check_scale, is_suspect, read_partition, scan_values
from ..rows import Csr, Rows, row_width, typical_row
from ..schema import Schema, common_schema
from ..targets import given_weights, read_label_column, read_value_rows
from .partitions import Raw, blaming, count_rows
from .shards import Shards

LABELS, VALUES = "labels", "values"
# Of the workers' memory. What is made of the rows, and the user's own copy, need the rest.
_HELD_SHARE = 0.25


class Manner(NamedTuple):
    """What a fit wants of the data."""

    target: str | None = None
    takes_gaps: bool = False
    # Otherwise the fit calls `Sharded.check`.
    scans: bool = True
    # Whether rows may be `Stored`.
    streams: bool = False
    # The nominal columns of a partition, and the categories to keep of values with these counts.
    find_nominal: Callable[[Any], set[int]] | None = None
    choose_levels: Callable[[list[Any], np.ndarray], np.ndarray] | None = None
    # Whether X is passed on unread, to members that may be anything.
    keeps_raw: bool = False


class Part(NamedTuple):
    """A partition's rows, the first of which is row `first` of X. Empty weights are 1 for each."""

    number: int
    first: int
    rows: Rows
    # The codes of the classes, or float64 values with a column for each target.
    y: Any
    weights: np.ndarray


class _Summary(NamedTuple):
    n_rows: int
    weight: float = 0
    schema: Schema | None = None
    dtype: Any = np.float64
    n_stored: float = 0
    is_sparse: bool = False
    peak: float = 0
    has_gaps: bool = False
    typical: Any = ()
    counts: Any = None
    # The classes and their weights, or the shape and type of a row of y.
    targets: Any = None


def _count_values(
    counts: dict[int, Any], j: int, weights: np.ndarray, column: Any, name: str
) -> Any:
    values, codes = number_values(column, name)
    counted = (codes[weights > 0] if len(weights) else codes) % len(values)
    counts[j] = Counter(
        {v: n for v, n in zip(values, np.bincount(counted).tolist(), strict=False) if n}
    )
    is_missing = np.array([value is None for value in values])
    return np.where(is_missing, np.nan, 0)[codes]


def _summarise_targets(y: Any, manner: Manner, weights: np.ndarray, n_rows: int) -> tuple[Any, Any]:
    if manner.target == LABELS:
        classes, codes = read_label_column(y, n_rows)
        return (classes, np.bincount(codes, weights if len(weights) else None, len(classes))), ()
    if manner.target is None:
        return None, ()
    values, is_matrix = read_value_rows(y, n_rows)
    return values.shape[1:] if is_matrix else (), typical_row(values, weights)


def _summarise(raw: Raw, manner: Manner) -> _Summary:
    n_rows = count_rows(raw.X)
    if not n_rows:
        return _Summary(n_rows)
    with blaming(raw.number):
        if not raw.has_weight():
            # Its classes count all the same.
            return _Summary(
                n_rows, targets=_summarise_targets(raw.y, manner, np.zeros(n_rows), n_rows)[0]
            )
        weights, counts = given_weights(raw.weights, n_rows), dict[int, Any]()
        targets, typical = _summarise_targets(raw.y, manner, weights, n_rows)
        found = _Summary(n_rows, weights.sum() or n_rows, counts=counts, targets=targets)
        if manner.keeps_raw:
            shape: Any = getattr(raw.X, "shape", ())
            schema = Schema(shape[1]) if len(shape) > 1 else None
            schema = frame_schema(as_frame(raw.X, "X"), "X") if is_frame(raw.X) else schema
            return found._replace(schema=schema)
        nominal = manner.find_nominal(raw.X) if manner.find_nominal else ()
        coders = {j: partial(_count_values, counts, j, weights) for j in nominal}
        rows, schema, _ = matrix = read_partition(raw.X, coders, True)
        peak, has_gaps = scan_values(matrix, manner.takes_gaps) if manner.scans else (0, False)
    return found._replace(
        schema=schema,
        dtype=rows.dtype,
        n_stored=n_rows * row_width(rows),
        is_sparse=isinstance(rows, Csr),
        peak=peak,
        has_gaps=has_gaps,
        typical=np.append(typical_row(rows, weights), typical),
    )


def _prepare(
    raw: Raw, manner: Manner, ends: np.ndarray, dtype: Any, classes: Any, levels: Any
) -> Part:
    first, stop = ends[raw.number : raw.number + 2].tolist()
    if (n_rows := count_rows(raw.X)) != stop - first:
        raise ValueError(f"Partition {raw.number} changes whenever it is read. Persist X first.")
    rows, y = raw.X, None
    with blaming(raw.number):
        if not manner.keeps_raw:
            coders = {j: partial(code_column, own) for j, own in levels.items()}
            rows = read_partition(rows, coders, manner.streams, dtype).rows
        if manner.target == LABELS:
            y = codes_among(*read_label_column(raw.y, n_rows), classes)
        elif manner.target == VALUES:
            y = read_value_rows(raw.y, n_rows)[0]
    return Part(raw.number, first, rows, y, given_weights(raw.weights, n_rows))


def _peak(part: Part, schema: Schema) -> float:
    with blaming(part.number):
        return scan_values(Matrix(part.rows, schema, True), False)[0]


class Sharded(NamedTuple):
    """The parts that have any weight, and what is known of them all. It has the shape of rows."""

    shards: Shards
    schema: Any
    shape: tuple[int, int]
    dtype: np.dtype
    # The mean number of values that a row stores.
    n_stored: float
    is_sparse: bool
    has_gaps: bool
    # Of each part.
    numbers: list[int]
    weights: np.ndarray
    # A row, and then its targets, near the middle of the data.
    typical: np.ndarray
    categories: dict[int, np.ndarray]
    classes: Any = None
    class_totals: Any = None
    # The shape of one row of a numeric y.
    target_shape: Any = None

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def check(self, sizes: np.ndarray) -> None:
        """Do what `check_values` does."""
        if is_suspect(sizes):
            check_scale(self.shards.reduce(_peak, max, self.schema), "X")

    def derive(self, work: Callable[..., Any], *arguments: Any) -> "Sharded":
        """Return the same data, with parts of another form."""
        return self._replace(shards=self.shards.derive(work, *arguments))

    def held_if_small(self) -> "Sharded":
        """Keep the parts on the workers if they fit with ease. Otherwise each pass reads X."""
        n_bytes = self.shape[0] * (self.n_stored * (self.dtype.itemsize + 4 * self.is_sparse) + 32)
        fits = n_bytes < _HELD_SHARE * self.shards.resources()[1]
        return self._replace(shards=self.shards.held()) if fits else self


def _common_classes(found: list[_Summary]) -> dict[str, Any]:
    labels, totals = map(np.concatenate, zip(*(own.targets for own in found), strict=True))
    classes, codes = read_label_column(labels, len(labels))
    return {"classes": classes, "class_totals": np.bincount(codes, totals)}


def _common_categories(found: list[_Summary], manner: Manner) -> dict[int, np.ndarray]:
    counts: dict[int, Counter[Any]] = {}
    for own in found:
        for j, more in own.counts.items():
            counts.setdefault(j, Counter()).update(more)
    choose: Any = manner.choose_levels
    return {
        j: choose(list(own), np.array([*own.values()], int)) for j, own in sorted(counts.items())
    }


def read_sharded(raw: Shards, manner: Manner) -> Sharded:
    """Check the partitions in one pass, and return them as `Part`s."""
    summaries = raw.map(_summarise, manner)
    ends = np.cumsum([0, *(own.n_rows for own in summaries)])
    if not (kept := [k for k, own in enumerate(summaries) if own.weight]):
        cause = "sample_weight must hold at least one weight that is not zero."
        raise ValueError(cause if ends[-1] else "X is empty: 0 sample(s) in all its partitions.")
    found = [summaries[k] for k in kept]
    schema = found[0].schema and common_schema({k: summaries[k].schema for k in kept})
    targets = (
        _common_classes([own for own in summaries if own.n_rows]) if manner.target == LABELS else {}
    )
    if manner.target == VALUES:
        if len(shapes := {own.targets for own in found}) > 1:
            raise ValueError("The partitions of y differ in their number of columns.")
        targets["target_shape"] = shapes.pop()
    if not manner.takes_gaps:
        check_scale(max(own.peak for own in found), "X")
    dtype = np.result_type(*{own.dtype for own in found})
    categories = _common_categories(found, manner)
    weights = np.array([own.weight for own in found], float)
    return Sharded(
        shards=raw.only(kept).derive(
            _prepare, manner, ends, dtype, targets.get("classes"), categories
        ),
        schema=schema,
        shape=(int(ends[-1]), schema.width if schema else 0),
        dtype=dtype,
        n_stored=sum(own.n_stored for own in found) / sum(own.n_rows for own in found),
        is_sparse=any(own.is_sparse for own in found),
        has_gaps=any(own.has_gaps for own in found),
        numbers=kept,
        weights=weights,
        typical=_middle(np.array([own.typical for own in found]), weights),
        categories=categories,
        **targets,
    )


def _middle(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each column's weighted median."""
    order = rows.argsort(axis=0)
    places = (weights[order].cumsum(axis=0) >= weights.sum() / 2).argmax(axis=0)[None]
    return np.take_along_axis(rows, np.take_along_axis(order, places, 0), 0)[0]
