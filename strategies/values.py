"""Tensor contents. They are mostly distinct, because equal values hide a wrong index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from reference.dtypes import (
    Array,
    DType,
    bit_width,
    components,
    float_info,
    integer_range,
    is_float,
    is_integer,
    same_elements,
    zeros,
)
from strategies.choices import Choices

_ODD_STRINGS = ("", " ", "0", "é", "日本語", "a\nb", "<b>&\"'", "\\", "x" * 40)


# How a tensor is filled, the simplest first. Many hold only small numbers, so that a fault in
# wide values does not hide the faults behind it.
STYLES = ("plain", "boundaries", *["small"] * 7, *["dense"] * 7)


@dataclass(frozen=True, eq=False)
class Filling:
    """The choices behind a tensor's values. NumPy makes the bulk from `seed`, and `edges` are the
    boundary values to put among them. `number` is the case's place among those of its model."""

    style: int
    seed: int
    edges: Sequence[Array] = ()
    number: int = 0

    def rng(self, position: int) -> np.random.Generator:
        return np.random.default_rng(self.seed << 12 | self.style << 8 | position % 256)


def draw_filling(choices: Choices, dtype: DType, number: int = 0) -> Filling:
    style, seed = choices.integer(0, len(STYLES) - 1), choices.integer(0, 2**16 - 1)
    has_edges = dtype.kind != "b" and choices.one_in(3)
    edges = choices.some(_edges(_part_type(dtype)), 6) if has_edges else ()
    return Filling(style, seed, edges, number)


def placeholder(dtype: DType, shape: Sequence[int]) -> Array:
    """A tensor whose contents are still to be filled in."""
    return zeros(tuple(shape), dtype)


