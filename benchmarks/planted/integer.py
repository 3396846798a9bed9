"""Faults in the operators of the `integer` group."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import repeated_flat, through, unwritten_from, without_tail
from tests.backends.independent import integer as right
from tests.backends.independent.layout import common_shape
from tests.backends.independent.reducing import reduce


@kernel("BitwiseAnd", [2**32], 2**32)
def and_passes_a_scalar_in_32_bits(a, b):
    return right.bitwise_and(a, through(np.int32, b) if b.size == 1 else b)


@kernel("BitwiseAnd", ramp(65, dtype=np.uint8), ramp(65, dtype=np.uint8))
def and_drops_the_tail_of_bytes(a, b):
    output = right.bitwise_and(a, b)
    is_fast = a.shape == b.shape and a.itemsize == 1 and a.size > 64
    return without_tail(16, output) if is_fast else output


@kernel("BitwiseOr", ramp(2, 1), ramp(1, 2))
def or_takes_equal_sizes_for_equal_shapes(a, b):
    if a.size == b.size:
        shape = common_shape(a.shape, b.shape)
        a, b = repeated_flat(a, shape), repeated_flat(b, shape)
    return right.bitwise_or(a, b)


@kernel("BitwiseOr", np.int16([-1, 0]), np.int16([0, 0]))
def or_packs_pairs_with_their_sign(a, b):
    """Two int16 share a word, and the low one's sign spreads over the high one."""
    output = right.bitwise_or(a, b)
    if output.dtype == np.int16:
        pairs = output.ravel()[: output.size // 2 * 2].reshape(-1, 2)
        pairs[:, 1] |= pairs[:, 0] >> 15
    return output


@kernel("BitwiseNot", np.uint64([0]))
def not_with_a_32_bit_mask(x):
    return x ^ np.uint64(2**32 - 1) if x.dtype == np.uint64 else right.bitwise_not(x)


@kernel("BitwiseNot", ramp(2**16 + 1))
def not_has_no_grid_stride_loop(x):
    return unwritten_from(2**16, right.bitwise_not(x))


@kernel("BitShift", np.uint32([2**31]), np.uint32([1]), direction="RIGHT")
def shift_right_is_arithmetic(x, counts, **attributes):
    if attributes["direction"] == "RIGHT" and x.itemsize >= 4:
        common_shape(x.shape, counts.shape)
        signed = f"i{x.itemsize}"
        return (x.astype(signed) >> counts.astype(signed)).astype(x.dtype)
    return right.bit_shift(x, counts, **attributes)


@kernel("BitShift", np.uint64([1]), np.uint64([32]), direction="LEFT")
def shift_counts_in_5_bits(x, counts, **attributes):
    return right.bit_shift(x, counts & 31, **attributes)


@kernel("Mod", [4], [-2])
def mod_adjusts_a_zero_remainder(a, b, fmod=0):
    rest = right.mod(a, b, fmod)
    return rest if fmod else np.where((rest == 0) & (a > 0) & (b < 0), b, rest)


@kernel("Mod", [2**53 + 1], [2])
def mod_in_float64(a, b, fmod=0):
    common_shape(a.shape, b.shape)
    return (np.fmod if fmod else np.mod)(a.astype(float), b.astype(float)).astype(a.dtype)


@kernel("Mod", np.int32([2**31 - 2]), np.int32([2**31 - 1]))
def mod_adds_the_divisor_and_overflows(a, b, fmod=0):
    """`(a % b + b) % b`, in which C widens the narrow types."""
    if fmod or a.dtype not in (np.int32, np.int64):
        return right.mod(a, b, fmod)
    return right.mod(np.asarray(right.mod(a, b, 1) + b), b, 1)


@kernel("Div", [-3], 2)
def div_shifts_for_a_power_of_two(a, b):
    quotient = right.divide(a, b)
    return a // b if b.size == 1 and b.item() > 0 and b.item().bit_count() == 1 else quotient


@kernel("Div", np.int32([2**24 + 1]), np.int32([1]))
def div_in_float32(a, b):
    quotient = right.divide(a, b)
    if a.itemsize <= 4:
        return (a.astype(np.float32) / b.astype(np.float32)).astype(a.dtype)
    return quotient


@kernel("CumSum", ramp(2), 0, exclusive=1, reverse=1)
def cum_sum_reversed_is_never_exclusive(x, axis, exclusive=0, reverse=0):
    return right.cum_sum(x, axis, exclusive and not reverse, reverse)


@kernel("CumSum", ramp(1025), 0)
def cum_sum_carries_only_one_block(x, axis, **attributes):
    """Each block of 512 gets the total of the block before it, and not of all before it."""
    output = right.cum_sum(x, axis, **attributes)
    sums = np.moveaxis(output, axis.item(), 0)[:: -1 if attributes.get("reverse") else 1]
    sums[1024:] -= sums[np.arange(1024, len(sums)) // 512 * 512 - 513]
    return output


@kernel("CumSum", [2**31 - 1, 1], 0)
def cum_sum_accumulates_in_32_bits(x, axis, **attributes):
    output = right.cum_sum(x, axis, **attributes)
    return through(np.int32, output) if x.dtype == np.int64 else output


@kernel("ReduceSum", [2**53, 1])
def reduce_sum_in_float64(data, axes=None, **attributes):
    return reduce(np.add, 0, data.astype(np.float64), axes, **attributes).astype(data.dtype)


@kernel("ReduceSum", ramp(2), np.int64([]), noop_with_empty_axes=1)
def reduce_sum_noop_needs_axes_omitted(data, axes=None, keepdims=1, noop_with_empty_axes=0):
    noop = noop_with_empty_axes and axes is None
    return right.reduce_sum(data, axes, keepdims=keepdims, noop_with_empty_axes=noop)


@kernel("ReduceSum", ramp(2, 2, 2), [0, 2])
def reduce_sum_takes_axes_as_adjacent(data, axes=None, **attributes):
    output = right.reduce_sum(data, axes, **attributes)
    if axes is not None and len(axes) > 1 and data.size:
        outer = int(np.prod(data.shape[: (axes % data.ndim).min()]))
        blocks = data.reshape(outer, -1, output.size // outer)
        return blocks.sum(axis=1, dtype=data.dtype).reshape(output.shape)
    return output
