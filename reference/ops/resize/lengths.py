"""What Resize does to each axis, in each reading of the text."""

from typing import NamedTuple

import numpy as np

from reference.answer import SILENCE, Rule
from reference.case import MAX_ELEMENTS, Case
from reference.dtypes import Array
from reference.kit.operator import attribute_of
from reference.kit.roles import BAD_AXES, REPEATED_AXIS

ROI, SCALES, SIZES = 1, 2, 3
CROP, SYMMETRIC, SHIFTED = "tf_crop_and_resize", "half_pixel_symmetric", "tf_half_pixel_for_nn"

BAD_TARGET = Rule(
    "invalid",
    "scales or sizes that do not fit",
    "Exactly one of scales and sizes is given, with an entry for each axis named. A scale is "
    "positive, and a size is not negative. A roi has a start and an end for each such axis.",
)
NO_SOURCE = Rule(
    "unspecified",
    "nothing to sample",
    "An empty axis is to get elements or to keep a ratio, or a crop has no finite roi.",
    SILENCE,
)


class Axis(NamedTuple):
    """`length` becomes `size`. Positions are divided by `scale`, or run from `start` to `end`."""

    length: int
    size: int
    scale: float = 1
    start: float = 0
    end: float = 1

    @property
    def is_idle(self) -> bool:
        return self == Axis(self.length, self.length)


Reading = tuple[Axis, ...]


def given(case: Case, index: int) -> Array | None:
    """Exporters write an empty tensor for an omitted one, as opset 11 demanded."""
    array = case.optional(index)
    return array if array is not None and array.size else None


def named_axes(case: Case) -> list[int]:
    return list(case.attributes.get("axes", range(case.tensor(0).ndim)))


def readings(case: Case) -> list[Reading] | Rule:
    """The first is the one that ONNX's official tests follow."""
    shape, axes = case.tensor(0).shape, named_axes(case)
    roi, scales, sizes = (given(case, index) for index in (ROI, SCALES, SIZES))
    target, mode = (
        sizes if scales is None else scales,
        attribute_of(case, "coordinate_transformation_mode"),
    )
    if any(not -len(shape) <= axis < len(shape) for axis in axes):
        return BAD_AXES
    if target is None or target.shape != (len(axes),) or (scales is not None and sizes is not None):
        return BAD_TARGET
    is_wrong_roi = mode == CROP and roi is not None and roi.shape != (2 * len(axes),)
    if (
        is_wrong_roi
        or not (target >= 0 if scales is None else (target > 0) & (target < np.inf)).all()
    ):
        return BAD_TARGET
    if len({axis % len(shape) for axis in axes}) < len(axes):
        return REPEATED_AXIS
    lengths, policy = np.take(shape, axes), attribute_of(case, "keep_aspect_ratio_policy")
    if mode == CROP and (roi is None or not np.isfinite(roi).all()):
        return NO_SOURCE
    if scales is None and ((lengths == 0) & ((target != 0) | (policy != "stretch"))).any():
        return NO_SOURCE
    ends = (
        roi.astype(float).reshape(2, -1)
        if roi is not None and mode == CROP
        else np.array([[0], [1]])
    )
    ends, found = np.broadcast_to(ends, (2, len(axes))), []
    factors, options = (
        _scaled(lengths, target, ends) if sizes is None else _sized(lengths, target, policy)
    )
    for each in options:
        counts = np.clip(each, 0, 2 * MAX_ELEMENTS).astype(np.int64)
        ratios = np.where(counts * lengths > 0, counts / np.maximum(lengths, 1), 1)
        # The text defines the scale as the ratio of the lengths. Runtimes take the one given.
        # half_pixel_symmetric makes up for the difference, and so needs a scale that was given.
        for own in [factors] if mode == SYMMETRIC and sizes is None else [factors, ratios]:
            rows = [Axis(length, length) for length in shape]
            for at, axis in enumerate(axes):
                scale = float(own[at]) if lengths[at] else 1
                rows[axis] = Axis(shape[axis], int(counts[at]), scale, *ends[:, at].tolist())
            found.append(tuple(rows))
    return list(dict.fromkeys(found))


def _scaled(lengths: Array, scales: Array, ends: Array) -> tuple[Array, list[Array]]:
    """The scales, and the sizes that they may give: multiplied in float64 or in float32, and
    shortened by the roi, as the text says, or not."""
    wide = scales.astype(np.float64)
    products: list[Array] = [
        lengths * wide,
        lengths.astype(np.float32) * scales,
        lengths * wide * (ends[1] - ends[0]),
    ]
    return wide, [np.floor(each) for each in products if each.min() >= 0]


def _sized(lengths: Array, sizes: Array, policy: str) -> tuple[Array, list[Array]]:
    ratios = sizes / np.maximum(lengths, 1)
    if policy == "stretch":
        return ratios, [sizes]
    at = ratios.argmin() if policy == "not_larger" else ratios.argmax()
    exact = lengths * float(sizes[at]) / lengths[at]
    products = [exact, lengths * ratios[at], lengths.astype(np.float32) * np.float32(ratios[at])]
    return np.full(len(sizes), ratios[at]), [
        np.floor(each.astype(float) + 0.5) for each in products
    ]
