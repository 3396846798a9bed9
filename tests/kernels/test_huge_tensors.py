"""Tensors past 2^31 elements, and the largest with 32-bit indices. These need 16 GiB on a GPU.

Each input repeats a short run of slices, so the reference's answer for that run gives every
element of the output. The run's length is odd: an index that wraps lands on a different value.
"""

import numpy as np
import pytest

import gpu_impl
from gpu_impl.params import NARROW_LIMIT
from reference import Case, evaluate
from tests.kernels.cases import random_bits

SIZES = pytest.mark.parametrize("size", [NARROW_LIMIT - 1, 2**32 + 2**26], ids=["narrow", "wide"])


@pytest.fixture(autouse=True)
def room(cupy):
    if cupy.cuda.runtime.memGetInfo()[0] < 16 * 2**30:
        pytest.skip("needs 16 GiB of free GPU memory")
    yield
    cupy.get_default_memory_pool().free_all_blocks()


def repeated(cupy, block, times):
    whole = cupy.empty((times, *block.shape), block.dtype)
    whole[...] = cupy.asarray(block)
    return whole.reshape(-1, *block.shape[1:])


def assert_repeats(cupy, out, case):
    expected = evaluate(case).output
    assert out.shape[1:] == expected.shape[1:]
    bits = f"u{out.itemsize}"
    assert (out.view(bits).reshape(-1, *expected.shape) == cupy.asarray(expected.view(bits))).all()


@SIZES
def test_pad(cupy, size):
    x = random_bits(np.random.default_rng(0), (7, 333, 1001), "uint8")
    pads = np.array([0, 2, -1, 0, 1, 3])
    out = gpu_impl.pad(repeated(cupy, x, size // (7 * 336 * 1003)), pads, "reflect")
    assert_repeats(cupy, out, Case("Pad", 25, (x, pads), {"mode": "reflect"}))


@SIZES
def test_bitwise_xor(cupy, size):
    rng = np.random.default_rng(0)
    a, b = random_bits(rng, (777, 1001), "uint8"), random_bits(rng, (1001,), "uint8")
    out = gpu_impl.bitwise_xor(repeated(cupy, a, size // a.size), cupy.asarray(b))
    assert_repeats(cupy, out, Case("BitwiseXor", 25, (a, b)))


@pytest.mark.parametrize("dtype", ["float16", "int8"], ids=["tiled", "general"])
def test_grid_sample(cupy, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(-128, 128, (3, 21, 45, 47)).astype(dtype)
    grid = rng.uniform(-1.1, 1.1, (3, 45, 47, 2)).astype("float32")
    times = 2**31 // x.size + 9
    out = gpu_impl.grid_sample(repeated(cupy, x, times), repeated(cupy, grid, times))
    assert out.size > 2**31
    assert_repeats(cupy, out, Case("GridSample", 25, (x, grid)))
