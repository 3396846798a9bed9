"""What the worker needs of a target."""

from __future__ import annotations

import importlib
import platform
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .wire import NATIVE_TYPES, Tensor, pack, unpack

Feeds = dict[str, Tensor]
CHANGED_INPUT = "changed its input"
# A request's operator, if its nodes may run on any device.
NO_SUBJECT = ""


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
    # Whether the pack is not to run, and the one reply is to have the Runtime's `gaps`.
    asks_gaps: bool = False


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


@dataclass(frozen=True)
class Runtime:
    """`load` and what it returns raise NotImplementedError for what the target says it lacks.

    `prepare` does an operator's one-time work, such as compiling, outside any case's time limit.
    `gaps` says "fallback" or "unsupported" for each of a pack's subjects of which that is certain.
    """

    description: dict[str, Any]
    load: Callable[[Request], Callable[[Feeds], Reply]]
    prepare: Callable[[str], None] = field(default=lambda op: None)
    gaps: Callable[[Request], dict[str, str]] = field(default=lambda request: {})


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


def run_on_arrays(feeds: Feeds, call: Callable[[dict[str, Any]], object], runs: int = 0) -> Reply:
    """The result of `call` on the feeds as arrays, which it must leave as they are.

    With `runs`, its times instead.
    """
    arrays = arrays_of(feeds)
    if runs:
        return timed(runs, lambda: call(arrays))
    reply = reply_of(call(dict(arrays)))
    is_intact = all(pack(arrays[name]) == tensor for name, tensor in feeds.items())
    return reply if is_intact else replace(reply, fault=CHANGED_INPUT)


def timed(runs: int, call: Callable[[], object]) -> Reply:
    """At least three runs after a warm-up, and more for up to two seconds."""
    call()
    seconds: list[float] = []
    while len(seconds) < runs and (len(seconds) < 3 or sum(seconds) < 2):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return Reply(seconds=tuple(seconds))


def reply_of(outputs: object) -> Reply:
    """Whatever a target returned, as tensors or a fault."""
    if not isinstance(outputs, (list, tuple)):
        return Reply(fault=f"returned a {type(outputs).__name__}, not a list with one array")
    for each in outputs:
        if not isinstance(each, (np.ndarray, np.generic)):
            return Reply(fault=f"returned a {type(each).__name__} in place of an array")
    try:
        return Reply(tuple(pack(np.asarray(each)) for each in outputs))
    except (KeyError, TypeError, ValueError, RuntimeError):
        return Reply(fault="returned an array of a type that ONNX lacks")


def failure_of(error: Exception) -> dict[str, Any]:
    """Exceptions go by name, since a target cannot import ours."""
    names = {each.__name__ for each in type(error).__mro__}
    status = "error"
    if "Fallback" in names:
        status = "fallback"
    elif names & {"NotImplementedError", "BackendIsNotSupposedToImplementIt"}:
        status = "unsupported"
    text = f"{type(error).__name__}: {error}"[:4000].encode(errors="replace").decode()
    return {"status": status, "message": text.strip()}
