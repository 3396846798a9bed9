"""Our own kernels, on the GPU or built for the host."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .runtime import (
    NO_LOADING,
    CannotStart,
    Feeds,
    Reply,
    Request,
    Runtime,
    arrays_of,
    run_on_arrays,
)
from .wire import pack

PRELOAD = ()
_NEWEST_OPSET = 25


def start(settings: dict[str, Any]) -> Runtime:
    # The kernels next to this file are the ones under test, not some other installed copy.
    sys.path.insert(0, str(Path(__file__).parents[3]))
    from gpu_impl import guarded, ops

    sys.path.pop(0)

    def starting(step: Callable[[], Any]) -> Any:
        try:
            return step()
        except guarded.DeviceUnavailable as error:
            raise CannotStart(str(error)) from error

    # Guard bands would hide an overrun from a memory checker.
    device = starting(lambda: guarded.open_device(settings["name"], guards=not settings["wrapped"]))
    return Runtime(
        device.describe(),
        lambda request: _load(device, ops.OPERATORS, request),
        lambda op: starting(lambda: op in ops.OPERATORS and device.prepare(op)),
    )


def _value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _load(device: Any, kernels: Container[str], request: Request) -> Callable[[Feeds], Reply]:
    if request.file:
        raise NotImplementedError(NO_LOADING)
    model = request.parsed()
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    # The harness sends a later opset only if the operator's version is still the same.
    opset = min(opset, _NEWEST_OPSET)
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        attributes = {each.name: _value(each) for each in node.attribute}
        if node.op_type == "Constant":
            constants[node.output[0]] = _constant(attributes)
        elif node.op_type in kernels or node.op_type == "Identity":
            nodes.append((node.op_type, list(node.input), attributes, node.output[0]))
        else:
            raise NotImplementedError(f"there is no kernel for {node.op_type}; ort-cpu has one")

    def compute(arrays: dict[str, Any], faults: list[str]) -> list[Any]:
        values = {**constants, **arrays}
        for op, inputs, attributes, output in nodes:
            if op == "Identity":  # It tells an opset that has a hole from one that is unknown.
                values[output] = values[inputs[0]]
                continue
            operands = [values.get(name) for name in inputs]
            if op == "Div" and (opset < 14 or "float" in values[inputs[0]].dtype.name):
                raise NotImplementedError("our Div is for integers, from opset 14 on")
            result = device.run(op, opset, operands, attributes, once=bool(request.places))
            values[output] = result.output
            faults += filter(None, [result.fault])
        return [values[each.name] for each in model.graph.output]

    def run(feeds: Feeds) -> Reply:
        if request.places:
            return run_on_arrays(request, feeds, lambda arrays: compute(arrays, []))
        faults: list[str] = []
        outputs = compute(arrays_of(feeds), faults)
        return Reply(tuple(map(pack, outputs)), faults[0] if faults else "")

    return run


def _constant(attributes: dict[str, Any]) -> Any:
    ((name, value),) = attributes.items()
    return value if name == "value" else np.array(value, "float32" if "float" in name else None)
