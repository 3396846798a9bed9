"""Evaluating a case: its subject alone, or a graph node by node."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Outputs, Rule, governing
from reference.case import OPSETS, Case, CaseError, Graph, GraphNode, check_limits
from reference.graph import fusing
from reference.graph.carrying import Carrying, moved_inputs
from reference.graph.recent import remembered
from reference.graph.spelling import as_written
from reference.graph.structure import Tensors, look_up, node_alone
from reference.intervals.interval import Interval
from reference.intervals.precision import EXCESS_PRECISION, REGROUPING, STRICT, Allowance, Profile
from reference.kit.formulas import within
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reference.schema import violation
from reference.scope import check_scope

GRAPH = Rule(
    "defined",
    "a graph",
    "A graph gives what its nodes give one after another, whatever an optimiser makes of it.",
)
WINDOWED = replace(
    GRAPH, text=f"{GRAPH.text} What an earlier node padded counts in a window like any element."
)
FLUSHING_IN_A_GRAPH = Rule(
    "unspecified",
    "a compared subnormal in a graph",
    "A node that compares a subnormal may take it for zero. If that can change a shape, or what "
    "another node computes, the graph's result is not judged.",
    OWN_CHOICE,
)


@dataclass(frozen=True, eq=False)
class Trace:
    """`tensors` are all that were computed. `inexact` are the operators of the nodes that have
    several right results, or compute with such. `following` are the places of the latter."""

    answer: Answer
    tensors: Tensors
    inexact: tuple[str, ...] = ()
    following: tuple[int, ...] = ()


def evaluate(case: Case, profile: Profile = STRICT) -> Answer:
    """Say whether a case is defined, invalid or unspecified, and compute its result.

    Raises CaseError for a case that is past the limits or outside what the reference knows.
    """
    if case.graph is None:
        return _evaluate_node(case, profile, {})
    # An allowance can make a result inexact where the next node needs an exact one.
    for each in dict.fromkeys((profile, STRICT)):
        with contextlib.suppress(CaseError):
            return trace(case.graph, each, may_flush=True).answer
    trace(case.graph)  # This raises too, unless only the subnormals were in the way.
    return Answer(FLUSHING_IN_A_GRAPH)


def _evaluate_node(case: Case, profile: Profile, intervals: Mapping[int, Interval]) -> Answer:
    check_scope(case.op, case.opset)
    for index, array in case.given():
        check_limits(array.shape, f"input {index} of {case.op}")
    OPERATORS[case.op].check_covered(case)
    if broken := violation(case):
        return Answer(broken)
    if case.opset < OPSETS[0] and not case.is_writable:
        raise CaseError(f"opset {case.opset} has no way to write this {case.op}")
    operator = OPERATORS[case.op]
    answer = operator.evaluate(case, profile, intervals)
    is_monotonic = intervals and answer.outputs and operator.flow is Flow.MONOTONIC
    return _between_the_ends(case, answer, intervals) if is_monotonic else answer


def _between_the_ends(case: Case, answer: Answer, intervals: Mapping[int, Interval]) -> Answer:
    """For a monotonic operator. An output that may meet a NaN is open."""
    given = {i: intervals.get(i) or Interval.exactly(x) for i, x in moved_inputs(case).items()}
    given = {i: x.with_zero(x.is_subnormal(case.tensor(i).dtype)) for i, x in given.items()}
    lows = {index: np.where(x.may_be_nan, np.nan, x.low) for index, x in given.items()}
    highs = {index: np.asarray(x.high) for index, x in given.items()}
    low, high = (OPERATORS[case.op].evaluate(case.with_inputs(x)).outputs[0] for x in (lows, highs))
    found = Interval(low, high, np.isnan(low)).opened(np.isnan(low))
    if answer.tolerance and (own := answer.tolerance.hull(0)):
        found = found.hull(own.moved(lambda parts: parts[..., 0]))
    return within(answer.rule, answer.outputs, [found])


def _evaluate_in(
    graph: Graph, node: GraphNode, alone: Case, profile: Profile, intervals: fusing.Intervals
) -> tuple[Answer, fusing.Intervals]:
    """The node's answer under the allowances for fused nodes, and the intervals that it read."""
    asked, intervals = set(), fusing.as_cast(graph, node, alone, intervals)
    if wider := fusing.regrouped(graph, alone, intervals):
        asked.add(REGROUPING)
        intervals = wider if REGROUPING in profile.allowances else intervals
    answer = remembered(_evaluate_node, alone, profile, intervals)
    if answer.outputs and (other := fusing.unrounded(graph, node, alone, answer, intervals)):
        asked.add(EXCESS_PRECISION)
        answer = other if EXCESS_PRECISION in profile.allowances else answer
    return replace(answer, allowances=answer.allowances | asked), intervals


def trace(
    graph: Graph, profile: Profile = STRICT, reading: Outputs = (), *, may_flush: bool = False
) -> Trace:
    """Of the nodes that are not defined, only the subject and a formula may have a result.

    A `reading` replaces the subject's result. Without `may_flush`, the answer is that of a runtime
    which keeps the subnormals that it compares. It says whether the graph is sound, and only the
    answer of `evaluate` is fit to judge a runtime.
    """
    as_written(graph)  # This raises if the graph's opset cannot spell it.
    tensors = {name: leaf.array for name, leaf in graph.leaves.items()}
    has_window = any("kernel_shape" in OPERATORS[node.op].roles for node in graph.nodes)
    rule, readings = WINDOWED if has_window else GRAPH, list[Outputs]()
    carrying, allowances, inexact = Carrying(), set[Allowance](), list[str]()
    following = []
    for at, node in enumerate(graph.nodes):
        alone = node_alone(graph, node, tensors)
        carried = carrying.intervals(node, alone)
        answer, intervals = _evaluate_in(graph, node, alone, profile, carried)
        may_be_open = at == graph.subject or intervals or OPERATORS[node.op].flow is Flow.FORMULA
        if not answer.outputs or not (answer.kind == "defined" or may_be_open):
            return Trace(Answer(answer.rule), tensors)
        if len(node.results) != len(answer.outputs):
            raise CaseError(f"this {node.op} is only known with {len(answer.outputs)} output(s)")
        if answer.kind != "defined":
            rule = governing(rule, answer.rule)
            if reading and at == graph.subject:
                answer = replace(answer, outputs=reading)
            else:
                others = (trace(graph, profile, x, may_flush=may_flush) for x in answer.readings)
                readings += [each.answer.outputs for each in others if each.answer.outputs]
        elif answer.readings and may_flush:
            raise CaseError(f"flushing would change the shape that {node.op} gives")
        tensors.update(zip(node.results, answer.outputs, strict=True))
        allowances |= answer.allowances
        carrying.note_zeros(node, alone, answer)
        if intervals:
            following.append(at)
        else:
            carrying.move(node, alone)
        if (tolerance := answer.tolerance) and (may_flush or not tolerance.is_only_flushing):
            carrying.add(node.results, answer)
            inexact += [] if tolerance.is_exact and not intervals else [node.op]
    if inexact and readings:
        raise CaseError("a node with several readings cannot stand beside one with a tolerance")
    outputs = look_up(tensors, graph.outputs)
    tolerance = None if readings else carrying.tolerance(graph.outputs, outputs)
    whole = Answer(rule, outputs, tuple(readings), tolerance, frozenset(allowances))
    return Trace(whole, tensors, tuple(inexact), tuple(following))
