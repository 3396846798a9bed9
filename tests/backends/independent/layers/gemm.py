"""Gemm."""

import numpy as np

from ..layout import bounded, common_shape, require, same_type
from ..rounding import chooser, is_float, working
from .styles import matrix_product, saturated, stepper


def _of_integers(a, b, c, alpha, beta):
    """Whole factors keep the arithmetic exact, and it wraps around. With other factors, the sum is
    taken in float64 and truncated."""
    if float(alpha).is_integer() and float(beta).is_integer():
        alpha, beta = (np.uint64(int(each) % 2**64) for each in (alpha, beta))
        return (alpha * (a @ b).astype(np.uint64) + beta * c.astype(np.uint64)).astype(a.dtype)
    return saturated(np.trunc(alpha * (a @ b) + beta * c), a.dtype)


def gemm(a, b, c=None, alpha=1.0, beta=1.0, transA=0, transB=0):
    """C is added at the end, or starts the sum. As in BLAS, it may go unread when beta is zero."""
    require(a.ndim == b.ndim == 2, "A and B are not matrices")
    choose, dtype = chooser(a, b), a.dtype
    a, b = a.T if transA else a, b.T if transB else b
    c, beta = (np.zeros((), dtype), 1.0) if c is None else (c, beta)
    same_type(a, b, c)
    shape, depth = bounded([len(a), b.shape[1]]), len(b)
    require(a.shape[1] == depth, "the inner lengths differ")
    require(common_shape(shape, c.shape) == shape, "C does not broadcast to the product")
    if not is_float(a):
        return _of_integers(a, b, c, alpha, beta)
    (a, b, c), store = working(choose, a, b, c)
    y = np.zeros_like(c) if beta == 0 and choose("unread", False, True) else beta * c
    if depth and choose("C first", False, False, True):
        width = -(-depth // choose("blocks", 1, 3, 16))
        for at in range(0, depth, width):
            y = y + alpha * (a[:, at : at + width] @ b[at : at + width])
        return store(y)
    step = stepper(choose, dtype)
    return store(step(alpha * step(matrix_product(choose, a, b, dtype.itemsize == 2))) + step(y))
