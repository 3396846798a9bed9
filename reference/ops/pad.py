"""Pad: negative pads crop first, and positive pads then extend what is left."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reference.answer import AGREEMENT, OFFICIAL_TESTS, OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array, type_name, zeros
from reference.kit.lazy import Formula, Index, Lazy
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import RANK_ZERO, Axes, Data, Mode, PerAxis, Scalar

PADDED = {
    mode: Rule("defined", f"{mode} padding", f"{text} Kept elements are copied bit for bit.")
    for mode, text in {
        "constant": "New elements are constant_value, by default 0, the empty string or False.",
        "reflect": "New elements mirror the axis about its first and last elements.",
        "edge": "New elements repeat the nearest element of the axis.",
        "wrap": "The axis repeats as on a torus, for as many periods as it takes.",
    }.items()
}
CROPPED = Rule(
    "defined",
    "a crop",
    "Negative pads crop first. Positive pads then extend what is left, so no mode sees a cropped "
    "element, and an axis of length D becomes D + begin + end long.",
    OFFICIAL_TESTS,
)
EMPTY = Rule(
    "defined",
    "an empty axis",
    "An axis of length D becomes D + begin + end long. An empty axis that nothing is added to "
    "needs no element in any mode, and constant mode needs none at all.",
)
BAD_LENGTH = Rule(
    "invalid", "an impossible output length", "D + begin + end lies in [0, 2^63 - 1].", AGREEMENT
)
NOTHING_TO_REPEAT = Rule(
    "unspecified",
    "an empty axis that must grow",
    "edge, reflect and wrap have no element to repeat on an empty or wholly cropped axis.",
    SILENCE,
)
LONG_REFLECTION = Rule(
    "unspecified",
    "a reflection past the far end",
    "A reflection of at least the kept length may be refused. A result must be numpy.pad of the "
    "cropped data, or that of padding first and cropping afterwards.",
    OWN_CHOICE,
)
NO_ZERO = Rule(
    "unspecified",
    "a default constant in a type without zero",
    "float8e8m0 has no zero. The default constant may be refused, or be 0x00 or 0xFF.",
    OWN_CHOICE,
)


class Extent(NamedTuple):
    """One axis and its pads."""

    length: int
    begin: int = 0
    end: int = 0

    @property
    def kept(self) -> int:
        """What the crop leaves. Negative when it reaches past the axis."""
        return self.length + min(self.begin, 0) + min(self.end, 0)

    @property
    def output(self) -> int:
        return self.length + self.begin + self.end

    @property
    def growth(self) -> int:
        return max(self.begin, self.end, 0)


def _pointwise(node: Node[Extent], inputs: Mapping[int, Formula]) -> list[Lazy]:
    mode, data = node.attribute("mode"), inputs[0]
    fill = inputs[2].pattern if 2 in inputs else zeros((), data.pattern.dtype)

    def at(index: Index) -> Array:
        source, is_kept = [], np.array(True)
        for row, place in zip(node.rows, index, strict=True):
            position = place - max(row.begin, 0)
            is_kept = is_kept & (position >= 0) & (position < row.kept)
            source.append(max(-row.begin, 0) + _fold(position, max(row.kept, 1), mode))
        return np.where(is_kept | (mode != "constant"), data.at(source), fill)

    return [Lazy([row.output for row in node.rows], at)]


@operator(
    "Pad",
    Extent,
    flow=Flow.MOVES,
    pointwise=_pointwise,
    data=Data(),
    pads=PerAxis("begin", "end"),
    constant_value=Scalar("constant"),
    axes=Axes(),
    mode=Mode(lambda opset: {mode: mode for mode in PADDED if mode != "wrap" or opset >= 19}),
)
def pad(node: Node[Extent]) -> Answer:
    data, rows, mode = node.data, node.rows, node.attribute("mode")
    if any(not 0 <= row.output < 2**63 for row in rows):
        return Answer(BAD_LENGTH)
    check_limits([row.output for row in rows], "the output of Pad")
    if not rows:
        return Answer(RANK_ZERO, (data.copy(),))
    rule = CROPPED if any(row.kept < row.length for row in rows) else PADDED[mode]
    if any(row.kept <= 0 for row in rows):
        rule = EMPTY
    if mode == "constant":
        fill = node.case.optional(2)
        output = _surround(data, rows, zeros((), data.dtype) if fill is None else fill.reshape(()))
        has_no_zero = fill is None and type_name(data.dtype) == "float8_e8m0fnu"
        if has_no_zero and any(row.growth for row in rows):
            other = _surround(data, rows, np.array(0xFF, np.uint8).view(data.dtype))
            return Answer(NO_ZERO, (output,), readings=((other,),))
        return Answer(rule, (output,))
    if any(row.growth and row.kept <= 0 for row in rows):
        return Answer(NOTHING_TO_REPEAT)
    output = _repeat(data, rows, mode, crop_first=True)
    if mode == "reflect" and any(0 < row.kept <= row.growth for row in rows):
        other = _repeat(data, rows, mode, crop_first=False)
        return Answer(LONG_REFLECTION, (output,), readings=((other,),))
    return Answer(rule, (output,))


def _surround(data: Array, rows: Sequence[Extent], fill: Array) -> Array:
    output = np.full([row.output for row in rows], fill, data.dtype)
    if all(row.kept > 0 for row in rows):
        source = tuple(slice(max(-row.begin, 0), max(-row.begin, 0) + row.kept) for row in rows)
        target = tuple(slice(max(row.begin, 0), max(row.begin, 0) + row.kept) for row in rows)
        output[target] = data[source]
    return output


def _repeat(data: Array, rows: Sequence[Extent], mode: str, *, crop_first: bool) -> Array:
    shape, output = [row.output for row in rows], data
    if 0 in shape:
        return np.empty(shape, data.dtype)
    # Shrinking axes go first, so that no intermediate is larger than both input and output.
    for axis, row in sorted(enumerate(rows), key=lambda pair: pair[1].output > pair[1].length):
        if row.begin or row.end:
            first, length = (max(-row.begin, 0), row.kept) if crop_first else (0, row.length)
            position = np.arange(-row.begin - first, row.output - row.begin - first)
            output = output.take(first + _fold(position, length, mode), axis)
    return data.copy() if output is data else output


def _fold(position: Array, length: int, mode: str) -> Array:
    """Bring positions on an endless axis into [0, length)."""
    if mode == "wrap":
        return position % length
    if mode == "edge" or length == 1:
        return np.asarray(np.minimum(np.maximum(position, 0), length - 1))
    period = 2 * (length - 1)
    return np.asarray(np.minimum(position % period, -position % period))
