"""The commands that a report tells its reader to run, in the directory where we run now."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from reports.record.finding import RUNNER, Finding, TargetInfo

_PROGRAM = "onnx-parity"
# Without its flag, such a verdict does not fail a run. A hole is a plain gap to a replay that does
# not try the lower opset at which the case runs.
_FLAGS = {
    "accepted-invalid": ["--strict"],
    "unsupported": ["--require-device"],
    "fallback": ["--require-device"],
    "opset-hole": ["--require-device"],
}


def replay_command(finding: Finding, folder: str) -> str:
    path = f"./{folder}" if folder.startswith("-") else folder
    flags = [*_target_arguments(finding.target), *_FLAGS.get(finding.verdict, [])]
    command = "judge" if finding.target.kind == RUNNER else "replay"
    variables = [f"{name}={_quoted(value)}" for name, value in finding.target.environment.items()]
    return " ".join([*variables, *map(_quoted, [*_program(), command, path, *flags])])


def _program() -> list[str]:
    """An environment that was not activated has its programs off the PATH."""
    own, on_path = Path(sysconfig.get_path("scripts"), _PROGRAM), shutil.which(_PROGRAM)
    if not own.exists():
        return [_PROGRAM] if on_path else [sys.executable, "-m", "harness"]
    return [_PROGRAM] if on_path and own.samefile(on_path) else [str(own)]


def _target_arguments(target: TargetInfo) -> list[str]:
    """A report may be made in another directory than its run, where the target's file is not."""
    given, absolute = (each.rpartition(":")[0] for each in (target.name, target.location))
    is_elsewhere = os.path.isfile(absolute) and not os.path.isfile(given)
    return [
        target.location if is_elsewhere and word == target.name else word
        for word in target.arguments
    ]


def _quoted(word: str) -> str:
    """A terminal acts on a pasted control character, even between quotes, so those are spelled."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelled)}'"
