"""The kernels that only stages have, against naive twins, around the edges of their vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.staging import basic
from fastml._core.staging.linking import link
from fastml._core.staging.lookup import NOWHERE, SAME, Rule, looked_up
from fastml._core.staging.plan import Branches, Plan
from fastml._distance import stages
from fastml._distance.kernels import Rbf, rate_of
from fastml._linalg.stages import linear
from fastml.ensemble._reweighing import medians, weighted_medians

pytestmark = pytest.mark.kernel
SIZES = [1, 3, 4, 7, 8, 9, 15, 16, 17, 33, 65]
RANDOM = np.random.default_rng(0)


def run(rows, *steps):
    program = link(Plan(rows.shape[1], steps), rows.dtype)
    return program.answer(np.ascontiguousarray(rows), len(rows))


@pytest.mark.parametrize("width", SIZES)
def test_distances_and_kernel_values(width):
    for count in SIZES:
        rows, points = (RANDOM.integers(3, size=(n, width)) / 10 for n in (9, count))
        squares = ((rows[:, None] - points) ** 2).sum(axis=2)
        assert_allclose(run(rows, stages.distances(points)), np.sqrt(squares), 1e-14)
        assert_allclose(
            run(rows, stages.kernel_values(Rbf(rate_of(2)), points)), np.exp(-2 * squares)
        )
        far = np.r_[points, np.full((1, width), 1e9)]
        found = run(rows, stages.kernel_values(Rbf(rate_of(2)), far))
        assert_allclose(found[:, :-1], np.exp(-2 * squares), 1e-13)
        rows, points = (10 * rows).round(), (10 * points).round()
        nearest = ((rows[:, None] - points) ** 2).sum(axis=2).argmin(axis=1)
        for may_copy in (False, True):
            assert_array_equal(run(rows, stages.closest(points, may_copy))[:, 0], nearest)


@pytest.mark.parametrize("width", SIZES)
def test_checking_and_moving(width):
    rows, weights = RANDOM.normal(size=(300, width)), RANDOM.normal(size=(5, width))
    both = Branches(((basic.checked(width),), (linear(weights, 1.0),), (basic.chosen(width),)))
    for n_rows in (1, 5, 300):
        own = rows[:n_rows]
        assert_allclose(run(own, both), np.c_[own, own @ weights.T + 1, own.argmax(axis=1)], 1e-9)
    assert_array_equal(run(single := rows.astype("f4"), basic.checked(width)), single)
    for column in {0, width // 2, width - 1}:
        spoilt = rows.copy()
        spoilt[-1, column] = np.nan
        assert run(spoilt, basic.checked(width)) == column + 1
        assert_array_equal(run(spoilt, basic.checked(width, True)), spoilt)


@pytest.mark.parametrize("count", [0, *SIZES])
def test_looking_up(count):
    known = {2.0 * key: (key, 7) for key in range(count)}
    rule = Rule(0, known, (count, SAME), (NOWHERE, 0))
    values = np.r_[np.arange(-1.0, 2 * count + 1), np.nan]
    expected = np.zeros((len(values), count + 1))
    for row, value in zip(expected, values[:-1], strict=False):
        place, result = known.get(value, (count, value))
        row[place] = result
    assert_array_equal(run(values[:, None], looked_up([rule], count + 1)), expected)


@pytest.mark.parametrize("count", SIZES)
def test_medians(count):
    rows, weights = 1.0 * RANDOM.integers(9, size=(20, count)), RANDOM.random(count)
    assert_array_equal(run(rows, medians(weights))[:, 0], weighted_medians(rows, weights, 1))
