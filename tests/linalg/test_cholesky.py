import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._linalg.cholesky import fill_whiteners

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
