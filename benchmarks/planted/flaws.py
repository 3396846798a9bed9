"""Mistakes that several faults share."""

import numpy as np

from tests.backends.independent.layout import zero


def through(dtype, x):
    """What is left of `x` after a stay in another type."""
    return x.astype(dtype).astype(x.dtype)


def unwritten_from(start, output):
    """The output of a kernel that stops at this flat offset."""
    flat = output.flatten()
    flat[start:] = zero(output.dtype)
    return flat.reshape(output.shape)


def without_tail(width, output):
    """The output of a kernel that writes only whole vectors."""
    return unwritten_from(output.size // width * width, output)


def is_float(x):
    return x.dtype.kind == "f" or x.dtype.name == "bfloat16"


def repeated_flat(x, shape):
    """Broadcasting by `offset % size`, which is right only along leading axes."""
    return np.resize(x, shape)
