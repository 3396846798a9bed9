"""Operators that copy elements to places that depend on no data."""

import numpy as np

from .layout import (
    around,
    axis_of,
    bounded,
    common_shape,
    integers,
    load,
    offsets,
    permuted,
    replaced,
    require,
    same_type,
    stretched,
    strided,
    strides,
    zero,
)


def slice_(data, starts, ends, axes=None, steps=None):
    """Backwards from below the axis, it takes element 0. Of a repeated axis, the last counts."""
    axes = range(len(starts)) if axes is None else integers(axes)
    steps = [1] * len(starts) if steps is None else integers(steps)
    taken = [range(length) for length in data.shape]
    for axis, start, end, step in zip(axes, integers(starts), integers(ends), steps, strict=True):
        length = data.shape[axis_of(axis, data.ndim)]
        start, end = (each + length * (each < 0) for each in (start, end))
        start = min(max(start, 0), length - (step < 0))
        end = min(max(end, -(step < 0)), length - (step < 0))
        taken[axis] = range(start, end, step)
    pairs = list(zip(taken, strides(data.shape), strict=True))
    base = sum(each.start * stride for each, stride in pairs)
    return strided(data, list(map(len, taken)), [each.step * s for each, s in pairs], base)


def concat(*inputs, axis):
    same_type(*inputs)
    first = inputs[0]
    axis = axis_of(axis, first.ndim)
    for each in inputs:
        fits = replaced(each.shape, axis) == replaced(first.shape, axis)
        require(fits and each.ndim == first.ndim, "the shapes do not fit")
    shape = bounded(replaced(first.shape, axis, sum(each.shape[axis] for each in inputs)))
    outer, length, inner = around(shape, axis)
    output, base = np.empty(outer * length * inner, first.dtype), 0
    for each in inputs:
        row = each.shape[axis] * inner
        output[offsets((outer, row), (length * inner, 1), base)] = each.ravel()
        base += row
    return output.reshape(shape)


def split(data, sizes=None, *, outputs, axis=0, num_outputs=None):
    axis = axis_of(axis, data.ndim)
    length = data.shape[axis]
    require((sizes is None) != (num_outputs is None), "give either split or num_outputs")
    if sizes is None:
        require(num_outputs == outputs, "num_outputs is not the number of outputs")
        chunk = -(-length // outputs)
        sizes = [chunk] * (outputs - 1) + [length - chunk * (outputs - 1)]
    else:
        sizes = integers(sizes)
    require(len(sizes) == outputs and min(sizes) >= 0 and sum(sizes) == length, "wrong sizes")
    steps, parts, start = strides(data.shape), [], 0
    for size in sizes:
        parts.append(strided(data, replaced(data.shape, axis, size), steps, start * steps[axis]))
        start += size
    return tuple(parts)


def tile(data, repeats):
    axes = list(zip(integers(repeats), data.shape, strides(data.shape), strict=True))
    require(all(times >= 0 for times, _, _ in axes), "a negative repeat")
    shape = bounded(times * length for times, length, _ in axes)
    # Each axis becomes two, the outer of which does not advance.
    lengths = [n for times, length, _ in axes for n in (times, length)]
    return load(data, offsets(lengths, [n for _, _, step in axes for n in (0, step)]), shape)


def expand(data, shape):
    return stretched(data, common_shape(data.shape, integers(shape)))


def transpose(data, perm=None):
    perm = range(data.ndim)[::-1] if perm is None else perm
    require(sorted(perm) == list(range(data.ndim)), "perm is no permutation")
    return permuted(data, perm)


def trilu(data, k=None, upper=1):
    """Strings are filled with the empty one."""
    require(data.ndim >= 2, "not a matrix")
    rows, columns = data.shape[-2:]
    k = 0 if k is None else min(max(k.item(), -rows), columns)
    diagonal = offsets(data.shape, [0] * (data.ndim - 2) + [-1, 1])
    output = data.flatten()
    output[diagonal < k if upper else diagonal > k] = zero(data.dtype)
    return output.reshape(data.shape)


def _block_steps(mode, channels, size):
    """How far the deep tensor's channel moves with (channel, row in block, column in block)."""
    require(mode in ("DCR", "CRD"), f"unknown mode {mode}")
    return (1, size * channels, channels) if mode == "DCR" else (size * size, size, 1)


def _deep_offsets(shape, size, mode):
    """For each element of the wide tensor of this shape, its place in the deep one."""
    batch, channels, height, width = shape
    require(height % size == 0 and width % size == 0, "the blocks do not fit")
    height, width = height // size, width // size
    channel, row, column = (n * height * width for n in _block_steps(mode, channels, size))
    image = channels * size * size * height * width
    return offsets(
        (batch, channels, height, size, width, size), (image, channel, width, row, 1, column)
    )


def depth_to_space(data, blocksize, mode="DCR"):
    batch, depth, height, width = data.shape
    require(blocksize > 0 and depth % blocksize**2 == 0, "the blocks do not fit")
    shape = (batch, depth // blocksize**2, height * blocksize, width * blocksize)
    return load(data, _deep_offsets(shape, blocksize, mode), shape)


def space_to_depth(data, blocksize, mode="DCR"):
    batch, channels, height, width = data.shape
    require(blocksize > 0, "the blocks do not fit")
    output = np.empty(data.size, data.dtype)
    output[_deep_offsets(data.shape, blocksize, mode)] = data.ravel()
    return output.reshape(batch, channels * blocksize**2, height // blocksize, width // blocksize)


def reverse_sequence(data, lengths, batch_axis=1, time_axis=0):
    """A length outside the time axis is clamped to it."""
    require(data.ndim >= 2 and {batch_axis, time_axis} == {0, 1}, "wrong axes")
    require(lengths.shape == (data.shape[batch_axis],), "one length for each sequence is needed")
    time, batch = (
        offsets(data.shape, [int(each == axis) for each in range(data.ndim)])
        for axis in (time_axis, batch_axis)
    )
    length = np.clip(lengths, 0, data.shape[time_axis])[batch]
    jump = (length - 1 - 2 * time) * (time < length)
    return load(data, np.arange(data.size) + jump * strides(data.shape)[time_axis], data.shape)
