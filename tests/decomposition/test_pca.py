import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from numpy.testing import assert_allclose

from fastml.decomposition import PCA

ATTRIBUTES = "explained_variance_ explained_variance_ratio_ singular_values_ mean_ noise_variance_"


def data(n_rows, width):
    random = np.random.default_rng(0)
    X = (random.normal(size=(n_rows, width)) + 1) * random.uniform(1, 5, width)
    return X * (random.random(X.shape) < 10 / width)


@pytest.mark.parametrize("shape", [(200, 9), (12, 30), (40, 300), (600, 250)])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("n_components", [3, 0.8])
def test_answers_are_scikit_learns(shape, store, n_components):
    X = data(*shape)
    ours = PCA(n_components).fit(store(X))
    theirs = sklearn.decomposition.PCA(n_components, svd_solver="full").fit(X)
    for name in [*ATTRIBUTES.split(), "components_"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    places = theirs.transform(X + 0.5)
    assert_allclose(ours.transform(store(X + 0.5)), places, atol=1e-5)
    assert_allclose(ours.inverse_transform(places), theirs.inverse_transform(places), atol=1e-5)
    errors = ((X - theirs.inverse_transform(theirs.transform(X))) ** 2).sum(axis=1)
    assert_allclose(ours.reconstruction_error(store(X)), errors, atol=1e-5)
    assert_allclose(ours.score_samples(store(X)), theirs.score_samples(X), rtol=1e-6)
    assert_allclose(ours.get_precision() @ theirs.get_covariance(), np.eye(shape[1]), atol=1e-5)


@pytest.mark.parametrize("shape", [(200, 9), (12, 30), (40, 300)])
@pytest.mark.parametrize("n_repeats", [1, 2])
def test_all_components_are_orthonormal_and_give_x_back(shape, n_repeats):
    X = data(*shape).repeat(n_repeats, axis=0)
    model = PCA(whiten=True).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(X.shape)), atol=1e-9)
    assert_allclose(model.inverse_transform(places := model.transform(X)), X, atol=1e-9)
    rank = np.linalg.matrix_rank(X - X.mean(axis=0))
    assert_allclose(places.var(axis=0, ddof=1), np.arange(min(X.shape)) < rank, atol=1e-9)


@pytest.mark.parametrize(("origin", "dtype"), [(10_000, "f4"), (1e9, "f8")])
def test_a_large_mean(origin, dtype):
    model = PCA().fit((np.tile([[2, 0], [-2, 0], [0, 1], [0, -1]], (25, 1)) + origin).astype(dtype))
    assert_allclose(model.explained_variance_, [200 / 99, 50 / 99], rtol=1e-6)
    assert_allclose(model.components_, np.eye(2), atol=1e-7)


@pytest.mark.parametrize(("dtype", "n_rows"), [("f8", 200), ("f4", 200), ("f4", 20_000)])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_whitening_leaves_null_directions_at_zero(dtype, n_rows, method):
    t = np.random.default_rng(0).normal(size=(n_rows, 2))
    X = np.c_[t, t[:, 0] + t[:, 1], np.full(n_rows, 3.0)].astype(dtype)
    places = getattr(PCA(whiten=True), method)(X).transform(X)
    assert_allclose(places.std(axis=0, ddof=1, dtype=float), [1, 1, 0, 0], rtol=1e-5)


def test_columns_a_billion_times_apart():
    t = np.linalg.qr(np.c_[np.ones(500), np.random.default_rng(0).normal(size=(500, 3))])[0][:, 1:]
    X = np.c_[t[:, 0], 1e9 * t[:, 1], 2 * t[:, 2] + t[:, 1]]
    assert_allclose(PCA().fit(X).singular_values_, [1e9, 2, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "first"), [((200, 9), "fit"), ((200, 9), "partial_fit"), ((60, 100), "partial_fit")]
)
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_chunks_equal_one_fit(shape, first, store):
    X = data(*shape) + 1e4
    model, whole = getattr(PCA(4), first)(store(X[:20])), PCA(4).fit(X)
    for chunk in np.split(X[20:], [1, 3, 30]):
        model.partial_fit(store(chunk))
    for name in [*ATTRIBUTES.split(), "components_", "n_samples_"]:
        assert_allclose(getattr(model, name), getattr(whole, name), atol=1e-8)


@pytest.mark.parametrize("shape", [(9, 3), (3, 100)])
def test_constant_data(shape):
    model = PCA(2, whiten=True).fit(np.ones(shape))
    assert not model.transform(np.zeros(shape)).any()
    with pytest.raises(ValueError, match="fewer components"):
        model.score(np.ones(shape))


@pytest.mark.parametrize("size", [1e4, 1e9])
def test_sparse_components_beside_a_huge_column(size):
    X = data(30, 200)
    X[:, 0] = size * np.random.default_rng(1).normal(size=30)
    found, expected = (PCA(3).fit(rows) for rows in (sp.csr_array(X), X))
    assert_allclose(found.explained_variance_, expected.explained_variance_, rtol=1e-5)
    assert_allclose(found.noise_variance_, expected.noise_variance_, rtol=1e-3)


@pytest.mark.kernel
@pytest.mark.parametrize(("shape", "k"), [((31, 3), 1), ((33, 9), 7), ((257, 17), 6)])
def test_errors_are_distances_from_the_plane(shape, k):
    model = PCA(k).fit(X := data(*shape))
    gaps, axes = X - X.mean(axis=0), model.components_
    assert_allclose(model.reconstruction_error(X), ((gaps - gaps @ axes.T @ axes) ** 2).sum(axis=1))


@pytest.mark.parametrize("head", [[90, 50, 30, 20], [90, 90, 90, 20], [3, 2, 1.02, 1.01]])
@pytest.mark.parametrize(("width", "dtype"), [(320, "f8"), (500, "f4")])
def test_a_few_axes_of_many_miss_no_repeated_variance(head, width, dtype):
    random = np.random.default_rng(0)
    left = np.linalg.qr((noise := random.normal(size=(330, 320))) - noise.mean(axis=0))[0]
    right = np.linalg.qr(random.normal(size=(width, 320)))[0]
    sizes = np.append(head, np.linspace(1, 0.5, 316))
    model = PCA(4).fit((left * sizes @ right.T).astype(dtype))
    assert_allclose(model.singular_values_, head, rtol=1e-5)
    assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-6)


@pytest.mark.parametrize("n_rows", [40, 500])
def test_a_column_of_nanoseconds_hides_no_other_axes(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 90))
    late, plain = (PCA(6).fit(np.c_[X[:, :-1], unit * (170 + X[:, -1])]) for unit in (1e16, 1e4))
    assert_allclose(late.explained_variance_[1:], plain.explained_variance_[1:], 1e-6)
    assert_allclose(late.components_[1:], plain.components_[1:], atol=1e-4)


def test_a_few_axes_of_much_noise():
    X = np.random.default_rng(0).normal(size=(900, 600))
    _, values, vectors = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    model = PCA(5).fit(X)
    assert_allclose(model.singular_values_, values[:5], 1e-12)
    assert_allclose(abs(model.components_ @ vectors[:5].T), np.eye(5), atol=1e-9)
