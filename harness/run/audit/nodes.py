"""Running each node alone on the tensors that it really has, and saying in a word how it fared."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator

from harness.deadline import OutOfTime
from harness.events import Objected, Unproven
from harness.run.audit.parts import is_held, lone_model
from harness.run.audit.steps import MEASURING, Step, Walk
from harness.run.audit.tiles import products_of, tiles_of
from harness.run.runner import Runner
from harness.target.outcome import Outcome
from harness.target.worker.runtime import NO_SUBJECT
from harness.verdict.examiner import is_as_grave
from harness.verdict.judge import worst_share
from harness.verdict.result import Result, Setup
from reference import older
from reference.case import Case, CaseError, Source
from reference.graph.evaluation import evaluate
from reference.graph.function_bodies import has_body
from reference.graph.model import StoredModel
from reference.graph.parsing import attributes_of, from_model
from reference.graph.structure import optional_outputs
from reference.registry import OPERATORS
from reference.schema import DECLARED
from reference.scope import check_scope
from reports.record import audited, severity
from reports.record.audited import AuditedNode
from reports.record.status import SKIPPED

NO_INPUT, OUT_OF_TIME = "an earlier node gave no result", "the time ran out"
_KNOWN_CRASH = "it meets a crash or hang that another node has shown"
_TILES, _TILES_IF_HUGE = 4, 1024
# The chart's end, for a result that is off by more, or that has no interval to be measured by.
_MOST_ERROR = 1e6

Values = Mapping[str, Any]


def case_of(walk: Walk, step: Step, values: Values) -> Case:
    """For a node of a covered operator. Raises CaseError."""
    node, opset = step.node, walk.model.opset
    check_scope(step.op, opset)
    versions = {each.domain: each.version for each in walk.model.proto.opset_import}
    if step.op in DECLARED and versions.get(node.domain) != DECLARED[step.op].version:
        raise CaseError(f"its rule is for version {DECLARED[step.op].version} of {node.domain}")
    if any(each.type == each.UNDEFINED for each in node.attribute):
        raise CaseError("one of its attributes has no value")
    attributes, names = attributes_of(node), list(node.input)
    if (count := older.implied_count(step.op, opset)) and not (names[1:] or "split" in attributes):
        attributes[count] = len(node.output)
    held = (name and is_held(walk, name, values[name]) for name in names)
    sources: tuple[Source, ...] = tuple("initializer" if each else "feed" for each in held)
    inputs, optional = tuple(map(values.get, names)), optional_outputs(step.op, node.output)
    case = Case(step.op, opset, inputs, attributes, sources, step.op in MEASURING, optional)
    return case.with_inputs({})


class NodeAudit:
    """`ops` are the selected operators, or none for all."""

    def __init__(self, runner: Runner, walk: Walk, ops: Sequence[str]) -> None:
        self._runner, self._examiner, self._walk, self._ops = runner, runner.examiner, walk, ops
        self._tiles = _TILES_IF_HUGE if runner.options.huge_power else _TILES

    def run(self, step: Step) -> AuditedNode:
        """The step's outputs are in the store as soon as they are known, and in any case."""
        node = AuditedNode(step.node.name, step.op, audited.NOT_TESTED, step.obstacle)
        values = {name: self._walk.value(name) for name in step.inputs}
        if step.obstacle or self._runner.deadline.left < 0:
            return self._without_result(step, replace(node, detail=step.obstacle or OUT_OF_TIME))
        if any(each is None for each in values.values()):
            return self._without_result(step, replace(node, detail=NO_INPUT))
        if not all(isinstance(each, np.ndarray) for each in values.values()):
            self._publish(step, _by_onnx(self._walk, step, values))
            return replace(node, detail="it reads a sequence or an optional")

        stored = lone_model(self._walk, step, values)
        outcome, setup, where = self._on_the_target(step, stored)
        has_run = len(outcome.outputs) == len(step.outputs)
        outputs = outcome.outputs if has_run else self._in_its_place(step, values)
        self._publish(step, outputs, is_the_targets=has_run)
        work = products_of(step.op, [values.get(name) for name in step.node.input], outputs)
        node = replace(node, work=work, message=outcome.message or outcome.fault)
        try:
            node = self._judged(node, step, values, replace(setup, stored=stored), outcome)
        except OutOfTime:
            return replace(node, detail=OUT_OF_TIME)
        except CaseError as error:
            node = self._unjudged(replace(node, detail=str(error)), outcome)
        return self._placed(node, where)

    def _without_result(self, step: Step, node: AuditedNode) -> AuditedNode:
        self._publish(step, ())
        return node

    def _publish(self, step: Step, outputs: Sequence[Any], *, is_the_targets: bool = False) -> None:
        self._walk.store.put(("ran", step.place), is_the_targets)
        for at, name in enumerate(step.outputs):
            self._walk.store.put(name, outputs[at] if at < len(outputs) else None)

    def _on_the_target(self, step: Step, stored: StoredModel) -> tuple[Outcome, Setup, str]:
        """The last text says where the node fell back to, if it did. A node of constants is folded
        on the CPU by any provider, which costs the user nothing."""
        where = ""
        if stored.feeds:
            outcome = self._examiner.run_to_judge_later(step.op, stored)
            if outcome.status != "fallback":
                return outcome, Setup(), where
            where = outcome.message.partition(": ")[2] or "it ran on another device"
        return self._examiner.run_to_judge_later(NO_SUBJECT, stored), Setup(anywhere=True), where

    def _in_its_place(self, step: Step, values: Values) -> Sequence[Any]:
        """Outputs for the nodes that follow, where the target gave none. The reference is slow on a
        large node, since it also works out the intervals."""
        try:
            case = case_of(self._walk, step, values)
        except CaseError:
            return _by_onnx(self._walk, step, values)
        if tiles_of(case, (), 1)[1] < 1:
            return _by_onnx(self._walk, step, values)
        with contextlib.suppress(CaseError):
            return evaluate(case).outputs
        return ()

    def _unjudged(self, node: AuditedNode, outcome: Outcome) -> AuditedNode:
        if outcome.status in ("crash", "timeout"):
            what = f"{node.name} ({node.op}) ends in a {outcome.status}: {outcome.message}"
            self._runner.emit(Unproven(what))
        return (
            replace(node, status=audited.UNSUPPORTED) if outcome.status == "unsupported" else node
        )

    def _placed(self, node: AuditedNode, where: str) -> AuditedNode:
        if not where:
            return node
        if node.status in audited.WRONG_ONES:
            return replace(node, detail=f"{node.detail}; {where}")
        return replace(node, status=audited.FALLS_BACK, detail=where, message="")

    def _judged(
        self, node: AuditedNode, step: Step, values: Values, setup: Setup, outcome: Outcome
    ) -> AuditedNode:
        """Raises CaseError with the reason, if the node cannot be judged."""
        if self._ops and step.op not in self._ops:
            raise CaseError("it was not selected")
        if step.op in OPERATORS:
            setup = replace(setup, stored=None)
            results, share = self._by_tiles(node, case_of(self._walk, step, values), setup, outcome)
            notes = ["judged on a sample of its outputs"] if share < 1 else []
        elif has_body(step.op) and setup.stored and not step.is_random:
            body = from_model(setup.stored.model, setup.stored.feeds)
            results = [self._runner.take(self._examiner.judged(body, outcome, setup))]
            notes = ["judged by its function body"]
        else:
            raise CaseError("the reference does not cover this operator")
        status, detail = status_of(results)
        is_folded = outcome.rewritten or (setup.anywhere and self._examiner.has_optimiser)
        status = audited.OPTIMISED_AWAY if status == audited.RIGHT and is_folded else status
        error = min(max(map(self._error, results)), _MOST_ERROR)
        return replace(node, status=status, detail=detail, error=error, assumptions=tuple(notes))

    def _by_tiles(
        self, node: AuditedNode, case: Case, setup: Setup, outcome: Outcome
    ) -> tuple[list[Result], float]:
        """A tile that fails becomes the finding if it fails alone too. If it does not, the fault
        needs the node's size, and the whole node is judged."""
        tiles, share = tiles_of(case, outcome.outputs, self._tiles if outcome.outputs else 1)
        results = []
        for tile in tiles:
            self._runner.deadline.check()
            result = self._examiner.judged(tile.case, replace(outcome, outputs=tile.outputs), setup)
            if tile.case is case or not result.fails or result.is_gap:
                results.append(self._runner.take(result))
                continue
            self._examiner.withdraw(result)
            (alone,) = self._runner.run([tile.case], setup)
            if is_as_grave(alone, result) or not alone.is_judged:
                return [alone], share
            try:
                return [self._runner.take(self._examiner.judged(case, outcome, setup))], 1
            except CaseError as error:
                what = f"{node.name} ({node.op}) {result.verdict.symptom.id} only at its real size"
                self._runner.emit(Objected(f"{what}, which has no reproducer, as {error}"))
                return [result], share
        return results, share

    def _error(self, result: Result) -> float:
        if not result.is_wrong:
            return result.verdict.error
        answer = evaluate(result.case, self._examiner.policy.profile)
        share = worst_share(answer, result.outcome.outputs)
        return share if share > 1 else _MOST_ERROR