def values(
    dtype: DType, shape: Sequence[int], filling: Filling, position: int = 0, *, tame: bool = False
) -> Array:
    """The input at `position`. `tame` leaves out what makes arithmetic overflow or give NaN."""
    count, style = math.prod(shape), STYLES[filling.style]
    if dtype.kind == "c":
        parts = values(_part_type(dtype), (count, 2), filling, position, tame=tame)
        return parts.view(dtype).reshape(shape)
    rng = filling.rng(position)
    if style == "plain":
        flat = plain(dtype, (count,), position)
    elif dtype.kind == "b":
        flat = rng.random(count) < 0.5
    elif style == "boundaries":
        flat = rng.choice(boundaries(dtype, tame), count)
    elif style == "small" or dtype.kind == "O":
        flat = numbered(dtype, rng.permutation(count) + filling.seed % 97)
    else:
        flat = _dense(dtype, count, rng, tame)
    edges = [e for e in filling.edges if e.dtype == dtype and (not tame or _is_tame(e))]
    if edges and count:
        repeats = 1 if style == "plain" else 1 + min(count // 12, 16)
        flat[rng.integers(0, count, (repeats, len(edges)))] = np.concatenate(edges)
    return flat.reshape(shape)


def _is_tame(edge: Array) -> bool:
    return edge.dtype.kind == "O" or bool(same_elements(edge, boundaries(edge.dtype, True)).any())


@cache
def _edges(dtype: DType) -> list[Array]:
    """Each boundary value as an array of one element, which keeps its bits."""
    return list(boundaries(dtype)[:, None])


def plain(dtype: DType, shape: Sequence[int], position: int = 0) -> Array:
    """1, 2, 3, ... for a first input, and 16, 32, 48, ... or 99, ... for later ones."""
    step = (1, 16, 99)[min(position, 2)]
    numbers = np.arange(1, math.prod(shape) + 1) * step - 1 + max(position - 2, 0)
    return numbered(dtype, numbers).reshape(shape)


def numbered(dtype: DType, numbers: Array) -> Array:
    """For each number from 0 up, a small positive value; they repeat only when the type is full."""
    if dtype.kind == "O":
        return np.asarray(_ordinary_strings()[numbers % len(_ordinary_strings())])
    if dtype.kind == "b":
        return np.asarray(numbers % 3 != 1)
    if dtype.itemsize == 1:
        ordinary = _ordinary_bytes(dtype)
        return np.asarray(ordinary[numbers % len(ordinary)])
    return np.asarray((numbers % _counting_limit(dtype) + 1).astype(dtype))


def small_integers(dtype: DType, shape: Sequence[int], rng: np.random.Generator) -> Array:
    """What pools and Conv add up exactly; often all negative, so that a padded 0 is the maximum."""
    # A 16-bit float holds only small sums exactly.
    magnitudes = rng.integers(1, {1: 100, 2: 10}.get(dtype.itemsize, 1000), shape)
    if dtype.kind == "u":
        return magnitudes.astype(dtype)
    negative = rng.random(shape) < (1.0 if rng.random() < 0.4 else 0.5)
    return np.where(negative, -magnitudes, magnitudes).astype(dtype)


@cache
def _part_type(dtype: DType) -> DType:
    return components(np.zeros((), dtype)).dtype


@cache
def _counting_limit(dtype: DType) -> int:
    """An odd period, so that an index that is off by a power of two still shows."""
    if is_integer(dtype):
        return min(integer_range(dtype)[1], 2**24 - 3)
    return min(int(2 / float(float_info(dtype).eps)), 2**24) - 3


@cache
def _ordinary_strings() -> Array:
    """They are made once, or shrinking a long tensor of strings would take many seconds."""
    return np.array([f"s{number}" for number in range(1, 2**12 - 2)], object)


@cache
def _every_byte(dtype: DType) -> Array:
    return np.arange(2 ** bit_width(dtype), dtype=np.uint8).view(dtype)


@cache
def _ordinary_bytes(dtype: DType) -> Array:
    every = _every_byte(dtype)
    with np.errstate(invalid="ignore"):
        wide = every.astype(np.float64)
    counting = every[(wide >= 1) & (wide <= 127) & (wide == np.floor(wide))]
    return counting if len(counting) > 1 else every[::-1]


def _dense(dtype: DType, count: int, rng: np.random.Generator, tame: bool) -> Array:
    if tame and is_float(dtype):
        reach = 2 if dtype == np.float16 else 12
        scale = 1 if rng.random() < 0.7 else 10 ** rng.uniform(-reach, reach)
        return (rng.standard_normal(count) * scale).astype(dtype)
    if dtype.itemsize == 1 and count <= 2 ** bit_width(dtype):
        flat = rng.permutation(_every_byte(dtype))[:count]
    else:
        words = rng.bit_generator.random_raw(count * dtype.itemsize // 8 + 1)
        raw = words.view(np.uint8)[: count * dtype.itemsize]
        flat = (raw & (2 ** bit_width(dtype) - 1) if bit_width(dtype) < 8 else raw).view(dtype)
    if tame:
        # A quarter of the range around its middle leaves room for a cubic's overshoot.
        low, high = integer_range(dtype)
        return np.asarray(flat // 4 + (high // 3 if low == 0 else 0))
    return flat


@cache
def boundaries(dtype: DType, tame: bool = False) -> Array:
    """The values of a real type that conversions and narrow code paths get wrong, simple first."""
    if dtype.kind == "O":
        return np.array(_ODD_STRINGS, object)
    if is_integer(dtype):
        low, high = integer_range(dtype)
        near = [
            sign * 2**power + step
            for power in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63)
            for sign in (1, -1)
            for step in (-1, 0, 1)
        ]
        upper_lanes = [0x1234_5678 << 32, -(2**32), 0xFFFF_FFFF << 32]
        found = sorted(sorted({n for n in near + upper_lanes if low <= n <= high}), key=abs)
        ends = [low, low + 1, high - 1, high] * (1 + len(found) // 16)
        return np.array(found + ends, np.int64 if low else np.uint64).astype(dtype)
    if dtype.itemsize == 1:
        half = 2 ** bit_width(dtype) // 2
        ends = [0, 1, half - 4, half - 3, half - 2, half - 1]
        return _every_byte(dtype)[[*ends, *(half + each for each in ends)]]
    info = float_info(dtype)
    tiny, normal, top = float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)
    powers = [2.0**power + step for power in (24, 31, 32, 53) for step in (-1, 1)]
    numbers = [0.0, -0.0, -0.0, tiny, -tiny, normal - tiny, normal, 1 + float(info.eps), -1.0]
    finite = np.array(numbers + [each for each in powers if each < top]).astype(dtype)
    if tame:
        return finite
    extreme = np.array([top, -top, np.inf, -np.inf, np.nan, np.inf, -np.inf]).astype(dtype)
    # The last two become a signalling NaN and a negative one with a payload.
    extreme.view(f"u{dtype.itemsize}")[-2:] += np.array([1, 0x65], f"u{dtype.itemsize}")
    return np.concatenate([finite, extreme])
