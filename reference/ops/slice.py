"""Slice."""

from collections.abc import Mapping
from typing import NamedTuple

from reference.answer import Answer, Rule
from reference.kit.lazy import Formula, Index, Lazy, moved
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import RANK_ZERO, Axes, Data, PerAxis

SLICED = Rule(
    "defined",
    "a slice",
    "A negative start or end has the axis's length D added. Forwards, both are then clamped to "
    "[0, D]. Backwards, the start is clamped to [0, D-1] and the end to [-1, D-1].",
)
ZERO_STEP = Rule("invalid", "a step of 0", "A step cannot be 0.")
BELOW_THE_AXIS = Rule(
    "defined",
    "a backward start below the axis",
    f"{SLICED.text} So a backward slice that starts below its axis starts at the first element, "
    "where NumPy's is empty.",
)


class Cut(NamedTuple):
    """One axis and the part of it that is kept."""

    length: int
    start: int
    end: int
    step: int = 1

    @property
    def clamped(self) -> slice:
        """The text differs from NumPy only in raising a backward start to the first element."""
        return slice(max(self.start, -self.length), self.end, self.step)


def differs_from_numpy(node: Node[Cut]) -> bool:
    """Whether the output has another shape than NumPy's slice would."""
    rows = (row for row in node.rows if row.step)
    return any(range(r.length)[r.clamped] != range(r.length)[slice(*r[1:])] for r in rows)


def whole(length: int) -> Cut:
    return Cut(length, 0, length)


def _pointwise(node: Node[Cut], inputs: Mapping[int, Formula]) -> list[Lazy]:
    kept = [range(row.length)[row.clamped] for row in node.rows]

    def source(index: Index) -> Index:
        return [each.start + place * each.step for each, place in zip(kept, index, strict=True)]

    return moved(inputs[0], list(map(len, kept)), source)


@operator(
    "Slice",
    whole,
    flow=Flow.MOVES,
    pointwise=_pointwise,
    data=Data(),
    starts=PerAxis("start"),
    ends=PerAxis("end"),
    axes=Axes(counted_by="starts"),
    steps=PerAxis("step"),
)
def slice_(node: Node[Cut]) -> Answer:
    if any(row.step == 0 for row in node.rows):
        return Answer(ZERO_STEP)
    if not node.rows:
        return Answer(RANK_ZERO, (node.data.copy(),))
    output = node.data[tuple(row.clamped for row in node.rows)].copy()
    return Answer(BELOW_THE_AXIS if differs_from_numpy(node) else SLICED, (output,))
