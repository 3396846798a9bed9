"""What Attention adds to its scores: the mask, and -inf for each key that a query may not see."""

import numpy as np

from ..layout import common_shape, require


def mask_bias(mask, shape, dtype, opset):
    """From opset 24, a last axis that is too short is padded, even if its length is 1."""
    if mask is None:
        return np.zeros((), dtype)
    bias = (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask).astype(dtype)
    if opset >= 24 and mask.ndim and mask.shape[-1] < shape[-1]:
        missing = np.full((*mask.shape[:-1], shape[-1] - mask.shape[-1]), -np.inf, dtype)
        bias = np.concatenate([bias, missing], -1)
    require(common_shape(bias.shape, shape) == shape, "the mask does not broadcast to the scores")
    return bias


def visible(shape, past, lengths, is_causal, left, right):
    """Which keys each query sees. `lengths` counts each sample's keys that are not padding."""
    require(min(left, right) >= -1, "a window's size is below -1")
    queries, keys = shape[2:]
    key, place = np.arange(keys), np.arange(queries)[:, None] + past
    is_seen = np.ones((queries, keys), bool)
    if lengths is not None:
        lengths = lengths.reshape(-1, 1, 1, 1)
        is_seen, place = is_seen & (key < lengths), place + lengths - queries
    if is_causal:
        is_seen &= key <= place
    if left >= 0:
        is_seen &= place - key <= left
    if right >= 0:
        is_seen &= key - place <= right
    return is_seen
