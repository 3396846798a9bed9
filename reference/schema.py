"""Versions, inputs, outputs, types and attributes, read from onnx.defs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import onnx
from onnx import defs, helper

from reference import older
from reference.answer import SCHEMA, Rule
from reference.case import OPSETS, Case, CaseError
from reference.dtypes import dtype_of, type_name

NO_SCHEMA = Rule(
    "invalid", "an opset without the operator", "The operator does not exist at this opset.", SCHEMA
)
WRONG_INPUTS = Rule(
    "invalid", "a missing or extra input", "The node's inputs must be those of the schema.", SCHEMA
)
WRONG_OUTPUTS = Rule(
    "invalid", "an extra output", "The node's outputs must be those of the schema.", SCHEMA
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
MISSING_ATTRIBUTE = Rule(
    "invalid", "a missing attribute", "A required attribute must be given.", SCHEMA
)

_OPTION = defs.OpSchema.FormalParameterOption
_KIND = defs.OpSchema.AttrType
_SCALARS = {_KIND.STRING: str, _KIND.INT: int, _KIND.FLOAT: float, _KIND.TENSOR: onnx.TensorProto}
_LISTS = {_KIND.STRINGS: str, _KIND.INTS: int, _KIND.FLOATS: float}
ONNX_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True)
class Parameter:
    """An input or an output."""

    name: str
    type_parameter: str
    types: tuple[str, ...]
    is_required: bool
    is_variadic: bool


@dataclass(frozen=True)
class Attribute:
    """`kind` is its type's code in an AttributeProto."""

    kind: Any
    is_required: bool
    default: Any

    def takes(self, value: Any) -> bool:
        if self.kind in _LISTS:
            return isinstance(value, list) and all(type(x) is _LISTS[self.kind] for x in value)
        return isinstance(value, _SCALARS.get(self.kind, object))


@dataclass(frozen=True)
class Schema:
    version: int
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: Mapping[str, Attribute]

    def input(self, index: int) -> Parameter | None:
        if index < len(self.inputs):
            return self.inputs[index]
        return self.inputs[-1] if self.inputs[-1].is_variadic else None

    @cached_property
    def optional_outputs(self) -> Mapping[int, str]:
        """Their names, by their places."""
        return {at: each.name for at, each in enumerate(self.outputs) if not each.is_required}


# The schemas of the operators of other domains, which are the same at every opset of ONNX's own.
DECLARED: dict[str, Schema] = {}


def op_of(node: onnx.NodeProto) -> str:
    """The name under which the reference knows a node's operator."""
    return node.op_type if node.domain in ONNX_DOMAINS else f"{node.domain}.{node.op_type}"


def domain_and_type(op: str) -> tuple[str, str]:
    domain, _, op_type = op.rpartition(".")
    return domain, op_type


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@cache
def schema(op: str, opset: int = OPSETS[-1]) -> Schema:
    if op in DECLARED:
        return DECLARED[op]
    found = defs.get_schema(op, opset)
    allowed = {each.type_param_str: each.allowed_type_strs for each in found.type_constraints}

    def parameter(formal: Any) -> Parameter:
        texts = allowed.get(formal.type_str, [formal.type_str])
        names = (text[len("tensor(") : -1] for text in texts if text.startswith("tensor("))
        return Parameter(
            formal.name,
            formal.type_str,
            tuple(type_name(dtype_of(name)) for name in names),
            is_required=formal.option != _OPTION.Optional,
            is_variadic=formal.option == _OPTION.Variadic,
        )

    attributes = {
        name: Attribute(each.type, each.required, attribute_value(each.default_value))
        for name, each in found.attributes.items()
    }
    inputs, outputs = tuple(map(parameter, found.inputs)), tuple(map(parameter, found.outputs))
    own = Schema(found.since_version, inputs, outputs, attributes)
    return own if opset >= OPSETS[0] else _as_later_spelled(op, opset, own)


def _as_later_spelled(op: str, opset: int, own: Schema) -> Schema:
    inputs, attributes = list(own.inputs), dict(own.attributes)
    if attributes.pop(older.attribute_for_input(op, opset), None):
        inputs.append(schema(op).inputs[1])
    if count := older.implied_count(op, opset):
        attributes[count] = schema(op).attributes[count]
    for place in older.empty_if_omitted(op, opset):
        inputs[place] = replace(inputs[place], is_required=False)
    return replace(own, inputs=tuple(inputs), attributes=attributes)


def check_known(opset: int) -> None:
    if opset > defs.onnx_opset_version():
        raise CaseError(
            f"onnx {onnx.__version__} is too old for opset {opset}: it knows up to "
            f"{defs.onnx_opset_version()}. Upgrade onnx, or export the model at a lower opset"
        )


def exists(op: str, opset: int) -> bool:
    return op in DECLARED or _is_in_onnx(op, opset)


@cache
def _is_in_onnx(op: str, opset: int) -> bool:
    """ONNX's checker refuses a version that is deprecated."""
    return bool(defs.has(op, opset)) and not defs.get_schema(op, opset).deprecated


@cache
def input_name(op: str, index: int) -> str:
    parameter = schema(op).input(index)
    if parameter is None:
        return f"extra{index}"
    return f"{parameter.name.removesuffix('0')}{index}" if parameter.is_variadic else parameter.name


def output_name(op: str, index: int) -> str:
    outputs = schema(op).outputs
    return f"{outputs[-1].name}{index}" if outputs[-1].is_variadic else outputs[index].name


def violation(case: Case) -> Rule | None:
    """The first thing that the schema alone rules out."""
    if not exists(case.op, case.opset):
        return NO_SCHEMA
    found = schema(case.op, case.opset)
    types: dict[str, str] = {}
    for index in range(max(len(case.inputs), len(found.inputs))):
        parameter, array = found.input(index), case.optional(index)
        if parameter is None or (array is None and parameter.is_required):
            return WRONG_INPUTS
        if array is not None:
            name = type_name(array.dtype)
            if name not in parameter.types:
                return WRONG_TYPE
            if types.setdefault(parameter.type_parameter, name) != name:
                return MIXED_TYPES
    for name, value in case.attributes.items():
        attribute = found.attributes.get(name)
        if attribute is None or not attribute.takes(value):
            return WRONG_ATTRIBUTE
    if any(a.is_required and name not in case.attributes for name, a in found.attributes.items()):
        return MISSING_ATTRIBUTE
    if not found.optional_outputs.keys() >= set(case.optional_outputs):
        return WRONG_OUTPUTS
    return None
