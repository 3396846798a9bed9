"""Pad: validation, and the reduction of a case to the few axes that pad.cu walks."""

from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpu_impl import params, validation
from gpu_impl.kernel import (
    CHUNK_BYTES,
    GATHERED_CHUNKS,
    MAX_RANK,
    PAD_CHUNKS,
    PAD_SHORT_ROW,
    PAD_SLAB_CHUNKS,
    PAD_SLAB_WIDTH,
    PAD_WIDE_CHUNKS,
    TABLE_COLUMNS,
    TILE_ROWS,
    Array,
    Attributes,
    Inputs,
    Kernel,
    Launch,
    Operator,
    Plan,
    output_size,
)
from gpu_impl.layout import Axis, Layout, layout_of, span
from gpu_impl.tiling import Tiling, largest_slab
from gpu_impl.validation import FLOATS, INTEGERS, since

OPSETS = range(11, 26)
AXES_SINCE = 18
TYPES = (
    since(11, INTEGERS, FLOATS)
    | since(13, "bfloat16 bool complex64 complex128 object")
    | since(21, "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz int4 uint4")
    | since(23, "float4_e2m1fn")
    | since(24, "float8_e8m0fnu")
    | since(25, "int2 uint2")
)
# The first opset of each mode, in the order of `Mode` in pad.cu.
MODES = {"constant": 11, "edge": 11, "reflect": 11, "wrap": 19}
# An unpadded innermost axis shorter than this is too short to be a row of its own.
PIXEL_BYTES = 512
# The most padding in one stretch of the output, if the input is to be read at an even pace.
EVEN_PACE_BYTES = 2**18

KERNELS = {
    (width, bits): Kernel("pad.cu", f"pad_{width}byte_index{bits}", f"Pad<{element}, i{bits}>")
    for width, element in {1: "u8", 2: "u16", 4: "u32", 8: "u64", 16: "Chunk"}.items()
    for bits in params.INDEX_BITS
}


class PadAxis(NamedTuple):
    """An axis after the crop: `kept` input elements, which start at `before` in the output."""

    length: int
    before: int
    kept: int
    stride: int

    @property
    def is_padded(self) -> bool:
        return self.length != self.kept


def check_constant(constant: Any, dtype: np.dtype[Any]) -> None:
    """Check a NumPy or CuPy `constant_value`."""
    if constant.dtype != dtype:
        raise TypeError(f"constant_value must be {dtype} like the data, not {constant.dtype}")
    if constant.shape not in ((), (1,)):
        raise ValueError(f"constant_value must be a scalar, not of shape {constant.shape}")


def plan_node(opset: int, inputs: Inputs, attributes: Attributes, wide: bool) -> Plan:
    validation.check_attributes("Pad", attributes, ("mode",))
    x, pads = validation.required_inputs("Pad", inputs, 2, optional=2)
    constant, axes = (*inputs[2:], None, None)[:2]
    if constant is not None:
        check_constant(constant, x.dtype)
    return plan(
        layout_of(x),
        _integers("pads", pads, (np.int64,)),
        attributes.get("mode", "constant"),
        None if constant is None else constant.tobytes(),
        None if axes is None else _integers("axes", axes, (np.int32, np.int64)),
        opset,
        wide,
    )


@lru_cache(maxsize=1024)
def plan(
    x: Layout,
    pads: tuple[int, ...],
    mode: str,
    constant: bytes | None,
    axes: tuple[int, ...] | None,
    opset: int,
    wide: bool = False,
) -> Plan:
    validation.check_opset("Pad", opset, OPSETS)
    validation.check_type("Pad's data", x.dtype, opset, TYPES)
    modes = [name for name, first in MODES.items() if first <= opset]
    validation.check_choice(f"mode at opset {opset}", mode, modes)
    if axes is not None and opset < AXES_SINCE:
        raise ValueError(f"Pad takes axes from opset {AXES_SINCE}, not at {opset}")
    margins = _margins(len(x.shape), pads, axes)
    shape = _output_shape(x.shape, margins, mode)
    size = output_size(shape)
    validation.check_implemented("Pad", x.dtype, len(shape))
    if size == 0:
        return Plan(shape)
    return Plan(shape, _launch(x, margins, size, mode, constant or bytes(x.dtype.itemsize), wide))


