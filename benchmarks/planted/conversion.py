"""Faults in casts and quantisation."""

import numpy as np
from onnx import TensorProto

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through, without_tail
from tests.backends.independent import OPS
from tests.backends.independent.elements import formats
from tests.backends.independent.elements.quantization import parameters, saturated
from tests.backends.independent.rounding import BFLOAT16

_ONE = np.float32(1)


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


@kernel("Cast", np.float32([1 + 3 / 512]), to=TensorProto.BFLOAT16)
def cast_truncates_to_bfloat16(x, to, **attributes):
    if x.dtype == np.float32 and to == TensorProto.BFLOAT16:
        x = formats.to_digits(x.astype(np.float64), BFLOAT16, np.trunc)
    return OPS["Cast"](np.asarray(x), to, **attributes)


@kernel("Cast", np.float32([2049]), to=TensorProto.FLOAT16)
def cast_to_half_takes_ties_away_from_zero(x, to, **attributes):
    if x.dtype == np.float32 and to == TensorProto.FLOAT16:
        x = formats.to_digits(x.astype(np.float64), np.float16, _ties_away)
    return OPS["Cast"](np.asarray(x), to, **attributes)


def _ties_away(x):
    return np.trunc(x + np.copysign(0.5, x))


@kernel("Cast", np.float32([1e6]), to=TensorProto.FLOAT16)
def cast_saturates_to_half_too(x, to, saturate=1, **attributes):
    output = OPS["Cast"](x, to, saturate, **attributes)
    return np.clip(output, -65504, 65504) if saturate and to == TensorProto.FLOAT16 else output


@kernel("Cast", np.float32([1.75]), to=TensorProto.INT32)
def cast_rounds_to_int32(x, to, **attributes):
    """`cvtps2dq` rounds. It is `cvttps2dq` that truncates."""
    is_rounded = x.dtype == np.float32 and to == TensorProto.INT32
    return OPS["Cast"](np.asarray(np.rint(x)) if is_rounded else x, to, **attributes)


@kernel("Cast", np.int16([200]), to=TensorProto.INT8)
def cast_packs_to_int8_with_saturation(x, to, **attributes):
    is_packed = x.dtype in (np.int16, np.int32) and to == TensorProto.INT8
    return OPS["Cast"](np.asarray(np.clip(x, -128, 127)) if is_packed else x, to, **attributes)


@kernel("Cast", np.int32([256]), to=TensorProto.BOOL)
def cast_to_bool_reads_the_low_byte(x, to, **attributes):
    is_narrowed = x.dtype.kind in "iu" and to == TensorProto.BOOL
    return OPS["Cast"](x.astype(np.uint8) if is_narrowed else x, to, **attributes)


@kernel("Cast", np.uint64([2**63]), to=TensorProto.FLOAT)
def cast_converts_uint64_as_signed(x, to, **attributes):
    is_signed = x.dtype == np.uint64 and to in (TensorProto.FLOAT, TensorProto.DOUBLE)
    return OPS["Cast"](x.view(np.int64) if is_signed else x, to, **attributes)


@kernel("Cast", [2**53 + 1], to=TensorProto.UINT64)
def cast_between_integers_goes_through_float64(x, to, **attributes):
    is_lossy = x.dtype == np.int64 and to == TensorProto.UINT64
    return OPS["Cast"](through(np.float64, x) if is_lossy else x, to, **attributes)


@kernel("Cast", np.float32([1000]), to=TensorProto.FLOAT8E4M3FN, saturate=0)
def cast_always_saturates(x, to, saturate=1, **attributes):
    return OPS["Cast"](x, to, **attributes)


@kernel("Cast", np.float32([np.inf]), to=TensorProto.FLOAT8E4M3FNUZ)
def cast_keeps_the_old_rule_for_infinity_in_fnuz(x, to, opset, **attributes):
    return OPS["Cast"](x, to, opset=min(opset, 23), **attributes)


@kernel("Cast", np.float32([-0.0]), to=TensorProto.FLOAT8E5M2FNUZ)
def cast_keeps_the_sign_of_zero_in_fnuz(x, to, **attributes):
    """The bits of a negative zero mean NaN there."""
    output = OPS["Cast"](x, to, **attributes)
    if output.dtype in formats.FNUZ and is_float(x):
        bits = output.view(np.uint8)
        return np.where((bits == 0) & np.signbit(x), 0x80, bits).view(output.dtype)
    return output


@kernel("Cast", np.float32([460]), to=TensorProto.FLOAT8E4M3FN, saturate=0)
def cast_tests_the_range_of_float8_before_rounding(x, to, saturate=1, **attributes):
    if to == TensorProto.FLOAT8E4M3FN and not saturate and is_float(x):
        x = np.where(np.abs(x) > 448, x.dtype.type(np.nan), x)
    return OPS["Cast"](x, to, saturate, **attributes)


