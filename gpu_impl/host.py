"""The .cu files, built by the C++ compiler and run on the CPU over the same launch grid."""

import ctypes
import os
import platform
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_impl import sources
from gpu_impl.cache import cached_file
from gpu_impl.device import DeviceUnavailable
from gpu_impl.kernel import Array, Kernel, Launch

# -O1, because -O2 takes far longer to build than it saves on small cases.
FLAGS = ("-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-shared", "-fPIC")
MAX_BLOCKS = 2**31 - 1
# By `Status` in host.h.
ERRORS = {1: "misaligned address", 2: "the launcher's parameters do not match the kernel's"}
ENTRY_POINT = ctypes.CFUNCTYPE(
    ctypes.c_int, *[ctypes.c_void_p] * 3, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint32
)


class LaunchError(RuntimeError):
    """A launch did something that is an error on a GPU."""


@dataclass(frozen=True)
class HostBuffer:
    data: Array

    @property
    def address(self) -> int:
        return self.data.ctypes.data

    def download(self) -> None:
        """The kernels work on the array itself."""


def marked_paths(source: str) -> list[str]:
    """The branches that a .cu file and its headers mark with TOOK."""
    return sorted(set(re.findall(r"\bTOOK\((\w+)\);", sources.included_text(source))))


class HostDevice:
    def __init__(self) -> None:
        self._compiler = shlex.split(os.environ.get("CXX") or "c++")
        self._flags = [*FLAGS, *shlex.split(os.environ.get("ONNX_PARITY_HOST_FLAGS", ""))]
        self._version = self._compile(["--version"]).partition("\n")[0]
        self._entry_points: dict[str, Callable[..., int]] = {}
        self._path_flags: list[tuple[str, ctypes.c_bool]] = []
        self._launched: set[str] = set()

    def describe(self) -> dict[str, str]:
        return {
            "runtime": f"gpu_impl, built by {self._version}",
            "version": "",
            "device": f"CPU ({platform.machine()}), no GPU",
        }

    def prepare(self, kernels: Sequence[Kernel]) -> None:
        if kernels[0].name in self._entry_points:
            return
        paths = marked_paths(kernels[0].source)
        library = ctypes.CDLL(str(self._build(kernels, paths)))
        self._entry_points |= {k.name: ENTRY_POINT((k.name, library)) for k in kernels}
        self._path_flags += [(p, ctypes.c_bool.in_dll(library, f"took_{p}")) for p in paths]
        # Another device in this process may have loaded the library, and left flags set.
        self.take_paths()

    def upload(self, data: Array) -> HostBuffer:
        return HostBuffer(data)

    def launch(self, launch: Launch, out: int, first: int, second: int = 0) -> None:
        name = launch.kernel.name
        if not 1 <= launch.blocks <= MAX_BLOCKS:
            raise LaunchError(f"{name}: CUDA cannot launch {launch.blocks} blocks")
        self._launched.add(name)
        entry_point = self._entry_points[name]
        if status := entry_point(
            out, first, second, launch.params, len(launch.params), launch.blocks
        ):
            raise LaunchError(f"{name}: {ERRORS[status]}")

    def take_paths(self) -> frozenset[str]:
        """The kernels launched and the marked branches taken since the last call."""
        taken, self._launched = self._launched, set()
        for path, flag in self._path_flags:
            if flag.value:
                taken.add(path)
                flag.value = False
        return frozenset(taken)

    def _build(self, kernels: Sequence[Kernel], paths: Sequence[str]) -> Path:
        source = kernels[0].source
        flags = "".join(f'extern "C" {{ bool took_{path}; }}\n' for path in paths)
        unit = flags + sources.translation_unit(kernels)
        includes = [f"-I{folder}" for folder in sources.INCLUDE_FOLDERS]
        toolchain = [platform.machine(), self._version, *self._compiler, *self._flags]
        return cached_file(
            source.replace(".cu", ".so"),
            [*toolchain, unit, sources.included_text(source)],
            lambda path: self._compile(
                [*self._flags, *includes, "-o", str(path), "-x", "c++", "-"], unit
            ),
        )

    def _compile(self, arguments: Sequence[str], unit: str = "") -> str:
        command = [*self._compiler, *arguments]
        try:
            done = subprocess.run(command, input=unit, capture_output=True, text=True, check=True)
        except OSError as error:
            raise DeviceUnavailable(
                f"cannot start the C++ compiler {command[0]!r}: {error.strerror}. "
                "Install g++ or clang++, or name a compiler in CXX."
            ) from error
        except subprocess.CalledProcessError as error:
            raise DeviceUnavailable(f"{shlex.join(command)} failed:\n{error.stderr}") from error
        return done.stdout
