"""A finding's tensors as small grids, and heat maps of those too large for one."""

import base64
import math
import struct
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from reference.dtypes import Array, element_at, type_name
from reports.render.text import show_value

_ROWS, _COLUMNS = 8, 12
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


def grid(name: str, array: Array, focus: Sequence[int] = (), mark: Marker = lambda i: "") -> Grid:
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
        cells = [(show_value(element_at(array, index))[:24], mark(index)) for index in indices]
        rows.append((",".join(map(str, outer)), cells))
    caption = f"{name}: {type_name(array.dtype)}{list(array.shape)}"
    return Grid(caption, columns, rows, array.size > len(rows) * len(columns))


def _around(centre: int, length: int, most: int) -> range:
    start = max(min(centre - most // 3, length - most), 0)
    return range(start, min(start + most, length))


def heat_map(wrong: Array) -> str:
    """A PNG data URI, darker where more is wrong. A single wrong element always shows."""
    table = wrong.reshape(-1, wrong.shape[-1]).astype(np.float32)
    shares = table
    for axis, most in enumerate((_MAP_ROWS, _MAP_COLUMNS)):
        length = table.shape[axis]
        edges = np.arange(min(length, most)) * length // min(length, most)
        sizes = np.diff(edges, append=length)
        shares = np.add.reduceat(shares, edges, axis) / np.expand_dims(sizes, 1 - axis)
    levels = np.ceil(shares * 3).astype(np.uint8).clip(0, 3)
    lines = np.pad(levels, ((0, 0), (1, 0))).tobytes()
    chunks: Mapping[bytes, bytes] = {
        b"IHDR": struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], 8, 3, 0, 0, 0),
        b"PLTE": bytes.fromhex("eef1f4 f08a70 c8321e 5c0a00"),
        b"IDAT": zlib.compress(lines),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))
        for tag, body in chunks.items()
    )
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