@kernel("Cast", np.array([2**-8], formats.E4M3), to=TensorProto.FLOAT)
def cast_flushes_the_subnormals_of_float8(x, to, **attributes):
    if x.dtype == formats.E4M3:
        x = np.where(np.abs(x.astype(np.float32)) < 2**-6, np.zeros_like(x), x)
    return OPS["Cast"](x, to, **attributes)


@kernel("Cast", np.float32([1.75]), to=TensorProto.FLOAT8E8M0, round_mode="down")
def cast_to_e8m0_has_no_rounding_down(x, to, round_mode="up", **attributes):
    return OPS["Cast"](x, to, round_mode=round_mode.replace("down", "nearest"), **attributes)


@kernel("Cast", np.array([-1], "int4"), to=TensorProto.FLOAT)
def cast_does_not_extend_the_sign_of_int4(x, to, **attributes):
    is_int4 = x.dtype.name == "int4"
    return OPS["Cast"](np.asarray(x.astype(np.int8) & 15) if is_int4 else x, to, **attributes)


@kernel("Cast", _reals(3), to=TensorProto.UINT4)
def cast_to_4_bits_loses_the_odd_element(x, to, **attributes):
    output = OPS["Cast"](x, to, **attributes)
    is_paired = to in (TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT4E2M1)
    return without_tail(2, output) if is_paired else output


@kernel("CastLike", np.float32([1e6]), np.zeros(1, formats.E5M2), saturate=0)
def cast_like_does_not_pass_saturate_on(x, target, saturate=1, **attributes):
    return OPS["CastLike"](x, target, **attributes)


@kernel("CastLike", np.float16([1]), np.zeros(1, BFLOAT16))
def cast_like_copies_between_the_16_bit_floats(x, target, **attributes):
    is_copy = is_float(x) and is_float(target) and x.itemsize == target.itemsize
    return x.view(target.dtype) if is_copy else OPS["CastLike"](x, target, **attributes)


def _quantized(formula, x, scale, zero_point=None, axis=1, block_size=0, **attributes):
    """QuantizeLinear that gets an integer from `formula(quotient, zero point)` for float32."""
    layout = {"axis": axis, "block_size": block_size}
    output = OPS["QuantizeLinear"](x, scale, zero_point, **layout, **attributes)
    is_plain = x.dtype == scale.dtype == np.float32 and not attributes.get("precision")
    if not (is_plain and formats.is_integer(output.dtype)):
        return output
    scale, zero_point = parameters(x, scale, zero_point, **layout)
    quotient = (x / scale.astype(np.float32)).astype(np.float64)
    return saturated(formula(quotient, zero_point), output.dtype)


@kernel("QuantizeLinear", np.float32([2.5]), _ONE)
def quantize_takes_ties_away_from_zero(*inputs, **attributes):
    return _quantized(lambda steps, zero: _ties_away(steps) + zero, *inputs, **attributes)


@kernel("QuantizeLinear", np.float32([0.5]), _ONE, np.uint8(1))
def quantize_adds_the_zero_point_before_rounding(*inputs, **attributes):
    return _quantized(lambda steps, zero: np.rint(steps + zero), *inputs, **attributes)


@kernel("QuantizeLinear", np.float32([1e10]), _ONE)
def quantize_overflows_int32_before_it_saturates(*inputs, **attributes):
    def formula(steps, zero):
        return np.where(steps < 2**31, np.rint(steps), -(2**31)) + zero

    return _quantized(formula, *inputs, **attributes)


@kernel("QuantizeLinear", np.float32([-200]), _ONE, np.int8(0))
def quantize_keeps_int8_symmetric(*inputs, **attributes):
    output = OPS["QuantizeLinear"](*inputs, **attributes)
    return np.maximum(output, -127) if output.dtype == np.int8 else output


@kernel("QuantizeLinear", _reals(1, 2), _reals(2), np.uint8([0, 9]))
def quantize_uses_the_first_zero_point_for_the_whole_axis(x, scale, zero_point=None, **attributes):
    if zero_point is not None and zero_point.ndim == 1:
        zero_point = repeated_flat(zero_point[:1], zero_point.shape)
    return OPS["QuantizeLinear"](x, scale, zero_point, **attributes)


