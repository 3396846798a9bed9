"""RotaryEmbedding."""

import numpy as np

from ..layout import common_shape, require
from ..rounding import chooser, working
from .heads import join_heads, split_heads
from .styles import stepper


def _angles(cache, position_ids, shape):
    """A cache's entry for each token, with an axis for the heads."""
    if position_ids is not None:
        require(cache.ndim == position_ids.ndim == 2, "the ranks are wrong")
        require(((position_ids >= 0) & (position_ids < len(cache))).all(), "unknown position")
        cache = cache[position_ids]
    fits = cache.ndim == 3 and cache.shape[2] == shape[2]
    require(fits and common_shape(cache.shape, shape) == shape, "a cache does not fit the tokens")
    return cache[:, None]


def rotary_embedding(
    x, cos, sin, position_ids=None, interleaved=0, rotary_embedding_dim=0, num_heads=None
):
    """Each product is rounded, or one of them is fused with the sum."""
    choose, y = chooser(x, cos), split_heads(x, num_heads).copy()
    batch, _, tokens, features = y.shape
    width = rotary_embedding_dim or features
    require(0 <= width <= features and width % 2 == features % 2 == 0, "features come in pairs")
    half, step = width // 2, stepper(choose, x.dtype)
    cos, sin = (_angles(each, position_ids, (batch, tokens, half)) for each in (cos, sin))
    first = np.s_[..., 0:width:2] if interleaved else np.s_[..., :half]
    second = np.s_[..., 1:width:2] if interleaved else np.s_[..., half:width]
    (real, imaginary, cos, sin), store = working(choose, y[first], y[second], cos, sin)
    if choose("fused", False, True):
        # float64 holds the product of two float32 values exactly.
        cos = cos.astype(np.float64)
    y[first] = store((step(cos * real) - step(sin * imaginary)).astype(real.dtype))
    y[second] = store((step(cos * imaginary) + step(sin * real)).astype(real.dtype))
    return join_heads(y, x.ndim)
