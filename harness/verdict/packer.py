"""Running many cases in one model, for a target on which loading a model is the cost.

A pack can show that a case passes, or that it is the same gap as one that was run alone. Whatever
else happens there, the case is run alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.verdict.examiner import Batch, Examiner, Result
from reference.case import Case
from reference.cells import type_of
from reference.model import StoredModel, subject_name
from reference.packs import prefix, side_by_side
from reference.scope import version
from reports.record.cause import GAPS

# A pack's members repeat their feeds, and a large case takes longer to run than to load.
_MOST_ELEMENTS = 2**16
# A pack gets the timeout of one case, and this many times what its members' like took alone.
_MARGIN = 4

Pack = Sequence[Batch]
Prospect = Literal["pass", "gap"]
# An operator, its schema version and a type.
_Kernel = tuple[str, int, str]


@dataclass(frozen=True, eq=False)
class Spoiled:
    """A pack that went wrong. `suspects` are the members at which that showed, or else all.

    `outcome` is that of the pack's run with this `number`. If the run gave outputs, `wrong` is the
    result of the one suspect.
    """

    members: Pack
    suspects: Pack
    number: int
    outcome: Outcome
    wrong: Result | None = None


class Packer:
    def __init__(self, examiner: Examiner, supervisor: Supervisor) -> None:
        self._examiner, self._supervisor = examiner, supervisor
        # What the cases that ran alone showed of each kernel: the least time, and how they fared.
        self._seconds: dict[_Kernel, float] = {}
        self._gaps: dict[_Kernel, Outcome] = {}
        self._placed: set[_Kernel] = set()
        self._passing: set[_Kernel] = set()
        self._barred: set[str] = set()

    def note_alone(self, result: Result, seconds: float) -> None:
        if not result.is_evidence:
            return
        kernel = _kernel(result.case)
        self._seconds[kernel] = min(seconds, self._seconds.get(kernel, seconds))
        if result.outcome.status in GAPS and result.outcome.at_load:
            self._gaps[kernel] = result.outcome
        elif not result.outcome.at_load:
            self._placed.add(kernel)
        if result.verdict.name == "pass":
            self._passing.add(kernel)

    def bar(self, pack: Pack) -> None:
        """Run these operators alone from now on."""
        self._barred.update(each.op for each in pack)

    def prospect(self, case: Case) -> Prospect | None:
        """What a pack would be asked to show, or None if the case is to run alone.

        An optimiser may treat a graph differently among others.
        """
        if case.is_graph or case.op in self._barred or self._supervisor.is_wary:
            return None
        if (kernel := _kernel(case)) in self._passing:
            return "pass"
        return "gap" if kernel in self._gaps and kernel not in self._placed else None

    def gaps(self, pack: Pack) -> dict[Batch, list[Result]]:
        """The results of the members that are not placed on the device either."""
        found = self._supervisor.gaps(runs_of(pack)[0], _subjects(pack))
        results = {}
        for member, (name, _) in zip(pack, _subjects(pack), strict=True):
            outcome = self._gaps[_kernel(member.cases[0])]
            if found.get(name) == outcome.status:
                results[member] = self._examiner.judge_packed(member, [outcome] * len(member.cases))
        return {m: some for m, some in results.items() if not any(each.fails for each in some)}

    def seconds_alone(self, pack: Pack) -> float:
        return sum(self._seconds[_kernel(each.cases[0])] for each in pack)

    def run(self, pack: Pack) -> tuple[dict[Batch, list[Result]], list[Spoiled]]:
        """The results of the members that passed, and what went wrong with the others."""
        spoiled: list[Spoiled] = []
        while len(pack) > 1:
            passed, wrong, named = self.run_once(pack)
            spoiled += wrong
            if not named:
                return passed, spoiled
            pack = [each for each in pack if each not in named]
        return {}, spoiled

    def run_once(self, pack: Pack) -> tuple[dict[Batch, list[Result]], list[Spoiled], Pack]:
        """As `run`, and the members that an error names. The others may run without those."""
        seconds = self._supervisor.seconds_per_case + _MARGIN * self.seconds_alone(pack)
        alone = [run for each in pack for run in each.runs]
        outcomes = self._supervisor.run_pack(runs_of(pack), _subjects(pack), alone, seconds)
        count = sum(len(each.answers[0].outputs) for each in pack)
        failed = [
            (number, each, _named(pack, each))
            for number, each in enumerate(outcomes)
            if each.fault or len(each.outputs) != count
        ]
        if failed:
            faults = [
                Spoiled(pack, named or pack, number, each)
                for number, each, named in failed
                if each.status not in GAPS
            ]
            return {}, faults[:1], [member for _, _, named in failed for member in named]
        passed, spoiled, start = {}, [], 0
        for member in pack:
            own = slice(start, start := start + len(member.answers[0].outputs))
            parts = [replace(each, outputs=each.outputs[own]) for each in outcomes]
            results = self._examiner.judge_packed(member, parts)
            wrong = next((at for at, each in enumerate(results) if each.fails), None)
            if wrong is None:
                passed[member] = results
            else:
                spoiled.append(Spoiled(pack, [member], wrong, outcomes[wrong], results[wrong]))
        return passed, spoiled, []


def fits(batch: Batch, prospect: Prospect | None) -> bool:
    """A case without a result is likely to be refused, and would take the others with it."""
    arrays = [array for case in batch.cases for _, array in case.given()]
    arrays += [output for answer in batch.answers for output in answer.outputs]
    is_small = all(each.size <= _MOST_ELEMENTS for each in arrays)
    return all(each.outputs for each in batch.answers) and (is_small or prospect == "gap")


def runs_of(pack: Pack) -> list[StoredModel]:
    return side_by_side([each.runs for each in pack])


def _subjects(pack: Pack) -> list[tuple[str, str]]:
    return [(prefix(at) + subject_name(each.op), each.op) for at, each in enumerate(pack)]


def _kernel(case: Case) -> _Kernel:
    return case.op, version(case.op, case.opset), type_of(case)


def _named(pack: Pack, outcome: Outcome) -> list[Batch]:
    """After a crash, the rest are not tried together again: a worker's start is dear."""
    if outcome.status in ("crash", "timeout"):
        return []
    return [each for at, each in enumerate(pack) if prefix(at) in outcome.message]
