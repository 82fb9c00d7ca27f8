import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastml.decomposition import CorrelationFilter


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("n_rows", [5, 3000])
def test_correlations_are_pandas_and_no_kept_pair_is_over_the_threshold(method, n_rows):
    random = np.random.default_rng(0)
    X = (
        random.normal(size=(n_rows, 3)) @ random.normal(size=(3, 14))
        + random.normal(size=(n_rows, 14))
    ).round()
    model, expected = (
        CorrelationFilter(0.6, method=method).fit(X + 1.7e9),
        pd.DataFrame(X).corr(method),
    )
    assert_allclose(model.correlation_, expected, atol=1e-12)
    is_over, kept = np.triu(expected.abs() > 0.6 + 1e-12, 1), model.support_
    assert 1 < kept.sum() < 14
    assert (is_over[kept].any(axis=0) == ~kept).all()


def test_names_chains_constants_and_monotonic_relations():
    a, c = np.random.default_rng(0).normal(size=(2, 500))
    table = pd.DataFrame({"a": a, "between": a + c, "c": c, "flat": 3.0, "steep": -np.exp(5 * a)})
    found = CorrelationFilter(0.6).set_output(transform="pandas").fit_transform(table)
    pd.testing.assert_frame_equal(found, table.drop(columns="between"))
    model = CorrelationFilter(0.6, method="spearman").fit(table)
    assert model.get_feature_names_out().tolist() == ["a", "c", "flat"]
    assert CorrelationFilter(1).fit(np.c_[a, 3 * a]).support_.all()
