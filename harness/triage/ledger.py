"""A runner's findings, and how many cases have met each. Nothing here runs the target."""

from collections import Counter
from dataclasses import replace

from harness.events import Emit, Found, Pending
from harness.target.supervisor import Supervisor
from harness.triage.board import Board
from harness.triage.diagnose import undiagnosed
from harness.triage.known import KnownCauses
from harness.triage.levels import least_level
from harness.verdict.examiner import Result
from reference.case import Case
from reference.cells import cell_of
from reference.model import StoredModel, to_model
from reports.record import identity, severity
from reports.record.baseline import Entry
from reports.record.cause import Cause
from reports.record.finding import UNSHRUNK, Finding


class Ledger:
    """`hits` counts failing cases by "CAUSE-KEY CELL", until a caller clears it. `levels` is as
    in Progress. `held` is the best case so far of the failure that is being worked out."""

    def __init__(
        self, supervisor: Supervisor, known: KnownCauses, board: Board, emit: Emit
    ) -> None:
        self._supervisor, self._known, self._board, self._emit = supervisor, known, board, emit
        self._findings: dict[str, Finding] = {}
        self._met: set[str] = set()
        self.held: Result | None = None
        self.hits: Counter[str] = Counter()
        self.levels: dict[str, str] = {}

    def is_reported(self, cause: Cause) -> bool:
        return cause.key in self._findings

    def reported_as(self, cause: Cause) -> Finding:
        return self._findings[cause.key]

    def take_met(self) -> dict[str, Finding]:
        """The findings that cases have met since the last call, by the key of the cause met."""
        met, self._met = self._met, set()
        return {key: self._findings[key].at_least([self.levels[key]]) for key in sorted(met)}

    def read_board(self) -> None:
        for cause, entry, finding in self._board.news():
            self._known.add(cause, entry).failed += 1
            self._findings |= {each.key: finding for each in finding.causes}

    def draft(self, result: Result, cause: Cause) -> Finding:
        """A finding that is not yet reported."""
        target, outcome, setup = self._supervisor.info, result.outcome, result.setup
        return Finding(
            identity.id_for(cause, target),
            target,
            (cause,),
            setup.stored or StoredModel(*to_model(result.case)),
            outcome.outputs,
            outcome.message or outcome.fault,
            outcome.stderr,
            past=setup.past,
            level=severity.of_verdict(result.verdict.name),
            traits=tuple(result.traits),
            settings=result.settings,
        )

    def hold(self, result: Result) -> None:
        """Have a failure kept as it is, in case the run ends before it is shrunk."""
        self.held = result
        self._emit(Pending(replace(self.draft(result, undiagnosed(result)), is_shrunk=False)))

    def release(self) -> None:
        if self.held:
            self.held = None
            self._emit(Pending(None))

    def report(self, finding: Finding, entry: Entry | None = None) -> Finding:
        adopted = entry.adopt(finding) if entry else finding
        self._findings |= {cause.key: adopted for cause in adopted.causes}
        self.held = None
        self._emit(Found(adopted))
        return adopted

    def add(self, finding: Finding, first: Result) -> None:
        """Report a new cause. It may be another way into a fault that the baseline knows."""
        (cause,) = finding.causes
        entry = None if first.setup.passed_before else self._known.entry_like(cause, first.case)
        self._known.add(cause, entry).failed += 1
        adopted = self.report(finding, entry and replace(entry, causes=(*entry.causes, cause)))
        self._board.post((cause, entry, adopted))
        self.count_failure(cause, first)

    def report_as_it_is(self, result: Result) -> None:
        result = result.culprit or result
        known = self._known.match(result) or self._known.match(result, is_flaky=True)
        if known is None or (known.entry and result.setup.passed_before):
            known = self._known.add(undiagnosed(result))
        if not self.is_reported(known.cause):
            finding = replace(self.draft(result, known.cause), is_shrunk=False)
            self.report(replace(finding, id=finding.id + UNSHRUNK), known.entry)
        self.count_failure(known.cause, result)

    def count_under(self, cause: Cause, finding: Finding, entry: Entry | None, case: Case) -> None:
        """`finding` is reported if the cause is new."""
        if not self.is_reported(cause):
            self.report(finding, entry)
        self.count(cause, case, finding.severity)

    def count_failure(self, cause: Cause, result: Result) -> None:
        is_gravest = self.levels.get(cause.key) == severity.WRONG
        self.count(cause, result.case, severity.WRONG if is_gravest else least_level(result))

    def count(self, cause: Cause, case: Case, level: str) -> None:
        self.levels[cause.key] = severity.gravest([level, self.levels.get(cause.key, level)])
        self.hits[f"{cause.key} {cell_of(case)}"] += 1
        self._met.add(cause.key)
