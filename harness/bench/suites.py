"""Choosing what `onnx-parity bench` measures, and keeping its results."""

import importlib.util
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_impl.guarded import DeviceUnavailable
from harness.bench import kernels, mutation, runtimes, throughput, together
from harness.bench.mutants import MUTANTS
from harness.bench.workloads import WORKLOADS
from harness.console import say
from harness.errors import UsageError
from harness.target.targets import default_name, make_target
from strategies.selection import select

SUITES = ("kernels", "fuzzer", "mutants", "pairs", "groups")


@dataclass(frozen=True)
class Request:
    ops: Sequence[str]
    options: Sequence[str]
    library: str | None
    device: int | None
    match: str
    time: float | None
    seed: Sequence[int] | None
    target: str | None
    python: Sequence[str] | None
    pack: int | None = None


def run(suite: str | None, request: Request, out: Path) -> int:
    if suite not in (None, *SUITES):
        raise UsageError(f"unknown benchmark {suite!r}; choose from {', '.join(SUITES)}")
    if not request.target or suite or request.target == "cupy":
        _refuse_settings(request)
    if request.pack is not None and suite != "mutants":
        raise UsageError("--pack is for `bench mutants`")
    suites = [suite] if suite else _default_suites(request)
    out.mkdir(parents=True, exist_ok=True)
    status = 0
    for name in suites:
        document = _measure(name, request)
        path = out / f"{name}.json"
        path.write_text(json.dumps({"format": 1, **document}, indent=1) + "\n")
        say(f"Written to {path}")
        status = status or int(bool(document.get("missed")))
    return status


def _refuse_settings(request: Request) -> None:
    given = {
        "--python": request.python,
        "--option": request.options,
        "--provider-library": request.library,
        "--provider-device": request.device is not None,
    }
    if flag := next((name for name, value in given.items() if value), None):
        raise UsageError(
            f"{flag} needs the --target to time, other than cupy, and no benchmark's name"
        )


def _default_suites(request: Request) -> list[str]:
    if request.target:
        return ["kernels" if request.target == "cupy" else "runtime"]
    possible = {
        "kernels": default_name() == "cupy",
        "fuzzer": importlib.util.find_spec("onnxruntime"),
    }
    if not any(possible.values()):
        raise UsageError(
            "the kernels' benchmark needs a GPU and the cuda12 or cuda13 extra, and the fuzzer's "
            "needs the cpu extra; `bench mutants` needs neither"
        )
    return [name for name, is_possible in possible.items() if is_possible]


def _measure(suite: str, request: Request) -> dict[str, Any]:
    if suite == "fuzzer":
        return throughput.run(request.time or 60)
    ops = select(request.ops).operators
    mutants = [each for each in MUTANTS if each.op in ops and request.match in each.name]
    workloads = [each for each in WORKLOADS if each.op in ops and request.match in each.name]
    if not (mutants if suite in ("mutants", "pairs", "groups") else workloads):
        raise UsageError(f"nothing has {request.match!r} in its name; shorten --match")
    if suite == "mutants":
        return mutation.run(mutants, request.seed or [1, 2, 3], request.time or 30, request.pack)
    seed, stateless = (request.seed or [1])[0], [m for m in mutants if not m.needs_a_past]
    if suite == "pairs":
        return together.pairs(stateless, seed, request.time or 15)
    if suite == "groups":
        return together.groups(stateless, seed, request.time or 60)
    if suite == "runtime":
        pythons: Sequence[str | None] = request.python or [None]
        plugin = {"provider_library": request.library, "provider_device": request.device}
        targets = [
            make_target(request.target, request.options, python=each, **plugin) for each in pythons
        ]
        return runtimes.run(targets, workloads)
    try:
        return kernels.run(workloads)
    except DeviceUnavailable as error:
        raise UsageError(str(error)) from error
