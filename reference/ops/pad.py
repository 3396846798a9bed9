"""Pad: negative pads crop first, and positive pads then extend what is left."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reference.answer import AGREEMENT, OFFICIAL_TESTS, SILENCE, Answer, Operator, Rule
from reference.case import Case, check_limits
from reference.dtypes import Array, type_name, zeros
from reference.schema import UNKNOWN_MODE

DATA, PADS, CONSTANT, AXES = range(4)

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
BAD_PADS = Rule(
    "invalid", "pads of the wrong length", "pads is 1-D, with a begin and an end for each axis."
)
BAD_AXES = Rule("invalid", "an axis out of range", "axes is 1-D, with values in [-r, r-1].")
BAD_CONSTANT = Rule("invalid", "a constant that is no scalar", "constant_value is a scalar.")
BAD_LENGTH = Rule(
    "invalid",
    "an impossible output length",
    "D + begin + end must be at least 0 and fit in int64.",
    AGREEMENT,
)
REPEATED_AXIS = Rule("unspecified", "a repeated axis", "A repeated axis is undefined.")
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
    SILENCE,
)
RANK_ZERO = Rule(
    "unspecified", "rank 0", "A scalar may be refused. A result must be the input.", SILENCE
)
VECTOR_CONSTANT = Rule(
    "unspecified",
    "a constant of shape [1]",
    "A constant_value of shape [1] may be refused. A result must treat it as the scalar.",
    AGREEMENT,
)
NO_ZERO = Rule(
    "unspecified",
    "a default constant in a type without zero",
    "float8e8m0 has no zero. The default constant may be refused, or be 0x00 or 0xFF.",
    SILENCE,
)


class Extent(NamedTuple):
    """One axis and its pads."""

    length: int
    begin: int
    end: int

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


def modes(opset: int) -> Mapping[str, str]:
    return {mode: mode for mode in PADDED if mode != "wrap" or opset >= 19}


def extents(case: Case, shape: Sequence[int]) -> list[Extent] | Rule:
    """The pads of each axis of `shape`, or the rule that leaves them without meaning."""
    pads, axes, rank = case.tensor(PADS), case.optional(AXES), len(shape)
    named = list(range(rank)) if axes is None else axes.ravel().tolist()
    if (axes is not None and axes.ndim != 1) or any(not -rank <= axis < rank for axis in named):
        return BAD_AXES
    if pads.shape != (2 * len(named),):
        return BAD_PADS
    named = [axis % rank for axis in named]
    amounts = pads.tolist()
    result = [Extent(length, 0, 0) for length in shape]
    for axis, begin, end in zip(named, amounts, amounts[len(named) :], strict=False):
        if named.count(axis) == 1:
            result[axis] = Extent(shape[axis], begin, end)
    if any(not 0 <= each.output < 2**63 for each in result):
        return BAD_LENGTH
    return REPEATED_AXIS if len(set(named)) < len(named) else result


def evaluate(case: Case) -> Answer:
    data, constant = case.tensor(DATA), case.optional(CONSTANT)
    mode = case.attributes.get("mode", "constant")
    if mode not in modes(case.opset):
        return Answer(UNKNOWN_MODE)
    if constant is not None and constant.shape not in ((), (1,)):
        return Answer(BAD_CONSTANT)
    axes = extents(case, data.shape)
    if isinstance(axes, Rule):
        return Answer(axes)
    check_limits([each.output for each in axes], "the output of Pad")

    readings: tuple[Array, ...] = ()
    rule = _defined_rule(mode, axes)
    if constant is not None and constant.ndim:
        rule = VECTOR_CONSTANT
    if not axes:
        return Answer(RANK_ZERO, data.copy())
    if mode == "constant":
        fill = zeros((), data.dtype) if constant is None else constant.reshape(())
        output = _surround(data, axes, fill)
        has_no_zero = constant is None and type_name(data.dtype) == "float8_e8m0fnu"
        if has_no_zero and any(each.growth for each in axes):
            rule = NO_ZERO
            readings = (_surround(data, axes, np.array(0xFF, np.uint8).view(data.dtype)),)
    elif any(each.growth and each.kept <= 0 for each in axes):
        return Answer(NOTHING_TO_REPEAT)
    else:
        output = _repeat(data, axes, mode, crop_first=True)
        if mode == "reflect" and any(0 < each.kept <= each.growth for each in axes):
            rule = LONG_REFLECTION
            readings = (_repeat(data, axes, mode, crop_first=False),)
    return Answer(rule, output, readings)


def _defined_rule(mode: str, axes: Sequence[Extent]) -> Rule:
    if any(each.kept <= 0 for each in axes):
        return EMPTY
    return CROPPED if any(each.kept < each.length for each in axes) else PADDED[mode]


def _surround(data: Array, axes: Sequence[Extent], fill: Array) -> Array:
    output = np.empty([each.output for each in axes], data.dtype)
    output[...] = fill
    if all(each.kept > 0 for each in axes):
        source = tuple(slice(max(-a.begin, 0), max(-a.begin, 0) + a.kept) for a in axes)
        target = tuple(slice(max(a.begin, 0), max(a.begin, 0) + a.kept) for a in axes)
        output[target] = data[source]
    return output


def _repeat(data: Array, axes: Sequence[Extent], mode: str, *, crop_first: bool) -> Array:
    if any(each.output == 0 for each in axes):
        return np.empty([each.output for each in axes], data.dtype)
    output = data
    # Shrinking axes go first, so that no intermediate is larger than both input and output.
    for axis, each in sorted(enumerate(axes), key=lambda pair: pair[1].output > pair[1].length):
        if each.begin or each.end:
            first, length = (max(-each.begin, 0), each.kept) if crop_first else (0, each.length)
            position = np.arange(-each.begin - first, each.output - each.begin - first)
            output = output.take(first + _fold(position, length, mode), axis)
    return data.copy() if output is data else output


def _fold(position: Array, length: int, mode: str) -> Array:
    """Bring positions on an endless axis into [0, length)."""
    if mode == "wrap":
        return position % length
    if mode == "edge" or length == 1:
        return np.asarray(np.minimum(np.maximum(position, 0), length - 1))
    period = 2 * (length - 1)
    phase = position % period
    return np.asarray(np.minimum(phase, period - phase))


OPERATOR = Operator("Pad", evaluate, data_inputs=(DATA,), modes=modes)
