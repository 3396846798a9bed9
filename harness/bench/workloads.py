"""What the benchmarks time. Every workload moves more data than a GPU's L2 cache holds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import onnx

Array = np.ndarray[Any, np.dtype[Any]]
Shape = tuple[int, ...]
Fill = Literal["noise", "flow", "zoom", "scatter"]

OPSET = 22
PAD_MODES = ("constant", "edge", "reflect", "wrap")
XOR_OUTPUT_BYTES = 2**28
LONG_ROW = 256  # elements on the output's last axis
ZOOM = 4


@dataclass(frozen=True)
class Tensor:
    """Three fills are grids: `flow` warps an image smoothly, `zoom` does the same to the middle
    1 / ZOOM of each axis, and `scatter` is uniformly random."""

    shape: Shape
    dtype: str
    fill: Fill = "noise"


@dataclass(frozen=True)
class Workload:
    """`tensors` are the node's feeds. Pad's `pads` are an initializer."""

    op: str
    name: str
    tensors: tuple[Tensor, ...]
    attributes: Mapping[str, str | int] = field(default_factory=dict)
    pads: tuple[int, ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.tensors[0].dtype)

    @property
    def output_shape(self) -> Shape:
        first, last = self.tensors[0].shape, self.tensors[-1].shape
        if self.op == "Pad":
            return tuple(map(sum, zip(first, self.pads, self.pads[len(first) :], strict=False)))
        if self.op == "GridSample":
            return first[:2] + last[1:-1]
        return np.broadcast_shapes(first, last)

    @property
    def bytes_moved(self) -> int:
        """Each input read once, less what a crop or zoom skips, and the output written once."""
        shapes = [tensor.shape for tensor in self.tensors]
        if self.op == "Pad":
            crops = np.minimum(self.pads, 0).reshape(2, -1).sum(axis=0)
            shapes = [tuple((shapes[0] + crops).tolist())]
        if self.tensors[-1].fill == "zoom":
            shapes[0] = (*shapes[0][:2], *(length // ZOOM for length in shapes[0][2:]))
        sizes = [np.dtype(tensor.dtype).itemsize for tensor in self.tensors]
        read = sum(math.prod(shape) * size for shape, size in zip(shapes, sizes, strict=True))
        return read + math.prod(self.output_shape) * self.dtype.itemsize

    @property
    def family(self) -> str:
        """The workloads of a family share a line of the benchmark's summary."""
        first, last = self.tensors[0], self.tensors[-1]
        if self.op == "GridSample":
            is_usual = first.dtype != "uint8" and last.fill == "flow"
            space = "image" if len(first.shape) == 4 else "volume"
            kind = f"{8 * self.dtype.itemsize}-bit {space}, flow" if is_usual else "other"
            return f"GridSample {self.attributes['mode']}, {kind}"
        if self.op == "BitwiseXor" and first.shape == last.shape:
            return "BitwiseXor, equal shapes"
        is_long = self.output_shape[-1] >= LONG_ROW
        return f"{self.op}, {'long' if is_long else 'short'} rows"

    def feeds(self) -> dict[str, Array]:
        """The inputs of `model()`. The arrays are shared between workloads: do not change them."""
        return {f"input{i}": _values(tensor, i) for i, tensor in enumerate(self.tensors)}

    def model(self) -> onnx.ModelProto:
        def value(name: str, dtype: Any, shape: Shape) -> onnx.ValueInfoProto:
            code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return onnx.helper.make_tensor_value_info(name, code, shape)

        inputs = [value(f"input{i}", t.dtype, t.shape) for i, t in enumerate(self.tensors)]
        pads = np.array(self.pads, np.int64)
        constants = [onnx.numpy_helper.from_array(pads, "pads")] if self.pads else []
        names = [each.name for each in inputs] + [each.name for each in constants]
        attributes: dict[str, Any] = dict(self.attributes)
        node = onnx.helper.make_node(self.op, names, ["output"], **attributes)
        output = value("output", self.dtype, self.output_shape)
        graph = onnx.helper.make_graph([node], self.name, inputs, [output], constants)
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        return onnx.helper.make_model_gen_version(graph, opset_imports=opsets)


