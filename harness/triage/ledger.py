"""A runner's findings, and how many cases have met each. Nothing here runs the target."""

from collections import Counter
from dataclasses import replace

from harness.board import Board
from harness.events import Emit, Found, Pending
from harness.triage.diagnose import undiagnosed
from harness.triage.known import KnownCauses
from harness.triage.levels import least_level
from harness.verdict.result import Result
from reference.case import Case
from reference.cells import cell_of, type_of
from reference.graph.model import StoredModel, to_model
from reports.record import identity, severity
from reports.record.baseline import Entry
from reports.record.cause import Cause
from reports.record.finding import UNSHRUNK, Finding, TargetInfo

# A new cause, the baseline's entry that it belongs to, its finding, and the type that failed.
_Note = tuple[Cause, Entry | None, Finding, str]


class Ledger:
    """`findings` are by cause key. `hits` counts failing cases by that and cell, until a caller
    clears it. `held` is the best case so far of the failure that is being worked out."""

    def __init__(self, target: TargetInfo, known: KnownCauses, board: Board, emit: Emit) -> None:
        self._target, self._known, self._emit = target, known, emit
        self._post = board.topic("causes", self._take_note)
        self.findings: dict[str, Finding] = {}
        self._met: set[str] = set()
        self.held: Result | None = None
        self.hits: Counter[tuple[str, str]] = Counter()

    def stands_for(self, cause: Cause, result: Result) -> bool:
        """Whether the cause has a finding, and one that is no milder than this failure."""
        finding = self.findings.get(cause.key)
        if finding is None or finding.severity == severity.WRONG:
            return finding is not None
        return severity.reaches(finding.severity, least_level(result))

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        met, self._met = self._met, set()
        return {key: self.findings[key] for key in sorted(met)}

    def _take_note(self, note: _Note) -> None:
        cause, entry, finding, type_name = note
        self._known.add(cause, entry).count_failure(type_name)
        self.findings |= {each.key: finding for each in finding.causes}

    def draft(self, result: Result, cause: Cause) -> Finding:
        """A finding that is not yet reported. It has the gravest level of its verdict."""
        outcome, setup = result.outcome, result.setup
        return Finding(
            identity.id_for(cause, self._target),
            self._target,
            (cause,),
            setup.stored or StoredModel(*to_model(result.case)),
            outcome.outputs,
            outcome.message or outcome.fault,
            outcome.stderr,
            past=setup.past,
            level=result.verdict.level,
            traits=tuple(result.traits),
            settings=result.settings,
        )

    def hold(self, result: Result, finding: Finding | None = None) -> None:
        """Have a failure kept as it is, in case the run ends before it is shrunk."""
        self.held = result
        finding = finding or self.draft(result, undiagnosed(result))
        self._emit(Pending(replace(finding, is_shrunk=False)))

    def release(self) -> None:
        if self.held:
            self.held = None
            self._emit(Pending(None))

    def report(self, finding: Finding, entry: Entry | None = None) -> Finding:
        adopted = entry.adopt(finding) if entry else finding
        self.findings |= {cause.key: adopted for cause in adopted.causes}
        self.held = None
        self._emit(Found(adopted))
        return adopted

    def add(self, finding: Finding, first: Result) -> Cause:
        """Report a new cause. It may be another way into a fault that the baseline knows."""
        (cause,) = finding.causes
        entry = self._known.entry_like(cause, first)
        self._known.add(cause, entry).count_failure(type_name := type_of(first.case))
        adopted = self.report(finding, entry and replace(entry, causes=(*entry.causes, cause)))
        self._post((cause, entry, adopted, type_name))
        return cause

    def extend(self, earlier: Cause, further: Cause, first: Result) -> Cause:
        """Give a further cause to the finding that has the `earlier` one."""
        finding = self.findings[earlier.key]
        finding = self.report(replace(finding, causes=(finding.causes[0], further)))
        self._known.add(further).count_failure(type_name := type_of(first.case))
        self._post((further, None, finding, type_name))
        return further

    def report_as_it_is(self, result: Result) -> Cause:
        known = self._known.explaining(result)
        if known is None or (known.entry and result.setup.passed_before):
            known = self._known.add(undiagnosed(result))
        if not self.stands_for(known.cause, result):
            finding = replace(self.draft(result, known.cause), is_shrunk=False)
            self.report(replace(finding, id=finding.id + UNSHRUNK), known.entry)
        return known.cause

    def report_replayed(self, result: Result, finding: Finding, earlier: Finding | None) -> None:
        """A stored case is reported as it is, and under its own id if it fails as it did."""
        causes = earlier.causes if earlier else ()
        if earlier and any(result.has_failure_of(x, is_flaky=x.symptom.is_flaky) for x in causes):
            finding = replace(finding, id=earlier.id, causes=earlier.causes)
            finding = replace(finding, is_shrunk=earlier.is_shrunk)
        is_flaky = finding.is_flaky or bool(earlier and earlier.is_flaky)
        known = self._known.match(result) or self._known.match(result, is_flaky=is_flaky)
        entry = known.entry if known else None
        cause = self.report(finding, entry).causes[0]
        self._known.add(cause, entry)
        self.note(cause, result.case)

    def note(self, cause: Cause, failing: Case | None = None) -> None:
        """A case has met the cause. `failing` is that case, if it is one of the run's own."""
        self._met.add(cause.key)
        if failing is not None:
            self.hits[cause.key, str(cell_of(failing))] += 1
