"""Versions, types and attributes, read from onnx.defs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from onnx import defs

from reference.answer import SCHEMA, Rule
from reference.case import Case
from reference.dtypes import dtype_of, type_name

NO_SCHEMA = Rule(
    "invalid", "an opset without the operator", "The operator does not exist at this opset.", SCHEMA
)
WRONG_INPUTS = Rule(
    "invalid", "a missing or extra input", "The node's inputs must be those of the schema.", SCHEMA
)
WRONG_TYPE = Rule(
    "invalid",
    "a type that the schema forbids",
    "Each input must have a type that the schema allows at this opset.",
    SCHEMA,
)
MIXED_TYPES = Rule(
    "invalid", "mixed types", "Inputs that share a type parameter must have the same type.", SCHEMA
)
WRONG_ATTRIBUTE = Rule(
    "invalid",
    "an unknown attribute",
    "Each attribute must have a name and a type from the schema.",
    SCHEMA,
)
UNKNOWN_MODE = Rule("invalid", "an unknown mode", "The mode must be one that this opset names.")

_ATTRIBUTE_TYPES = {defs.OpSchema.AttrType.STRING: str, defs.OpSchema.AttrType.INT: int}


@dataclass(frozen=True)
class Parameter:
    name: str
    type_parameter: str
    types: tuple[str, ...]
    required: bool


@dataclass(frozen=True)
class Schema:
    version: int
    inputs: tuple[Parameter, ...]
    output: str
    attributes: Mapping[str, type]


@cache
def schema(op: str, opset: int) -> Schema:
    found = defs.get_schema(op, opset)
    allowed = {each.type_param_str: each.allowed_type_strs for each in found.type_constraints}
    inputs = tuple(
        Parameter(
            each.name,
            each.type_str,
            tuple(
                type_name(dtype_of(text.removeprefix("tensor(").removesuffix(")")))
                for text in allowed.get(each.type_str, [each.type_str])
            ),
            required=each.option == defs.OpSchema.FormalParameterOption.Single,
        )
        for each in found.inputs
    )
    attributes = {
        name: _ATTRIBUTE_TYPES.get(each.type, object) for name, each in found.attributes.items()
    }
    return Schema(found.since_version, inputs, found.outputs[0].name, attributes)


@cache
def exists(op: str, opset: int) -> bool:
    return bool(defs.has(op, opset))


def violation(case: Case) -> Rule | None:
    """The first thing that the schema alone rules out."""
    if not exists(case.op, case.opset):
        return NO_SCHEMA
    found = schema(case.op, case.opset)
    if len(case.inputs) > len(found.inputs):
        return WRONG_INPUTS
    bound: dict[str, str] = {}
    for index, parameter in enumerate(found.inputs):
        array = case.optional(index)
        if array is None:
            if parameter.required:
                return WRONG_INPUTS
            continue
        name = type_name(array.dtype)
        if name not in parameter.types:
            return WRONG_TYPE
        if bound.setdefault(parameter.type_parameter, name) != name:
            return MIXED_TYPES
    for name, value in case.attributes.items():
        if name not in found.attributes or not isinstance(value, found.attributes[name]):
            return WRONG_ATTRIBUTE
    return None
