import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.memory import frozen
from fastml._core.rows import as_sparse
from fastml._distance import kernels
from fastml._distance.kernel_sums import Points
from fastml._distance.tiles import FLOAT_LANES, STRIP_ROWS, WORD_LANES

from ..naive import distances

pytestmark = pytest.mark.kernel
# Each rule, and its value from squared distances and products.
RULES = [
    (kernels.Rbf(0.3), lambda squares, _: 0.5 ** (0.3 * squares)),
    (kernels.SingleRbf(0.3), lambda squares, _: 0.5 ** (0.3 * squares)),
    (kernels.Polynomial(0.3, 1.0, 3), lambda _, products: (0.3 * products + 1) ** 3),
    (kernels.Sigmoid(0.3, -1.0), lambda _, products: np.tanh(0.3 * products - 1)),
    (kernels.Linear(), lambda squares, _: -squares / 2),
    (kernels.Flat(4.0), lambda squares, _: 1.0 * (squares <= 4)),
    (kernels.Bell(0.3, 4.0), lambda squares, _: 0.5 ** (0.3 * squares) * (squares <= 4)),
]
CASES = [(*pair, frozen) for pair in RULES] + [(*RULES[k], as_sparse) for k in (0, 2)]


@pytest.mark.parametrize(("rule", "twin", "store"), CASES)
@pytest.mark.parametrize("n_points", [1, FLOAT_LANES, WORD_LANES + 1])
@pytest.mark.parametrize("n_rows", [5, STRIP_ROWS, STRIP_ROWS + 7])
def test_values_and_their_sums(rule, twin, store, n_points, n_rows):
    random, dtype = np.random.default_rng(0), kernels.lane_type(rule)
    A, B = (
        (random.normal(size=(n, 5)) * random.integers(2, size=(n, 5))).astype(dtype)
        for n in (n_rows, n_points)
    )
    expected, atol = twin(distances(A, B, "sqeuclidean"), A @ B.T), 100 * np.finfo(dtype).eps
    points, picks = Points(rule, store(B), store(A)), random.permutation(n_rows)
    points.fill(picks, values := np.empty((n_rows, n_points), dtype))
    assert_allclose(values, expected[picks], atol=atol)
    points.add_over_points(factors := random.random(n_points), picks, sums := np.ones(n_rows))
    assert_allclose(sums, 1 + expected[picks] @ factors, atol=atol)
    factors = random.random((n_rows, 3))
    assert_allclose(
        points.sums_over_rows(frozen(factors))[:, :n_points], factors.T @ expected, atol=atol
    )
