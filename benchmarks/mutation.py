"""How fast the ordinary commands find each mutant."""

import shutil
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.mutants import Mutant
from benchmarks.planting import Copy, on_each_core
from harness.console import say
from reference.cells import data_elements
from reports import run_directory
from reports.render import titles

# The search goes on for this long after its first finding, to show whether it reports more.
_LINGER_SECONDS = 4


@dataclass(frozen=True)
class Search:
    """`seconds` run from the command's start to its first shrunk finding. None if it found none."""

    seconds: float | None
    findings: int
    elements: int | None
    titles: tuple[str, ...]


def _search(copy: Copy, core: int, linger: float, command: str, *arguments: object) -> Search:
    # A search would otherwise begin with what the last one found.
    shutil.rmtree(copy.folder / "run", ignore_errors=True)
    seconds = copy.run(command, *arguments, "--out", "run", core=core, linger=linger).seconds
    found = [
        f for f in run_directory.read(copy.folder / "run").findings if f.is_shrunk or f.is_flaky
    ]
    least = min((data_elements(each.case) for each in found), default=None)
    return Search(seconds, len(found), least, tuple(map(titles.heading, found)))


def _is_reproduced(copy: Copy, mended: Copy) -> bool:
    """Whether replay and repro.py fail on the last findings, and pass without the mutant."""
    run = copy.folder / "run"
    for finding in (each for each in run_directory.read(run).findings if each.is_shrunk):
        for each, is_faulty in ((copy, True), (mended, False)):
            ends = (
                each.run("replay", run / finding.path),
                each.python(run / finding.path / "repro.py"),
            )
            if not finding.past or any(bool(end.status) != is_faulty for end in ends):
                return False
    return True


def run(
    mutants: Sequence[Mutant], seeds: Sequence[int], seconds: float, pack: int | None
) -> dict[str, Any]:
    def measure(mutant: Mutant, core: int) -> dict[str, Any]:
        copy = Copy.planted([mutant], Path(scratch) / mutant.name)
        # `check` goes first and so builds the kernels, which is no part of a search's time.
        common = ("--op", mutant.op, "--pack", 1 if pack is None else pack)
        by_check = _search(copy, core, 0, "check", *common).seconds is not None
        fuzz = (*common, "--time", seconds, "--seed")
        searches = [_search(copy, core, _LINGER_SECONDS, "fuzz", *fuzz, seed) for seed in seeds]
        shown = "".join(
            f"{s.seconds:7.1f} s {s.findings:2} {s.elements:7,}" if s.seconds else f"{'missed':>20}"
            for s in searches
        )
        is_found = all(each.seconds for each in searches)
        note = f"  (needs {mutant.needs})" if mutant.needs else ""
        if mutant.needs_a_past and is_found:
            is_found = _is_reproduced(copy, mended)
            note = f"  (needs a past, which replay and repro.py {'run' if is_found else 'MISS'})"
        say(f"{mutant.name:<42}{'found' if by_check else 'missed':<6}{shown}{note}")
        row = {"name": mutant.name, "check": by_check, "found": is_found}
        return {**row, "searches": list(map(asdict, searches))}

    say("For each seed: time to the first finding, findings, input elements of the smallest.")
    say(f"{'mutant':<42}{'check':<6}" + "".join(f"{f'fuzz --seed {s}':>20}" for s in seeds))
    with tempfile.TemporaryDirectory() as scratch:
        mended = Copy.planted([], Path(scratch) / "mended")
        rows = on_each_core(measure, mutants)
    for number, seed in enumerate(seeds):
        times = [row["searches"][number]["seconds"] or float("inf") for row in rows]
        say(f"seed {seed}: median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
    say(f"check finds {sum(row['check'] for row in rows)} of {len(rows)}.")
    missed = [row["name"] for row in rows if not row["found"]]
    return {
        "seeds": list(seeds),
        "seconds": seconds,
        "pack": pack,
        "missed": missed,
        "mutants": rows,
    }