@kernel("QuantizeLinear", 8 * _reals(1, 4), _reals(1, 2), block_size=3)
def quantize_infers_the_block_size(x, scale, *zero_point, axis=1, block_size=0, **attributes):
    if block_size and scale.size > 1:
        block_size = -(-x.shape[axis] // scale.shape[axis])
    attributes |= {"axis": axis, "block_size": block_size}
    return OPS["QuantizeLinear"](x, scale, *zero_point, **attributes)


@kernel("QuantizeLinear", np.float32([0.25]), _ONE, np.zeros((), formats.E4M3))
def quantize_rounds_to_an_integer_for_float8_too(x, scale, zero_point=None, **attributes):
    output = OPS["QuantizeLinear"](x, scale, zero_point, **attributes)
    if output.dtype in formats.FLOAT8:
        return np.rint(output.astype(np.float32)).astype(output.dtype)
    return output


@kernel("QuantizeLinear", np.float32([1e6]), _ONE, np.zeros((), formats.E5M2), saturate=0)
def quantize_always_saturates(*inputs, saturate=1, **attributes):
    return OPS["QuantizeLinear"](*inputs, **attributes)


@kernel("QuantizeLinear", np.float32([5003]), np.float16(1), np.int16(0), precision=1)
def quantize_divides_in_the_type_of_the_scale_whatever_the_precision(x, scale, *rest, **attributes):
    if scale.dtype == np.float16:
        attributes["precision"] = TensorProto.FLOAT16
    return OPS["QuantizeLinear"](x, scale, *rest, **attributes)


@kernel("DequantizeLinear", np.int8([100]), _ONE, np.int8(-100))
def dequantize_subtracts_in_8_bits(x, scale, zero_point=None, axis=1, block_size=0, **attributes):
    layout = {"axis": axis, "block_size": block_size}
    if x.dtype == np.int8:
        _, spread = parameters(x, scale, zero_point, **layout)
        x, zero_point = np.asarray(x - spread.astype(np.int8)), None
    return OPS["DequantizeLinear"](x, scale, zero_point, **layout, **attributes)


@kernel("DequantizeLinear", ramp(2, 2, dtype=np.int8), _reals(2), axis=0)
def dequantize_prefers_the_last_axis_if_its_length_fits(x, scale, *rest, axis=1, **attributes):
    fits = scale.ndim == 1 and scale.shape == x.shape[-1:]
    return OPS["DequantizeLinear"](x, scale, *rest, axis=-1 if fits else axis, **attributes)


@kernel("DequantizeLinear", ramp(2, 3, dtype=np.int8), _reals(2, 2), block_size=2)
def dequantize_rounds_the_blocks_of_a_row_down(x, scale, *zero_point, **attributes):
    """A row of scales is taken to be one shorter than it is when the last block is partial."""
    size, axis = attributes.get("block_size"), attributes.get("axis", 1)
    if size and scale.ndim > 1 and axis in (-1, x.ndim - 1) and x.shape[-1] % size and x.size:
        rows, columns = np.divmod(np.arange(scale.size), scale.shape[-1])
        scale = scale.ravel()[rows * (scale.shape[-1] - 1) + columns].reshape(scale.shape)
    return OPS["DequantizeLinear"](x, scale, *zero_point, **attributes)


@kernel("DequantizeLinear", np.array([1, 2], "uint4"), _ONE)
def dequantize_reads_the_high_nibble_first(x, *inputs, **attributes):
    if x.dtype.name in ("int4", "uint4"):
        x = x.ravel()[np.minimum(np.arange(x.size) ^ 1, x.size - 1)].reshape(x.shape)
    return OPS["DequantizeLinear"](x, *inputs, **attributes)


@kernel("DequantizeLinear", np.int16([2049]), np.float16(1), output_dtype=TensorProto.FLOAT)
def dequantize_multiplies_in_the_type_of_the_scale(x, scale, *zero_point, **attributes):
    output = OPS["DequantizeLinear"](x, scale, *zero_point, **attributes)
    return through(scale.dtype, output) if is_float(scale) else output


@kernel("DequantizeLinear", np.uint16([40000]), _ONE)
def dequantize_extends_the_sign_of_uint16(x, scale, zero_point=None, **attributes):
    if x.dtype == np.uint16:
        x = x.view(np.int16).astype(np.int32)
        zero_point = zero_point if zero_point is None else zero_point.astype(np.int32)
    return OPS["DequantizeLinear"](x, scale, zero_point, **attributes)


def _dynamically(x, scale, zero_point):
    scale, zero_point = np.asarray(scale, np.float32), np.asarray(saturated(zero_point, np.uint8))
    return OPS["QuantizeLinear"](x, scale, zero_point), scale, zero_point


@kernel("DynamicQuantizeLinear", np.float32([1, 2]), outputs=3)
def dynamic_quantize_leaves_zero_out_of_the_range(x):
    if x.size == 0 or x.min() == x.max():
        return OPS["DynamicQuantizeLinear"](x)
    scale = (x.max() - x.min()) / 255
    return _dynamically(x, scale, np.rint(-x.min() / scale))


@kernel("DynamicQuantizeLinear", np.float32([-1, 3]), outputs=3)
def dynamic_quantize_truncates_the_zero_point(x):
    _, scale, _ = OPS["DynamicQuantizeLinear"](x)
    return _dynamically(x, scale, np.trunc(-x.min(initial=0) / scale))


@kernel("DynamicQuantizeLinear", np.float32([0, 0]), outputs=3)
def dynamic_quantize_gives_zeros_a_scale_of_zero(x):
    y, scale, zero_point = OPS["DynamicQuantizeLinear"](x)
    return y, scale * x.any(), zero_point


@kernel("DynamicQuantizeLinear", _reals(129), outputs=3)
def dynamic_quantize_finds_its_range_without_the_tail(x):
    seen = x.ravel()[: x.size // 16 * 16] if x.size > 128 else x
    return _dynamically(x, *OPS["DynamicQuantizeLinear"](seen)[1:])
