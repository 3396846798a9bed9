"""The command line. Commands import their work late, so that --help answers at once."""

import os
import sys
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli.flags import DEFAULT_OUT, HELP, Flags
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.run.options import Options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _flag(name: str, metavar: str | None = None) -> Any:
    return typer.Option(f"--{name.replace('_', '-')}", help=HELP[name], metavar=metavar)


Target = Annotated[str | None, _flag("target", "T")]
Ops = Annotated[list[str] | None, _flag("op", "OP")]
Opsets = Annotated[list[str] | None, _flag("opset", "N|A-B")]
Types = Annotated[list[str] | None, _flag("type", "T")]
Modes = Annotated[list[str] | None, _flag("mode", "M")]
Jobs = Annotated[
    int | None, typer.Option("-j", "--jobs", min=1, help="Parallel workers. Default: all cores.")
]
Out = Annotated[Path, _flag("out", "DIR")]
Python = Annotated[str | None, _flag("python", "INTERPRETER")]
Wrap = Annotated[str | None, _flag("wrap", "COMMAND")]
Option = Annotated[list[str] | None, _flag("option", "KEY=VALUE")]
Library = Annotated[str | None, _flag("provider_library", "FILE")]
Optimization = Annotated[str, _flag("optimization", "LEVEL")]
Timeout = Annotated[float | None, _flag("timeout", "SECONDS")]
Memory = Annotated[int, _flag("memory_limit", "MB")]
Baseline = Annotated[Path | None, _flag("baseline", "FILE")]
Strict = Annotated[bool, _flag("strict")]
RequireDevice = Annotated[bool, _flag("require_device")]
ShrinkTime = Annotated[float | None, _flag("shrink_time", "SECONDS")]


def _options(arguments: dict[str, Any]) -> "Options":
    """Typer wants a parameter for each flag; this picks those of Flags out of a command's."""
    from harness.run.options import parse_options

    names = {each.name for each in fields(Flags)}
    return parse_options(Flags(**{k: v for k, v in arguments.items() if k in names}))


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"onnx-parity {metadata.version('onnx-parity')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Conformance tests and a differential fuzzer for ONNX Pad, GridSample and BitwiseXor.

    Exit status: 0 no new finding, 1 findings, 2 could not run.
    """


@app.command()
def check(
    target: Target = None,
    op: Ops = None,
    opset: Opsets = None,
    type: Types = None,
    mode: Modes = None,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    baseline: Baseline = None,
    strict: Strict = False,
    require_device: RequireDevice = False,
    python: Python = None,
    wrap: Wrap = None,
    option: Option = None,
    provider_library: Library = None,
    optimization: Optimization = Flags.optimization,
    timeout: Timeout = None,
    memory_limit: Memory = Flags.memory_limit,
    shrink_time: ShrinkTime = None,
) -> None:
    """Run the fixed matrix of operators, opsets, types and modes."""
    options = _options(locals())
    from harness.cli import commands

    raise typer.Exit(commands.check(options, jobs or _cores(), out))


@app.command()
def fuzz(
    target: Target = None,
    op: Ops = None,
    opset: Opsets = None,
    type: Types = None,
    mode: Modes = None,
    time: Annotated[float | None, _flag("time", "SECONDS")] = None,
    cases: Annotated[int | None, _flag("cases", "N")] = None,
    seed: Annotated[int | None, _flag("seed", "S")] = None,
    shard: Annotated[str | None, _flag("shard", "I/N")] = None,
    corpus: Annotated[Path | None, _flag("corpus", "DIR")] = None,
    jobs: Jobs = None,
    out: Out = DEFAULT_OUT,
    baseline: Baseline = None,
    strict: Strict = False,
    require_device: RequireDevice = False,
    python: Python = None,
    wrap: Wrap = None,
    option: Option = None,
    provider_library: Library = None,
    optimization: Optimization = Flags.optimization,
    timeout: Timeout = None,
    memory_limit: Memory = Flags.memory_limit,
    shrink_time: ShrinkTime = None,
) -> None:
    """Search for faults, for 60 seconds unless told otherwise."""
    options = _options(locals())
    from harness.cli import commands
    from harness.run.recorder import Heading

    heading = Heading("fuzz", out, seed, shard or "", corpus)
    budget = commands.parse_budget(time, cases)
    raise typer.Exit(commands.fuzz(options, jobs or _cores(), heading, budget))


@app.command()
def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...")],
    target: Target = None,
    out: Annotated[Path | None, _flag("out", "DIR")] = None,
    baseline: Baseline = None,
    strict: Strict = False,
    require_device: RequireDevice = False,
    python: Python = None,
    wrap: Wrap = None,
    option: Option = None,
    provider_library: Library = None,
    optimization: Optimization = Flags.optimization,
    timeout: Timeout = None,
    memory_limit: Memory = Flags.memory_limit,
) -> None:
    """Run findings again, or any folder in ONNX's test-data layout."""
    options = _options(locals())
    from harness.cli import commands

    raise typer.Exit(commands.replay(options, paths, out))


