"""Checks that every operator makes.

NotImplementedError is for what is valid ONNX but beyond these kernels. TypeError and ValueError
are for what is not valid.
"""

from collections.abc import Collection, Mapping
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the names of the types that it lacks)
import numpy as np

from gpu_impl.kernel import MAX_RANK, Array, Attributes, Inputs

# For each type, the first opset that allows it.
TypeTable = Mapping[np.dtype[Any], int]

INTEGERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
FLOATS = "float16 float32 float64"


def since(opset: int, *names: str) -> dict[np.dtype[Any], int]:
    """Part of a TypeTable, from lists of names separated by spaces."""
    return {np.dtype(name): opset for name in " ".join(names).split()}


def check_opset(op: str, opset: int, opsets: range) -> None:
    if opset < opsets[0]:
        raise ValueError(f"{op} needs opset {opsets[0]} or later, not {opset}")
    if opset > opsets[-1]:
        raise NotImplementedError(f"{op} is implemented up to opset {opsets[-1]}, not {opset}")


def check_type(what: str, dtype: np.dtype[Any], opset: int, table: TypeTable) -> None:
    if dtype not in table:
        raise TypeError(f"{what} cannot be {dtype}")
    if opset < table[dtype]:
        raise TypeError(f"{what} can be {dtype} from opset {table[dtype]}, not at {opset}")


def check_choice(what: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_implemented(op: str, dtype: np.dtype[Any], rank: int) -> None:
    """Call this after the checks of validity, so that an invalid case is reported as invalid."""
    if dtype.kind == "O":
        raise NotImplementedError(f"{op} is not implemented for strings")
    if rank > MAX_RANK:
        raise NotImplementedError(f"{op} is implemented up to rank {MAX_RANK}, not {rank}")


def check_attributes(op: str, attributes: Attributes, known: Collection[str]) -> None:
    for name in attributes:
        if name not in known:
            raise ValueError(f"{op} has no attribute {name!r}")


def required_inputs(op: str, inputs: Inputs, required: int, optional: int = 0) -> list[Array]:
    present = [array for array in inputs[:required] if array is not None]
    if len(present) < required:
        raise ValueError(f"{op} needs its first {required} inputs")
    if len(inputs) > required + optional:
        raise ValueError(f"{op} takes at most {required + optional} inputs, not {len(inputs)}")
    return present
