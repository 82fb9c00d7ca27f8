import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml.cluster._few import nearest_of_few

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("store", [frozen, as_sparse])
@pytest.mark.parametrize("n_rows", [1, 31, 32, 33, 256, 257, 1025])
@pytest.mark.parametrize(("width", "n_centres"), [(1, 1), (2, 16), (8, 3), (9, 5)])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_ties_go_to_the_lowest_centre(store, n_rows, width, n_centres, origin):
    random = np.random.default_rng(n_rows)
    X, centres = (random.integers(3, size=(n, width)) + float(origin) for n in (n_rows, n_centres))
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    labels, least = nearest_of_few(store(frozen(X)), centres, 2)
    assert_array_equal(labels, squares.argmin(axis=1))
    assert_allclose(least, squares.min(axis=1), rtol=1e-14)
