"""Evaluating a case: its subject alone, or a graph node by node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from reference import neighbours
from reference.answer import Answer, Outputs, Rule
from reference.case import ALONE, Case, CaseError, Neighbour, check_limits, numbered_names
from reference.dtypes import Array
from reference.ops import OPERATORS
from reference.schema import input_name, violation
from reference.scope import check_scope

RESULT = "result"

# A graph's tensors, by name.
Tensors = dict[str, Array]


def evaluate(case: Case) -> Answer:
    """Say whether a case is defined, invalid or unspecified, and compute its result.

    Raises CaseError for a case that is past the limits or outside what the reference knows.
    """
    check_scope(case.op, case.opset)
    for index, array in case.given():
        check_limits(array.shape, f"input {index} of {case.op}")
    if case.is_graph:
        return trace(case)[0]
    if broken := violation(case):
        return Answer(broken)
    return OPERATORS[case.op].evaluate(case)


def trace(case: Case) -> tuple[Answer, Tensors]:
    """A graph's answer, and all the tensors that were computed on the way to it."""
    graph = case.graph
    tensors = {**graph.constants, **{input_name(case.op, i): each for i, each in case.given()}}
    if broken := _run(graph.before, tensors, case.opset):
        return Answer(broken), tensors
    operands = dict(zip(graph.operands, _look_up(tensors, graph.operands.values()), strict=True))
    answer = evaluate(replace(case.with_inputs(operands), graph=ALONE))
    if answer.tolerance is not None:
        raise CaseError(f"this {case.op} has several right results, so it is only judged alone")
    if not answer.outputs:
        return answer, tensors
    results, readings = numbered_names(RESULT, len(answer.outputs)), []
    # The reference's own reading goes last, so that its tensors are the ones that remain.
    for reading in (*answer.readings, answer.outputs):
        tensors.update(zip(results, reading, strict=True))
        if broken := _run(graph.after, tensors, case.opset):
            return Answer(broken), tensors
        readings.append(_look_up(tensors, graph.outputs or results))
    rule = neighbours.GRAPH if answer.kind == "defined" else answer.rule
    return Answer(rule, readings[-1], tuple(readings[:-1])), tensors


def _look_up(tensors: Mapping[str, Array], names: Iterable[str]) -> Outputs:
    try:
        return tuple(tensors[name] for name in names)
    except KeyError as error:
        raise CaseError(f"the tensor {error} is read before it has a value") from error


def as_case(node: Neighbour, tensors: Mapping[str, Array], opset: int) -> Case:
    """A neighbour by itself, with the tensors that it reads in its graph."""
    inputs = tuple(_look_up(tensors, [name])[0] if name else None for name in node.inputs)
    return Case(node.op, opset, inputs, node.attributes)


def _run(nodes: Sequence[Neighbour], tensors: Tensors, opset: int) -> Rule | None:
    """Add the nodes' outputs to `tensors`. Stops at a node without any, and returns its rule."""
    for node in nodes:
        alone = as_case(node, tensors, opset)
        if node.op in OPERATORS:
            answer = evaluate(alone)
        else:
            answer = neighbours.evaluate(node, [array for _, array in alone.given()], opset)
        if not answer.outputs or (answer.kind == "unspecified" and answer.tolerance):
            return answer.rule
        if answer.kind != "defined" or answer.tolerance or len(node.outputs) > len(answer.outputs):
            raise CaseError(f"the neighbouring {node.op} does not have one exact result")
        tensors.update(zip(node.outputs, answer.outputs, strict=False))
    return None
