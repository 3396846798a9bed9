"""Further ways into a crash or hang that has its finding, where each try would take seconds.

They join that finding without a run of their own. A second fault among them stays hidden until the
first is mended, so a finding that a baseline has accepted takes none.
"""

from dataclasses import replace

from harness.triage.diagnose import seen_only
from harness.triage.known import KnownCauses
from harness.triage.ledger import Ledger
from harness.triage.shrink import is_costly, size_of
from harness.verdict.examiner import Examiner
from harness.verdict.result import Batch, Result
from harness.verdict.slowness import brief_timeout
from reference.answer import Answer
from reference.case import Case
from reference.traits import Weight
from reports.record.cause import Cause, Failure, Hints
from reports.record.symptom import HANGS

# So many elements take a GPU no time. A fresh worker may, since it loads kernels on first use.
_SMALL, _SHARE_OF_THE_TIMEOUT = 2**14, 1 / 3


class CostlyTriage:
    def __init__(self, examiner: Examiner, known: KnownCauses, ledger: Ledger) -> None:
        self._examiner, self._known, self._ledger = examiner, known, ledger

    def timeout_for(self, batch: Batch) -> float | None:
        """A shortened one, if a hang of these cases would only join one that is proven."""
        if self._known.may_hang(batch):
            return brief_timeout(self._examiner)
        for case, answer in zip(batch.cases, batch.answers, strict=True):
            if not self._taking_all((batch.op, "timeout", HANGS), case, answer):
                return None
            if size_of(case) + sum(each.size for each in answer.outputs) > _SMALL:
                return None
        share = _SHARE_OF_THE_TIMEOUT * self._examiner.supervisor.seconds_per_case
        return max(share, brief_timeout(self._examiner))

    def takes(self, result: Result) -> bool:
        return bool(self._taking_all(result.failure, result.case, result.answer))

    def join(self, result: Result) -> Cause | None:
        """The cause with which the failure joins a finding. None if it is to be worked out."""
        if result.pack or result.setup.past or not is_costly(result, self._examiner):
            return None
        for earlier in self._alike(result.failure, result.case, result.answer):
            if further := _stretched(earlier, result):
                return self._ledger.extend(earlier, further, result)
        if taker := self._taking_all(result.failure, result.case, result.answer):
            return self._ledger.extend(taker, _of_its_cell(result), result)
        return None

    def _taking_all(self, failure: Failure, case: Case, answer: Answer) -> Cause | None:
        """On a GPU, a crash or a hang holds up every job, so a lone node's is worked out once."""
        if case.is_graph or not self._examiner.supervisor.is_on_a_gpu:
            return None
        return next(iter(self._alike(failure, case, answer)), None)

    def _alike(self, failure: Failure, case: Case, answer: Answer) -> list[Cause]:
        """A graph fails for other reasons than a lone node, and so does a case without a result."""
        causes = []
        for known in self._known.own(*failure):
            shown = self._ledger.findings[known.cause.key]
            has_same_kind = bool(shown.answer.outputs) == bool(answer.outputs)
            if shown.is_shrunk and has_same_kind and shown.case.is_graph == case.is_graph:
                causes.append(known.cause)
        return causes


def _stretched(cause: Cause, result: Result) -> Cause | None:
    """The cause with this failure's settings too, if it needs something telling, all of which the
    failure has."""
    telling = {name for name, weight in cause.needs.items() if weight > Weight.INCIDENTAL}
    if not (telling and telling <= result.traits.keys()):
        return None
    needs = {name: weight for name, weight in cause.needs.items() if name in result.traits}
    where = {
        name: tuple(sorted({*values, result.settings[name]}))
        for name, values in cause.where.items()
        if name in result.settings
    }
    return replace(cause, needs=needs, where=where)


def _of_its_cell(result: Result) -> Cause:
    cause = seen_only(result)
    where = {**cause.where, "opset": (result.settings["opset"],)}
    return replace(cause, where=where, hints=Hints(is_varied=False))
