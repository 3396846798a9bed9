"""What a runtime that fuses nodes may do beyond the nodes as they are written.

Each function gives None unless its allowance could make a difference to the node.
"""

from collections.abc import Mapping

import numpy as np

from reference.answer import Answer
from reference.case import Case, Graph, GraphNode
from reference.dtypes import Array, float_info, is_float
from reference.intervals.interval import Interval
from reference.kit.formulas import largest, within
from reference.schema import violation

# Optimisers move constant factors and terms among these operators.
_REGROUPED = (
    *("Add", "Sub", "Mul", "Div", "Sum", "Reciprocal", "BatchNormalization"),
    *("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"),
)
_EPSILONS_OF_A_REGROUPING = 2
_CASTS = ("Cast", "CastLike")

# What other nodes may have computed for a node's inputs, by their index.
Intervals = Mapping[int, Interval]


def _error(array: Array) -> float:
    return _EPSILONS_OF_A_REGROUPING * float(float_info(array.dtype).eps)


@np.errstate(all="ignore")
def regrouped(graph: Graph, node: Case, intervals: Intervals) -> Intervals | None:
    """A weight that has absorbed a scale was rounded again, and so was a sum of two biases. The
    result is that of the node as written, on operands that are a few roundings off.

    A kernel on quantized values also adds its zero point before it rounds.
    """
    ops = [each.op for each in graph.nodes]
    is_regrouped = node.op in _REGROUPED and sum(op in _REGROUPED for op in ops) > 1
    is_requantized = node.op == "QuantizeLinear" and "DequantizeLinear" in ops
    if not (is_regrouped or is_requantized) or violation(node):
        return None
    if not is_float(node.tensor(0).dtype):
        return None
    own = {i: intervals.get(i) or Interval.exactly(array) for i, array in node.given()}
    if is_regrouped:
        return {index: own[index].scaled(_error(array)) for index, array in node.given()}
    error, zero = _error(np.zeros((), np.float32)), node.optional(2)
    offset = largest(node.tensor(1)) * (0 if zero is None else largest(zero))
    return {**intervals, 0: own[0].scaled(error).widened(error * offset)}


def as_cast(graph: Graph, node: GraphNode, alone: Case, intervals: Intervals) -> Intervals:
    """What a Cast reads of another Cast is rounded, though other nodes may read the wider value."""
    producer = graph.producer(node.inputs[0]) if node.op in _CASTS and 0 in intervals else None
    if producer is None or producer.op not in _CASTS:
        return intervals
    return {**intervals, 0: intervals[0].rounded_to(alone.tensor(0).dtype)}


@np.errstate(all="ignore")
def unrounded(
    graph: Graph, node: GraphNode, alone: Case, answer: Answer, intervals: Intervals
) -> Answer | None:
    """The answer for a Cast to 16 bits, if the nodes that read it may work on the wider value.

    An overflow is never skipped, and nor is a Cast that only another Cast reads.
    """
    output = answer.outputs[0]
    if node.op not in _CASTS or not is_float(output.dtype) or output.itemsize != 2:
        return None
    wide, rounded = intervals.get(0) or Interval.exactly(alone.tensor(0)), Interval.exactly(output)
    is_kept = rounded.is_finite & ((wide.low != rounded.low) | (wide.high != rounded.high))
    if not is_kept.any() or all(each.op in _CASTS for each in graph.readers(node.results[0])):
        return None
    # Rounding to float32 may move a still wider value away from its neighbour of 16 bits.
    wide = wide.hull(wide.rounded_to(np.dtype(np.float32)))
    own = answer.tolerance and answer.tolerance.hull(0)
    rounded = own.moved(lambda parts: parts[..., 0]) if own else rounded
    return within(answer.rule, (output,), [rounded.replaced(is_kept, rounded.hull(wide))])
