"""The operators that cases are drawn for."""

from strategies.ops import (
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
    scatter,
    slice,
    split,
    tile,
    top_k,
    transpose,
    trilu,
    where,
)
from strategies.ops.grid_sample import build as grid_sample
from strategies.recipe import Recipe

_MODULES = (
    *(pad, grid_sample, bitwise),
    *(slice, concat, split, tile, expand, transpose, trilu, blocks, reverse_sequence),
    *(gather, gather_elements, gather_nd, scatter, where, one_hot, non_zero, compress),
    *(bit_shift, division, cum_sum, reduce, min_max, clip, arg, top_k),
)
RECIPES: dict[str, Recipe] = {each.op: each for module in _MODULES for each in module.RECIPES}
