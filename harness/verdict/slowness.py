"""Telling a slow target from one that hangs: a large case that takes long is no fault."""

import time
from dataclasses import replace
from itertools import chain, takewhile

from harness.target.supervisor import Supervisor
from harness.verdict.examiner import Examiner, Result
from reference.case import Case, CaseError
from reference.cells import data_elements, mode_of, rank_of
from reference.graph import evaluate
from strategies import vicinity

# A case that timed out is expected to need at most this many times what the last smaller version
# took, scaled by the square of their sizes. It is given that long, but at most this many timeouts.
_MARGIN = 4
# Versions of a case that hangs get this share of the timeout, or more on a slow target.
_SHARE_FOR_VERSIONS, _LEAST_SECONDS = 1 / 20, 0.2
_SMALL, _MOST_RERUNS = 32, 200
_BRIEF_SHARE, _BRIEF_RUNS = 1 / 10, 100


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

    @property
    def brief_timeout(self) -> float:
        """Far longer than a case usually takes, and yet short on a quick target."""
        limit, usual = self._supervisor.seconds_per_case, self._supervisor.seconds_per_run
        return min(max(_BRIEF_SHARE * limit, _BRIEF_RUNS * usual), limit)

    def is_surely_a_hang(self, timed_out: Result) -> bool:
        """Whether the case is so small, and the target so quick, that no run is needed to tell."""
        limit, usual = self._supervisor.seconds_per_case, self._supervisor.seconds_per_run
        return 0 < usual * max(_work(timed_out.case) / _SMALL, _MARGIN) < limit / _MARGIN

    def hang_in(self, timed_out: Result) -> Result | None:
        """The smallest version of the case that hangs, or None if the target is only slow.

        The case is halved again and again, and the versions run from the smallest up, until one
        times out. A slow target gets through that one too, given the time that the others suggest.
        """
        limit, taken, work = self._supervisor.seconds_per_case, 0.0, 1
        for case in [*reversed(_halvings(timed_out.case)), timed_out.case]:
            growth = _work(case) / work
            if taken * growth > limit:
                break
            self._supervisor.prepare(case.op)
            patience = min(max(_MARGIN * taken * growth**2, limit), _MARGIN * limit)
            began = time.monotonic()
            (result,) = self._examiner.examine([case], replace(timed_out.setup, seconds=patience))
            if result.hangs:
                seconds = max(_SHARE_FOR_VERSIONS * limit, _LEAST_SECONDS, _MARGIN * taken * growth)
                return replace(result, setup=replace(result.setup, seconds=min(seconds, limit)))
            taken, work = time.monotonic() - began, max(_work(case), 1)
            if taken > limit:
                break
        else:
            if taken < limit / _MARGIN:
                return self._hang_again(timed_out)
        # Half of what would just time out leaves room for a machine's ups and downs.
        too_much = min(_work(timed_out.case), int(work * limit / taken / 2))
        self._limits.setdefault((case.op, mode_of(case)), []).append((rank_of(case), too_much))
        return None

    def _hang_again(self, timed_out: Result) -> Result | None:
        """A case that is quick after all may hang now and then, or only after its past.

        If it does neither, the machine had stalled.
        """
        enough, setup = time.monotonic() + self._supervisor.seconds_per_case, timed_out.setup
        reruns = takewhile(lambda _: time.monotonic() < enough, [setup] * _MOST_RERUNS)
        for each in chain(reruns, [replace(setup, past=setup.past or timed_out.earlier)]):
            (result,) = self._examiner.examine([timed_out.case], each)
            if result.hangs:
                return replace(result, setup=replace(each, seconds=self.brief_timeout))
        return None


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