@lru_cache(maxsize=4)
def _values(tensor: Tensor, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    if tensor.fill == "flow":
        return _flow(tensor.shape).astype(tensor.dtype, copy=False)
    if tensor.fill == "zoom":
        return (_flow(tensor.shape) / ZOOM).astype(tensor.dtype, copy=False)
    if tensor.fill == "scatter":
        return (rng.random(tensor.shape, np.float32) * 2 - 1).astype(tensor.dtype, copy=False)
    # Repeating a prime number of values is far quicker than drawing them all, and no row or
    # image repeats its neighbour.
    count = 1_000_003
    if "float" in tensor.dtype:
        return np.resize(rng.normal(size=count).astype(tensor.dtype), tensor.shape)
    return np.resize(rng.integers(0, 2**64, count, np.uint64).astype(tensor.dtype), tensor.shape)


def _flow(shape: Shape) -> Array:
    """The identity, with each coordinate moved by a wave of up to 2.5% of the image."""
    images, *space, rank = shape
    phase, *axes = np.ix_(np.arange(images), *(np.linspace(-1, 1, length) for length in space))
    grid = np.empty(shape, np.float32)
    for i, axis in enumerate(reversed(axes)):
        across = axes[(rank - i) % rank]
        wave = 0.05 * np.sin(3 * across + phase)
        np.add(axis.astype(np.float32), wave.astype(np.float32), out=grid[..., i])
    return grid


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def _pad_workloads() -> Iterator[Workload]:
    image, plane = (16, 64, 256, 256), (0, 0, 3, 3, 0, 0, 3, 3)
    odd, uneven = (16, 64, 255, 255), (0, 0, 1, 2, 0, 0, 2, 2)
    channels_last = (0, 3, 3, 0, 0, 3, 3, 0)
    two_modes = ("constant", "reflect")
    for label, shape, dtype, pads, modes in [
        ("by 3", image, "float32", plane, PAD_MODES),
        ("by 3", image, "float16", plane, PAD_MODES),
        ("by 3", image, "uint8", plane, PAD_MODES),
        ("by 3", (64, *image[1:]), "uint8", plane, two_modes),
        ("by 32", (32, 64, 257, 257), "uint8", (0, 0, 32, 32) * 2, two_modes),
        ("odd rows", (8, *odd[1:]), "float64", uneven, PAD_MODES),
        ("odd rows", odd, "float32", uneven, two_modes),
        ("odd rows", (32, 64, 257, 257), "float16", uneven, two_modes),
        ("odd rows", (64, 64, 257, 257), "uint8", uneven, two_modes),
        ("odd rows", (4, 64, 499, 499), "float32", uneven, two_modes),
        ("odd rows", (8, 64, 499, 499), "float16", uneven, two_modes),
        ("odd rows", (16, 64, 499, 499), "uint8", uneven, two_modes),
        ("small planes", (512, 512, 14, 14), "float32", (0, 0, 1, 1) * 2, two_modes),
        ("small planes", (512, 512, 14, 14), "float16", (0, 0, 1, 1) * 2, two_modes),
        ("small planes", (512, 256, 28, 28), "uint8", (0, 0, 1, 1) * 2, two_modes),
        ("by 64", (16, 64, 128, 128), "float32", (0, 0, 64, 64) * 2, two_modes),
        ("channels-last", (16, 256, 256, 64), "float16", channels_last, two_modes),
        ("channels-last", (32, 1080, 1920, 3), "uint8", channels_last, two_modes),
        ("5-D by 1", (4, 16, 64, 128, 128), "float32", (0, 0, 1, 1, 1) * 2, two_modes),
        ("crop by 3", image, "float32", tuple(-pad for pad in plane), ("constant",)),
        ("crop and pad", image, "float16", (0, 0, -3, 5, 0, 0, 4, -2), ("edge",)),
    ]:
        for mode in modes:
            name = f"{_text(shape)} {dtype} {label}, {mode}"
            yield Workload("Pad", name, (Tensor(shape, dtype),), {"mode": mode}, pads)


def _odd_broadcasts(size: int, row: int) -> list[tuple[str, Shape, Shape]]:
    rows, planes = size // row, size // (61 * row)
    return [
        ("odd rows", (rows, row), (row,)),
        ("odd column", (rows, row), (rows, 1)),
        ("odd outer", (rows, 1), (1, row)),
        ("three axes", (planes, 1, row), (1, 61, row)),
        ("three axes", (planes, 61, 1), (planes, 1, row)),
    ]


def _xor_workloads() -> Iterator[Workload]:
    for dtype in ("uint8", "int16", "int32", "int64"):
        size = XOR_OUTPUT_BYTES // np.dtype(dtype).itemsize
        rows = size // 4096
        for label, a, b in [
            ("same shape", (rows, 4096), (rows, 4096)),
            ("scalar", (rows, 4096), ()),
            ("row", (rows, 4096), (4096,)),
            ("column", (rows, 4096), (rows, 1)),
            ("outer", (rows, 1), (1, 4096)),
            ("mixed", (rows // 64, 1, 64, 256), (1, 16, 1, 256)),
            ("odd same shape", (size // 1001 | 1, 1001), (size // 1001 | 1, 1001)),
            *(pair for row in (257, 1001) for pair in _odd_broadcasts(size, row)),
            ("short rows", (size // 3, 3), (3,)),
            ("short planes", (size // 15, 5, 3), (size // 15, 1, 3)),
        ]:
            name = f"{dtype} {label}: {_text(a)} ^ {_text(b)}"
            yield Workload("BitwiseXor", name, (Tensor(a, dtype), Tensor(b, dtype)))


def _grid_sample_workloads() -> Iterator[Workload]:
    video, features = (16, 3, 1080, 1920), (16, 64, 256, 256)
    modes = ("linear", "nearest", "cubic")
    table: list[tuple[Shape, str, Fill, str, int, tuple[str, ...]]] = [
        # Zeros with align_corners=1 is the one setting that cuDNN has.
        (video, "float32", "flow", "zeros", 1, modes),
        (features, "float32", "flow", "zeros", 1, modes),
        (features, "float32", "flow", "reflection", 0, modes),
        (features, "float32", "scatter", "zeros", 1, modes),
        (video, "float32", "zoom", "zeros", 1, ("linear",)),
        (features, "float32", "zoom", "zeros", 1, ("linear",)),
        (video, "float16", "flow", "zeros", 1, ("linear",)),
        (features, "float16", "flow", "border", 0, modes),
        (video, "bfloat16", "flow", "zeros", 0, ("linear",)),
        (features, "bfloat16", "flow", "border", 0, ("linear",)),
        ((8, 256, 128, 128), "float32", "flow", "zeros", 1, modes),
        # No peer has cubic sampling of a volume.
        ((2, 3, 192, 192, 192), "float32", "flow", "zeros", 0, ("linear",)),
        ((2, 8, 128, 128, 128), "float32", "flow", "zeros", 0, ("linear", "nearest")),
        ((4, *video[1:]), "uint8", "flow", "border", 0, modes),
    ]
    for shape, dtype, fill, padding, align_corners, its_modes in table:
        rank = len(shape) - 2
        grid_dtype = dtype if "float" in dtype else "float32"
        tensors = Tensor(shape, dtype), Tensor((shape[0], *shape[2:], rank), grid_dtype, fill)
        for mode in its_modes:
            name = f"{_text(shape)} {dtype} {fill}, {padding}, {mode}"
            attributes: dict[str, str | int] = {
                "mode": mode,
                "padding_mode": padding,
                "align_corners": align_corners,
            }
            yield Workload("GridSample", name, tensors, attributes)


WORKLOADS = (*_pad_workloads(), *_xor_workloads(), *_grid_sample_workloads())
