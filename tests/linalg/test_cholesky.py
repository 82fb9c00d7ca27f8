import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.jit import kernel
from fastml._linalg.cholesky import fill_whiteners
from fastml._linalg.triangles import detach, scaled_cholesky, solve_by, squares_of_rows, substitute

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("size", [1, 7, 8, 9, 40])
def test_whiteners_are_inverse_cholesky_factors(size):
    rows = np.random.default_rng(size).normal(size=(3, 2 * size, size))
    units = np.logspace(-9, 9, size)
    matrices, out = rows.swapaxes(1, 2) @ rows, np.zeros((3, size, size))
    assert fill_whiteners(matrices * units * units[:, None], out)
    assert_allclose(out * units, np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-12)
    matrices[2, -1, -1] = -1
    assert not fill_whiteners(matrices, 0 * out)


@kernel
def solve_without(upper, dropped, values):
    for j in dropped:
        detach(upper, j)
    substitute(upper, values)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 17, 70])
def test_a_factor_solves_without_detached_variables(size):
    random = np.random.default_rng(size)
    rows, side = random.normal(size=(2 * size, size)), random.normal(size=size)
    dropped, kept = np.split(random.permutation(size), [size // 2])
    scales, upper = scaled_cholesky(matrix := rows.T @ rows)
    assert_allclose(scales * solve_by(upper, scales * side), np.linalg.solve(matrix, side))
    assert_allclose(squares_of_rows(upper), (np.triu(upper) ** 2).sum(axis=1))
    solve_without(np.ascontiguousarray(upper), dropped, found := scales * side)
    assert_allclose((scales * found)[kept], np.linalg.solve(matrix[kept][:, kept], side[kept]))
    assert_allclose(found[dropped], (scales * side)[dropped])
