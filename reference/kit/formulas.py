"""From a floating-point operator's formula to its answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reference.answer import (
    OWN_CHOICE,
    SILENCE,
    TEXT,
    TEXT_AND_TOLERANCE,
    TOO_WIDE,
    Answer,
    Outputs,
    Rule,
    Tolerance,
    governing,
)
from reference.case import CaseError
from reference.dtypes import Array, components, float_info, integer_range, is_float, same_elements
from reference.intervals.arithmetic import FLOAT32, Arithmetic, Computed
from reference.intervals.interval import Interval
from reference.intervals.precision import FLUSH_IN_16_BITS, Allowance, Permissions
from reference.kit.operator import Node

# It takes a Computed for each input of floats, any other as it is, and None for an omitted one.
# It gives a Computed for each output.
Formula = Callable[..., Computed | Sequence[Computed]]

MAX_PRODUCTS = 2**32
# An element's interval tells nothing if it reaches this share of the largest output to each side.
LOOSE = 0.1
# An allowance whose interval tells nothing still holds up to this share of the largest output.
_HARMLESS = 1e-3
# What underflow adds to an output of 0 leaves its interval narrow.
_NEGLIGIBLE = 1e-30
OPEN_OUTPUTS = Rule(
    "unspecified",
    "values that are not finite or may overflow",
    "An output is open if a sum behind it is not finite or may overflow, or if its divisor may be "
    "zero. The case may be refused, but if it runs, the other outputs are judged.",
    SILENCE,
)
_EITHER_WAY = "An integer result may be truncated or rounded, and is open beyond its type's range."


@dataclass(frozen=True, eq=False)
class Within(Tolerance):
    """An element may have the reference's bits, or any value in its output's interval.

    The intervals are shaped like the outputs' `components`.
    """

    outputs: Outputs
    intervals: tuple[Interval, ...]
    is_exact: bool = False

    def accepts(self, actual: Outputs) -> Outputs:
        masks = []
        for theirs, ours, interval in zip(actual, self.outputs, self.intervals, strict=True):
            parts = components(theirs)
            is_same = same_elements(parts, components(ours), any_nan=True)
            masks.append(np.asarray((is_same | interval.contains(parts)).all(axis=-1)))
        return tuple(masks)

    def interval(self, output: int) -> Interval:
        return self.intervals[output].hull(Interval.exactly(components(self.outputs[output])))


def check_work(shape: Sequence[int], terms: int, op: str) -> None:
    """Refuse an output of this shape, if its sums of products would take too long."""
    if math.prod(shape) * terms > MAX_PRODUCTS:
        raise CaseError(f"this {op} is past the limit of {MAX_PRODUCTS:,} products")


@np.errstate(all="ignore")
def computed(
    node: Node[Any],
    rule: Rule,
    formula: Formula,
    scale: float = 0,
    always: Sequence[Allowance] = (),
) -> Answer:
    """The formula's results, under `rule` unless some are open or most intervals are too wide.

    Widths are measured against the largest output, or against `scale` if that is larger. A
    function such as Sigmoid has a scale of its own, however small its outputs happen to be, and a
    normalization has that of its weights. The allowances in `always`, and flushing, hold however
    wide they make an interval.
    """
    granted = node.profile.declared | (node.profile.tolerated & {FLUSH_IN_16_BITS, *always})
    permissions = Permissions(granted)
    results = _stored(node, formula, permissions)
    if permissions.asked & (node.profile.tolerated - granted):
        wider = _stored(node, formula, replace(permissions, granted=node.profile.allowances))
        results = [_tolerating(*pair, scale) for pair in zip(results, wider, strict=True)]
    outputs = tuple(np.asarray(each.value).astype(each.arithmetic.dtype) for each in results)
    rule = replace(rule, basis=TEXT_AND_TOLERANCE) if rule.basis == TEXT else rule
    answer = within(rule, outputs, [each.interval for each in results], scale)
    return replace(answer, allowances=frozenset(permissions.asked))


@np.errstate(all="ignore")
def computed_on_integers(data: Array, rule: Rule, formula: Callable[..., Computed]) -> Answer:
    """For a formula of one input, which kernels evaluate in float32 or better."""
    y = formula(Arithmetic(FLOAT32, lambda _: False).given(data.astype(np.float64)))
    (least, most), own = integer_range(data.dtype), y.interval
    low = np.minimum(np.trunc(own.low), np.ceil(own.low - 0.5))
    high = np.maximum(np.trunc(own.high), np.floor(own.high + 0.5))
    is_inside = (low >= least) & (high < most + 1) & ~own.may_be_nan
    output = np.asarray(np.where(is_inside, np.rint(y.value), 0).astype(data.dtype))
    rule = replace(rule, text=f"{rule.text} {_EITHER_WAY}", basis=OWN_CHOICE)
    return within(rule, (output,), [Interval(low, high, own.may_be_nan).opened(~is_inside)])


@np.errstate(all="ignore")
def within(rule: Rule, outputs: Outputs, intervals: Sequence[Interval], scale: float = 0) -> Answer:
    """The answer whose real outputs may lie anywhere in these intervals."""
    pairs = zip(intervals, outputs, strict=True)
    intervals = [each.moved(partial(np.broadcast_to, shape=y.shape)) for each, y in pairs]
    loose = (_is_loose(y, each, scale) for y, each in zip(outputs, intervals, strict=True))
    if any(each.is_open.any() for each in intervals):
        rule = replace(OPEN_OUTPUTS, text=f"{OPEN_OUTPUTS.text} {rule.text}")
    elif any(2 * np.count_nonzero(each) > each.size for each in loose):
        rule = governing(rule, TOO_WIDE)
    is_exact = all((each.is_point & ~each.may_be_nan).all() for each in intervals)
    tolerance = Within(outputs, tuple(each.moved(components) for each in intervals), is_exact)
    return Answer(rule, outputs, tolerance=tolerance)


def _stored(node: Node[Any], formula: Formula, permissions: Permissions) -> list[Computed]:
    """The outputs, each in the type that the formula has left it in."""
    inputs = [
        Arithmetic(x.dtype, permissions).given(x, node.intervals.get(index))
        if x is not None and is_float(x.dtype)
        else x
        for index, x in enumerate(node.case.inputs)
    ]
    results = formula(*inputs)
    results = [results] if isinstance(results, Computed) else results
    return [each.converted(each.arithmetic.dtype) for each in results]


def _tolerating(strict: Computed, wider: Computed, scale: float) -> Computed:
    output = np.asarray(strict.value).astype(strict.arithmetic.dtype)
    both = strict.interval.hull(wider.interval)
    has_lost_its_number = both.may_be_nan & ~strict.interval.may_be_nan
    is_loose = _is_loose(output, both, scale) | has_lost_its_number
    # A few steps in 16 bits are already off by more than the harmless share.
    share = max(_HARMLESS, 2 * float(float_info(output.dtype).eps))
    near = strict.interval.widened(share * largest(output, scale))
    low, high = np.maximum(both.low, near.low), np.minimum(both.high, near.high)
    return replace(strict, interval=both.replaced(is_loose, Interval(low, high, near.may_be_nan)))


def _is_loose(output: Array, interval: Interval, scale: float) -> Array:
    """An infinity counts as the largest number, since it may be only one rounding away."""
    low, high, least = interval.low, interval.high, 1.0
    if is_float(output.dtype):
        ends, info = interval.rounded_to(output.dtype), float_info(output.dtype)
        low, high = (np.clip(x, -float(info.max), float(info.max)) for x in (ends.low, ends.high))
        least = max(float(info.smallest_normal), _NEGLIGIBLE)
    return np.asarray(high / 2 - low / 2 > max(LOOSE * largest(output, scale), least))


@np.errstate(invalid="ignore")
def largest(output: Array, scale: float = 0) -> float:
    """The largest finite magnitude, or `scale` if that is larger."""
    sizes = np.abs(output.astype(np.float64))
    return float(sizes.max(initial=scale, where=np.isfinite(sizes)))


def may_be_refused(answer: Answer, rule: Rule, applies: object) -> Answer:
    """The answer under an unspecified `rule`, if that applies. A result is still held to it."""
    return replace(answer, rule=governing(answer.rule, rule)) if applies else answer