@app.command()
def audit(
    model: Path,
    target: Target = None,
    out: Out = DEFAULT_OUT,
    baseline: Baseline = None,
    strict: Strict = False,
    require_device: RequireDevice = False,
    python: Python = None,
    wrap: Wrap = None,
    option: Option = None,
    provider_library: Library = None,
    optimization: Optimization = Flags.optimization,
    timeout: Timeout = None,
    memory_limit: Memory = Flags.memory_limit,
) -> None:
    """Test a model's Pad, GridSample and BitwiseXor nodes, each as it is configured."""
    options = _options(locals())
    from harness.cli import commands

    raise typer.Exit(commands.audit(options, model, out))


@app.command()
def report(folders: Annotated[list[Path], typer.Argument(metavar="DIR...")], out: Out) -> None:
    """Merge runs, and write their reports."""
    from harness.cli import commands

    raise typer.Exit(commands.report(folders, out))


@app.command()
def accept(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    baseline: Annotated[Path, typer.Option(metavar="FILE", help="The file to make or extend.")],
    drop_fixed: Annotated[
        bool, typer.Option("--drop-fixed", help="Remove the entries that the run found fixed.")
    ] = False,
) -> None:
    """Record a run's findings as known, and its support as expected."""
    from harness.cli import commands

    raise typer.Exit(commands.accept(folder, baseline, drop_fixed=drop_fixed))


@app.command()
def targets(python: Python = None) -> None:
    """List the targets, and say which of them start here."""
    from harness.cli import commands

    raise typer.Exit(commands.targets(python))


@app.command()
def bench(
    suite: Annotated[
        str | None,
        typer.Argument(
            help="kernels, fuzzer or mutants. Default: the kernels where there is a GPU, and the "
            "fuzzer where there is ONNX Runtime."
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Time this runtime on the kernels' workloads.")
    ] = None,
    python: Annotated[
        list[str] | None,
        typer.Option(metavar="INTERPRETER", help="Where the runtime is. Twice: before and after."),
    ] = None,
    option: Option = None,
    op: Ops = None,
    match: Annotated[
        str, typer.Option(metavar="TEXT", help="Only workloads or mutants with this in their name.")
    ] = "",
    time: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=1, help="Default: 60 a contender, or 30 a mutant."),
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(metavar="S", help="For the mutants. Default: 1, 2 and 3.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write JSON.")] = Path(
        "parity-bench"
    ),
) -> None:
    """Measure the kernels, a runtime before and after a change, or the fuzzer."""
    from harness.bench.suites import Request, run

    request = Request(op or [], match, time, seed or [1, 2, 3], target, python or [], option or [])
    raise typer.Exit(run(suite, request, out))


def main() -> None:
    # Parallelism comes from -j, and threads do not survive its forks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="onnx-parity")
    except Exception as error:
        from reference.case import CaseError
        from reports.record.files import FormatError
        from reports.render.text import printable
        from strategies.selection import SelectionError

        if isinstance(error, UsageError | CaseError | FormatError | SelectionError | OSError):
            print(f"error: {printable(str(error))}", file=sys.stderr)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)
