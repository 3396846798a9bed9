"""GridSample: validation, and the choice between the kernels of grid_sample.cu."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gpu_impl import params, validation
from gpu_impl.kernel import (
    MAX_RANK,
    THREADS,
    Attributes,
    Inputs,
    Kernel,
    Launch,
    Operator,
    Plan,
    ceil_div,
    output_size,
)
from gpu_impl.layout import Axis, Layout, layout_of, merge, span
from gpu_impl.validation import FLOATS, INTEGERS, since

OPSETS = range(16, 26)
X_TYPES = since(16, INTEGERS, FLOATS, "bool complex64 complex128 object") | since(22, "bfloat16")
GRID_TYPES = since(16, FLOATS) | since(22, "bfloat16")
# Opset 20 renamed two modes and lifted the limit of two spatial axes.
ANY_RANK_OPSET = 20

# A mode is known to the kernels by its number of taps on each axis.
NEAREST, LINEAR, CUBIC = 1, 2, 4
MODES = {"linear": LINEAR, "nearest": NEAREST, "cubic": CUBIC}
OLD_MODES = {"bilinear": LINEAR, "nearest": NEAREST, "bicubic": CUBIC}
# In the order of `Padding` in grid_sample.cu, and of `ScalarType` in numbers.cuh.
PADDINGS = ("zeros", "border", "reflection")
SCALAR_TYPES = [np.dtype(name) for name in f"float16 bfloat16 float32 float64 {INTEGERS}".split()]

# Channels that share one computation of the taps, in the general kernel.
GENERAL_GROUP = 16
# With more channels than this, the grid is too small a part of the input to be worth a prefetch.
FEW_CHANNELS = 8


@dataclass(frozen=True)
class Tuning:
    """The shape of the tiled kernel's work, as measured best on an H100 and an H200."""

    pixels: int  # for each thread
    channels: int  # whose loads are in flight together
    resident: int  # blocks that must fit on a multiprocessor, which caps the registers
    group: int  # channels that share one computation of the taps
    width: int = 32  # of a tile, in pixels
    struct: str = "Tiled"


# By mode and number of spatial axes.
TUNINGS = {
    (NEAREST, 2): Tuning(pixels=2, channels=8, resident=10, group=8),
    (NEAREST, 3): Tuning(pixels=2, channels=4, resident=12, group=8),
    (LINEAR, 2): Tuning(pixels=4, channels=1, resident=9, group=8),
    (LINEAR, 3): Tuning(pixels=2, channels=1, resident=8, group=8),
    (CUBIC, 2): Tuning(pixels=2, channels=1, resident=8, group=8, width=16, struct="Staged"),
    (CUBIC, 3): Tuning(pixels=1, channels=1, resident=2, group=16),
}
NARROWEST_TILE = min(tuning.width for tuning in TUNINGS.values())
# The C++ element and working type of the tiled kernel, for each type of X that has one.
TILED_TYPES = {
    np.dtype("float16"): ("Half", "float"),
    np.dtype("bfloat16"): ("BFloat", "float"),
    np.dtype("float32"): ("float", "float"),
    np.dtype("float64"): ("double", "double"),
    np.dtype("uint8"): ("u8", "double"),
}


