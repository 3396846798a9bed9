"""A finding's tensors as small grids, and heat maps of those too large for one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from reference.dtypes import Array, element_at, type_name
from reports.render.tensors import cut, show_value

_ROWS, _COLUMNS, _LONGEST_VALUE = 8, 12, 24
_MAP_ROWS, _MAP_COLUMNS = 24, 96

Index = tuple[int, ...]
# For an element's index: a CSS class, or "".
Marker = Callable[[Index], str]


@dataclass(frozen=True)
class Grid:
    """A window on a tensor. Its rows run over all axes but the last."""

    caption: str
    columns: Sequence[int]
    rows: Sequence[tuple[str, Sequence[tuple[str, str]]]]
    is_window: bool


@dataclass(frozen=True)
class HeatMap:
    """`paths` are SVG lines along its rows: where up to a third is wrong, two thirds, and more."""

    size: tuple[int, int]
    paths: Sequence[str]


@dataclass(frozen=True)
class SamplePoint:
    """The last two axes of the image, in pixels from the corner of the part that is drawn."""

    caption: str
    origin: tuple[int, int]
    size: tuple[int, int]
    taps: Sequence[tuple[int, int]]
    point: tuple[float, float]
    is_far: bool


@dataclass(frozen=True)
class Notes:
    """`focus` and `marks` are by input. `bit_rows` are labelled bits, and which of them differ."""

    focus: Mapping[int, Index] = field(default_factory=dict)
    marks: Mapping[int, Marker] = field(default_factory=dict)
    output_mark: Marker = lambda index: ""
    legend: Mapping[str, str] = field(default_factory=dict)
    sample: SamplePoint | None = None
    bit_rows: Sequence[tuple[str, Sequence[tuple[str, bool]]]] = ()


def grid(name: str, array: Array, focus: Sequence[int], mark: Marker, other: Array | None) -> Grid:
    """A long value keeps the part in which it differs from that of the `other` tensor."""

    def text(index: Index) -> str:
        peer = other if other is not None and other.shape == array.shape else array
        own, theirs = (show_value(element_at(each, index)) for each in (array, peer))
        return cut(own, theirs, most=_LONGEST_VALUE)

    shape = array.shape or (1,)
    height, width = math.prod(shape[:-1]), shape[-1]
    row, column = 0, 0
    if array.size and len(focus) == len(shape):
        inside = [min(max(at, 0), length - 1) for at, length in zip(focus, shape, strict=True)]
        row, column = divmod(int(np.ravel_multi_index(inside, shape)), width)
    columns = _around(column, width, _COLUMNS)
    rows = []
    for number in _around(row, height, _ROWS) if array.size else ():
        outer = tuple(map(int, np.unravel_index(number, shape[:-1]))) if shape[:-1] else ()
        indices = [(*outer, at)[: array.ndim] for at in columns]
        cells = [(text(index), mark(index)) for index in indices]
        rows.append((",".join(map(str, outer)), cells))
    caption = f"{name}: {type_name(array.dtype)}{list(array.shape)}"
    return Grid(caption, columns, rows, array.size > len(rows) * len(columns))


def _around(centre: int, length: int, most: int) -> range:
    start = max(min(centre - most // 3, length - most), 0)
    return range(start, min(start + most, length))


def heat_map(wrong: Array) -> HeatMap:
    """A single wrong element always shows."""
    table = wrong.reshape(-1, wrong.shape[-1]).astype(np.float32)
    shares: Array = table
    for axis, most in enumerate((_MAP_ROWS, _MAP_COLUMNS)):
        length = table.shape[axis]
        edges = np.arange(min(length, most)) * length // min(length, most)
        sizes = np.diff(edges, append=length)
        shares = np.add.reduceat(shares, edges, axis) / np.expand_dims(sizes, 1 - axis)
    paths = ["", "", "", ""]
    for row, levels in enumerate(np.ceil(shares * 3).astype(int).clip(0, 3).tolist()):
        column = 0
        for level, alike in groupby(levels):
            width = len(list(alike))
            paths[level] += f"M{column} {row}h{width}"
            column += width
    return HeatMap((shares.shape[0], shares.shape[1]), paths[1:])
