"""Faults in the pools."""

import math

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, through
from tests.backends.independent.layers import pools as right
from tests.backends.independent.layers.styles import working_type


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


def _channels(x):
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def _with_values(change, result):
    """MaxPool's result, with or without its indices, after a change to the values."""
    return (change(result[0]), result[1]) if isinstance(result, tuple) else change(result)


@kernel("MaxPool", -_reals(1, 1, 2), kernel_shape=[2], pads=[1, 0])
def max_pool_pads_with_zero(x, outputs, storage_order=0, **window):
    windows = right.Windows(x.shape, **window)
    is_padded = ~windows.inside.all(-1).reshape(windows.shape[2:])
    result = right.max_pool(x, storage_order, outputs, **window)
    return _with_values(lambda y: np.where(is_padded & (y < 0), np.zeros_like(y), y), result)


@kernel("MaxPool", [[[-1e300]]], kernel_shape=[1])
def max_pool_starts_from_the_lowest_float32(x, **attributes):
    result = right.max_pool(x, **attributes)
    if x.dtype not in (np.float32, np.float64):
        return result
    return _with_values(lambda y: np.maximum(y, np.finfo(np.float32).min), result)


@kernel("MaxPool", _reals(1, 2, 2), kernel_shape=[2], outputs=2)
def max_pool_counts_indices_within_a_channel(x, outputs, **attributes):
    y, indices = right.max_pool(x, outputs=2, **attributes)
    return (y, indices % max(math.prod(x.shape[2:]), 1))[:outputs]


@kernel("MaxPool", _reals(1, 1, 2, 2, 2), kernel_shape=[1, 1, 1], storage_order=1, outputs=2)
def max_pool_3d_ignores_the_storage_order(x, storage_order=0, **attributes):
    return right.max_pool(x, storage_order if x.ndim < 5 else 0, **attributes)


@kernel("MaxPool", np.int8([[[-1, 1]]]), kernel_shape=[2])
def max_pool_compares_int8_as_unsigned(x, **attributes):
    result = right.max_pool(x if is_float(x) else x.view(np.uint8), **attributes)
    return _with_values(lambda y: y.view(x.dtype), result)


@kernel("AveragePool", _reals(1, 1, 2), kernel_shape=[2], pads=[1, 0])
def average_pool_counts_the_padding_by_default(x, count_include_pad=1, **window):
    return right.average_pool(x, count_include_pad, **window)


@kernel("AveragePool", _reals(1, 1, 2), kernel_shape=[2], pads=[0, 1], count_include_pad=1)
def average_pool_takes_the_last_pads_for_the_first(x, **attributes):
    pads = attributes.pop("pads", [])
    half = len(pads) // 2
    return right.average_pool(x, pads=pads[half:] + pads[:half], **attributes)


@kernel("AveragePool", _reals(1, 1, 3), kernel_shape=[2], strides=[2], ceil_mode=1)
def average_pool_without_pads_divides_by_the_kernel(x, count_include_pad=0, **window):
    """The path for windows that are all whole is taken although ceil_mode cuts the last ones."""
    y, windows = (
        right.average_pool(x, count_include_pad, **window),
        right.Windows(x.shape, **window),
    )
    if count_include_pad or (windows.inside != windows.covered).any():
        return y
    return (y * windows.inside.mean(-1).reshape(y.shape[2:])).astype(x.dtype)


@kernel("AveragePool", np.float16([[[2048, 1, 1, 1, 1, 1, 1, 1]]]), kernel_shape=[8])
def average_pool_accumulates_in_half(x, count_include_pad=0, **window):
    if x.dtype != np.float16:
        return right.average_pool(x, count_include_pad, **window)
    windows = right.Windows(x.shape, **window)
    counts = (windows.covered if count_include_pad else windows.inside).sum(-1)
    sums = np.add.accumulate(windows.of(x, 0), -1)[..., -1]
    return (sums / counts).astype(x.dtype).reshape(windows.shape)


@kernel("LpPool", np.float32([[[-1, 2]]]), kernel_shape=[2], p=1)
def lp_pool_of_order_1_keeps_the_signs(x, p=2, **window):
    if p != 1:
        return right.lp_pool(x, p, **window)
    windows = right.Windows(x.shape, **window)
    return windows.of(x.astype(np.float64), 0).sum(-1).astype(x.dtype).reshape(windows.shape)


@kernel("LpPool", _reals(1, 1, 2), kernel_shape=[2], p=3)
def lp_pool_of_higher_orders_takes_a_square_root(x, p=2, **window):
    y = right.lp_pool(x, p, **window)
    return (y.astype(np.float64) ** (p / 2)).astype(x.dtype) if p > 2 else y


@kernel("LpPool", _reals(1, 1, 3), kernel_shape=[2], strides=[2], ceil_mode=1)
def lp_pool_ignores_ceil_mode(x, ceil_mode=0, **attributes):
    return right.lp_pool(x, **attributes)


@kernel("GlobalAveragePool", _reals(1, 1, 257))
def global_average_pool_loses_the_last_block(x):
    rows = _channels(x).copy()
    if rows.shape[2] > 256:
        rows[..., rows.shape[2] // 64 * 64 :] = 0
    return right.global_average_pool(rows.reshape(x.shape))


@kernel("GlobalAveragePool", _reals(1, 1, 2, 2, 2))
def global_average_pool_3d_divides_by_the_area(x):
    y = right.global_average_pool(x.astype(working_type(x.dtype)))
    return (y * math.prod(x.shape[2:-2])).astype(x.dtype)


@kernel("GlobalAveragePool", [[[0.1, 0.2]]])
def global_average_pool_of_float64_in_float32(x):
    return right.global_average_pool(through(np.float32, x))


@kernel("GlobalMaxPool", -_reals(1, 1, 33))
def global_max_pool_fills_idle_lanes_with_zero(x):
    y, length = right.global_max_pool(x), math.prod(x.shape[2:])
    return np.maximum(y, np.zeros_like(y)) if length > 32 and length % 32 else y


@kernel("GlobalMaxPool", _reals(1, 1, 1025))
def global_max_pool_reads_one_block(x):
    return right.global_max_pool(_channels(x)[..., :1024]).reshape(right.global_max_pool(x).shape)
