import os

import numpy as np
import pytest
from numba.core import config
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core import simd
from fastml._core.jit import kernel
from fastml._distance._kdbuild import split_nodes

pytestmark = pytest.mark.kernel
LANES = simd.TILE_BYTES // 4


@kernel
def double_in_place(values, stop):
    for i in range(0, stop, 16):
        simd.store_within(values, i, simd.load_within(values, i, 16) * 2)


@kernel
def move_vector(values, source, target):
    simd.store(values, target, simd.load(values, source, 8))


@kernel
def pair_products(words, word, out):
    simd.store(out, 0, simd.add_pair_products(simd.load_row(out, 0), simd.load_row(words, 0), word))


@kernel
def turn(source, picks, target):
    simd.transpose_words(source, picks, 0, (0, 0), target)


@kernel
def elementary(x, exponent, out):
    for i in range(0, len(x), 8):
        values = simd.load(x, i, 8)
        simd.store(out, (0, i), simd.exp(values))
        simd.store(out, (1, i), simd.log(simd.absolute(values)))
        simd.store(out, (2, i), simd.power(simd.absolute(values), exponent))


@kernel
def shapes(x, out):
    for i in range(0, len(x), 8):
        values = simd.load(x, i, 8)
        simd.store(out, (0, i), simd.half_to(simd.absolute(values)))
        singles = simd.half_to_single(simd.convert(simd.absolute(values), np.float32))
        simd.store(out, (1, i), simd.convert(singles, np.float64))
        simd.store(out, (2, i), simd.tanh(values))
        simd.store(out, (3, i), simd.whole_power(values, 5))


@kernel
def summarise(x):
    values = simd.load(x, 0, 32)
    negative = simd.bits(values < 0)
    return (simd.lane_sum(values), simd.lane_min(values), negative, simd.lowest_bit(negative))


@kernel
def second_is_nan(x):
    return np.isnan(x[1])


@pytest.mark.skipif("FASTML_TEST_WIDTH" not in os.environ, reason="set by CI for each target")
def test_vector_width_follows_the_target():
    register = int(os.environ["FASTML_TEST_WIDTH"])
    assert (register, {64: 256, 32: 64, 16: 32}[register]) == (simd.REGISTER_BYTES, simd.TILE_BYTES)


@pytest.mark.parametrize("size", [1, 15, 16, 17, 47])
def test_partial_accesses_stop_at_the_end_of_the_row(size):
    values = np.arange(64.0)
    double_in_place(values[:size], size)
    assert_array_equal(values, np.r_[2 * np.arange(size), np.arange(size, 64)])


def test_pair_products():
    halves = np.random.default_rng(0).integers(-20000, 20000, (LANES + 1, 2), np.int16)
    words, out = halves.view(np.int32).ravel(), np.arange(LANES, dtype=np.int32)
    pair_products(words[1:], words[0], out)
    assert_array_equal(out, np.arange(LANES) + halves[1:].astype(int) @ halves[0])


def test_transpose_words():
    source = np.arange(40 * simd.SQUARE, dtype=np.int32).reshape(40, -1)
    picks = np.random.default_rng(0).integers(40, size=simd.SQUARE)
    target = np.empty((simd.SQUARE, simd.SQUARE), np.int32)
    turn(source, picks, target)
    assert_array_equal(target, source[picks].T)


@pytest.mark.parametrize("exponent", [0.3, 1.5, 3.0, 7.0, 100.0])
def test_elementary_functions(exponent):
    edges = [5e-324, 1e-310, 1e300, -1e300, 709.0, 710.0, -700.0, 1.0]
    x = np.r_[np.random.default_rng(0).normal(size=800) * 30, edges]
    out = np.empty((3, len(x)))
    elementary(x, exponent, out)
    with np.errstate(over="ignore"):
        assert_allclose(out[0], np.exp(x), rtol=1e-15)
        assert_allclose(out[1], np.log(abs(x)), rtol=1e-15)
        # The rounding of exponent * log(x) is magnified by up to 709.
        assert_allclose(out[2], abs(x) ** exponent, rtol=2e-13, atol=1e-320)


def test_reductions_and_masks():
    x = np.arange(32.0)
    x[[3, 31]] = -4, -9
    assert summarise(x) == (x.sum(), -9, 2**3 + 2**31, 3)


def test_nan_checks_survive_compilation():
    assert second_is_nan(np.array([1.0, np.nan]))


@pytest.mark.skipif(not config.BOUNDSCHECK, reason="needs the checked build")
class TestOverrunsRaise:
    @pytest.mark.parametrize(("source", "target"), [(9, 0), (0, 9), (-1, 0)])
    def test_whole_vector(self, source, target):
        with pytest.raises(IndexError):
            move_vector(np.zeros(32)[8:24], source, target)

    def test_partial_vector(self):
        with pytest.raises(IndexError):
            double_in_place(np.zeros(64)[:16], 17)

    def test_cython(self):
        points, starts = np.zeros((1, 64))[:, :4], np.array([0, 0, 60])
        with pytest.raises(IndexError):
            split_nodes(points, np.arange(64), starts, np.zeros(2, int), np.zeros(2), 1, 1)


def test_the_functions_that_shape_kernels():
    x = np.r_[0, 1e-30, -1e-9, 1e-3, 130, -1100, 1e9, 1e30, np.linspace(-30, 30, 400)]
    shapes(x, out := np.empty((4, len(x))))
    assert_allclose(out[0], 0.5 ** abs(x), rtol=1e-13, atol=1e-150)
    assert_allclose(out[1], 0.5 ** abs(x), rtol=0, atol=2e-7)
    assert_allclose(out[2], np.tanh(x), rtol=1e-13)
    assert_allclose(out[3], x**5, rtol=1e-14)
