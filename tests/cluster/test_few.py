import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.inputs import read_matrix
from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml.cluster import KMeans
from fastml.cluster._few import nearest_of_few
from fastml.cluster._unsorted import UNSURE, sure_labels

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("store", [frozen, as_sparse])
@pytest.mark.parametrize("n_rows", [1, 31, 32, 33, 256, 257, 1025])
@pytest.mark.parametrize(("width", "n_centres"), [(1, 1), (2, 16), (8, 3), (9, 5)])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_ties_go_to_the_lowest_centre(store, n_rows, width, n_centres, origin):
    random = np.random.default_rng(n_rows)
    X, centres = (random.integers(3, size=(n, width)) + float(origin) for n in (n_rows, n_centres))
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    labels, _ = nearest_of_few(store(frozen(X)), centres, 2, least := np.empty(n_rows))
    assert_array_equal(labels, squares.argmin(axis=1))
    assert_allclose(least, squares.min(axis=1), rtol=1e-14)


@pytest.mark.kernel
@pytest.mark.parametrize("k", [1, 7, 8, 9, 17])
def test_unsorted_and_repeated_entries_get_the_labels_of_their_sums(k):
    random = np.random.default_rng(k)
    parts = random.integers(3, size=600) * 1.0, random.integers(4, size=600), np.arange(0, 601, 3)
    X, model = sp.csr_array(parts), KMeans(1).fit(np.eye(4))
    model.cluster_centers_ = centres = random.integers(3, size=(k, 4)) * 1.0
    squares = ((X.toarray()[:, None] - centres) ** 2).sum(axis=2)
    assert (sure_labels(read_matrix(X, tidies=False).rows, centres, 1)[0] != UNSURE).sum() > 0
    assert_array_equal(model.predict(X), squares.argmin(axis=1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [np.nan, np.inf, -2e100])
@pytest.mark.parametrize("row", [0, 255, 300])
@pytest.mark.parametrize("method", ["predict", "score"])
def test_a_bad_value_is_found_without_a_pass_of_its_own(order, value, row, method):
    X = np.ones((301, 5), order=order)
    X[row, 4] = value
    with pytest.raises(ValueError, match=f"in row {row}, column 4"):
        getattr(KMeans(2).fit(np.eye(5)), method)(X)
