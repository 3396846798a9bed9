"""What an operator hands to a device: a kernel, and a plan for one launch of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_RANK = 8
# Low enough that no launch needs more blocks than CUDA allows.
MAX_ELEMENTS = 2**37
THREADS = 128
CHUNK_BYTES = 16  # the widest access
PREFETCH_BYTES = 64
# Chunks of output in a block's tile, as measured best on an H100.
ELEMENTWISE_CHUNKS = 768
PAD_CHUNKS, PAD_WIDE_CHUNKS = 384, 256  # for elements of one byte, and of more
GATHERED_CHUNKS = 384  # for both, where every chunk is gathered element by element
STREAMED_CHUNKS = 256  # elementwise, where rows are whole chunks or an operand is large
SLABS = 4  # tiling.cuh says what they are
# Chunks of a tile in each slab, and the widest element for which slabs pay, as measured on an H200.
ELEMENTWISE_SLAB_CHUNKS, ELEMENTWISE_SLAB_WIDTH = 192, 2
PAD_SLAB_CHUNKS, PAD_SLAB_WIDTH = 112, 1
# In rows of fewer bytes than this, so many chunks touch the end of one that all are gathered.
ELEMENTWISE_SHORT_ROW = 64
PAD_SHORT_ROW = 128
TILE_ROWS = 512  # the most rows in a tile of Pad
TABLE_COLUMNS = 512  # the longest row for which Pad keeps a table of columns

# The kernels get these as macros, so that they cannot disagree with the launchers.
DEFINES = {
    "MAX_RANK": MAX_RANK,
    "THREADS": THREADS,
    "PREFETCH_BYTES": PREFETCH_BYTES,
    "ELEMENTWISE_CHUNKS": ELEMENTWISE_CHUNKS,
    "STREAMED_CHUNKS": STREAMED_CHUNKS,
    "PAD_CHUNKS": PAD_CHUNKS,
    "SLABS": SLABS,
    "ELEMENTWISE_SLAB_WIDTH": ELEMENTWISE_SLAB_WIDTH,
    "PAD_SLAB_WIDTH": PAD_SLAB_WIDTH,
    "ELEMENTWISE_SHORT_ROW": ELEMENTWISE_SHORT_ROW,
    "PAD_SHORT_ROW": PAD_SHORT_ROW,
    "TILE_ROWS": TILE_ROWS,
    "TABLE_COLUMNS": TABLE_COLUMNS,
}

Array = np.ndarray[Any, np.dtype[Any]]
Inputs = Sequence[Array | None]
Attributes = Mapping[str, str | int]


@dataclass(frozen=True)
class Kernel:
    """One instantiation of a template, called as `name(out, first, second, params)`."""

    source: str
    name: str
    template: str


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    blocks: int
    params: bytes


@dataclass(frozen=True)
class Plan:
    """The output's shape, and the launch that fills it. An empty output needs none."""

    shape: tuple[int, ...]
    launch: Launch | None = None


@dataclass(frozen=True)
class Operator:
    """An operator as an ONNX node.

    `plan_node(opset, inputs, attributes, wide)` validates the node and plans it; `wide` asks for
    64-bit indices however small the tensors. The first `device_inputs` inputs go to the kernel,
    and the output has the type of the first.
    """

    kernels: tuple[Kernel, ...]
    device_inputs: int
    plan_node: Callable[[int, Inputs, Attributes, bool], Plan]


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def output_size(shape: tuple[int, ...]) -> int:
    """Count an output's elements, refusing an absurd number before anything is allocated."""
    size = math.prod(shape)
    if size > MAX_ELEMENTS or max(shape, default=0) >= 2**63:
        raise ValueError(f"an output of shape {shape} is too large: the limit is 2^37 elements")
    return size
