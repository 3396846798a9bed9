"""Keeping the record: events from any number of runners in, a run directory out."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.run.events import Audited, Event, Found, Gap, Progress, Started, Suspected
from harness.run.options import Options
from harness.verdict.judge import GAPS
from reference.cells import Cell
from reports import corpus, run_directory
from reports.record.finding import Finding, is_same_finding, merged
from reports.record.run import AuditedNode, Fixed, Record, Run, Tally, in_order, place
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

    @property
    def is_search(self) -> bool:
        """Whether it ranges over the matrix, rather than over cases that the user brought."""
        return self.command not in ("replay", "audit")


class Recorder:
    def __init__(self, heading: Heading, options: Options) -> None:
        self.heading, self._options = heading, options
        self.tally = Tally()
        self.findings: dict[str, Finding] = {}
        self._run: Run | None = None
        self._began = self._written = time.monotonic()
        self._suspects: dict[Hashable, str] = {}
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
                self._run = Run(
                    heading.command, target, now, seed=heading.seed, shard=heading.shard
                )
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
            case Suspected(finding):
                stale = self._suspects.pop(runner, None)
                if finding is not None:
                    named = replace(finding, id=f"{finding.id}-unshrunk")
                    self._suspects[runner] = self._store(named, merge=False).id
                self._remove(stale)
            case Found(finding):
                before = set(self.findings)
                stored = self._store(finding, merge=self.heading.command != "replay")
                self._remove(self._suspects.pop(runner, None))
                stored = self._join_twins(stored)
                if stored.id not in before:
                    if self.heading.corpus:
                        corpus.add(self.heading.corpus, stored)
                    return stored
            case Gap(finding):
                self._gaps.setdefault(finding.op, finding)
            case Audited():
                self._audited.append(event)
        return None

    def _store(self, finding: Finding, *, merge: bool) -> Finding:
        # A suspect is about to be replaced, so nothing may be merged into it.
        settled = {k: v for k, v in self.findings.items() if k not in self._suspects.values()}
        stored = place(settled if merge else self.findings, finding, merge=merge)
        self._by_cause |= {cause.key: stored.id for cause in finding.causes}
        self._keep(stored)
        return stored

    def _join_twins(self, finding: Finding) -> Finding:
        """A new cause can show that two earlier findings are one. pytest has printed their ids."""
        while self.heading.command not in ("pytest", "replay"):
            others = (f for f in self.findings.values() if f.id not in self._suspects.values())
            twin = next(
                (f for f in others if f is not finding and is_same_finding(f, finding)), None
            )
            if twin is None:
                break
            gone, finding = finding.id, merged(twin, finding)
            self._keep(finding)
            self._by_cause = {k: twin.id if v == gone else v for k, v in self._by_cause.items()}
            self._remove(gone)
        return finding

    def _keep(self, finding: Finding) -> None:
        self.findings[finding.id] = finding
        if self.heading.out:
            run_directory.write_finding(self.heading.out / finding.path, finding)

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
                    self._store(finding, merge=False)
        still = {each.id for each in self.findings.values()}
        fixed = tuple(
            Fixed(entry.id, wording.title(entry.causes), entry.reason)
            for entry in self._options.policy.baseline.entries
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
        """Pairs of classes that never ran on the device, in the cells that are not known gaps."""
        if not self.heading.is_search:
            return ()
        outcomes = [key.split(" ") for key in self.tally.cells]
        gaps = {Cell.parse(c) for c, verdict in outcomes if verdict in GAPS}
        gaps -= {Cell.parse(c) for c, verdict in outcomes if verdict in ("pass", "mismatch")}
        selection = self._options.selection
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
        is_idle = self.heading.is_search and not self.tally.on_device.total()
        if is_idle and all(each.verdict in GAPS for each in record.new):
            return 2
        if record.new:
            return 1
        return 0 if record.runs[0].is_complete else 2
