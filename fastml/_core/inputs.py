"""Turning whatever users pass as X into checked rows that kernels can trust."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import simd
from .arrays import as_array, as_numbers, time_to_seconds
from .blocks import in_steps, map_blocks, split
from .frames import Coders, is_frame, read_columns
from .jit import kernel
from .memory import frozen, require_memory
from .rows import Csr, Rows, row_width, stored_values, to_scipy, windows
from .schema import Schema, time_kind
from .simd import TOTAL_LANES
from .sparse import is_sparse, read_sparse
from .storage import Stored, float_type, is_large, is_mapped, is_ready

# Squares of values in this range, and sums of them, stay well inside float64.
LARGEST, SMALLEST = 1e100, 1e-100


class Matrix(NamedTuple):
    """Checked rows, their columns, and whether the caller can still change them."""

    rows: Rows
    schema: Schema
    is_shared: bool

    def own_rows(self, n_jobs: int | None) -> Rows:
        """Return the rows in memory that nobody else can write to."""
        if not self.is_shared:
            return self.rows
        if isinstance(self.rows, Csr):
            data, indices, indptr = (frozen(part.copy()) for part in self.rows[:3])
            return Csr(data, indices, indptr, self.rows.shape)
        return _copy(Stored(self.rows), n_jobs, False)[0]


@kernel
def largest_magnitude(values: np.ndarray) -> float:
    """Return the largest magnitude of `values`, or NaN unless all are finite."""
    largest = poison = simd.broadcast(0.0, TOTAL_LANES)
    for i in range(0, len(values), TOTAL_LANES):
        part = simd.convert(simd.load_within(values, i, TOTAL_LANES), np.float64)
        largest = simd.maximum(simd.absolute(part), largest)
        poison = simd.fma(part, 0.0, poison)
    return simd.lane_max(largest) + simd.lane_sum(poison)


def _copy(stored: Stored, n_jobs: int | None, scans: bool) -> tuple[np.ndarray, list[float]]:
    """Return a copy as rows and, if it `scans`, the `largest_magnitude` of each of its pieces."""
    require_memory(stored.size * stored.dtype.itemsize, "A copy of the data", "Pass fewer rows.")
    copy = np.empty(stored.shape, stored.dtype)
    rows, peaks, cost = frozen(copy), [], 0.1 * copy.strides[0]

    def fill(block: slice) -> None:
        for part in in_steps(block, cost, stored.piece):
            stored.fill(part, copy[part])
            if scans:
                peaks.append(largest_magnitude(rows[part].reshape(-1)))

    map_blocks(fill, split(len(copy), cost), n_jobs)
    return rows, peaks


def check_shape_and_type(data: Any, argument: str) -> None:
    """Raise unless `data` is a matrix that is neither empty nor complex."""
    if data.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {argument} is complex.")
    if data.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for {argument}, got shape {data.shape}. Reshape your "
            "data with reshape(-1, 1) for one feature, or reshape(1, -1) for one sample."
        )
    if 0 in data.shape:
        axis = "feature" if data.shape[0] else "sample"
        raise ValueError(
            f"{argument} is empty: 0 {axis}(s) (shape={data.shape}) while a minimum of 1 "
            "is required."
        )


def _code_columns(data: Any, argument: str, coders: Coders) -> Any:
    # NumPy would turn the numbers in a list into strings, if it has any strings.
    mixed = np.array(data, object) if isinstance(data, list | tuple) else as_array(data, argument)
    check_shape_and_type(mixed, argument)
    if is_mapped(mixed) and mixed.dtype.kind in "fiub":
        coded = {
            j: own(mixed[:, j], f"Column {j} of {argument}").astype("f4")
            for j, own in coders.items()
        }
        return Stored([coded.get(j, column) for j, column in enumerate(mixed.T)])
    array = np.empty(mixed.shape, order="F")
    for j, column in enumerate(mixed.T):
        name = f"Column {j} of {argument}"
        if j in coders:
            array[:, j] = coders[j](column, name)
        else:
            is_text = column.dtype.kind in "UST"
            array[:, j] = as_numbers(column.astype(object) if is_text else column, name)
    return array


def _read_dense(data: Any, argument: str, coders: Coders | None) -> tuple[Any, Schema]:
    if type(data) is not np.ndarray and is_frame(data):
        array, schema = read_columns(data, argument, coders)
        check_shape_and_type(array, argument)
        return array, schema
    if coders:
        data = _code_columns(data, argument, coders)
    if isinstance(data, Stored):
        return data, Schema(data.shape[1])
    array = as_numbers(data, argument)
    check_shape_and_type(array, argument)
    width = array.shape[1]
    if kind := time_kind(array.dtype):
        return time_to_seconds(array), Schema(width, None, (kind,) * width)
    return array, Schema(width)


def _bad_value_error(
    matrix: Matrix, is_bad: np.ndarray, argument: str, first: int = 0
) -> ValueError:
    values, at = stored_values(matrix.rows), int(np.argmax(is_bad))
    if isinstance(matrix.rows, Csr):
        row = int(np.searchsorted(matrix.rows.indptr, at, "right")) - 1
        column = int(matrix.rows.indices[at])
    else:
        row, column = divmod(at, matrix.schema.width)
    name = matrix.schema.key(column)
    if np.isnan(values[at]):
        cause, advice = "NaN", "Impute or drop missing values first."
    elif np.isinf(values[at]):
        cause, advice = "infinity", "All values must be finite."
    else:
        cause, advice = f"{values[at]:.3g}", f"Rescale it to below {LARGEST:g}."
    return ValueError(
        f"{argument} contains {cause} in row {first + row}, column {name!r}. {advice}"
    )


def _scan(rows: Rows, n_jobs: int | None) -> list[float]:
    if isinstance(rows, Stored):
        cost = 0.5 * rows.shape[1]

        def work(part: slice) -> float:
            return np.max([largest_magnitude(own.ravel()) for _, own in windows(rows, part, cost)])

        return map_blocks(work, split(len(rows), cost), n_jobs)
    values = stored_values(rows)
    blocks = split(len(values), 0.04 * values.itemsize)
    return map_blocks(lambda part: largest_magnitude(values[part]), blocks, n_jobs)


def _judge(
    matrix: Matrix, peaks: list[float], argument: str, sets_scale: bool, has_gaps: bool = False
) -> None:
    if not all(peak <= LARGEST for peak in peaks):
        for step, own in windows(matrix.rows, slice(0, matrix.rows.shape[0]), 1000):
            sizes, limit = np.abs(stored_values(own)), np.float64(LARGEST)
            if (is_bad := sizes > limit if has_gaps else ~(sizes <= limit)).any():
                raise _bad_value_error(matrix._replace(rows=own), is_bad, argument, step.start)
    if sets_scale:
        check_scale(max(peaks, default=0), argument)


def check_scale(peak: float, argument: str) -> None:
    """Raise if all the squares of values up to `peak` would underflow."""
    if 0 < peak < SMALLEST:
        raise ValueError(f"All values of {argument} are below {SMALLEST:g} in size. Rescale them.")


def _read(
    data: Any,
    argument: str,
    n_jobs: int | None,
    widest_shared: float,
    check_columns: Callable[[Schema], None] | None,
    coders: Coders | None = None,
    scans: bool = True,
    tidies: bool = True,
    streams: bool = False,
    copies: bool = True,
    takes_lines: bool = False,
) -> tuple[Matrix, list[float]]:
    """Return rows whose values are yet to be judged, and the peaks of their pieces."""
    peaks = None
    if type(data) is not np.ndarray and is_sparse(data):
        if coders:
            raise ValueError(f"{argument} is sparse, which categorical_features cannot be.")
        check_shape_and_type(data, argument)
        rows = read_sparse(data, float_type(data.dtype), argument, n_jobs, tidies)
        matrix = Matrix(rows, Schema(rows.shape[1]), True)
    else:
        array, schema = _read_dense(data, argument, coders)
        if is_ready(array) and (schema.width <= widest_shared or is_mapped(array)):
            matrix = Matrix(frozen(array), schema, True)
        else:
            stored = array if isinstance(array, Stored) else Stored(array)
            is_costly = stored.is_mapped or is_large(stored.size * stored.dtype.itemsize)
            if not copies or (streams and is_costly) or (takes_lines and stored.has_lines):
                matrix = Matrix(stored, schema, True)
            else:
                copy, peaks = _copy(stored, n_jobs, scans)
                matrix = Matrix(copy, schema, False)
    if check_columns:
        check_columns(matrix.schema)
    if peaks is None and scans:
        peaks = _scan(matrix.rows, n_jobs)
    return matrix, peaks or []


def read_matrix(
    data: Any,
    argument: str = "X",
    n_jobs: int | None = None,
    *,
    sets_scale: bool = False,
    widest_shared: float = np.inf,
    check_columns: Callable[[Schema], None] | None = None,
    tidies: bool = True,
    streams: bool = False,
) -> Matrix:
    """Check `data` and return it as rows, copied only if its storage needs that.

    Data that `sets_scale` for a model is refused if all its squares would underflow.
    Dense rows wider than `widest_shared` are always copied, in the pass that checks them.
    Unless it `tidies`, sparse rows may be unsorted and repeat columns, which sums can bear.
    A caller that `streams` gets `Stored` data in place of a large copy.
    """
    matrix, peaks = _read(
        data, argument, n_jobs, widest_shared, check_columns, tidies=tidies, streams=streams
    )
    _judge(matrix, peaks, argument, sets_scale)
    return matrix


def read_unscanned(
    data: Any,
    n_jobs: int | None,
    tidies: bool = True,
    check_columns: Callable[[Schema], None] | None = None,
    takes_lines: bool = False,
) -> Matrix:
    """Like `read_matrix`, for a caller that streams, and will then `check_values`.

    One that `takes_lines` gets a matrix in Fortran's order as `Stored`, however small.
    """
    manner = {"scans": False, "tidies": tidies, "streams": True, "takes_lines": takes_lines}
    return _read(data, "X", n_jobs, np.inf, check_columns, None, **manner)[0]


def read_for_products(
    data: Any, n_jobs: int | None, check_columns: Callable[[Schema], None]
) -> tuple[Rows, Callable[[float], None]]:
    """Return rows as they lie, for one pass that multiplies every value by weights.

    The check that comes with them must be shown the size of the products.
    """
    manner = {"scans": False, "tidies": False, "copies": False}
    matrix = _read(data, "X", n_jobs, np.inf, check_columns, None, **manner)[0]

    def check(size: float) -> None:
        if not size < LARGEST * 1e-30:
            _judge(matrix, _scan(matrix.rows, n_jobs), "X", False)

    return matrix.rows, check


def is_suspect(sizes: np.ndarray) -> bool:
    """Tell whether the sizes of columns give cause to look at their values."""
    return not SMALLEST * 1e30 < np.abs(sizes).max() < LARGEST * 1e-30


def check_values(matrix: Matrix, sizes: np.ndarray, n_jobs: int | None) -> None:
    """Raise as `read_matrix` would. `sizes` are NaN, huge or all tiny if it has cause to."""
    if is_suspect(sizes):
        _judge(matrix, _scan(matrix.rows, n_jobs), "X", True)


def check_peak(matrix: Matrix, peak: float, sets_scale: bool) -> None:
    """Like `check_values` where NaN is allowed, given the largest magnitude of the others."""
    _judge(matrix, [peak], "X", sets_scale, True)


def _find_gaps(matrix: Matrix, peaks: list[float], argument: str) -> bool:
    """Tell whether any value is NaN, and raise if any is infinite."""
    if has_gaps := any(map(math.isnan, peaks)):
        for step, own in windows(
            matrix.rows, slice(0, matrix.rows.shape[0]), 20 * row_width(matrix.rows)
        ):
            if (is_bad := np.isinf(stored_values(own))).any():
                raise _bad_value_error(matrix._replace(rows=own), is_bad, argument, step.start)
    return has_gaps


def read_with_gaps(
    data: Any,
    argument: str,
    n_jobs: int | None,
    coders: Coders,
    check_columns: Callable[[Schema], None] | None = None,
    streams: bool = False,
) -> tuple[Matrix, bool]:
    """Like `read_matrix`, for values that are only compared. Also tell whether any is NaN."""
    matrix, peaks = _read(data, argument, n_jobs, np.inf, check_columns, coders, streams=streams)
    return matrix, _find_gaps(matrix, peaks, argument)


def read_partition(data: Any, coders: Coders, streams: bool, dtype: Any = None) -> Matrix:
    """Return the rows of a partition, in the type of all of them, with their values unseen."""
    matrix = _read(data, "X", 1, np.inf, None, coders, scans=False, streams=streams)[0]
    if dtype is None or matrix.rows.dtype == dtype:
        return matrix
    rows = to_scipy(matrix.rows) if isinstance(matrix.rows, Csr) else matrix.rows[:]
    return read_partition(rows.astype(dtype), {}, streams)


def scan_values(matrix: Matrix, takes_gaps: bool) -> tuple[float, bool]:
    """Raise for bad values in a partition. Return their largest magnitude, and if any is NaN."""
    peaks = _scan(matrix.rows, 1)
    if not takes_gaps:
        _judge(matrix, peaks, "X", False)
    return max(peaks, default=0), _find_gaps(matrix, peaks, "X")
