import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._core.inputs import read_matrix
from fastml._distance.choice import build_index
from fastml._distance.collectors import Found, Nearest
from fastml._distance.kdbuild import build_tree
from fastml._distance.kdtree import KdTree
from fastml._distance.metrics import Euclidean
from fastml._distance.search import nearest

pytestmark = pytest.mark.kernel
N = 100_000
ORGAN_PIPE = np.r_[np.arange(N // 2), np.arange(N // 2)[::-1]].astype(float)


@pytest.mark.parametrize(
    "values",
    [ORGAN_PIPE, np.sort(ORGAN_PIPE), np.zeros(N), np.arange(N) % 3.0],
    ids=["organ pipe", "sorted", "constant", "three values"],
)
def test_ordered_and_repeated_points_give_a_balanced_tree(values):
    rows = read_matrix(values[:, None]).rows
    tree = build_tree(Euclidean(), rows, 2)
    assert np.diff(tree.starts).max() < 400
    assert_array_equal(tree.training_rows(), rows)
    found = nearest(tree, read_matrix([[0.0]]).rows, 2, False, 1)
    assert_array_equal(found.distances, [[0, 0]])
    assert_array_equal(found.indices[0], np.flatnonzero(values == 0)[:2])
    collector = Nearest.into(Found.empty(100, 2), 1)
    effort = tree.search(read_matrix(rows[:100] + 0.25).rows, collector)
    assert effort.n_leaves < 100 * 10


def test_auto_sees_low_dimension_in_many_features():
    random = np.random.default_rng(0)
    noise = random.normal(size=(N, 20))
    sheet = noise[:, :2] @ random.normal(size=(2, 20))
    kinds = [build_index(Euclidean(), read_matrix(X), "auto", 5, 2) for X in (sheet, noise)]
    assert [isinstance(index, KdTree) for index in kinds] == [True, False]
