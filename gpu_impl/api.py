"""The operators on CuPy arrays."""

import operator
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any, SupportsIndex

import numpy as np

from gpu_impl import elementwise
from gpu_impl.constants import number_bytes
from gpu_impl.layout import Layout, layout_of
from gpu_impl.ops import grid_sample as grid_sample_op
from gpu_impl.ops import pad as pad_op
from gpu_impl.ops.bitwise_xor import BITWISE_XOR

# CuPy is optional, so its array type cannot be named here.
CupyArray = Any


def pad(
    x: CupyArray,
    pads: Iterable[SupportsIndex],
    mode: str = "constant",
    constant_value: Any = None,
    axes: Iterable[SupportsIndex] | None = None,
    *,
    opset: int = 25,
    dtype: str | None = None,
) -> CupyArray:
    """ONNX Pad. Negative pads crop, and do so before positive pads extend.

    `pads` holds the beginnings of all `axes` and then their ends; both are on the host.
    `constant_value` is a Python number, or a NumPy or CuPy scalar of the data's type.
    `dtype` names a type that `x` holds as raw unsigned integers, such as "float8_e4m3fn".
    """
    gpu = _gpu()
    gpu.check_arrays(x)
    layout = _layout(x, dtype)
    arrays, constant = [x], None
    if isinstance(constant_value, np.generic | np.ndarray):
        _check_constant(constant_value, x, layout)
        constant = constant_value.tobytes()
    elif isinstance(constant_value, int | float | complex):
        constant = number_bytes(constant_value, layout.dtype)
    elif constant_value is not None:
        # The kernel reads it where it is: fetching it would wait for the stream.
        gpu.check_arrays(constant_value)
        _check_constant(constant_value, x, layout)
        arrays.append(constant_value)
    chosen = None if axes is None else tuple(map(operator.index, axes))
    plan = pad_op.plan(layout, tuple(map(operator.index, pads)), mode, constant, chosen, opset)
    return gpu.execute(plan, *arrays)


def grid_sample(
    x: CupyArray,
    grid: CupyArray,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    opset: int = 25,
    dtype: str | None = None,
    grid_dtype: str | None = None,
) -> CupyArray:
    """ONNX GridSample, for `x` of shape (N, C, D1, ..., Dr) and `grid` of (N, E1, ..., Er, r).

    Before opset 20, r is 2 and the modes are "bilinear", "nearest" and "bicubic".
    `dtype` and `grid_dtype` may be "bfloat16", for an array that holds it as uint16.
    """
    gpu = _gpu()
    gpu.check_arrays(x, grid)
    layouts = _layout(x, dtype), _layout(grid, grid_dtype)
    plan = grid_sample_op.plan(*layouts, mode, padding_mode, align_corners, opset)
    return gpu.execute(plan, x, grid)


def bitwise_xor(a: CupyArray, b: CupyArray, *, opset: int = 25) -> CupyArray:
    """ONNX BitwiseXor: two arrays of one integer type, with NumPy's broadcasting."""
    gpu = _gpu()
    gpu.check_arrays(a, b)
    return gpu.execute(elementwise.plan(BITWISE_XOR, layout_of(a), layout_of(b), opset), a, b)


@cache
def _gpu() -> ModuleType:
    # Imported late, so that the package and its host build work without CuPy.
    from gpu_impl import gpu

    return gpu


def _layout(array: CupyArray, name: str | None) -> Layout:
    if name is None:
        return layout_of(array)
    dtype = np.dtype(name)
    if array.dtype != dtype and (array.dtype.kind != "u" or array.itemsize != dtype.itemsize):
        raise TypeError(f"{name} must be held as uint{8 * dtype.itemsize}, not {array.dtype}")
    return Layout(dtype, array.shape, array.strides)


def _check_constant(constant: Any, x: CupyArray, layout: Layout) -> None:
    """A constant may have the named type, or be raw bits as `x` is."""
    pad_op.check_constant(constant, x.dtype if constant.dtype == x.dtype else layout.dtype)
