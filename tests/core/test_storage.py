import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._core.storage import Stored

pytestmark = pytest.mark.kernel
FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.asfortranarray(rows.repeat(2, axis=0))[::2],
    "bytes": lambda rows: rows.astype("u1", order="F"),
    "columns": lambda rows: list(rows.T.copy()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_indexing_gives_numpys_values_as_rows(form, dtype):
    for width in (1, 7, 8, 9, 17):
        rows = np.random.default_rng(width).integers(200, size=(26, width)).astype(dtype)
        stored, picks = Stored(FORMS[form](rows)), np.array([3, 0, 3])
        spans = [slice(start, stop) for start in (0, 3) for stop in (3, 10, 11, 12, 99)]
        for index in [*spans, picks, np.s_[::5], np.s_[:, :2], np.ix_(picks, [0, width - 1])]:
            assert_array_equal(stored[index], rows[index])
            assert stored[index].flags.c_contiguous
