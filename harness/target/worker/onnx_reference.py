"""onnx.reference, the evaluator that ships with ONNX."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from .runtime import Feeds, Reply, Request, Runtime, cpu_name, run_on_arrays

PRELOAD = ("onnx.reference.ops",)


def start(settings: dict[str, Any]) -> Runtime:
    description = {"runtime": "onnx.reference", "version": onnx.__version__, "device": cpu_name()}
    return Runtime(description, _load)


def _load(request: Request) -> Callable[[Feeds], Reply]:
    model = request.parsed()
    if max(each.version for each in model.opset_import) > onnx.defs.onnx_opset_version():
        raise NotImplementedError(f"onnx {onnx.__version__} does not know this opset")
    evaluator = ReferenceEvaluator(model)
    return lambda feeds: run_on_arrays(request, feeds, partial(evaluator.run, None))
