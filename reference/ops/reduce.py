"""The Reduce operators."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, Answer, Rule
from reference.dtypes import Array, DType, integer_range, is_float
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import exp, log, sqrt, square
from reference.intervals.sums import mean, product, total
from reference.kit import overflow
from reference.kit.corners import MAY_FLUSH, Corner, comparable, order_corners, with_corners
from reference.kit.formulas import computed, computed_on_integers, may_be_refused
from reference.kit.operator import Flow, Node, Operator, Plain, operator
from reference.kit.roles import Axes, Data, Flag, Option
from reference.ops.softmax import maximum

# A reduction that keeps its axes.
Formula = Callable[[Computed, Sequence[int]], Computed]

_AXES = "Without axes, all are reduced, or none with noop_with_empty_axes."
EXTREME = Rule(
    "defined",
    "the least or greatest",
    "Each output is exactly the least or greatest of its elements. The least of nothing is the "
    "type's greatest value, or infinity, and the greatest of nothing is the opposite. Of +0.0 and "
    f"-0.0, either may be chosen. {MAY_FLUSH} {_AXES}",
)
MEAN_OF_NOTHING = Rule("unspecified", "a mean of nothing", "The mean of no elements is undefined.")
EARLY_EMPTY = Rule(
    "unspecified",
    "nothing to reduce before opset 13",
    "The text of those versions has no result for it, so it may be refused. A result must be that "
    "of the later ones.",
    OWN_CHOICE,
)
INEXACT_MEAN = Rule(
    "defined",
    "a mean of integers",
    f"A mean of integers that is not whole may be rounded down or up. {_AXES}",
    OWN_CHOICE,
)


def reduced_axes(node: Node[Plain]) -> tuple[int, ...]:
    if node.case.optional(1) is not None and node.axes:
        return tuple({axis % len(node.rows) for axis in node.axes})
    return () if node.attribute("noop_with_empty_axes") else tuple(range(len(node.rows)))


def _reduce(node: Node[Plain], function: np.ufunc, values: Array, **more: Any) -> Array:
    keep = bool(node.attribute("keepdims"))
    return np.asarray(function.reduce(values, reduced_axes(node), keepdims=keep, **more))


_ROLES: dict[str, Any] = {
    "data": Data(),
    "axes": Axes(),
    "keepdims": Option((1, 0)),
    "noop_with_empty_axes": Flag(),
}


def _add(node: Node[Plain], values: Array) -> Array:
    return _reduce(node, np.add, values, dtype=values.dtype)


def terms_of(node: Node[Plain]) -> int:
    return math.prod(node.rows[axis].length for axis in reduced_axes(node))


def _unless_early_and_empty(node: Node[Plain], answer: Answer) -> Answer:
    return may_be_refused(answer, EARLY_EMPTY, node.case.opset < 13 and not node.data.size)


def _of(
    name: str,
    noun: str,
    text: str,
    formula: Formula,
    exactly: Callable[[Node[Plain], Rule], Answer] | None = None,
    scale: float = 0,
) -> Operator:
    """`exactly` is its rule for integers, if it has an exact one."""
    rule = Rule("defined", noun, f"{text} {_AXES}")

    def apply(node: Node[Plain]) -> Answer:
        def reduced(x: Computed, *_: object) -> Computed:
            y, axes = formula(x, reduced_axes(node)), reduced_axes(node)
            return y if node.attribute("keepdims") else y.moved(partial(np.squeeze, axis=axes))

        if is_float(node.data.dtype):
            answer = computed(node, rule, reduced, scale)
        elif exactly:
            answer = exactly(node, rule)
        else:
            answer = computed_on_integers(node.data, rule, reduced)
        answer = _unless_early_and_empty(node, answer)
        return may_be_refused(answer, MEAN_OF_NOTHING, formula is mean and not terms_of(node))

    return Operator(name, apply, Plain, _ROLES, flow=Flow.FORMULA)


def _sum_of(term: Callable[[Array], Array], node: Node[Plain], rule: Rule) -> Answer:
    terms, is_too_large = overflow.in_elementwise(term, [node.data])
    is_open = overflow.in_sum(terms, partial(_add, node)) | _reduce(
        node, np.logical_or, is_too_large
    )
    return with_corners(rule, _add(node, terms), Corner(np.asarray(is_open), overflow.OVERFLOW))


def _mean(node: Node[Plain], rule: Rule) -> Answer:
    sums, count = _add(node, node.data), terms_of(node)
    down, rest = map(np.asarray, np.divmod(sums, np.array(max(count, 1), sums.dtype)))
    is_open = overflow.in_sum(node.data, partial(_add, node)) | (count == 0)
    up = Corner(rest != 0, INEXACT_MEAN, np.asarray(down + (rest != 0)))
    return with_corners(rule, down, Corner(np.asarray(is_open), overflow.OVERFLOW), up)


@np.errstate(over="ignore")
def _product(node: Node[Plain], rule: Rule) -> Answer:
    def multiply(values: Array) -> Array:
        return _reduce(node, np.multiply, values, dtype=values.dtype)

    is_open = overflow.in_product(node.data, partial(_add, node), multiply)
    return with_corners(rule, multiply(node.data), Corner(is_open, overflow.OVERFLOW))


def _log_sum_exp(x: Computed, axes: Sequence[int]) -> Computed:
    """An infinite maximum is the result. ONNX gives -inf for no elements, too."""
    shift = maximum(x, axes)
    is_known = x.interval.is_point | x.interval.is_finite
    is_infinite = np.isinf(shift.value) & is_known.all(tuple(axes), keepdims=True)
    return (shift + log(total(exp(x - shift), axes))).replaced(is_infinite, shift)


_OF_NOTHING = "is exact on integers, and that of nothing is"
reduce_sum = _of(
    "ReduceSum", "a sum", f"The sum {_OF_NOTHING} 0.", total, partial(_sum_of, np.positive)
)
reduce_mean = _of("ReduceMean", "a mean", "The mean is the sum over the count.", mean, _mean)
reduce_prod = _of("ReduceProd", "a product", f"The product {_OF_NOTHING} 1.", product, _product)
reduce_l1 = _of(
    "ReduceL1",
    "a sum of magnitudes",
    f"The sum of the magnitudes {_OF_NOTHING} 0.",
    lambda x, axes: total(abs(x), axes),
    partial(_sum_of, np.abs),
)
reduce_sum_square = _of(
    "ReduceSumSquare",
    "a sum of squares",
    f"The sum of the squares {_OF_NOTHING} 0.",
    lambda x, axes: total(square(x), axes),
    partial(_sum_of, np.square),
)
reduce_l2 = _of(
    "ReduceL2",
    "a Euclidean norm",
    "The norm is the square root of the sum of the squares.",
    lambda x, axes: sqrt(total(square(x), axes)),
)
reduce_log_sum = _of(
    "ReduceLogSum",
    "the log of a sum",
    "The result is the log of the sum, and -inf for no elements.",
    lambda x, axes: log(total(x, axes)),
    scale=1,
)
reduce_log_sum_exp = _of(
    "ReduceLogSumExp",
    "the log of a sum of exponentials",
    "The result is m plus the log of the sum of exp(x - m), where m is the maximum. So nothing "
    "overflows or underflows. It is m if that is infinite, and -inf for no elements.",
    _log_sum_exp,
    scale=1,
)


def _ends(dtype: DType) -> tuple[float, float]:
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype.kind == "b" else integer_range(dtype)


@np.errstate(invalid="ignore")
def _extreme(node: Node[Plain], function: np.ufunc, initial: float) -> Answer:
    keys = comparable(node.data)
    output = _reduce(node, function, keys, initial=initial).astype(node.data.dtype)
    corners = order_corners(
        output, [node.data], lambda test: _reduce(node, np.logical_or, test(keys))
    )
    return _unless_early_and_empty(node, with_corners(EXTREME, output, *corners))


@operator("ReduceMin", Plain, flow=Flow.MONOTONIC, **_ROLES)
def reduce_min(node: Node[Plain]) -> Answer:
    return _extreme(node, np.minimum, _ends(node.data.dtype)[1])


@operator("ReduceMax", Plain, flow=Flow.MONOTONIC, **_ROLES)
def reduce_max(node: Node[Plain]) -> Answer:
    return _extreme(node, np.maximum, _ends(node.data.dtype)[0])
