"""Faults in the normalisations other than LayerNormalization."""

import math

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import through
from tests.backends.independent.layers import normalization as right


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


def _ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def _rms(root_of, x, scale, axis=-1, epsilon=1e-5, stash_type=1):
    """RMSNormalization that divides by `root_of(squares, epsilon)`."""
    rows = x.astype(np.float64).reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
    y = (rows / root_of(rows * rows, epsilon)[:, None]).reshape(x.shape)
    return (y * scale.astype(np.float64)).astype(scale.dtype)


def _mean(rows):
    return rows.sum(1) / rows.shape[1]


@kernel("RMSNormalization", np.float32([[0.001, 0.002]]), _ones(2))
def rms_norm_adds_epsilon_outside_the_root(*inputs, **attributes):
    return _rms(lambda squares, epsilon: np.sqrt(_mean(squares)) + epsilon, *inputs, **attributes)


@kernel("RMSNormalization", np.float16([[300, 300]]), _ones(2, dtype=np.float16))
def rms_norm_squares_in_half(x, scale, **attributes):
    def root_of(squares, epsilon):
        return np.sqrt(_mean(through(np.float16, squares)) + epsilon)

    if x.dtype != np.float16:
        return right.rms_normalization(x, scale, **attributes)
    return _rms(root_of, x, scale, **attributes)


@kernel("RMSNormalization", _reals(1, 129), _ones(129))
def rms_norm_divides_by_the_padded_length(*inputs, **attributes):
    def root_of(squares, epsilon):
        length = squares.shape[1]
        return np.sqrt(squares.sum(1) / (length + (-length % 4 if length > 128 else 0)) + epsilon)

    return _rms(root_of, *inputs, **attributes)


@kernel("RMSNormalization", _reals(2, 2), _ones(2), axis=0)
def rms_norm_takes_the_last_axis_for_a_vector_of_scales(x, scale, axis=-1, **attributes):
    return right.rms_normalization(x, scale, -1 if scale.ndim == 1 else axis, **attributes)


def _by_groups(variance_of, x, scale, bias, groups, epsilon):
    """A normalisation whose variance is `variance_of(rows)`, with a row for each group."""
    if x.size == 0:
        return x
    rows = x.astype(np.float64).reshape(len(x) * groups, -1)
    y = (rows - _mean(rows)[:, None]) / np.sqrt(variance_of(rows) + epsilon)[:, None]
    scale, bias = (each.astype(np.float64)[:, None] for each in (scale, bias))
    return (y.reshape(len(x), len(scale), -1) * scale + bias).reshape(x.shape).astype(x.dtype)


@kernel("InstanceNormalization", _reals(1, 1, 2), _ones(1), _ones(1))
def instance_norm_divides_by_n_minus_1(x, scale, bias, epsilon=1e-5):
    def variance_of(rows):
        return rows.var(1, ddof=int(rows.shape[1] > 1))

    return _by_groups(variance_of, x, scale, bias, x.shape[1], epsilon)


@kernel("InstanceNormalization", _reals(2, 2, 2), _reals(2), _reals(2))
def instance_norm_finds_the_channel_by_division(x, scale, bias, epsilon=1e-5):
    """The parameters of row n are at n // N, where they should be at n % C."""
    rows = x.reshape(1, len(x) * x.shape[1], *x.shape[2:])
    y = right.instance_normalization(rows, scale.repeat(len(x)), bias.repeat(len(x)), epsilon)
    return y.reshape(x.shape)


@kernel("InstanceNormalization", np.float32([[[0, 0.001]]]), _ones(1), _ones(1), epsilon=1e-8)
def instance_norm_raises_epsilon_to_a_minimum(x, scale, bias, epsilon=1e-5):
    return right.instance_normalization(x, scale, bias, max(epsilon, 1e-5))


