"""Reshaping, and the integer arithmetic with which exporters compute parameters from shapes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import numpy_helper

from reference.case import Case, CaseError, check_limits
from reference.dtypes import Array, integer_range, is_integer


def _list(node: Case, index: int) -> list[int]:
    if node.tensor(index).ndim != 1:
        raise CaseError(f"input {index} of {node.op} must be 1-D")
    return list(node.tensor(index).tolist())


def _shape(node: Case) -> Array:
    part = slice(node.attributes.get("start"), node.attributes.get("end"))
    return np.array(node.tensor(0).shape[part], np.int64)


def _reshape(node: Case) -> Array:
    data, shape = node.tensor(0), _list(node, 1)
    if min(shape, default=0) < -1:
        raise CaseError("Reshape has a length below -1")
    if not node.attributes.get("allowzero"):
        shape = [length or data.shape[axis] for axis, length in enumerate(shape)]
    return data.reshape(shape)


def _flatten(node: Case) -> Array:
    data, axis = node.tensor(0), node.attributes.get("axis", 1)
    if abs(axis) > data.ndim:
        raise CaseError("the axis of Flatten is out of range")
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def _squeeze(node: Case) -> Array:
    if node.optional(1) is None:
        return node.tensor(0).squeeze()
    if not (axes := _list(node, 1)):
        raise CaseError("the text leaves open what Squeeze does with an empty list of axes")
    return node.tensor(0).squeeze(tuple(axes))


def _constant_of_shape(node: Case) -> Array:
    shape, value = _list(node, 0), node.attributes.get("value")
    check_limits(shape, "the output of ConstantOfShape")
    element = np.zeros(1, np.float32) if value is None else numpy_helper.to_array(value)
    return np.full(shape, element.reshape(()), element.dtype)


def _arithmetic(operation: Callable[..., Array], node: Case) -> Array:
    operands = [each for _, each in node.given()]
    dtype = operands[0].dtype
    if not is_integer(dtype):
        raise CaseError(f"{node.op} is only known on integers")
    check_limits(np.broadcast_shapes(*(each.shape for each in operands)), node.op)
    # Python's integers do not overflow.
    exact = np.asarray(operation(*(each.astype(object) for each in operands)), object)
    low, high = integer_range(dtype)
    if np.any((exact < low) | (exact > high)):
        raise CaseError(f"{node.op} overflows")
    return exact.astype(bool if operation is np.equal else dtype)


RULES: dict[str, Callable[[Case], Array]] = {
    "Identity": lambda node: node.tensor(0),
    "Shape": _shape,
    "Size": lambda node: np.array(node.tensor(0).size, np.int64),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node: np.expand_dims(node.tensor(0), tuple(_list(node, 1))),
    "ConstantOfShape": _constant_of_shape,
    "Add": partial(_arithmetic, np.add),
    "Sub": partial(_arithmetic, np.subtract),
    "Mul": partial(_arithmetic, np.multiply),
    "Neg": partial(_arithmetic, np.negative),
    "Equal": partial(_arithmetic, np.equal),
}
# Their results do not depend on the values of their input.
MEASURES = ("Shape", "Size")
