"""Telling a slow target from one that hangs: a large case that takes long is no fault."""

import time

from harness.target.supervisor import Supervisor
from harness.verdict.examiner import Examiner, Result
from reference.case import Case, CaseError
from reference.cells import data_elements, mode_of, rank_of
from reference.graph import evaluate
from strategies import vicinity

# A version of a case counts as slow if it takes this share of the timeout, and this many times as
# long as the quickest: the first rules out noise, and the second a fixed cost for each case.
_SLOW_SHARE, _SLOW_FACTOR = 1 / 30, 5
# Time may grow faster than size, so cases are given up well below the size that would time out.
_MARGIN = 4
_SMALL = 32


def _work(case: Case) -> int:
    try:
        answer = evaluate(case)
    except CaseError:
        return 0
    return data_elements(case) + sum(each.size for each in answer.outputs)


class Slowness:
    def __init__(self, examiner: Examiner, supervisor: Supervisor) -> None:
        self._examiner, self._supervisor = examiner, supervisor
        # For an operator and mode: ranks, each with the work from which the target is too slow.
        self._limits: dict[tuple[str, str], list[tuple[int, int]]] = {}

    def is_too_large(self, case: Case) -> bool:
        limits = self._limits.get((case.op, mode_of(case))) if self._limits else None
        rank = rank_of(case)
        return any(rank >= least and _work(case) >= work for least, work in limits or ())

    def hang_in(self, timed_out: Result) -> Result | None:
        """The smallest version of the case that hangs, or None if the target is only slow.

        The case is halved again and again, and the versions run from the smallest up. A slow target
        takes ever longer over them; one that hangs goes from quick to never.
        """
        limit = self._supervisor.seconds_per_case
        quickest = limit
        for case in reversed(_halvings(timed_out.case)):
            self._supervisor.prepare(case.op)
            began = time.monotonic()
            (result,) = self._examiner.examine([case])
            taken = time.monotonic() - began
            if result.hangs:
                return result
            quickest = min(quickest, taken)
            if taken > max(_SLOW_SHARE * limit, _SLOW_FACTOR * quickest):
                too_much = min(_work(timed_out.case), int(_work(case) * limit / taken / _MARGIN))
                limits = self._limits.setdefault((case.op, mode_of(case)), [])
                limits.append((rank_of(case), too_much))
                return None
        return timed_out


def _halvings(case: Case) -> list[Case]:
    ladder: list[Case] = []
    kind = evaluate(case).kind
    while (work := _work(case)) > _SMALL:
        options = [(_work(each), each) for each in vicinity.smaller(case)]
        options = [
            (size, each)
            for size, each in options
            if 0 < size < work and evaluate(each).kind in (kind, "defined")
        ]
        if not options:
            break
        case = min(options, key=lambda option: abs(option[0] - work / 2))[1]
        ladder.append(case)
    return ladder
