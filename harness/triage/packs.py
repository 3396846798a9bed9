"""A failure in a pack whose members pass alone: finding the members that it needs."""

import contextlib
from dataclasses import dataclass, replace

from harness.target.supervisor import Supervisor
from harness.triage.confirm import MANY
from harness.verdict.examiner import Examiner, Result, Setup
from harness.verdict.packer import Pack, Packer, Spoiled, runs_of
from reference.case import CaseError
from reference.graph import evaluate
from reference.parsing import from_model


@dataclass(frozen=True)
class Unpacker:
    packer: Packer
    examiner: Examiner
    supervisor: Supervisor

    def failure_of(self, spoiled: Spoiled) -> tuple[Result, Pack]:
        """The failure in the plainest form that shows it, and the members that it needs.

        That is a case with a past, or a chain. Only if neither fails is it the pack as it ran.
        The result may not fail after all, since an unspecified case may be refused.
        """
        earlier = self.supervisor.history()
        if again := self._again(spoiled.members, 1):
            spoiled = self._fewest(again, 1)
            found = self._one_after_another(spoiled) or self._as_chain(spoiled)
            return found or self._as_it_ran(spoiled), spoiled.members
        last = self.as_last_seen(spoiled)
        if again := self._again(spoiled.members, MANY):
            spoiled = self._fewest(again, MANY)
            whole = replace(self._as_it_ran(spoiled), setup=Setup())
            last = whole if spoiled.members[1:] else self.as_last_seen(spoiled)
        # It is flaky, or needs runs from before the pack. Confirming a failure tells which.
        return replace(last, earlier=earlier), spoiled.members

    def as_last_seen(self, spoiled: Spoiled) -> Result:
        """The one suspect, or else the whole pack as a chain. It runs nothing."""
        is_named = len(spoiled.suspects) == 1
        return (
            self._suspect(spoiled) if is_named else replace(self._as_it_ran(spoiled), setup=Setup())
        )

    def _suspect(self, spoiled: Spoiled) -> Result:
        """The first suspect, with what became of the pack."""
        member = spoiled.suspects[0]
        at = min(spoiled.number, len(member.cases) - 1)
        case, answer = member.cases[at], member.answers[at]
        return spoiled.wrong or self.examiner.judge_outcome(case, answer, spoiled.outcome)

    def _as_it_ran(self, spoiled: Spoiled) -> Result:
        *before, run = runs_of(spoiled.members)[: spoiled.number + 1]
        # The reference judges a graph only if at most one of its nodes is unspecified.
        with contextlib.suppress(CaseError):
            case = from_model(run.model, run.feeds)
            if (result := self.examiner.judge_outcome(case, evaluate(case), spoiled.outcome)).fails:
                return replace(result, setup=Setup(run, tuple(before)))
        return self._suspect(spoiled)

    def _as_chain(self, spoiled: Spoiled) -> Result | None:
        runs = runs_of(spoiled.members)[: spoiled.number + 1]
        self.supervisor.restart()
        with contextlib.suppress(CaseError):
            results = self.examiner.examine([from_model(each.model, each.feeds) for each in runs])
            return next((each for each in results if each.fails), None)
        return None

    def _again(self, pack: Pack, tries: int) -> Spoiled | None:
        self.supervisor.restart()
        failures = (each for _ in range(tries) for each in self.packer.run_once(pack)[1])
        return next(failures, None)

    def _fewest(self, spoiled: Spoiled, tries: int) -> Spoiled:
        """Leave out half of the members, then a quarter and so on, as long as it still fails."""
        size = len(spoiled.members) // 2
        while size:
            pack = spoiled.members
            rests = ([*pack[:at], *pack[at + size :]] for at in range(0, len(pack), size))
            fewer = next(filter(None, (self._again(rest, tries) for rest in rests)), None)
            spoiled = fewer or spoiled
            size = min(size, len(fewer.members) // 2) if fewer else size // 2
        return spoiled

    def _one_after_another(self, spoiled: Spoiled) -> Result | None:
        """State that outlives a model needs no pack: the same runs in turn show it too."""
        turns = [
            (member, min(number, len(member.cases) - 1))
            for number in range(spoiled.number + 1)
            for member in spoiled.members
        ]
        for place, (member, at) in enumerate(turns):
            if member in spoiled.suspects and place >= len(turns) - len(spoiled.members):
                past = tuple(each.runs[number] for each, number in turns[:place])
                (result,) = self.examiner.examine([member.cases[at]], Setup(past=past))
                if result.fails:
                    return result
        return None
