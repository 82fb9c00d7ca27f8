import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastml._core.memory import frozen
from fastml._distance.lattice import empty_codes, encode, fit_lattice
from fastml._distance.metrics import Euclidean

from .. import naive
from ..helpers import AWKWARD_KINDS, awkward_rows

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("kind", AWKWARD_KINDS)
@pytest.mark.parametrize("n_features", [1, 2, 15, 16, 17, 200])
def test_codes_bound_distances(kind, n_features):
    X = frozen(awkward_rows(kind, 150, n_features, seed=0))
    lattice, codes = fit_lattice(Euclidean(), X), empty_codes(*X.shape)
    encode(Euclidean(), lattice, X, 1.0, 0, codes)
    points = codes.words[:150].view(np.int16).astype(int)
    assert_array_equal(codes.half_norms, (points**2).sum(1) // 2)
    assert 2 * (points**2).sum(1).max() < 2**31
    assert codes.errors.max() <= np.float32(lattice.worst_error)
    excess = naive.distances(points, points) - lattice.scale * naive.distances(X, X)
    allowed = codes.errors + codes.errors[:, None]
    assert (excess <= allowed).all()
    is_inside = codes.norms <= lattice.radius**2
    assert is_inside.mean() > 0.8
    assert (-excess <= allowed)[np.ix_(is_inside, is_inside)].all()
