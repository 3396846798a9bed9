"""Resize, one axis at a time."""

import math
from functools import partial

import numpy as np

from ..layout import axis_of, bounded, replaced, require
from ..rounding import chooser, is_float, working
from .coordinates import CROP, by_scales, by_sizes, positions
from .styles import quotient, saturated, total

_TRANSFORMATIONS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", CROP)
_ROUNDINGS = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _triangle(distance):
    return np.maximum(1 - distance, 0)


def _keys(a, distance):
    """Keys' cubic, in factors, so that it is exactly zero at the distances 1 and 2."""
    near = (distance - 1) * ((a + 2) * distance * distance - distance - 1)
    far = a * (distance - 1) * (distance - 2) * (distance - 2)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _filtered(choose, x, axis, at, curve, radius, squeeze, exclude_outside):
    """The weighted sums around the places `at`. A tap outside the axis reads its nearest end."""
    length, reach = x.shape[axis], math.ceil(radius / squeeze)
    bounded(replaced(x.shape, axis, len(at), 2 * reach))
    taps = np.floor(at).astype(np.int64)[:, None] + np.arange(1 - reach, 1 + reach)
    weights = curve(np.abs(taps.astype(at.dtype) - at[:, None]) * squeeze)
    if exclude_outside:
        weights = np.where((taps >= 0) & (taps < length), weights, 0)
    if exclude_outside or squeeze < 1:
        weights = quotient(choose, weights, total(choose, weights)[:, None])
    values = np.moveaxis(x, axis, -1).take(taps, -1, mode="clip")
    # A tap without weight is not read, so an infinity there does no harm.
    terms = np.where(weights == 0, 0, values * weights.astype(x.dtype))
    return np.moveaxis(total(choose, terms), -1, axis)


def _blended(choose, x, filters):
    """`x` after each of the filters, in its own type. Integers are truncated or rounded."""
    require(x.dtype.kind not in "bOUS", f"{x.dtype} cannot be interpolated")
    if x.dtype.kind == "c":
        y = _blended(choose, x.real, filters).astype(x.dtype)
        y.imag = _blended(choose, x.imag, filters)
        return y
    if is_float(x):
        (y,), store = working(choose, x)
    else:
        y, whole = x.astype(_position_type(x.dtype)), choose("integers", np.trunc, np.rint)

        def store(y):
            return saturated(whole(y), x.dtype)

    for each in filters:
        y = each(y)
    return store(y)


def _position_type(dtype):
    """float32, unless the values need more than it holds."""
    is_wide = dtype in (np.float64, np.complex128) or (dtype.kind in "iu" and dtype.itemsize > 2)
    return np.float64 if is_wide else np.float32


def _extrapolated(y, axis, is_outside, value):
    if not is_outside.any():
        return y
    require(y.dtype.kind not in "OUS", "extrapolation_value is no string")
    fill = saturated(np.trunc(value), y.dtype) if y.dtype.kind in "iu" else np.array(value)
    return np.where(is_outside.reshape(replaced((1,) * y.ndim, axis, -1)), fill.astype(y.dtype), y)


def _stretches(choose, shape, roi, scales, sizes, axes, transformation, policy):
    """The axes that are resized, by number. An empty tensor stands for an omitted input."""
    axes = range(len(shape)) if axes is None else [axis_of(axis, len(shape)) for axis in axes]
    require(len(set(axes)) == len(axes), "a repeated axis")
    if axes:
        roi, scales, sizes = (x if x is not None and x.size else None for x in (roi, scales, sizes))
    require((scales is None) != (sizes is None), "expected either scales or sizes")
    lengths, regions = [shape[axis] for axis in axes], [(0.0, 1.0)] * len(axes)
    if transformation == CROP and roi is not None:
        require(roi.shape == (2 * len(axes),) and np.isfinite(roi).all(), "impossible roi")
        regions = roi.reshape(2, len(axes)).T.tolist()
    if sizes is None:
        stretches = by_scales(choose, lengths, scales, regions, transformation)
    else:
        stretches = by_sizes(choose, lengths, sizes, regions, policy)
    return dict(zip(axes, stretches, strict=True))


def resize(
    x,
    roi=None,
    scales=None,
    sizes=None,
    mode="nearest",
    coordinate_transformation_mode="half_pixel",
    nearest_mode="round_prefer_floor",
    cubic_coeff_a=-0.75,
    exclude_outside=0,
    extrapolation_value=0.0,
    antialias=0,
    axes=None,
    keep_aspect_ratio_policy="stretch",
    opset=19,
):
    """Positions are float32 or float64, so one near a tie may fall on either side of it."""
    choose, transformation = chooser(x), coordinate_transformation_mode
    is_symmetric = transformation == "half_pixel_symmetric" and opset >= 19
    require(is_symmetric or transformation in _TRANSFORMATIONS, "unknown transformation")
    require(mode in ("nearest", "linear", "cubic") and nearest_mode in _ROUNDINGS, "unknown mode")
    stretches = _stretches(
        choose, x.shape, roi, scales, sizes, axes, transformation, keep_aspect_ratio_policy
    )
    shape = bounded(stretches[n].after if n in stretches else at for n, at in enumerate(x.shape))
    if 0 in shape:
        return np.empty(shape, x.dtype)
    number = choose("positions", _position_type(x.dtype), np.float64)
    curve, radius = (_triangle, 1) if mode == "linear" else (partial(_keys, cubic_coeff_a), 2)
    # Axes that shrink go first, which keeps what lies between the passes small.
    order = list(stretches)[:: choose("direction", 1, -1)]
    order.sort(key=lambda axis: stretches[axis].after > stretches[axis].before)
    filters, outside = [], {}
    for axis in order:
        stretch = stretches[axis]
        at = positions(stretch, transformation, number)
        if transformation == CROP:
            outside[axis] = (at < 0) | (at > stretch.before - 1)
            at = at.clip(0, stretch.before - 1)
        squeeze = min(stretch.scale, 1) if antialias else 1
        if mode == "nearest":
            x = x.take(_ROUNDINGS[nearest_mode](at).astype(np.int64), axis, mode="clip")
        elif squeeze < 1 or not np.array_equal(at, np.arange(stretch.before)):
            taps = {"radius": radius, "squeeze": squeeze, "exclude_outside": exclude_outside}
            filters.append(partial(_filtered, choose, axis=axis, at=at, curve=curve, **taps))
    y = _blended(choose, x, filters) if filters else x
    for axis, is_outside in outside.items():
        y = _extrapolated(y, axis, is_outside, extrapolation_value)
    return y
