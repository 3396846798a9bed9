"""What one or more runs did and found."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from reference.cells import Cell
from reports.record import identity
from reports.record.cause import VERDICTS
from reports.record.files import FORMAT
from reports.record.finding import Finding, TargetInfo, parse_target_info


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

    def add(self, other: "Tally") -> None:
        for each in fields(self):
            getattr(self, each.name).update(getattr(other, each.name))

    def to_json(self) -> dict[str, dict[str, int]]:
        return {each.name: dict(sorted(getattr(self, each.name).items())) for each in fields(self)}


def parse_tally(document: Mapping[str, Any]) -> Tally:
    counters = (document[each.name].items() for each in fields(Tally))
    tally = Tally(*(Counter({str(key): int(n) for key, n in each}) for each in counters))
    for key in [*tally.cells, *tally.supported]:
        Cell.parse(key.partition(" ")[0])
    return tally


@dataclass(frozen=True)
class Fixed:
    """A baseline entry whose reproducer passes."""

    id: str
    title: str
    reason: str = ""


@dataclass(frozen=True)
class AuditedNode:
    name: str
    op: str
    status: str
    detail: str = ""
    assumptions: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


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

    def to_json(self) -> dict[str, Any]:
        return {**asdict(replace(self, tally=Tally())), "tally": self.tally.to_json()}


def parse_run(document: Mapping[str, Any]) -> Run:
    return Run(
        str(document["command"]),
        parse_target_info(document["target"]),
        str(document["started"]),
        float(document["seconds"]),
        bool(document["is_complete"]),
        None if document["seed"] is None else int(document["seed"]),
        str(document["shard"]),
        parse_tally(document["tally"]),
        tuple(map(str, document["unreached"])),
        tuple(Fixed(**each) for each in document["fixed"]),
        tuple(AuditedNode(**each) for each in document["nodes"]),
        bool(document.get("needs_device", document["command"] != "replay")),
    )


@dataclass(frozen=True)
class Record:
    runs: tuple[Run, ...]
    findings: tuple[Finding, ...]

    @property
    def new(self) -> list[Finding]:
        return [each for each in self.findings if not each.is_known]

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
    def is_idle(self) -> bool:
        return any(run.needs_device for run in self.runs) and not self.tally.on_device.total()

    def by_target(self) -> dict[str, "Record"]:
        return {
            label: Record(
                tuple(run for run in self.runs if run.target.label == label),
                tuple(each for each in self.findings if each.target.label == label),
            )
            for label in dict.fromkeys(run.target.label for run in self.runs)
        }

    def summary(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "format": FORMAT,
            "cases": tally.cases,
            "seconds": round(sum(run.seconds for run in self.runs), 3),
            "verdicts": dict(tally.verdicts.most_common()),
            "findings": [
                {
                    "id": each.id,
                    "op": each.op,
                    "target": each.target.name,
                    "verdict": each.verdict,
                    "path": each.path,
                    "known": each.is_known,
                    "flaky": each.is_flaky,
                }
                for each in self.findings
            ],
            "fixed": [asdict(each) for each in self.fixed],
            "runs": [run.to_json() for run in self.runs],
        }


def merge_records(records: Sequence[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    groups = identity.grouped(each for record in records for each in record.findings)
    runs = tuple(run for each in records for run in each.runs)
    return Record(runs, in_order(map(identity.merged, groups.values())))


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """What is new comes first, and among that what is worst."""
    return tuple(sorted(findings, key=lambda f: (f.is_known, VERDICTS.index(f.verdict), f.id)))
