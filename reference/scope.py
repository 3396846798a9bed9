"""Which operators, opsets and types the reference judges."""

from functools import cache

from onnx import defs

from reference.case import OPSETS, CaseError
from reference.registry import OPERATORS
from reference.schema import check_known, exists, schema

# Every opset that can be asked for. A run takes those outside OPSETS only on request.
ALL_OPSETS = tuple(range(11, defs.onnx_opset_version() + 1))


def version(op: str, opset: int) -> int:
    return schema(op, opset).version


@cache
def versions(op: str) -> tuple[int, ...]:
    """The schema versions that the reference judges, at whichever opset they are in force."""
    in_force = {
        version(op, opset) for opset in ALL_OPSETS if opset <= OPSETS[-1] and exists(op, opset)
    }
    return tuple(sorted({*OPERATORS[op].later_versions, *in_force}))


@cache
def opsets(op: str) -> tuple[int, ...]:
    """Those at which the operator exists and is covered."""
    return tuple(each for each in ALL_OPSETS if exists(op, each) and not opset_obstacle(op, each))


def opset_obstacle(op: str, opset: int) -> str:
    """Why the operator is not covered at an opset, or "" if it is."""
    if not exists(op, opset) or version(op, opset) in versions(op):
        return ""
    if opset < OPSETS[0]:
        return f"not covered before opset {ALL_OPSETS[0]}, as the reference lacks that version"
    first = next(each for each in ALL_OPSETS if each > OPSETS[-1] and version(op, each) == each)
    return f"not covered from opset {first} on, as that version is newer than the reference"


def type_obstacle(op: str, name: str) -> str:
    """Why the operator is not covered on a type of its schema, or "" if it is."""
    return f"not covered on {name}" if name in OPERATORS[op].uncovered_types else ""


@cache
def check_scope(op: str, opset: int) -> None:
    if op not in OPERATORS:
        raise CaseError(f"{op} is not one of {', '.join(OPERATORS)}")
    check_known(opset)
    if obstacle := opset_obstacle(op, opset):
        raise CaseError(
            f"{op} is {obstacle}; convert the model from opset {opset} with onnx.version_converter"
        )
