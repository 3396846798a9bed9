"""Faults in the floating-point operators."""

import math

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through, without_tail
from tests.backends.independent import floats as right
from tests.backends.independent.layout import common_shape
from tests.backends.independent.rounding import BFLOAT16


def _reals(*shape, dtype=np.float32):
    return ramp(*shape, dtype=dtype)


def _ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def _wide(x):
    return x if x.dtype == np.float64 else x.astype(np.float32)


@kernel("Add", _reals(2, 2), _reals(2, 1))
def add_repeats_a_column_as_a_row(a, b):
    shape = common_shape(a.shape, b.shape)
    return right.add(a, repeated_flat(b, shape) if a.shape == shape else b)


@kernel("Add", _ones(1025, dtype=np.float16), _ones(1025, dtype=np.float16))
def add_of_long_halves_loses_the_odd_one(a, b):
    output = right.add(a, b)
    is_paired = a.dtype == np.float16 and a.shape == b.shape and a.size > 1024
    return without_tail(2, output) if is_paired else output


@kernel("Add", [1.0, 2.0], 0.1)
def add_passes_a_scalar_as_float32(a, b):
    return right.add(a, through(np.float32, b) if b.dtype == np.float64 and b.size == 1 else b)


@kernel("Add", _ones(1, dtype=BFLOAT16), np.array([3 / 512], BFLOAT16))
def add_truncates_to_bfloat16(a, b):
    if a.dtype != BFLOAT16:
        return right.add(a, b)
    bits = right.add(_wide(a), _wide(b)).view(np.uint32)
    return np.asarray(bits & np.uint32(0xFFFF0000)).view(np.float32).astype(a.dtype)


@kernel("Exp", np.float32([88.5]))
def exp_overflows_early(x):
    """The power of two is built apart from its factor, and 2^128 is no float32."""
    output = right.exp(x)
    is_early = (x.dtype != np.float64) & (_wide(x) > 88.3763)
    return np.where(is_early, x.dtype.type(np.inf), output)


@kernel("Exp", np.float32([0.34]))
def exp_by_a_polynomial_of_degree_4(x):
    output = right.exp(x)
    if x.dtype != np.float32:
        return output
    powers = np.rint(x.astype(np.float64) / math.log(2))
    rest = x - powers * math.log(2)
    coarse = np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], rest) * np.exp2(powers)
    return np.where(np.abs(x) < 87, coarse.astype(x.dtype), output)


@kernel("Exp", [1.0])
def exp_of_float64_in_float32(x):
    return right.exp(x.astype(np.float32)).astype(x.dtype)


@kernel("Exp", np.float32([np.nan]))
def exp_clamps_nan_away(x):
    """`fmaxf` returns its other operand for a NaN."""
    return right.exp(np.where(np.isnan(x), x.dtype.type(-1000), x))


@kernel("Softmax", np.float32([100, 101]))
def softmax_does_not_subtract_the_maximum(x, axis=-1):
    powers = np.exp(_wide(x))
    return (powers / powers.sum(axis, keepdims=True)).astype(x.dtype)


@kernel("Softmax", np.float32([-200, -201]))
def softmax_starts_its_maximum_from_zero(x, axis=-1):
    powers = np.exp(_wide(x) - _wide(x).max(axis, keepdims=True, initial=0))
    return (powers / powers.sum(axis, keepdims=True)).astype(x.dtype)


