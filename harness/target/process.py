"""The worker's processes: starting them, watching them, and keeping what they print."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.target import tools
from harness.target.targets import Target
from harness.target.worker.wire import Channel

_POLL_SECONDS = 0.02
_KEPT_OUTPUT = 4000
_MOST_OUTPUT = 2**22
_LAST_LINES = 12
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "PYTHONUNBUFFERED": "1",
    # glibc then poisons fresh memory, so an unwritten output is wrong, and the same every time.
    "MALLOC_PERTURB_": "165",
    # Threads do not survive a fork, and parallelism comes from -j.
    "OPENBLAS_NUM_THREADS": "1",
}
# glibc hands out the small blocks in its cache without poison. A runtime has its own pool anyway.
_FOR_USERS_CODE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


class Overrun(Exception):
    """The child used too much time or memory."""

    def __init__(self, message: str, *, is_timeout: bool) -> None:
        super().__init__(message)
        self.is_timeout = is_timeout


def ending(code: int) -> str:
    """How a process ended, by its exit code or minus its signal."""
    if code >= 0:
        return f"exited with status {code}"
    names = {each.value: each.name for each in signal.Signals}
    return f"killed by {names.get(-code, f'signal {-code}')}"


class Process:
    """The forking parent and its current child."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.scratch = tempfile.TemporaryDirectory(prefix="onnx-parity-")
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._parent: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        self._spare: tuple[int, Channel] | None = None
        self._child = self._mark = self._read = 0

    @property
    def has_child(self) -> bool:
        return self._channel is not None

    def fork(self) -> None:
        self._child, self._channel = self._forked()

    def fork_spare(self, settings: object) -> None:
        """Let a second child start with these settings, while the first is at work."""
        self._spare = self._forked()
        with contextlib.suppress(OSError):  # Whoever takes it finds that it has died.
            self._spare[1].send(settings)

    def take_spare(self) -> bool:
        """Make the spare the child, if there is one. Its reply to the settings is still to come."""
        if self._spare is not None:
            (self._child, self._channel), self._spare = self._spare, None
        return self.has_child

    def _forked(self) -> tuple[int, Channel]:
        if self._parent is None or self._parent.poll() is not None:
            self._launch()
        ours, theirs = socket.socketpair()
        with theirs:
            child = self._command(b"f", [theirs.fileno()])
        if child is None:
            raise UsageError(
                f"the worker did not start under {self._target.command()[0]}; its interpreter "
                f"needs Python 3.9 or later, NumPy and onnx{self.last_words()}"
            )
        ours.settimeout(_POLL_SECONDS)
        return child, Channel(ours)

    def _launch(self) -> None:
        self._control, theirs = socket.socketpair()
        wrapped = tools.ENVIRONMENT if self._target.wrap else {}
        uncached = _FOR_USERS_CODE if self._target.adapter == "user" else {}
        # Some tools report on stdout.
        keeps_stdout = self._target.wrap or self._target.is_heard
        try:
            with theirs:
                self._parent = subprocess.Popen(
                    self._target.command(),
                    stdin=theirs.fileno(),
                    stdout=self._log if keeps_stdout else subprocess.DEVNULL,
                    stderr=self._log,
                    env={**os.environ, **_ENVIRONMENT, **wrapped, **uncached},
                    start_new_session=True,
                )
        except OSError as error:
            raise UsageError(f"cannot run {self._target.command()[0]}: {error}") from error

    def _command(self, command: bytes, descriptors: list[int]) -> int | None:
        try:
            socket.send_fds(self._control, [command], descriptors)
            reply = self._control.recv(64)
        except OSError:
            return None
        return int(json.loads(reply)) if reply else None

    def send(self, message: object, seconds: float) -> None:
        assert self._channel is not None
        deadline = time.monotonic() + seconds
        self._channel.send(message, lambda: self._watch(deadline, seconds))

    def work_until_reply(self, steps: Iterator[object], seconds: float) -> None:
        """Take steps of our own until they run out, or the child begins to answer or dies."""
        assert self._channel is not None
        deadline, reply = time.monotonic() + seconds, select.poll()
        reply.register(self._channel.link, select.POLLIN)
        watched = time.monotonic()
        try:
            for _ in steps:
                if reply.poll(0):
                    return
                # In a sandbox, reading the child's memory use can take longer than a step.
                if time.monotonic() > watched + _POLL_SECONDS:
                    self._watch(deadline, seconds)
                    watched = time.monotonic()
        except OSError as error:
            # Callers would take it for the child's death.
            raise UsageError(str(error)) from error

    def receive(self, seconds: float) -> Any:
        """Raises Overrun, or EOFError or OSError if the child has died."""
        assert self._channel is not None
        deadline = time.monotonic() + seconds
        return self._channel.receive(lambda: self._watch(deadline, seconds))

    def _watch(self, deadline: float, seconds: float) -> None:
        if time.monotonic() > deadline:
            raise Overrun(f"no answer within {seconds:g} s", is_timeout=True)
        if os.fstat(self._log.fileno()).st_size > _MOST_OUTPUT:
            self.forget_output()
        # An address-space limit would break CUDA and ASan, which reserve terabytes.
        with contextlib.suppress(OSError):
            resident, shared = map(int, Path(f"/proc/{self._child}/statm").read_text().split()[1:3])
            most = self._target.most_megabytes
            if (resident - shared) * os.sysconf("SC_PAGE_SIZE") > most * 2**20:
                raise Overrun(f"used more than {most} MB", is_timeout=False)

    def end_child(self, *, is_dying: bool = False) -> str:
        """Kill the child, or wait for one that is dying, and say how it ended."""
        if self._channel is None:
            return ""
        code = self._command(b"%b%d" % (b"w" if is_dying else b"k", self._child), [])
        self._channel.link.close()
        self._channel = None
        if code is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child, signal.SIGKILL)
            self.end_parent()
            return "the worker's parent process died"
        return ending(code)

    def forget_output(self) -> None:
        self._mark = os.fstat(self._log.fileno()).st_size
        if self._mark > _MOST_OUTPUT:
            self._log.truncate(0)
            self._mark = self._read = 0

    def output(self) -> str:
        """What was printed since `forget_output`: all of it, or its beginning and its end."""
        log, half = self._log.fileno(), _KEPT_OUTPUT // 2
        size = os.fstat(log).st_size
        if size - self._mark <= _KEPT_OUTPUT:
            kept = os.pread(log, _KEPT_OUTPUT, self._mark)
        else:
            kept = os.pread(log, half, self._mark) + b"\n[...]\n" + os.pread(log, half, size - half)
        return kept.decode(errors="replace")

    def unread_output(self) -> str:
        """The whole lines that were printed since the last call."""
        log = self._log.fileno()
        data = os.pread(log, max(os.fstat(log).st_size - self._read, 0), self._read)
        lines = data[: data.rfind(b"\n") + 1]
        self._read += len(lines)
        return lines.decode(errors="replace")

    def last_words(self) -> str:
        """The end of `output`, to follow an error's message. Often only it has the cause."""
        lines = [each for each in _COLOUR.sub("", self.output()).splitlines() if each.strip()]
        return "\n  ".join(["\nIts stderr ends with:", *lines[-_LAST_LINES:]]) if lines else ""

    def end_parent(self) -> None:
        if self._spare is not None:
            self._spare[1].link.close()
            self._spare = None
        if self._parent is not None:
            self._control.close()
            try:
                self._parent.wait(5)
            except subprocess.TimeoutExpired:
                os.killpg(self._parent.pid, signal.SIGKILL)
                self._parent.wait()
            self._parent = None

    def close(self) -> None:
        self.end_child()
        self.end_parent()
        self._log.close()
        self.scratch.cleanup()
