"""The vector operations, against NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marginmix import simd
from marginmix.simd import LANES, vectors

DTYPES = [np.float32, np.float64]


@numba.njit
def apply(function, values):
    out = np.empty_like(values)
    for k in range(len(vectors(values))):
        vectors(out)[k] = function(vectors(values)[k])
    return out


@pytest.mark.parametrize("dtype", DTYPES)
def test_exp2_is_accurate_to_the_last_places(dtype):
    x = np.linspace(-59, 59, 4096 * LANES).astype(dtype)
    result = apply(numba.njit(lambda v: simd.exp2(v)), x)
    assert_allclose(result, np.exp2(x.astype(np.float64)), rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_exp2_of_far_and_undefined_values_is_tiny_and_normal(dtype):
    x = np.resize(np.array([-1e4, -np.inf, np.nan], dtype), LANES)
    result = apply(numba.njit(lambda v: simd.exp2(v)), x)
    assert np.all((result < 1e-17) & (result >= np.finfo(dtype).tiny))


def test_log_is_accurate_to_the_last_places():
    x = np.concatenate([np.geomspace(1e-300, 1e300, 512 * LANES), np.linspace(0.5, 2, 64 * LANES)])
    assert_allclose(apply(numba.njit(lambda v: simd.log(v)), x), np.log(x), rtol=1e-15)


@pytest.mark.parametrize("dtype", DTYPES)
def test_scalars_and_comparisons_mix_with_vectors(dtype):
    x = np.random.default_rng(0).normal(size=4 * LANES).astype(dtype)
    function = numba.njit(lambda v: simd.where((v > -1) & (v < 1), 1 - v / 2, simd.maximum(v, 0)))
    assert_array_equal(apply(function, x), np.where(abs(x) < 1, 1 - x / 2, np.maximum(x, 0)))


def test_reductions():
    @numba.njit
    def reduce(values):
        vector = vectors(values)[0]
        top = simd.largest(vector)
        return top, simd.first_lane(simd.bits(vector == top)), simd.total(vector)

    x = np.random.default_rng(1).permutation(LANES).astype(float)
    assert reduce(x) == (x.max(), x.argmax(), x.sum())


@pytest.mark.parametrize("dtype", DTYPES)
def test_pack_rows_transposes_any_width(dtype):
    pack = numba.njit(lambda matrix, rows, panel: simd.pack_rows(matrix, rows, panel))
    rng = np.random.default_rng(2)
    for width in (1, 7, 8, 9, 16, 43):
        matrix, rows = rng.normal(size=(50, width)).astype(dtype), rng.integers(50, size=LANES)
        panel = np.zeros(width * LANES)
        pack(matrix, rows, panel)
        assert_array_equal(panel.reshape(width, LANES), matrix[rows].T)


def test_callback_shares_arrays_and_reports_errors():
    call = numba.njit(lambda address, a, b: simd.call_back(address, (a, b)))
    errors, out = [], np.zeros((2, 3), np.float32)
    copy = simd.Callback(lambda source, target: np.copyto(target, source), errors.append)
    call(copy.address, np.arange(3), out)
    assert out.tolist() == [[0, 1, 2]] * 2
    assert not errors
    call(copy.address, np.arange(4), out)
    assert isinstance(errors[0], ValueError)
