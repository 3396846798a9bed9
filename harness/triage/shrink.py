"""Shrinking a failure on its concrete arrays."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from harness.verdict.examiner import Examiner, Result
from reference.case import Case, CaseError, fingerprint, nominal_size
from reference.cells import data_of, type_of, usual_cell
from reference.graph import evaluate
from reference.traits import Traits, Weight, of_weight
from reports.record.cause import Cause
from strategies import profile
from strategies.chains import vicinity


@dataclass(frozen=True)
class Trial:
    """Trying cases near one failure without drifting to another fault.

    No case may meet one of the `other` causes. A flaky failure gets several `tries`. `passed`
    collects the cases that passed, and `tried` all that were run.
    """

    examiner: Examiner
    start: Result
    others: Sequence[Cause] = ()
    tries: int = 1
    passed: list[Result] = field(default_factory=list)
    tried: list[Result] = field(default_factory=list)

    @property
    def is_dear(self) -> bool:
        """A hang takes seconds each time, and so does a crash where a GPU must recover from it."""
        return self.start.hangs or (self.start.is_fatal and self.examiner.is_on_a_gpu)

    def traits(self, case: Case) -> Traits | None:
        """None for a case that would say nothing about this failure."""
        try:
            traits = profile.traits(case, evaluate(case))
        except CaseError:
            return None
        is_foreign = not of_weight(traits, Weight.STRUCTURAL) <= self.start.traits.keys()
        is_taken = any(each.is_met(traits, profile.settings(case)) for each in self.others)
        return None if is_foreign or is_taken else traits

    def run(self, case: Case) -> Result:
        for _ in range(self.tries):
            (result,) = self.examiner.examine([case], replace(self.start.setup, stored=None))
            if self.is_alike(result):
                break
        if result.verdict.name == "pass" and result.answer.outputs and self.tries == 1:
            self.passed.append(result)
        self.tried.append(result)
        return result

    def is_alike(self, result: Result) -> bool:
        return result.fails and not result.culprit and result.failure == self.start.failure


def size_of(case: Case) -> int:
    """An empty axis counts as 1, or nothing could be simpler than an empty tensor."""
    arrays = [*data_of(case).values(), *case.graph.feeds.values()]
    return sum(nominal_size(each.shape) for each in arrays)


def shrink(
    trial: Trial, seconds: float, is_enough: Callable[[Result], bool] = lambda result: False
) -> Result:
    """The simplest case found that fails alike, when no edit helps any more or time is up.

    It is never larger than the start. On the way it may grow, but only to lose a structural trait.
    """
    deadline, most = time.monotonic() + seconds, size_of(trial.start.case)
    best, seen = trial.start, {fingerprint(trial.start.case)}
    position, has_improved = 0, False
    while not is_enough(best):
        size, structural = size_of(best.case), of_weight(best.traits, Weight.STRUCTURAL)
        edits = chain(
            ((case, size) for case in vicinity.smaller(best.case)),
            ((case, size - 1) for case in vicinity.nearby(best.case)),
        )
        # After a success, go on from the same edit: those before it have only just failed.
        for number, (case, limit) in islice(enumerate(edits), position, None):
            if time.monotonic() > deadline:
                return best
            if size_of(case) > most or (mark := fingerprint(case)) in seen:
                continue
            if (traits := trial.traits(case)) is None:
                continue
            kept = of_weight(traits, Weight.STRUCTURAL)
            if kept < structural or (kept == structural and size_of(case) <= limit):
                seen.add(mark)
                if trial.is_alike(result := trial.run(case)):
                    best, position, has_improved = result, number, True
                    break
        else:
            if not has_improved:
                break
            position, has_improved = 0, False
    return best


def in_usual_type(trial: Trial, shrunk: Result, cause: Cause) -> Result:
    """The same failure in the most familiar type, if its cause allows that."""
    usual = usual_cell(shrunk.case.op).type
    if type_of(shrunk.case) != usual and not shrunk.hangs:
        for name, case in vicinity.variations(shrunk.case):
            if name == "type" and type_of(case) == usual and trial.traits(case) is not None:
                result = trial.run(case)
                if trial.is_alike(result) and cause.is_met(result.traits, result.settings):
                    return result
    return shrunk
