"""Holding a target to a baseline's evidence: what passed must still pass."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from harness.target.supervisor import Supervisor
from harness.triage.confirm import Confirmer
from harness.triage.known import KnownCauses
from harness.triage.shrink import size_of
from harness.triage.triage import Triage
from harness.verdict.examiner import Examiner, Result, Setup
from reference.answer import Outputs
from reference.case import Case, fingerprint
from reference.cells import Cell, cell_of
from reference.compare import fits
from reference.dtypes import components, same_elements
from reference.ops import OPERATORS
from reports.record.baseline import Baseline, Entry
from reports.record.evidence import op_of, parse_witness
from strategies import vicinity
from strategies.selection import Selection

PASSED_BEFORE = Setup(passed_before=True)
# An interpolated result that is wrong may still differ this much between machines.
_SAME_WRONG_RESULT = 1e-2

# Judges cases that share a model, and reports their failures.
Run = Callable[[Sequence[Case], Setup], list[Result]]


class Guard:
    """`broken` collects the witnesses that no longer hold, and `passing` the entries whose
    reproducer passes, until a caller clears them."""

    def __init__(
        self,
        baseline: Baseline,
        known: KnownCauses,
        triage: Triage,
        examiner: Examiner,
        supervisor: Supervisor,
    ) -> None:
        self._baseline, self._known, self._triage = baseline, known, triage
        self._examiner, self._supervisor = examiner, supervisor
        self.broken: list[str] = []
        self.passing: list[str] = []

    def recheck(self, selection: Selection, run: Run, share: slice) -> None:
        """Run the selected entries' reproducers, and a share of the selected witnesses."""
        for entry in self._baseline.entries:
            if any(map(entry.covers, selection.cells)) and (case := entry.case()):
                self._recheck_entry(entry, case, run)
        known = (each for each in self._baseline.witnesses if op_of(each) in OPERATORS)
        found = [(text, *parse_witness(text)) for text in known]
        chosen = [each for each in found if selection.has(cell_of(each[1]))]
        # The smallest come first, since a regression is reported as it is.
        for text, case, returned in sorted(chosen, key=lambda each: size_of(each[1]))[share]:
            if returned:
                holds = self._is_wrong_as_before(case, returned)
            else:
                holds = not any(each.fails for each in run([case], PASSED_BEFORE))
            self.broken += [] if holds else [text]

    def _recheck_entry(self, entry: Entry, case: Case, run: Run) -> None:
        if entry.is_coarse and not any(cause.verdict == "timeout" for cause in entry.causes):
            (first,) = self._examiner.examine([case])
            self._known.sharpen(entry, first)
        results = run([case], Setup(past=entry.runs()[:-1]))
        # One pass of a flaky fault says nothing.
        if results and not (entry.is_flaky or any(each.fails or each.is_gap for each in results)):
            self.passing.append(entry.id)
        # Format 1 has one piece of evidence: a reproducer keeps odd values only if plain ones pass.
        plain = vicinity.with_plain_data(case)
        if entry.is_coarse and entry.is_shrunk and fingerprint(plain) != fingerprint(case):
            (result,) = self._examiner.examine([plain], PASSED_BEFORE)
            if result.fails and [k.entry for k in self._known.met_by(result)] == [entry]:
                self._triage.handle(result)

    def _is_wrong_as_before(self, case: Case, returned: Outputs) -> bool:
        """False if the case now gives another wrong result, in every worker."""
        if not _differs(self._examiner.examine([case])[0], returned):
            return True
        confirmer = Confirmer(self._examiner, self._supervisor)
        first = confirmer.repeat(case, Setup(), 1).shown
        if not _differs(first, returned):
            return True
        # What a stray read returns can depend on where the process lies in memory.
        self._supervisor.relaunch()
        second = confirmer.repeat(case, Setup(), 1).shown
        if not second.fails or _differs(second, first.outcome.outputs):
            return True
        self._triage.report_regression(second, "returns other wrong values")
        return False

    def passed_in(self, cell: Cell, batches: Iterable[Sequence[Case]]) -> dict[Case, bool] | None:
        """Whether each of `check`'s cases passed, as far as the baseline's run went.

        None if the baseline was made with other cases.
        """
        if str(cell) not in self._baseline.checked:
            return {}
        digest, _, bits = self._baseline.checked[str(cell)].partition(":")
        cases: list[Case] = []
        so_far = 0
        for batch in batches:
            cases += batch
            so_far = _digest(batch, so_far)
            if so_far == int(digest, 16):
                return {case: bool(int(bits, 16) >> at & 1) for at, case in enumerate(cases)}
        return None


def _differs(result: Result, returned: Outputs) -> bool:
    actual = result.outcome.outputs
    if not (result.fails and actual) or not fits(actual, returned):
        return result.fails and bool(actual)
    if result.answer.tolerance and result.answer.tolerance.interval(0):
        with np.errstate(invalid="ignore"):
            ours, theirs = (components(each[0]).astype(np.float64) for each in (returned, actual))
            scale = _SAME_WRONG_RESULT * np.abs(ours[np.isfinite(ours)]).max(initial=0)
            return not np.allclose(theirs, ours, _SAME_WRONG_RESULT, scale, equal_nan=True)
    return not all(
        same_elements(*pair, any_nan=True).all() for pair in zip(actual, returned, strict=True)
    )


def checked_line(passed: Mapping[Case, bool]) -> str:
    """What `passed_in` reads, or "" if no case passed."""
    bits = sum(has_passed << at for at, has_passed in enumerate(passed.values()))
    return f"{_digest(passed):08x}:{bits:x}" if bits else ""


def _digest(cases: Iterable[Case], earlier: int = 0) -> int:
    return zlib.crc32("".join(map(fingerprint, cases)).encode(), earlier)
