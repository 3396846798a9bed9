"""The causes that a runner knows of, from the baseline and from its own run."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from harness.verdict.result import Batch, Result, traits_of
from reference.case import Case
from reference.cells import type_of
from reference.graph.evaluation import evaluate
from reference.traits import About, Traits, is_size, trait
from reports.record import identity
from reports.record.baseline import Baseline, Entry
from reports.record.cause import GAPS, Cause
from reports.record.evidence import checksum, op_of, parse_witness
from reports.record.symptom import AFTER_RERUN, HANGS, VARIES, Symptom
from strategies import profile

# A hang costs the whole timeout, so one is enough to skip its like; a crash costs only a restart.
_FAILURES_BEFORE_SKIPPING = {"timeout": 1, "crash": 8}
# Of the cases that would repeat a crash, one in this many still runs. For a hang, it is the 15th,
# the 255th and so on.
_CRASHES_PER_TRY, _HANGS_BASE = 32, 16
# A trait foretells a crash once so many cases with it have crashed, and so many for each pass.
_CRASHES_WITH_A_TRAIT, _CRASHES_PER_PASS = 8, 4


def flaky_symptom(result: Result) -> Symptom:
    return VARIES if result.is_wrong else result.verdict.symptom.flaky


def _is_power(number: int, base: int) -> bool:
    return any(number == base**power for power in range(number.bit_length()))


def _may_explain(cause: Cause, case: Case) -> bool:
    """A failure is only left to a graph if each node passes alone, so no node's cause is its."""
    if not case.is_graph or cause.verdict in GAPS or cause.symptom.is_flaky:
        return True
    return _names_other_nodes(cause.needs)


def _names_other_nodes(traits: Collection[str]) -> bool:
    return any(trait(each).about in (About.NEIGHBOUR, About.WIRING) for each in traits)


@dataclass(eq=False)
class Known:
    """A cause, and how the cases that meet it have fared."""

    cause: Cause
    entry: Entry | None = None
    # If set, the one symptom that a broad cause stands for.
    symptom: Symptom | None = None
    # By type, since a fault is often in the kernel of only one.
    failed: Counter[str] = field(default_factory=Counter)
    tried: Counter[str] = field(default_factory=Counter)
    # By type and trait, since a cause that was not worked out may lack what its fault needs.
    failed_with: Counter[tuple[str, str]] = field(default_factory=Counter)
    tried_with: Counter[tuple[str, str]] = field(default_factory=Counter)
    skipped: int = 0
    extras_seen: Counter[str] = field(default_factory=Counter)

    @property
    def is_costly(self) -> bool:
        return self.cause.verdict in _FAILURES_BEFORE_SKIPPING

    def extras(self, result: Result) -> frozenset[str]:
        return identity.extras(self.cause, result.traits, profile.implications(self.cause.op))

    def is_worth_a_closer_look(self, result: Result) -> bool:
        """True the 1st, 4th, 16th... time that an extra trait is seen, and less often if costly."""
        extras = self.extras(result)
        self.extras_seen.update(extras)
        base, head_start = (16, 1) if self.is_costly else (4, 0)
        return any(_is_power(self.extras_seen[name] + head_start, base) for name in extras)

    def count_failure(self, type_name: str, traits: Collection[str] = ()) -> None:
        self.failed[type_name] += 1
        self.failed_with.update((type_name, each) for each in traits)

    def skips(self, type_name: str, traits: Collection[str] = ()) -> bool:
        """Whether to skip a case that meets this cause.

        A few still run. A cause may be wider than its fault, so in a type where most of those pass,
        it takes a trait with which nearly all have failed.
        """
        enough = _FAILURES_BEFORE_SKIPPING[self.cause.verdict]
        failed = self.failed[type_name]
        passed = self.tried[type_name] + 1 - failed  # The first failure was not tried, but found.
        is_likely = self.failed.total() >= enough and passed < failed
        if is_likely or any(self._foretells(type_name, each) for each in traits):
            self.skipped += 1
            if not self._is_due_for_a_try():
                return True
        self.tried[type_name] += 1
        self.tried_with.update((type_name, each) for each in traits)
        return False

    def _foretells(self, type_name: str, trait_id: str) -> bool:
        failed = self.failed_with[type_name, trait_id]
        passed = self.tried_with[type_name, trait_id] - failed
        return failed >= max(_CRASHES_WITH_A_TRAIT, _CRASHES_PER_PASS * passed)

    def _is_due_for_a_try(self) -> bool:
        if self.cause.verdict == "timeout":
            return _is_power(self.skipped + 1, _HANGS_BASE)
        return self.skipped % _CRASHES_PER_TRY == 0


