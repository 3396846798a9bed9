"""A correct backend that shares no code with the reference, and orders its arithmetic otherwise.

It un-normalises with one multiply and add, pads the sample point before its taps, evaluates the
cubic from the distance to each tap, and sums products of weights in one flat loop.
"""

import itertools

import numpy as np
from onnx import helper, numpy_helper


def pad(data, pads, constant=None, axes=None, mode="constant"):
    axes = range(data.ndim) if axes is None else axes.tolist()
    if len(pads) != 2 * len(axes) or data.ndim == 0:
        raise ValueError("pads do not fit")
    widths = [(0, 0)] * data.ndim
    for axis, begin, end in zip(axes, pads.tolist(), pads.tolist()[len(axes) :], strict=False):
        widths[axis] = (begin, end)
    shape = [n + begin + end for n, (begin, end) in zip(data.shape, widths, strict=True)]
    if not all(0 <= n < 2**31 for n in shape):
        raise ValueError("impossible output")
    # Padding positions rather than values works for every type.
    places = np.arange(data.size).reshape(data.shape)
    crops = [(max(-begin, 0), max(-end, 0)) for begin, end in widths]
    kept = places[
        tuple(slice(a, max(n - b, 0)) for n, (a, b) in zip(data.shape, crops, strict=True))
    ]
    growth = [(max(begin, 0), max(end, 0)) for begin, end in widths]
    if mode != "constant":
        return data.ravel()[np.pad(kept, growth, mode)].reshape(shape)
    places = np.pad(kept, growth, constant_values=-1) if kept.size else np.full(shape, -1)
    if constant is None:
        constant = np.array("", object) if data.dtype == object else np.zeros((), data.dtype)
    return np.concatenate([data.ravel(), constant.reshape(1)])[places]


def reflect(position, length, aligned):
    low, span = (0, length - 1) if aligned else (-0.5, length)
    if span == 0:
        return np.zeros_like(position)
    phase = np.fmod(np.abs(position - low), 2 * span)
    return np.minimum(phase, 2 * span - phase) + low


def cubic(distance, a):
    inner = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    outer = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, inner, outer)


def axis_taps(g, length, mode, padding, aligned, a, rounding):
    """A list of (index, whether it is inside, weight)."""
    scale = length - 1 if aligned else length
    position = np.nan_to_num(g * (scale / 2) + (length - 1) / 2, posinf=0, neginf=0)
    if padding == "reflection":
        position = reflect(position, length, aligned)
    position = np.clip(position, -3, length + 2)
    if mode == "nearest":
        pairs = [(rounding(position), 1)]
    else:
        taps = [np.floor(position) + k for k in ((0, 1) if mode == "linear" else (-1, 0, 1, 2))]
        distances = [np.abs(position - tap) for tap in taps]
        weights = [1 - d if mode == "linear" else cubic(d, a) for d in distances]
        pairs = zip(taps, weights, strict=True)
    result = []
    for tap, weight in pairs:
        index = reflect(tap, length, aligned) if padding == "reflection" else tap
        inside = (index >= 0) & (index < length) | (padding != "zeros")
        result.append((np.clip(index, 0, length - 1).astype(int), inside, weight))
    return result


@np.errstate(all="ignore")
def grid_sample(
    x, grid, mode="linear", padding_mode="zeros", align_corners=0, a=-0.75, rounding=np.rint
):
    mode = mode.removeprefix("bi")
    if grid.ndim != x.ndim or grid.shape[-1] != x.ndim - 2 or len(grid) != len(x):
        raise ValueError("shapes do not fit")
    shape = (*x.shape[:2], *grid.shape[1:-1])
    if 0 in shape:
        return np.empty(shape, x.dtype)
    is_double = x.dtype in (np.float64, np.complex128)
    work = np.float64 if is_double else np.float32
    grid = grid.astype(work)
    axes = [
        axis_taps(grid[..., -1 - n], length, mode, padding_mode, align_corners, a, rounding)
        for n, length in enumerate(x.shape[2:])
    ]
    batch = np.arange(len(x)).reshape(-1, *[1] * (x.ndim - 2))
    channels_last, total = np.moveaxis(x, 1, -1), 0
    for corner in itertools.product(*axes):
        values = channels_last[(batch, *(index for index, _, _ in corner))]
        values[~np.all([inside for _, inside, _ in corner], axis=0)] = (
            "" if x.dtype == object else 0
        )
        if mode == "nearest":
            return np.moveaxis(values, -1, 1)
        weight = np.prod([weight for _, _, weight in corner], axis=0)[..., None]
        if x.dtype.kind == "c":
            values = np.ascontiguousarray(values).view(work)
        total = total + values.astype(work) * weight
    if x.dtype.kind == "c":
        return np.moveaxis(total.astype(work).view(x.dtype), -1, 1)
    return np.moveaxis(total.astype(x.dtype), -1, 1)


