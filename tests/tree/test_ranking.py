import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._trees.ranking import rank, rank_values

SPOILERS = [0, 0.5, 1e-30, -0.0, np.nan, 1e30, -1e30]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("origin", [0, -300, 2**24, 1.7e9])
@pytest.mark.parametrize("n_values", [1, 255, 256, 257, 70_000])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_ranks_of_nearly_whole_numbers(dtype, origin, n_values, spoiler):
    steps = np.random.default_rng(0).permutation(max(n_values, 2001)) % n_values
    column = np.append(steps + origin, origin + spoiler).astype(dtype)
    values, places = np.unique(column, return_inverse=True)
    ranked = rank_values(column)
    assert_array_equal(ranked.ranks, np.where(np.isnan(column), 0, places + 1))
    assert_array_equal(ranked.values, values[~np.isnan(values)])


@pytest.mark.parametrize("shape", [(1, 1), (7, 255), (7, 257), (300, 600), (1999, 3), (2000, 3)])
def test_ranks_of_many_short_columns(shape):
    X = np.random.default_rng(0).normal(size=shape).round(2)
    X[X > 1.5] = np.nan
    ranking = rank(X, {}, 2)
    for j, column in enumerate(X.T):
        values, places = np.unique(column, return_inverse=True)
        assert_array_equal(ranking.column(j).ranks, np.where(np.isnan(column), 0, places + 1))
        assert_array_equal(ranking.column(j).values, values[~np.isnan(values)])
    assert_array_equal(ranking.columns["has_gaps"], np.isnan(X).any(axis=0))
