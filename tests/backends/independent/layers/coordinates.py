"""Resize's geometry: the length of each axis, and where its elements lie in the input."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..layout import integers, require

CROP = "tf_crop_and_resize"
_POLICIES = {"not_larger": min, "not_smaller": max}


@dataclass(frozen=True)
class Stretch:
    """One axis."""

    before: int
    after: int
    scale: float
    start: float
    end: float


def _ratio(after, before):
    require(before > 0 or after == 0, "an empty axis cannot grow")
    return Fraction(after, before) if before else Fraction(1)


def by_scales(choose, lengths, scales, regions, transformation):
    """The text and the official tests disagree here, so the shapes choose among the readings."""
    require(scales.ndim == 1 and (np.isfinite(scales) & (scales > 0)).all(), "impossible scales")
    number = choose("length", np.float32, np.float64)
    reading = choose("scale", "ratio", "given")
    # half_pixel_symmetric makes up for the fraction that the length loses, so it needs the scale.
    is_ratio = reading == "ratio" and transformation != "half_pixel_symmetric"
    shrinks = choose("roi", False, True) and all(start < end for start, end in regions)
    for before, scale, (start, end) in zip(lengths, scales.tolist(), regions, strict=True):
        share = number(end) - number(start) if shrinks else 1
        after = math.floor(min(number(before) * share * number(scale), 2**62))
        scale = float(_ratio(after, before)) if is_ratio else scale
        yield Stretch(before, after, scale, start, end)


def by_sizes(choose, lengths, sizes, regions, policy):
    """Where the aspect ratio is kept, the scale is the common one or each axis's own ratio."""
    require(policy == "stretch" or policy in _POLICIES, "unknown keep_aspect_ratio_policy")
    sizes = integers(sizes)
    require(min(sizes, default=0) >= 0, "a negative size")
    scales = [_ratio(after, before) for after, before in zip(sizes, lengths, strict=True)]
    if policy != "stretch" and scales:
        common = _POLICIES[policy](scales)
        sizes = [math.floor(common * before + Fraction(1, 2)) for before in lengths]
        scales = choose("common scale", [common] * len(sizes), map(_ratio, sizes, lengths))
    for before, after, scale, region in zip(lengths, sizes, scales, regions, strict=True):
        yield Stretch(before, after, float(scale), *region)


def positions(axis, transformation, number):
    """Each output element's place in the input, computed in the type `number`."""
    at, scale, last = np.arange(axis.after, dtype=number), number(axis.scale), axis.before - 1
    if transformation == "asymmetric":
        return at / scale
    if transformation == "align_corners":
        return at * last / number(axis.after - 1) if axis.after > 1 else at
    if transformation == CROP:
        start, end = number(axis.start), number(axis.end)
        if axis.after == 1:
            return at + 0.5 * (start + end) * last
        return start * last + at * (end - start) * last / (axis.after - 1)
    if transformation == "pytorch_half_pixel" and axis.after == 1:
        return at
    if transformation == "half_pixel_symmetric":
        offset = axis.before / 2 * (1 - axis.after / (scale * axis.before))
        return offset + (at + 0.5) / scale - 0.5
    return (at + 0.5) / scale - 0.5
