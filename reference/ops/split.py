"""Split."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from reference import older
from reference.answer import OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import Case, CaseError
from reference.kit.lazy import Formula, Lazy, with_position
from reference.kit.operator import Flow, Node, Plain, along, attribute_of, operator
from reference.kit.roles import Axis, Data, Derived, Integers, Table

MOST_OUTPUTS = 4096

DIVIDED = Rule(
    "defined",
    "a split",
    "The outputs are the parts of the axis in order, bit for bit. With num_outputs, each but the "
    "last has ceil(D / num_outputs) elements.",
)
BAD_PARTS = Rule(
    "invalid",
    "parts that do not fit",
    "Either split lists lengths that add up to the axis, or num_outputs is at least 1; not both.",
)
UNEVEN = Rule(
    "invalid", "parts that are not equal", "Before opset 18, only split can give unequal parts."
)
EMPTY_LAST = Rule(
    "unspecified",
    "nothing left for the last part",
    "If num_outputs leaves nothing for the last part, the case may be refused. A result must have "
    "that part empty.",
    OWN_CHOICE,
)
TOO_SHORT = Rule(
    "unspecified",
    "an axis that ends before the last part",
    "The text lets only the last part be smaller, which no division of this axis does.",
    SILENCE,
)


class Parts(Integers):
    def entries(self, table: Table[Any]) -> list[int]:
        return list(table.parts)


def _count(case: Case) -> int:
    listed, count = case.optional(1), case.attributes.get("num_outputs")
    if listed is None and type(count) is int:
        return min(max(count, 1), MOST_OUTPUTS)
    return 1 if listed is None else min(max(listed.size, 1), MOST_OUTPUTS)


def _layout(case: Case) -> Table[Plain] | Rule:
    shape, axis = case.tensor(0).shape, attribute_of(case, "axis")
    listed, count = case.optional(1), case.attributes.get("num_outputs")
    if isinstance(broken := along(shape, axis), Rule):
        return broken
    if listed is not None:
        parts = listed.tolist() if listed.ndim == 1 and count is None else []
        fits = parts and min(parts) >= 0 and sum(parts) == shape[axis]
        return along(shape, axis, parts) if fits else BAD_PARTS
    if count is None or count < 1:
        return BAD_PARTS
    if shape[axis] % count and older.implied_count(case.op, case.opset):
        return UNEVEN
    size, others = -(-shape[axis] // count), min(count, MOST_OUTPUTS + 1) - 1
    return along(shape, axis, [*[size] * others, shape[axis] - size * others])


def _pointwise(node: Node[Plain], inputs: Mapping[int, Formula]) -> list[Lazy]:
    data, axis = inputs[0], node.axis

    def piece(length: int, start: int) -> Lazy:
        shape = [*data.shape[:axis], length, *data.shape[axis + 1 :]]
        return Lazy(shape, lambda index: data.at(with_position(index, axis, index[axis] + start)))

    return list(map(piece, node.parts, accumulate(node.parts, initial=0)))


@operator(
    "Split",
    Plain,
    flow=Flow.MOVES,
    layout=_layout,
    outputs=_count,
    pointwise=_pointwise,
    input=Data(),
    split=Parts(),
    axis=Axis(),
    num_outputs=Derived(lambda table: len(table.parts), is_optional=True),
)
def split(node: Node[Plain]) -> Answer:
    if len(node.parts) > MOST_OUTPUTS:
        raise CaseError(f"this Split has more outputs than the limit of {MOST_OUTPUTS:,}")
    if node.parts[-1] < 0:
        return Answer(TOO_SHORT)
    pieces = np.split(node.data, list(accumulate(node.parts[:-1])), node.axis)
    is_open = node.parts[-1] == 0 and node.case.optional(1) is None
    return Answer(EMPTY_LAST if is_open else DIVIDED, tuple(each.copy() for each in pieces))
