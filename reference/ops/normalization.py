"""The normalizations of images, and LpNormalization."""

from functools import partial
from typing import Any

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import CaseError
from reference.dtypes import Array
from reference.intervals import precision
from reference.intervals.arithmetic import Computed, roundoff
from reference.intervals.functions import literal, power, sqrt, square
from reference.intervals.sums import growth, moments, summed, total
from reference.kit.dimensions import TOO_SMALL, Count, Shaped
from reference.kit.formulas import computed, largest, may_be_refused
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import UNEQUAL_SHAPES, Axis, Data, Number, Option, Role
from reference.ops.layer_normalization import (
    EPSILON,
    NEGATIVE_EPSILON,
    OF_NOTHING,
    STASH_TYPE,
    STASHES,
    inverse_deviation,
    scaled,
)

_SCALED = "Y is (X - mean) / sqrt(variance + epsilon) * scale + bias"
BY_GROUP = Rule(
    "defined",
    "a normalization of channels",
    f"{_SCALED}, with the statistics of each channel or group of channels in each image. The "
    "variance divides by the number of elements.",
)
BY_GIVEN = Rule("defined", "a batch normalization", f"{_SCALED}, all four given for each channel.")
INFERENCE = Rule(
    "invalid", "statistics outside training", "Without training_mode, Y is the only output."
)
BY_NORM = Rule(
    "defined",
    "a normalization by a norm",
    "Each element is divided by the L1 or L2 norm along the axis. A norm of 0 gives 0.",
)
BY_NEIGHBOURS = Rule(
    "defined",
    "a local response normalization",
    "Y is X / (bias + alpha / size * s)^beta, where s is the sum of the squares from "
    "floor((size - 1) / 2) channels before to ceil((size - 1) / 2) channels after.",
)
NEGATIVE_PARAMETER = Rule(
    "unspecified",
    "a negative alpha, beta or bias",
    f"It is no longer a normalization then, and may be refused. {BY_NEIGHBOURS.text}",
    SILENCE,
)
# Kernels compute x * a + (bias - mean * a), where a is the scale over the deviation.
_STEPS_OF_FOLDING = 3


def _affine(
    x: Computed, centre: Computed, inverse: Computed, scale: Computed, bias: Computed
) -> Computed:
    y = scaled(x.beside(centre) - centre, inverse, scale, bias, x.arithmetic)
    factor = inverse.interval.magnitude * scale.interval.magnitude
    size = (x.interval.magnitude + centre.interval.magnitude) * factor + bias.interval.magnitude
    y = y.widened(growth(_STEPS_OF_FOLDING, roundoff(x.arithmetic.step)) * size)
    return y.opened(~(np.maximum(size, factor) < np.finfo(x.arithmetic.working).max))


def _by_group(node: Node[None], groups: int, channels: int) -> Answer:
    if node.attribute("epsilon") < 0:
        return Answer(NEGATIVE_EPSILON)
    shape = node.data.shape
    grouped = (shape[0], groups, channels, int(np.prod(shape[2:])))

    def formula(x: Computed, *weights: Computed) -> Computed:
        x = x.moved(lambda each: each.reshape(grouped))
        scale, bias = (w.moved(lambda each: each.reshape(groups, channels, 1)) for w in weights)
        has_stash = "stash_type" in node.operator.roles
        first = x.stashed(STASHES[node.attribute("stash_type")]) if has_stash else x
        centre, _, variance = moments(first, [2, 3])
        y = _affine(x, centre, inverse_deviation(node, variance), scale, bias)
        return y.moved(lambda each: each.reshape(shape))

    answer = computed(node, BY_GROUP, formula, scale=largest(node.case.tensor(1)))
    return may_be_refused(answer, OF_NOTHING, 0 in shape[1:])


@operator(
    "InstanceNormalization",
    None,
    flow=Flow.FORMULA,
    input=Shaped("batch, channels, *image"),
    scale=Shaped("channels"),
    B=Shaped("channels"),
    epsilon=EPSILON,
)
def instance_normalization(node: Node[None]) -> Answer:
    return _by_group(node, node.data.shape[1], 1)


