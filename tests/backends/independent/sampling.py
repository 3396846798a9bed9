"""GridSample, with its arithmetic in another order than the reference's.

It un-normalises with one multiply and add, pads the sample point before its taps, evaluates the
cubic from the distance to each tap, and sums products of weights in one flat loop.
"""

import itertools

import numpy as np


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
