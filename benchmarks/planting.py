"""Copies of the project with mutants in them, and the ordinary commands run there on `host`."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from benchmarks.mutants import Mutant
from harness.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")

ROOT = Path(__file__).parents[1]
_PACKAGES = ("reference", "strategies", "gpu_impl", "harness", "reports")
_FINDING_LINE = re.compile(r"\[[\d.]+ s\] [\w-]+: ")


def _mutated(mutants: Iterable[Mutant]) -> dict[str, str] | None:
    """The files that change. None if an edit does not find its one place."""
    files: dict[str, str] = {}
    for each in mutants:
        source = files.get(each.file) or (ROOT / "gpu_impl" / each.file).read_text(encoding="utf-8")
        if source.count(each.old) != 1:
            return None
        files[each.file] = source.replace(each.old, each.new)
    return files


def fit_together(mutants: Iterable[Mutant]) -> bool:
    return _mutated(mutants) is not None


@dataclass(frozen=True)
class Ended:
    """`seconds` run from the command's start to its first shrunk finding, if it had one."""

    status: int
    text: str
    seconds: float | None


@dataclass(frozen=True)
class Copy:
    folder: Path

    @classmethod
    def planted(cls, mutants: Sequence[Mutant], folder: Path) -> "Copy":
        if (files := _mutated(mutants)) is None:
            raise UsageError(f"{mutants[-1].name} no longer fits its file; update it in mutants.py")
        for package in _PACKAGES:
            shutil.copytree(ROOT / package, folder / package)
        for name, source in files.items():
            (folder / "gpu_impl" / name).write_text(source, encoding="utf-8")
        return cls(folder)

    def run(
        self, command: str, *arguments: object, core: int | None = None, linger: float | None = None
    ) -> Ended:
        """With `linger`, the command is stopped that long after its first new finding."""
        words = ["-m", "harness", command, *arguments]
        words += [] if command == "accept" else ["--target", "host"]
        ended = self.python(
            *words, *(["-j", 1] if core is not None else []), core=core, linger=linger
        )
        if ended.status not in (0, 1) and command != "replay":
            raise UsageError(f"{self.folder.name} does not run: {ended.text[-2000:]}")
        return ended

    def python(self, *words: object, core: int | None = None, linger: float | None = None) -> Ended:
        pinned = [] if core is None else ["taskset", "-c", core]
        own = {"PYTHONUNBUFFERED": "1", "PYTHONPATH": str(self.folder)}
        began, seconds, lines = time.monotonic(), None, []
        with subprocess.Popen(
            list(map(str, [*pinned, sys.executable, *words])),
            cwd=self.folder,
            env={"ONNX_PARITY_CACHE": str(self.folder.parent / "cache"), **os.environ, **own},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            stop = threading.Timer(linger or 0, process.send_signal, [signal.SIGTERM])
            for line in process.stdout or ():
                lines.append(line)
                if seconds is None and _FINDING_LINE.match(line):
                    seconds = time.monotonic() - began
                    if linger is not None:
                        stop.start()
            stop.cancel()
        return Ended(process.returncode, "".join(lines), seconds)


def on_each_core(work: Callable[[T, int], R], items: Iterable[T]) -> list[R]:
    """`work` gets an item, and a core that it has to itself."""
    cores: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def with_core(item: T) -> R:
        core = cores.get()
        try:
            return work(item, core)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        return list(pool.map(with_core, items))
