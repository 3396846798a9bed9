"""Keeping the record: events from any number of runners in, a run directory out."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.events import Audited, Event, Found, Gap, Pending, Progress, Started
from harness.run.runner import Options
from reference.cells import Cell
from reports import corpus, run_directory
from reports.record import identity
from reports.record.cause import GAPS
from reports.record.finding import Finding
from reports.record.run import AuditedNode, Fixed, Record, Run, Tally, in_order
from reports.render import wording
from strategies import coverage

_SUMMARY_SECONDS = 5


@dataclass(frozen=True)
class Heading:
    """What kind of run this is, and where it is kept."""

    command: str
    out: Path | None
    seed: int | None = None
    shard: str = ""
    corpus: Path | None = None
    # Whether it ranges over the selection, rather than over cases that the user brought.
    is_search: bool = True
    needs_device: bool = True
    # How many earlier findings a new one may join. pytest has printed their ids, so none may go.
    most_joined: int | None = None


class Recorder:
    def __init__(self, heading: Heading, options: Options) -> None:
        self.heading, self._selection, self._baseline = heading, options.selection, options.baseline
        self.tally = Tally()
        self.findings: dict[str, Finding] = {}
        self._run: Run | None = None
        self._began = self._written = time.monotonic()
        self._groups: identity.Groups = {}
        self._pending: dict[Hashable, str] = {}
        self._by_cause: dict[str, str] = {}
        self._hits: dict[str, Counter[str]] = defaultdict(Counter)
        self._gaps: dict[str, Finding] = {}
        self._passing: set[str] = set()
        self._audited: list[Audited] = []

    @property
    def has_started(self) -> bool:
        return self._run is not None

    def handle(self, runner: Hashable, event: Event) -> Finding | None:
        """Returns the finding, if the event brought one that was not in the record before."""
        match event:
            case Started(target) if self._run is None:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                heading = self.heading
                run = Run(heading.command, target, now, seed=heading.seed, shard=heading.shard)
                self._run = replace(run, needs_device=heading.needs_device)
                if heading.out:
                    run_directory.begin(heading.out, self.record())
            case Progress(tally, hits, passing):
                self.tally.add(tally)
                self._passing.update(passing)
                for key, count in hits.items():
                    cause, _, cell = key.partition(" ")
                    self._hits[cause][cell] += count
                if time.monotonic() > self._written + _SUMMARY_SECONDS:
                    self._write_summary()
            case Pending(finding):
                stale = self._pending.pop(runner, None)
                if finding is not None:
                    name = identity.free_id(
                        replace(finding, id=f"{finding.id}-unshrunk"), self.findings
                    )
                    self._pending[runner] = self._keep(replace(finding, id=name)).id
                self._remove(stale)
            case Found(finding):
                before = set(self.findings)
                stored = self._add(finding, self.heading.most_joined)
                self._remove(self._pending.pop(runner, None))
                if stored.id not in before:
                    if self.heading.corpus:
                        corpus.add(self.heading.corpus, stored)
                    return stored
            case Gap(finding):
                self._gaps.setdefault(finding.op, finding)
            case Audited():
                self._audited.append(event)
        return None

    def _add(self, finding: Finding, most_joined: int | None) -> Finding:
        name, *gone = identity.add(self._groups, finding, most_joined)
        self._by_cause |= {c.key: name for each in self._groups[name] for c in each.causes}
        stored = self._keep(identity.merged(self._groups[name]))
        for each in gone:
            self._remove(each)
        return stored

    def _keep(self, finding: Finding) -> Finding:
        self.findings[finding.id] = finding
        if self.heading.out:
            run_directory.write_finding(self.heading.out / finding.path, finding)
        return finding

    def _remove(self, name: str | None) -> None:
        """The summary never lists a finding whose folder is gone."""
        removed = self.findings.pop(name) if name else None
        self._write_summary()
        if removed and self.heading.out:
            run_directory.remove_finding(self.heading.out / removed.path)

    def _write_summary(self) -> None:
        self._written = time.monotonic()
        if self.heading.out:
            run_directory.write_summary(self.heading.out, self.record())

    def finding_for(self, cause: str) -> Finding:
        return self.findings[self._by_cause[cause]]

    def record(self, run: Run | None = None) -> Record:
        run = run or self._run
        assert run is not None
        cells: dict[str, Counter[str]] = defaultdict(Counter)
        for cause, counts in self._hits.items():
            cells[self._by_cause.get(cause, "")].update(counts)
        findings = (replace(each, cells=dict(cells[each.id])) for each in self.findings.values())
        seconds = round(time.monotonic() - self._began, 3)
        return Record((replace(run, seconds=seconds, tally=self.tally),), in_order(findings))

    def finish(self, *, is_complete: bool) -> Record:
        assert self._run is not None
        if self.heading.is_search:
            for op, finding in self._gaps.items():
                is_failing = any(f.op == op and not f.is_known for f in self.findings.values())
                if not self.tally.on_device[op] and not is_failing:
                    self._add(finding, most_joined=0)
        still = {each.id for each in self.findings.values()}
        fixed = tuple(
            Fixed(entry.id, wording.title(entry.causes), entry.reason)
            for entry in self._baseline.entries
            if entry.id in self._passing and entry.id not in still
        )
        nodes = tuple(map(self._node, self._audited))
        run = replace(self._run, is_complete=is_complete, fixed=fixed, nodes=nodes)
        record = self.record(replace(run, unreached=self._unreached()))
        if self.heading.out:
            run_directory.finish(self.heading.out, record)
        return record

    def _node(self, audited: Audited) -> AuditedNode:
        names = dict.fromkeys(self._by_cause[cause] for cause in audited.causes)
        return replace(audited.node, findings=tuple(names))

    def _unreached(self) -> tuple[str, ...]:
        """Pairs of settings that never ran on the device, in the cells that are not known gaps."""
        if not self.heading.is_search:
            return ()
        outcomes = [key.split(" ") for key in self.tally.cells]
        gaps = {Cell.parse(c) for c, verdict in outcomes if verdict in GAPS}
        gaps -= {Cell.parse(c) for c, verdict in outcomes if verdict in ("pass", "mismatch")}
        selection = self._selection
        labels = (
            coverage.label(op, pair)
            for op in selection.operators
            for pair in coverage.reachable(
                op, [cell for cell in selection.cells if cell.op == op and cell not in gaps]
            )
        )
        return tuple(each for each in labels if each not in self.tally.reached)

    def exit_status(self, record: Record) -> int:
        """0 for no new finding, 1 for findings, and 2 if the run proves nothing."""
        if (
            self.heading.is_search
            and record.is_idle
            and all(each.verdict in GAPS for each in record.new)
        ):
            return 2
        if record.new:
            return 1
        return 0 if record.runs[0].is_complete else 2