def _integers(name: str, array: Array, types: tuple[type, ...]) -> tuple[int, ...]:
    if array.dtype not in types:
        allowed = " or ".join(dtype.__name__ for dtype in types)
        raise TypeError(f"{name} must be {allowed}, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, not shape {array.shape}")
    return tuple(array.tolist())


def _margins(
    rank: int, pads: tuple[int, ...], axes: tuple[int, ...] | None
) -> list[tuple[int, int]]:
    """The pads at the beginning and the end of every axis."""
    axes = tuple(range(rank)) if axes is None else axes
    if len(pads) != 2 * len(axes):
        raise ValueError(f"{len(axes)} axes need {2 * len(axes)} pads, not {len(pads)}")
    if any(not -rank <= axis < rank for axis in axes):
        raise ValueError(f"axes {list(axes)} are out of range for rank {rank}")
    given = {axis % rank: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
    if len(given) < len(axes):
        raise ValueError(f"axes {list(axes)} name an axis twice")
    return [given.get(axis, (0, 0)) for axis in range(rank)]


def _kept(length: int, begin: int, end: int) -> int:
    return length + min(begin, 0) + min(end, 0)


def _output_shape(
    shape: tuple[int, ...], margins: list[tuple[int, int]], mode: str
) -> tuple[int, ...]:
    output = []
    for axis, (length, (begin, end)) in enumerate(zip(shape, margins, strict=True)):
        if length + begin + end < 0:
            raise ValueError(f"pads {begin} and {end} remove more than axis {axis}'s {length}")
        if mode != "constant" and max(begin, end) > 0 and _kept(length, begin, end) <= 0:
            raise ValueError(f"mode {mode!r} cannot extend axis {axis}: it keeps no element")
        output.append(length + begin + end)
    return tuple(output)


def _crop(x: Layout, margins: list[tuple[int, int]]) -> tuple[int, list[PadAxis]]:
    """The offset of the first element that is kept, and the axes as seen from there."""
    origin, axes = 0, []
    for (length, stride), (begin, end) in zip(x.axes(), margins, strict=True):
        origin += max(-begin, 0) * stride
        axes.append(PadAxis(length + begin + end, max(begin, 0), _kept(length, begin, end), stride))
    return origin, axes


def _continues(outer: PadAxis, inner: PadAxis) -> bool:
    """Whether each item of `outer` is a whole `inner`, with no gap before the next."""
    return not inner.is_padded and outer.stride == inner.kept * inner.stride


def _merge(axes: list[PadAxis], mode: str) -> list[PadAxis]:
    """The fewest axes that give the same output, innermost first."""
    merged: list[PadAxis] = []
    for axis in reversed(axes):
        if axis.length == 1:
            continue
        # Edge and reflect treat an item as a whole: they would scramble a flattened one.
        flattens = not axis.is_padded or mode in ("constant", "wrap")
        if merged and flattens and _continues(axis, merged[-1]):
            item, _, _, stride = merged.pop()
            merged.append(PadAxis(axis.length * item, axis.before * item, axis.kept * item, stride))
        else:
            merged.append(axis)
    return merged or [PadAxis(1, 0, 1, 1)]


def _split_pixel(axes: list[PadAxis], width: int) -> tuple[int, list[PadAxis]]:
    """Take off a short, dense, innermost axis, such as the colours of a channels-last image."""
    inner = axes[0]
    is_short = inner.stride == 1 and inner.length * width < PIXEL_BYTES
    if is_short and len(axes) > 1 and _continues(axes[1], inner):
        return inner.length, axes[1:]
    return 1, axes


def _pace(axes: list[PadAxis], width: int) -> Fraction:
    """How far the input advances for each element of the output, or 0 unless it does so evenly.

    It does if it is read in the order of its addresses, with little left out and short padding.
    """
    strides = [axis.stride for axis in axes]
    if strides[0] <= 0 or strides != sorted(strides):
        return Fraction(0)
    size, kept = 1, 1
    for axis in axes:
        if (axis.length - axis.kept) * size * width > EVEN_PACE_BYTES:
            return Fraction(0)
        size *= axis.length
        kept *= axis.kept
    _, extent = span(Axis(axis.kept, axis.stride) for axis in axes)
    return Fraction(extent, size) if 8 * extent <= 9 * kept else Fraction(0)


def _axis_fields(axis: PadAxis, mode: str, bits: int) -> tuple[int, ...]:
    period = max(2 * (axis.kept - 1) if mode == "reflect" and axis.is_padded else axis.kept, 1)
    return (
        *params.divisor(axis.length, bits),
        *(axis.before, axis.kept, axis.stride),
        *params.divisor(period, bits),
        -axis.before % period,
    )


def _launch(
    x: Layout, margins: list[tuple[int, int]], size: int, mode: str, constant: bytes, wide: bool
) -> Launch:
    width = x.dtype.itemsize
    origin, axes = _crop(x, margins)
    begin, end = span(x.axes())
    if any(axis.kept <= 0 for axis in axes):
        # Nothing is read: the output is one row, and all of it is padding.
        origin, begin, end, axes = 0, 0, 0, [PadAxis(size, 0, 0, 0)]
    else:
        axes = _merge(axes, mode)
    pace = _pace(axes, width)
    pixel, axes = _split_pixel(axes, width)
    row, outermost = axes[0], axes[-1]
    row_length = row.length * pixel

    # Reflect adds a phase of up to twice an axis's length to a position on that axis.
    bits = params.index_bits(max(size, end - begin, *(2 * axis.length for axis in axes)), wide)
    lanes = CHUNK_BYTES // width
    is_mostly_margin = mode != "constant" and 2 * row.kept <= row.length
    always_gathers = row_length * width < PAD_SHORT_ROW or is_mostly_margin
    copied_chunks = PAD_CHUNKS if width == 1 else PAD_WIDE_CHUNKS
    chunks = GATHERED_CHUNKS if always_gathers else copied_chunks
    # A tile may begin and end in the middle of a row.
    most = (TILE_ROWS - 2) * row_length // lanes
    item = size // outermost.length
    has_slabs = width <= PAD_SLAB_WIDTH and not outermost.is_padded
    slab = largest_slab(size, [item], lanes) if has_slabs else 0
    tiling = Tiling(size, lanes * min(chunks, most), slab, lanes * min(PAD_SLAB_CHUNKS, most))
    fields = [
        list(MODES).index(mode),
        *tiling.fields,
        *(slab // item * outermost.stride, origin, begin, end),
        *params.divisor(row_length, bits),
        *params.divisor(pixel, bits),
        *(row.before * pixel, (row.before + row.kept) * pixel),
        row.kept * pixel if row.stride == pixel else 0,
        always_gathers,
        row_length <= TABLE_COLUMNS,
        params.starts(row_length, lanes),
        len(axes),
    ]
    records = [_axis_fields(axis, mode, bits) for axis in axes]
    packed = constant * lanes + params.pack(bits, fields)
    packed += params.pack_array(bits, records, MAX_RANK)
    packed += params.pack(bits, [params.wrapped(int(pace * 2 ** (bits - 1)), bits)])
    return Launch(KERNELS[width, bits], tiling.blocks, packed)


OPERATOR = Operator(tuple(KERNELS.values()), 1, plan_node)
