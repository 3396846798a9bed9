"""Keeping the record of a comparison: one recorder for each build, and what joins them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from harness.events import Event, Excused, OfBuild, Replayed, SupportChanged
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Options
from reference.case import fingerprint
from reports import corpus, run_directory
from reports.record import builds, identity, severity
from reports.record.baseline import Baseline, Entry
from reports.record.builds import Origin
from reports.record.finding import Finding
from reports.record.merging import Placed, merged_by_origin, of_builds
from reports.record.run import Record, Run, Tally

# A finding's build and case. The case outlasts the joining of findings, and the id does not.
Key = tuple[int, str, int]


def _key(finding: Finding, build: int) -> Key:
    return build, fingerprint(finding.case), len(finding.past)


class ComparisonRecorder:
    """`findings` are the regressions so far."""

    def __init__(self, heading: Heading, options: Sequence[Options]) -> None:
        self._heading, self._last = heading, options[-1]
        inner = replace(heading, out=None)
        self._recorders = [Recorder(inner, replace(o, baseline=Baseline())) for o in options]
        self._origins: dict[Key, Origin] = {}
        self._regressions: dict[tuple[Hashable, Key], Placed] = {}
        self._excused: dict[int, list[Entry]] = defaultdict(list)
        self._support: set[SupportChanged] = set()
        self._claim = ExitStack()
        self.findings: dict[str, Finding] = {}

    @property
    def has_started(self) -> bool:
        return all(each.has_started for each in self._recorders)

    @property
    def tally(self) -> Tally:
        return self._recorders[-1].tally

    def handle(self, runner: Hashable, event: Event) -> Finding | None:
        """Returns the finding, if the event brought a regression that was not known before."""
        match event:
            case OfBuild(build, inner):
                had_started = self.has_started
                self._recorders[build].handle(runner, inner)
                if self.has_started and not had_started and (out := self._heading.out):
                    runs = self._named([each.record().runs[0] for each in self._recorders])
                    self._claim.enter_context(run_directory.claimed(out, Record(runs, ())))
            case Replayed(finding, origin):
                key = _key(finding, origin.build)
                self._origins[key] = origin
                if origin.is_regression:
                    self._regressions[runner, key] = finding, origin
                    if finding.id not in self.findings:
                        self.findings[finding.id] = self._adopted(finding, origin)
                        return self.findings[finding.id]
            case Excused(build, name):
                self._excused[build] += [e for e in self._last.baseline.entries if e.id == name]
            case SupportChanged():
                self._support.add(event)
        return None

    def finish(self, *, is_complete: bool) -> Record:
        records = [each.finish(is_complete=is_complete) for each in self._recorders]
        placed = [
            (finding, self._origins.get(_key(finding, build), Origin(build)))
            for build, record in enumerate(records)
            for finding in record.findings
        ]
        own = [each for each in placed if each[1].is_regression]
        further = [each for each in self._regressions.values() if not _is_among(own, *each)]
        if self._heading.corpus:
            for finding, _ in further:
                corpus.add(self._heading.corpus, finding)
        placed = [each for each in placed if each not in own]
        placed += merged_by_origin([own, *([each] for each in further)])
        runs = self._named([each.runs[0] for each in records])
        record = of_builds(runs, ((self._adopted(*each), each[1]) for each in placed))
        # One shard is whole by itself. Only a merge can miss the others.
        record = replace(record, is_partial=True, fail_on=self._last.fail_on)
        if self._heading.out:
            run_directory.finish(self._heading.out, record)
        self._claim.close()
        return record

    def _named(self, runs: Sequence[Run]) -> tuple[Run, ...]:
        def cells(build: int, is_gained: bool) -> tuple[str, ...]:
            own = (s for s in self._support if (s.build, s.is_gained) == (build, is_gained))
            return tuple(sorted(each.cell for each in own))

        names = builds.names([run.target for run in runs], is_ordered=True)
        return tuple(
            replace(run, build=names[at], gained=cells(at, True), lost=cells(at, False))
            for at, run in enumerate(runs)
        )

    def _adopted(self, finding: Finding, origin: Origin) -> Finding:
        """A regression that reaches beyond an entry's conditions may be a second one."""
        for entry in self._excused[origin.build] if origin.is_regression else ():
            if all(
                any(identity.includes(each, cause) for each in entry.causes)
                for cause in finding.causes
            ):
                return entry.adopt(finding)
        return finding


def _is_among(recorded: Iterable[Placed], finding: Finding, origin: Origin) -> bool:
    """A build's recorder may have joined a regression with a fault that was there before."""
    return any(
        its.build == origin.build
        and severity.reaches(each.severity, finding.severity)
        and any(identity.includes(cause, finding.causes[0]) for cause in each.causes)
        for each, its in recorded
    )
