"""Telling a slow target from one that hangs: a large case that takes long is no fault."""

from dataclasses import replace

from harness.deadline import OutOfTime
from harness.verdict.examiner import Examiner
from harness.verdict.result import Result, not_judged
from reference.case import Case, CaseError
from reference.cells import data_elements, mode_of, rank_of
from reference.graph.evaluation import evaluate
from reports.record.status import TOO_SLOW
from strategies.graphs import vicinity

# A case that timed out is expected to need at most this many times what the last smaller version
# took, scaled by the square of their sizes. It is given that long, but at most this many timeouts.
_MARGIN = 4
# Versions of a case that hangs get this share of the timeout, or more on a slow target.
_SHARE_FOR_VERSIONS, _LEAST_SECONDS = 1 / 20, 0.2
_SMALL = 32
_BRIEF_SHARE, _BRIEF_RUNS = 1 / 10, 100


def brief_timeout(examiner: Examiner) -> float:
    """Far longer than a case usually takes, and yet short on a quick target."""
    limit, usual = examiner.supervisor.seconds_per_case, examiner.supervisor.seconds_per_run
    return min(max(_BRIEF_SHARE * limit, _BRIEF_RUNS * usual), limit)


class Slowness:
    def __init__(self, examiner: Examiner) -> None:
        self._examiner, self._supervisor = examiner, examiner.supervisor
        # For an operator and mode: ranks, each with the work from which the target is too slow.
        self._limits: dict[tuple[str, str], list[tuple[int, int]]] = {}

    def is_too_large(self, case: Case) -> bool:
        limits = self._limits.get((case.op, mode_of(case)), ()) if self._limits else ()
        return any(rank_of(case) >= least and _work(case) >= work for least, work in limits)

    def settled(self, timed_out: Result) -> Result:
        """The hang, with a smaller one as its culprit if there is any. Or else a case that is not
        judged, since the target is only slow."""
        try:
            hang = self._hang_in(timed_out)
        except OutOfTime:
            limit, usual = self._supervisor.seconds_per_case, self._supervisor.seconds_per_run
            is_tiny = 0 < usual * max(_work(timed_out.case) / _SMALL, _MARGIN) < limit / _MARGIN
            hang = timed_out if is_tiny else None
        self._examiner.withdraw(timed_out)
        if hang is None:
            return not_judged(timed_out.case, timed_out.answer, TOO_SLOW)
        return hang if hang.case is timed_out.case else replace(timed_out, culprit=hang)

    def _hang_in(self, timed_out: Result) -> Result | None:
        """The case is halved again and again, and the versions run from the smallest up, until one
        times out. A slow target gets through that one too, given the time that the others suggest.
        """
        limit, taken, work = self._supervisor.seconds_per_case, 0.0, 1
        for case in [*reversed(_halvings(timed_out.case)), timed_out.case]:
            growth = _work(case) / work
            if taken * growth > _MARGIN * limit / 2:
                break
            self._supervisor.prepare(case.op)
            patience = min(max(_MARGIN * taken * growth**2, limit), _MARGIN * limit)
            stored = timed_out.setup.stored if case is timed_out.case else None
            setup = replace(timed_out.setup, seconds=patience, stored=stored)
            began = self._supervisor.busy_seconds
            if (result := self._examiner.examine(case, setup)).hangs:
                seconds = max(_SHARE_FOR_VERSIONS * limit, _LEAST_SECONDS, _MARGIN * taken * growth)
                return _with_timeout(result, min(seconds, limit))
            taken, work = self._supervisor.busy_seconds - began, max(_work(case), 1)
            if taken > limit:
                break
        else:
            if taken < limit / _MARGIN:  # It is quick after all, so its size was not the reason.
                seconds = max(brief_timeout(self._examiner), _MARGIN * taken)
                return _with_timeout(timed_out, seconds)
        # Half of what would just time out leaves room for a machine's ups and downs.
        too_much = min(_work(timed_out.case), int(work * limit / taken / 2))
        self._limits.setdefault((case.op, mode_of(case)), []).append((rank_of(case), too_much))
        return None


def _with_timeout(result: Result, seconds: float) -> Result:
    return replace(result, setup=replace(result.setup, seconds=seconds))


def _work(case: Case) -> int:
    try:
        answer = evaluate(case)
    except CaseError:
        return 0
    return data_elements(case) + sum(each.size for each in answer.outputs)


def _halvings(case: Case) -> list[Case]:
    ladder: list[Case] = []
    kind = evaluate(case).kind
    while (work := _work(case)) > _SMALL:
        smaller = (each for each in vicinity.smaller(case) if 0 < _work(each) < work)
        if not (options := [each for each in smaller if evaluate(each).kind in (kind, "defined")]):
            break
        case = min(options, key=lambda option: abs(_work(option) - work / 2))
        ladder.append(case)
    return ladder
