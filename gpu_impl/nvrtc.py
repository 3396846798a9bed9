"""Compiling a kernel for the GPU.

CuPy's own compiler flushes subnormals whatever it is told, so cuda.core builds the cubin.
"""

from pathlib import Path

from cuda.bindings.nvrtc import nvrtcVersion
from cuda.core import Program, ProgramOptions

from gpu_impl import sources
from gpu_impl.cache import cached_file
from gpu_impl.kernel import Kernel

OPTIONS = {
    "std": "c++17",
    # A fused multiply-add or a flushed subnormal would change the bits of a result.
    "fma": False,
    "ftz": False,
    # Older versions of NVRTC take a generic lambda for a host function.
    "device_as_default_execution_space": True,
}


def cubin(kernel: Kernel, arch: str) -> Path:
    """The kernel's machine code for an architecture such as "sm_90"."""
    unit = sources.translation_unit([kernel])

    def build(path: Path) -> None:
        folders = [str(folder) for folder in sources.INCLUDE_FOLDERS]
        options = ProgramOptions(arch=arch, include_path=folders, **OPTIONS)
        path.write_bytes(Program(unit, "c++", options).compile("cubin").code)

    toolchain = [str(nvrtcVersion()[1:]), arch, str(OPTIONS)]
    ingredients = [*toolchain, unit, sources.included_text(kernel.source)]
    return cached_file(f"{kernel.name}.cubin", ingredients, build)
