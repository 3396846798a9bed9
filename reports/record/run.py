"""What one or more runs did and found."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from reference.cells import Cell
from reports.record import severity
from reports.record.audited import AuditedNode
from reports.record.builds import COMPARE, Origin
from reports.record.cause import GAPS
from reports.record.evidence import Evidence
from reports.record.files import converted
from reports.record.finding import Finding, TargetInfo

FORMAT = 3
NOT_RUN = "not run"
# Begins the counts that are named "error OP TYPE PERCENT".
ERROR = "error"
# Each is followed by the name of a pattern, whose graphs the optimiser rewrote or did not.
FIRED, UNCHANGED = "fired", "unchanged"


@dataclass(frozen=True)
class Tally:
    """Counts that add up across jobs and runs. docs/formats.md says what each one counts."""

    verdicts: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    on_device: Counter[str] = field(default_factory=Counter)
    cells: Counter[str] = field(default_factory=Counter)
    supported: Counter[str] = field(default_factory=Counter)
    reached: Counter[str] = field(default_factory=Counter)

    @property
    def cases(self) -> int:
        return self.verdicts.total()

    @property
    def worst_errors(self) -> dict[str, dict[str, int]]:
        """By operator and type: that of any pass, in percent of what its interval allows."""
        found: dict[str, dict[str, int]] = {}
        for name in sorted(self.counts):
            if own := re.fullmatch(rf"{ERROR} (\S+) (\S+) (\d+)", name):
                by_type = found.setdefault(own[1], {})
                by_type[own[2]] = max(by_type.get(own[2], 0), int(own[3]))
        return found

    @property
    def patterns(self) -> dict[str, tuple[int, int]]:
        """By name: how many of a pattern's graphs the optimiser rewrote, and of how many."""
        parts = (each.partition(" ") for each in self.counts)
        names = sorted({name for fate, _, name in parts if fate in (FIRED, UNCHANGED)})
        fired = {name: self.counts[f"{FIRED} {name}"] for name in names}
        return {name: (n, n + self.counts[f"{UNCHANGED} {name}"]) for name, n in fired.items()}

    def add(self, other: "Tally") -> None:
        for each in fields(self):
            getattr(self, each.name).update(getattr(other, each.name))

    def to_json(self) -> dict[str, dict[str, int]]:
        return {each.name: dict(sorted(getattr(self, each.name).items())) for each in fields(self)}


@dataclass(frozen=True)
class Fixed:
    """A baseline entry whose reproducer passes."""

    id: str
    title: str
    reason: str = ""


@dataclass(frozen=True)
class HugeRun:
    """One huge case. `status` is its verdict or NOT_RUN, and `detail` its symptom or the reason."""

    op: str
    what: str
    status: str
    detail: str = ""
    cell: str = ""


def is_judged(status: str) -> bool:
    return status not in (NOT_RUN, *GAPS)


@dataclass(frozen=True)
class Selected:
    """What a run was asked to test. No types or modes means all.

    `left_out` has the operators that were not tested, or only in part, under the reason.
    """

    operators: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    types: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    graphs: bool = False
    left_out: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # If it ran only huge cases, the power of two that they go past.
    huge_power: int = 0


@dataclass(frozen=True)
class Run:
    command: str
    target: TargetInfo
    started: str
    seconds: float = 0
    is_complete: bool = False
    seed: int | None = None
    shard: str = ""
    tally: Tally = field(default_factory=Tally)
    unreached: tuple[str, ...] = ()
    fixed: tuple[Fixed, ...] = ()
    nodes: tuple[AuditedNode, ...] = ()
    # Whether it proves nothing unless a defined case runs on the device.
    needs_device: bool = True
    # Any other reasons why it proves nothing.
    problems: tuple[str, ...] = ()
    # Empty for a run of the user's own cases, and for one that an earlier release stored.
    selection: Selected = field(default_factory=Selected)
    # Kept in a file of its own.
    evidence: Evidence = field(default_factory=Evidence)
    # What tells it from the runs of other builds, in a record of several.
    build: str = ""
    # In a comparison, the cells with a case that passes here and was a gap on the build before,
    # and those with a case that is a gap here and passed there.
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    huge: tuple[HugeRun, ...] = ()
    # Faults that have no finding: a replayed folder's own output that the reference rejects, or
    # nodes of an audited model that are wrong only as a whole.
    objections: tuple[str, ...] = ()
    # Of an audit: the name of its model's file, what it says of its inputs and of the model in one
    # piece, and the nodes that failed only in the second pass.
    model: str = ""
    notes: tuple[str, ...] = ()
    on_generated: tuple[AuditedNode, ...] = ()

    @property
    def label(self) -> str:
        is_plain = self.build in ("", self.target.version)
        return self.target.label if is_plain else f"{self.target.label} ({self.build})"

    @property
    def only_generated(self) -> set[str]:
        """The ids of an audit's findings that no node met on its real inputs."""
        real = {name for node in self.nodes for name in node.findings}
        return {name for node in self.on_generated for name in node.findings} - real

    def to_json(self) -> dict[str, Any]:
        plain = asdict(replace(self, tally=Tally(), evidence=Evidence()))
        del plain["evidence"], plain["problems"]
        return {**plain, "problem": "\n".join(self.problems), "tally": self.tally.to_json()}