def _by_onnx(walk: Walk, step: Step, values: Values) -> Sequence[Any]:
    """What onnx.reference gives. That judges nothing, and only lets the audit go on."""
    opsets = {each.domain: each.version for each in walk.model.proto.opset_import}
    try:
        with np.errstate(all="ignore"):
            found = ReferenceEvaluator(step.node, opsets=opsets).run(step.outputs, dict(values))
    except Exception:  # The nodes that follow then say that they have no input.
        return ()
    return [np.asarray(each) if isinstance(each, np.generic) else each for each in found]


def status_of(results: Sequence[Result]) -> tuple[str, str]:
    """The worst that any of a node's cases showed, and its detail."""
    failures = [each for each in results if each.fails and not each.is_gap]
    for each in sorted(failures, key=lambda each: severity.rank(each.verdict.level)):
        is_imprecise = each.verdict.level == severity.IMPRECISE
        return audited.IMPRECISE if is_imprecise else audited.WRONG, f"it {each.verdict.symptom.id}"
    for each in (each for each in results if not each.is_judged):
        if each.verdict.name == SKIPPED:
            return audited.WRONG, _KNOWN_CRASH
        return audited.NOT_TESTED, f"the target was {each.verdict.name}"
    for each in (each for each in results if each.is_gap):
        is_elsewhere = each.outcome.status == "fallback"
        return audited.FALLS_BACK if is_elsewhere else audited.UNSUPPORTED, ""
    if any(each.verdict.name == "pass" and each.answer.outputs for each in results):
        return audited.RIGHT, ""
    answer = results[0].answer
    status = audited.INVALID if answer.kind == "invalid" else audited.UNSPECIFIED
    return status, f"{answer.rule.name}. {answer.reason}"
