"""What ONNX Runtime's WebGPU provider needs beyond any other."""

from __future__ import annotations

import os
from typing import Any

from . import vulkan
from .runtime import require

NAME = "WebGpuExecutionProvider"
PACKAGE = "onnxruntime_ep_webgpu"
# Otherwise each session builds the device anew, which takes ten times as long as the rest.
OPTIONS = {"preserveDevice": "1"}
REMEDY = (
    "install Vulkan's loader (libvulkan1) and a driver. With no GPU, set VK_ICD_FILENAMES to the "
    "lvp_icd file of a recent lavapipe, such as conda-forge's mesa-lavapipe"
)
NO_CHOICE = (
    "it picks its adapter by itself, so --provider-device would do nothing. Name one driver in "
    "VK_ICD_FILENAMES, or pass --option powerPreference=low-power"
)
ALLOW_SOFTWARE = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"


def library() -> str:
    return str(require(PACKAGE, "install the webgpu extra").get_library_path())


def allow_software() -> None:
    """Otherwise the plugin offers no device where ONNX Runtime sees no GPU, as in a container."""
    os.environ.setdefault(ALLOW_SOFTWARE, "1")


def description(loader_log: str) -> dict[str, Any]:
    """The provider picks its adapter by itself, whichever device ONNX Runtime gives it."""
    possible = vulkan.used(vulkan.devices(), loader_log)
    return {
        "device": " or ".join(f"{each.name}, driver {each.driver}" for each in possible),
        "is_software": possible[0].is_software,
        "environment": {**vulkan.environment(), ALLOW_SOFTWARE: os.environ[ALLOW_SOFTWARE]},
    }
