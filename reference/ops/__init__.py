"""The operators that the reference knows."""

from reference.ops import (
    arg,
    bit_shift,
    bitwise,
    blocks,
    clip,
    compress,
    concat,
    cum_sum,
    division,
    expand,
    gather,
    gather_elements,
    gather_nd,
    min_max,
    non_zero,
    one_hot,
    pad,
    reduce,
    reverse_sequence,
    slice,
    split,
    tile,
    top_k,
    transpose,
    trilu,
    where,
)
from reference.ops.grid_sample import rule as grid_sample
from reference.ops.scatter import rule as scatter

# What a run selects without --op. This never grows, or an upgrade would turn users' runs red.
_DEFAULT = (pad.pad, grid_sample.grid_sample, bitwise.bitwise_xor)
_GROUPS = {
    "movement": (
        *(slice.slice_, concat.concat, split.split, tile.tile, expand.expand, transpose.transpose),
        *(trilu.trilu, blocks.depth_to_space, blocks.space_to_depth),
        reverse_sequence.reverse_sequence,
    ),
    "indexing": (
        *(gather.gather, gather_elements.gather_elements, gather_nd.gather_nd),
        *(scatter.scatter_elements, scatter.scatter_nd),
        *(where.where, one_hot.one_hot, non_zero.non_zero, compress.compress),
    ),
    "integer": (
        *(bitwise.bitwise_and, bitwise.bitwise_or, bitwise.bitwise_not, bit_shift.bit_shift),
        *(division.mod, division.div, cum_sum.cum_sum, reduce.reduce_sum),
    ),
    "order": (
        *(min_max.min_, min_max.max_, clip.clip, reduce.reduce_min, reduce.reduce_max),
        *(arg.arg_min, arg.arg_max, top_k.top_k),
    ),
}

OPERATORS = {each.name: each for group in (_DEFAULT, *_GROUPS.values()) for each in group}
DEFAULT_OPERATORS = tuple(each.name for each in _DEFAULT)
GROUPS = {name: tuple(each.name for each in group) for name, group in _GROUPS.items()}
