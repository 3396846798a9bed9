"""ArgMin and ArgMax."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.dtypes import Array, is_float
from reference.kit.corners import (
    MAY_FLUSH,
    NAN,
    Corner,
    comparable,
    is_minus_zero,
    is_plus_zero,
    is_subnormal,
    is_tiny,
    with_corners,
)
from reference.kit.operator import Node, Operator, Plain, operator
from reference.kit.roles import Axis, Data, Option

FOUND = Rule(
    "defined",
    "the place of the least or greatest",
    "Of equal values the first is chosen, or the last with select_last_index. Either of +0.0 and "
    f"-0.0 may count as the greater. {MAY_FLUSH}",
)
OF_NOTHING = Rule("unspecified", "an empty axis", "An empty axis has no index.", SILENCE)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Tied(Corner):
    """An index may point at any element of its line that `ties` marks, in that output's row."""

    ties: Array

    def allows(self, actual: Array) -> Array:
        is_pointed_at = np.arange(self.ties.shape[1]) == actual.reshape(-1, 1)
        return np.asarray(self.where & (self.ties & is_pointed_at).any(1).reshape(actual.shape))

    def choices(self, flat_index: int) -> Array:
        return np.flatnonzero(self.ties[flat_index])


def _place(node: Node[Plain], extreme: Callable[..., Array]) -> Answer:
    length = node.rows[node.axis].length
    keep: Any = bool(node.attribute("keepdims"))  # NumPy's stubs take only a literal.
    if not length:
        return Answer(OF_NOTHING)

    def chosen(mask: Array) -> Array:
        if node.attribute("select_last_index"):
            from_the_end = np.flip(mask, node.axis).argmax(node.axis, keepdims=keep)
            return np.asarray(length - 1 - from_the_end, np.int64)
        return np.asarray(mask.argmax(node.axis, keepdims=keep), np.int64)

    def in_line(mask: Array) -> Array:
        return np.asarray(mask.any(node.axis, keepdims=keep))

    keys = comparable(node.data)
    is_best = keys == extreme(keys, node.axis, keepdims=True)
    output, corners = chosen(is_best), []
    if is_float(keys.dtype):
        corners.append(Corner(in_line(np.isnan(keys)), NAN, among=np.arange(length)))
        for zeros in (is_best & is_minus_zero(keys), is_best & is_plus_zero(keys)):
            corners.append(Corner(in_line(zeros) & (chosen(zeros) != output), other=chosen(zeros)))
        tiny, subnormal = (test(keys, node.data.dtype) for test in (is_tiny, is_subnormal))
        has_several = tiny.sum(node.axis, keepdims=keep) > 1
        is_open = in_line(is_best & tiny) & in_line(subnormal) & has_several
        ties = np.moveaxis(tiny, node.axis, -1).reshape(-1, length)
        corners.append(_Tied(np.asarray(is_open), ties=ties, is_flushing=True))
    return with_corners(FOUND, output, *corners)


def _arg(name: str, extreme: Callable[..., Array]) -> Operator:
    keep, last = Option((1, 0)), Option((0, 1))

    @operator(name, Plain, data=Data(), axis=Axis(), keepdims=keep, select_last_index=last)
    @np.errstate(invalid="ignore")
    def rule(node: Node[Plain]) -> Answer:
        return _place(node, extreme)

    return rule


arg_min, arg_max = _arg("ArgMin", np.min), _arg("ArgMax", np.max)
