"""Running the model in one piece, where nodes may be fused, and cutting out a part that strays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.events import Audited, Noted, Objected, Unproven
from harness.run.audit import noise
from harness.run.audit.nodes import status_of
from harness.run.audit.parts import part_model, saved_part
from harness.run.audit.steps import Step, Walk
from harness.run.runner import Runner
from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.target.worker.runtime import NO_LOADING, NO_SUBJECT
from harness.triage.reduce import reduce, with_fewer
from harness.verdict.result import Setup
from reference.answer import Outputs
from reference.case import CannotFollow, CaseError
from reference.dtypes import Array
from reference.graph.model import StoredModel
from reference.graph.parsing import from_model
from reference.intervals.precision import TF32
from reports.record import audited
from reports.record.audited import AuditedNode
from reports.render.wording import count, listing

Part = tuple[Step, ...]

# Each round cuts out one part. A fault in each layer of a model would otherwise take very long.
_MOST_ROUNDS = 16
_WINDOW, _MOST_NAMED = 64, 8


class WholeAudit:
    """`nodes` says how each step fared alone, by its place. `supervisor` has room for a model."""

    def __init__(
        self, runner: Runner, supervisor: Supervisor, walk: Walk, nodes: Mapping[int, AuditedNode]
    ) -> None:
        self._runner, self._supervisor, self._walk, self._nodes = runner, supervisor, walk, nodes
        self._all = [each for each in walk.steps if not each.obstacle]
        # The others are left out of every part, and their outputs are fed.
        self._sound = tuple(filter(self._is_sound, self._all))
        self._magnifying: list[Step] = []
        self._readers: dict[str, set[Step]] = defaultdict(set)
        for step in self._all:
            for name in step.inputs:
                self._readers[name].add(step)

    def _is_sound(self, step: Step) -> bool:
        has_failed = self._nodes[step.place].status in audited.WRONG_ONES
        return self._walk.store.get(("ran", step.place)) and not (has_failed or step.is_random)

    def run(self, feeds: Mapping[str, Array], *, in_windows: bool) -> None:
        walk, emit = self._walk, self._runner.emit
        stored = self._run_file(walk.model.path, feeds)
        is_whole = len(self._sound) == len(self._all)
        if stored.status == "unsupported" and NO_LOADING in stored.message:
            emit(Noted(f"Only the nodes were tested, as {stored.message.partition(': ')[2]}."))
            return
        if is_whole and self._excess(stored, walk.outputs, noise.Noise()) <= 1 and not in_windows:
            emit(Noted("In one piece, the model gives what its nodes give one by one."))
            return
        found = self._search(self._comparable(self._sound))
        for start in range(0, len(self._sound), _WINDOW // 2) if in_windows else ():
            window = self._sound[start : start + _WINDOW]
            found += self._search(self._comparable([x for x in window if x not in found]))
        has_failed = any(each.status == audited.WRONG for each in self._nodes.values())
        is_comparable = is_whole and not self._noise.amplifiers
        if found or has_failed:
            return
        if stored.status != "output":
            emit(Unproven(f"the target does not run the model: {stored.message.rstrip('. ')}"))
        elif is_comparable and self._is_unexplained(stored):
            what = "as it is stored, the model strays from its nodes, but not once it is rebuilt"
            emit(Objected(f"{what} with its functions and branches inlined"))
        else:
            fixed = len(self._all) - len(self._comparable(self._sound))
            but = f" The outputs of {count(fixed, 'node')} were the same in both runs." * bool(
                fixed
            )
            emit(
                Noted(f"In one piece, the model is as near to its nodes as rounding explains.{but}")
            )

    def _is_unexplained(self, stored: Outcome) -> bool:
        """If the rebuilt model strays too, the search has already put that down to rounding."""
        excess = self._excess(stored, self._walk.outputs, self._noise)
        return excess > 1 and not self._strays(self._sound)

    def _comparable(self, steps: Sequence[Step]) -> Part:
        amplifiers = {*self._noise.amplifiers, *self._magnifying}
        return tuple(each for each in steps if each not in amplifiers)

    @cached_property
    def _noise(self) -> noise.Noise:
        has_tf32 = TF32 in self._runner.examiner.policy.profile.declared
        return noise.measure(self._walk, self._sound, self._run_node, has_tf32=has_tf32)

    def _run_node(self, stored: StoredModel) -> Outputs:
        self._runner.deadline.check()
        (outcome,) = self._supervisor.run(NO_SUBJECT, [stored])
        if outcome.status in ("crash", "timeout"):
            what = f"{stored.model.graph.name} ends in a {outcome.status} on slightly other values"
            self._runner.emit(Unproven(f"{what}: {outcome.message}"))
        return outcome.outputs

    def _run_file(self, path: Path, feeds: Mapping[str, Array]) -> Outcome:
        self._runner.deadline.check()
        return self._supervisor.run_file(path, feeds)

    def _outputs(self, part: Part) -> list[str]:
        """A tensor that the rest of the model reads stays an output, as that may bar a rewrite."""
        inside, returned = set(part), set(self._walk.outputs)
        made = (name for step in part for name in step.outputs)
        return [name for name in made if name in returned or not self._readers[name] <= inside]

    def _excess(self, outcome: Outcome, names: Sequence[str], known: noise.Noise) -> float:
        if outcome.fault or len(outcome.outputs) != len(names):
            return float("inf")
        pairs = zip(names, outcome.outputs, strict=True)
        return max((known.excess(name, self._walk.value(name), x) for name, x in pairs), default=0)

    def _strays(self, part: Part) -> bool:
        if not (outputs := self._outputs(part)):
            return False
        outcome = self._run_file(*saved_part(self._walk, part, outputs))
        return self._excess(outcome, outputs, self._noise) > 1

    def _search(self, rest: Part) -> list[Step]:
        """The nodes of all wrong parts. Each part is taken out, and the rest is run again."""
        wrong: list[Step] = []
        for _ in range(_MOST_ROUNDS):
            if not self._strays(rest):
                return wrong
            part = reduce(rest, with_fewer, self._strays, tuple)
            is_wrong = self._report(part)
            wrong += part if is_wrong else ()
            self._magnifying += () if is_wrong else part[-1:]
            rest = tuple(each for each in rest if each not in (part if is_wrong else part[-1:]))
        what = f"the model still strays after {_MOST_ROUNDS} parts of it were taken out"
        self._runner.emit(Noted(f"More nodes may be wrong: {what}.") if wrong else Unproven(what))
        return wrong

    def _report(self, part: Part) -> bool:
        """False if the part is right after all: its last node only magnifies a rounding."""
        names = [f"{each.node.name} ({each.op})" for each in part[:_MOST_NAMED]]
        names += [f"{len(part) - _MOST_NAMED} more"] if part[_MOST_NAMED:] else []
        self._runner.take_met()
        try:
            status, detail = self._judged(part)
        except CannotFollow:
            return False
        except CaseError as error:
            status, detail = audited.WRONG, "it strays from what they give one by one"
            what = f"together, {listing(names)} stray from what they give one by one"
            self._runner.emit(Objected(f"{what}. There is no reproducer, as {error}"))
        met = tuple(self._runner.take_met())
        for step in part if status in audited.WRONG_ONES else ():
            words = f"right alone, but in one model with {listing(names)}, {detail}"
            node = replace(self._nodes[step.place], status=status, detail=words)
            self._runner.emit(Audited(step.place, node, met))
        return status != audited.RIGHT

    def _judged(self, part: Part) -> tuple[str, str]:
        """The reference has the last word. Raises CaseError if it has none."""
        stored = part_model(self._walk, part, self._outputs(part))
        case = from_model(stored.model, stored.feeds)
        outcome = self._runner.examiner.run_to_judge_later(NO_SUBJECT, stored)
        setup = Setup(stored, anywhere=True)
        seen = self._runner.examiner.judged(case, outcome, setup)
        if not seen.fails:
            if seen.answer.rule.is_too_wide:
                raise CaseError("their intervals are too wide to tell")
            return audited.RIGHT, ""
        # Only our own model of the case can be shrunk, but it declares its shapes differently.
        self._runner.examiner.withdraw(seen)
        results = self._runner.run([case], Setup(anywhere=True))
        return status_of(results if results[0].fails else [self._runner.take(seen)])