def parse_run(document: Mapping[str, Any]) -> Run:
    run = converted({**document, "problems": document.get("problem", "").splitlines()}, Run)
    for key in (*run.tally.cells, *run.tally.supported, *run.gained, *run.lost):
        Cell.parse(key.partition(" ")[0])
    return run


@dataclass(frozen=True)
class Record:
    """`absent` are folders that were to be merged and hold no run. With `is_partial`, missing runs
    are no problem. A new finding that is milder than `fail_on` does not fail the run.

    A record of several builds has `origins`, by the findings' ids.
    """

    runs: tuple[Run, ...]
    findings: tuple[Finding, ...]
    absent: tuple[str, ...] = ()
    is_partial: bool = False
    fail_on: str = severity.GAP
    origins: Mapping[str, Origin] = field(default_factory=dict)

    @property
    def builds(self) -> list[str]:
        return list(dict.fromkeys(run.build for run in self.runs if run.build))

    @property
    def is_comparison(self) -> bool:
        return any(run.command == COMPARE for run in self.runs)

    @property
    def new(self) -> list[Finding]:
        """In a comparison, only a regression is new."""
        unknown = [each for each in self.findings if not each.is_known]
        return [f for f in unknown if not self.is_comparison or self.origins[f.id].is_regression]

    def label_of(self, finding: Finding) -> str:
        """That of the runs which made it."""
        if finding.id not in self.origins:
            return finding.target.label
        build = self.builds[self.origins[finding.id].build]
        return next(run.label for run in self.runs if run.build == build)

    @property
    def known(self) -> list[Finding]:
        return [each for each in self.findings if each.is_known]

    @property
    def fixed(self) -> list[Fixed]:
        """An entry that one shard still met is not fixed."""
        still = {each.id for each in self.known}
        return list({f.id: f for run in self.runs for f in run.fixed if f.id not in still}.values())

    @property
    def tally(self) -> Tally:
        total = Tally()
        for run in self.runs:
            total.add(run.tally)
        return total

    @property
    def unreached(self) -> list[str]:
        reached = self.tally.reached
        return sorted({each for run in self.runs for each in run.unreached if each not in reached})

    @property
    def left_out(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for reason, ops in (each for run in self.runs for each in run.selection.left_out.items()):
            found[reason] = list(dict.fromkeys([*found.get(reason, ()), *ops]))
        return found

    @property
    def never_ran(self) -> list[str]:
        """The selected operators of which no defined case ran on the device."""
        on_device = self.tally.on_device
        selected = dict.fromkeys(op for run in self.runs for op in run.selection.operators)
        return [op for op in selected if not on_device[op]]

    @property
    def evidence(self) -> Evidence:
        return Evidence.joined([run.evidence for run in self.runs])

    @property
    def huge(self) -> list[HugeRun]:
        return [each for run in self.runs for each in run.huge]

    def by_target(self) -> dict[str, "Record"]:
        labels = {each.id: self.label_of(each) for each in self.findings}
        return {
            label: Record(
                tuple(run for run in self.runs if run.label == label),
                tuple(each for each in self.findings if labels[each.id] == label),
                fail_on=self.fail_on,
                origins=self.origins,
            )
            for label in dict.fromkeys(run.label for run in self.runs)
        }

    def summary(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "format": FORMAT,
            "cases": tally.cases,
            "seconds": round(sum(run.seconds for run in self.runs), 3),
            "fail_on": self.fail_on,
            "verdicts": dict(tally.verdicts.most_common()),
            "findings": [
                {
                    "id": each.id,
                    "op": each.op,
                    "target": each.target.name,
                    "verdict": each.verdict,
                    "severity": each.severity,
                    "failing": each.failing,
                    "path": each.path,
                    "known": each.is_known,
                    "flaky": each.is_flaky,
                    **(asdict(self.origins[each.id]) if self.builds else {}),
                }
                for each in self.findings
            ],
            "fixed": [asdict(each) for each in self.fixed],
            "runs": [run.to_json() for run in self.runs],
        }


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """What is new comes first, then what is gravest, then what most cases meet."""

    def place(each: Finding) -> tuple[bool, int, int, str]:
        return each.is_known, severity.rank(each.severity), -each.failing, each.id

    return tuple(sorted(findings, key=place))
