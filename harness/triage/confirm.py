"""The one policy for flakiness.

A failure is steady if it fails every time in a fresh worker, alone or after some earlier runs. It
is flaky if no such sequence repeats it.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from itertools import pairwise

from harness.target.supervisor import Supervisor
from harness.triage.past import shortest_past
from harness.verdict.examiner import Examiner, Result, Setup
from reference.case import Case, CaseError
from reference.parsing import from_model

# Runs of a case: at first, where luck would cost a false cause, and to measure a flaky fault.
FEW, MANY, MOST = 3, 12, 40
# The cases before a crash that may have left the worker to die.
_SUSPICIOUS_CASES = 16
# How often a try of a flaky case may wrongly pass for a pass.
_MISSED = 0.02
_LEFT_AFTER_REPEATS = 0.75


def runs_to_show(failed: int, runs: int) -> int:
    """How many runs all but surely show a failure that was seen at this rate."""
    # The rate is halved, since so few runs may have overestimated it.
    rate = min(max(failed / max(runs, 1), 1 / MOST), 1) / 2
    return math.ceil(math.log(_MISSED) / math.log1p(-rate))


@dataclass(frozen=True)
class Repeats:
    results: list[Result]

    @property
    def failed(self) -> list[Result]:
        return [each for each in self.results if each.fails]

    @property
    def shown(self) -> Result:
        return (self.failed or self.results)[0]

    @property
    def is_steady(self) -> bool:
        """A case that never passes is still not steady if the target saw its result vary."""
        return all(each.fails and not each.varied for each in self.results)

    @property
    def recovers(self) -> bool:
        """No past explains a case that fails and then passes again."""
        return any(a.fails and not b.fails for a, b in pairwise(self.results))

    @property
    def rate(self) -> tuple[int, int]:
        return len(self.failed), len(self.results)

    @property
    def tries(self) -> int:
        """How often to run a case like this before believing that it passes."""
        return 1 if self.is_steady else min(runs_to_show(*self.rate), MOST)


@dataclass(frozen=True)
class Confirmer:
    examiner: Examiner
    supervisor: Supervisor

    def repeat(self, case: Case, setup: Setup, times: int = FEW) -> Repeats:
        """Run a case where no earlier one can be to blame. One hang is enough: each costs time."""
        self.supervisor.restart()
        return self._go_on(case, setup, times, [])

    def _go_on(self, case: Case, setup: Setup, times: int, results: list[Result]) -> Repeats:
        # Near a deadline, runs beyond the first few may take only a part of the time that is left.
        enough = self.supervisor.deadline.left * _LEFT_AFTER_REPEATS
        with self.supervisor.wary(not setup.past):
            while len(results) < times and not (results and results[0].hangs):
                results += self.examiner.examine([case], setup)
                if len(results) >= FEW and self.supervisor.deadline.left < enough:
                    break
        return Repeats(results)

    def confirm(self, result: Result, times: int = FEW) -> Repeats:
        """Runs that show the failure, if any do. They may have a past, or be of an earlier case."""
        result = replace(
            result,
            setup=replace(result.setup, past=()),
            earlier=result.setup.past or result.earlier,
        )
        (first,) = self.repeat(result.case, result.setup, 1).results
        if first.fails:
            if (alone := self._go_on(result.case, result.setup, times, [first])).is_steady:
                return alone
        elif sequence := self._culprit(result) or self._with_past(result):
            return sequence
        return Repeats([first, *self.repeat(result.case, result.setup, MOST).results])

    def _culprit(self, victim: Result) -> Repeats | None:
        """The earlier case that left the worker to die on a later one."""
        recent = victim.earlier[-_SUSPICIOUS_CASES:] if victim.verdict.name == "crash" else ()
        for each in reversed(recent):
            with contextlib.suppress(CaseError):  # A probe of a neighbour is no case.
                again = self.repeat(from_model(each.model, each.feeds), Setup(), 1)
                if again.shown.verdict.name == "crash":
                    self.supervisor.is_wary = True
                    return again
        return None

    def _with_past(self, result: Result) -> Repeats | None:
        if self.repeat(result.case, result.setup, MANY).recovers:
            return None
        past = shortest_past(self.examiner, result)
        again = past and self.repeat(result.case, replace(result.setup, past=past), FEW)
        return again if again and again.is_steady else None
