"""Naming a target, and the settings that its worker starts with."""

import contextlib
import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from reference.intervals.precision import NARROWER, SHADER_FUNCTIONS, TF32
from reports.record.finding import TargetInfo

# Each name's adapter in the worker, and what it runs.
BUILT_IN = {
    "cupy": ("kernels", "our CUDA kernels on the GPU"),
    "host": ("kernels", "our CUDA sources, built for the CPU; no evidence about a GPU"),
    "ort-cpu": ("ort", "ONNX Runtime's CPU provider"),
    "ort-cuda": ("ort", "ONNX Runtime's CUDA provider"),
    "ort-webgpu": ("ort", "ONNX Runtime's WebGPU provider, on a GPU or on software Vulkan"),
    "onnx-reference": ("onnx_reference", "onnx.reference"),
    "openvino": ("open_vino", "OpenVINO"),
}
OPTIMIZATIONS = ("none", "basic", "extended", "all")
FULL_PRECISION = "full"

_TIMEOUT = 10.0
_LONG_TIMEOUT = 300.0
_MEMORY_MB = 4096
# The adapters for which loading a model costs more than running it.
_PACKING = ("ort", "open_vino")
_PACK_SIZE, _LARGEST_PACK = 48, 64


@dataclass(frozen=True)
class Target:
    name: str
    python: str | None = None
    wrap: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    provider_library: str | None = None
    optimization: str = "all"
    timeout: float | None = None
    memory_mb: int | None = None
    pack: int | None = None
    provider_device: int | None = None
    # Whether it is given huge cases, which need more time and memory.
    is_huge: bool = False
    # The ids of the allowances that the user has declared, if the user has.
    precision: tuple[str, ...] | None = None
    # The user's files of rules, without which a finding of theirs cannot be replayed.
    rules: tuple[str, ...] = ()
    # Whether all that it prints is kept, and not only its errors.
    is_heard: bool = False

    @property
    def adapter(self) -> str:
        if self.name in BUILT_IN:
            return BUILT_IN[self.name][0]
        return "ort" if self.name.startswith("ort:") else "user"

    @property
    def is_ours(self) -> bool:
        """Our kernels are held to the reference's every bit, and to its refusals."""
        return self.adapter == "kernels"

    @property
    def is_gpu_provider(self) -> bool:
        """Any provider of ONNX Runtime but the CPU's is taken to be one."""
        return self.adapter == "ort" and not self.name.lower().startswith(("ort-cpu", "ort:cpu"))

    @property
    def is_on_a_gpu(self) -> bool:
        """There, a worker is slow to start, and more so while others start too."""
        return self.is_gpu_provider or self.name == "cupy"

    @property
    def location(self) -> str:
        """A user's target, named so that a reproducer finds it from any directory."""
        where, _, function = self.name.rpartition(":")
        if self.adapter != "user":
            return ""
        return f"{Path(where).absolute()}:{function}" if where.endswith(".py") else self.name

    @property
    def seconds_per_case(self) -> float:
        return self.timeout or (_LONG_TIMEOUT if self.wrap or self.is_huge else _TIMEOUT)

    @property
    def most_megabytes(self) -> int:
        return self.memory_mb or (_spare_megabytes() if self.is_huge else _MEMORY_MB)

    @property
    def pack_size(self) -> int:
        """The most models that are run as one. A tool's report must be blamed on a single case."""
        return self.pack or (_PACK_SIZE if self.adapter in _PACKING and not self.wrap else 1)

    @property
    def may_run_twice(self) -> bool:
        """Whether a spare worker may start beside the one at work. A user's code may mind."""
        return self.adapter != "user" and not self.wrap

    def command(self) -> list[str]:
        script = Path(__file__).parent / "worker" / "start.py"
        python = self.python or sys.executable
        return [*shlex.split(self.wrap or ""), python, str(script), self.adapter]

    def info(self, description: Mapping[str, Any]) -> TargetInfo:
        """What a record keeps. `description` is what the worker says of its runtime."""
        arguments = tuple(self._arguments())
        asked = TargetInfo(
            self.name, self.adapter, arguments, location=self.location, options=self.options
        )
        info = replace(asked, **description)
        return replace(info, precision=self._precision(info))

    def _precision(self, info: TargetInfo) -> tuple[str, ...]:
        if self.precision is not None:
            return tuple(each for each in self.precision if each != FULL_PRECISION)
        if info.provider == "WebGpuExecutionProvider":
            return (SHADER_FUNCTIONS.id,)
        uses_tf32 = self.options.get("use_tf32", "1").lower() not in ("0", "false")
        return (TF32.id,) if info.provider == "CUDAExecutionProvider" and uses_tf32 else ()

    def worker_settings(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "provider": self.name[len("ort:") :],
            "options": dict(self.options),
            "library": self.provider_library,
            "device": self.provider_device,
            "optimization": self.optimization,
            "wrapped": bool(self.wrap),
            "is_heard": self.is_heard,
        }

    def _arguments(self) -> list[str]:
        """The command-line arguments that name this target."""
        flags = {
            "--target": self.name,
            "--python": self.python,
            "--wrap": self.wrap,
            "--provider-library": self.provider_library,
            "--provider-device": self.provider_device,
            "--optimization": self.optimization if self.optimization != "all" else None,
            "--timeout": self.timeout and f"{self.timeout:g}",
            "--memory-limit": self.memory_mb,
            "--precision": ",".join(self.precision or ()),
        }
        pairs = [(flag, value) for flag, value in flags.items() if value]
        pairs += [("--option", f"{key}={value}") for key, value in self.options.items()]
        pairs += [("--rules", each) for each in self.rules]
        return [str(word) for pair in pairs for word in pair]


