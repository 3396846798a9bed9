"""Each option, declared once for the command line and pytest. Importing this must stay cheap."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

DEFAULT_OUT = Path("parity-out")


def flag(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


_TARGETS = (
    "cupy, host, ort-cpu, ort-cuda, ort-webgpu, ort:PROVIDER, onnx-reference, openvino, "
    "FILE.py:NAME or MODULE:NAME. Default: cupy where there is a GPU and CuPy, else host."
)
_OP = (
    "An operator, a group that `onnx-parity operators` lists, or all. Repeatable. Default: Pad, "
    "GridSample and BitwiseXor."
)
_GRAPHS = Option(
    "--graphs/--no-graphs",
    help="Also grow graphs around each operator; a group in --op implies it. In audit, also run "
    "the model in stretches of 64 nodes.",
)
_HUGE = Option("--huge", help="Test tensors past 2^31 elements, or far more of a model's outputs.")
_TIMEOUT = "Default: 10, or 300 under a tool or with --huge."
_MEMORY_LIMIT = "What the target may use. Default: 4096, or with --huge 3/4 of the machine's."
_SHRINK_TIME = (
    "To shrink a failure, and again to diagnose it. Default: 10, 30 with --huge, 120 under a tool."
)
_PACK = (
    "Put up to N cases in one model. Default: 48 for ONNX Runtime and OpenVINO, and else 1, which "
    "runs each alone."
)
_STRICT = Option("--strict/--no-strict", help="A result for an invalid case fails the run.")
_DEVICE = Option(
    "--require-device/--no-require-device", help="An unsupported case or a fallback fails the run."
)
_VERBOSE = Option("--verbose", "-v", help="Show each finding in full, and all counts.")
_FAIL_ON = (
    "The mildest severity that fails the run: wrong, crash, extreme, imprecise, refusal or gap. "
    "Default: gap, so every new finding does."
)
_PRECISION = (
    "Narrower arithmetic that the target may use: tf32, 16-bit-sums, float64-as-float32, "
    "shader-functions, or full for none. Repeatable. Default: tf32 for ort-cuda unless use_tf32=0, "
    "shader-functions for ort-webgpu, and else full."
)
_OPTIMIZATION = "none, basic, extended or all. Default: all."
Texts = list[str] | None


@dataclass(frozen=True)
class Flags:
    """As the user gave them, or the settings do. pytest's have the prefix `--parity-`."""

    target: Annotated[str | None, flag("T", _TARGETS)] = None
    op: Annotated[Texts, flag("NAME", _OP)] = None
    opset: Annotated[Texts, flag("N|A-B", "Default: 18-25. Repeatable.")] = None
    type: Annotated[Texts, flag("T", "An element type, such as float32. Repeatable.")] = None
    mode: Annotated[Texts, flag("M", "A mode, such as wrap or linear. Repeatable.")] = None
    graphs: Annotated[bool, _GRAPHS] = False
    huge: Annotated[bool, _HUGE] = False
    huge_power: Annotated[int | None, flag("N", "With --huge, go past 2^N. Default: 31.")] = None
    time: Annotated[float | None, flag("SECONDS", "Seconds in all, shrinking included.")] = None
    cases: Annotated[int | None, flag("N", "Cases to judge.")] = None
    seed: Annotated[int | None, flag("S", "Repeat an earlier search.")] = None
    shard: Annotated[str | None, flag("I/N", "Be the I-th of N searches with one seed.")] = None
    corpus: Annotated[Path | None, flag("DIR", "Keep findings here, and replay them first.")] = None
    out: Annotated[Path | None, flag("DIR", "Write the run here. Earlier findings are kept.")] = (
        None
    )
    baseline: Annotated[Path | None, flag("FILE", "Findings that do not fail the run.")] = None
    fail_on: Annotated[str, flag("LEVEL", _FAIL_ON)] = "gap"
    strict: Annotated[bool, _STRICT] = False
    require_device: Annotated[bool, _DEVICE] = False
    python: Annotated[str | None, flag("INTERPRETER", "Run the target under this Python.")] = None
    wrap: Annotated[str | None, flag("COMMAND", "Run it under a tool, such as valgrind.")] = None
    option: Annotated[Texts, flag("KEY=VALUE", "For the provider or backend. Repeatable.")] = None
    provider_library: Annotated[str | None, flag("FILE", "An ONNX Runtime plugin.")] = None
    provider_device: Annotated[int | None, flag("N", "The plugin's device. Default: 0.")] = None
    optimization: Annotated[str | None, flag("LEVEL", _OPTIMIZATION)] = None
    precision: Annotated[Texts, flag("NAME", _PRECISION)] = None
    timeout: Annotated[float | None, flag("SECONDS", _TIMEOUT)] = None
    memory_limit: Annotated[int | None, flag("MB", _MEMORY_LIMIT)] = None
    pack: Annotated[int | None, flag("N", _PACK)] = None
    shrink_time: Annotated[float | None, flag("SECONDS", _SHRINK_TIME)] = None
    rules: Annotated[Texts, flag("FILE.py", "Operators of your own. Repeatable.")] = None
    verbose: Annotated[bool, _VERBOSE] = False


SELECTING = ("op", "opset", "type", "mode", "graphs", "pack", "shrink_time")
SEARCHING = ("time", "cases", "seed", "shard", "corpus")
RUNNING = (
    *("target", "out", "baseline", "strict", "require_device", "python", "wrap", "option"),
    *("provider_library", "provider_device", "optimization", "timeout", "memory_limit", "fail_on"),
    *("precision", "rules", "verbose"),
)
