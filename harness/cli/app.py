"""The command line. Commands import their work late, so that --help answers at once."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import harness.deadline  # noqa: F401  (it starts the clock)
from harness.cli.flags import RUNNING, SEARCHING, SELECTING, Flags, Texts, flag
from harness.errors import OUT_OF_MEMORY

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Jobs = Annotated[int | None, Option("-j", "--jobs", min=1, help="Workers. Default: all cores.")]


def command(*shared: str) -> Callable[[Callable[..., None]], None]:
    """Declare a command by its own parameters and the names of the Flags that it takes.

    Its work is the function of the same name in harness.cli.commands.
    """

    def register(declaration: Callable[..., None]) -> None:
        def run(**arguments: Any) -> None:
            flags = Flags(**{name: arguments.pop(name) for name in shared})
            work = getattr(importlib.import_module("harness.cli.commands"), declaration.__name__)
            importlib.import_module("harness.rules").load_rules(flags.rules or ())
            raise typer.Exit(work(flags, **arguments))

        parameters = list(inspect.signature(declaration).parameters.values())
        parameters += [p for p in inspect.signature(Flags).parameters.values() if p.name in shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(declaration.__name__, help=declaration.__doc__)(run)

    return register


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"onnx-parity {metadata.version('onnx-parity')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print it.")] = False,
) -> None:
    """Conformance tests and a differential fuzzer for ONNX operators.

    Exit status: 0 no new finding, 1 findings, 2 could not run.
    """


@command(*SELECTING, "huge", "huge_power", *RUNNING)
def check(jobs: Jobs = None) -> None:
    """Run the fixed matrix of operators, opsets, types and modes."""


@command(*SELECTING, *SEARCHING, *RUNNING)
def fuzz(jobs: Jobs = None) -> None:
    """Search for faults, for 60 seconds unless told otherwise."""


_OF_A_BUILD = ("target", "python", "provider_library")


@command(*SELECTING, *SEARCHING, *(each for each in RUNNING if each not in _OF_A_BUILD))
def compare(
    target: Annotated[Texts, flag("T", "As in check. Once, or once for each build.")] = None,
    python: Annotated[Texts, flag("INTERPRETER", "Once for each build, the oldest first.")] = None,
    provider_library: Annotated[Texts, flag("FILE", "Once, or once for each build.")] = None,
    jobs: Jobs = None,
) -> None:
    """Run the same cases on several builds, and say what each broke and fixed.

    The cases are those of check, or with --time or --cases those of fuzz. Exit status: 1 if a case
    that passes on one build does not on the next, 2 if the comparison proves nothing.
    """


@command(*RUNNING)
def replay(paths: Annotated[list[Path], Argument(metavar="PATH...")]) -> None:
    """Run findings again, or any folder in ONNX's test-data layout."""


@command("op", "graphs", "huge", "time", "shrink_time", *RUNNING)
def audit(
    model: Path,
    inputs: Annotated[Path | None, flag("PATH", "An .npz file, or ONNX test data.")] = None,
    dim: Annotated[Texts, flag("NAME=N", "The length of a free axis. Repeatable.")] = None,
    jobs: Jobs = None,
) -> None:
    """Run a model node by node and in one piece, and say which nodes are wrong.

    Without --op, every covered operator is judged. Inputs that are not given are generated.
    """


@command("op", "opset", "type", "mode", "graphs", "cases", "seed", "rules")
def export(out: Annotated[Path, flag("DIR", "A new or empty folder.")]) -> None:
    """Write check's cases, or so many random ones, for a runner that has no Python."""


@command("out", "baseline", "strict", "require_device", "fail_on", "precision", "rules")
def judge(
    folder: Annotated[Path, Argument(metavar="DIR")],
    name: Annotated[str, flag("TEXT", "What reports and baselines call the runtime.")] = "runner",
) -> None:
    """Judge the actual_N.pb or error.txt that a runner has put beside each exported case."""


@command("fail_on", "rules")
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...")],
    out: Annotated[Path, flag("DIR", "Where to write the merged run.")],
    partial: Annotated[bool, Option("--partial", help="Allow missing shards.")] = False,
) -> None:
    """Merge runs, and write their reports."""


@command("rules")
def accept(
    folder: Annotated[Path, Argument(metavar="DIR")],
    baseline: Annotated[Path, flag("FILE", "The file to make or extend.")],
    drop_fixed: Annotated[bool, Option("--drop-fixed", help="Remove fixed entries.")] = False,
) -> None:
    """Record a run's findings as known, and its support as expected."""


@command("python")
def targets() -> None:
    """List the targets, and say which of them start here."""


@command("op", "rules")
def operators(
    name: Annotated[str, Argument(metavar="[NAME]", show_default=False)] = "",
) -> None:
    """List the operators that are covered, or show the rules and corners of the one named."""


@command("op", "option", "provider_library", "provider_device")
def bench(
    suite: Annotated[str, Argument(metavar="[kernels]", show_default=False)] = "",
    target: Annotated[str, flag("T", "A runtime to time in place of our kernels.")] = "cupy",
    python: Annotated[Texts, flag("INTERPRETER", "Twice: before and after.")] = None,
    match: Annotated[str, flag("TEXT", "Only workloads that have this in their name.")] = "",
    out: Annotated[Path, flag("DIR", "Where to write JSON.")] = Path("parity-bench"),
) -> None:
    """Time our kernels on a GPU, or a runtime before and after a change."""


def main() -> None:
    # Parallelism comes from -j, and threads do not survive its forks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="onnx-parity")
    except MemoryError:
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from harness.cli.options import USER_ERRORS
        from reports.render.text import printable

        if isinstance(error, USER_ERRORS):
            print(f"error: {printable(str(error))}", file=sys.stderr)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)
