"""Cast and CastLike."""

from functools import partial
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Rule
from reference.case import CannotFollow, Case
from reference.dtypes import (
    STRING,
    Array,
    DType,
    bit_width,
    dtype_of,
    dtype_of_code,
    float_info,
    integer_range,
    is_float,
    same_elements,
    spacing,
)
from reference.intervals.arithmetic import FLOAT32
from reference.intervals.interval import Interval
from reference.kit.corners import Corner, is_subnormal, with_corners
from reference.kit.formulas import may_be_refused, within
from reference.kit.operator import Flow, Node, Plain, attribute_of, operator
from reference.kit.roles import Data, Option, Tensor, output_type
from reference.schema import schema

ROUNDED = Rule(
    "defined",
    "a conversion to floats",
    "A value is rounded to the nearest, with ties to even, either at once or by way of float32. "
    "Beyond the range it becomes infinite. A float8 saturates unless saturate is 0, and then "
    "overflows to NaN if it has no infinity; until opset 24, an infinity is NaN in the FNUZ types. "
    "float4 always saturates. Only between types of 16 bits or more may a subnormal become zero.",
)
POWER_OF_TWO = Rule(
    "defined",
    "a conversion to float8e8m0",
    "A value is rounded to a power of two as round_mode says. Beyond the range it saturates, or "
    "with saturate=0 becomes NaN.",
)
TRUNCATED = Rule(
    "defined",
    "a conversion to integers",
    "A float is truncated toward zero, or for 4 bits and fewer may be rounded to even, as ONNX's "
    "notes on those types say. An integer "
    "loses its higher bits. All but zero is true, though a subnormal may count as zero.",
)
NO_VALUE = Rule(
    "unspecified",
    "a value that the type has no place for",
    "A float beyond an integer type, a NaN where there is none, and a negative float8e8m0 may "
    "become any value. The case may be refused; if it runs, the other outputs are judged.",
)

NEEDLESS = Rule(
    "unspecified",
    "an attribute for another type",
    "saturate=0 is for float8, and round_mode for float8e8m0. With any other type they may be "
    "refused. A result must ignore them.",
    OWN_CHOICE,
)

E8M0 = dtype_of("float8e8m0")
# The types that opset 28 adds.
FLOAT6 = ("float6_e2m3fn", "float6_e3m2fn")
SATURATE = Option((1, 0))
_KEEPS_INFINITY = 24


@np.errstate(all="ignore")
def to_floats(wide: Array, dtype: DType, *, saturates: bool) -> Array:
    """float64 values in a narrower type, rounded once."""
    step = spacing(wide, dtype)
    rounded, top = np.rint(wide / step) * step, float(float_info(dtype).max)
    if bit_width(dtype) < 8 or (bit_width(dtype) == 8 and saturates):
        return np.asarray(np.clip(rounded, -top, top).astype(dtype))
    return np.asarray(np.where(np.abs(rounded) > top, rounded * np.inf, rounded).astype(dtype))


def _widened(values: Array, dtype: DType) -> Array:
    """As float64. A long integer keeps a trace of its lost bits, so that it rounds only once."""
    wide = values.astype(np.float64)
    if values.dtype.kind not in "iu" or values.itemsize < 8 or dtype == np.float64:
        return wide
    lost = values & 0x7FF
    traced = (values - lost) | ((lost != 0).astype(values.dtype) << 11)
    return np.where(np.abs(wide) < 2**53, wide, traced.astype(np.float64))


def _as_floats(node: Node[Any], dtype: DType) -> Answer:
    values, wide = node.data, _widened(node.data, dtype)
    if "fnuz" in dtype.name and schema(node.case.op, node.case.opset).version < _KEEPS_INFINITY:
        wide = np.where(np.isinf(wide), np.nan, wide)
    convert = partial(to_floats, dtype=dtype, saturates=bool(node.attribute("saturate")))
    output, corners = convert(wide), []
    for between in [FLOAT32, wide.dtype] if dtype != np.float64 else []:
        twice = values.astype(np.float64).astype(between).astype(np.float64)
        other = convert(np.where(np.isfinite(twice), twice, wide))
        corners.append(Corner(~same_elements(output, other, any_nan=True), other=other))
    if bit_width(dtype) < 8:
        corners.append(Corner(np.isnan(wide), NO_VALUE))
    if is_float(values.dtype) and min(values.itemsize, dtype.itemsize) > 1:
        is_tiny = is_subnormal(values, values.dtype) | is_subnormal(output, dtype)
        corners.append(Corner(is_tiny, among=np.array([0.0, -0.0], dtype), is_flushing=True))
    return with_corners(ROUNDED, output, *corners)


