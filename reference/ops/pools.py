"""The pools."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, SILENCE, Answer, Outputs, Rule, Tolerance
from reference.case import CannotFollow
from reference.dtypes import Array, is_float
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import clipped, literal, power
from reference.intervals.interval import Interval
from reference.intervals.sums import STEPS_OF_A_MEAN, mean, summed
from reference.kit.corners import (
    MAY_FLUSH,
    Corner,
    Corners,
    comparable,
    is_subnormal,
    order_corners,
    with_corners,
)
from reference.kit.dimensions import Shaped
from reference.kit.formulas import computed, may_be_refused
from reference.kit.operator import Flow, Node, Operator
from reference.kit.roles import Flag, Number, Role
from reference.ops import windows
from reference.schema import schema

_LENGTHS = (
    "SAME gives ceil(length / stride) outputs, also with dilations. With ceil_mode, a last window "
    "may reach past the padding, but is dropped if it would start in it."
)
LARGEST = Rule(
    "defined",
    "a pooled maximum",
    "Each output is the maximum of its window's pixels, and its index that of any pixel with that "
    f"value. {MAY_FLUSH} {_LENGTHS}",
)
AVERAGED = Rule(
    "defined",
    "a pooled average",
    "Each output is the mean of its window, in which padding counts only with count_include_pad. "
    f"{_LENGTHS} What lies past the padding may then count or not.",
)
NORM = Rule(
    "defined",
    "a pooled norm",
    f"Each output is the p-th root of its window's sum of |x|^p. {_LENGTHS}",
)
WHOLE_AVERAGE = Rule("defined", "a global average", "Each output is the mean of its channel.")
WHOLE_MAXIMUM = Rule(
    "defined", "a global maximum", f"Each output is the maximum of its channel. {MAY_FLUSH}"
)
ONLY_PADDING = Rule(
    "unspecified",
    "a window of nothing but padding",
    "Such a window may give any value. The case may be refused; if it runs, the others are judged.",
    OWN_CHOICE,
)
NAN_IN_A_WINDOW = Rule(
    "unspecified",
    "a NaN in a window",
    "Its maximum and its index may be anything. The case may be refused; if it runs, the others "
    "are judged.",
    OWN_CHOICE,
)
OPEN_LENGTH = Rule(
    "unspecified",
    "a disputed number of windows",
    "The versions of the text, or its formulas and ONNX's shape inference, give different lengths: "
    "for a window that starts in the end padding, or for auto_pad with a last partial stride.",
    SILENCE,
)
NO_NORM = Rule("unspecified", "a p below 1", "No norm has such a p.", SILENCE)

_IMAGE = Shaped("batch, channels, *image")
# From this version on, the text drops a window that starts in the end padding.
_DROPS_WINDOWS = 22


@dataclass(frozen=True)
class _Windows:
    """`padded` are the axes as the attributes give them, and `axes` reach as far as the windows."""

    padded: list[windows.Axis]
    axes: list[windows.Axis]

    def of(self, tensor: Array, fill: float) -> Array:
        """Each window's elements, along a last axis."""
        found = windows.windows(tensor, self.axes, fill)
        return found.reshape(*found.shape[: tensor.ndim], math.prod(found.shape[tensor.ndim :]))

    def add(self, tensor: Array) -> Array:
        found = windows.windows(tensor, self.axes, 0)
        return np.asarray(found.sum(tuple(range(tensor.ndim, found.ndim))))

    def pixels(self, *, with_padding: bool = False) -> Array:
        """How many elements of each window are in the image, or in the padded image."""
        if not with_padding:
            return self.add(np.ones((1, 1, *(each.length for each in self.axes))))
        axes = [
            replace(own, length=x.begin + x.length + x.end, begin=0, end=own.end - x.end)
            for own, x in zip(self.axes, self.padded, strict=True)
        ]
        return _Windows(axes, axes).pixels()


def _with_overhang(node: Node[None], axis: windows.Axis) -> windows.Axis | None:
    """With `ceil_mode`, the last window may reach past the padding. None if that is disputed."""
    op, auto_pad = node.case.op, node.attribute("auto_pad")
    version = schema(op, node.case.opset).version
    # Until version 19, AveragePool's text rounded these lengths down.
    rest = (axis.length - axis.span + 1 if auto_pad == "VALID" else axis.length) % axis.stride
    if op == "AveragePool" and version < 19 and auto_pad != "NOTSET" and rest:
        return None
    overhang = -axis.room % axis.stride if node.attribute("ceil_mode") else 0
    longer, pixels_end = replace(axis, end=axis.end + overhang), axis.begin + axis.length
    if (overhang and auto_pad != "NOTSET") or (axis.count - 1) * axis.stride >= pixels_end:
        return None
    if (longer.count - 1) * axis.stride < pixels_end:
        return longer
    return axis if op != "LpPool" and version >= _DROPS_WINDOWS else None


def _pool(name: str, flow: Flow, **roles: Role) -> Callable[[Callable[..., Answer]], Operator]:
    """The rule gets the node and its _Windows."""

    def apply(rule: Callable[..., Answer], node: Node[None]) -> Answer:
        if isinstance(padded := windows.axes_of(node), Rule):
            return Answer(padded)
        axes = list(filter(None, (_with_overhang(node, each) for each in padded)))
        if len(axes) < len(padded):
            return Answer(OPEN_LENGTH)
        found = _Windows(padded, axes)
        answer = rule(node, found)
        answer = may_be_refused(answer, ONLY_PADDING, not found.pixels().all())
        return windows.unless_empty(node, answer)

    every = {"X": _IMAGE, "ceil_mode": Flag(), **windows.ROLES, **roles}
    return lambda rule: Operator(name, partial(apply, rule), None, every, flow=flow)


