"""Cast, QuantizeLinear and DequantizeLinear, so far on values that they carry exactly."""

import math
from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.case import Case, CaseError
from reference.dtypes import (
    Array,
    DType,
    dtype_of,
    float_info,
    integer_range,
    is_float,
    is_integer,
    onnx_code,
)
from reference.kit.operator import Node, Plain, operator
from reference.kit.roles import Data, Option, Role, Tensor, output_type
from reference.schema import schema

CARRIED = Rule("defined", "a conversion", "A value that both types hold exactly stays the same.")

# A runtime may convert by way of float32.
_LARGEST = 2**24


def _typed(node: Case, code: int) -> DType:
    allowed = map(dtype_of, schema(node.op, node.opset).outputs[0].types)
    for dtype in (each for each in allowed if onnx_code(each) == code):
        return dtype
    raise CaseError(f"{node.op} cannot give the type {code} at opset {node.opset}")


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
    return np.asarray(result)


@operator(
    "Cast",
    Plain,
    input=Data(),
    to=output_type("Cast"),
    saturate=Option((1, 0)),
    round_mode=Option(("up", "down", "nearest")),
)
def cast(node: Node[Plain]) -> Answer:
    values, dtype = node.data, _typed(node.case, node.attribute("to"))
    return Answer(CARRIED, (values if dtype == values.dtype else _carried(values, dtype, "Cast"),))


def _scale_and_zero(node: Case) -> tuple[Array, Array]:
    """Both in float64, and shaped to broadcast against the input."""
    if node.attributes.get("block_size") or node.attributes.get("precision"):
        raise CaseError(f"{node.op} with blocks or a precision is not known")
    values, scale, zero = node.tensor(0), node.tensor(1).astype(np.float64), node.optional(2)
    if np.any(np.frexp(scale)[0] != 0.5):
        raise CaseError(f"{node.op} is judged only with scales that are powers of two")
    shape, axis = [1] * values.ndim, node.attributes.get("axis", 1)
    if scale.size != 1 and -values.ndim <= axis < values.ndim:
        shape[axis] = values.shape[axis]
    zero = np.zeros(scale.shape) if zero is None else zero.astype(np.float64)
    if not scale.size == zero.size == math.prod(shape):
        raise CaseError(f"the scale and zero point of {node.op} do not fit its input")
    return scale.reshape(shape), zero.reshape(shape)


_SETTINGS: dict[str, Any] = dict.fromkeys(("axis", "block_size", "output_dtype"), Role())


@operator(
    "QuantizeLinear",
    None,
    x=Tensor(),
    y_scale=Role(),
    y_zero_point=Role(),
    saturate=Role(),
    precision=Role(),
    **_SETTINGS,
)
def quantize(node: Node[None]) -> Answer:
    case = node.case
    zero_point, code = case.optional(2), case.attributes.get("output_dtype")
    dtype = _typed(case, code) if code else np.dtype(np.uint8)
    dtype = dtype if zero_point is None else zero_point.dtype
    if not is_integer(dtype):
        raise CaseError("QuantizeLinear is only known to integers")
    scale, zero = _scale_and_zero(case)
    steps = _carried(node.data, np.dtype(np.float64), case.op) / scale
    _carried(np.asarray(steps), case.tensor(1).dtype, case.op)  # It divides in the scale's type.
    return Answer(CARRIED, (_carried(np.asarray(steps + zero), dtype, case.op),))


@operator("DequantizeLinear", None, x=Tensor(), x_scale=Role(), x_zero_point=Role(), **_SETTINGS)
def dequantize(node: Node[None]) -> Answer:
    case = node.case
    if not is_integer(node.data.dtype):
        raise CaseError("DequantizeLinear is only known from integers")
    code, (scale, zero) = case.attributes.get("output_dtype"), _scale_and_zero(case)
    dtype = _typed(case, code) if code else case.tensor(1).dtype
    steps = _carried(node.data, np.dtype(np.float64), case.op) - zero
    return Answer(CARRIED, (_carried(np.asarray(steps * scale), dtype, case.op),))
