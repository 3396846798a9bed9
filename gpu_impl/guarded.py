"""Running an ONNX node on NumPy arrays, in a way that exposes a kernel's memory faults."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpu_impl.device import Device, DeviceUnavailable
from gpu_impl.host import HostDevice
from gpu_impl.kernel import Array, Attributes, Inputs, Launch, ceil_div
from gpu_impl.ops import OPERATORS

__all__ = ["DeviceUnavailable", "GuardedDevice", "Result", "open_device"]

BAND_BYTES = 256
# NaN in every floating type, so that a stray read shows even when its weight is zero.
INPUT_BAND = 0xFF
# One for each run. They differ in every bit, so a byte that was written cannot match both.
POISONS = (0xA5, 0x5A)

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

    def run(self, op: str, opset: int, inputs: Inputs, attributes: Attributes) -> Result:
        operator = OPERATORS[op]
        dense = [None if array is None else np.asarray(array, order="C") for array in inputs]
        plan = operator.plan_node(opset, dense, attributes, self.wide_indices)
        arrays = [array for array in dense[: operator.device_inputs] if array is not None]
        dtype = arrays[0].dtype
        if plan.launch is None:
            return Result(np.empty(plan.shape, dtype), None)
        self.prepare(op)
        run_twice = _run_between_bands if self.guards else _run_in_exact_buffers
        size = math.prod(plan.shape) * dtype.itemsize
        output, fault = run_twice(self.device, plan.launch, arrays, size)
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


def _place(after: int, size: int, shift: int = 0) -> slice:
    """A region that starts `shift` bytes past an aligned address, with room for two bands."""
    start = (ceil_div(after, BAND_BYTES) + 2) * BAND_BYTES + shift
    return slice(start, start + size)


def _run_between_bands(
    device: Device, launch: Launch, arrays: Sequence[Array], size: int
) -> tuple[Array, str | None]:
    """Both runs share one buffer, so that a case costs one upload and one download."""
    end = 0
    runs = []
    for shifted in (False, True):
        regions = []
        for array in arrays:
            regions.append(_place(end, array.nbytes, shifted * array.itemsize))
            end = regions[-1].stop
        out = _place(end, size)
        end = out.stop
        runs.append((out, regions))

    before = np.full(end + BAND_BYTES, INPUT_BAND, np.uint8)
    for (out, regions), poison in zip(runs, POISONS, strict=True):
        before[out.start - BAND_BYTES : out.stop + BAND_BYTES] = poison
        for region, array in zip(regions, arrays, strict=True):
            before[region] = _bytes_of(array)

    buffer = device.upload(before)
    base = buffer.address
    for out, regions in runs:
        device.launch(launch, base + out.start, *(base + region.start for region in regions))
    after = buffer.download()

    first, second = (after[out].copy() for out, _ in runs)
    for out, _ in runs:
        after[out] = before[out]
    if np.array_equal(before, after):
        return first, _compare_runs(first, second, DEPENDS_ON_ALIGNMENT)
    inputs_intact = all(np.array_equal(before[r], after[r]) for _, regions in runs for r in regions)
    for out, _ in runs:
        banded = slice(out.start - BAND_BYTES, out.stop + BAND_BYTES)
        if not np.array_equal(before[banded], after[banded]):
            return first, WROTE_OUTSIDE
    return first, WROTE_OUTSIDE if inputs_intact else CHANGED_INPUT


def _run_in_exact_buffers(
    device: Device, launch: Launch, arrays: Sequence[Array], size: int
) -> tuple[Array, str | None]:
    originals = [_bytes_of(array) for array in arrays]
    inputs = [device.upload(data) for data in originals]
    outputs = [device.upload(np.full(size, poison, np.uint8)) for poison in POISONS]
    for out in outputs:
        device.launch(launch, out.address, *(buffer.address for buffer in inputs))
    first, second = (out.download() for out in outputs)
    if not all(map(np.array_equal, originals, (buffer.download() for buffer in inputs))):
        return first, CHANGED_INPUT
    return first, _compare_runs(first, second, NOT_REPEATABLE)


def _compare_runs(first: Array, second: Array, otherwise: str) -> str | None:
    differs = first != second
    if not differs.any():
        return None
    in_first, in_second = first[differs] == POISONS[0], second[differs] == POISONS[1]
    # A gap may be in both runs, or open only at one alignment.
    is_gap = (in_first & in_second).any() or (in_first | in_second).all()
    return LEFT_UNWRITTEN if is_gap else otherwise
