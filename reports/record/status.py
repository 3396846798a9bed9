"""The one place that turns a record into an exit status. Every report prints what it says.

A run is not green because nothing objected, but only if its accounts add up: each of its cases
passed, is a gap, is under a finding, or was skipped because of one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from reference.cells import Cell
from reports.record import audited, severity
from reports.record.cause import GAPS
from reports.record.finding import Finding
from reports.record.run import Record, Run, is_judged

# Why a case has no verdict: it would repeat a finding's crash or hang, the target is too slow for
# it, or a search's time ended in the middle of its model.
SKIPPED, TOO_SLOW, OUT_OF_TIME = "skipped", "too slow", "out of time"
# The verdict on a result that lies within intervals which are too wide to tell anything.
INCONCLUSIVE = "inconclusive"
SLOWNESS = "the target was too slow for some cases, which were not judged (raise --timeout)"
_FAILING_VERDICTS = ("mismatch", "crash", "timeout", "refused")


@dataclass(frozen=True)
class Conclusion:
    """`failures` are the findings that fail the run, and `objections` the other faults that do.
    `problems` say why a lack of either would prove nothing."""

    status: int
    failures: Sequence[Finding]
    objections: Sequence[str]
    problems: Sequence[str]


def conclude(record: Record) -> Conclusion:
    failures = [each for each in record.new if severity.reaches(each.severity, record.fail_on)]
    objections = [each for run in record.runs for each in run.objections]
    problems = [] if record.is_partial else [f"{name} holds no run" for name in record.absent]
    parts = record.by_target()
    for label, part in parts.items():
        own = _problems(part) + ([] if record.is_partial else _missing_shards(part.runs))
        problems += [f"{each} on {label}" if len(parts) > 1 else each for each in own]
    # That nothing ran is itself reported as findings, but it is no fault that was found.
    is_fault = any(each.verdict not in GAPS or not is_idle(record) for each in failures)
    status = 1 if is_fault or objections else 2 if problems else 0
    return Conclusion(status, failures, objections, list(dict.fromkeys(problems)))


def is_idle(record: Record) -> bool:
    return any(run.needs_device for run in record.runs) and not record.tally.on_device.total()


def _problems(record: Record) -> list[str]:
    """For the record of one target."""
    tally = record.tally
    found = [each for run in record.runs for each in run.problems]
    found += [f"{_name(run)} was cut short" for run in record.runs if not run.is_complete]
    found += [SLOWNESS] if tally.counts[TOO_SLOW] else []
    has_failed = any(tally.verdicts[each] for each in _FAILING_VERDICTS) or tally.counts[SKIPPED]
    if has_failed and not record.findings and all(run.is_complete for run in record.runs):
        found.append("cases failed, and no finding accounts for them")
    found += [f"no huge case of {op} was judged" for op in _without_huge_cases(record)]
    audits = (run for run in record.runs if run.command == "audit" and run.is_complete)
    if any(all(node.status not in audited.JUDGED for node in run.nodes) for run in audits):
        found.append("no node was judged")
    if is_idle(record):
        return [*found, "no defined case ran on the device"]
    outcomes = [(Cell.parse(cell), verdict) for cell, verdict in map(str.split, tally.cells)]
    passed = {cell.op for cell, verdict in outcomes if verdict == "pass"}
    judged = {(c.op, c.type) for c, verdict in outcomes if verdict in ("pass", *_FAILING_VERDICTS)}
    open_ = {(cell.op, cell.type) for cell, verdict in outcomes if verdict == INCONCLUSIVE}
    found += [
        f"each interval of {op} on {t} was too wide to tell" for op, t in sorted(open_ - judged)
    ]
    # An operator with only mild findings may never have got far enough for a grave one.
    mild = [f.op for f in record.new if not severity.reaches(f.severity, record.fail_on)]
    selected = {
        op for run in record.runs for op in run.selection.operators or mild if run.needs_device
    }
    found += [f"no case of {op} passed" for op in mild if op in selected - passed]
    return found + (["no defined case passed"] if record.is_comparison and not passed else [])


def _without_huge_cases(record: Record) -> list[str]:
    """The operators of which a huge case was wanted, and none was judged."""
    wanted = [op for r in record.runs if r.selection.huge_power for op in r.selection.operators]
    judged = {each.op for each in record.huge if is_judged(each.status)}
    every = dict.fromkeys([*wanted, *(each.op for each in record.huge)])
    return [op for op in every if op not in judged]


def _name(run: Run) -> str:
    return f"shard {run.shard}" if run.shard else "the run"


def _missing_shards(runs: Sequence[Run]) -> list[str]:
    present = {tuple(map(int, run.shard.split("/"))) for run in runs if run.shard}
    totals = sorted({total for _, total in present})
    missing = [
        f"{n}/{total}" for total in totals for n in range(1, total + 1) if (n, total) not in present
    ]
    if not missing:
        return []
    shown = ", ".join(missing if len(missing) <= 8 else [*missing[:8], "..."])
    return [f"shards {shown} are missing" if missing[1:] else f"shard {shown} is missing"]
