import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from fastml.mixture import GaussianMixture

from ..helpers import blobs

KINDS = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def matrices(model):
    (k, d), own = model.means_.shape, model.covariances_
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(own, (k, d, d))
    return np.eye(d) * own.reshape(k, 1, -1)


@pytest.mark.kernel
@quietly
@KINDS
@pytest.mark.parametrize("shape", [(63, 1), (256, 3), (257, 7), (1100, 13)])
@pytest.mark.parametrize("start", ["kmeans", "random", "random_from_data"])
def test_em_follows_scikit_learns_path(kind, shape, start):
    if (kind, start) == ("tied", "random_from_data"):
        pytest.skip("scikit-learn starts from the squares of all rows, uncentred")
    X = blobs(*shape)[0]
    options = {"covariance_type": kind, "init_params": start, "reg_covar": 0.01, "max_iter": 6}
    ours, theirs = (
        k(3, random_state=0, tol=0, **options).fit(X)
        for k in (GaussianMixture, sklearn.mixture.GaussianMixture)
    )
    for name in [
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "lower_bound_",
    ]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-9)
    for method in ("predict_proba", "score_samples", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-6, 1e-9)


def naive_step(model, X, weights):
    """Return the log-densities, the imputed rows, and each component's next mean and covariance."""
    (k, d), spreads = model.means_.shape, np.zeros((len(X), *matrices(model).shape))
    densities, filled = np.tile(model.weights_, (len(X), 1)), np.repeat(X[:, None], k, axis=1)
    for i, j in np.ndindex(len(X), k):
        m, mean, S = np.isnan(X[i]), model.means_[j], matrices(model)[j]
        if not m.all():
            densities[i, j] *= stats.multivariate_normal(mean[~m], S[~m][:, ~m]).pdf(X[i, ~m])
        slopes = S[m][:, ~m] @ np.linalg.inv(S[~m][:, ~m])
        filled[i, j, m] = mean[m] + slopes @ (X[i, ~m] - mean[~m])
        spreads[i, j][np.ix_(m, m)] = S[m][:, m] - slopes @ S[~m][:, m]
    shares = densities / densities.sum(axis=1, keepdims=True)
    own = shares * weights[:, None] / (weights @ shares)
    gaps = filled - (means := np.einsum("ik,ikd->kd", own, filled))
    covariances = np.einsum("ik,ikab->kab", own, spreads + gaps[..., None] * gaps[:, :, None])
    assert covariances.shape == (k, d, d)
    return (
        np.log(densities.sum(axis=1)),
        np.einsum("ik,ikd->id", shares, filled),
        means,
        covariances,
    )


@quietly
@KINDS
def test_missing_values_are_expected_inside_the_e_step(kind):
    X, random = blobs(120, 4)[0], np.random.default_rng(1)
    X[random.random(X.shape) < 0.3], X[0], weights = np.nan, np.nan, random.random(120)
    model = GaussianMixture(3, covariance_type=kind, reg_covar=0, warm_start=True, random_state=0)
    bounds = model.set_params(max_iter=8, tol=0).fit(X, sample_weight=weights).lower_bounds_
    assert np.all(np.diff(bounds) > -1e-12)
    logs, imputed, means, covariances = naive_step(model, X, weights)
    assert_allclose(model.score_samples(X), logs, atol=1e-12)
    assert_allclose(model.impute(X), imputed)
    model.set_params(max_iter=1).fit(X, sample_weight=weights)
    assert_allclose(model.means_, means)
    if kind in ("full", "diag"):
        assert_allclose(matrices(model), covariances * (kind == "full" or np.eye(4)), atol=1e-12)


@KINDS
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_change_the_clusters(kind, unit):
    X = blobs(400, 2)[0]
    model = GaussianMixture(3, covariance_type=kind, random_state=0)
    assert_array_equal(model.fit_predict(X * unit), model.fit_predict(X))


def test_tight_clusters_far_apart_keep_their_spread():
    noise = np.random.default_rng(0).normal(size=(2, 200, 2))
    model = GaussianMixture(2, random_state=0).fit(np.r_[noise[0], noise[1] + 1e9])
    found = model.covariances_[model.means_[:, 0].argsort()]
    assert_allclose(found, [np.cov(own.T, ddof=0) for own in noise], atol=1e-5)


@KINDS
def test_samples_follow_the_model(kind):
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(blobs(300, 3)[0])
    X, labels = model.sample(100_000)
    assert_allclose(np.bincount(labels) / len(X), model.weights_, atol=0.01)
    assert_allclose([np.cov(X[labels == k].T) for k in (0, 1)], matrices(model), 0.05, 0.1)


def test_more_starts_are_no_worse_and_failures_are_said():
    X, options = blobs(300, 2)[0], {"init_params": "k-means++", "random_state": 0}
    one, many = (GaussianMixture(7, n_init=n, **options).fit(X).lower_bound_ for n in (1, 5))
    assert many >= one
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GaussianMixture(3, max_iter=1).fit(X)
    with pytest.raises(ValueError, match="Raise reg_covar"):
        GaussianMixture(reg_covar=0).fit(X * [1, 0])
    with pytest.raises(ValueError, match="Column 1 of X is all NaN"):
        GaussianMixture().fit(X * [1, np.nan])


def test_a_callback_can_stop_the_runs():
    class Stop:
        def __init__(self):
            self.n_runs = 0

        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            self.n_runs += context.task_name == "run"
            return context.task_name == "run"

    GaussianMixture(2, n_init=3).set_callbacks(stop := Stop()).fit(blobs(200, 3)[0])
    assert stop.n_runs == 1
