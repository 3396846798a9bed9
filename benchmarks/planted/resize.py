"""Faults in Resize."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import through
from tests.backends.independent.layers.resize import resize

_HOW = "coordinate_transformation_mode"
_CROP = {_HOW: "tf_crop_and_resize"}


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


@kernel("Resize", _reals(4), None, None, [2])
def resize_rounds_ties_up_by_default(*inputs, nearest_mode="round_prefer_ceil", **attributes):
    return resize(*inputs, nearest_mode=nearest_mode, **attributes)


@kernel("Resize", _reals(4), None, None, [7], mode="cubic")
def resize_defaults_to_the_cubic_of_tensorflow(*inputs, cubic_coeff_a=-0.5, **attributes):
    return resize(*inputs, cubic_coeff_a=cubic_coeff_a, **attributes)


@kernel("Resize", _reals(4), None, None, [1], mode="linear", **{_HOW: "pytorch_half_pixel"})
def resize_takes_pytorch_half_pixel_for_half_pixel(*inputs, **attributes):
    how = attributes.get(_HOW, "half_pixel").removeprefix("pytorch_")
    return resize(*inputs, **attributes | {_HOW: how})


@kernel("Resize", _reals(2), None, np.float32([2]), nearest_mode="floor")
def resize_by_whole_scales_repeats_pixels(x, roi=None, scales=None, sizes=None, **attributes):
    """The fast path for nearest looks neither at the transformation nor at the rounding."""
    is_whole = scales is not None and scales.size and (scales % 1 == 0).all()
    if is_whole and attributes.get("mode", "nearest") == "nearest":
        attributes |= {_HOW: "asymmetric", "nearest_mode": "floor"}
    return resize(x, roi, scales, sizes, **attributes)


@kernel("Resize", _reals(3), np.float32([0, 0.5]), None, [3], mode="linear", **_CROP)
def resize_to_the_same_shape_copies(x, *inputs, **attributes):
    """Only a crop is affected, since any other resize to the same shape may be a copy."""
    y = resize(x, *inputs, **attributes)
    return x if y.shape == x.shape and attributes.get(_HOW) == _CROP[_HOW] else y


@kernel("Resize", _reals(2), np.float32([0, 2]), None, [3], extrapolation_value=7.0, **_CROP)
def resize_nearest_extrapolates_with_zero(*inputs, mode="nearest", **attributes):
    if mode == "nearest":
        attributes["extrapolation_value"] = 0.0
    return resize(*inputs, mode=mode, **attributes)


@kernel("Resize", _reals(3, 3), np.float32([0, 0.5, 1, 1]), None, [2, 2], **_CROP)
def resize_reads_the_roi_in_pairs(x, roi=None, *inputs, **attributes):
    return resize(x, None if roi is None else roi.reshape(-1, 2).T.ravel(), *inputs, **attributes)


@kernel("Resize", _reals(2, 2), None, None, [4, 2], axes=[1, 0])
def resize_sorts_its_axes(x, *inputs, axes=None, **attributes):
    return resize(x, *inputs, axes=axes and sorted(n % x.ndim for n in axes), **attributes)


@kernel("Resize", _reals(4), None, None, [2], mode="linear", antialias=1, exclude_outside=1)
def resize_with_antialias_ignores_exclude_outside(*inputs, exclude_outside=0, **attributes):
    is_plain = not attributes.get("antialias")
    return resize(*inputs, exclude_outside=exclude_outside and is_plain, **attributes)


@kernel("Resize", _reals(4, 2), None, None, [2, 4], mode="linear", antialias=1)
def resize_drops_antialias_if_any_axis_grows(x, *inputs, antialias=0, **attributes):
    y = resize(x, *inputs, **attributes)
    grows = any(after > before for after, before in zip(y.shape, x.shape, strict=True))
    return y if grows else resize(x, *inputs, antialias=antialias, **attributes)


@kernel("Resize", np.uint8([0, 0, 255, 255]), None, None, [8], mode="cubic")
def resize_cubic_wraps_bytes_around(x, *inputs, **attributes):
    if x.dtype not in (np.int8, np.uint8) or attributes.get("mode") != "cubic":
        return resize(x, *inputs, **attributes)
    return resize(x.astype(np.int16), *inputs, **attributes).astype(x.dtype)


@kernel("Resize", [2**24 + 1], None, None, [2])
def resize_nearest_moves_integers_as_float32(x, *inputs, **attributes):
    is_moved = x.dtype.kind in "iu" and attributes.get("mode", "nearest") == "nearest"
    return resize(through(np.float32, x) if is_moved else x, *inputs, **attributes)