@operator(
    "GroupNormalization",
    None,
    flow=Flow.FORMULA,
    X=Shaped("batch, groups*channels, *image", "batch, groups*channels"),
    scale=Shaped("groups*channels"),
    bias=Shaped("groups*channels"),
    num_groups=Count("groups"),
    epsilon=EPSILON,
    stash_type=STASH_TYPE,
)
def group_normalization(node: Node[None]) -> Answer:
    return _by_group(node, node.attribute("num_groups"), node.dimensions.lengths["channels"])


_PER_CHANNEL: dict[str, Any] = dict.fromkeys(
    ("scale", "B", "input_mean", "input_var"), Shaped("channels")
)


@operator(
    "BatchNormalization",
    None,
    flow=Flow.FORMULA,
    X=Shaped("batch, channels, *image", "batch, channels", "batch"),
    epsilon=EPSILON,
    momentum=Number((0.9, 0.5)),
    training_mode=Role(),
    **_PER_CHANNEL,
)
def batch_normalization(node: Node[None]) -> Answer:
    # Before opset 14, to ask for the statistics was to train.
    if node.attribute("training_mode") or (node.case.optional_outputs and node.case.opset < 14):
        raise CaseError("BatchNormalization is covered for inference only")
    if node.case.optional_outputs:
        return Answer(INFERENCE)
    if node.data.ndim == 1 and node.dimensions.lengths["channels"] != 1:
        return Answer(UNEQUAL_SHAPES)
    if node.attribute("epsilon") < 0:
        return Answer(NEGATIVE_EPSILON)

    def formula(x: Computed, *given: Computed) -> Computed:
        column = partial(np.expand_dims, axis=tuple(range(1, x.value.ndim - 1)))
        scale, bias, centre, variance = (each.moved(column) for each in given)
        # The text does not say in which of their types the factors are worked out.
        inverse = inverse_deviation(node, variance.beside(x))
        inverse = inverse.hull(inverse_deviation(node, variance))
        return _affine(x, centre.beside(x), inverse, scale.beside(x), bias.beside(x))

    return computed(node, BY_GIVEN, formula)


@operator("LpNormalization", Plain, flow=Flow.FORMULA, input=Data(), axis=Axis(), p=Option((2, 1)))
def lp_normalization(node: Node[Plain]) -> Answer:
    def formula(x: Computed) -> Computed:
        axes = [node.axis]
        norm = total(abs(x), axes) if node.attribute("p") == 1 else sqrt(total(square(x), axes))
        is_zero = (x.interval.magnitude == 0).all(node.axis, keepdims=True)
        return (x / norm).replaced(is_zero, x.constant(0))

    return computed(node, BY_NORM, formula)


@operator(
    "LRN",
    None,
    flow=Flow.FORMULA,
    X=Shaped("batch, channels, *image"),
    size=Number((3, 5, 1, 2, 4, 9)),
    alpha=Number((1e-4, 0.5, 2.0)),
    beta=Number((0.75, 0.5, 1.0, 1.3)),
    bias=Number((1.0, 2.0, 0.25)),
)
def lrn(node: Node[None]) -> Answer:
    size, channels = node.attribute("size"), node.data.shape[1]
    if size < 1:
        return Answer(TOO_SMALL)

    def add(terms: Array) -> Array:
        sums = np.zeros(terms.shape)
        for shift in range(-min((size - 1) // 2, channels), min(size // 2, channels) + 1):
            low, high = max(-shift, 0), channels - max(shift, 0)
            sums[:, low:high] += terms[:, low + shift : high + shift]
        return sums

    def formula(x: Computed) -> Computed:
        sums = summed(square(x), add, min(size, channels), further_steps=1)
        if x.arithmetic.permits(precision.RUNNING_SUM):
            largest = sums.interval.high.max(1, keepdims=True, initial=0)
            sums = sums.widened(growth(2 * channels, roundoff(x.arithmetic.working)) * largest)
        alpha, beta, bias = (x.constant(node.attribute(n)) for n in ("alpha", "beta", "bias"))
        share = literal(x, node.attribute("alpha") / size).hull(alpha / x.constant(size))
        base = bias + share * sums
        is_open = ~(base.interval.low > 0) | ~base.interval.is_finite
        return (x / power(base, beta, False)).opened(is_open)

    is_negative = any(node.attribute(name) < 0 for name in ("alpha", "beta", "bias"))
    return may_be_refused(computed(node, BY_NEIGHBOURS, formula), NEGATIVE_PARAMETER, is_negative)
