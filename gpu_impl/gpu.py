"""Running the kernels through CuPy. Importing this module needs CuPy and cuda.core."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
import numpy as np

from gpu_impl import nvrtc
from gpu_impl.device import DeviceUnavailable
from gpu_impl.kernel import THREADS, Array, Kernel, Launch, Plan


@cache
def _function(kernel: Kernel, device_id: int) -> Any:
    arch = f"sm_{cupy.cuda.Device(device_id).compute_capability}"
    return cupy.RawModule(path=str(nvrtc.cubin(kernel, arch))).get_function(kernel.name)


def _start(launch: Launch, device_id: int, out: int, first: int, second: int = 0) -> None:
    # CuPy passes a NumPy array of one element by value, as a struct.
    params = np.frombuffer(launch.params, f"V{len(launch.params)}")
    function = _function(launch.kernel, device_id)
    function((launch.blocks,), (THREADS,), (out, first, second, params))


def check_arrays(*arrays: Any) -> None:
    for array in arrays:
        if not isinstance(array, cupy.ndarray):
            kind = f"{type(array).__module__}.{type(array).__name__}"
            raise TypeError(f"expected a CuPy array, not {kind}: convert it with cupy.asarray")


def execute(plan: Plan, *arrays: Any) -> Any:
    """Allocate the output and start the kernel, on the current device and stream."""
    device_id = cupy.cuda.runtime.getDevice()
    addresses = []
    for array in arrays:
        memory = array.data
        if array.size and memory.device_id != device_id:
            raise ValueError(f"an input is on GPU {memory.device_id}; the current is {device_id}")
        if memory.ptr % array.itemsize:
            raise ValueError(f"an input's address is not a multiple of {array.itemsize} bytes")
        addresses.append(memory.ptr)
    out = cupy.ndarray(plan.shape, arrays[0].dtype)
    if plan.launch is not None:
        _start(plan.launch, device_id, out.data.ptr, *addresses)
    return out


@dataclass(frozen=True)
class GpuBuffer:
    memory: Any
    data: Array

    @property
    def address(self) -> int:
        return int(self.memory.ptr)

    def download(self) -> None:
        self.memory.copy_to_host(self.data.ctypes.data, self.data.size)


class GpuDevice:
    """The current GPU. Unless `pooled`, each buffer is a cudaMalloc of exactly its size."""

    def __init__(self, pooled: bool) -> None:
        self._pooled = pooled
        try:
            self._id = cupy.cuda.runtime.getDevice()
            self._name = cupy.cuda.runtime.getDeviceProperties(self._id)["name"].decode()
        except RuntimeError as error:
            raise DeviceUnavailable(
                f"CuPy cannot use a GPU: {error}. Check that nvidia-smi lists one, and that the "
                "driver supports the CUDA version of the installed CuPy."
            ) from error

    def describe(self) -> dict[str, str]:
        major, minor = divmod(cupy.cuda.runtime.runtimeGetVersion() // 10, 100)
        return {
            "runtime": "gpu_impl",
            "version": f"CuPy {cupy.__version__}, CUDA {major}.{minor}",
            "device": self._name,
        }

    def prepare(self, kernels: Sequence[Kernel]) -> None:
        """Load one kernel, to show that NVRTC works. Each of the rest compiles on first use."""
        try:
            _function(kernels[0], self._id)
        except Exception as error:  # cuda.core's errors have no public base class
            raise DeviceUnavailable(f"cannot build {kernels[0].name}: {error}") from error

    def upload(self, data: Array) -> GpuBuffer:
        if self._pooled:
            memory = cupy.cuda.alloc(data.size)
        else:
            memory = cupy.cuda.MemoryPointer(cupy.cuda.Memory(data.size), 0)
        memory.copy_from_host_async(data.ctypes.data, data.size)
        return GpuBuffer(memory, data)

    def launch(self, launch: Launch, out: int, first: int, second: int = 0) -> None:
        _start(launch, self._id, out, first, second)
