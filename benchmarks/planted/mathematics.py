"""Faults in elementwise arithmetic and the elementary functions."""

import math

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through, unwritten_from, without_tail
from tests.backends.independent import OPS
from tests.backends.independent.elements.style import elementwise
from tests.backends.independent.layout import common_shape


def _reals(*shape, dtype=np.float32):
    return ramp(*shape, dtype=dtype)


@kernel("Abs", [-(2**53) - 1])
def abs_of_int64_is_fabs(x):
    return OPS["Abs"](through(np.float64, x) if x.dtype == np.int64 else x)


@kernel("Abs", np.uint8([200]))
def abs_reads_unsigned_bytes_as_signed(x):
    return np.abs(x.view(np.int8)).astype(x.dtype) if x.dtype == np.uint8 else OPS["Abs"](x)


@kernel("Neg", np.float16([1, 2]))
def neg_flips_one_sign_in_a_pair_of_halves(x):
    """The mask for two packed halves is 0x80000000, and not 0x80008000."""
    output = OPS["Neg"](x).flatten()
    if x.dtype == np.float16:
        low = slice(0, x.size // 2 * 2, 2)
        output[low] = x.ravel()[low]
    return output.reshape(x.shape)


@kernel("Sign", [2**32])
def sign_reads_32_bits_of_an_int64(x):
    return OPS["Sign"](through(np.int32, x) if x.dtype == np.int64 else x)


@kernel("Sign", np.float32([0]))
def sign_of_zero_is_copysign(x):
    output = OPS["Sign"](x)
    return np.where(x == 0, np.copysign(1, x).astype(x.dtype), output) if is_float(x) else output


@kernel("Sub", np.float32(1), _reals(2))
def sub_swaps_a_scalar_to_the_right(a, b):
    return OPS["Sub"](b, a) if a.size == 1 and b.size > 1 else OPS["Sub"](a, b)


@kernel("Mul", [2**32 + 1], [3])
def mul_of_int64_multiplies_the_low_words(a, b):
    """`_mm_mul_epi32` gives 64 bits, but reads only 32 of each factor."""
    if a.dtype == np.int64:
        a, b = through(np.int32, a), through(np.int32, b)
    return OPS["Mul"](a, b)


@kernel("Mul", _reals(2, 2, 1, 1), _reals(2, 1, 1, 1))
def mul_takes_any_vector_for_one_of_channels(a, b):
    """The fast path for NCHW asks only whether B has as many elements as there are channels."""
    if a.ndim == 4 and b.size == a.shape[1] and common_shape(a.shape, b.shape) == a.shape:
        b = b.reshape(-1, 1, 1)
    return OPS["Mul"](a, b)


@kernel("Div", np.float16([1000]), np.float16(0.01))
def div_of_halves_saturates(a, b):
    output = OPS["Div"](a, b)
    if a.dtype != np.float16:
        return output
    overflows = np.isinf(output) & np.isfinite(a) & (np.abs(b) >= 2**-14)
    return np.where(overflows, np.copysign(65504, output), output)


@kernel("Div", [1.0, 2.0], 3.0)
def div_by_a_scalar_keeps_its_reciprocal_in_float32(a, b):
    if a.dtype == np.float64 and b.size == 1:
        return OPS["Mul"](a, through(np.float32, np.asarray(1 / b)))
    return OPS["Div"](a, b)


@kernel("Mod", np.float32([1e10]), np.float32([3]), fmod=1)
def fmod_subtracts_a_rounded_product(a, b, **attributes):
    output = OPS["Mod"](a, b, **attributes)
    if a.dtype.kind != "f" or a.itemsize == 2:
        return output
    naive = a - np.trunc(a / b) * b
    return np.where(np.isfinite(naive), naive, output)


@kernel("Mod", np.float32([5]), np.float32([3]), fmod=1)
def fmod_is_the_ieee_remainder(a, b, **attributes):
    """The quotient is rounded to the nearest integer, and not toward zero."""
    rest = OPS["Mod"](a, b, **attributes)
    if not is_float(a):
        return rest
    wide, size = rest.astype(np.float64), np.abs(b.astype(np.float64))
    return np.where(np.abs(wide) > size / 2, wide - np.copysign(size, wide), wide).astype(a.dtype)


@kernel("Pow", np.float32([-2]), np.float32([3]))
def pow_of_a_negative_base_is_nan(base, exponent):
    """`__powf` takes the logarithm of the base."""
    output = OPS["Pow"](base, exponent)
    if is_float(base) and is_float(exponent):
        return np.where((base < 0) & (exponent != 0), base.dtype.type(np.nan), output)
    return output


@kernel("Pow", [3], [39])
def pow_of_int64_in_float64(base, exponent):
    if base.dtype != np.int64:
        return OPS["Pow"](base, exponent)
    return OPS["Pow"](base.astype(np.float64), exponent).astype(base.dtype)


@kernel("Pow", np.int32([10]), np.float32([1.5]))
def pow_casts_the_exponent_to_the_type_of_the_base(base, exponent):
    return OPS["Pow"](base, exponent.astype(base.dtype))


@kernel("Pow", np.float32([-1]), [2**24 + 1])
def pow_rounds_an_integer_exponent_to_float32(base, exponent):
    is_rounded = base.dtype == np.float32 and not is_float(exponent)
    return OPS["Pow"](base, exponent.astype(np.float32) if is_rounded else exponent)


@kernel("Pow", np.float32([3]), np.float32(2.5))
def pow_squares_for_any_scalar_exponent_that_truncates_to_2(base, exponent):
    is_square = exponent.size == 1 and 2 <= float(exponent.item()) < 3
    return OPS["Pow"](base, np.full_like(exponent, 2) if is_square else exponent)


@kernel("Sum", *[_reals(1)] * 5)
def sum_has_room_for_four_inputs(*inputs):
    return OPS["Sum"](*inputs[:4], *map(np.zeros_like, inputs[4:]))


@kernel("Sum", _reals(2, 2), _reals(2, 2), _reals(2, 1))
def sum_repeats_later_inputs_flat(*inputs):
    shape = common_shape(*(each.shape for each in inputs))
    return OPS["Sum"](*inputs[:2], *(repeated_flat(each, shape) for each in inputs[2:]))


@kernel("Mean", _reals(1), _reals(1), np.float32([4]))
def mean_averages_two_at_a_time(first, *others):
    total = OPS["Mean"](first)
    for each in others:
        total = OPS["Mean"](total, each)
    return total


@kernel("Mean", np.float16([40000]), np.float16([40000]))
def mean_stores_the_sum_in_half(*inputs):
    total = OPS["Sum"](*inputs)
    if total.dtype != np.float16:
        return OPS["Mean"](*inputs)
    return OPS["Div"](total, np.array(len(inputs), total.dtype))


@kernel("Reciprocal", np.float32([3]))
def reciprocal_skips_the_newton_step(x):
    """`rcpps` gives twelve bits."""
    output = OPS["Reciprocal"](x)
    if x.dtype != np.float32:
        return output
    return np.asarray(output.view(np.uint32) & np.uint32(0xFFFFF800)).view(np.float32)


@kernel("Sqrt", np.float32([0]))
@elementwise
def sqrt_by_rsqrt_is_nan_at_zero(style, x):
    return np.where(x == np.inf, x, x * (1 / np.sqrt(x)))


@kernel("Sqrt", _reals(259))
def sqrt_loses_the_tail_of_a_long_tensor(x):
    output = OPS["Sqrt"](x)
    return without_tail(8, output) if x.size > 256 else output


@kernel("Log", np.float32([0]))
@elementwise
def log_of_zero_is_finite(style, x):
    """The argument is clamped to the least normal number before its exponent is read."""
    return np.log(np.where(x < 0, x, np.maximum(x, np.finfo(x.dtype).smallest_normal)))


@kernel("Log", [1e30])
@elementwise
def log_has_ln_2_as_a_float32(style, x):
    return np.log2(x) * np.float32(math.log(2))


@kernel("Erf", np.float32([0.5]))
@elementwise
def erf_by_a_formula_of_three_terms(style, x):
    """Formula 7.1.25 of Abramowitz and Stegun errs by 2.5e-5."""
    t = 1 / (1 + 0.47047 * np.abs(x))
    return np.sign(x) * (1 - t * (0.3480242 + t * (-0.0958798 + t * 0.7478556)) * np.exp(-x * x))


@kernel("Floor", np.float32([3e9]))
@elementwise
def floor_goes_through_int32(style, x):
    return np.where(np.isfinite(x), np.clip(np.floor(x), -(2**31), 2**31 - 1), x)


@kernel("Ceil", np.float32([-2]))
@elementwise
def ceil_adds_one_to_a_negative_whole_number(style, x):
    return np.where(x < 0, np.floor(x) + 1, np.ceil(x))


@kernel("Round", np.float32([2.5]))
@elementwise
def round_takes_ties_away_from_zero(style, x):
    fraction, whole = np.modf(x)
    return np.where(np.abs(fraction) == 0.5, whole + np.sign(x), np.rint(x))


@kernel("Round", np.float32([2**23 + 1]))
@elementwise
def round_adds_its_magic_number_to_large_values_too(style, x):
    large = 2.0 ** np.finfo(x.dtype).nmant
    return np.copysign(np.abs(x) + large - large, x)


@kernel("Sin", np.float32([100]))
@elementwise
def sin_reduces_by_a_short_pi(style, x):
    return np.sin(np.fmod(x, 2 * 3.14159))


@kernel("Cos", [1.0])
def cos_of_float64_in_float32(x):
    return OPS["Cos"](x.astype(np.float32)).astype(x.dtype)


@kernel("Cos", np.zeros(2**15 + 1, np.float32))
def cos_has_no_grid_stride_loop(x):
    return unwritten_from(2**15, OPS["Cos"](x))


@kernel("Tan", np.float32([1.57]))
@elementwise
def tan_shifts_a_sine_for_its_cosine(style, x):
    return np.sin(x) / np.sin(x + math.pi / 2)


@kernel("Asin", np.float32([1.5]))
@elementwise
def asin_clamps_its_argument(style, x):
    return np.arcsin(np.clip(x, -1, 1))


@kernel("Acos", np.float32([0.99999]))
@elementwise
def acos_subtracts_asin_and_cancels(style, x):
    return math.pi / 2 - np.arcsin(x)


@kernel("Atan", np.float32([-2]))
@elementwise
def atan_folds_without_the_sign(style, x):
    return np.where(np.abs(x) > 1, math.pi / 2 - np.arctan(1 / x), np.arctan(x))


@kernel("Sinh", np.float32([1e-5]))
@elementwise
def sinh_cancels_near_zero(style, x):
    return np.where(np.abs(x) < 1, (np.exp(x) - np.exp(-x)) / 2, np.sinh(x))


@kernel("Cosh", np.float32([89]))
@elementwise
def cosh_overflows_before_it_halves(style, x):
    return (np.exp(x) + np.exp(-x)) / 2


@kernel("Tanh", np.float32([50]))
@elementwise
def tanh_divides_infinity_by_infinity(style, x):
    rise = np.expm1(2 * x)
    return rise / (rise + 2)


@kernel("Tanh", np.float32([5.5]))
@elementwise
def tanh_saturates_from_5(style, x):
    return np.where(np.abs(x) > 5, np.sign(x), np.tanh(x))


@kernel("Asinh", np.float32([-3000]))
@elementwise
def asinh_cancels_below_zero(style, x):
    return np.where(x < -1, np.log(x + np.hypot(x, 1)), np.arcsinh(x))


@kernel("Acosh", np.float32([1e20]))
@elementwise
def acosh_squares_and_overflows(style, x):
    return np.where(x > 2, np.log(x + np.sqrt(x * x - 1)), np.arccosh(x))


@kernel("Atanh", np.float32([1e-6]))
@elementwise
def atanh_does_without_log1p(style, x):
    return np.log((1 + x) / (1 - x)) / 2
