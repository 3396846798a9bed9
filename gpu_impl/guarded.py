"""Running an ONNX node on NumPy arrays, in a way that exposes a kernel's memory faults."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpu_impl.device import Device, DeviceUnavailable
from gpu_impl.host import HostDevice
from gpu_impl.kernel import Array, Attributes, Inputs, Launch
from gpu_impl.ops import OPERATORS

__all__ = ["DeviceUnavailable", "GuardedDevice", "Result", "open_device"]

BAND_BYTES = 256
# NaN in every floating type, so that a stray read shows even when its weight is zero.
INPUT_BAND = b"\xff"
# One for each run. They differ in every bit, so a byte that was written cannot match both.
POISONS = (0xA5, 0x5A)
# Orders in which to launch the two runs again. A launch is slower after a pause than after another.
ORDERS = ((0, 1), (1, 0), (0, 0, 1, 1), (1, 1, 0, 0)) * 2

WROTE_OUTSIDE = "wrote outside its output"
CHANGED_INPUT = "changed its input"
LEFT_UNWRITTEN = "left output elements unwritten"
DEPENDS_ON_ALIGNMENT = "result depends on the alignment of its inputs"
NOT_REPEATABLE = "result differs between two runs"


@dataclass(frozen=True)
class Result:
    output: Array
    fault: str | None


@dataclass(frozen=True)
class GuardedDevice:
    """Runs each case twice, and compares the runs. `open_device` explains the options."""

    device: Device
    guards: bool = True
    wide_indices: bool = False

    def describe(self) -> dict[str, str]:
        return self.device.describe()

    def prepare(self, op: str) -> None:
        self.device.prepare(OPERATORS[op].kernels)

    def run(
        self, op: str, opset: int, inputs: Inputs, attributes: Attributes, *, once: bool = False
    ) -> Result:
        """With `once`, there are no guards and no copies, for which huge tensors leave no room."""
        operator = OPERATORS[op]
        dense = [None if array is None else np.asarray(array, order="C") for array in inputs]
        plan = operator.plan_node(opset, dense, attributes, self.wide_indices)
        arrays = [array for array in dense[: operator.device_inputs] if array is not None]
        dtype = arrays[0].dtype
        if plan.launch is None:
            return Result(np.empty(plan.shape, dtype), None)
        self.prepare(op)
        run_twice = _run_between_bands if self.guards else _run_in_exact_buffers
        run = _run_once if once else run_twice
        size = math.prod(plan.shape) * dtype.itemsize
        output, fault = run(self.device, plan.launch, arrays, size)
        return Result(output.view(dtype).reshape(plan.shape), fault)


def open_device(
    name: Literal["host", "cupy"], *, guards: bool = True, wide_indices: bool = False
) -> GuardedDevice:
    """Open the host build or the current GPU.

    Without `guards`, every buffer is an allocation of exactly its size, for a sanitizer to watch.
    With `wide_indices`, every case takes the 64-bit kernels that otherwise need a huge tensor.
    """
    if name == "host":
        return GuardedDevice(HostDevice(), guards, wide_indices)
    try:
        from gpu_impl.gpu import GpuDevice
    except ImportError as error:
        raise DeviceUnavailable(
            f"the GPU needs CuPy and cuda.core: {error}. "
            "Install onnx-parity with the cuda12 or cuda13 extra, to match the driver."
        ) from error
    return GuardedDevice(GpuDevice(pooled=guards), guards, wide_indices)


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


class _Arena:
    """Tensors and their bands, end to end, with a note of what no kernel may change."""

    def __init__(self) -> None:
        self.pieces: list[bytes | memoryview] = []
        self.size = 0
        self.protected: list[tuple[int, bytes | memoryview, str]] = []

    def add_input(self, array: Array, shift: int) -> int:
        return self._add(_bytes_of(array).data, CHANGED_INPUT, INPUT_BAND, shift)

    def add_output(self, size: int, poison: int) -> int:
        return self._add(bytes([poison]) * size, None, bytes([poison]), 0)

    def _add(self, data: bytes | memoryview, fault: str | None, filler: bytes, shift: int) -> int:
        """Place `data` at `shift` bytes past an aligned offset, and return where it starts."""
        self._append(filler * (BAND_BYTES + -self.size % BAND_BYTES + shift), WROTE_OUTSIDE)
        start = self.size
        self._append(data, fault)
        self._append(filler * BAND_BYTES, WROTE_OUTSIDE)
        return start

    def _append(self, piece: bytes | memoryview, fault: str | None) -> None:
        if fault is not None:
            self.protected.append((self.size, piece, fault))
        self.pieces.append(piece)
        self.size += len(piece)


def _run_between_bands(
    device: Device, launch: Launch, arrays: Sequence[Array], size: int
) -> tuple[Array, str | None]:
    """Both runs share one buffer, so that a case costs one upload and one download."""
    arena = _Arena()
    runs = [
        (arena.add_output(size, poison), *(arena.add_input(a, shift * a.itemsize) for a in arrays))
        for shift, poison in enumerate(POISONS)
    ]
    memory = bytearray().join(arena.pieces)
    data = np.frombuffer(memory, np.uint8)
    buffer = device.upload(data)

    def launch_in(order: Sequence[int]) -> None:
        for run in order:
            device.launch(launch, *(buffer.address + start for start in runs[run]))
        buffer.download()

    launch_in((0, 1))
    first, second = (data[out : out + size] for out, *_ in runs)
    output = first.copy()
    for start, piece, fault in arena.protected:
        if not memory.startswith(piece, start):
            return output, fault
    difference = _compare_runs(first, second, DEPENDS_ON_ALIGNMENT)
    if difference != DEPENDS_ON_ALIGNMENT:
        return output, difference
    # A race also makes the two differ. The first results are left out of this test, because a
    # stray read could find poison then and an output now.
    checksums = set()
    for order in ORDERS:
        launch_in(order)
        checksums.add(zlib.crc32(memory))
    return output, DEPENDS_ON_ALIGNMENT if len(checksums) == 1 else NOT_REPEATABLE


def _run_in_exact_buffers(
    device: Device, launch: Launch, arrays: Sequence[Array], size: int
) -> tuple[Array, str | None]:
    copies = [_bytes_of(array).copy() for array in arrays]
    first, second = (np.full(size, poison, np.uint8) for poison in POISONS)
    inputs = [device.upload(data) for data in copies]
    outputs = [device.upload(data) for data in (first, second)]
    for out in outputs:
        device.launch(launch, out.address, *(buffer.address for buffer in inputs))
    for buffer in inputs + outputs:
        buffer.download()
    if not all(map(np.array_equal, copies, map(_bytes_of, arrays))):
        return first, CHANGED_INPUT
    return first, _compare_runs(first, second, NOT_REPEATABLE)


def _run_once(
    device: Device, launch: Launch, arrays: Sequence[Array], size: int
) -> tuple[Array, str | None]:
    output = np.full(size, POISONS[0], np.uint8)
    out, *inputs = map(device.upload, (output, *map(_bytes_of, arrays)))
    device.launch(launch, out.address, *(buffer.address for buffer in inputs))
    for buffer in (out, *inputs):
        buffer.download()
    return output, None


def _compare_runs(first: Array, second: Array, otherwise: str) -> str | None:
    differs = first != second
    if not differs.any():
        return None
    in_first, in_second = first[differs] == POISONS[0], second[differs] == POISONS[1]
    # A gap may be in both runs, or open only at one alignment.
    is_gap = (in_first & in_second).any() or (in_first | in_second).all()
    return LEFT_UNWRITTEN if is_gap else otherwise
