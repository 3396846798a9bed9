"""Putting a huge case to a target, and telling a lack of memory from a fault."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.verdict.judge import WRONG_SHAPE, Policy, Verdict, judge
from harness.verdict.result import Result, Setup
from reference.answer import Answer
from reference.huge_case import HugeCase, Places
from reference.traits import Traits
from reports.record.run import NOT_RUN
from reports.record.symptom import Symptom

_NO_MEMORY = re.compile(
    r"MemoryError|out.?of.?(device.?)?memory|bad.?alloc|(failed|unable) to allocate"
    r"|MemoryAllocation|available memory of|max(imum)? buffer size"
    # Our own limit, and the kernel's.
    r"|^used more than|^killed by SIGKILL",
    re.IGNORECASE,
)
# No case needs petabytes, so a size has overflowed.
_ABSURD_SIZE = re.compile(r"\b\d{16,}\b|\b[PE]iB\b")


@dataclass(frozen=True, eq=False)
class HugeResult(Result):
    """Its `case` is hollow, and its answer and outcome have only the elements at `places`."""

    huge: HugeCase = field(kw_only=True)
    places: Places = field(kw_only=True)

    @cached_property
    def traits(self) -> Traits:
        return self.huge.traits

    def not_run(self, reason: str) -> "HugeResult":
        return replace(self, outcome=Outcome("not run"), verdict=Verdict(NOT_RUN, Symptom(reason)))


@dataclass(frozen=True)
class HugeExaminer:
    """As with Examiner, `failures` has each result that failed until triage takes it."""

    supervisor: Supervisor
    policy: Policy
    most_megabytes: int
    failures: list[HugeResult] = field(default_factory=list)

    def examine(self, huge: HugeCase, seconds: float | None = None) -> HugeResult:
        places = huge.places()
        answer, setup = huge.answer(places), Setup(huge.stored)
        result = HugeResult(
            huge.blank, answer, Outcome("error"), Verdict(""), setup, huge=huge, places=places
        )
        if (needed := huge.bytes_needed // 2**20) > self.most_megabytes:
            limit = f"--memory-limit is {self.most_megabytes:,}"
            return result.not_run(f"its tensors need {needed:,} MB, and {limit}")
        seconds = seconds or self.supervisor.seconds_per_case
        outcome = self.supervisor.run_huge(huge, places, seconds)
        if _NO_MEMORY.search(outcome.message) and not _ABSURD_SIZE.search(outcome.message):
            self.supervisor.restart()
            return result.not_run(f"it does not fit in memory: {outcome.message.splitlines()[0]}")
        if outcome.rewritten:
            return result.not_run("the node was folded or fused away")
        outcome = _like(answer, huge, outcome)
        verdict = judge(huge.blank, answer, outcome, self.policy)
        result = replace(result, outcome=outcome, verdict=verdict)
        if result.fails and not result.hangs:  # A timeout may only be slowness.
            self.failures.append(result)
        return result


def _like(answer: Answer, huge: HugeCase, outcome: Outcome) -> Outcome:
    """With samples that can be compared with the answer's, if the outputs have the right shapes."""
    if outcome.status != "output" or (outcome.fault and not outcome.outputs):
        return outcome
    if list(outcome.shapes) != [each.shape for each in huge.hollow_outputs]:
        return replace(outcome, outputs=(), fault=WRONG_SHAPE)
    pairs = zip(outcome.outputs, answer.outputs, strict=True)
    return replace(outcome, outputs=tuple(got.reshape(right.shape) for got, right in pairs))