@kernel("GroupNormalization", _reals(1, 4, 1), _reals(4), _reals(4), num_groups=2)
def group_norm_still_reads_parameters_by_group(x, scale, bias, num_groups, opset, **attributes):
    """Opset 21 gave each channel its own, and the kernel of opset 18 reads the first few."""
    if opset >= 21:
        scale, bias = (each[:num_groups].repeat(len(each) // num_groups) for each in (scale, bias))
    return right.group_normalization(x, scale, bias, num_groups, opset=opset, **attributes)


@kernel("GroupNormalization", _reals(1, 2, 2), _ones(2), _ones(2), num_groups=1)
def group_norm_averages_the_variances_of_channels(x, scale, bias, num_groups, epsilon=1e-5, **rest):
    """The spread between the channels' means is lost."""

    def variance_of(rows):
        return rows.reshape(len(rows), x.shape[1] // num_groups, -1).var(2).mean(1)

    return _by_groups(variance_of, x, scale, bias, num_groups, epsilon)


@kernel("GroupNormalization", _reals(1, 1, 1025), _ones(1), _ones(1), num_groups=1)
def group_norm_variance_loses_the_last_block(x, scale, bias, num_groups, epsilon=1e-5, **rest):
    def variance_of(rows):
        length = rows.shape[1]
        counted = rows[:, : length // 256 * 256] if length > 1024 else rows
        return np.square(counted - _mean(rows)[:, None]).sum(1) / length

    return _by_groups(variance_of, x, scale, bias, num_groups, epsilon)


@kernel("BatchNormalization", _reals(2, 1), *[_ones(1)] * 3, np.float32([0.001]))
def batch_norm_defaults_to_the_epsilon_of_keras(*inputs, epsilon=1e-3, **attributes):
    return right.batch_normalization(*inputs, epsilon=epsilon, **attributes)


@kernel("BatchNormalization", _reals(1, 2, 5), *[_reals(2)] * 4)
def batch_norm_vectors_straddle_channels(x, *parameters, **attributes):
    """Four elements at a time take the parameters of the first of them."""
    inner = math.prod(x.shape[2:])
    if inner <= 4 or x.size == 0:
        return right.batch_normalization(x, *parameters, **attributes)
    channels = np.arange(x.size) // 4 * 4 // inner % x.shape[1]
    spread = (each[channels] for each in parameters)
    return right.batch_normalization(x.reshape(1, -1), *spread, **attributes).reshape(x.shape)


@kernel("BatchNormalization", np.float16([[300]]), *[_ones(1)] * 3, np.float32([1e5]))
def batch_norm_casts_its_statistics_to_the_type_of_x(x, scale, bias, mean, variance, **attributes):
    mean, variance = through(x.dtype, mean), through(x.dtype, variance)
    return right.batch_normalization(x, scale, bias, mean, variance, **attributes)


@kernel("LpNormalization", np.zeros(2, np.float32))
def lp_norm_divides_zero_by_zero(x, axis=-1, p=2):
    is_zero = (x == 0).all(axis, keepdims=True)
    return np.where(is_zero, x.dtype.type(np.nan), right.lp_normalization(x, axis, p))


@kernel("LpNormalization", np.float32([1e-14, 1e-14]))
def lp_norm_raises_the_norm_to_an_epsilon(x, axis=-1, p=2):
    """PyTorch's `normalize` does this, and ONNX has no such epsilon."""
    wide = x.astype(np.float64)
    is_tiny = (np.abs(wide) ** p).sum(axis, keepdims=True) < 1e-12**p
    return np.where(is_tiny, (wide / 1e-12).astype(x.dtype), right.lp_normalization(x, axis, p))


@kernel("LpNormalization", _reals(2, 2), axis=0)
def lp_norm_takes_the_axis_for_contiguous(x, axis=-1, p=2):
    rows = x.reshape(np.moveaxis(x, axis, -1).shape)
    return right.lp_normalization(rows, -1, p).reshape(x.shape)


@kernel("LRN", _reals(1, 3, 1, 1), size=2, alpha=1.0)
def lrn_of_even_size_leans_to_lower_channels(x, **attributes):
    return right.lrn(x[:, ::-1], **attributes)[:, ::-1]


@kernel("LRN", _reals(1, 2, 1, 1), size=5, alpha=1.0)
def lrn_cuts_its_divisor_to_the_channels(x, size, alpha=1e-4, **attributes):
    return right.lrn(x, size, alpha * size / max(min(size, x.shape[1]), 1), **attributes)


@kernel("LRN", _reals(1, 3, 1, 1), size=3, alpha=1.0, beta=0.5)
def lrn_of_size_3_or_5_has_beta_built_in(x, size, beta=0.75, **attributes):
    """The path for AlexNet's settings takes two square roots, and checks only the size."""
    return right.lrn(x, size, beta=0.75 if size in (3, 5) else beta, **attributes)
