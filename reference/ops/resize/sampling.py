"""Where Resize samples one axis, and with which weights."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.dtypes import Array, DType, float_info
from reference.intervals.interval import Interval
from reference.kit.operator import Node
from reference.ops.resize.lengths import CROP, SHIFTED, SYMMETRIC, Axis

# A position takes a rounded scale, its reciprocal or a fast division, a product and a sum.
_EPSILONS_OF_A_POSITION = 4
# The terms of a cubic weight's polynomial reach about this, and a linear one's about 2.
_REACH_OF_THE_TERMS = {"linear": 2, "cubic": 16}
_FINEST_EXACT_STEP = 256


@dataclass(frozen=True, eq=False)
class Positions:
    """A kernel may be off from each of the `exact` ones by its `slack`. With a crop, some are
    outside the image for sure, and some maybe."""

    exact: Array
    slack: Array
    is_outside: Array
    may_be_outside: Array


def positions(axis: Axis, mode: str, working: DType) -> Positions:
    x, last = np.arange(axis.size, dtype=np.float64), axis.length - 1
    if mode in ("align_corners", CROP):
        first, span = axis.start * last, (axis.end - axis.start) * last
        step = span / (axis.size - 1) if axis.size > 1 else 0
        exact = first + x * step + (span / 2 if axis.size == 1 and mode == CROP else 0)
        reach = abs(first) + x * abs(step) + (axis.size == 1) * abs(first + span)
        numbers = np.array([axis.start, axis.end, step]) * _FINEST_EXACT_STEP
        is_exact = np.array(not np.any(numbers % 1) and axis.size * axis.length < 2**16)
    else:
        half = 0 if mode == "asymmetric" else 0.5
        back = 0 if mode == SHIFTED else half
        exact, reach = (x + half) / axis.scale - back, (x + half) / axis.scale + half
        # It must be exact both by a division and by a product with the reciprocal, fused or not.
        products = (x + half) * float(np.float32(1 / axis.scale))
        is_exact = (np.float32(products) - back == exact) & (np.float32(products - back) == exact)
        is_exact &= float(np.float32(axis.scale)) == axis.scale
        if mode == SYMMETRIC and (offset := (axis.length - axis.size / axis.scale) / 2):
            exact, reach, is_exact = exact + offset, reach + axis.length, np.array(False)
        if mode == "pytorch_half_pixel" and axis.size == 1:
            exact, reach = x, x
        elif mode == SYMMETRIC:
            # Its offset of 0 comes from size / size, which a fast division may not make 1.
            reach = np.maximum(reach, axis.length)
            is_exact = is_exact & (axis.size.bit_count() == 1)
    slack = np.where(is_exact, 0, _EPSILONS_OF_A_POSITION * float(float_info(working).eps) * reach)
    beyond = np.maximum(-exact, exact - last) if mode == CROP else np.full(axis.size, -np.inf)
    inside = np.clip(exact, 0, last) if mode == CROP else exact
    return Positions(inside, slack, beyond > slack, beyond > -slack)


def nearest(at: Array, length: int, mode: str) -> Array:
    rounded = {
        "round_prefer_floor": np.ceil(at - 0.5),
        "round_prefer_ceil": np.floor(at + 0.5),
        "floor": np.floor(at),
        "ceil": np.ceil(at),
    }
    return np.asarray(np.clip(rounded[mode], 0, length - 1).astype(np.intp))


def _filter(distance: Array, mode: str, a: float) -> Array:
    if mode == "linear":
        return np.asarray(np.maximum(1 - distance, 0))
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def taps(
    node: Node[Any], axis: Axis, at: Positions, working: DType
) -> tuple[Array, Array, Interval]:
    """For each output, a row of pixels, their weights, and what those may be in a kernel."""
    mode, a = node.attribute("mode"), node.attribute("cubic_coeff_a")
    stretch = max(1 / axis.scale, 1) if node.attribute("antialias") else 1
    support = stretch * (1 if mode == "linear" else 2)
    reach = math.ceil(support + at.slack.max())
    pixels = np.floor(at.exact)[:, None] + np.arange(1 - reach, reach + 1)
    counts = ((pixels >= 0) & (pixels < axis.length)) | (not node.attribute("exclude_outside"))

    def weights(position: Array) -> Array:
        raw = _filter(np.abs(pixels - position[:, None]) / stretch, mode, a) * counts
        return np.asarray(raw / raw.sum(1, keepdims=True))

    own, eps = weights(at.exact), float(float_info(working).eps)
    radius = np.maximum(*(np.abs(weights(at.exact + each) - own) for each in (-at.slack, at.slack)))
    is_near = np.abs(pixels - at.exact[:, None]) <= support + at.slack[:, None]
    radius = radius + is_near * _REACH_OF_THE_TERMS[mode] * max(abs(a), 1) * eps / stretch
    radius = radius + np.abs(own) * reach * eps
    return np.clip(pixels, 0, axis.length - 1).astype(np.intp), own, Interval.around(own, radius)
