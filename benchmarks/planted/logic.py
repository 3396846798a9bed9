"""Faults in comparisons, Boolean operators, and the tests for special values."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through, without_tail
from tests.backends.independent import OPS
from tests.backends.independent.layout import common_shape
from tests.backends.independent.rounding import BFLOAT16


@kernel("Equal", np.float16([0]), np.float16([-0.0]))
def equal_compares_the_bits_of_halves(a, b):
    if is_float(a) and a.itemsize == 2:
        a, b = a.view(np.uint16), b.view(np.uint16)
    return OPS["Equal"](a, b)


@kernel("Equal", [2**53], [2**53 + 1])
def equal_of_int64_in_float64(a, b):
    if a.dtype == np.int64:
        a, b = a.astype(np.float64), b.astype(np.float64)
    return OPS["Equal"](a, b)


@kernel("Less", np.uint32([1]), np.uint32([2**31]))
def less_compares_unsigned_as_signed(a, b):
    """SSE has only the signed comparison."""
    if a.dtype == np.uint32:
        a, b = a.view(np.int32), b.view(np.int32)
    return OPS["Less"](a, b)


@kernel("Less", np.int32([-(2**31)]), np.int32([1]))
def less_tests_the_sign_of_a_difference(a, b):
    return OPS["Sub"](a, b) < 0 if a.dtype in (np.int32, np.int64) else OPS["Less"](a, b)


@kernel("LessOrEqual", np.float32([np.nan]), np.float32([1]))
def less_or_equal_is_not_greater(a, b):
    return ~OPS["Greater"](a, b)


@kernel("Greater", np.int32(1), ramp(2))
def greater_with_a_scalar_on_the_left_admits_equals(a, b):
    """The operands are swapped, and the comparison is negated instead of mirrored."""
    return OPS["GreaterOrEqual" if a.size == 1 and b.size > 1 else "Greater"](a, b)


@kernel("GreaterOrEqual", [0.1], 0.1)
def greater_or_equal_passes_a_scalar_as_float32(a, b):
    is_narrowed = b.dtype == np.float64 and b.size == 1
    return OPS["GreaterOrEqual"](a, through(np.float32, b) if is_narrowed else b)


@kernel("And", np.ones(67, bool), np.ones(67, bool))
def and_of_booleans_writes_only_whole_words(a, b):
    output = OPS["And"](a, b)
    return without_tail(8, output) if a.shape == b.shape and a.size > 64 else output


@kernel("Or", np.zeros((2, 2), bool), [[True], [False]])
def or_of_booleans_repeats_a_column_as_a_row(a, b):
    shape = common_shape(a.shape, b.shape)
    return OPS["Or"](a, repeated_flat(b, shape) if a.shape == shape else b)


@kernel("Xor", [True, False], True)
def xor_with_a_scalar_has_the_shortcut_of_or(a, b):
    return OPS["Or" if b.size == 1 and a.size > 1 else "Xor"](a, b)


@kernel("Not", np.zeros(16, bool))
def not_flips_one_byte_of_each_word(x):
    """Four Booleans share a word, and the mask is 1 instead of 0x01010101."""
    places = np.arange(x.size).reshape(x.shape)
    is_packed = places < x.size // 16 * 16
    return np.where(is_packed & (places % 4 != 0), x, ~x)


@kernel("IsNaN", np.float16([np.inf]))
def is_nan_of_halves_looks_only_at_the_exponent(x):
    return ~np.isfinite(x) if x.dtype == np.float16 else OPS["IsNaN"](x)


@kernel("IsNaN", np.uint8([0x80]).view("float8_e4m3fnuz"))
def is_nan_reads_fnuz_as_e4m3fn(x):
    return OPS["IsNaN"](x.view("float8_e4m3fn") if x.dtype.name == "float8_e4m3fnuz" else x)


@kernel("IsInf", np.float32([np.inf]), detect_negative=0, detect_positive=0)
def is_inf_has_no_case_for_detecting_neither(x, detect_negative=1, detect_positive=1):
    return OPS["IsInf"](x, detect_negative, detect_positive or not detect_negative)


@kernel("IsInf", np.array([np.inf], BFLOAT16))
def is_inf_reads_bfloat16_as_float16(x, **attributes):
    return OPS["IsInf"](x.view(np.float16) if x.dtype == BFLOAT16 else x, **attributes)
