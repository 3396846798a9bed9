"""Operators that make a tensor out of a few numbers."""

import math

import numpy as np
from onnx import numpy_helper

from ..layout import bounded, integers, require, same_type
from ..rounding import chooser


def constant(**attributes):
    ((name, value),) = attributes.items()
    if name == "value":
        return numpy_helper.to_array(value)
    if name == "value_strings":
        value = [each.decode() for each in value]
    types = {"value_int": np.int64, "value_float": np.float32, "value_string": object}
    return np.array(value, types[name.removesuffix("s")])


def constant_of_shape(shape, value=None):
    value = np.zeros(1, np.float32) if value is None else numpy_helper.to_array(value)
    require(value.size == 1, "expected one value")
    return np.full(bounded(integers(shape)), value.reshape(()), value.dtype)


def _places(count):
    return np.arange(*bounded([max(count, 0)]))


def _range_of_floats(start, limit, delta):
    """The count and the elements are each computed in the working type or in float64."""
    steps = (float(limit) - float(start)) / float(delta)
    require(math.isfinite(steps), "the range has no end")
    # Scalars have no shape to choose by, so the output's rough length stands in.
    choose = chooser(_places(math.floor(steps)))
    working = np.float64 if start.dtype == np.float64 else np.float32
    start, limit, delta = (each.astype(working) for each in (start, limit, delta))
    narrow = (limit - start) / delta
    count = math.ceil(narrow if choose("count", False, True) and np.isfinite(narrow) else steps)
    # A product that overflows float32 can still belong to a finite element.
    is_fused = choose("fused", False, True) or not np.isfinite(narrow)
    return start + _places(count).astype(np.float64 if is_fused else working) * delta


def range_(start, limit, delta, stash_type=1):
    same_type(start, limit, delta)
    require(start.ndim == limit.ndim == delta.ndim == 0, "expected scalars")
    require(delta != 0, "the range has no end")
    if start.dtype.kind != "i":
        return _range_of_floats(start, limit, delta).astype(start.dtype)
    count = -((int(start) - int(limit)) // int(delta))
    return (start + _places(count) * delta).astype(start.dtype)


OPS = {"Constant": constant, "ConstantOfShape": constant_of_shape, "Range": range_}
