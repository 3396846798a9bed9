"""Working types, orders of summation, and the choice among them."""

import zlib

import ml_dtypes
import numpy as np

from .layout import require, same_type

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_FLOATS = (np.dtype(np.float16), BFLOAT16, np.dtype(np.float32), np.dtype(np.float64))
_MOST_PRODUCTS = 2**21


def chooser(*tensors):
    """A function that picks an option by the tensors' shapes, as a library picks a kernel.

    Each decision has a name, so that the decisions about one node do not go together.
    """
    shapes = [each.shape for each in tensors]

    def choose(name, *options):
        checksum = zlib.crc32(f"{name}{shapes}".encode())
        # A checksum is linear, so its low bits alone would tie one decision to another.
        return options[(checksum * 2654435761 >> 16) % len(options)]

    return choose


def is_float(x):
    return x.dtype in _FLOATS


def rounded(dtype, x):
    return x.astype(dtype).astype(x.dtype)


def _flushed(x, dtype):
    return np.where(np.abs(x) < float(ml_dtypes.finfo(dtype).smallest_normal), x * 0, x)


def working(choose, *tensors):
    """The tensors in their working type, and the function that stores a result in their own.

    Some kernels flush subnormals to zero on the way in and on the way out.
    """
    given = [each for each in tensors if each is not None]
    same_type(*given)
    require(is_float(given[0]), f"{given[0].dtype} is not a floating-point type")
    dtype = given[0].dtype
    flushes = dtype != np.float64 and choose("flush", False, False, True)

    def load(x):
        x = x.astype(np.float64 if dtype == np.float64 else np.float32)
        return _flushed(x, np.float32) if flushes else x

    def store(y):
        return np.asarray(_flushed(y, np.float32) if flushes else y).astype(dtype)

    return [each if each is None else load(each) for each in tensors], store


def sequential(terms):
    """Like the other orders, it sums the last axis, which is not empty."""
    return np.add.accumulate(terms, axis=-1)[..., -1]


def backwards(terms):
    return sequential(terms[..., ::-1])


def pairwise(terms):
    while terms.shape[-1] > 1:
        pairs = _in_blocks(terms, 2)
        terms = pairs[..., 0] + pairs[..., 1]
    return terms[..., 0]


def by_lanes(terms):
    """Each lane of a warp sums every 32nd term, and a tree joins the lanes."""
    return pairwise(sequential(_in_blocks(terms, 32).swapaxes(-1, -2)))


def by_blocks(terms):
    return sequential(sequential(_in_blocks(terms, 8)))


ORDERS = (sequential, backwards, pairwise, by_lanes, by_blocks)


def _in_blocks(terms, width):
    *outer, length = terms.shape
    width = min(width, length)
    if length % width:
        terms = np.concatenate([terms, np.zeros((*outer, -length % width), terms.dtype)], -1)
    return terms.reshape(*outer, terms.shape[-1] // width, width)


def _partial_products(a, b, width):
    return (
        a[..., at : at + width] @ b[..., at : at + width, :] for at in range(0, a.shape[-1], width)
    )


def _truncating(a, b):
    """A tensor core adds 16 exact products at a time, and rounds its float32 sum toward zero."""
    total = np.float32(0)
    for part in _partial_products(a.astype(np.float64), b.astype(np.float64), 16):
        exact = total + part
        total = exact.astype(np.float32)
        is_beyond = np.isfinite(total) & (np.abs(total) > np.abs(exact))
        total = np.where(is_beyond, np.nextafter(total, np.float32(0)), total)
    return total


def product(choose, a, b, is_16_bit):
    """The product of two stacks of matrices that are not empty, in the type that they have."""
    depth = a.shape[-1]
    count = np.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), dtype=int)
    is_small = count * a.shape[-2] * depth * b.shape[-1] <= _MOST_PRODUCTS
    method = choose("product", "terms", "terms", "terms", "split", "library", "tensor core")
    if method == "terms" and is_small:
        return choose("order", *ORDERS)(a[..., :, None, :] * b.swapaxes(-1, -2)[..., None, :, :])
    if method == "tensor core" and is_16_bit and is_small and depth <= 2**14:
        return _truncating(a, b)
    if method == "library":
        return a @ b
    return sum(_partial_products(a, b, -(-depth // choose("splits", 2, 3, 16))))
