"""How fast `fuzz --op OP` finds each planted fault on one core."""

import argparse
import math
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted.catalogue import FAULTS
from benchmarks.planting import ROOT, Copy, on_each_core
from reference.cells import data_elements
from reference.graph.parsing import read_graph
from reference.graph.structure import graph_of
from reports import run_directory

# The search goes on for this long after its first finding, to show whether it reports more.
_LINGER_SECONDS = 2
_FINDING_LINE = re.compile(r"^\[([\d.]+) s\] [\w-]+: ", re.MULTILINE)


@dataclass(frozen=True)
class Search:
    """`seconds` run from the command's start, and `reported` are those on the finding's line."""

    name: str
    seconds: float = math.inf
    reported: float = math.inf
    findings: int = 0
    elements: int = 0
    # The fewest in a finding, and those of the fault's witness.
    nodes: tuple[int, int] = (0, 0)
    error: str = ""


def _search(fault, core, seed, seconds):
    words = ["--target", fault.target, "--op", fault.op, "--seed", seed, "--time", seconds]
    words += ["--graphs"] if fault.is_rewrite else []
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        ended = Copy(ROOT).python(
            "-m",
            "harness",
            "fuzz",
            "-j",
            1,
            "--out",
            out,
            *words,
            core=core,
            linger=_LINGER_SECONDS,
        )
        if ended.seconds is None:
            error = f"status {ended.status}: {' '.join(ended.text.split())[-200:]}"
            return Search(fault.name, error=error if ended.status else "")
        found = [f for f in run_directory.read(out).findings if f.is_shrunk or f.is_flaky]
    if not found:
        return Search(fault.name)
    elements = min(data_elements(f.case) for f in found)
    reported = float(_FINDING_LINE.search(ended.text)[1])
    nodes = min(len(graph_of(f.case).nodes) for f in found), len(read_graph(*fault.witness()).nodes)
    return Search(fault.name, ended.seconds, reported, len(found), elements, nodes)


def _row(search):
    if search.error:
        return f"{search.name:<52}did not run, {search.error}"
    if search.seconds == math.inf:
        return f"{search.name:<52}{'missed':>10}"
    nodes = "{} of {}".format(*search.nodes)
    times = f"{search.seconds:8.1f} s{search.reported:8.1f} s"
    return f"{search.name:<52}{times}{search.findings:10}{search.elements:10,}{nodes:>10}"


def _summary(searches):
    ran = [each for each in searches if not each.error]
    if len(ran) < len(searches):
        yield f"Did not run: {len(searches) - len(ran)} of {len(searches)}."
    if ran:
        seconds = statistics.median(each.seconds for each in ran)
        reported = statistics.median(each.reported for each in ran)
        yield f"Median: {seconds:.1f} s from the start, {reported:.1f} s as reported."
        missed = [each.name for each in ran if each.seconds == math.inf]
        yield f"Missed: {len(missed)} of {len(ran)}. {' '.join(missed)}".rstrip()
        most = max(ran, key=lambda each: each.findings)
        yield f"Most findings: {most.findings}, for {most.name}."


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME|OP", help="by default, every fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time", type=float, default=30, help="seconds for each search")
    arguments = parser.parse_args()
    names = set(arguments.names)
    if unknown := names - set(FAULTS) - {each.op for each in FAULTS.values()}:
        parser.error(f"no fault has the name or operator {', '.join(sorted(unknown))}")

    def measure(fault, core):
        search = _search(fault, core, arguments.seed, arguments.time)
        print(_row(search), flush=True)
        return search

    columns = ("from start", "reported", "findings", "elements", "nodes")
    print(f"{'fault':<52}", *(f"{each:>10}" for each in columns), sep="")
    chosen = [each for each in FAULTS.values() if not names or {each.name, each.op} & names]
    searches = on_each_core(measure, chosen)
    print(*_summary(searches), sep="\n")
    return int(any(each.seconds == math.inf for each in searches))


if __name__ == "__main__":
    sys.exit(main())
