"""The logarithm of a sum of exponentials, which ReduceLogSumExp and LogSoftmax share."""

import numpy as np

from .functions import log


def _shift(top):
    """Subtracting an infinite maximum would give NaN."""
    return np.where(np.isfinite(top), top, 0)


def _by_blocks(style, rows, width):
    """Online softmax in parallel: each block has its own maximum, and its sum is rescaled later."""
    padding = np.full((len(rows), -rows.shape[1] % width), -np.inf, rows.dtype)
    blocks = np.concatenate([rows, padding], 1).reshape(len(rows), -1, width)
    tops = blocks.max(-1)
    totals = style.total(np.exp(blocks - _shift(tops)[..., None]))
    shift = _shift(tops.max(-1))
    return shift, style.total(totals * np.exp(tops - shift[:, None]))


def shifted_log_sum(style, rows):
    """What was subtracted from each row, and the logarithm of the sum of what was left."""
    width = style.choose("online", 0, 0, 4, 32)
    if width and rows.size:
        shift, total = _by_blocks(style, rows, width)
    else:
        shift = _shift(rows.max(-1, initial=-np.inf))
        total = style.total(style.exp(style.step(rows - shift[:, None])))
    # The sum is not rounded: an official test needs the small logarithm of a sum just above 1.
    return shift, style.step(log(style, total))