def _tuning(dtype: np.dtype[Any], mode: int, rank: int) -> Tuning:
    tuning = TUNINGS[mode, rank]
    if (mode, rank) == (LINEAR, 2) and dtype.itemsize > 2:
        # Its tiles are the largest. With the full group, the resident blocks would prefetch more
        # than the L2 cache keeps.
        return replace(tuning, group=tuning.group // 2)
    return tuning


def _tiled_kernel(dtype: np.dtype[Any], mode_name: str, rank: int) -> Kernel:
    element, work = TILED_TYPES[dtype]
    mode = MODES[mode_name]
    if mode == NEAREST:
        element = f"u{8 * dtype.itemsize}"
    tuning = _tuning(dtype, mode, rank)
    # A double takes two registers.
    resident = tuning.resident if work == "float" else tuning.resident * 5 // 8
    return Kernel(
        "grid_sample.cu",
        f"grid_sample_{mode_name}_{rank}d_{element.lower()}",
        f"{tuning.struct}<{element}, {work}, {mode}, {rank}, "
        f"{tuning.width}, {tuning.pixels}, {tuning.group}, {tuning.channels}, {resident}>",
    )


TILED_KERNELS = {
    (dtype, mode, rank): _tiled_kernel(dtype, name, rank)
    for dtype in TILED_TYPES
    for name, mode in MODES.items()
    # Each kernel adds to the time of a build, and volumes of bytes are rare.
    for rank in ((2,) if dtype == np.uint8 else (2, 3))
}
GENERAL_KERNELS = {
    work: Kernel("grid_sample.cu", f"grid_sample_general_{work}", f"General<{work}>")
    for work in ("float", "double")
}


@dataclass(frozen=True)
class Sampling:
    mode: int
    padding: int
    align_corners: int


def plan_node(opset: int, inputs: Inputs, attributes: Attributes, wide: bool) -> Plan:
    validation.check_attributes("GridSample", attributes, ("mode", "padding_mode", "align_corners"))
    x, grid = validation.required_inputs("GridSample", inputs, 2)
    return plan(
        layout_of(x),
        layout_of(grid),
        attributes.get("mode", "linear" if opset >= ANY_RANK_OPSET else "bilinear"),
        attributes.get("padding_mode", "zeros"),
        attributes.get("align_corners", 0),
        opset,
        wide,
    )


@lru_cache(maxsize=1024)
def plan(
    x: Layout,
    grid: Layout,
    mode: str,
    padding_mode: str,
    align_corners: int,
    opset: int,
    wide: bool = False,
) -> Plan:
    validation.check_opset("GridSample", opset, OPSETS)
    validation.check_type("GridSample's X", x.dtype, opset, X_TYPES)
    validation.check_type("GridSample's grid", grid.dtype, opset, GRID_TYPES)
    modes = MODES if opset >= ANY_RANK_OPSET else OLD_MODES
    validation.check_choice(f"mode at opset {opset}", mode, modes)
    validation.check_choice("padding_mode", padding_mode, PADDINGS)
    validation.check_choice("align_corners", align_corners, (0, 1))
    shape = _output_shape(x.shape, grid.shape, opset)
    size = output_size(shape)
    validation.check_implemented("GridSample", x.dtype, len(shape))
    if x.dtype.kind == "b" and modes[mode] != NEAREST:
        raise ValueError(f"bool cannot be interpolated: use mode 'nearest', not {mode!r}")
    if size == 0:
        return Plan(shape)
    if 0 in x.shape:
        raise ValueError(f"an empty image of shape {x.shape} has nothing to sample")

    sampling = Sampling(modes[mode], PADDINGS.index(padding_mode), int(align_corners))
    launch = _tiled_launch if not wide and _can_tile(x, grid) else _general_launch
    return Plan(shape, launch(x, grid, sampling))


def _output_shape(x: tuple[int, ...], grid: tuple[int, ...], opset: int) -> tuple[int, ...]:
    if len(x) < 3 or len(grid) != len(x):
        raise ValueError(f"X and grid need one rank, at least 3, not shapes {x} and {grid}")
    if opset < ANY_RANK_OPSET and len(x) != 4:
        raise ValueError(f"X must have rank 4 before opset {ANY_RANK_OPSET}, not shape {x}")
    if grid[0] != x[0]:
        raise ValueError(f"X has a batch of {x[0]} and grid one of {grid[0]}")
    if grid[-1] != len(x) - 2:
        raise ValueError(f"{len(x) - 2} spatial axes need as many coordinates, not {grid[-1]}")
    return x[:2] + grid[1:-1]


def _scalar_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "c":
        return np.dtype(f"f{dtype.itemsize // 2}")
    return np.dtype("uint8") if dtype.kind == "b" else dtype


def _working_type(x: Layout, grid: Layout) -> str:
    is_double = x.dtype.kind in "iu" or np.float64 in (_scalar_type(x.dtype), grid.dtype)
    return "double" if is_double else "float"


def _image_axes(axes: list[Axis], sampling: Sampling, bits: int) -> list[tuple[int, ...]]:
    """The fields of each `ImageAxis`, innermost first."""
    return [
        (length, stride, *params.divisor(max(2 * (length - sampling.align_corners), 1), bits))
        for length, stride in reversed(axes)
    ]


def _can_tile(x: Layout, grid: Layout) -> bool:
    if (x.dtype, LINEAR, len(x.shape) - 2) not in TILED_KERNELS:
        return False
    pixels = math.prod(grid.shape[1:-1])
    # Only offsets within one channel, or one image's grid, are 32-bit.
    largest = max(
        *(end - begin for begin, end in (span(x.axes()[2:]), span(grid.axes()[1:]))),
        2 * max(x.shape[1:]),
        THREADS * grid.shape[-2],
        2 * pixels,
        x.shape[0] * x.shape[1] * ceil_div(pixels, NARROWEST_TILE),  # more than the blocks
    )
    return (
        _working_type(x, grid) == TILED_TYPES[x.dtype][1]
        and len(merge(grid.axes()[1:-1])) <= 1
        and params.index_bits(largest, wide=False) == 32
    )


def _tiled_launch(x: Layout, grid: Layout, sampling: Sampling) -> Launch:
    image, channel, *space = x.axes()
    grid_image, *grid_space, coordinate = grid.axes()
    (pixel,) = merge(grid_space) or [Axis(1, 0)]
    tuning = _tuning(x.dtype, sampling.mode, len(space))
    # Pixels are independent, so rows too short to fill a tile can be cut anew, and so can planes.
    row_length = max(grid_space[-1].length, tuning.width)
    layers = ceil_div(pixel.length, row_length * (THREADS // tuning.width))
    has_planes = len(space) == 3 and grid_space[0].length >= tuning.pixels
    plane_height = ceil_div(layers, grid_space[0].length) if has_planes else 1
    columns = ceil_div(row_length, tuning.width)
    tiles = columns * plane_height * ceil_div(layers, plane_height * tuning.pixels)
    groups = ceil_div(channel.length, tuning.group)

    size = math.prod(x.shape[2:])
    # A grid with fewer points than this skips whole rows.
    has_shares = 4 * pixel.length >= size and merge(space) == [Axis(size, 1)]
    grid_end = span(grid.axes())[1] if channel.length <= FEW_CHANNELS else 0
    fields = [
        -span(space)[0],
        *(SCALAR_TYPES.index(grid.dtype), pixel.stride, coordinate.stride),
        *(sampling.padding, sampling.align_corners),
        *(channel.length, pixel.length, row_length),
        *(size, ceil_div(size, tiles) if has_shares else 0),
        *(field for n in (tiles, groups, columns, plane_height) for field in params.divisor(n, 32)),
    ]
    packed = (
        params.pack(64, [image.stride, channel.stride, grid_image.stride, grid_end])
        + params.pack(32, fields)
        + params.pack_array(32, _image_axes(space, sampling, 32), 3)
    )
    packed += bytes(-len(packed) % 8)  # the struct's own tail padding
    kernel = TILED_KERNELS[x.dtype, sampling.mode, len(space)]
    return Launch(kernel, image.length * groups * tiles, packed)


def _general_launch(x: Layout, grid: Layout, sampling: Sampling) -> Launch:
    scalar = _scalar_type(x.dtype)
    parts = x.dtype.itemsize // scalar.itemsize
    image, channel, *space = (Axis(length, stride * parts) for length, stride in x.axes())
    grid_image, *grid_space, coordinate = grid.axes()
    pixels = math.prod(grid.shape[1:-1])
    groups = ceil_div(channel.length, GENERAL_GROUP)
    threads = image.length * groups * pixels
    choices = [
        *(sampling.padding, sampling.align_corners, sampling.mode, len(space)),
        *(SCALAR_TYPES.index(scalar), SCALAR_TYPES.index(grid.dtype)),
    ]
    fields = [
        *(parts, threads, channel.length, GENERAL_GROUP),
        *(image.stride, channel.stride, grid_image.stride, coordinate.stride),
        *params.divisor(pixels, 64),
        *params.divisor(groups, 64),
    ]
    grid_axes = [(*params.divisor(length, 64), stride) for length, stride in reversed(grid_space)]
    packed = (
        params.pack(32, choices)
        + params.pack(64, fields)
        + params.pack_array(64, _image_axes(space, sampling, 64), MAX_RANK - 2)
        + params.pack_array(64, grid_axes, MAX_RANK - 2)
    )
    return Launch(GENERAL_KERNELS[_working_type(x, grid)], ceil_div(threads, THREADS), packed)


OPERATOR = Operator(
    tuple(dict.fromkeys([*TILED_KERNELS.values(), *GENERAL_KERNELS.values()])), 2, plan_node
)
