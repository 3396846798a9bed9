"""Running each node's cases, and saying in a word how the node fared."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from harness.events import Audited, Said, Tried, Unproven
from harness.run.audit.configuring import at_any_size, configure
from harness.run.audit.guessing import MOST_ELEMENTS, SHORTENED
from harness.run.audit.nodes import MERGEABLE, Node
from harness.run.audit.surrounding import Surrounded, surround
from harness.run.huge_check import HugeCheck
from harness.run.runner import Runner
from harness.verdict.result import Result
from reference.case import MAX_ELEMENTS, CaseError
from reference.graph.evaluation import evaluate
from reference.registry import OPERATORS
from reports.record.run import NOT_RUN, AuditedNode, HugeRun
from reports.render.audit import ASSUMED, JUDGED, NOT_TESTED, OPTIMISED_AWAY, RIGHT, WRONG

# What the reference can take whole. An output may be some times larger than the inputs.
_MOST_WHOLE = MAX_ELEMENTS // 4
_KNOWN_CRASH = "it meets a crash or hang that another node has shown"


def audit_nodes(
    runner: Runner, nodes: Sequence[Node], others: Sequence[AuditedNode], *, graphs: bool
) -> None:
    """With `graphs`, a node that is right alone is also tested with its neighbours."""
    alone: dict[object, Audited] = {}
    done: dict[object, Audited] = {}
    statuses = set()
    for node in nodes:
        if (key := node.configuration) not in alone:
            alone[key] = _alone(runner, node)
            if runner.options.huge_power and alone[key].node.status == RIGHT:
                alone[key] = _at_its_real_size(runner, node, alone[key])
        found = alone[key]
        if found.node.status in (RIGHT, OPTIMISED_AWAY):
            if (key := node.surroundings) not in done:
                around = surround(node) if graphs else Surrounded()
                done[key] = _together(runner, node, around, found)
            found = done[key]
        runner.emit(replace(found, node=replace(found.node, name=node.name)))
        statuses.add(found.node.status)
    for each in others:
        runner.emit(Audited(each, ()))
    if statuses.isdisjoint(JUDGED):
        runner.emit(Unproven("no node was judged"))


def check_loading(runner: Runner, model: Path) -> None:
    """Nodes that are right one by one are of no use in a model that the target cannot load."""
    if (outcome := runner.supervisor.load_whole(model)) is None:
        runner.emit(Said("This target has no step that loads a whole model, so that is untested."))
    elif outcome.status != "output":
        words = shorten(outcome.message, 800).rstrip(".")
        runner.emit(Unproven(f"the target does not load the model: {words}"))


def _alone(runner: Runner, node: Node, most: int = MOST_ELEMENTS) -> Audited:
    try:
        if node.obstacle:
            raise CaseError(node.obstacle)
        batches, assumptions = configure(node, most)
        for case in (case for batch in batches for case in batch):
            evaluate(case)
    except CaseError as error:
        return Audited(AuditedNode(node.name, node.op, NOT_TESTED, str(error)), ())
    runner.warm_up(node.op)
    runner.take_met()
    status, detail = _status([r for batch in batches for r in runner.run(batch) if r.is_judged])
    met = runner.take_met()
    if met and status == NOT_TESTED:
        status, detail = WRONG, _KNOWN_CRASH
    return Audited(AuditedNode(node.name, node.op, status, detail, tuple(assumptions)), tuple(met))


def _at_its_real_size(runner: Runner, node: Node, shortened: Audited) -> Audited:
    """For a node that is right when it is shortened."""
    found = shortened.node
    if SHORTENED not in found.assumptions:
        return shortened
    if OPERATORS[node.op].pointwise is None:
        whole = _alone(runner, node, _MOST_WHOLE)
        if SHORTENED in whole.node.assumptions or whole.node.status == NOT_TESTED:
            runner.emit(Unproven(f"{node.op} is too large to be tested at its real size"))
        return whole
    try:
        result = HugeCheck(runner).run(*at_any_size(node), f"the real size of {node.name}")
    except CaseError as error:
        runner.emit(Tried(HugeRun(node.op, f"the real size of {node.name}", NOT_RUN, str(error))))
        return shortened
    if result.fails and not result.is_gap:
        detail = f"at its real size, it {result.verdict.symptom.id}"
        found = replace(found, status=WRONG, detail=detail)
    elif result.passes:
        notes = tuple(each for each in found.assumptions if each != SHORTENED)
        found = replace(found, detail="at its real size, where it was sampled", assumptions=notes)
    return Audited(found, (*shortened.causes, *runner.take_met()))


def _together(runner: Runner, node: Node, around: Surrounded, alone: Audited) -> Audited:
    results = [r for case in around.cases for r in runner.run([case]) if r.is_judged]
    met, found = runner.take_met(), alone.node
    names = ", ".join(sorted({each.op for each in around.neighbours}))
    # A neighbour that fails by itself has a line of its own.
    own = (each for each in results if (each.culprit or each).case.op == node.op)
    failures = [each for each in own if each.fails and not each.is_gap]
    notes = list(found.assumptions)
    has_run = any(each.verdict.name == "pass" for each in results)
    if around.changes and (failures or has_run):
        notes.append(f"tested beside {names} with {', '.join(around.changes)}")
    if failures or (met and not results):
        what = f"it {failures[0].verdict.symptom.id}" if failures else _KNOWN_CRASH
        found = replace(found, status=WRONG, detail=f"beside {names}, {what}")
    else:
        tested = around.neighbours if has_run else ()
        apart = {each.op for near in node.neighbours for each in near if each not in tested}
        if mergeable := ", ".join(sorted(apart & {*MERGEABLE, node.op})):
            how = "without" if has_run else "alone, though an optimiser may merge it with"
            notes.append(f"tested {how} {mergeable}")
        if has_run and found.status == RIGHT:
            found = replace(found, detail=f"alone, and beside {names}")
    # A node is right without reserve only if it was tested just as the model has it.
    status = ASSUMED if found.status == RIGHT and notes else found.status
    return Audited(replace(found, status=status, assumptions=tuple(notes)), (*alone.causes, *met))


def _status(results: Sequence[Result]) -> tuple[str, str]:
    """The worst that any case showed."""
    for result in results:
        if result.fails and not result.is_gap:
            return WRONG, f"it {result.verdict.symptom.id}"
    gaps = [each for each in results if each.is_gap]
    # A corner that only some cases reach comes from the generated data, and not from the node.
    if len(gaps) < len(results) and all(each.answer.kind != "defined" for each in results):
        answer, status = results[0].answer, results[0].outcome.status
        fate = {"output": "runs", "error": "refuses", "fallback": "falls back on"}
        done = f"The target {fate.get(status, 'does not implement')} it."
        word = "invalid" if answer.kind == "invalid" else "relies on an unspecified corner"
        return word, f"{answer.rule.name}. {answer.reason} {done}"
    for result in gaps:
        word = "falls back" if result.outcome.status == "fallback" else "unsupported"
        return word, result.outcome.message.partition(": ")[2]
    ran = [each for each in results if each.outcome.status == "output"]
    if not ran:
        return NOT_TESTED, "none of its cases gave a result"
    if all(each.outcome.rewritten for each in ran):
        return OPTIMISED_AWAY, "the results are right, but say nothing of a kernel"
    return RIGHT, ""
