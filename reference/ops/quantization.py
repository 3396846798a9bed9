"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.answer import AGREEMENT, OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import CannotFollow, Case
from reference.dtypes import (
    Array,
    DType,
    bit_width,
    dtype_of,
    dtype_of_code,
    float_info,
    integer_range,
    is_float,
    onnx_code,
    zeros,
)
from reference.intervals.arithmetic import FLOAT32, Arithmetic, at_the_corners, roundoff
from reference.intervals.interval import Interval
from reference.kit.corners import is_subnormal
from reference.kit.formulas import may_be_refused, within
from reference.kit.operator import Flow, Node, Plain, along, attribute_of, operator
from reference.kit.roles import BAD_AXES, Data, Derived, Role, Table, Tensor
from reference.ops.cast import FLOAT6, SATURATE, to_floats
from reference.schema import schema

_TIES = (
    "A quotient near a tie may round either way, unless the scale is a power of two: then ties go "
    "to even, before the zero point is added."
)
QUANTIZED = Rule(
    "defined",
    "a quantization",
    "Each output is x / scale, rounded, plus the zero point, and saturated. The division is in "
    f"float32, or in the type of the scale or of `precision`. {_TIES}",
)
DEQUANTIZED = Rule(
    "defined",
    "a dequantization",
    "Each output is (x - zero point) * scale, multiplied in float32 or in the output's type.",
)
DYNAMIC = Rule(
    "defined",
    "a dynamic quantization",
    "The scale is the range of x, widened to hold 0, over 255, and 1 if all is 0. The zero point "
    f"is where 0 lies in it. {_TIES}",
)
BAD_SCALE = Rule(
    "invalid",
    "a scale of the wrong shape",
    "A scale has one element, or one for each place on the axis, or the input's shape with one for "
    "each block along the axis. The zero point has the scale's shape.",
)
BAD_TYPE = Rule(
    "invalid",
    "an output_dtype or precision out of range",
    "output_dtype is a type that the output can have, and that of any zero point. precision is a "
    "type of floats.",
)
SHIFTED_INT32 = Rule(
    "unspecified",
    "int32 with a zero point",
    f"Its zero point is supposed to be 0, so this may be refused. {DEQUANTIZED.text}",
    AGREEMENT,
)
BLOCKED_VECTOR = Rule(
    "unspecified",
    "one block of a vector",
    "Its scale also fits a quantization of the whole tensor, which has no blocks. This may be "
    "refused. A result must use that scale.",
    OWN_CHOICE,
)
NO_RANGE = Rule("unspecified", "nothing to quantize", "An empty input has no range.", SILENCE)

# A division, or a product with the reciprocal, is off by at most this share in float32.
_DIVISION_ERROR = 6 * roundoff(FLOAT32)
_PRECISIONS = [dtype_of_code(code) for code in (1, 10, 11, 16)]


def is_power_of_two(values: Array) -> Array:
    return np.asarray(np.abs(np.frexp(values)[0]) == 0.5)


def quantized(steps: Interval, zero: Array, *, saturates: bool = True) -> Interval:
    """The codes for these quotients, in the type of the `zero` point."""
    dtype, shift = zero.dtype, zero.astype(np.float64)
    if not is_float(dtype):
        low, high = (
            np.clip(np.rint(x) + shift, *integer_range(dtype)) for x in (steps.low, steps.high)
        )
        return Interval(low, high, steps.may_be_nan).opened(steps.may_be_nan)
    sums = Interval(steps.low + shift, steps.high + shift, steps.may_be_nan | np.isnan(shift))
    sums = sums.hull(sums.rounded_to(FLOAT32))
    found = Interval(np.array(np.nan), np.array(np.nan), sums.may_be_nan)
    for end in (sums.low, sums.high):
        found = found.hull(Interval.exactly(to_floats(end, dtype, saturates=saturates)))
    # Cast's versions differ on an infinity in the FNUZ types, and float4 has no NaN.
    is_nan = found.may_be_nan | (np.isinf(sums.magnitude) & ("fnuz" in dtype.name))
    return replace(found, may_be_nan=is_nan).opened(
        steps.is_open | (is_nan & (bit_width(dtype) < 8))
    )


