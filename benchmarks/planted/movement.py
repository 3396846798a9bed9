"""Faults in the operators of the `movement` group."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, unwritten_from, without_tail
from tests.backends.independent import movement as right
from tests.backends.independent.layout import permuted, strided, strides


@kernel("Slice", ramp(3), [0], [2**32 + 1])
def slice_bounds_in_32_bits(data, starts, ends, axes=None, steps=None):
    """It knows the usual way to say "to the end", and truncates any other large bound."""
    ends = np.where(ends == np.iinfo(ends.dtype).max, 2**31 - 1, ends.astype(np.int32))
    return right.slice_(data, starts, ends, axes, steps)


@kernel("Slice", ramp(3), [2], [-9], [0], [-1])
def slice_backwards_stops_before_0(data, starts, ends, axes=None, steps=None):
    lengths = np.array(data.shape, np.int64)[np.arange(len(ends)) if axes is None else axes]
    return right.slice_(data, starts, np.maximum(ends, -lengths), axes, steps)


@kernel("Slice", ramp(2, 3), [-1], [-9], [1], [-1])
def slice_of_same_shape_is_a_copy(data, *settings):
    output = right.slice_(data, *settings)
    return data if output.shape == data.shape and data.ndim > 1 else output


@kernel("Concat", *ramp(33, 1), axis=0)
def concat_holds_32_pointers(*inputs, axis):
    blank = [unwritten_from(0, each) for each in inputs[32:]]
    return right.concat(*inputs[:32], *blank, axis=axis)


@kernel("Concat", ramp(2, 1, 1), ramp(2, 1, 1), axis=-2)
def concat_knows_only_minus_1(*inputs, axis):
    return right.concat(*inputs, axis=max(axis, -1))


@kernel("Concat", ramp(1), ramp(0), ramp(2), axis=0)
def concat_stops_at_an_empty_input(*inputs, axis):
    empty = next((n for n, each in enumerate(inputs) if n and each.size == 0), len(inputs))
    blank = [unwritten_from(0, each) for each in inputs[empty:]]
    return right.concat(*inputs[:empty], *blank, axis=axis)


@kernel("Concat", ramp(2, 2), ramp(2, 1), ramp(2, 3), ramp(2, 2), axis=1)
def concat_takes_equal_ends_for_equal_parts(*inputs, axis):
    """The path for equal lengths is chosen by the first and last inputs alone."""
    output = right.concat(*inputs, axis=axis)
    first = inputs[0]
    if first.shape == inputs[-1].shape and output.size == first.size * len(inputs):
        return right.concat(*(np.resize(each, first.shape) for each in inputs), axis=axis)
    return output


@kernel("Split", ramp(7), outputs=3, num_outputs=3)
def split_spreads_the_remainder(data, sizes=None, **attributes):
    parts = right.split(data, sizes, **attributes)
    if sizes is None:
        return tuple(np.array_split(data, len(parts), attributes.get("axis", 0)))
    return parts


@kernel("Split", ramp(33), outputs=33, num_outputs=33)
def split_holds_32_pointers(*inputs, **attributes):
    parts = right.split(*inputs, **attributes)
    return (*parts[:32], *(unwritten_from(0, each) for each in parts[32:]))


@kernel("Split", ramp(2, 9), [1, 8], outputs=2, axis=1)
def split_aligns_vector_loads_down(data, sizes=None, *, axis=0, **attributes):
    """A part whose rows are whole vectors is loaded as vectors, wherever it starts."""
    parts, start = list(right.split(data, sizes, axis=axis, **attributes)), 0
    for number, part in enumerate(parts):
        if axis in (-1, data.ndim - 1) and part.shape[-1] % 4 == 0:
            parts[number] = strided(data, part.shape, strides(data.shape), start // 4 * 4)
        start += part.shape[axis]
    return tuple(parts)


@kernel("Tile", ramp(2, 2), [1, 2])
def tile_copies_whole_tensors(data, repeats):
    """The path for repeats along the first axis is taken whenever only one axis repeats."""
    output = right.tile(data, repeats)
    return repeated_flat(data, output.shape) if (repeats > 1).sum() == 1 else output


@kernel("Tile", ramp(2), [0])
def tile_takes_0_for_1(data, repeats):
    return right.tile(data, repeats + (repeats == 0))


@kernel("Tile", ramp(2), [257])
def tile_stops_after_256_copies(data, repeats):
    output = right.tile(data, repeats)
    return unwritten_from(256 * data.size, output) if (repeats > 256).any() else output


@kernel("Expand", ramp(2, 3), [2, 1])
def expand_goes_one_way(data, shape):
    output = right.expand(data, shape)
    return np.broadcast_to(data, shape.tolist()).copy() if len(shape) >= data.ndim else output


@kernel("Expand", np.float32([-0.0]), [2])
def expand_fills_zero_by_memset(data, shape):
    output = right.expand(data, shape)
    return np.zeros_like(output) if is_float(data) and data.size == 1 and data == 0 else output


@kernel("Expand", ramp(2, 1, 2, 1, 2), [2, 2, 2, 2, 2])
def expand_merges_axes_into_four(data, shape):
    """After like axes are merged it has room for four, and the outermost stride is lost."""
    output = right.expand(data, shape)
    padded = (1,) * (output.ndim - data.ndim) + data.shape
    grows = np.array([n == 1 for n, m in zip(padded, output.shape, strict=True) if m > 1])
    if output.size and np.count_nonzero(grows[1:] != grows[:-1]) >= 4:
        return repeated_flat(output.ravel()[: output.size // 2], output.shape)
    return output


@kernel("Transpose", ramp(2, 2, 2, 2, 2), perm=[1, 2, 3, 4, 0])
def transpose_inverts_perm_above_rank_4(data, perm=None):
    output = right.transpose(data, perm)
    if data.ndim > 4 and perm is not None:
        return permuted(data, np.argsort(perm)).reshape(output.shape)
    return output


@kernel("Transpose", ramp(33, 32))
def transpose_skips_partial_tiles(data, perm=None):
    output = right.transpose(data, perm)
    swaps_last = perm is None or perm[-1:] != [data.ndim - 1]
    if data.ndim >= 2 and swaps_last and min(output.shape[-2:]) >= 32:
        edge = output[..., output.shape[-1] // 32 * 32 :]
        edge[...] = unwritten_from(0, edge)
    return output


@kernel("Trilu", ramp(2, 2), 2**32)
def trilu_k_in_32_bits(data, k=None, upper=1):
    return right.trilu(data, k if k is None else k.astype(np.int32), upper)


@kernel("Trilu", np.float32([[1, 2], [-3, 4]]))
def trilu_multiplies_by_a_mask(data, k=None, upper=1):
    if is_float(data):
        return data * right.trilu(np.ones_like(data), k, upper)
    return right.trilu(data, k, upper)


@kernel("Trilu", ramp(2, 3, 2), upper=0)
def trilu_batches_assume_squares(data, k=None, upper=1):
    """The row is found modulo the number of columns."""
    kept = right.trilu(np.ones(data.shape, bool), k, upper)
    if data.ndim > 2 and data.size:
        row, column = np.divmod(np.arange(data.size).reshape(data.shape), data.shape[-1])
        offset, diagonal = column - row % data.shape[-1], 0 if k is None else k.item()
        kept = offset >= diagonal if upper else offset <= diagonal
    return np.where(kept, data, unwritten_from(0, data))


@kernel("DepthToSpace", ramp(1, 18, 1, 1), blocksize=3, mode="CRD")
def depth_to_space_has_crd_only_for_2(data, blocksize, mode="DCR"):
    return right.depth_to_space(data, blocksize, mode if blocksize == 2 else "DCR")


@kernel("DepthToSpace", ramp(2, 4, 1, 1), blocksize=2)
def depth_to_space_batch_stride_of_the_output(data, blocksize, mode="DCR"):
    steps = strides(data.shape)
    steps[0] //= blocksize**2
    return right.depth_to_space(strided(data, data.shape, steps), blocksize, mode)


@kernel("SpaceToDepth", ramp(1, 2, 2, 2), blocksize=2)
def space_to_depth_as_pixel_unshuffle(data, blocksize, mode="DCR"):
    return right.space_to_depth(data, blocksize, "CRD")


@kernel("SpaceToDepth", ramp(1, 1, 33, 33), blocksize=3)
def space_to_depth_drops_the_last_block(data, **attributes):
    output = right.space_to_depth(data, **attributes)
    return without_tail(256, output) if output.size > 1024 else output


@kernel("ReverseSequence", ramp(2, 2), [2, 1], batch_axis=0, time_axis=1)
def reverse_sequence_guesses_axes_from_the_shape(data, lengths, **axes):
    is_square = data.shape[0] == data.shape[1]
    return right.reverse_sequence(data, lengths, **({} if is_square else axes))


@kernel("ReverseSequence", ramp(3, 1, 2), [2])
def reverse_sequence_leaves_the_rest_unwritten(data, lengths, batch_axis=1, time_axis=0):
    output = right.reverse_sequence(data, lengths, batch_axis, time_axis)
    if data.ndim > 2:
        rest = np.arange(data.shape[time_axis])[:, None] >= lengths
        rest = rest.T if time_axis else rest
        output[rest] = unwritten_from(0, output[rest])
    return output


@kernel("ReverseSequence", ramp(257, 1), [257])
def reverse_sequence_fits_one_block(data, lengths, **axes):
    return right.reverse_sequence(data, np.minimum(lengths, 256), **axes)
