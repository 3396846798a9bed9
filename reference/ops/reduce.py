"""ReduceMin and ReduceMax, and ReduceSum on integers."""

from typing import Any

import numpy as np

from reference.answer import Answer, Rule
from reference.dtypes import Array, DType, integer_range, is_float
from reference.kit import overflow
from reference.kit.corners import MAY_FLUSH, Corner, comparable, order_corners, with_corners
from reference.kit.operator import Flow, Node, Plain, operator
from reference.kit.roles import Axes, Data, Flag, Option

_AXES = "Without axes, all are reduced, or none with noop_with_empty_axes."
SUMMED = Rule("defined", "a sum", f"The sum is exact, and that of nothing is 0. {_AXES}")
EXTREME = Rule(
    "defined",
    "the least or greatest",
    "Each output is exactly the least or greatest of its elements. The least of nothing is the "
    "type's greatest value, or infinity, and the greatest of nothing is the opposite. Of +0.0 and "
    f"-0.0, either may be chosen. {MAY_FLUSH} {_AXES}",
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


@operator("ReduceSum", Plain, only_integers=True, **_ROLES)
def reduce_sum(node: Node[Plain]) -> Answer:
    def add(values: Array) -> Array:
        return _reduce(node, np.add, values, dtype=values.dtype)

    corner = Corner(overflow.in_sum(node.data, add), overflow.OVERFLOW)
    return with_corners(SUMMED, add(node.data), corner)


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
    return with_corners(EXTREME, output, *corners)


@operator("ReduceMin", Plain, flow=Flow.MONOTONIC, **_ROLES)
def reduce_min(node: Node[Plain]) -> Answer:
    return _extreme(node, np.minimum, _ends(node.data.dtype)[1])


@operator("ReduceMax", Plain, flow=Flow.MONOTONIC, **_ROLES)
def reduce_max(node: Node[Plain]) -> Answer:
    return _extreme(node, np.maximum, _ends(node.data.dtype)[0])
