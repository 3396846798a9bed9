"""A user's function, or an onnx.backend class."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import onnx

from .failures import users_code
from .fresh_memory import bypass_numpys_cache
from .runtime import NO_LOADING, CannotStart, Feeds, Reply, Request, Runtime, run_on_arrays

PRELOAD = ()


def start(settings: dict[str, Any]) -> Runtime:
    bypass_numpys_cache()
    where, _, name = settings["name"].rpartition(":")
    try:
        module = _import(where)
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f" at {frame.filename}:{frame.lineno}" if frame.name == "<module>" else ""
        raise CannotStart(
            f"{where} does not import: {type(error).__name__}: {error}{place}. Mend it, or name "
            "the interpreter that has its dependencies with --python"
        ) from error
    target = getattr(module, name, None)
    description = {"runtime": settings["name"], "version": str(getattr(module, "__version__", ""))}
    if hasattr(target, "prepare"):
        device = settings["options"].get("device", "CPU")
        return _backend(target, device, {**description, "device": device})
    if not callable(target):
        raise CannotStart(
            f"{where} has no function or backend class named {name!r}; define "
            f"`def {name}(model, feeds)` there, returning a list of arrays"
        )

    def load(request: Request) -> Callable[[Feeds], Reply]:
        @users_code()
        def run(feeds: Feeds) -> Reply:
            # Each call gets a model of its own, in case the function changes it.
            try:
                return run_on_arrays(request, feeds, partial(target, request.parsed()))
            except NotImplementedError as error:
                if request.file:  # A function may well have only some operators.
                    raise NotImplementedError(f"{NO_LOADING} ({error})") from error
                raise

        return run

    return Runtime({**description, "device": "chosen by the function"}, load)


def _import(where: str) -> Any:
    if not where.endswith(".py"):
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(where)
    sys.path.insert(0, os.path.dirname(os.path.abspath(where)))
    spec = importlib.util.spec_from_file_location("onnx_parity_target", where)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _backend(backend: Any, device: str, description: dict[str, Any]) -> Runtime:
    if hasattr(backend, "supports_device") and not backend.supports_device(device):
        raise CannotStart(f"the backend does not support {device}; pass --option device=NAME")

    def prepare(model: onnx.ModelProto) -> Any:
        if hasattr(backend, "is_compatible") and not backend.is_compatible(model, device):
            raise NotImplementedError("the backend's is_compatible returned False")
        return backend.prepare(model, device)

    def load(request: Request) -> Callable[[Feeds], Reply]:
        prepared: list[Any] = []

        @users_code()
        def run(feeds: Feeds) -> Reply:
            # Preparing happens here so that its errors are refusals, like those of a function.
            if not prepared:
                prepared.append(prepare(request.parsed()))
            return run_on_arrays(request, feeds, lambda a: prepared[0].run([*a.values()]))

        return run

    return Runtime(description, load)
