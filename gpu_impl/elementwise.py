"""Binary operators with broadcasting, on the kernel in elementwise.cuh."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from gpu_impl import params, validation
from gpu_impl.kernel import (
    CHUNK_BYTES,
    ELEMENTWISE_CHUNKS,
    ELEMENTWISE_SHORT_ROW,
    ELEMENTWISE_SLAB_CHUNKS,
    ELEMENTWISE_SLAB_WIDTH,
    GATHERED_CHUNKS,
    MAX_RANK,
    STREAMED_CHUNKS,
    Attributes,
    Inputs,
    Kernel,
    Launch,
    Operator,
    Plan,
    output_size,
)
from gpu_impl.layout import Axis, Layout, layout_of, merge, span
from gpu_impl.tiling import Tiling, largest_slab

# The largest operand that is fetched into the L2 cache all at once: 8 MiB.
BURST_CHUNKS = 2**19


@dataclass(frozen=True, eq=False)
class Elementwise:
    """`source` defines a struct called `name`; `element` gives the C++ type for a NumPy type."""

    name: str
    source: str
    opsets: range
    types: validation.TypeTable
    element: Callable[[np.dtype[Any]], str]

    @cached_property
    def kernels(self) -> Mapping[tuple[str, bool, int], Kernel]:
        return {
            (element, gathers, bits): Kernel(
                self.source,
                f"{self.source.removesuffix('.cu')}_{element}_{way}_index{bits}",
                f"Elementwise<{self.name}, {element}, i{bits}, {int(gathers)}>",
            )
            for element in map(self.element, self.types)
            for gathers, way in ((False, "rows"), (True, "gathered"))
            for bits in params.INDEX_BITS
        }


def as_operator(op: Elementwise) -> Operator:
    def plan_node(opset: int, inputs: Inputs, attributes: Attributes, wide: bool) -> Plan:
        validation.check_attributes(op.name, attributes, ())
        a, b = validation.required_inputs(op.name, inputs, 2)
        return plan(op, layout_of(a), layout_of(b), opset, wide)

    return Operator(tuple(op.kernels.values()), 2, plan_node)


@lru_cache(maxsize=1024)
def plan(op: Elementwise, a: Layout, b: Layout, opset: int, wide: bool = False) -> Plan:
    validation.check_opset(op.name, opset, op.opsets)
    validation.check_type(f"{op.name}'s input", a.dtype, opset, op.types)
    if a.dtype != b.dtype:
        raise TypeError(f"{op.name} needs inputs of one type, not {a.dtype} and {b.dtype}")
    shape = _broadcast(a.shape, b.shape)
    validation.check_implemented(op.name, a.dtype, len(shape))
    size = output_size(shape)
    if size == 0:
        return Plan(shape)

    operands = [_operand_axes(layout, shape) for layout in (a, b)]
    bits = params.index_bits(max(size, *map(_extent, operands)), wide)
    lanes = CHUNK_BYTES // a.dtype.itemsize
    rows_are_chunks = all(_rows_are_chunks(axes, lanes, size) for axes in operands)
    a_row, b_row = (axes[0] for axes in operands)
    row = min(a_row, b_row)
    gathers = _is_short(row, lanes) or {a_row.stride, b_row.stride} not in ({1}, {0, 1})
    slab = 0
    if rows_are_chunks or any(_is_large(axes, size) for axes in operands):
        chunks = STREAMED_CHUNKS
    elif gathers:
        chunks = GATHERED_CHUNKS
    else:
        chunks = ELEMENTWISE_CHUNKS
        if a.dtype.itemsize <= ELEMENTWISE_SLAB_WIDTH:
            slab = largest_slab(size, [size // axes[-1].length for axes in operands], lanes)
    tiling = Tiling(size, lanes * chunks, slab, lanes * ELEMENTWISE_SLAB_CHUNKS)
    packed = params.pack(bits, [*tiling.fields, rows_are_chunks, *params.divisor(row.length, bits)])
    packed += b"".join(_pack_operand(axes, lanes, tiling, bits) for axes in operands)
    kernel = op.kernels[op.element(a.dtype), gathers, bits]
    return Plan(shape, Launch(kernel, tiling.blocks, packed))


def _broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
    if any(left != right and 1 not in (left, right) for left, right in pairs):
        raise ValueError(f"shapes {a} and {b} do not broadcast")
    return tuple(right if left == 1 else left for left, right in reversed(pairs))


def _operand_axes(layout: Layout, shape: tuple[int, ...]) -> list[Axis]:
    """How the operand is read over the whole output: at least two axes, innermost first."""
    strides = [0] * (len(shape) - len(layout.shape)) + [axis.stride for axis in layout.axes()]
    axes = merge(map(Axis, shape, strides))[::-1]
    return axes + [Axis(1, 0)] * (2 - len(axes))


def _rows_are_chunks(axes: list[Axis], lanes: int, size: int) -> bool:
    row, *outer = axes
    stays_aligned = row.stride == 1 and all(axis.stride % lanes == 0 for axis in outer)
    return (row.length % lanes == 0 or row.length == size) and (row.stride == 0 or stays_aligned)


def _extent(axes: list[Axis]) -> int:
    begin, end = span(axes)
    return end - begin


def _is_large(axes: list[Axis], size: int) -> bool:
    """Whether an operand is reused so little that most of its reads miss the cache."""
    return 8 * _extent(axes) > size


def _is_short(row: Axis, lanes: int) -> bool:
    return row.length * CHUNK_BYTES < ELEMENTWISE_SHORT_ROW * lanes


def _simple_starts(row: Axis, lanes: int) -> int:
    is_ragged = _is_short(row, lanes) and row.length % lanes != 0
    return 0 if is_ragged or row.stride not in (0, 1) else row.length - lanes + 1


def _pack_operand(axes: list[Axis], lanes: int, tiling: Tiling, bits: int) -> bytes:
    step = axes[0].stride
    records, item, move = [], 1, step
    for inner, outer in pairwise(axes):
        item *= inner.length
        jump = outer.stride - inner.length * inner.stride
        move += jump
        starts = params.starts(item, lanes)
        records.append((*params.divisor(item, bits), move, params.wrapped(jump, bits), starts))
    extent, is_large = _extent(axes), _is_large(axes, tiling.size)
    burst = 0 if is_large or extent > BURST_CHUNKS * lanes else extent
    leap = tiling.slab_size // item * axes[-1].stride
    head = [*span(axes), _simple_starts(axes[0], lanes), is_large, burst, leap, step, len(records)]
    return params.pack(bits, head) + params.pack_array(bits, records, MAX_RANK - 1)
