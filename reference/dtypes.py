"""Element types: their names, and comparing arrays by their bits."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

Array = NDArray[Any]
DType = np.dtype[Any]

STRING = "string"


@cache
def type_name(dtype: DType) -> str:
    """NumPy's or ml_dtypes' name, which is how types are named everywhere in this project."""
    return STRING if dtype.kind in "OUS" else dtype.name


_BY_ONNX_NAME: dict[str, DType] = {
    name.lower(): np.dtype(helper.tensor_dtype_to_np_dtype(code))
    for name, code in TensorProto.DataType.items()
    if code != TensorProto.UNDEFINED
}
_BY_NAME = _BY_ONNX_NAME | {type_name(dtype): dtype for dtype in _BY_ONNX_NAME.values()}


def dtype_of(name: str) -> DType:
    """The type with this NumPy or ONNX name. Raises KeyError if there is none."""
    return _BY_NAME[name]


def dtype_of_code(code: int) -> DType:
    return np.dtype(helper.tensor_dtype_to_np_dtype(code))


@cache
def onnx_code(dtype: DType) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


@cache
def is_integer(dtype: DType) -> bool:
    return "int" in dtype.name


@cache
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


@cache
def float_info(dtype: DType) -> Any:
    return ml_dtypes.finfo(dtype)


@np.errstate(invalid="ignore")
def spacing(wide: Array, dtype: DType) -> Array:
    """The unit in the last place (ULP) of these float64 values in a type. For integers it is 1."""
    if not is_float(dtype):
        return np.ones(np.shape(wide))
    info = float_info(dtype)
    step = np.where(wide == 0, 0, np.ldexp(float(info.eps) / 2, np.frexp(wide)[1]))
    return np.asarray(np.maximum(step, float(info.smallest_subnormal)))


@cache
def integer_range(dtype: DType) -> tuple[int, int]:
    info = ml_dtypes.iinfo(dtype)
    return int(info.min), int(info.max)


@cache
def bit_width(dtype: DType) -> int:
    """Bits that carry meaning. ml_dtypes gives a 4-bit or 2-bit element a whole byte."""
    if is_integer(dtype):
        return int(ml_dtypes.iinfo(dtype).bits)
    return int(float_info(dtype).bits) if is_float(dtype) else 8 * dtype.itemsize


def width_of(name: str) -> int:
    """The bytes of an element. 0 for a type that this release does not know."""
    return _BY_NAME[name].itemsize if name in _BY_NAME else 0


def components(array: Array) -> Array:
    """A complex array as reals, on a new last axis. Any other array gets an axis of length 1."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    return array[..., None]


def element_at(array: Array, index: tuple[int, ...]) -> Array:
    """One element as a 0-d array, which keeps its type and bits."""
    view: Any = array
    return np.asarray(view[*index, ...])


def bits(array: Array) -> Array:
    """A real array's bit patterns, as unsigned integers."""
    raw = array.view(f"u{array.itemsize}")
    width = bit_width(array.dtype)
    return raw & np.uint8((1 << width) - 1) if width < 8 else raw


def zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    """All zero bits, or empty strings."""
    return np.full(shape, "", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def hollow(dtype: DType, shape: Sequence[int]) -> Array:
    """A blank tensor that takes no memory, however large it is."""
    return np.broadcast_to(zeros((), dtype), shape)


def same_elements(a: Array, b: Array, *, any_nan: bool = False) -> Array:
    """Elementwise equality of bits. With `any_nan`, one NaN is as good as another."""
    if a.dtype.kind == "O":
        return np.asarray(a == b)
    if a.dtype.kind == "c":
        return np.asarray(same_elements(components(a), components(b), any_nan=any_nan).all(-1))
    same = bits(a) == bits(b)
    if any_nan and is_float(a.dtype):
        with np.errstate(invalid="ignore"):
            same = same | (np.isnan(a) & np.isnan(b))
    return np.asarray(same)


def identical(a: Array, b: Array) -> bool:
    """The same shape, type and bits."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.dtype.kind == "O" or bit_width(a.dtype) < 8:
        return bool(same_elements(a, b).all())
    return a.tobytes() == b.tobytes()
