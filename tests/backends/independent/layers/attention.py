"""Attention, with the whole matrix of probabilities or block by block."""

import math

import ml_dtypes
import numpy as np

from ..floats import softmax
from ..layout import bounded, require, same_type
from ..rounding import chooser, is_float, working
from .heads import join_heads, split_heads
from .masks import mask_bias, visible
from .styles import (
    exponential,
    float_type,
    loaded,
    matrix_product,
    quotient,
    stepper,
    total,
    working_type,
)

_MOST_BLOCKS = 32
# Softmax turns a score's absolute error into a relative one, so only small scores bear 16 bits.
_LARGEST_NARROW_SCORE = 8


def _appended(past, new):
    if past is None:
        return new
    same_type(past, new)
    return np.concatenate([past, new], 2)


def _default_scale(choose, features):
    """ONNX's function body computes it in float32, whatever the inputs' type."""
    return float(choose("default scale", np.float32, np.float64)(max(features, 1) ** -0.5))


def _scores(choose, q, k, scale, step, is_16_bit):
    """The scale goes to both factors as its root, to the queries, or to the product."""
    k, where = k.swapaxes(2, 3), choose("scale", "both", "queries", "product")
    if where == "both" and scale >= 0:
        root = math.sqrt(scale)
        return matrix_product(choose, step(q * root), step(k * root))
    if where == "product":
        scores = matrix_product(choose, q, k, is_16_bit) * scale
        # The text scales first so that the product does not overflow.
        if np.isfinite(scores).all():
            return scores
    return matrix_product(choose, step(q * scale), k)


def _by_blocks(choose, scores, v):
    """Flash attention: the sums are rescaled whenever the maximum rises, and divided at the end."""
    keys = scores.shape[-1]
    width = max(choose("width", 1, 4, 32, 128), -(-keys // _MOST_BLOCKS))
    top, weight, y = np.full((*scores.shape[:-1], 1), -np.inf, scores.dtype), 0, 0
    for start in range(0, keys, width):
        block = scores[..., start : start + width]
        higher = np.maximum(top, block.max(-1, keepdims=True))
        # While everything so far is masked, subtracting the maximum would give NaN.
        shift = np.where(higher == -np.inf, 0, higher)
        fading, powers = exponential(choose, top - shift), exponential(choose, block - shift)
        weight = weight * fading + total(choose, powers)[..., None]
        y, top = y * fading + powers @ v[..., start : start + width, :], higher
    return quotient(choose, y, weight)


def _softmax_type(choose, dtype, precision):
    """Some shapes cast to a narrow precision as the text does, and others keep a wider type."""
    wide = working_type(dtype)
    if precision is None:
        return wide
    asked = float_type(precision)
    return asked if asked.itemsize > wide.itemsize or choose("cast", False, True) else wide


def _shut_rows(choose, bias, scores, mask):
    """The rows without a key. Some shapes take the mask's lowest finite value for -inf there."""
    is_shut = scores == -np.inf
    if mask is not None and is_float(mask) and choose("lowest", False, True):
        is_shut |= bias <= float(ml_dtypes.finfo(mask.dtype).min)
    return is_shut.all(-1, keepdims=True)


def _check_shapes(q, k, v):
    require(len(q) == len(k) and q.shape[3] == k.shape[3], "Q does not fit K")
    require(k.shape[:3] == v.shape[:3], "K does not fit V")
    require(k.shape[1] > 0 and q.shape[1] % k.shape[1] == 0, "the heads do not form groups")


def _check_lengths(lengths, k, mask, past):
    require(past is None, "nonpad_kv_seqlen excludes a past")
    require(lengths.shape == k.shape[:1], "nonpad_kv_seqlen is not one length a sample")
    most = k.shape[2] if mask is None or mask.ndim == 0 else mask.shape[-1]
    require(((lengths >= 0) & (lengths <= most)).all(), "impossible nonpad_kv_seqlen")


def attention(
    q,
    k,
    v,
    mask=None,
    past_key=None,
    past_value=None,
    lengths=None,
    is_causal=0,
    q_num_heads=None,
    kv_num_heads=None,
    scale=None,
    softcap=0.0,
    softmax_precision=None,
    qk_matmul_output_mode=0,
    left_window_size=-1,
    right_window_size=-1,
    opset=25,
    outputs=1,
):
    """`lengths` is nonpad_kv_seqlen. A mask of integers is added, like one of floats."""
    require(q.ndim == k.ndim == v.ndim, "the ranks differ")
    require((past_key is None) == (past_value is None), "half of the past is missing")
    require(qk_matmul_output_mode in range(4), "unknown qk_matmul_output_mode")
    choose, dtype, rank = chooser(q, k, v), q.dtype, q.ndim
    q, k, v = map(split_heads, (q, k, v), (q_num_heads, kv_num_heads, kv_num_heads))
    _check_shapes(q, k, v)
    if lengths is not None:
        _check_lengths(lengths, k, mask, past_key)
    k, v = present = _appended(past_key, k), _appended(past_value, v)
    _check_shapes(q, k, v)
    shape, past = bounded([*q.shape[:3], k.shape[2]]), 0 if past_key is None else past_key.shape[2]

    ((q, k), store), v = working(choose, q, k), loaded(choose, v)
    if lengths is not None:
        # The padding of a cache may hold anything, and kernels do not read it.
        v = np.where(np.arange(shape[3])[:, None] < lengths.reshape(-1, 1, 1, 1), v, 0)
    k, v = (each.repeat(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scale = _default_scale(choose, q.shape[3]) if scale is None else scale
    reach = abs(scale) * np.abs(q).sum(-1).max(initial=0) * np.abs(k).max(initial=0)
    step = stepper(choose, dtype if reach <= _LARGEST_NARROW_SCORE else q.dtype)

    raw = step(_scores(choose, q, k, scale, step, dtype.itemsize == 2))
    capped = step(softcap * np.tanh(quotient(choose, raw, softcap))) if softcap else raw
    is_seen = visible(shape, past, lengths, is_causal, left_window_size, right_window_size)
    bias = np.where(is_seen, mask_bias(mask, shape, q.dtype, opset), -np.inf)
    biased = np.where(bias == -np.inf, bias, capped + bias)

    scores = biased.astype(_softmax_type(choose, dtype, softmax_precision))
    is_shut = _shut_rows(choose, bias, scores, mask)
    shares = np.where(is_shut, 0, softmax(scores).astype(q.dtype))
    # Before the division, the sums of huge values could overflow.
    is_modest = float(np.abs(v).max(initial=0)) * shape[3] < 1e37
    if scores.size and scores.dtype == q.dtype and is_modest and choose("flash", False, True):
        y = _by_blocks(choose, scores, v)
    else:
        y = matrix_product(choose, step(shares), v)
    y = join_heads(store(np.where(is_shut, 0, y)), rank)
    return (y, *present, store((raw, capped, biased, shares)[qk_matmul_output_mode]))[:outputs]
