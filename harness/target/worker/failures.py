"""What it means when a target raises, or when a process that its adapter started dies.

reports/render/templates/run_user.py.jinja has these rules again, as a reproducer stands alone.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import traceback
from collections.abc import Callable, Iterator
from typing import Any

_MOST_TEXT = 4000
_SIGNALS = {each.value: each.name for each in signal.Signals}
# A process gets these for what it did itself. Any other signal may have come from its adapter.
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS")
# Exceptions go by name, since a target cannot import ours.
_CRASHES = {"Crash", "BrokenProcessPool"}
_UNSUPPORTED = {"NotImplementedError", "SkipTest", "BackendIsNotSupposedToImplementIt"}


class Crash(Exception):
    """The runtime died. Any exception of this name means the same."""


def failure_of(error: Exception, *, with_traceback: bool = False) -> dict[str, Any]:
    """Fields of an Outcome. A crash counts even if the adapter went on to raise something else."""
    errors = _chain(error)
    said = [_text(each.stderr) for each in errors if getattr(each, "stderr", None)]  # type: ignore[attr-defined]
    status, message = _fatal(errors) or (_status(error), _describe(error))
    if status == "crash":
        said += [_describe(each) for each in errors if not _describe(each).endswith(message)]
    if status == "error" and with_traceback:
        said.append(_traceback(error))
    return {"status": status, "message": message, "stderr": "\n".join(said)}


def _traceback(error: Exception) -> str:
    """From the first frame that is the user's own."""
    frames, ours = error.__traceback__, (os.path.dirname(__file__), contextlib.__file__)
    while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    return _text("".join(traceback.format_exception(type(error), error, frames)))


def _fatal(errors: list[BaseException]) -> tuple[str, str] | None:
    """The status and message of a crash or a hang, worded as the supervisor words its own."""
    crashes = [each for each in errors if _names(each) & _CRASHES]
    failed = [each for each in errors if isinstance(each, subprocess.CalledProcessError)]
    signals = [_signal_of(each.returncode) for each in failed]
    words = (word for each in crashes for word in re.findall(r"\w+", str(each)))
    signals += [word for word in words if word in _SIGNALS.values()]
    if name := next(filter(None, signals), ""):
        return "crash", f"killed by {name}"
    if crashes:
        return "crash", _describe(crashes[0])
    for each in errors:
        if isinstance(each, subprocess.TimeoutExpired):
            return "timeout", "no answer within the adapter's own timeout"
    return None


def _status(error: BaseException) -> str:
    if "Fallback" in _names(error):
        return "fallback"
    return "unsupported" if _names(error) & _UNSUPPORTED else "error"


def _chain(error: BaseException) -> list[BaseException]:
    """The error, and all that led to it or that it groups."""
    found = [error]
    for each in found:
        members = each.exceptions if "BaseExceptionGroup" in _names(each) else ()  # type: ignore[attr-defined]
        for other in (each.__cause__, each.__context__, *members):
            if other is not None and not any(other is seen for seen in found):
                found.append(other)
    return found


def _names(error: BaseException) -> set[str]:
    return {each.__name__ for each in type(error).__mro__}


def _signal_of(code: int) -> str:
    """The signal that a return code stands for, or "". A shell reports signal N as 128 + N."""
    if code < 0:
        return _SIGNALS.get(-code, f"signal {-code}")
    return _SIGNALS.get(code - 128, "") if code < 128 + 32 else ""


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MOST_TEXT].encode(errors="replace").decode().strip()


def _text(stderr: object) -> str:
    data = stderr if isinstance(stderr, bytes) else str(stderr).encode(errors="replace")
    return data[-_MOST_TEXT:].decode(errors="replace")


@contextlib.contextmanager
def users_code() -> Iterator[None]:
    """Raises Crash if a child dies of a fault meanwhile, whatever the adapter makes of that.

    Many adapters raise an error of their own for any return code, or fail only when they miss the
    runner's output. So the calls by which Python learns a child's fate are wrapped.
    """
    codes: list[int] = []

    def noting(method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(process: subprocess.Popen[Any], *arguments: Any, **options: Any) -> Any:
            was_running = process.returncode is None
            code = method(process, *arguments, **options)
            if was_running and code is not None:
                codes.append(code)
            return code

        return noted

    def noted_system(command: Any) -> int:
        status = system(command)
        codes.append(os.waitstatus_to_exitcode(status))
        return status

    popen: Any = subprocess.Popen
    wait, poll, system = popen.wait, popen.poll, os.system
    popen.wait, popen.poll, os.system = noting(wait), noting(poll), noted_system
    try:
        yield
    except Exception as error:
        # This is ONNX Runtime's class. Its built-in target reads the error's words instead.
        if "NotImplemented" in _names(error):
            raise NotImplementedError(str(error)) from error
        raise
    finally:
        popen.wait, popen.poll, os.system = wait, poll, system
        if faults := [name for name in map(_signal_of, codes) if name in _FAULTS]:
            raise Crash(f"killed by {faults[0]}")
