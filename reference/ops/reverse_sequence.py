"""ReverseSequence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reference.answer import OFFICIAL_TESTS, SILENCE, TEXT, Answer, Rule
from reference.case import Case
from reference.kit.lazy import Formula, Index, Lazy, moved, with_position
from reference.kit.operator import Flow, Node, Plain, along, attribute_of, operator
from reference.kit.roles import UNEQUAL_SHAPES, Axis, Data, Derived, Indices, Table

REVERSED = Rule(
    "defined",
    "reversed sequences",
    "In each sequence of the batch, the first sequence_lens elements are reversed in time. The "
    "others stay, and all are copied bit for bit.",
)
BAD_LAYOUT = Rule(
    "invalid",
    "no time and batch axis",
    "The input has at least two axes. One of the first two is time, and the other the batch.",
)
EMPTY_SEQUENCE = Rule(
    "defined",
    "a length of 0",
    f"{REVERSED.text} A length of 0 reverses nothing.",
    f"{TEXT} and {OFFICIAL_TESTS}",
)
BAD_LENGTH = Rule(
    "unspecified",
    "a length outside 0..T",
    "The text does not say what a length below 0, or beyond the time axis, gives.",
    SILENCE,
)


def _batch_axis(table: Table[Any]) -> int:
    return int(table.axis == 0 and len(table.rows) > 1)


class Lengths(Indices):
    first = 1

    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        return [_batch_axis(table)]


def _layout(case: Case) -> Table[Plain] | Rule:
    shape = case.tensor(0).shape
    time, batch = attribute_of(case, "time_axis"), attribute_of(case, "batch_axis")
    if len(shape) < 2 or {time, batch} != {0, 1}:
        return BAD_LAYOUT
    return along(shape, time) if case.tensor(1).shape == (shape[batch],) else UNEQUAL_SHAPES


def _pointwise(node: Node[Plain], inputs: Mapping[int, Formula]) -> list[Lazy]:
    def source(index: Index) -> Index:
        time, length = index[node.axis], inputs[1].at([index[_batch_axis(node)]])
        return with_position(index, node.axis, np.where(time < length, length - 1 - time, time))

    return moved(inputs[0], inputs[0].shape, source)


@operator(
    "ReverseSequence",
    Plain,
    flow=Flow.MOVES,
    layout=_layout,
    pointwise=_pointwise,
    input=Data(),
    sequence_lens=Lengths(),
    time_axis=Axis(lambda table: table.axis),
    batch_axis=Derived(_batch_axis),
)
def reverse_sequence(node: Node[Plain]) -> Answer:
    lengths, by_time = node.case.tensor(1), node.data.swapaxes(0, node.axis)
    if ((lengths < 0) | (lengths > len(by_time))).any():
        return Answer(BAD_LENGTH)
    time = np.arange(len(by_time))[:, None]
    sources = np.where(time < lengths, lengths - 1 - time, time)
    output = by_time[sources, np.arange(len(lengths))]
    rule = REVERSED if lengths.all() else EMPTY_SEQUENCE
    return Answer(rule, (output.swapaxes(0, node.axis).copy(),))