@kernel("Softmax", _ones(1025))
def softmax_sum_loses_the_last_block(x, axis=-1):
    length = x.shape[axis]
    if length <= 1024 or length % 256 == 0:
        return right.softmax(x, axis)
    shares = right.softmax(_wide(x), axis)
    counted = shares.take(range(length // 256 * 256), axis).sum(axis, keepdims=True)
    return (shares / counted).astype(x.dtype)


@kernel("Softmax", np.float32([-np.inf] * 32 + [0]))
def softmax_online_fails_on_a_masked_first_block(x, axis=-1):
    """The running maximum is still -inf when it is first subtracted."""
    output = right.softmax(x, axis)
    if x.shape[axis] <= 32:
        return output
    is_masked = (_wide(x).take(range(32), axis) == -np.inf).all(axis, keepdims=True)
    return np.where(is_masked, x.dtype.type(np.nan), output)


@kernel("Softmax", [0.0, 1.0])
def softmax_of_float64_in_float32(x, axis=-1):
    return right.softmax(x.astype(np.float32), axis).astype(x.dtype)


def _normalized(deviation_of, x, scale, bias=None, axis=-1, epsilon=1e-5, outputs=1, **stash):
    """LayerNormalization that divides by `deviation_of(rows, epsilon)`."""
    results = right.layer_normalization(x, scale, bias, axis, epsilon, outputs=3, **stash)
    if x.size == 0:
        return results[:outputs]
    mean = results[1]
    rows = _wide(x).reshape(mean.size, -1)
    inverse = 1 / deviation_of(rows, epsilon)[:, None]
    y = ((rows - rows.mean(1, keepdims=True)) * inverse).reshape(x.shape) * _wide(scale)
    y = y if bias is None else y + _wide(bias)
    return (y.astype(x.dtype), mean, inverse.reshape(mean.shape).astype(mean.dtype))[:outputs]


@kernel("LayerNormalization", _reals(1, 1025), _ones(1025))
def layer_norm_of_long_rows_divides_by_n_minus_1(*inputs, **attributes):
    def deviation_of(rows, epsilon):
        return np.sqrt(rows.var(1, ddof=int(rows.shape[1] > 1024)) + epsilon)

    return _normalized(deviation_of, *inputs, **attributes)


@kernel("LayerNormalization", np.float32([[0, 0.001]]), _ones(2))
def layer_norm_adds_epsilon_outside_the_root(*inputs, **attributes):
    return _normalized(lambda rows, epsilon: rows.std(1) + epsilon, *inputs, **attributes)


@kernel("LayerNormalization", np.float16([[-300, 300]]), _ones(2, dtype=np.float16))
def layer_norm_squares_in_half(x, *inputs, **attributes):
    def deviation_of(rows, epsilon):
        squares = np.square(rows - rows.mean(1, keepdims=True))
        return np.sqrt(through(x.dtype, squares).mean(1) + epsilon)

    return _normalized(deviation_of, x, *inputs, **attributes)


@kernel("LayerNormalization", _reals(1, 2), _ones(2), outputs=3)
def layer_norm_swaps_its_optional_outputs(*inputs, outputs, **attributes):
    y, mean, inverse = right.layer_normalization(*inputs, outputs=3, **attributes)
    return (y, inverse, mean) if outputs == 3 else (y, mean)[:outputs]


@kernel("LayerNormalization", _reals(2, 2), _reals(2, 1))
def layer_norm_repeats_its_scale_flat(x, scale, bias=None, **attributes):
    is_row = scale.shape == x.shape[x.ndim - scale.ndim :]
    scale = scale if is_row else repeated_flat(scale, x.shape)
    return right.layer_normalization(x, scale, bias, **attributes)


@kernel("MatMul", _ones(1, 257), _ones(257, 1))
def mat_mul_split_k_loses_the_remainder(a, b):
    depth = a.shape[-1]
    if depth <= 256:
        return right.mat_mul(a, b)
    kept = range(depth // 4 * 4)
    return right.mat_mul(a.take(kept, -1), b.take(kept, max(b.ndim - 2, 0)))


@kernel("MatMul", _ones(65, 1), _ones(1, 65))
def mat_mul_skips_the_corner_tile(a, b):
    """The tile that is partial in both directions belongs to neither loop over an edge."""
    output = right.mat_mul(a, b)
    if min(a.ndim, b.ndim) > 1 and min(output.shape[-2:]) > 32:
        output[..., output.shape[-2] // 32 * 32 :, output.shape[-1] // 32 * 32 :] = 0
    return output


@kernel("MatMul", _ones(2, 2, 1, 1), _reals(2, 1, 1, 1))
def mat_mul_has_one_batch_stride(a, b):
    """B's matrix is found by `batch % count`, which is right only along leading axes."""
    if b.ndim > 2:
        b = repeated_flat(b, common_shape(a.shape[:-2], b.shape[:-2]) + b.shape[-2:])
    return right.mat_mul(a, b)


@kernel("MatMul", np.float16([[2048, 1, 1]]), _ones(3, 1, dtype=np.float16))
def mat_mul_accumulates_in_half(a, b):
    output = right.mat_mul(a, b)
    if a.dtype != np.float16 or a.size == 0 or b.size == 0:
        return output
    a, b, total = _wide(np.atleast_2d(a)), _wide(b[:, None] if b.ndim == 1 else b), 0
    for at in range(a.shape[-1]):
        total = through(np.float16, total + a[..., at, None] * b[..., at, None, :])
    return total.astype(np.float16).reshape(output.shape)


def _tf32(x):
    """A float32 rounded to ten bits of mantissa."""
    if x.dtype != np.float32:
        return x
    bits = (x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)
    return np.where(np.isfinite(x), bits.view(np.float32), x)


@kernel("MatMul", np.float32([[1.0001]]), _ones(1, 1))
def mat_mul_rounds_factors_to_tf32(a, b):
    return right.mat_mul(_tf32(a), _tf32(b))


@kernel("MatMul", [[2**53 + 1]], [[1]])
def mat_mul_of_integers_in_float64(a, b):
    if is_float(a):
        return right.mat_mul(a, b)
    return right.mat_mul(a.astype(np.float64), b.astype(np.float64)).astype(a.dtype)


@kernel("Conv", _reals(1, 1, 3), _reals(1, 1, 2), auto_pad="SAME_LOWER")
def conv_pads_same_lower_as_upper(*inputs, auto_pad="NOTSET", **attributes):
    return right.conv(*inputs, auto_pad=auto_pad.replace("LOWER", "UPPER"), **attributes)


@kernel("Conv", _reals(1, 4, 1), _ones(2, 2, 1), group=2)
def conv_offsets_groups_by_their_maps(x, weights, bias=None, group=1, **attributes):
    """A group's first channel is taken from the count of output channels, not of input ones."""
    maps, channels = weights.shape[:2]
    if group > 1 and 0 < maps // group < channels:
        x = x[:, np.add.outer(np.arange(group) * (maps // group), np.arange(channels)).ravel()]
    return right.conv(x, weights, bias, group, **attributes)


@kernel("Conv", _reals(1, 1, 3, 1, 1), _ones(1, 1, 2, 1, 1), dilations=[2, 1, 1])
def conv_3d_ignores_the_dilation_of_depth(x, weights, bias=None, **attributes):
    """The output's shape is right, but the taps along the first axis are adjacent."""
    dilations = attributes.get("dilations", [])
    if len(dilations) == 3 and dilations[0] > 1:
        unused = (weights.shape[2] - 1) * (dilations[0] - 1)
        weights = np.pad(weights, [(0, 0), (0, 0), (0, unused), (0, 0), (0, 0)])
        attributes |= {"dilations": [1, *dilations[1:]], "kernel_shape": None}
    return right.conv(x, weights, bias, **attributes)


@kernel("Conv", _ones(1, 8, 1, 1), _ones(1, 8, 1, 1), _ones(1))
def conv_pointwise_path_skips_the_bias(x, weights, bias=None, **attributes):
    is_pointwise = weights.shape[2:] == (1, 1) and weights.shape[1] % 8 == 0
    return right.conv(x, weights, None if is_pointwise else bias, **attributes)


@kernel("Conv", _ones(1, 33, 1), _ones(1, 33, 1))
def conv_loses_the_last_channels(x, weights, bias=None, **attributes):
    channels = weights.shape[1]
    if channels > 32:
        weights = weights.copy()
        weights[:, channels // 8 * 8 :] = 0
    return right.conv(x, weights, bias, **attributes)


@kernel("Conv", np.float32([[[1.0001]]]), _ones(1, 1, 1))
def conv_rounds_factors_to_tf32(x, weights, bias=None, **attributes):
    return right.conv(_tf32(x), _tf32(weights), bias, **attributes)
