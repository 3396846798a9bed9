"""What the worker needs of a target."""

from __future__ import annotations

import importlib
import platform
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import huge_tensors
from .wire import NATIVE_TYPES, Tensor, has_broken_text, pack, unpack

Feeds = dict[str, Tensor]
Call = Callable[[dict[str, Any]], object]
CHANGED_INPUT = "changed its input"
# A request's operator, if its nodes may run on any device.
NO_SUBJECT = ""
# Begins the answer to a request for a file, from a target that need not take one.
NO_LOADING = "the target does not take the model in one piece"


class CannotStart(Exception):
    """The message gives the cause and the remedy."""


class Fallback(Exception):
    """The node would run on another device. Any exception of this name means the same."""


@dataclass(frozen=True)
class Request:
    op: str
    model: bytes
    feeds: list[Feeds]
    optimise: bool
    # For a benchmark: how often to run at most, after warming up. Outputs are then not wanted.
    timed_runs: int = 0
    # Whether the model stays loaded, because more feeds for it follow.
    is_continued: bool = False
    # For a pack: the name and operator of each node that must be on the device.
    subjects: Sequence[tuple[str, str]] = ()
    # If the model is not to run: the one of the Runtime's `questions` that the reply answers.
    question: str = ""
    # For a huge case: the shape that each feed repeats to fill, and the flat places of each output
    # that are wanted.
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    places: Sequence[Sequence[int]] = ()
    # Every node's operator, since building its kernels must not count towards the timeout.
    operators: Sequence[str] = ()
    # The path of a whole model, in place of `model`. Its external data lie beside it.
    file: str = ""

    def parsed(self) -> onnx.ModelProto:
        if self.file:
            return onnx.load(self.file, format="protobuf")
        return onnx.load_model_from_string(self.model)


@dataclass(frozen=True)
class Reply:
    """`fault` is wrong behaviour that the outputs do not show. `rewritten` means that the node
    was folded or fused away, so that the output is no evidence about its kernel."""

    outputs: tuple[Tensor, ...] = ()
    fault: str = ""
    rewritten: bool = False
    seconds: tuple[float, ...] = ()
    # Whether `seconds` include any copies between the host and the device.
    is_unbound: bool = False
    # For a huge case: those of the whole outputs.
    shapes: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Runtime:
    """`load` and what it returns raise NotImplementedError for what the target says it lacks.

    `prepare` does an operator's one-time work, such as compiling, outside any case's time limit.

    `questions` are what the target can tell of a model without running it:
    - "gaps": "fallback" or "unsupported" for each of a pack's subjects of which that is certain;
    - "rewrites": whether the optimiser replaces a node, or None if it cannot tell.
    """

    description: dict[str, Any]
    load: Callable[[Request], Callable[[Feeds], Reply]]
    prepare: Callable[[str], None] = field(default=lambda op: None)
    questions: Mapping[str, Callable[[Request], object]] = field(default_factory=dict)


def require(module: str, remedy: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CannotStart(f"{sys.executable} cannot import {module} ({error}); {remedy}") from error


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"CPU ({found[1] if found else platform.machine()})"


def arrays_of(feeds: Feeds) -> dict[str, Any]:
    for tensor in feeds.values():
        if tensor[0] not in NATIVE_TYPES and not _survives_numpy(tensor):
            raise NotImplementedError(
                f"this release of onnx has no array type for code {tensor[0]}"
            )
    return {name: unpack(tensor) for name, tensor in feeds.items()}


def _survives_numpy(tensor: Tensor) -> bool:
    try:
        return pack(unpack(tensor))[0] == tensor[0]
    except (KeyError, TypeError, ValueError, RuntimeError):
        return False


def run_on_arrays(request: Request, feeds: Feeds, call: Call) -> Reply:
    """The result of `call` on the feeds as arrays, which it must leave as they are.

    For a benchmark, its times instead, and for a huge case, samples of it.
    """
    if request.timed_runs:
        arrays = arrays_of(feeds)
        return timed(request.timed_runs, lambda: call(arrays))
    return _sampled(request, arrays_of(feeds), call) if request.places else run_whole(feeds, call)


def run_whole(feeds: Feeds, call: Call) -> Reply:
    arrays = arrays_of(feeds)
    reply = reply_of(call(dict(arrays)))
    is_intact = all(pack(arrays[name]) == tensor for name, tensor in feeds.items())
    return reply if is_intact else replace(reply, fault=CHANGED_INPUT)


def _sampled(request: Request, patterns: dict[str, Any], call: Call) -> Reply:
    """No huge tensor is copied, and only a few of its elements are looked at."""
    arrays = {
        name: huge_tensors.repeated(each, request.shapes[name]) for name, each in patterns.items()
    }
    outputs: Any = call(dict(arrays))
    if fault := _misshapen(outputs):
        return Reply(fault=fault)
    reply = reply_of(list(map(huge_tensors.sample, outputs, request.places)))
    is_intact = all(
        huge_tensors.still_repeats(arrays[name], each) for name, each in patterns.items()
    )
    shapes = tuple(tuple(each.shape) for each in outputs)
    return replace(reply, shapes=shapes, fault=reply.fault if is_intact else CHANGED_INPUT)


def timed(runs: int, call: Callable[[], object]) -> Reply:
    """At least three runs after a warm-up, and more for up to two seconds."""
    call()
    seconds: list[float] = []
    while len(seconds) < runs and (len(seconds) < 3 or sum(seconds) < 2):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return Reply(seconds=tuple(seconds))


def _misshapen(outputs: object) -> str:
    if not isinstance(outputs, (list, tuple)):
        return f"returned a {type(outputs).__name__}, not a list with one array"
    for each in outputs:
        if not isinstance(each, (np.ndarray, np.generic)):
            return f"returned a {type(each).__name__} in place of an array"
    return ""


def reply_of(outputs: Any) -> Reply:
    """Whatever a target returned, as tensors or a fault."""
    if fault := _misshapen(outputs):
        return Reply(fault=fault)
    try:
        arrays = [np.asarray(each) for each in outputs]
        # Such a string is sent as a description, which must not pass even if it is the right text.
        fault = "returned a string that is not UTF-8" if any(map(has_broken_text, arrays)) else ""
        return Reply(tuple(map(pack, arrays)), fault)
    except (KeyError, TypeError, ValueError, RuntimeError):
        return Reply(fault="returned an array of a type that ONNX lacks")
