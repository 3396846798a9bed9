"""How fast the ordinary commands find each mutant, in a copy of the project on `host`."""

import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from harness.bench.mutants import Mutant
from harness.console import say
from harness.errors import UsageError
from reference.cells import data_elements
from reports import run_directory

_PACKAGES = ("reference", "strategies", "gpu_impl", "harness", "reports")
_FINDING_LINE = re.compile(r"\[[\d.]+ s\] [\w-]+: ")
# The search goes on for this long after its first finding, to show whether it reports more.
_LINGER_SECONDS = 4


@dataclass(frozen=True)
class Search:
    """`seconds` run from the command's start to its first shrunk finding. None if it found none."""

    seconds: float | None
    findings: int
    elements: int | None


def plant(mutant: Mutant, folder: Path) -> None:
    """Copy the project to `folder`, with the mutant in it. `python -m harness` there runs it."""
    for package in _PACKAGES:
        shutil.copytree(Path(__file__).parents[2] / package, folder / package)
    path = folder / "gpu_impl" / mutant.file
    source = path.read_text(encoding="utf-8")
    if source.count(mutant.old) != 1:
        raise UsageError(f"{mutant.name} no longer fits {mutant.file}; update it in mutants.py")
    path.write_text(source.replace(mutant.old, mutant.new), encoding="utf-8")


def _search(folder: Path, core: int, linger: float, *arguments: object) -> Search:
    words = ["taskset", "-c", core, sys.executable, "-m", "harness", *arguments]
    words += ["--target", "host", "-j", 1, "--out", "run"]
    began, seconds = time.monotonic(), None
    with subprocess.Popen(
        list(map(str, words)),
        cwd=folder,
        env={"ONNX_PARITY_CACHE": str(folder / "cache"), **os.environ, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        stop, lines = threading.Timer(linger, process.send_signal, [signal.SIGTERM]), []
        for line in process.stdout or ():
            lines.append(line)
            if seconds is None and _FINDING_LINE.match(line):
                seconds = time.monotonic() - began
                stop.start()
        stop.cancel()
    if process.returncode not in (0, 1):
        raise UsageError(f"the mutant in {folder.name} does not run: {''.join(lines[-20:])}")
    found = [
        each
        for each in run_directory.read(folder / "run").findings
        if each.is_shrunk or each.is_flaky
    ]
    sizes = [data_elements(each.case) for each in found]
    return Search(seconds, len(found), min(sizes, default=None))


def _measure(mutant: Mutant, seeds: Sequence[int], seconds: float, core: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / mutant.name
        plant(mutant, folder)
        # `check` goes first and so builds the kernels, which is no part of a search's time.
        by_check = _search(folder, core, 0, "check", "--op", mutant.op).seconds is not None
        fuzz = ("fuzz", "--op", mutant.op, "--time", seconds, "--seed")
        searches = [_search(folder, core, _LINGER_SECONDS, *fuzz, seed) for seed in seeds]
    shown = "".join(
        f"{s.seconds:7.1f} s {s.findings:2} {s.elements:7,}" if s.seconds else f"{'missed':>20}"
        for s in searches
    )
    need = f"  (needs {mutant.needs})" if mutant.needs else ""
    say(f"{mutant.name:<42}{'found' if by_check else 'missed':<6}{shown}{need}")
    return {"name": mutant.name, "check": by_check, "searches": list(map(asdict, searches))}


def run(mutants: Sequence[Mutant], seeds: Sequence[int], seconds: float) -> dict[str, Any]:
    """Each search has one core to itself."""
    cores: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def measure(mutant: Mutant) -> dict[str, Any]:
        core = cores.get()
        try:
            return _measure(mutant, seeds, seconds, core)
        finally:
            cores.put(core)

    say("For each seed: time to the first finding, findings, input elements of the smallest.")
    say(f"{'mutant':<42}{'check':<6}" + "".join(f"{f'fuzz --seed {s}':>20}" for s in seeds))
    with ThreadPoolExecutor(cores.qsize()) as pool:
        rows = list(pool.map(measure, mutants))
    missed = [row["name"] for row in rows if any(s["seconds"] is None for s in row["searches"])]
    for number, seed in enumerate(seeds):
        times = [row["searches"][number]["seconds"] or float("inf") for row in rows]
        say(f"seed {seed}: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
    say(f"check finds {sum(row['check'] for row in rows)} of {len(rows)}.")
    return {"seeds": list(seeds), "seconds": seconds, "missed": missed, "mutants": rows}
