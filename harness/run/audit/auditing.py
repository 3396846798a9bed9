"""Running each node's cases, and saying in a word how the node fared."""

from collections.abc import Sequence
from dataclasses import replace

from harness.events import Audited, Unproven
from harness.run.audit.configuring import configure
from harness.run.audit.nodes import Node
from harness.run.runner import Runner
from harness.verdict.examiner import Result
from reference.case import CaseError, contents
from reference.graph import evaluate
from reference.ops import OPERATORS
from reference.roles import Integers
from reference.schema import input_name
from reports.record.run import AuditedNode

RIGHT = "right on the device"
_UNTESTED = {"not tested", "unsupported", "falls back", "does not load as stored", "invalid"}


def audit_nodes(runner: Runner, nodes: Sequence[Node]) -> None:
    done: dict[object, Audited] = {}
    for node in nodes:
        key = _configuration(node)
        if key not in done:
            done[key] = _audit(runner, node)
        runner.emit(replace(done[key], node=replace(done[key].node, name=node.name)))
    if nodes and {each.node.status for each in done.values()} <= _UNTESTED:
        runner.emit(Unproven("no node was tested on the device"))


def _configuration(node: Node) -> object:
    operands = [
        each
        and (
            each.dtype,
            each.shape,
            each.source,
            each.is_external,
            None if each.value is None else contents(each.value),
        )
        for each in node.operands
    ]
    return (
        node.op,
        node.opset,
        node.obstacle,
        node.neighbours,
        repr(sorted(node.attributes.items())),
        *operands,
    )


def _audit(runner: Runner, node: Node) -> Audited:
    try:
        if node.obstacle:
            raise CaseError(node.obstacle)
        batches, assumptions = configure(node)
        for case in (case for batch in batches for case in batch):
            evaluate(case)
    except CaseError as error:
        return Audited(AuditedNode(node.name, node.op, "not tested", str(error)), ())
    runner.warm_up(node.op)
    runner.take_met()
    status, detail = _status([result for batch in batches for result in runner.run(batch)])
    met = runner.take_met()
    if met and status == "not tested":
        status, detail = "wrong", "it meets a crash or hang that another node has shown"
    if status == RIGHT and (stored := _external_settings(node)):
        status = "does not load as stored"
        detail = (
            f"{stored} is external data. onnx's shape inference cannot read that, so ONNX Runtime "
            "refuses the model. With the tensor stored inline, the node is right"
        )
    elif status == RIGHT and assumptions:
        status = "right under assumptions"
    found = AuditedNode(node.name, node.op, status, detail, tuple(assumptions))
    return Audited(found, tuple(met))


def _external_settings(node: Node) -> str:
    role = OPERATORS[node.op].role
    found = (i for i, each in enumerate(node.operands) if each and each.is_external)
    return " and ".join(input_name(node.op, i) for i in found if isinstance(role(i), Integers))


def _status(results: Sequence[Result]) -> tuple[str, str]:
    """The worst that any case showed."""
    for result in results:
        if result.fails and not result.is_gap:
            return "wrong", f"it {result.verdict.symptom}"
    gaps = [each for each in results if each.is_gap]
    for result in results if len(gaps) < len(results) else ():
        # Where single outputs are open, that comes from the generated data and not from the node.
        if result.answer.kind != "defined" and result.answer.tolerance is None:
            fate = {"output": "runs", "error": "refuses", "fallback": "falls back on"}
            done = f"The target {fate.get(result.outcome.status, 'does not implement')} it."
            word = (
                "invalid" if result.answer.kind == "invalid" else "relies on an unspecified corner"
            )
            return word, f"{result.answer.rule.name}. {result.answer.reason} {done}"
    for result in gaps:
        word = "falls back" if result.outcome.status == "fallback" else "unsupported"
        return word, result.outcome.message.partition(": ")[2]
    ran = [each for each in results if each.outcome.status == "output"]
    if not ran:
        return "not tested", "none of its cases gave a result"
    if all(each.outcome.rewritten for each in ran):
        return "optimised away", "the results are right, but say nothing of a kernel"
    return RIGHT, ""