@dataclass(frozen=True, eq=False)
class _WithIndices(Tolerance):
    """`places` has the index of each pixel of each window, and `may_win` marks the maxima."""

    values: Tolerance
    places: Array
    may_win: Array

    def accepts(self, actual: Outputs) -> Outputs:
        is_named = ((self.places == actual[1][..., None]) & self.may_win).any(-1)
        return (*self.values.accepts(actual), np.asarray(is_named | ~self.may_win.any(-1)))

    def hull(self, output: int) -> Interval | None:
        return None if output else self.values.hull(0)

    def choices(self, output: int, flat_index: int) -> Array | None:
        if not output:
            return self.values.choices(0, flat_index)
        at = np.unravel_index(flat_index, self.places.shape[:-1])
        return self.places[at][self.may_win[at]] if self.may_win[at].any() else None


@_pool("MaxPool", Flow.MONOTONIC, storage_order=Flag())
@np.errstate(invalid="ignore")
def max_pool(node: Node[None], found: _Windows) -> Answer:
    dtype, keys = node.data.dtype, found.of(node.data.astype(np.float64), -np.inf)
    most, is_padding = keys.max(-1), np.broadcast_to(found.pixels() == 0, keys.shape[:-1])
    output = np.where(is_padding, 0, most).astype(dtype)
    corners = order_corners(output, [node.data], lambda test: np.asarray(test(keys).any(-1)))
    has_nan = Corner(np.isnan(most), NAN_IN_A_WINDOW)
    answer = with_corners(LARGEST, output, Corner(is_padding), has_nan, *corners)
    if not node.case.optional_outputs:
        return answer
    if node.intervals:
        raise CannotFollow(
            "the reference cannot follow several right results into MaxPool's indices"
        )
    places = found.of(_places(node), -1)
    may_win = keys == most[..., None]
    if is_float(dtype):
        flushed = np.where(is_subnormal(keys, dtype), 0, keys)
        may_win |= flushed == flushed.max(-1, keepdims=True)
    may_win &= places >= 0
    indices = np.take_along_axis(places, may_win.argmax(-1)[..., None], -1)[..., 0]
    if answer.tolerance is None and (may_win.sum(-1) == 1).all():
        return replace(answer, outputs=(output, indices))
    tolerance = _WithIndices(answer.tolerance or Corners(output, ()), places, may_win)
    return replace(answer, outputs=(output, indices), tolerance=tolerance)


def _places(node: Node[None]) -> Array:
    """With storage_order, the pixels of each channel are counted column by column."""
    (batch, channels, *image), numbers = node.data.shape, np.arange(node.data.size, dtype=np.int64)
    if not node.attribute("storage_order"):
        return numbers.reshape(node.data.shape)
    turned = numbers.reshape(batch, channels, *image[::-1])
    return turned.transpose(0, 1, *range(turned.ndim - 1, 1, -1))


@_pool("AveragePool", Flow.FORMULA, count_include_pad=Flag())
def average_pool(node: Node[None], found: _Windows) -> Answer:
    terms, has_padding = (
        math.prod(node.dimensions.lists["kernel"]),
        node.attribute("count_include_pad"),
    )
    counts = found.pixels(with_padding=bool(has_padding))

    def divided(x: Computed, counts: Array) -> Computed:
        """An exact sum over a power of two is exact."""
        y = summed(x, found.add, terms, STEPS_OF_A_MEAN) / x.constant(counts)
        if not (is_power := np.frexp(counts)[0] == 0.5).any():
            return y
        is_exact = is_power & summed(x, found.add, terms).interval.is_point
        return y.replaced(is_exact, x.constant(y.value))

    def formula(x: Computed) -> Computed:
        y = divided(x, counts)
        if has_padding and (counts != terms).any():
            y = y.hull(divided(x, np.array(terms)))
        return y.opened(found.pixels() == 0)

    return computed(node, AVERAGED, formula)


@_pool("LpPool", Flow.FORMULA, p=Number((2, 1, 3, 4)))
def lp_pool(node: Node[None], found: _Windows) -> Answer:
    p, terms = node.attribute("p"), math.prod(node.dimensions.lists["kernel"])

    def formula(x: Computed) -> Computed:
        sums = summed(power(abs(x), x.constant(p), False), found.add, terms)
        y = power(clipped(sums, low=0), literal(x, 1 / p), False)
        return y.opened(found.pixels() == 0)

    return computed(node, NORM, formula) if p >= 1 else Answer(NO_NORM)


def _global_average(node: Node[Any]) -> Answer:
    answer = computed(node, WHOLE_AVERAGE, lambda x: mean(x, range(2, node.data.ndim)))
    return windows.unless_empty(node, answer)


@np.errstate(invalid="ignore")
def _global_maximum(node: Node[Any]) -> Answer:
    keys, axes = comparable(node.data), tuple(range(2, node.data.ndim))
    output = keys.max(axes, keepdims=True, initial=-np.inf).astype(node.data.dtype)
    corners = order_corners(
        output, [node.data], lambda test: np.asarray(test(keys).any(axes, keepdims=True))
    )
    of_nothing = Corner(np.full(output.shape, not keys.size))
    return windows.unless_empty(node, with_corners(WHOLE_MAXIMUM, output, of_nothing, *corners))


_global = partial(Operator, row=None, roles={"X": _IMAGE})
global_average_pool = _global("GlobalAveragePool", _global_average, flow=Flow.FORMULA)
global_max_pool = _global("GlobalMaxPool", _global_maximum, flow=Flow.MONOTONIC)
