"""Finding the provider of ONNX Runtime that was asked for, and making sure that it starts."""

from __future__ import annotations

import os
import shutil
import subprocess
from typing import Any

from onnx import TensorProto, helper

from . import ort_webgpu, vulkan
from .runtime import CannotStart, cpu_name, require

CPU = "CPUExecutionProvider"
_CUDA_REMEDY = "install the cuda13 or cuda12 extra (onnxruntime-gpu) on a machine with a GPU"


class Provider:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        wanted = settings["provider"]
        self.is_nvidia = wanted.lower().startswith(("cuda", "tensorrt", "nv"))
        self.is_webgpu = _is_named(ort_webgpu.NAME, wanted)
        self.options: dict[str, str] = settings["options"]
        self.library: str = settings["library"] or ""
        self.package = self.loader_log = ""
        self.remedy = _CUDA_REMEDY if self.is_nvidia else "install a build that has it"
        remedy = f"install the {'webgpu' if self.is_webgpu else 'cpu'} extra, or use --python"
        self.ort = require("onnxruntime", self.remedy if self.is_nvidia else remedy)
        self.ort.disable_telemetry_events()
        self.ort.set_default_logger_severity(3)
        # The Python wrapper catches a provider's error and retries on the CPU. Up to 1.22 no
        # argument turns that off for the load, so its switch is held off.
        held_off = {"_enable_fallback": property(lambda _: False, lambda *_: None)}
        self.session_type = type("Session", (self.ort.InferenceSession,), held_off)
        self.devices: list[Any] = []
        if self.is_webgpu:
            self._set_up_webgpu()
            wanted = ort_webgpu.NAME
        self.name = self._plugin(wanted) if self.library else self._built_in(wanted)
        if self.is_webgpu and settings["is_first"]:
            self.loader_log = vulkan.loader_log(self._try)
        if self.name != CPU or self.options:
            self._try()

    def _set_up_webgpu(self) -> None:
        ort_webgpu.allow_software()
        self.options, self.remedy = {**ort_webgpu.OPTIONS, **self.options}, ort_webgpu.REMEDY
        if not self.library and ort_webgpu.NAME not in self.ort.get_available_providers():
            self.library, self.package = ort_webgpu.library(), ort_webgpu.PACKAGE

    def session(self, model: bytes, options: Any) -> Any:
        """`options` are SessionOptions that name no provider yet."""
        providers = [(self.name, self.options)]
        if self.devices:
            options.add_provider_for_devices(self.devices, self.options)
            providers = []
        return self.session_type(model, options, providers=providers or None)

    def _built_in(self, wanted: str) -> str:
        available: list[str] = self.ort.get_available_providers()
        for name in available:
            if _is_named(name, wanted):
                if self.is_nvidia and hasattr(self.ort, "preload_dlls"):
                    self.ort.preload_dlls()
                return name
        raise CannotStart(
            f"onnxruntime {self.ort.__version__} has no provider {wanted}, only "
            f"{', '.join(available)}; {self.remedy}, or pass --provider-library"
        )

    def _plugin(self, wanted: str) -> str:
        library = self.library
        try:
            self.ort.register_execution_provider_library(wanted, os.path.abspath(library))
        except Exception as error:
            raise CannotStart(
                f"onnxruntime {self.ort.__version__} cannot register {library}: {error}. "
                "It must be a plugin provider's library, and the release 1.23 or later"
            ) from error
        devices = self.ort.get_ep_devices()
        self.devices = [each for each in devices if each.ep_name == wanted][:1]
        if not self.devices:
            names = ", ".join(sorted({each.ep_name for each in devices}))
            raise CannotStart(f"{library} offers no device for {wanted}; there are {names}")
        return wanted

    def _try(self) -> None:
        """ONNX Runtime only warns when a provider fails to load, and goes on without it."""
        value = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1]) for n in ("x", "y")]
        graph = helper.make_graph(
            [helper.make_node("Relu", ["x"], ["y"])], "trial", value[:1], value[1:]
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
        options = self.ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        try:
            session = self.session(model.SerializeToString(), options)
        except Exception as error:
            raise CannotStart(
                f"{self.name} does not start: {error}. Check its options, or {self.remedy}"
            ) from error
        if self.name not in session.get_providers():
            raise CannotStart(f"{self.name} is built in but does not load; {self.remedy}")

    def description(self) -> dict[str, Any]:
        """Fields of a TargetInfo."""
        return {
            "runtime": "ONNX Runtime",
            "version": self.ort.__version__,
            "provider": self.name,
            "device": self._device_name(),
            "optimization": self.settings["optimization"],
            "options": self.options,
            "provider_library": self.library and os.path.abspath(self.library),
            "provider_package": self.package,
            "provider_version": "".join(d.ep_metadata.get("version", "") for d in self.devices),
            **(ort_webgpu.description(self.loader_log) if self.is_webgpu else {}),
        }

    def _device_name(self) -> str:
        if self.devices:
            hardware = self.devices[0].device
            return f"{hardware.vendor} {hardware.type.name}"
        if self.is_nvidia and shutil.which("nvidia-smi"):
            query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
            names = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
            return " or ".join(sorted(set(names)))
        return cpu_name() if self.name == CPU else f"chosen by {self.name}"


def _is_named(provider: str, wanted: str) -> bool:
    return provider.lower() in (wanted.lower(), f"{wanted.lower()}executionprovider")
