"""The one way to run a case again, and what so many runs allow us to claim."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from harness.triage.reduce import reduce, with_fewer
from harness.verdict.examiner import Examiner
from harness.verdict.result import AS_USUAL, Batch, Past, Result, Setup
from reference.case import Case, CaseError
from reference.dtypes import identical
from reference.graph.parsing import from_model

# Runs of a case: at first, where luck would cost a false cause, to measure a flaky fault, and to
# see a rare one again.
FEW, MANY, MOST, RARE = 3, 12, 40, 2000
# The cases before a crash that may have left the worker to die.
_SUSPICIOUS_CASES = 16
# How often a flaky case may pass all its runs by luck, and a claim about it may rest on luck.
_MISSED, _LUCKY_CLAIM = 0.02, 0.001
# Each try of a past starts a fresh worker and runs all of it.
_MOST_PASTS = 60


def runs_to_show(failed: int, runs: int) -> int:
    """How many runs all but surely show a failure that was seen at this rate."""
    # The rate is halved, since so few failures may have overestimated it.
    rate = max(failed / runs if failed else 1 / max(runs, MOST), 2 / RARE) / 2
    return math.ceil(math.log(_MISSED) / math.log1p(-rate))


def rules_out(passes: int, failed: int, runs: int) -> bool:
    """Whether so many passes show that a failure of this rate is gone, by Fisher's exact test."""
    return math.comb(runs, failed) < _LUCKY_CLAIM * math.comb(runs + passes, failed)


def is_same(one: Result, other: Result) -> bool:
    outputs = one.outcome.outputs, other.outcome.outputs
    return one.verdict == other.verdict and not one.varied and all(map(identical, *outputs))


@dataclass(frozen=True)
class Runs:
    """The results of one case. With a `verdict`, only that counts as failing."""

    results: Sequence[Result]
    verdict: str = ""

    def _fails(self, result: Result) -> bool:
        return result.fails and self.verdict in ("", result.verdict.name)

    @property
    def failed(self) -> list[Result]:
        return list(filter(self._fails, self.results))

    @property
    def shown(self) -> Result:
        return (self.failed or self.results)[0]

    @property
    def rate(self) -> tuple[int, int]:
        return len(self.failed), len(self.results)

    @property
    def is_steady(self) -> bool:
        """A case that never passes is still not steady if the target saw its result vary."""
        return all(self._fails(each) and not each.varied for each in self.results)

    @property
    def recovers(self) -> bool:
        """No past explains a case that fails and then passes again."""
        return any(self._fails(a) and not self._fails(b) for a, b in pairwise(self.results))


def repeat(
    examiner: Examiner,
    case: Case,
    setup: Setup = AS_USUAL,
    times: int = FEW,
    *,
    until: Callable[[Result], bool] = lambda result: False,
    is_fresh: bool = True,
    seconds: float = 10,
) -> Runs:
    """Run a case in one worker, by default a fresh one, where no earlier case can be to blame.

    Runs beyond the first few get `seconds`, or near the deadline a quarter of what is left. A
    first run that hangs is enough, since each would take the timeout.
    """
    deadline, results = examiner.deadline, list[Result]()
    enough = deadline.now() + min(seconds, deadline.left / 4)
    if is_fresh:
        examiner.supervisor.restart()
    while len(results) < (times if deadline.now() < enough else min(times, FEW)):
        with examiner.supervisor.wary(is_fresh and not setup.past and len(results) < FEW):
            results.append(examiner.examine(case, setup))
        if results[0].hangs or until(results[-1]):
            break
    return Runs(results)


def rerun(examiner: Examiner, result: Result, times: int, until: Callable[[Result], bool]) -> Runs:
    """Go on with a case in the present worker, until a run decides a question about it."""
    return repeat(examiner, result.case, result.setup, times, until=until, is_fresh=False)


def reproduce(examiner: Examiner, failure: Result, times: int = FEW) -> Runs:
    """Runs that say what kind of failure it is.

    If they are steady, it fails every time in a fresh worker: alone, or after the past that they
    have. Otherwise they give its rate, which is 0 if it was not seen again.
    """
    case, alone = failure.case, replace(failure.setup, past=())

    def runs(setup: Setup, times: int) -> Runs:
        return Runs(repeat(examiner, case, setup, times).results, failure.verdict.name)

    if (first := runs(alone, times)).is_steady:
        return first
    if not first.results[0].fails:
        if culprit := _earlier_crash(examiner, failure):
            return culprit
        past = () if first.recovers or runs(alone, MANY).recovers else _past(examiner, failure)
        if past and (after := runs(replace(alone, past=past), FEW)).is_steady:
            return after
    return replace(first, results=[*first.results, *runs(alone, MOST - len(first.results)).results])


def _earlier_crash(examiner: Examiner, victim: Result) -> Runs | None:
    """The earlier case that left the worker to die on a later one."""
    recent = victim.earlier[-_SUSPICIOUS_CASES:] if victim.verdict.name == "crash" else ()
    for each in reversed(recent):
        with contextlib.suppress(CaseError):
            runs = repeat(examiner, from_model(each.model, each.feeds), times=1)
            if runs.shown.verdict.name == "crash":
                examiner.supervisor.is_wary = True
                return runs
    return None


def _past(examiner: Examiner, failure: Result) -> Past:
    """The fewest of the worker's earlier runs after which the case fails. Empty if none do."""
    tried: list[Past] = []

    def fails_after(past: Past) -> bool:
        tried.append(past)
        result = examiner.examine(failure.case, replace(failure.setup, past=past))
        return result.fails and result.verdict.name == failure.verdict.name

    def key(past: Past) -> tuple[int, ...]:
        return tuple(map(id, past))

    earlier, (own,) = failure.earlier, Batch([failure.case]).runs
    same_model = tuple(each for each in earlier if each.model == own.model)
    same_op = tuple(each for each in earlier if each.model.graph.name == failure.case.op)
    # The likeliest and cheapest come first.
    options = {key(each): each for each in (same_model, same_op[-16:], same_op, earlier, (own,))}
    past = next((each for each in options.values() if each and fails_after(each)), ())
    return reduce(past, with_fewer, fails_after, key, lambda: len(tried) > _MOST_PASTS)
