"""The one policy for flakiness: a failure is steady if it fails every time in a fresh worker."""

from dataclasses import dataclass

from harness.target.supervisor import Supervisor
from harness.verdict.examiner import Examiner, Result
from reference.case import Case
from reference.model import StoredModel

# Runs of a case: at first, where luck would cost a false cause, and to call a flaky fault fixed.
FEW, MANY, MOST = 3, 12, 20


@dataclass(frozen=True)
class Repeats:
    results: list[Result]

    @property
    def failed(self) -> list[Result]:
        return [each for each in self.results if each.fails]

    @property
    def is_steady(self) -> bool:
        return len(self.failed) == len(self.results)


@dataclass(frozen=True)
class Confirmer:
    examiner: Examiner
    supervisor: Supervisor

    def repeat(self, case: Case, times: int = FEW, stored: StoredModel | None = None) -> Repeats:
        """Run a case where no earlier one can be to blame. One hang is enough: each costs time."""
        self.supervisor.restart()
        results: list[Result] = []
        with self.supervisor.wary():
            while len(results) < times and not (results and results[0].hangs):
                results += self.examiner.examine([case], stored=stored)
        return Repeats(results)

    def culprit(self, victim: Result, earlier: list[Case]) -> Result | None:
        """The earlier case that left the worker to die on a later one."""
        for case in reversed(earlier) if victim.verdict.name == "crash" else ():
            (result,) = self.repeat(case, 1).results
            if result.verdict.name == "crash":
                self.supervisor.is_wary = True
                return result
        return None
