"""The benchmark of gpu_impl: beside its peers, and beside a device copy as the ceiling."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from gpu_impl.guarded import open_device
from harness.bench.workloads import WORKLOADS, Workload

if TYPE_CHECKING:
    from harness.bench.measure import Measurement

NAME_WIDTH = max(len(workload.name) for workload in WORKLOADS)


def run(workloads: Sequence[Workload]) -> dict[str, Any]:
    """Print a table for each operator, and a summary. Raises DeviceUnavailable without a GPU."""
    ops = list(dict.fromkeys(workload.op for workload in workloads))
    device = open_device("cupy").describe()
    # These import CuPy, which is now known to work.
    from harness.bench.measure import measure, tiny_call_microseconds
    from harness.bench.peers import installed_peers
    from harness.bench.timing import copy_rate

    peers, ceiling = installed_peers(), copy_rate()
    versions = {peer.name: peer.version for peer in peers}
    print(f"{device['device']}; {device['version']}; copy ceiling {ceiling / 1e12:.2f} TB/s")
    print("Peers:", ", ".join(f"{name} {version}" for name, version in versions.items()))
    print("The last slice of each of our outputs is first compared with the reference.")

    results = []
    for op in ops:
        headings = ["ms", "spread", "% of copy", *(f"{name} ms" for name in versions), "speed-up"]
        print("\n" + _row(op, headings, headings))
        print(_row("-" * NAME_WIDTH, ["-" * 7 + ":"] * len(headings), headings))
        for workload in (workload for workload in workloads if workload.op == op):
            results.append(measure(workload, peers))
            cells = _cells(results[-1], list(versions), ceiling)
            print(_row(workload.name, cells, headings), flush=True)

    _print_summary(results, ceiling)
    speedups, tiny_calls = _speedups(results), tiny_call_microseconds(ops)
    print("\nSpeed-up over the fastest peer:")
    for group, figures in speedups.items():
        print(f"  {group}: geometric mean {figures['mean']:.2f}, least {figures['least']:.2f}")
    print("Host time of a tiny call:", ", ".join(f"{k} {v:.1f} µs" for k, v in tiny_calls.items()))

    return {
        **device,
        "peers": versions,
        "copy_bytes_per_second": ceiling,
        "workloads": [_record(result, ceiling) for result in results],
        "speedups": speedups,
        "tiny_call_microseconds": tiny_calls,
    }


def _share_of_copy(result: "Measurement", ceiling: float) -> float:
    return result.workload.bytes_moved / (result.ours.milliseconds / 1e3) / ceiling


def _cells(result: "Measurement", peers: Sequence[str], ceiling: float) -> list[str]:
    return [
        f"{result.ours.milliseconds:.3f}",
        f"{result.ours.spread:.1%}",
        f"{100 * _share_of_copy(result, ceiling):.0f}",
        *(f"{result.peers[p].milliseconds:.3f}" if p in result.peers else "" for p in peers),
        "" if result.speedup is None else f"{result.speedup:.2f}",
    ]


def _row(name: str, cells: Sequence[str], headings: Sequence[str]) -> str:
    padded = [cell.rjust(max(len(h), 8)) for cell, h in zip(cells, headings, strict=True)]
    return f"| {' | '.join([name.ljust(NAME_WIDTH), *padded])} |"


def _print_summary(results: Sequence["Measurement"], ceiling: float) -> None:
    shares = defaultdict(list)
    for result in results:
        shares[result.workload.family].append(100 * _share_of_copy(result, ceiling))
    headings = ["workloads", "least", "median", "most"]
    print("\n" + _row("% of copy", headings, headings))
    print(_row("-" * NAME_WIDTH, ["-" * 7 + ":"] * len(headings), headings))
    for family, values in shares.items():
        figures = [len(values), min(values), statistics.median(values), max(values)]
        print(_row(family, [f"{figure:.0f}" for figure in figures], headings))


def _speedups(results: Sequence["Measurement"]) -> dict[str, dict[str, float]]:
    groups = defaultdict(list)
    for result in results:
        op = result.workload.op
        # GridSample's modes are different amounts of work; Pad's are not.
        group = f"{op} {result.workload.attributes['mode']}" if op == "GridSample" else op
        if result.speedup is not None:
            groups[group].append(result.speedup)
    return {
        group: {"mean": statistics.geometric_mean(values), "least": min(values)}
        for group, values in groups.items()
    }


def _record(result: "Measurement", ceiling: float) -> dict[str, Any]:
    return {
        "op": result.workload.op,
        "name": result.workload.name,
        "family": result.workload.family,
        "bytes": result.workload.bytes_moved,
        "share_of_copy": _share_of_copy(result, ceiling),
        "speedup": result.speedup,
        "ours": asdict(result.ours),
        "peers": {name: asdict(timing) for name, timing in result.peers.items()},
    }
