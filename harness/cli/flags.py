"""The options that the command line and pytest share. Importing this must stay cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

DEFAULT_OUT = Path("parity-out")

HELP = {
    "target": "cupy, host, ort-cpu, ort-cuda, ort:PROVIDER, onnx-reference, openvino, FILE.py:NAME "
    "or MODULE:NAME. Default: cupy where there is a GPU and CuPy, else host.",
    "op": "Pad, GridSample or BitwiseXor. Repeatable.",
    "opset": "N or A-B, within 18-25. Repeatable.",
    "type": "An element type, such as float32. Repeatable.",
    "mode": "A mode, such as wrap or linear. Repeatable.",
    "out": "Where to write the run. An earlier run there is replaced.",
    "python": "Run the target under this interpreter. It needs the runtime, onnx and NumPy.",
    "wrap": "Start the worker under a tool, such as 'valgrind -q' or 'compute-sanitizer'.",
    "option": "KEY=VALUE for the provider, for OpenVINO, or device=NAME for a backend. Repeatable.",
    "provider_library": "The library of a plugin provider for ONNX Runtime.",
    "optimization": "ONNX Runtime's graph optimisation: none, basic, extended or all.",
    "timeout": "Seconds that one case may take. Default: 10, or 300 with a wrapping tool.",
    "memory_limit": "Megabytes that the target may use.",
    "baseline": "Only findings that this file does not list fail the run.",
    "strict": "A result for an invalid case fails the run.",
    "require_device": "An unsupported case or a fallback fails the run.",
    "shrink_time": "Seconds to shrink a failure, and again to explain it. Default: 10, or 120 "
    "with a wrapping tool.",
    "time": "Seconds to search.",
    "cases": "Cases to judge.",
    "seed": "Repeat an earlier search.",
    "shard": "I/N: be the I-th of N searches that share a seed, from 1.",
    "corpus": "A directory that keeps findings across runs. They are replayed first.",
}


@dataclass(frozen=True)
class Flags:
    """As the user gave them."""

    target: str | None = None
    op: Sequence[str] | None = None
    opset: Sequence[str] | None = None
    type: Sequence[str] | None = None
    mode: Sequence[str] | None = None
    python: str | None = None
    wrap: str | None = None
    option: Sequence[str] | None = None
    provider_library: str | None = None
    optimization: str = "all"
    timeout: float | None = None
    memory_limit: int = 4096
    baseline: Path | None = None
    strict: bool = False
    require_device: bool = False
    shrink_time: float | None = None