def _as_powers_of_two(node: Node[Any]) -> Answer:
    info, mode = float_info(E8M0), node.attribute("round_mode")
    least, most = float(info.smallest_normal), float(info.max)

    def convert(wide: Array, ranged: Array | None = None) -> Array:
        fraction, exponent = np.frexp(np.clip(wide, least / 4, most * 4))
        is_up = {"up": fraction > 0.5, "down": fraction > 1, "nearest": fraction >= 0.75}[mode]
        power = np.ldexp(np.where(np.isnan(wide), np.nan, 0.5), exponent + is_up)
        ranged = power if ranged is None else ranged
        is_lost = ((ranged < least) | (ranged > most)) & (not node.attribute("saturate"))
        codes = np.frexp(np.clip(power, least, most))[1] + 126
        return np.asarray(np.where(is_lost | np.isnan(wide), 255, codes), np.uint8).view(E8M0)

    # The range may be tested before the rounding or after it, and a float32 may come between.
    wide = _widened(node.data, E8M0)
    output, others = (
        convert(wide, wide),
        (convert(wide), convert(wide.astype(FLOAT32).astype(float))),
    )
    corners = [Corner(~same_elements(output, each), other=each) for each in others]
    is_negative = np.asarray(np.signbit(wide) & ~np.isnan(wide))
    return with_corners(POWER_OF_TWO, output, Corner(is_negative, NO_VALUE), *corners)


def _as_integers(values: Array, dtype: DType) -> Answer:
    if dtype.kind == "b":
        output = np.asarray(values.astype(np.float64) != 0)
        may_flush = is_float(values.dtype) and values.itemsize > 1
        is_tiny = is_subnormal(values, values.dtype) if may_flush else np.zeros_like(output)
        return with_corners(TRUNCATED, output, Corner(is_tiny, other=~output, is_flushing=True))
    if not is_float(values.dtype):
        return Answer(TRUNCATED, (values.astype(np.int64).astype(dtype),))
    (low, high), wide = integer_range(dtype), values.astype(np.float64)
    readings = [np.trunc(wide), np.rint(wide) if bit_width(dtype) < 8 else np.trunc(wide)]
    fits = np.all([(each >= low) & (each < high + 1) for each in readings], axis=0)
    output, other = (np.asarray(np.where(fits, each, 0).astype(dtype)) for each in readings)
    corners = Corner(np.asarray(~fits), NO_VALUE), Corner(output != other, other=other)
    return with_corners(TRUNCATED, output, *corners)


def target_of(case: Case) -> DType:
    return dtype_of_code(case.attributes["to"]) if case.op == "Cast" else case.tensor(1).dtype


def needless_attributes(case: Case) -> list[str]:
    dtype = target_of(case)
    are_needless = {
        "saturate": not attribute_of(case, "saturate") and not dtype.name.startswith("float8"),
        "round_mode": attribute_of(case, "round_mode") != "up" and dtype != E8M0,
    }
    return [name for name, is_needless in are_needless.items() if is_needless]


@np.errstate(all="ignore")
def _converted(node: Node[Any]) -> Answer:
    dtype = target_of(node.case)
    if dtype == E8M0:
        answer = _as_powers_of_two(node)
    elif not is_float(dtype):
        answer = _as_integers(node.data, dtype)
    elif dtype != node.data.dtype:
        answer = _as_floats(node, dtype)
    elif dtype.itemsize > 1:
        answer = Answer(ROUNDED, (node.data,))
    else:  # An infinity of float8 may saturate as the table says, or be copied.
        table = _as_floats(node, dtype).outputs[0]
        answer = with_corners(
            ROUNDED, table, Corner(~same_elements(table, node.data), other=node.data)
        )
    if 0 in node.intervals:
        answer = _following(answer, node.intervals[0], node.data.dtype)
    return may_be_refused(answer, NEEDLESS, needless_attributes(node.case))


def _following(answer: Answer, own: Interval, source: DType) -> Answer:
    """Unlike the rounding of a node's result, a Cast may not be skipped."""
    dtype = answer.outputs[0].dtype
    if not is_float(dtype) or dtype.itemsize == 1:
        raise CannotFollow(f"the reference cannot follow several right results into {dtype}")
    own = own.with_zero(own.is_subnormal(source))
    found = own.rounded_to(dtype).hull(own.rounded_to(FLOAT32).rounded_to(dtype))
    found = own if dtype == np.float64 else found
    return within(answer.rule, answer.outputs, [found.with_zero(found.is_subnormal(dtype))])


_ROLES: dict[str, Any] = {
    "flow": Flow.FORMULA,
    "uncovered_types": (STRING, *FLOAT6),
    "input": Data(),
    "saturate": SATURATE,
    "round_mode": Option(("up", "down", "nearest")),
}


cast = operator("Cast", Plain, later_versions=(28,), to=output_type("Cast"), **_ROLES)(_converted)
cast_like = operator("CastLike", Plain, target_type=Tensor(), **_ROLES)(_converted)
