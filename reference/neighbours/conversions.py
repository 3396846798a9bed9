"""Cast, QuantizeLinear and DequantizeLinear, on values that they carry exactly."""

import numpy as np
from onnx import helper

from reference.case import Case, CaseError
from reference.dtypes import (
    Array,
    DType,
    float_info,
    integer_range,
    is_float,
    is_integer,
    type_name,
)
from reference.schema import schema

# A runtime may convert by way of float32.
_LARGEST = 2**24


def _typed(node: Case, code: int) -> DType:
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(code))
    if type_name(dtype) not in schema(node.op, node.opset).outputs[0].types:
        raise CaseError(f"{node.op} cannot give {type_name(dtype)} at opset {node.opset}")
    return dtype


@np.errstate(all="ignore")
def _carried(values: Array, dtype: DType, op: str) -> Array:
    """`values` in another type, in which none of them may round, overflow or be flushed."""
    if {values.dtype.kind, dtype.kind} & {"O", "c"}:
        raise CaseError(f"{op} is only known between real numbers")
    if is_integer(values.dtype) and is_integer(dtype):
        (low, high), numbers = integer_range(dtype), values.ravel().tolist()
        if all(low <= each <= high for each in numbers):
            return np.array(numbers, dtype).reshape(values.shape)
    wide = values.astype(np.float64)
    types = (values.dtype, dtype, np.dtype(np.float32))
    least = max(float(float_info(each).smallest_normal) for each in types if is_float(each))
    is_usual = (np.abs(wide) >= least) & (np.abs(wide) <= _LARGEST)
    result = wide.astype(np.float32).astype(dtype)
    is_kept = result.astype(np.float64) == wide
    if not np.all(is_kept & (is_usual | ((wide == 0) & ~np.signbit(wide)))):
        raise CaseError(f"{op} is judged only on values that it carries exactly, without -0.0")
    return result


def _cast(node: Case) -> Array:
    values, dtype = node.tensor(0), _typed(node, node.attributes["to"])
    return values if dtype == values.dtype else _carried(values, dtype, node.op)


def _scale_and_zero(node: Case) -> tuple[Array, Array]:
    """Both in float64, and shaped to broadcast against the input."""
    if node.attributes.get("block_size") or node.attributes.get("precision"):
        raise CaseError(f"{node.op} with blocks or a precision is not known")
    values, scale, zero = node.tensor(0), node.tensor(1).astype(np.float64), node.optional(2)
    if np.any(np.frexp(scale)[0] != 0.5):
        raise CaseError(f"{node.op} is judged only with scales that are powers of two")
    shape = [1] * values.ndim
    if scale.size != 1:
        axis = node.attributes.get("axis", 1)
        shape[axis] = values.shape[axis]
    zero = np.zeros(scale.shape) if zero is None else zero.astype(np.float64)
    return scale.reshape(shape), zero.reshape(shape)


def _quantize(node: Case) -> Array:
    zero_point, code = node.optional(2), node.attributes.get("output_dtype")
    dtype = _typed(node, code) if code else np.dtype(np.uint8)
    dtype = dtype if zero_point is None else zero_point.dtype
    if not is_integer(dtype):
        raise CaseError("QuantizeLinear is only known to integers")
    scale, zero = _scale_and_zero(node)
    steps = _carried(node.tensor(0), np.dtype(np.float64), node.op) / scale
    _carried(np.asarray(steps), node.tensor(1).dtype, node.op)  # It divides in the scale's type.
    return _carried(np.asarray(steps + zero), dtype, node.op)


def _dequantize(node: Case) -> Array:
    if not is_integer(node.tensor(0).dtype):
        raise CaseError("DequantizeLinear is only known from integers")
    code, (scale, zero) = node.attributes.get("output_dtype"), _scale_and_zero(node)
    dtype = _typed(node, code) if code else node.tensor(1).dtype
    steps = _carried(node.tensor(0), np.dtype(np.float64), node.op) - zero
    return _carried(np.asarray(steps * scale), dtype, node.op)


RULES = {"Cast": _cast, "QuantizeLinear": _quantize, "DequantizeLinear": _dequantize}
