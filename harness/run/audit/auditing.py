"""What each job of `audit` does."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from harness.deadline import LAUNCHED, OutOfTime
from harness.events import Audited, Noted, Unproven
from harness.run.audit.corners import audit_corners
from harness.run.audit.inputs import Feeds
from harness.run.audit.loading import Model
from harness.run.audit.nodes import NO_INPUT, OUT_OF_TIME, NodeAudit
from harness.run.audit.steps import Step, Walk
from harness.run.audit.store import Store
from harness.run.audit.whole import WholeAudit
from harness.run.runner import Runner
from reference.dtypes import type_name
from reference.registry import OPERATORS
from reports.record import audited
from reports.record.audited import AuditedNode
from reports.render.wording import count, listing


@dataclass(frozen=True, eq=False)
class Audit:
    """`generated` are those of the `feeds` that the user did not give. No `ops` means all."""

    model: Model
    feeds: Feeds
    generated: Sequence[str]
    ops: Sequence[str]
    in_windows: bool
    seconds: float | None
    store: Store

    def run(self, runner: Runner, job: int) -> None:
        """Each job takes the next node that is free. The first job then runs the whole model."""
        if self.seconds:
            runner.start_clock(self.seconds, LAUNCHED)
        runner.warm_up("Identity")
        walk = Walk(self.model, self.store)
        for name, array in self.feeds.items() if job == 0 else ():
            self.store.put(name, array)
        nodes = NodeAudit(runner, walk, self.ops)
        for step in walk:
            if self.store.claim(step.place):
                node = nodes.run(step)
                self.store.put(("node", step.place), node)
                runner.emit(Audited(step.place, node, tuple(runner.take_met())))
        fared = {step.place: self.store.get(("node", step.place)) for step in walk.steps}
        if job == 0:
            self._conclude(runner, walk, fared)
        right = [x for x in walk.steps if fared[x.place].status == audited.RIGHT]
        audit_corners(runner, walk, (each for each in right if each.op in OPERATORS))

    def _conclude(self, runner: Runner, walk: Walk, fared: dict[int, AuditedNode]) -> None:
        made = ((name, self.feeds[name]) for name in self.generated)
        if shown := [f"{name} {type_name(x.dtype)}{list(x.shape)}" for name, x in made]:
            runner.emit(Noted(f"Generated inputs: {listing(shown)}. --inputs gives real ones."))
        if late := sum(each.detail == OUT_OF_TIME for each in fared.values()):
            runner.emit(Unproven(f"the time ran out before {count(late, 'node')} were judged"))
            return
        if stop := self._first_without_result(walk, fared):
            runner.emit(Unproven(self._why(walk, stop, fared[stop.place])))
            return
        roomy = replace(runner.options.target, is_huge=True)
        try:
            with closing(runner.options.start(roomy)) as supervisor:
                whole = WholeAudit(runner, supervisor, walk, fared)
                whole.run(self.feeds, in_windows=self.in_windows)
        except OutOfTime:
            runner.emit(Unproven("the time ran out before the model was tested in one piece"))

    def _first_without_result(self, walk: Walk, fared: dict[int, AuditedNode]) -> Step | None:
        """One that is invalid, or that has left a selected node without its input."""
        starved = [each.op for each in fared.values() if each.detail == NO_INPUT]
        is_needed = any(op in (self.ops or OPERATORS) for op in starved)
        for step in walk.steps:
            is_suspect = fared[step.place].status not in audited.RIGHT_ONES and step.outputs
            may_stop = is_needed or fared[step.place].status == audited.INVALID
            if is_suspect and may_stop and walk.value(step.outputs[0]) is None:
                return step
        return None

    def _why(self, walk: Walk, stop: Step, node: AuditedNode) -> str:
        sources = set(stop.inputs)
        for step in reversed(walk.steps):
            if not sources.isdisjoint(step.outputs):
                sources.update(step.inputs)
        reason = node.detail if node.status == audited.INVALID else node.message or node.detail
        text = f"the model stops at {node.name} ({node.op}): {reason.rstrip('. ')}"
        guessed = [name for name in self.generated if name in sources]
        if not guessed or node.status == audited.UNSUPPORTED:
            return text
        return f"{text}. Give {listing(guessed)} with --inputs, or their lengths with --dim"