@cache
def _spare_megabytes() -> int:
    """Three quarters of the memory that the machine, or our container, has."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError, ValueError):  # There may be no limit.
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits) * 3 // 4 // 2**20


def default_name() -> str:
    has_gpu = any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg"))
    return "cupy" if has_gpu and importlib.util.find_spec("cupy") else "host"


def make_target(name: str | None, options: Iterable[str] = (), **settings: Any) -> Target:
    """A target as the user names it, checked. `settings` are further fields of Target."""
    name = default_name() if name is None else name
    for option in options:
        if "=" not in option:
            raise UsageError(f"--option {option!r} has no value; write it as KEY=VALUE")
    pairs = dict(option.split("=", 1) for option in options)
    target = Target(name.lower() if name.lower() in BUILT_IN else name, options=pairs, **settings)
    _check_name(target.name)
    _check_settings(target)
    return target


def _check_name(name: str) -> None:
    where, _, function = name.rpartition(":")
    if name not in BUILT_IN and not (where and function):
        raise UsageError(
            f"unknown target {name!r}; choose from {', '.join(BUILT_IN)}, ort:PROVIDER, "
            "FILE.py:NAME or MODULE:NAME"
        )
    if where.endswith(".py") and not Path(where).is_file():
        raise UsageError(f"the target's file {where} does not exist; check the path")


def _check_settings(target: Target) -> None:
    if target.optimization not in OPTIMIZATIONS:
        raise UsageError(f"--optimization takes one of {', '.join(OPTIMIZATIONS)}")
    if target.adapter != "ort" and (target.provider_library or target.optimization != "all"):
        raise UsageError("--provider-library and --optimization need an ONNX Runtime target")
    is_plugin = target.provider_library or target.name == "ort-webgpu"
    if target.provider_device is not None and not is_plugin:
        raise UsageError(
            "--provider-device needs --provider-library; ort-cuda takes --option device_id=N"
        )
    if target.options and target.adapter in ("kernels", "onnx_reference"):
        raise UsageError(f"the target {target.name} takes no --option")
    if any(each is not None and not each > 0 for each in (target.timeout, target.memory_mb)):
        raise UsageError("--timeout and --memory-limit must be positive")
    precisions = [*(each.id for each in NARROWER), FULL_PRECISION]
    for name in (each for each in target.precision or () if each not in precisions):
        raise UsageError(f"unknown precision {name!r}; choose from {', '.join(precisions)}")
    if target.pack is not None and not 1 <= target.pack <= _LARGEST_PACK:
        raise UsageError(f"--pack takes a number from 1 to {_LARGEST_PACK}")
    try:
        programs = [*shlex.split(target.wrap or "")[:1], *filter(None, [target.python])]
    except ValueError as error:
        raise UsageError(f"--wrap {target.wrap!r} is not a command: {error}") from error
    for program in programs:
        if not shutil.which(program):
            raise UsageError(f"{program} is not a program that can be run; check its path")
