"""OpenVINO, through its ONNX front end."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from .runtime import (
    CHANGED_INPUT,
    CannotStart,
    Feeds,
    Reply,
    Request,
    Runtime,
    require,
    run_on_arrays,
    timed,
)
from .wire import NATIVE_TYPES, Tensor, pack, unpack

PRELOAD = ("openvino",)
# With this entry the import fails, and OpenVINO takes its telemetry for not installed.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

# OpenVINO has one exception type, so only its words tell a gap from a fault.
_GAP = re.compile(r"unsupported|not supported|n't support|not implemented|only supported", re.I)
_PACKED_TYPES = {
    TensorProto.BFLOAT16: "bf16",
    17: "f8e4m3",
    19: "f8e5m2",
    21: "u4",
    22: "i4",
    23: "f4e2m1",
    24: "f8e8m0",
    25: "u2",
}


def start(settings: dict[str, Any]) -> Runtime:
    ov = require("openvino", "run `pip install --no-deps openvino` there, or use --python")
    core = ov.Core()
    options = {"INFERENCE_PRECISION_HINT": "f32", **settings["options"]}
    device = options.pop("device", "CPU")
    try:
        name = core.get_property(device, "FULL_DEVICE_NAME")
    except RuntimeError as error:
        raise CannotStart(
            f"OpenVINO has no device {device!r}; choose from {', '.join(core.available_devices)}"
        ) from error

    def load(request: Request) -> Callable[[Feeds], Reply]:
        try:
            compiled = core.compile_model(
                core.read_model(request.file or request.model), device, options
            )
        except RuntimeError as error:
            if _GAP.search(str(error)):
                raise NotImplementedError(str(error)) from error
            raise
        inference = compiled.create_infer_request()
        if request.places:
            return lambda feeds: run_on_arrays(request, feeds, partial(_infer_in_place, inference))
        return lambda feeds: _infer(ov, request, compiled, inference, feeds)

    version = ov.get_version().split("-")[0]
    return Runtime(
        {"runtime": "OpenVINO", "version": version, "device": f"{device} ({name})"},
        load,
    )


def _infer_in_place(inference: Any, arrays: dict[str, Any]) -> list[Any]:
    results = inference.infer(list(arrays.values()), share_inputs=True, share_outputs=True)
    return list(results.values())


def _infer(ov: Any, request: Request, compiled: Any, inference: Any, feeds: Feeds) -> Reply:
    # Ports go by position: a node that does nothing is removed, and its input takes another name.
    fed = []
    for number, tensor in enumerate(feeds.values()):
        code, shape, payload = tensor
        value = ov.Tensor(compiled.input(number).get_element_type(), ov.Shape(list(shape)))
        if code == TensorProto.STRING:
            value = ov.Tensor(np.array(payload, str).reshape(shape))
        elif code in NATIVE_TYPES:
            value.data[...] = unpack(tensor)
        else:
            value.data.reshape(-1).view(np.uint8)[:] = np.frombuffer(payload, np.uint8)
        inference.set_input_tensor(number, value)
        fed.append((value, _packed(ov, value)))

    def infer() -> None:
        inference.start_async()
        inference.wait()

    if request.timed_runs:
        return timed(request.timed_runs, infer)
    infer()
    results = map(inference.get_output_tensor, range(len(compiled.outputs)))
    is_intact = all(_packed(ov, value) == before for value, before in fed)
    return Reply(tuple(_packed(ov, each) for each in results), "" if is_intact else CHANGED_INPUT)


def _packed(ov: Any, result: Any) -> Tensor:
    if result.element_type == ov.Type.string:
        return pack(np.array(result.str_data, object).reshape(tuple(result.shape)))
    for code, name in _PACKED_TYPES.items():
        if result.element_type.get_type_name() == name:
            return code, tuple(result.shape), result.data.tobytes()
    return pack(result.data)
