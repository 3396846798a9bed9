"""The result of Resize."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, SILENCE, Answer, Outputs, Rule, Tolerance, governing
from reference.case import CannotFollow, Case, check_limits
from reference.compare import fits, wrong_elements
from reference.dtypes import Array, DType, integer_range, is_integer, same_elements, zeros
from reference.intervals.arithmetic import FLOAT32, Computed
from reference.intervals.interval import Interval
from reference.intervals.sums import dot
from reference.kit.corners import Corner, Corners, with_corners
from reference.kit.formulas import Within, computed, computed_on_integers, may_be_refused
from reference.kit.operator import Flow, Node, attribute_of, operator
from reference.kit.roles import UNKNOWN_OPTION, Flag, Mode, Number, Option, Role, Tensor
from reference.ops.resize import lengths, sampling
from reference.ops.resize.lengths import CROP, SHIFTED, SYMMETRIC, Reading

_POSITIONS = (
    "Positions follow coordinate_transformation_mode, with the scale that was given or with the "
    "ratio of the lengths. A crop gives extrapolation_value outside the image."
)
NEAREST = Rule(
    "defined",
    "a resize to the nearest",
    "Each output is the pixel that nearest_mode picks. Near a tie it may be either neighbour, "
    f"unless the position is exact in float32. {_POSITIONS}",
)
INTERPOLATED = Rule(
    "defined",
    "an interpolating resize",
    "Each output is a weighted sum of pixels, where the edge repeats unless exclude_outside is "
    f"set. With antialias, a shrinking axis stretches its filter. {_POSITIONS}",
)
SEVERAL_LENGTHS = Rule(
    "unspecified",
    "a length with several readings",
    "A length may be worked out in float32 or exactly, and a roi may or may not shorten it. The "
    "case may be refused. A result must follow one of these readings.",
    OWN_CHOICE,
)
NO_PIXELS = Rule(
    "unspecified",
    "an axis resized to nothing",
    "This may be refused. A result must be empty.",
    OWN_CHOICE,
)
NEEDLESS = Rule(
    "unspecified",
    "an attribute that has nothing to act on",
    "keep_aspect_ratio_policy beside scales, antialias with nearest, and exclude_outside where no "
    "weight lies outside may be refused. A result must ignore them.",
    OWN_CHOICE,
)
NO_NUMBERS = Rule(
    "unspecified", "an interpolation of no numbers", "bool and string have no sums.", SILENCE
)
NO_FILL = Rule(
    "unspecified",
    "an extrapolation_value that the type lacks",
    "Outputs outside the image may then have any value. The others are judged.",
    SILENCE,
)

_TRANSFORMATION = "coordinate_transformation_mode"
_TRANSFORMATIONS = (
    "half_pixel",
    "asymmetric",
    "align_corners",
    "pytorch_half_pixel",
    CROP,
    SYMMETRIC,
)
# Kernels for 8 bits keep their weights in fixed point, with 10 bits or more.
_FIXED_POINT = 2.0**-10
# Where no axis changes, a kernel may still add up eight eighths of each pixel.
_EPSILONS_OF_A_COPY = 3
_MODES = {name: name for name in ("nearest", "linear", "cubic")}


@dataclass(frozen=True, eq=False)
class _OneOf(Tolerance):
    """The output as a whole must be right by one of these answers."""

    answers: Sequence[Answer]
    is_joint = True

    def accepts(self, actual: Outputs) -> Outputs:
        masks = filter(None, (wrong_elements(each, actual, exact=False) for each in self.answers))
        return (np.asarray(~min((each[0] for each in masks), key=np.count_nonzero)),)

    def _alike(self) -> list[Tolerance]:
        alike = (each for each in self.answers if fits(each.outputs, self.answers[0].outputs))
        return [each.tolerance or Corners(each.outputs[0], ()) for each in alike]

    def interval(self, output: int) -> Interval | None:
        found = [each.interval(0) for each in self._alike()]
        return reduce(Interval.hull, filter(None, found)) if all(found) else None

    def choices(self, output: int, flat_index: int) -> Array | None:
        found = [each.choices(0, flat_index) for each in self._alike()]
        known = [each for each in found if each is not None]
        return np.concatenate(known) if len(known) == len(found) else None


def _along(values: Array, axis: int, rank: int) -> Array:
    return values.reshape(-1, *[1] * (rank - 1 - axis))


def _outside(found: dict[int, sampling.Positions], rank: int) -> tuple[Array, Array]:
    """The outputs that are outside the image for sure, and those that may be."""
    sure = maybe = np.array(False)
    for axis, at in found.items():
        sure = sure | _along(at.is_outside, axis, rank)
        maybe = maybe | _along(at.may_be_outside, axis, rank)
    return sure, maybe


def _positions(node: Node[Any], reading: Reading, working: DType) -> dict[int, sampling.Positions]:
    """Axes that shrink come first, which keeps the tensors in between small."""
    mode = node.attribute(_TRANSFORMATION)
    moved = [number for number, axis in enumerate(reading) if not axis.is_idle]
    moved.sort(key=lambda number: reading[number].size / reading[number].length)
    return {number: sampling.positions(reading[number], mode, working) for number in moved}


@np.errstate(all="ignore")
def _nearest(node: Node[Any], reading: Reading) -> Answer:
    data, found, options = node.data, _positions(node, reading, FLOAT32), {}
    for axis, at in found.items():
        pick = partial(
            sampling.nearest, length=data.shape[axis], mode=node.attribute("nearest_mode")
        )
        own, *others = (pick(at.exact + each) for each in (0, -at.slack, at.slack))
        options[axis] = [own, *(each for each in others if (each != own).any())]
    sure, maybe = _outside(found, data.ndim)
    value = np.array(node.attribute("extrapolation_value"))
    fill = zeros((), data.dtype) if data.dtype.kind == "O" else value.astype(data.dtype)
    lacks_value = data.dtype.kind == "O" or (data.dtype.kind in "biu" and fill != value)

    def taken(indices: Sequence[Array]) -> Array:
        output = data
        for axis, each in zip(options, indices, strict=True):
            output = output.take(each, axis)
        return np.where(sure, fill, output)

    output, *others = map(taken, product(*options.values()))
    others += [np.where(maybe, fill, output)] if maybe.any() else []
    corners = [Corner(~same_elements(output, each), other=each) for each in others]
    unknown = Corner(np.broadcast_to(maybe & lacks_value, output.shape), NO_FILL)
    return with_corners(NEAREST, output, unknown, *corners)


def _stored_as(x: Computed, dtype: DType) -> Computed:
    """Between two axes, a kernel may round its integers and clip them to their type."""
    low, high = integer_range(dtype)
    clipped = Interval(
        np.clip(x.interval.low, low, high),
        np.clip(x.interval.high, low, high),
        x.interval.may_be_nan,
    )
    return replace(x, interval=x.interval.hull(clipped).widened(0.5))


def _interpolated(node: Node[Any], reading: Reading, x: Computed, *_: object) -> Computed:
    def contract(axis: int, pixels: Array, image: Array, weights: Array) -> Array:
        check_limits([image.size // image.shape[axis] * pixels.size], "the taps of Resize")
        lines = np.moveaxis(image, axis, -1)[..., pixels]
        return np.asarray(np.moveaxis(np.einsum("...ij,ij->...i", lines, weights), -1, axis))

    working, rank, dtype = x.arithmetic.working, x.value.ndim, node.data.dtype
    # A kernel may give its neighbours along any axis a weight of 0, and so spread a NaN.
    is_spoiled = np.array(not x.interval.is_finite.all())
    found = _positions(node, reading, working)
    for axis, at in found.items():
        pixels, weights, interval = sampling.taps(node, reading[axis], at, working)
        if is_integer(dtype) and axis != next(iter(found)):
            x = _stored_as(x, dtype)
        factors = x.arithmetic.given(
            weights, interval.widened(_FIXED_POINT * (weights != 0) * (dtype.itemsize == 1))
        )
        x = dot(partial(contract, axis, pixels), pixels.shape[1], x, factors)
    if not found and not is_integer(dtype):
        x = replace(x, interval=x.arithmetic.rounded(x.interval, _EPSILONS_OF_A_COPY))
    sure, maybe = _outside(found, rank)
    fill = x.constant(node.attribute("extrapolation_value"))
    return (
        x.opened(is_spoiled).replaced(maybe, x.opened(is_spoiled).hull(fill)).replaced(sure, fill)
    )


def _of_complex(node: Node[Any], reading: Reading) -> Answer:
    """The two parts are resized apart, and the imaginary one is 0 outside the image."""
    real = node.case.with_inputs({0: node.data.real})
    imaginary = node.case.with_inputs({0: node.data.imag}).with_attributes(extrapolation_value=0.0)
    first, second = (_by(replace(node, case=each), reading) for each in (real, imaginary))
    output = np.stack([first.outputs[0], second.outputs[0]], -1).view(node.data.dtype)[..., 0]
    a, b = (x.tolerance.intervals[0] for x in (first, second) if isinstance(x.tolerance, Within))
    fields = zip((a.low, a.high, a.may_be_nan), (b.low, b.high, b.may_be_nan), strict=True)
    tolerance = Within((output,), (Interval(*(np.concatenate(x, -1) for x in fields)),))
    rule = _rule_of_all([first, second])
    return Answer(rule, (output,), (), tolerance, first.allowances | second.allowances)


def _rule_of_all(answers: Sequence[Answer]) -> Rule:
    unspecified = (each.rule for each in answers if each.kind != "defined")
    return reduce(governing, unspecified, answers[0].rule)


def _by(node: Node[Any], reading: Reading) -> Answer:
    dtype, shape = node.data.dtype, tuple(each.size for each in reading)
    check_limits(shape, "the output of Resize")
    if 0 in shape:
        is_emptied = any(each.length and not each.size for each in reading)
        return may_be_refused(Answer(NEAREST, (zeros(shape, dtype),)), NO_PIXELS, is_emptied)
    if node.attribute("mode") == "nearest":
        return _nearest(node, reading)
    if dtype.kind == "c":
        return _of_complex(node, reading)
    formula = partial(_interpolated, node, reading)
    if is_integer(dtype):
        return computed_on_integers(node.data, INTERPOLATED, formula)
    return computed(node, INTERPOLATED, formula)


def needless_attributes(case: Case) -> list[str]:
    mode, has_scales = attribute_of(case, "mode"), lengths.given(case, lengths.SCALES) is not None
    is_wide = mode == "cubic" or (mode == "linear" and attribute_of(case, "antialias"))
    are_needless = {
        "keep_aspect_ratio_policy": has_scales
        and attribute_of(case, "keep_aspect_ratio_policy") != "stretch",
        "antialias": mode == "nearest" and attribute_of(case, "antialias"),
        "exclude_outside": not is_wide and attribute_of(case, "exclude_outside"),
    }
    return [name for name, is_needless in are_needless.items() if is_needless]


@operator(
    "Resize",
    None,
    flow=Flow.FORMULA,
    X=Tensor(),
    roi=Role(),
    scales=Role(),
    sizes=Role(),
    axes=Role(),
    mode=Mode(lambda opset: _MODES),
    coordinate_transformation_mode=Option(_TRANSFORMATIONS, former=(SHIFTED,)),
    nearest_mode=Option(("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
    keep_aspect_ratio_policy=Option(("stretch", "not_larger", "not_smaller")),
    antialias=Flag(),
    exclude_outside=Flag(),
    cubic_coeff_a=Number((-0.75, -0.5, -1.0)),
    extrapolation_value=Number((0.0, 10.0, -2.5)),
)
@np.errstate(all="ignore")
def resize(node: Node[None]) -> Answer:
    is_nearest = node.attribute("mode") == "nearest"
    mode, opset = node.attribute(_TRANSFORMATION), node.case.opset
    if (mode == SYMMETRIC and opset < 19) or (mode == SHIFTED and opset >= 13):
        return Answer(UNKNOWN_OPTION)
    if isinstance(readings := lengths.readings(node.case), Rule):
        return Answer(readings)
    if not is_nearest and node.data.dtype.kind in "bO":
        return Answer(NO_NUMBERS)
    if node.intervals.keys() - (set() if is_nearest else {0}):
        raise CannotFollow("the reference cannot follow several right results into this Resize")
    answers = [
        may_be_refused(_by(node, x), NEEDLESS, needless_attributes(node.case)) for x in readings
    ]
    first = answers[0]
    if len(answers) == 1:
        return first
    others = tuple(each.outputs for each in answers if not fits(each.outputs, first.outputs))
    allowances = frozenset().union(*(each.allowances for each in answers))
    answer = Answer(_rule_of_all(answers), first.outputs, others, _OneOf(answers), allowances)
    return may_be_refused(answer, SEVERAL_LENGTHS, others)
