"""What the GPU and the host build have in common."""

from collections.abc import Sequence
from typing import Protocol

from gpu_impl.kernel import Array, Kernel, Launch


class DeviceUnavailable(RuntimeError):
    """The kernels cannot be built or run here. The message gives the cause and the remedy."""


class Buffer(Protocol):
    @property
    def address(self) -> int:
        """A multiple of 16."""

    def download(self) -> None:
        """Wait for every launch so far, and bring the uploaded array up to date."""


class Device(Protocol):
    def describe(self) -> dict[str, str]: ...

    def prepare(self, kernels: Sequence[Kernel]) -> None:
        """Do any slow compilation of one operator's kernels now."""

    def upload(self, data: Array) -> Buffer:
        """Put an array of bytes on the device. A launch may change the array itself."""

    def launch(self, launch: Launch, out: int, first: int, second: int = 0) -> None: ...
