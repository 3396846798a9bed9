"""Timing a runtime on the kernels' workloads, under one interpreter or several."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any

from harness.bench.workloads import Workload
from harness.console import say
from harness.errors import UsageError
from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.target.targets import Target
from reports.render.wording import describe_target, notice

_RUNS = 15
_MEMORY_MB = 16_384
_UNBOUND = (
    "* The tensors are not bound on the provider's device, so this is not the kernel's time: it "
    "includes any copies to the device and back."
)


def run(targets: Sequence[Target], workloads: Sequence[Workload]) -> dict[str, Any]:
    """The interpreters take turns on each workload, so that a machine's drift meets them alike."""
    if targets[0].is_ours:
        raise UsageError("our kernels are timed on a GPU only, by `onnx-parity bench kernels`")
    with ExitStack() as stack:
        supervisors = [
            stack.enter_context(closing(Supervisor(replace(each, memory_mb=_MEMORY_MB))))
            for each in targets
        ]
        for number, each in enumerate(supervisors, 1):
            say(f"{number}: {describe_target(each.info)}")
            if text := notice(each.info):
                say(text, "yellow")
        say("Median wall time of a run, its spread, and the first's time over the last's.")
        width = max(len(f"{each.op} {each.name}") for each in workloads)
        rows: list[dict[str, Any]] = []
        for workload in workloads:
            model, feeds = workload.model().SerializeToString(), workload.feeds()
            cells = [_cell(each.time(workload.op, model, feeds, _RUNS)) for each in supervisors]
            is_compared = len(cells) > 1 and all("ms" in each for each in cells)
            speedup = cells[0]["ms"] / cells[-1]["ms"] if is_compared else None
            rows.append(
                {"op": workload.op, "name": workload.name, "runs": cells, "speedup": speedup}
            )
            shown = "".join(f"{_text(each):>22}" for each in cells)
            ratio = f"{speedup:>8.2f}x" if speedup else ""
            say(f"{f'{workload.op} {workload.name}':<{width}}{shown}{ratio}")
        if any(cell.get("is_unbound") for row in rows for cell in row["runs"]):
            say(_UNBOUND, "yellow")
        return {"targets": [asdict(each.info) for each in supervisors], "workloads": rows}


def _cell(outcome: Outcome) -> dict[str, Any]:
    if not outcome.seconds:
        return {"status": outcome.status, "message": outcome.message}
    low, median, high = statistics.quantiles(outcome.seconds, n=4)
    figures = {"ms": median * 1e3, "spread": (high - low) / median}
    return {"status": "timed", **figures, "is_unbound": outcome.is_unbound}


def _text(cell: dict[str, Any]) -> str:
    if "ms" not in cell:
        return str(cell["status"])
    return f"{cell['ms']:.3f} ms{'*' if cell['is_unbound'] else ''} {cell['spread']:4.0%}"