def windows(x, kernel_shape, fill, pads=None, strides=None):
    """One array for each place in the window."""
    count = len(kernel_shape)
    pads, strides = pads or [0] * 2 * count, strides or [1] * count
    widths = [(0, 0), (0, 0), *zip(pads[:count], pads[count:], strict=True)]
    x = np.pad(x.astype(np.float64), widths, constant_values=fill)
    for place in np.ndindex(*kernel_shape):
        parts = zip(place, x.shape[2:], kernel_shape, strides, strict=True)
        yield x[(..., *(slice(at, n - k + at + 1, step) for at, n, k, step in parts))]


def average_pool(x, count_include_pad=0, **window):
    counts = sum(windows(np.ones_like(x), fill=count_include_pad, **window))
    return (sum(windows(x, fill=0, **window)) / counts).astype(x.dtype)


def conv(x, weights, **window):
    taps = weights.astype(np.float64).reshape(*weights.shape[:2], -1)
    parts = enumerate(windows(x, fill=0, **window))
    return sum(np.einsum("nc...,mc->nm...", p, taps[..., n]) for n, p in parts).astype(x.dtype)


def divide(a, b):
    with np.errstate(over="ignore"):
        return np.asarray(a // b + ((a % b != 0) & ((a < 0) != (b < 0))), a.dtype)


def slice_(data, starts, ends, axes=None, steps=None):
    axes = range(len(starts)) if axes is None else axes.tolist()
    steps = [1] * len(starts) if steps is None else steps.tolist()
    for axis, start, end, step in zip(axes, starts.tolist(), ends.tolist(), steps, strict=True):
        length = data.shape[axis]
        start, end = (each + length * (each < 0) for each in (start, end))
        start = min(max(start, 0), length - (step < 0))
        end = min(max(end, -(step < 0)), length - (step < 0))
        data = data.take(np.array(range(start, end, step), np.int64), axis)
    return data


def gather_elements(data, indices, axis=0):
    if indices.size == 0:
        return np.empty(indices.shape, data.dtype)
    window = [slice(length) for length in indices.shape]
    window[axis] = slice(None)
    return np.take_along_axis(data[tuple(window)], indices, axis)


@np.errstate(invalid="ignore")
def top_k(x, k, axis=-1, largest=1, sorted=1):
    """It puts -0.0 below +0.0 and NaN last, and with sorted=0 it returns the worst first."""
    (k,) = k.tolist()
    if not 0 <= k <= x.shape[axis]:
        raise ValueError("k is out of range")
    if x.dtype.kind in "iu":
        keys = [~x if largest else x]
    else:
        signed = x.astype(np.float64) * (-1 if largest else 1)
        keys = [~np.signbit(signed), signed]
    order = np.lexsort(keys, axis).take(range(k), axis)
    order = order if sorted else np.flip(order, axis)
    return np.take_along_axis(x, order, axis), order


OPS = {
    "Slice": slice_,
    "GatherElements": gather_elements,
    "TopK": top_k,
    "Pad": pad,
    "GridSample": grid_sample,
    "BitwiseXor": np.bitwise_xor,
    "Div": divide,
    "Constant": lambda value: numpy_helper.to_array(value),
    "Identity": lambda x: x,
    "Transpose": lambda x, perm: x.transpose(perm),
    "MaxPool": lambda x, **w: np.max(list(windows(x, fill=-np.inf, **w)), axis=0).astype(x.dtype),
    "AveragePool": average_pool,
    "Conv": conv,
}


def run(model, feeds, **replacements):
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feeds
    for node in model.graph.node:
        raw = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in raw.items()}
        function = replacements.get(node.op_type, OPS[node.op_type])
        result = function(*(values.get(name) for name in node.input), **attributes)
        values.update(zip(node.output, result if len(node.output) > 1 else [result], strict=True))
    return [np.asarray(values[each.name]) for each in model.graph.output]