def codes(steps: Array, zero: Array, *, saturates: bool = True) -> Array:
    """The reference's own output for the quotients `steps`."""
    if is_float(zero.dtype):
        return to_floats(steps + zero.astype(np.float64), zero.dtype, saturates=saturates)
    return np.asarray(
        quantized(Interval.exactly(np.nan_to_num(steps)), zero).low.astype(zero.dtype)
    )


def _quotients(x: Interval, scale: Interval, dtype: DType) -> Interval:
    """As `dtype` gives them, or wider arithmetic."""
    x, scale = (each.hull(each.rounded_to(dtype)) for each in (x, scale))
    exact = at_the_corners(np.divide, x.with_zero(x.is_subnormal(FLOAT32)), scale)
    error = _DIVISION_ERROR + (roundoff(dtype) if dtype.itemsize == 2 else 0)
    found = exact.scaled(np.where(scale.is_point & is_power_of_two(scale.low), 0, error))
    is_open = scale.holds_zero | scale.is_subnormal(FLOAT32) | ~scale.is_finite
    return found.hull(found.rounded_to(dtype)).opened(is_open)


def _layout(case: Case) -> Table[Plain] | Rule:
    """The axis counts only if the scale has several elements, or there are blocks."""
    x, scale, zero = case.tensor(0), case.tensor(1), case.optional(2)
    block, is_single = attribute_of(case, "block_size"), scale.shape in ((), (1,))
    if zero is not None and zero.shape not in (((), (1,)) if is_single else (scale.shape,)):
        return BAD_SCALE
    if is_single and not block:
        return Table(tuple(map(Plain, x.shape)), ())
    if case.opset < 13:  # There was no axis yet.
        return BAD_SCALE
    if isinstance(table := along(x.shape, attribute_of(case, "axis")), Rule):
        return BAD_AXES
    wanted = [x.shape[table.axis]]
    if block > 0:
        wanted = [-(-n // block) if at == table.axis else n for at, n in enumerate(x.shape)]
    return table if block >= 0 and list(scale.shape) == wanted else BAD_SCALE


def _spread(node: Node[Plain], values: Array) -> Array:
    """A scale or a zero point, shaped to broadcast against the input."""
    if not node.axes or not values.ndim:
        return values.reshape(())
    if block := node.attribute("block_size"):
        return np.asarray(values.take(np.arange(node.rows[node.axis].length) // block, node.axis))
    return values.reshape(-1, *[1] * (len(node.rows) - 1 - node.axis))


def _is_blocked_vector(node: Node[Plain]) -> bool:
    return bool(node.attribute("block_size")) and node.case.tensor(1).shape == (1,)


def _output_type(node: Node[Plain], usual: DType) -> DType | None:
    """None if the schema does not allow it."""
    code = node.attribute("output_dtype") or onnx_code(usual)
    allowed = map(dtype_of, schema(node.case.op, node.case.opset).outputs[0].types)
    return next((each for each in allowed if onnx_code(each) == code), None)


def _operand(node: Node[Plain], index: int) -> Interval:
    if node.intervals.keys() - {0}:
        raise CannotFollow("the reference cannot follow several right scales or zero points")
    return node.intervals.get(index) or Interval.exactly(node.case.tensor(index))


_ROLES: dict[str, Any] = {
    "layout": _layout,
    "later_versions": (28,),
    "uncovered_types": FLOAT6,
    "x": Data(),
    "axis": Derived(lambda table: table.axes[0] if table.axes else 1),
    "block_size": Role(),
    "output_dtype": Role(),
}


@operator(
    "QuantizeLinear",
    Plain,
    flow=Flow.FORMULA,
    y_scale=Tensor(),
    y_zero_point=Tensor(),
    saturate=SATURATE,
    precision=Role(),
    **_ROLES,
)
@np.errstate(all="ignore")
def quantize(node: Node[Plain]) -> Answer:
    scale, zero = _spread(node, node.case.tensor(1)), node.case.optional(2)
    dtype = _output_type(node, np.dtype(np.uint8) if zero is None else zero.dtype)
    code = node.attribute("precision") or onnx_code(scale.dtype if scale.itemsize == 2 else FLOAT32)
    precision = next((each for each in _PRECISIONS if onnx_code(each) == code), None)
    if dtype is None or precision is None or (zero is not None and zero.dtype != dtype):
        return Answer(BAD_TYPE)
    zero = zeros((), dtype) if zero is None else _spread(node, zero)
    precision, saturates = min(precision, FLOAT32, key=bit_width), bool(node.attribute("saturate"))
    steps = _quotients(_operand(node, 0), Interval.exactly(scale), precision)
    output = codes(
        node.data.astype(np.float64) / scale.astype(np.float64), zero, saturates=saturates
    )
    answer = within(QUANTIZED, (output,), [quantized(steps, zero, saturates=saturates)])
    return may_be_refused(answer, BLOCKED_VECTOR, _is_blocked_vector(node))


@operator(
    "DequantizeLinear",
    Plain,
    flow=Flow.DEQUANTIZES,
    x_scale=Tensor(),
    x_zero_point=Tensor(),
    **_ROLES,
)
@np.errstate(all="ignore")
def dequantize(node: Node[Plain]) -> Answer:
    scale, zero, x = _spread(node, node.case.tensor(1)), node.case.optional(2), _operand(node, 0)
    if (dtype := _output_type(node, scale.dtype)) is None:
        return Answer(BAD_TYPE)
    shift = np.zeros(()) if zero is None else _spread(node, zero).astype(np.float64)
    steps = Interval(x.low - shift, x.high - shift, x.may_be_nan | np.isnan(x.low - shift))
    arithmetic, factor = Arithmetic(dtype, lambda _: True), Interval.exactly(scale)
    factor = factor.with_zero(is_subnormal(scale, scale.dtype) & (scale.itemsize > 1))
    # Each operand may be rounded to the output's type, but a narrow x is never flushed.
    steps, factor = steps.hull(steps.rounded_to(dtype)), arithmetic.converted(factor, dtype)
    found = arithmetic.converted(at_the_corners(np.multiply, steps, factor), FLOAT32)
    found = found.hull(found.rounded_to(dtype))
    found = arithmetic.converted(found, dtype) if node.data.itemsize > 1 else found
    value = (node.data.astype(np.float64) - shift) * scale.astype(np.float64)
    is_open = x.is_open | (np.abs(x.low - shift + 0.5) > 2**31) & (node.data.dtype == np.int32)
    answer = within(DEQUANTIZED, (np.asarray(value.astype(dtype)),), [found.opened(is_open)])
    answer = may_be_refused(answer, BLOCKED_VECTOR, _is_blocked_vector(node))
    return may_be_refused(answer, SHIFTED_INT32, node.data.dtype == np.int32 and shift.any())


@operator("DynamicQuantizeLinear", Plain, x=Data())
@np.errstate(all="ignore")
def dynamic_quantize(node: Node[Plain]) -> Answer:
    if not node.data.size:
        return Answer(NO_RANGE)
    x, origin = node.data.astype(np.float64), np.zeros((), np.uint8)
    low, high = np.minimum(x.min(), 0), np.maximum(x.max(), 0)
    value = np.asarray((high - low) / 255 if high != low else 1.0)
    scale = Interval.exactly(value).scaled(np.where(is_power_of_two(value), 0, _DIVISION_ERROR))
    is_lost = ~(high - low < float(float_info(FLOAT32).max)) | scale.is_subnormal(FLOAT32)
    scale = scale.opened(is_lost)
    zero = quantized(_quotients(Interval.exactly(np.asarray(-low)), scale, FLOAT32), origin)
    steps = _quotients(Interval.exactly(x), scale, FLOAT32)
    y = Interval(np.rint(steps.low) + zero.low, np.rint(steps.high) + zero.high, steps.may_be_nan)
    own = codes(-low / value, origin)
    outputs = (codes(x / value, own), value.astype(FLOAT32), own)
    return within(DYNAMIC, outputs, [quantized(y, origin), scale, zero])
