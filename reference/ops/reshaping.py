"""Operators that read or change a shape."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, SCHEMA, SILENCE, Answer, Rule
from reference.case import check_limits, read_tensor
from reference.dtypes import Array, type_name
from reference.kit.operator import Flow, Node, Operator, Plain
from reference.kit.roles import (
    BAD_AXES,
    REPEATED_AXIS,
    Axes,
    Data,
    Flag,
    Integers,
    Number,
    Role,
    Tensor,
)
from reference.schema import schema

RESHAPED = Rule("defined", "a shape", "The result is what the operator's text says, bit for bit.")
BAD_SHAPE = Rule(
    "invalid",
    "a shape that does not fit",
    "A shape is 1-D, and has no negative length. In Reshape it keeps the number of elements: one "
    "-1 stands for the rest, and without allowzero a 0 copies that axis of the input.",
)
ANY_LENGTH = Rule(
    "unspecified", "a -1 beside a copied 0", "Any length would keep no elements.", SILENCE
)
LONG_AXIS = Rule("invalid", "a squeezed axis that is not 1", "Only an axis of length 1 can go.")
NO_AXES = Rule(
    "unspecified",
    "an empty list of axes to squeeze",
    "This may be refused. A result must drop no axis, or all of length 1.",
    OWN_CHOICE,
)
SCALAR_AXIS = Rule(
    "unspecified",
    "an axis that is no list",
    "A scalar may be refused. A result must treat it as a list of one axis.",
    OWN_CHOICE,
)
BAD_VALUE = Rule(
    "invalid", "a value that cannot fill", "value is one element, of a type of the output.", SCHEMA
)


def _of(
    name: str, flow: Flow, row: Callable[[int], Any] | None, **roles: Role
) -> Callable[[Callable[[Node[Any]], Array | Answer | Rule]], Operator]:
    """The rule may return just its output, or just the rule by which it has none."""

    def decorate(function: Callable[[Node[Any]], Array | Answer | Rule]) -> Operator:
        def rule(node: Node[Any]) -> Answer:
            if isinstance(found := function(node), Answer):
                return found
            return Answer(found) if isinstance(found, Rule) else Answer(RESHAPED, (found,))

        return Operator(name, rule, row, roles, flow=flow)

    return decorate


@_of("Identity", Flow.MOVES, Plain, input=Data())
def identity(node: Node[Plain]) -> Array:
    return node.data


_PLACES = (1, -1, 2, -2, 3, -9, 9)


@_of(
    "Shape",
    Flow.MEASURES,
    Plain,
    data=Data(),
    start=Number((0, *_PLACES)),
    end=Number((None, 0, *_PLACES)),
)
def shape(node: Node[Plain]) -> Array:
    return np.array(node.data.shape[node.attribute("start") : node.attribute("end")], np.int64)


@_of("Size", Flow.MEASURES, Plain, data=Data())
def size(node: Node[Plain]) -> Array:
    return np.array(node.data.size, np.int64)


@_of("Reshape", Flow.MOVES, None, data=Tensor(), shape=Integers(), allowzero=Flag())
def reshape(node: Node[None]) -> Array | Rule:
    data, given = node.data, node.case.tensor(1)
    lengths, may_copy = given.ravel().tolist(), not node.attribute("allowzero")
    if given.ndim != 1 or lengths.count(-1) > 1 or (may_copy and 0 in lengths[data.ndim :]):
        return BAD_SHAPE
    lengths = [data.shape[at] if may_copy and not n else n for at, n in enumerate(lengths)]
    known = math.prod(n for n in lengths if n != -1)
    if -1 in lengths and not known:
        return ANY_LENGTH if may_copy else BAD_SHAPE
    lengths = [data.size // known if n == -1 else n for n in lengths]
    if min(lengths, default=0) < 0 or math.prod(lengths) != data.size:
        return BAD_SHAPE
    check_limits(lengths, "the output of Reshape")
    return data.reshape(lengths)


@_of("Flatten", Flow.MOVES, Plain, input=Data(), axis=Number((1,)))
def flatten(node: Node[Plain]) -> Array | Rule:
    data, axis = node.data, node.attribute("axis")
    if abs(axis) > data.ndim:
        return BAD_AXES
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


@_of("Squeeze", Flow.MOVES, Plain, data=Data(), axes=Axes())
def squeeze(node: Node[Plain]) -> Array | Answer | Rule:
    data = node.data
    if node.case.optional(1) is None:
        return data.squeeze()
    if not node.axes:
        return Answer(NO_AXES, (data,), readings=((data.squeeze(),),))
    axes = tuple({axis % data.ndim for axis in node.axes})
    return LONG_AXIS if any(data.shape[axis] != 1 for axis in axes) else data.squeeze(axes)


@_of("Unsqueeze", Flow.MOVES, None, data=Tensor(), axes=Integers())
def unsqueeze(node: Node[None]) -> Answer | Rule:
    given = node.case.tensor(1)
    axes, rank = given.ravel().tolist(), node.data.ndim + given.size
    if given.ndim > 1 or any(not -rank <= axis < rank for axis in axes):
        return BAD_AXES
    if len({axis % rank for axis in axes}) < len(axes):
        return REPEATED_AXIS
    check_limits([1] * rank, "the output of Unsqueeze")
    return Answer(RESHAPED if given.ndim else SCALAR_AXIS, (np.expand_dims(node.data, axes),))


@_of("ConstantOfShape", Flow.NONE, None, input=Integers(), value=Role())
def constant_of_shape(node: Node[None]) -> Array | Rule:
    value, types = node.attribute("value"), schema(node.case.op, node.case.opset).outputs[0].types
    element = np.zeros(1, np.float32) if value is None else read_tensor(value)
    if element.size != 1 or type_name(element.dtype) not in types:
        return BAD_VALUE
    if node.data.ndim != 1 or (node.data < 0).any():
        return BAD_SHAPE
    check_limits(node.data.tolist(), "the output of ConstantOfShape")
    return np.broadcast_to(element.reshape(()), node.data.tolist()).copy()
