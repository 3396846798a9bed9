"""Shrinking a failure: to the members of a pack and the nodes of a graph that it needs, and then
on its concrete arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

from harness.triage.levels import is_milder
from harness.triage.reduce import reduce, reduce_in_groups, with_fewer
from harness.verdict.examiner import Examiner, is_as_grave, runs_of
from harness.verdict.result import Batch, Pack, Past, Result, Setup, answer_of, traits_of
from reference.case import Case, CaseError, fingerprint, nominal_size
from reference.graph.parsing import from_model
from reference.graph.subject import given_tensors
from reference.kit.roles import Tensor
from reference.traits import Traits, Weight, of_weight
from reports.record.cause import Cause
from strategies import profile
from strategies.graphs import cutting, vicinity


def is_costly(failure: Result, examiner: Examiner) -> bool:
    """A hang takes seconds each time, and so does a crash where a GPU must recover from it."""
    return failure.hangs or (failure.is_fatal and examiner.supervisor.is_on_a_gpu)


@dataclass(frozen=True)
class Trial:
    """Trying cases near one failure without drifting to another fault.

    No case may meet one of the `other` causes, and a failure that `is_ours` denies is not alike.
    One that fails as the `known` cause does is. A flaky failure gets several `tries`. `tried`
    collects each result, and whether it was alike.
    """

    examiner: Examiner
    start: Result
    others: Sequence[Cause] = ()
    tries: int = 1
    is_ours: Callable[[Result], bool] = lambda result: True
    known: Cause | None = None
    tried: dict[Result, bool] = field(default_factory=dict)

    @property
    def is_costly(self) -> bool:
        return is_costly(self.start, self.examiner)

    @property
    def passed(self) -> list[Result]:
        return [each for each in self.tried if each.verdict.name == "pass" and each.answer.outputs]

    def now(self) -> float:
        return self.examiner.deadline.now()

    def traits(self, case: Case) -> Traits | None:
        """None for a case that would say nothing about this failure."""
        try:
            traits = traits_of(case, answer_of(case))
        except CaseError:
            return None
        is_foreign = not of_weight(traits, Weight.STRUCTURAL) <= self.start.traits.keys()
        is_taken = any(each.is_met(traits, profile.settings(case)) for each in self.others)
        return None if is_foreign or is_taken else traits

    def run(self, case: Case, past: Past = ()) -> Result:
        for _ in range(self.tries):
            result = self.examiner.examine(case, replace(self.start.setup, stored=None, past=past))
            is_known = self.known is not None and result.has_failure_of(self.known)
            is_alike = (is_known or result.failure == self.start.failure) and not result.culprit
            if is_alike:
                break
        self.tried[result] = is_alike and self.is_ours(result)
        return result

    def results(self, cases: Iterable[Case]) -> Iterator[Result]:
        """Those of the cases that can say something about this failure are run, one by one."""
        return (self.run(each) for each in cases if self.traits(each) is not None)

    def failures(self, cases: Iterable[Case]) -> Iterator[Result]:
        return filter(self.is_alike, self.results(cases))

    def is_alike(self, result: Result) -> bool:
        return self.tried[result]


def size_of(case: Case) -> int:
    """An empty axis counts as 1, or nothing could be simpler than an empty tensor."""
    arrays = [array for array, role, _ in given_tensors(case) if isinstance(role, Tensor)]
    return sum(nominal_size(each.shape) for each in arrays)


def shrink(
    trial: Trial,
    start: Result,
    seconds: float,
    is_enough: Callable[[Result], bool] = lambda result: False,
) -> Result:
    """The simplest case found that fails alike, when no edit helps any more or time is up.

    It is never larger or milder than the start. On the way it may grow, but only to lose a
    structural trait.
    """
    deadline, most, path = trial.now() + seconds, size_of(start.case), [start]

    def edits(step: tuple[Case, int]) -> Iterator[Iterable[tuple[Case, int]]]:
        """Each case comes with the size that it may have if it keeps the structural traits."""
        case, size = step[0], size_of(step[0])
        yield from (zip(each, repeat(size)) for each in vicinity.smaller_in_groups(case))
        yield from (zip(each, repeat(size - 1)) for each in vicinity.nearby_in_groups(case))

    def still_fails(step: tuple[Case, int]) -> bool:
        case, limit = step
        if size_of(case) > most or (traits := trial.traits(case)) is None:
            return False
        kept, structural = (of_weight(t, Weight.STRUCTURAL) for t in (traits, path[-1].traits))
        if kept < structural or (kept == structural and size_of(case) <= limit):
            result = trial.run(case)
            if trial.is_alike(result) and not is_milder(result, start):
                path.append(result)
        return path[-1].case is case

    def is_done() -> bool:
        return trial.now() > deadline or is_enough(path[-1])

    first = (start.case, most)
    reduce_in_groups(first, edits, still_fails, lambda step: fingerprint(step[0]), is_done)
    return path[-1]


def _examined(examiner: Examiner, case: Case, setup: Setup) -> Result:
    """If the subject falls back, the graph is judged with another node that is on the device."""
    for each in chain([case], cutting.with_other_subjects(case)):
        if (result := examiner.examine(each, setup)).outcome.status != "fallback":
            break
    return result


def _reduced(
    examiner: Examiner,
    result: Result,
    edits: Callable[[Case], Iterable[Case]],
    still_fails: Callable[[Result], bool],
) -> Result:
    """Each failure that is taken stands for the one before it."""
    setup, path = replace(result.setup, passed_before=False), [result]

    def is_taken(case: Case) -> bool:
        other = _examined(examiner, case, setup)
        if taken := still_fails(other):
            examiner.withdraw(path[-1])
            path.append(other.culprit or other)
        return taken

    reduce(result.case, lambda _: edits(path[-1].case), is_taken, fingerprint)
    return replace(path[-1], setup=result.setup)


def isolated(examiner: Examiner, result: Result) -> Result:
    """The least part of a graph that fails as gravely, in whatever way. It may be any one node.

    This comes before a failure is looked up, since any operator may have been the subject of a
    graph that happened to hold a known fault.
    """
    return _reduced(examiner, result, cutting.parts, lambda part: is_as_grave(part, result))


def generalised(examiner: Examiner, result: Result) -> Result:
    """The graph with a stand-in for each node whose operator does not matter to its failure.

    If the target infers a wrong shape for a tensor, each node that reads it fails in a way of its
    own. A Shape stands for them all.
    """

    def is_alike(other: Result) -> bool:
        return other.verdict == result.verdict and not other.culprit

    def shows_a_wrong_shape(other: Result) -> bool:
        return other.is_wrong and not other.culprit

    general = _reduced(examiner, result, cutting.measured, shows_a_wrong_shape)
    if general.case is result.case:
        general = _reduced(examiner, result, cutting.with_stand_ins, is_alike)
    return result if general.case is result.case else isolated(examiner, general)


def unpacked(examiner: Examiner, result: Result) -> Result:
    """For a failure that showed only in a pack: the fewest of its members that fail as a graph.

    If they do not, the failure is returned as it is.
    """
    path = [result]

    def still_fails(members: Pack) -> bool:
        cases = [from_model(each.model, each.feeds) for each in runs_of(members)]
        examiner.deadline.check()
        examiner.supervisor.restart()
        results = examiner.examine_batch(Batch(cases))
        failures = [each for each in results if is_as_grave(each, result)]
        for each in (*path[-1:], *failures[1:]) if failures else ():
            examiner.withdraw(each)
        path.extend(each.culprit or each for each in failures[:1])
        return bool(failures)

    # The reference judges a graph only if its nodes are defined.
    members = tuple(m for m in result.pack if all(each.kind == "defined" for each in m.answers))
    if members and still_fails(members):
        reduce(members, with_fewer, still_fails, tuple)
        # The graph stands for each member that failed alike in that pack.
        for each in list(examiner.failures.values()):
            if each.pack is result.pack and each.verdict.name == result.verdict.name:
                examiner.withdraw(each)
    return path[-1]
