"""GridSample's grids: inside the image, on ties and borders, and far outside."""

import math
from collections.abc import Sequence

import numpy as np

from reference.dtypes import Array, DType, float_info

# A far reflection may land anywhere, so the judge looks at the whole image for each such point.
_FAR_WORK = 20_000


def coordinates(
    dtype: DType,
    shape: Sequence[int],
    image: Sequence[int],
    aligned: bool,
    rng: np.random.Generator,
) -> Array:
    """A grid of `shape` for a tensor X of shape `image`."""
    style = rng.random()
    unit = rng.random(shape) * 2 - 1
    if unit.size == 0 or shape[-1] != len(image) - 2 or len(shape) != len(image):
        return np.asarray(unit.astype(dtype))
    lengths = np.maximum(image[:1:-1], 2 if aligned else 1)
    if style < 0.15:
        grid = unit
    elif style < 0.35:
        grid = unit * (1 + 3 / lengths)
    elif style < 0.45:
        grid = unit * 6
    elif style < 0.52:
        grid = _smooth(shape, rng) + unit / (4 * lengths)
    elif style < 0.64:
        # Multiples of 1/256 give the same position in any order of evaluation.
        steps = 2.0 ** int(1 + 8 * rng.random() ** 2)
        grid = np.rint(unit * steps * (1.25 if style < 0.6 else 4)) / steps
    elif style < 0.76:
        half_pixels = np.rint((unit + 1) * (lengths + 3)) / 2 - 2
        grid = _normalise(half_pixels, lengths, aligned)
    elif style < 0.86:
        nudge = float(float_info(dtype).eps) * rng.integers(-1, 2, shape)
        on_border = np.sign(unit) * rng.choice((1, 1, 1, 3, 0), shape) * (1 + nudge)
        grid = np.where(rng.random(shape) < 0.6, on_border, unit)
    else:
        grid = unit
        count = min(1 + unit.size // 8, 1 + _FAR_WORK // max(math.prod(image[1:]), 1), 32)
        places = rng.integers(0, unit.size, count)
        grid.flat[places] = _far(dtype, lengths[places % shape[-1]], rng)
    return np.asarray(grid.astype(dtype))


def _normalise(positions: Array, lengths: Array, aligned: bool) -> Array:
    if aligned:
        return np.asarray(2 * positions / (lengths - 1) - 1)
    return np.asarray((2 * positions + 1) / lengths - 1)


def _smooth(shape: Sequence[int], rng: np.random.Generator) -> Array:
    """A zoom, as in optical flow and spatial transformers: neighbours sample neighbours."""
    axes = [np.linspace(-1, 1, length) for length in shape[1:-1]]
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1) * rng.uniform(0.8, 1.2)


def _far(dtype: DType, lengths: Array, rng: np.random.Generator) -> Array:
    """Finite and far: anywhere up to 2^96, or where the position leaves a common integer type."""
    anywhere = 2 ** (3 + 93 * rng.random(len(lengths)) ** 2)
    power = rng.choice((15, 16, 23, 24, 25, 31, 32, 53, 63, 64), len(lengths))
    at_a_limit = 2.0**power * rng.uniform(0.9, 2.1, len(lengths)) * 2 / lengths
    far = np.where(rng.random(len(lengths)) < 0.5, anywhere, at_a_limit)
    top = float(float_info(dtype).max)
    far = np.where(far < top, far, top * rng.random(len(lengths)) ** 4)
    return np.asarray(far * rng.choice((-1, 1), len(lengths)))


def spoil(grid: Array, rng: np.random.Generator) -> Array:
    """`grid` with a few coordinates that are not finite, or overflow when un-normalised."""
    if grid.size:
        top = float(float_info(grid.dtype).max)
        count = 1 + min(grid.size // 8, 3)
        bad = rng.choice((np.nan, np.inf, -np.inf, top, -top), count)
        grid.flat[rng.integers(0, grid.size, count)] = bad.astype(grid.dtype)
    return grid