class KnownCauses:
    def __init__(self, baseline: Baseline) -> None:
        self._all = [Known(cause, entry) for entry in baseline.entries for cause in entry.causes]
        self.flaky_operators = {each.cause.op for each in self._all if each.cause.symptom.is_flaky}
        # The failures that races have taken, by operator and verdict.
        self.lost_to_races: Counter[tuple[str, ...]] = Counter()
        self._witnesses = baseline.witnesses
        self.has_witnesses = {op_of(each) for each in baseline.witnesses}
        self._accepted_results = baseline.accepted_results()

    def add(self, cause: Cause, entry: Entry | None = None) -> Known:
        self._all.append(Known(cause, entry))
        if cause.symptom.is_flaky:
            self.flaky_operators.add(cause.op)
        return self._all[-1]

    def causes(self, op: str) -> list[Cause]:
        return [each.cause for each in self._all if each.cause.op == op]

    def has_past(self, op: str) -> bool:
        return any(each.symptom.needs_a_past for each in self.causes(op))

    def flaky(self, result: Result) -> Known | None:
        """The widest cause, of this run's own, that the failure has if it is flaky."""
        return self.latest(*result.failure[:2], flaky_symptom(result))

    def race(self, op: str) -> Known | None:
        return self.latest(op, "mismatch", VARIES)

    def latest(self, *failure: str | Symptom) -> Known | None:
        """The last cause with this operator and verdict, and this symptom if there is one.

        One that a baseline has accepted does not count, or it would hide new faults.
        """
        return next(reversed(self.own(*failure)), None)

    def own(self, *failure: str | Symptom) -> list[Known]:
        """As `latest`, but all of them."""
        own = (each for each in self._all if each.entry is None)
        return [each for each in own if each.cause.failure[: len(failure)] == failure]

    def may_hang(self, batch: Batch) -> bool:
        """Whether each of its cases meets a hang that this run has proven."""
        hang = (batch.op, "timeout", HANGS)
        hangs = [each for each in self._all if each.failed and each.cause.failure == hang]
        return bool(hangs) and all(
            any(k.cause.is_met(traits_of(case, answer), profile.settings(case)) for k in hangs)
            for case, answer in zip(batch.cases, batch.answers, strict=True)
        )

    def failing_like(self, result: Result, *, is_flaky: bool = False) -> list[Known]:
        alike = (each for each in self._all if result.has_failure_of(each.cause, is_flaky=is_flaky))
        alike = (each for each in alike if _may_explain(each.cause, result.case))
        return [each for each in alike if each.symptom in (None, result.verdict.symptom)]

    def met_by(self, result: Result, *, is_flaky: bool = False) -> list[Known]:
        return [k for k in self.failing_like(result, is_flaky=is_flaky) if result.meets(k.cause)]

    def unmet_by(self, result: Result) -> list[Cause]:
        """Keeping out of these stops a new fault from shrinking into a known one."""
        alike = (each.cause for each in self.failing_like(result))
        return [each for each in alike if not result.meets(each)]

    def match(self, result: Result, *, is_flaky: bool = False) -> Known | None:
        """The most specific cause that the failure meets."""
        met = self.met_by(result.culprit or result, is_flaky=is_flaky)
        return max(met, key=lambda each: len(each.cause.needs), default=None)

    def explaining(self, result: Result) -> Known | None:
        """A cause that the failure meets, or would if it proved to be flaky or to need a past."""
        if known := self.match(result) or self.match(result, is_flaky=True):
            return known
        stale = (each for each in self._all if result.earlier and each.cause.symptom.needs_a_past)
        alike = (each for each in stale if each.cause.failure[:2] == result.failure[:2])
        return next((each for each in alike if result.meets(each.cause)), None)

    def is_as_accepted(self, result: Result) -> bool:
        """Whether an accepted `check` had this very wrong result, which then holds nothing new."""
        own = result.case.op, checksum(result.case, result.outcome.outputs)
        return result.is_wrong and own in self._accepted_results

    def narrow(self, entry: Entry, reproduced: Result) -> None:
        """Narrow an entry by what its reproducer shows: a signal, an error, or a pass."""
        own = [each for each in self._all if each.entry is entry]
        for each in (k for k in own if k.cause.is_broad and reproduced.has_failure_of(k.cause)):
            each.symptom = reproduced.verdict.symptom
        is_unguarded = entry.is_shrunk and reproduced.case.op not in self.has_witnesses
        if reproduced.verdict.name == "pass" and is_unguarded:
            # A cause without traits has only its reproducer to go by, and that now passes.
            void = [k for k in own if not k.cause.needs and k.cause.admits(reproduced.settings)]
            self._all = [each for each in self._all if each not in void]

    def entry_like(self, cause: Cause, first: Result) -> Entry | None:
        """The entry into whose fault a new cause is only another way. `first` is its first failure.

        Only witnesses can catch a second fault that passes for that, and there are none where the
        target gave no result: in a gap, or behind a refusal, a crash or a hang.
        """
        accepted = [k for k in self._all if k.entry and _may_explain(k.cause, first.case)]
        entries = (each.entry for each in accepted if each.entry)
        entry = next((e for e in entries if identity.is_another_way(e.causes, cause)), None)
        if entry is None or first.setup.passed_before:
            return None
        others = (k.cause for k in accepted if k.cause.op == cause.op and k.entry is not entry)
        may_be_unmasked = any(c.verdict != cause.verdict and first.meets(c) for c in others)
        # To accept a cause that the entry includes adds nothing, so it would be new in every run.
        is_included = any(identity.includes(each, cause) for each in entry.causes)
        if not is_included and (may_be_unmasked or self._may_be_a_former_gap(cause)):
            return None
        return entry if self._is_witnessed(cause, entry) else None

    def _may_be_a_former_gap(self, cause: Cause) -> bool:
        """A refusal can be like an entry by its wording alone, and a gap leaves no entry to meet.

        So its conditions must set it apart from the witnesses, or it could be anywhere.
        """
        witnessed = self._witnessed_traits(cause) if cause.verdict == "refused" else ()
        return any(cause.needs.keys() <= traits.keys() for traits in witnessed)

    def _witnessed_traits(self, cause: Cause) -> Iterator[Traits]:
        """The traits of each witness in the cause's settings."""
        own = (parse_witness(each)[0] for each in self._witnesses if op_of(each) == cause.op)
        cases = (each for each in own if cause.admits(profile.settings(each)))
        return (profile.traits(each, evaluate(each)) for each in cases)

    def _is_witnessed(self, cause: Cause, entry: Entry) -> bool:
        """Whether witnesses in the cause's settings have its size, and each of its new traits."""
        entered = {name for each in entry.causes for name in each.needs}
        unseen = {name for name in cause.needs if is_size(name) or name not in entered}
        for traits in self._witnessed_traits(cause):
            unseen.difference_update(traits)
            if not unseen:
                return True
        return False

    def account_for(self, result: Result) -> bool:
        known = self.match(result)
        return known is not None and not known.extras(result)

    def account_for_nodes(self, graph: Result) -> bool:
        """Whether a cause needs all that the graph has beyond its subject, so none is to be cut.

        A baseline's entry must account for the subject too, since it would hide a second fault.
        """
        if (known := self.match(graph)) is None:
            return False
        extras = known.extras(graph)
        return not (extras if known.entry else _names_other_nodes(extras))

    def would_end_a_pack(self, batch: Batch) -> bool:
        """Whether it meets a cause that would end the run of a whole pack, or may well hang."""
        if any(k.failed and k.cause.failure[:2] == (batch.op, "timeout") for k in self._all):
            return True
        fatal = (k for k in self._all if k.is_costly or k.cause.verdict == "refused")
        own = [each for each in fatal if each.cause.op == batch.op]
        settings = profile.settings(batch.cases[0]) if own else {}
        own = [each for each in own if each.cause.admits(settings)]
        # A refusal that the first case does not foretell costs less than the traits of the others.
        count = len(batch.cases) if any(each.is_costly for each in own) else int(bool(own))
        traits = map(traits_of, batch.cases[:count], batch.answers)
        return any(k.cause.is_met(each, settings) for each in traits for k in own)

    @property
    def has_costly(self) -> bool:
        """Whether a crash or a hang has been met, without which no case is skipped."""
        return bool(self.lost_to_races) or any(k.is_costly and k.failed for k in self._all)

    def _costly_race(self, case: Case) -> Known | None:
        """A race that often ends the worker, and that would take whatever failure the case had."""
        limits = _FAILURES_BEFORE_SKIPPING.items()
        is_costly = any(self.lost_to_races[case.op, verdict] >= most for verdict, most in limits)
        race = self.race(case.op) if is_costly else None
        if race and race.cause.admits(profile.settings(case)):
            return race if identity.may_be_of_a_race("crash", evaluate(case)) else None
        return None

    def skipping(self, case: Case, *, is_rerun: bool = False) -> Known | None:
        """The crash or hang that the case would most likely only repeat, if it is to be skipped."""
        if race := self._costly_race(case):
            return race
        costly = [k for k in self._all if k.is_costly and k.failed and k.cause.op == case.op]
        settings = profile.settings(case) if costly else {}
        costly = [k for k in costly if k.cause.admits(settings) and _may_explain(k.cause, case)]
        for each in costly if is_rerun else ():
            # No trait foretells it, and the cases that pass as a model's first say nothing of it.
            if each.cause.failure[1:] == ("timeout", AFTER_RERUN):
                return each
        traits = profile.traits(case, evaluate(case)) if costly else {}
        met = (each for each in costly if each.cause.is_met(traits, settings))
        return next((each for each in met if each.skips(type_of(case), traits)), None)
