"""Operators that read or change a shape. So far, an invalid node of theirs is not judged."""

import math
from collections.abc import Callable

import numpy as np
from onnx import numpy_helper

from reference.answer import Answer, Rule
from reference.case import CaseError, check_limits
from reference.dtypes import Array
from reference.kit.operator import Flow, Node, Operator
from reference.kit.roles import Integers, Role, Tensor
from reference.schema import schema

RESHAPED = Rule("defined", "a shape", "The result is what the operator's text says, bit for bit.")


def _list(node: Node[None], index: int) -> list[int]:
    if node.case.tensor(index).ndim != 1:
        raise CaseError(f"input {index} of {node.case.op} must be 1-D")
    return list(node.case.tensor(index).tolist())


def _shape(node: Node[None]) -> Array:
    part = slice(node.attribute("start"), node.attribute("end"))
    return np.array(node.data.shape[part], np.int64)


def _reshape(node: Node[None]) -> Array:
    shape = _list(node, 1)
    if min(shape, default=0) < -1:
        raise CaseError("Reshape has a length below -1")
    if not node.attribute("allowzero"):
        shape = [length or node.data.shape[axis] for axis, length in enumerate(shape)]
    return node.data.reshape(shape)


def _flatten(node: Node[None]) -> Array:
    data, axis = node.data, node.attribute("axis")
    if abs(axis) > data.ndim:
        raise CaseError("the axis of Flatten is out of range")
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def _squeeze(node: Node[None]) -> Array:
    if node.case.optional(1) is None:
        return node.data.squeeze()
    if not (axes := _list(node, 1)):
        raise CaseError("the text leaves open what Squeeze does with an empty list of axes")
    return node.data.squeeze(tuple(axes))


def _constant_of_shape(node: Node[None]) -> Array:
    shape, value = _list(node, 0), node.attribute("value")
    check_limits(shape, "the output of ConstantOfShape")
    element = np.zeros(1, np.float32) if value is None else numpy_helper.to_array(value)
    return np.full(shape, element.reshape(()), element.dtype)


def _of(name: str, flow: Flow, function: Callable[[Node[None]], Array]) -> Operator:
    def rule(node: Node[None]) -> Answer:
        try:
            output = np.asarray(function(node))
        except (ValueError, IndexError, TypeError, OverflowError) as error:
            raise CaseError(f"{name} does not fit its input: {error}") from error
        check_limits(output.shape, f"the output of {name}")
        return Answer(RESHAPED, (output,))

    found = schema(name)
    roles = {p.name: Integers() if p.types == ("int64",) else Tensor() for p in found.inputs}
    return Operator(
        name, rule, None, {**roles, **dict.fromkeys(found.attributes, Role())}, flow=flow
    )


identity = _of("Identity", Flow.MOVES, lambda node: node.data)
shape = _of("Shape", Flow.MEASURES, _shape)
size = _of("Size", Flow.MEASURES, lambda node: np.array(node.data.size, np.int64))
reshape = _of("Reshape", Flow.MOVES, _reshape)
flatten = _of("Flatten", Flow.MOVES, _flatten)
squeeze = _of("Squeeze", Flow.MOVES, _squeeze)
unsqueeze = _of("Unsqueeze", Flow.MOVES, lambda node: np.expand_dims(node.data, _list(node, 1)))
constant_of_shape = _of("ConstantOfShape", Flow.NONE, _constant_of_shape)
