"""Evaluating a case: its subject alone, or a graph node by node."""

from dataclasses import replace

import numpy as np

from reference import carrying, neighbours
from reference.answer import OWN_CHOICE, Answer, Outputs, Rule
from reference.case import Case, CaseError, Neighbour, check_limits
from reference.chain import Chain, Tensors, chain_of, look_up, unconnected_parts
from reference.neighbours.glue import MEASURES
from reference.ops import OPERATORS
from reference.schema import violation
from reference.scope import check_scope

_ONE_TOLERANCE = "of nodes that are connected, only one may have several right results"
FLUSHING_IN_A_GRAPH = Rule(
    "unspecified",
    "a compared subnormal in a graph",
    "A node that compares a subnormal may take it for zero. If that can change a shape, or what "
    "another node computes, the graph's result is not judged.",
    OWN_CHOICE,
)


def evaluate(case: Case) -> Answer:
    """Say whether a case is defined, invalid or unspecified, and compute its result.

    Raises CaseError for a case that is past the limits or outside what the reference knows.
    """
    if case.op not in neighbours.NEIGHBOURS:
        check_scope(case.op, case.opset)
    for index, array in case.given():
        check_limits(array.shape, f"input {index} of {case.op}")
    if case.is_graph:
        return _evaluate_graph(chain_of(case))
    if case.op not in OPERATORS:
        return neighbours.evaluate(case)
    if broken := violation(case):
        return Answer(broken)
    return OPERATORS[case.op].evaluate(case)


def _evaluate_graph(chain: Chain) -> Answer:
    try:
        return trace(chain, may_flush=True)[0]
    except CaseError:
        trace(chain)  # This raises too, unless only the subnormals were in the way.
        return Answer(FLUSHING_IN_A_GRAPH)


def trace(
    chain: Chain, reading: Outputs = (), *, may_flush: bool = False
) -> tuple[Answer, Tensors]:
    """A graph's answer, and all the tensors that were computed on the way to it.

    Only the subject may have a result without being defined. A `reading` replaces that result.
    Without `may_flush`, the answer is that of a runtime which keeps its subnormals. It says whether
    the graph is sound, and only the answer of `evaluate` is fit to judge a runtime.
    """
    tensors = {name: leaf.array for name, leaf in chain.leaves.items()}
    rule, readings = neighbours.rule_of([node.op for node in chain.nodes]), list[Outputs]()
    # The answer of the one node that has several right results, and where its elements have gone.
    tolerant: Answer | None = None
    labels: Tensors = {}
    for at, node in enumerate(chain.nodes):
        alone = chain.node_alone(node, tensors)
        answer = evaluate(alone)
        if not answer.outputs or (answer.kind != "defined" and at != chain.subject):
            return Answer(answer.rule), tensors
        if len(node.outputs) != len(answer.outputs):
            raise CaseError(f"this {node.op} is only known with {len(answer.outputs)} output(s)")
        if answer.kind != "defined":
            rule = answer.rule
            if reading:
                answer = replace(answer, outputs=reading)
            else:
                others = (trace(chain, each, may_flush=may_flush)[0] for each in answer.readings)
                readings = [each.outputs for each in others if each.outputs]
        elif answer.readings and may_flush:
            raise CaseError(f"flushing would change the shape that {node.op} gives")
        tensors.update(zip(node.outputs, answer.outputs, strict=True))
        labels |= _moved_labels(node, alone, labels)
        if answer.tolerance is not None and (may_flush or not answer.tolerance.is_only_flushing):
            if tolerant:
                return _side_by_side(chain, may_flush=may_flush)
            tolerant = answer
            labels.update(zip(node.outputs, carrying.labelled(answer.outputs), strict=True))
    if tolerant and readings:
        raise CaseError(_ONE_TOLERANCE)
    whole = Answer(rule, look_up(tensors, chain.outputs), tuple(readings))
    if tolerant is None:
        return whole, tensors
    places = [labels.get(name, np.zeros(tensors[name].shape, np.int64)) for name in chain.outputs]
    return carrying.carried(tolerant, whole, tuple(places)), tensors


def _side_by_side(chain: Chain, *, may_flush: bool) -> tuple[Answer, Tensors]:
    """Parts of a graph that share no tensor may each have a tolerance of their own."""
    parts = unconnected_parts(chain)
    traced = [trace(each, may_flush=may_flush) for each in parts] if parts[1:] else []
    if not traced or any(answer.kind != "defined" for answer, _ in traced):
        raise CaseError(_ONE_TOLERANCE)
    tensors = {name: array for _, some in traced for name, array in some.items()}
    places = [[chain.outputs.index(name) for name in each.outputs] for each in parts]
    tolerance = carrying.SideBySide([answer for answer, _ in traced], places)
    rule = neighbours.rule_of([node.op for node in chain.nodes])
    return Answer(rule, look_up(tensors, chain.outputs), tolerance=tolerance), tensors


def _moved_labels(node: Neighbour, alone: Case, labels: Tensors) -> Tensors:
    own = {index: labels[name] for index, name in enumerate(node.inputs) if name in labels}
    if not own or node.op in MEASURES:
        return {}
    moved = evaluate(carrying.on_labels(alone, own))
    return dict(zip(node.outputs, moved.outputs, strict=True))
