"""The command line. Commands import their work late, so that --help answers at once."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Collection
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import harness.deadline  # noqa: F401  (it starts the clock)
from harness.cli.flags import RUNNING, SEARCHING, SELECTING, Flags, Texts, flag
from harness.cli.settings import read_settings
from harness.errors import OUT_OF_MEMORY

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Jobs = Annotated[int | None, Option("-j", "--jobs", min=1, help="Workers. Default: all cores.")]


def command(*shared: str, ignores: Collection[str] = ()) -> Callable[[Callable[..., None]], None]:
    """Declare a command by its own parameters and the names of the Flags that it takes.

    Its work is the function of the same name in harness.cli.commands. It `ignores` those of the
    common settings that would mean something else to it.
    """

    def register(declaration: Callable[..., None]) -> None:
        def run(**arguments: Any) -> None:
            settings = read_settings(declaration.__name__, arguments, ignores)
            used = settings.beside(arguments)
            if notice := settings.notice(used):
                importlib.import_module("harness.console").say(notice)
            arguments |= used
            given = {name: arguments.pop(name) for name in shared}
            flags = Flags(**{name: value for name, value in given.items() if value is not None})
            work = getattr(importlib.import_module("harness.cli.commands"), declaration.__name__)
            importlib.import_module("harness.rules").load_rules(flags.rules or ())
            raise typer.Exit(work(flags, **arguments))

        own = inspect.signature(declaration).parameters.values()
        # Without a default, a flag that was given can be told from one that was not.
        common = (x for x in inspect.signature(Flags).parameters.values() if x.name in shared)
        parameters = [*own, *(each.replace(default=None) for each in common)]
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

    Exit status: 0 passed, 1 failed, 2 incomplete or could not run. The flags of check and fuzz can
    also be set in pyproject.toml, under [tool.onnx-parity].
    """


@command(*SELECTING, "huge", "huge_power", *RUNNING)
def check(jobs: Jobs = None) -> None:
    """Run the fixed matrix of operators, opsets, types and modes."""


@command(*SELECTING, *SEARCHING, *RUNNING)
def fuzz(jobs: Jobs = None) -> None:
    """Search for faults, for 60 seconds unless told otherwise."""


_OF_A_BUILD = ("target", "python", "provider_library")


@command(
    *SELECTING,
    *SEARCHING,
    *(each for each in RUNNING if each not in _OF_A_BUILD),
    ignores=SEARCHING,
)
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


@command(*RUNNING, ignores=["out"])
def replay(paths: Annotated[list[Path], Argument(metavar="PATH...")]) -> None:
    """Run findings again, or any folder in ONNX's test-data layout.

    Without --target, a finding of a built-in target runs on that.
    """


@command("op", "graphs", "huge", "time", "shrink_time", *RUNNING, ignores=["op", "time"])
def audit(
    model: Path,
    inputs: Annotated[Path | None, flag("PATH", "An .npz file, or ONNX test data.")] = None,
    dim: Annotated[Texts, flag("NAME=N", "The length of a free axis. Repeatable.")] = None,
    jobs: Jobs = None,
) -> None:
    """Run a model node by node and in one piece, and say which nodes are wrong.

    Without --op, every covered operator is judged. Inputs that are not given are generated.
    """


@command("op", "opset", "type", "mode", "graphs", "cases", "seed", "rules", ignores=SEARCHING)
def export(out: Annotated[Path, flag("DIR", "A new or empty folder.")]) -> None:
    """Write check's cases, or so many random ones, for a runner that has no Python."""


@command("out", "baseline", "strict", "require_device", "fail_on", "precision", "rules", "verbose")
def judge(
    folder: Annotated[Path, Argument(metavar="DIR")],
    name: Annotated[str, flag("TEXT", "What reports and baselines call the runtime.")] = "runner",
) -> None:
    """Judge the actual_N.pb or error.txt that a runner has put beside each exported case."""


@command("fail_on", "rules", "verbose")
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...")],
    out: Annotated[Path, flag("DIR", "Where to write the merged run.")],
    partial: Annotated[bool, Option("--partial", help="Allow missing shards.")] = False,
) -> None:
    """Merge runs, and write their reports."""


@command("rules")
def accept(
    folder: Annotated[Path, Argument(metavar="RUN|FINDING")],
    baseline: Annotated[Path | None, flag("FILE", "The file to make or extend.")] = None,
    reason: Annotated[str, flag("TEXT", "Why it is accepted.")] = "",
    drop_fixed: Annotated[bool, Option("--drop-fixed", help="Remove fixed entries.")] = False,
) -> None:
    """Record one finding, or all of a run, as known, and the run's support as expected."""


@command("python")
def targets() -> None:
    """List the targets, and say which of them start here."""


@command("op", "rules", ignores=["op"])
def operators(
    name: Annotated[str, Argument(metavar="[NAME]", show_default=False)] = "",
) -> None:
    """List the operators that are covered, or show the rules and corners of the one named."""


@command("op", "option", "provider_library", "provider_device", ignores=["op", *RUNNING])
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
